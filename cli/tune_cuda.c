/* A GPU, as the tuner sees it. */
#include "cli/backends/backend.h"
#include "cli/tune.h"
#include "device/device.h"
#include "gen/bundle.h"

#include <math.h>

enum { TURNS = 2 };

static enum poolc_status open_gpu(struct tuner *tuner, struct poolc_error *error)
{
    struct device *device = tuner->state;
    enum poolc_status status = device_open(device, tuner->runtime, error);
    tuner->target = status == POOLC_OK ? device->context->arch : NULL;
    return status;
}

static void close_gpu(struct tuner *tuner)
{
    device_close(tuner->state);
}

static int list(const struct tuner *tuner, const struct problem *problem, struct schedule_report *candidates,
                int capacity)
{
    (void)tuner;
    return gpu_kernel_candidates(problem, candidates, capacity);
}

static void *compile(struct tuner *tuner, const struct named_spec *spec, const char *schedule,
                     struct poolc_error *error)
{
    return device_compile(tuner->state, &spec->problem, schedule, error);
}

static void free_kernel(void *kernel)
{
    kernel_free(kernel);
}

static enum poolc_status run_guarded(struct tuner *tuner, void *kernel, struct operands *operands,
                                     struct poolc_error *error)
{
    return run_on_gpu(tuner->state, kernel, operands, error);
}

static enum poolc_status time_kernels(struct tuner *tuner, const struct named_spec *spec,
                                      void *const *kernels, int count, double budget, double *seconds,
                                      struct poolc_error *error)
{
    const struct named_spec *sized = spec_sized(spec);
    struct device_buffers buffers;
    enum poolc_status status =
        device_buffers_create(&buffers, tuner->state, &sized->problem, sized->batch, error);
    for (int turn = 0; status == POOLC_OK && turn < TURNS * count; turn++) {
        double taken = INFINITY;
        status = device_time_kernel(&buffers, kernels[turn % count], budget / (TURNS * count), &taken, error);
        seconds[turn % count] = turn < count ? taken : fmin(taken, seconds[turn % count]);
    }
    device_buffers_free(&buffers);
    return status;
}

const struct tune_device tune_cuda = {
    .name = "cuda",
    .state_size = sizeof(struct device),
    .open = open_gpu,
    .close = close_gpu,
    .candidates = list,
    .compile = compile,
    .free = free_kernel,
    .run = run_guarded,
    .time = time_kernels,
};

void tuning_file_apply_gpu(struct json_t *schedules, const char *path, const char *arch,
                           struct bundle *bundle)
{
    for (struct bundle_function *function = bundle->functions; function < bundle->functions + bundle->count;
         function++) {
        char key[POOLC_KEY_SIZE];
        problem_key(function->problem, key);
        struct gpu_request request = {function->problem, tuning_file_get(schedules, key, arch),
                                      function->batch};
        if (!request.schedule)
            continue;
        struct gpu_kernel kernel;
        struct poolc_error error;
        if (gpu_kernel_build(&request, &kernel, &error) == POOLC_OK)
            function->schedules[0] = request.schedule;
        else
            report_misfit(path, function->name, arch, error.message);
        gpu_kernel_free(&kernel);
    }
}
