/* The very text that NVRTC would get, built by the C++ compiler and run on the CPU. */
#include "verify/cuda_host.h"
#include "cli/backends/batch.h"
#include "gen/gpu_kernel.h"
#include "templates/templates.h"

#include <dlfcn.h>
#include <stdlib.h>

struct simulation {
    struct batch batch;
    struct poolc_cuda_rules rules[BATCH_JOBS];
    int place; /* of the loaded job */
    void *variants[POOLC_CUDA_VARIANTS];
    struct cuda_host *host;
    const struct operands *operands;
    int runs; /* of the loaded job */
    bool as_if_huge;
};

static enum poolc_status print(const struct runner *runner, const struct batch *batch, struct blob *source,
                               struct poolc_error *error)
{
    struct simulation *simulation = runner->state;
    struct cuda_function functions[BATCH_JOBS] = {0};
    enum poolc_status status = POOLC_OK;
    for (int i = 0; status == POOLC_OK && i < batch->count; i++) {
        const struct job *job = batch->jobs[i];
        functions[i].name = batch->names[i];
        problem_key(&job->spec->problem, functions[i].key);
        struct gpu_request request = {.problem = &job->spec->problem,
                                      .schedule = job->schedule[0] ? job->schedule : NULL};
        status = gpu_kernel_build(&request, &functions[i].kernel, error);
        simulation->rules[i] = functions[i].kernel.rules;
    }
    struct text text = {0};
    if (status == POOLC_OK) {
        text_printf(&text, "%s", template_cuda_host_h);
        cuda_print_kernels(functions, batch->count, &text);
    }
    for (int i = 0; i < batch->count; i++)
        gpu_kernel_free(&functions[i].kernel);
    *source = (struct blob){text.data, text.size};
    return text.failed ? error_no_memory(error) : status;
}

static enum poolc_status compile(const struct runner *runner, char *source, char *library,
                                 struct poolc_error *error)
{
    (void)runner;
    char *script = CUDA_HOST_COMPILE;
    int status = run_program((char *[]){"sh", "-c", script, "sh", source, library, NULL}, error);
    if (status > 0)
        error_set(error, POOLC_FAILED, NULL, "the C++ compiler ($CXX, else c++) exited with status %d",
                  status);
    return status == 0 ? POOLC_OK : POOLC_FAILED;
}

static enum poolc_status open_host(struct runner *runner, struct poolc_error *error)
{
    struct simulation *simulation = runner->state;
    simulation->host = cuda_host_create();
    return simulation->host ? POOLC_OK : error_no_memory(error);
}

static enum poolc_status load(struct runner *runner, struct poolc_error *error)
{
    static const struct batch_recipe recipe = {"batch.cu", print, compile};
    struct simulation *simulation = runner->state;
    const struct batch *batch = &simulation->batch;
    enum poolc_status status = batch_load(&simulation->batch, &recipe, runner, &simulation->place, error);
    simulation->runs = 0;
    struct text_pool pool = {0};
    for (int variant = 0; status == POOLC_OK && variant < POOLC_CUDA_VARIANTS; variant++)
        simulation->variants[variant] =
            dlsym(batch->library, cuda_symbol(&pool, batch->names[simulation->place], variant));
    pool_free(&pool);
    return status;
}

/* The second round runs backwards, and in two launches, as a batch beyond a kernel's indices does. */
static enum poolc_status run_round(void *context, void *const *tensors, int round, struct poolc_error *error)
{
    const struct simulation *simulation = context;
    const struct operands *operands = simulation->operands;
    struct poolc_cuda_rules rules = simulation->rules[simulation->place];
    if (simulation->as_if_huge)
        rules.limits.most_elements = 0;

    enum poolc_status status = POOLC_OK;
    for (int64_t done = 0, half = (operands->batch + 1) / 2; status == POOLC_OK && done < operands->batch;) {
        struct poolc_cuda_launch planned;
        int64_t end = round == 1 && done < half ? half : operands->batch;
        int64_t samples = cuda_plan_launch(operands->problem, &rules, tensors, done, end, &planned);
        if (!samples)
            return error_refuse(error, "input", "is too large for a GPU");
        done += samples;
        struct cuda_host_launch launch = {.library = simulation->batch.library,
                                          .kernel = simulation->variants[planned.variant],
                                          .blocks = planned.blocks,
                                          .threads = planned.threads,
                                          .shared_bytes = planned.shared_bytes,
                                          .tensor_count = operands->count,
                                          .parameters = planned.parameters,
                                          .backwards = round == 1,
                                          .takes_sizes = rules.open_entries};
        for (int i = 0; i < operands->count; i++)
            launch.ends[i] =
                (char *)tensors[i] +
                tensor_bytes(operands->problem, &operands->signature.tensors[i], operands->batch);
        status = cuda_host_run(simulation->host, &launch, error);
    }
    return status;
}

/* No sample that runs here is huge. So that variant gets its turn at every third run of an open kernel. */
static enum outcome run(struct runner *runner, struct operands *operands, struct poolc_error *error)
{
    struct simulation *simulation = runner->state;
    simulation->operands = operands;
    simulation->as_if_huge = ++simulation->runs % 3 == 0;
    return run_outliving_crashes(operands, run_round, simulation, error);
}

static void close_host(struct runner *runner)
{
    struct simulation *simulation = runner->state;
    cuda_host_free(simulation->host);
    batch_close(&simulation->batch);
}

const struct backend cuda_host_backend = {.name = "cuda-host",
                                          .state_size = sizeof(struct simulation),
                                          .compiles = true,
                                          .for_gpu = true,
                                          .open = open_host,
                                          .load = load,
                                          .run = run,
                                          .close = close_host};
