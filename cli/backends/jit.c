/* Kernels from the runtime. A file's specs go through the cache, as a user's would. Random specs, which would
 * only crowd it, and chosen schedules go around it. */
#include "cli/backends/backend.h"
#include "runtime/kernel.h"

struct jit {
    struct poolc_kernel *uncached;
};

static void unload(struct runner *runner)
{
    struct jit *jit = runner->state;
    kernel_free(jit->uncached);
    jit->uncached = NULL;
}

static enum poolc_status load(struct runner *runner, struct poolc_error *error)
{
    struct jit *jit = runner->state;
    const struct job *job = runner->job;
    const char *schedule = job->schedule[0] ? job->schedule : NULL;
    unload(runner);
    if (job->spec->json && !schedule)
        runner->kernel = poolc_find(runner->runtime, &job->spec->spec, error);
    else
        runner->kernel = jit->uncached =
            runtime_compile(runner->runtime, &job->spec->problem, schedule, error);
    return runner->kernel ? POOLC_OK : (enum poolc_status)error->status;
}

static enum poolc_status run_whole(void *context, void *const *tensors, int round, struct poolc_error *error)
{
    const struct poolc_kernel *kernel = ((const struct runner *)context)->kernel;
    (void)round;
    int inputs = kernel->signature.inputs;
    return poolc_run_sized(kernel, tensors[inputs + kernel->signature.outputs], (const void *const *)tensors,
                           tensors + inputs, NULL, error);
}

static enum outcome run(struct runner *runner, struct operands *operands, struct poolc_error *error)
{
    return run_on_cpu(runner, run_whole, operands, error);
}

const struct backend jit_backend = {.name = "jit",
                                    .state_size = sizeof(struct jit),
                                    .compiles = true,
                                    .load = load,
                                    .run = run,
                                    .close = unload,
                                    .sized = &runtime_entries};
