/* Kernels on a GPU, through the runtime. As on the CPU, only a file's specs with their usual schedule are
 * cached. */
#include "cli/backends/backend.h"
#include "device/device.h"

#include <unistd.h>

struct cuda {
    struct device device;
    struct poolc_kernel *uncached;
};

struct call {
    const struct device *device;
    const struct poolc_kernel *kernel;
    const struct operands *operands;
};

static enum poolc_status open_device(struct runner *runner, struct poolc_error *error)
{
    struct cuda *cuda = runner->state;
    return device_open(&cuda->device, runner->runtime, error);
}

static enum poolc_status load(struct runner *runner, struct poolc_error *error)
{
    struct cuda *cuda = runner->state;
    const struct job *job = runner->job;
    const char *schedule = job->schedule[0] ? job->schedule : NULL;
    kernel_free(cuda->uncached);
    cuda->uncached = NULL;
    if (job->spec->json && !schedule)
        runner->kernel = poolc_find_cuda(runner->runtime, &job->spec->spec, POOLC_CURRENT_DEVICE, error);
    else
        runner->kernel = cuda->uncached = device_compile(&cuda->device, &job->spec->problem, schedule, error);
    return runner->kernel ? POOLC_OK : (enum poolc_status)error->status;
}

static enum poolc_status run_round(void *context, void *const *tensors, int round, struct poolc_error *error)
{
    const struct call *call = context;
    (void)round;
    return device_run(call->device, call->kernel, call->operands->problem, call->operands->batch, tensors,
                      sysconf(_SC_PAGESIZE), error);
}

enum poolc_status run_on_gpu(const struct device *device, const struct poolc_kernel *kernel,
                             struct operands *operands, struct poolc_error *error)
{
    return guarded_run(operands, run_round, &(struct call){device, kernel, operands}, error);
}

static enum outcome run(struct runner *runner, struct operands *operands, struct poolc_error *error)
{
    const struct cuda *cuda = runner->state;
    return run_on_gpu(&cuda->device, runner->kernel, operands, error) == POOLC_OK ? OUTCOME_PASSED
                                                                                  : OUTCOME_FAILED;
}

enum poolc_status time_on_gpu(const struct runner *runner, double budget, struct gpu_times *times,
                              struct poolc_error *error)
{
    const struct cuda *cuda = runner->state;
    const struct named_spec *spec = spec_sized(runner->job->spec);
    struct device_buffers buffers;
    enum poolc_status status =
        device_buffers_create(&buffers, &cuda->device, &spec->problem, spec->batch, error);
    if (status == POOLC_OK)
        status = device_time_kernel(&buffers, runner->kernel, budget / 2, &times->kernel, error);
    if (status == POOLC_OK)
        status = device_time_copy(&buffers, budget / 2, &times->copy, error);
    times->bytes = (double)buffers.total_bytes;
    device_buffers_free(&buffers);
    return status;
}

static void close_device(struct runner *runner)
{
    struct cuda *cuda = runner->state;
    kernel_free(cuda->uncached);
    device_close(&cuda->device);
}

const struct backend cuda_backend = {.name = "cuda",
                                     .state_size = sizeof(struct cuda),
                                     .compiles = true,
                                     .for_gpu = true,
                                     .open = open_device,
                                     .load = load,
                                     .run = run,
                                     .close = close_device,
                                     .sized = &runtime_entries};
