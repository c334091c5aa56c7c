/* The CPU, as the tuner sees it. */
#include "cli/backends/backend.h"
#include "cli/tune.h"
#include "timing/timing.h"

enum { LEAST_ROUNDS = 5 };

struct cpu_state {
    struct job job;                /* what a crash is blamed on */
    const struct named_spec *spec; /* that the buffers are for */
    struct timing_buffers buffers;
};

struct call {
    const struct poolc_kernel *kernel;
    const struct cpu_state *state;
    const struct poolc_run_options *options;
};

static enum poolc_status open_cpu(struct tuner *tuner, struct poolc_error *error)
{
    tuner->target = tuner->runtime->cpu;
    return tuner->target ? POOLC_OK
                         : error_set(error, POOLC_UNAVAILABLE, NULL, "there is no JIT for this CPU");
}

static void close_cpu(struct tuner *tuner)
{
    struct cpu_state *state = tuner->state;
    blame_crashes_on(NULL);
    timing_buffers_free(&state->buffers);
}

static int list(const struct tuner *tuner, const struct problem *problem, struct schedule_report *candidates,
                int capacity)
{
    struct kernel_request request = {.problem = problem, .target = target_find(tuner->target)};
    return kernel_candidates(&request, candidates, capacity);
}

static void *compile(struct tuner *tuner, const struct named_spec *spec, const char *schedule,
                     struct poolc_error *error)
{
    struct cpu_state *state = tuner->state;
    state->job.spec = spec;
    blame_crashes_on(&state->job);
    return runtime_compile(tuner->runtime, &spec->problem, schedule, error);
}

static void free_kernel(void *kernel)
{
    kernel_free(kernel);
}

static enum poolc_status run_guarded(struct tuner *tuner, void *kernel, struct operands *operands,
                                     struct poolc_error *error)
{
    (void)tuner;
    enum outcome outcome = run_on_cpu(&(struct runner){.kernel = kernel}, NULL, operands, error);
    return outcome == OUTCOME_PASSED ? POOLC_OK : (enum poolc_status)error->status;
}

static enum poolc_status call_kernel(const struct call *call, struct poolc_error *error)
{
    const struct timing_buffers *buffers = &call->state->buffers;
    return poolc_run_sized(call->kernel, buffers->input, (const void *const *)buffers->tensors,
                           buffers->tensors + buffers->inputs, call->options, error);
}

static void run_timed(void *call)
{
    call_kernel(call, NULL);
}

static enum poolc_status time_kernels(struct tuner *tuner, const struct named_spec *spec,
                                      void *const *kernels, int count, double budget, double *seconds,
                                      struct poolc_error *error)
{
    struct cpu_state *state = tuner->state;
    struct poolc_run_options options = {.struct_size = sizeof options, .threads = tuner->threads};
    if (state->spec != spec) {
        state->spec = spec;
        timing_buffers_free(&state->buffers);
        const struct named_spec *sized = spec_sized(spec);
        if (timing_buffers_create(&state->buffers, &sized->problem, sized->batch, error) != POOLC_OK ||
            call_kernel(&(struct call){kernels[0], state, &options}, error) != POOLC_OK)
            return (enum poolc_status)error->status;
    }
    struct call calls[MOST_SCHEDULES + 1];
    struct contender contenders[MOST_SCHEDULES + 1];
    for (int i = 0; i < count; i++) {
        calls[i] = (struct call){kernels[i], state, &options};
        contenders[i] = (struct contender){.run = run_timed, .context = &calls[i]};
    }
    time_contenders(contenders, count, budget, LEAST_ROUNDS);
    for (int i = 0; i < count; i++)
        seconds[i] = contenders[i].seconds;
    return POOLC_OK;
}

const struct tune_device tune_cpu = {
    .name = "cpu",
    .state_size = sizeof(struct cpu_state),
    .open = open_cpu,
    .close = close_cpu,
    .candidates = list,
    .compile = compile,
    .free = free_kernel,
    .run = run_guarded,
    .time = time_kernels,
};
