#include "device/device.h"

#include "problem/cuda_image.h"
#include "timing/timing.h"

#include <math.h>
#include <sys/param.h>

enum { MOST_REPEATS = 200, LEAST_ROUNDS = 2, CAPTURE_RELAXED = 2 };

/* Long enough to hide the events and the start of a graph. */
static const double round_seconds = 1e-3;

/* Fills a tensor from one sample, doubling what it has. */
static unsigned repeat_sample(const struct device *device, unsigned long long tensor, size_t pitch,
                              size_t bytes)
{
    unsigned result = 0;
    for (size_t done = pitch; !result && done < bytes; done *= 2)
        result = device->calls.copy(tensor + done, tensor, MIN(done, bytes - done), device->stream);
    return result;
}

enum poolc_status device_buffers_create(struct device_buffers *buffers, const struct device *device,
                                        const struct problem *problem, int64_t batch,
                                        struct poolc_error *error)
{
    struct timing_buffers sample;
    enum poolc_status status = timing_buffers_create(&sample, problem, 1, error);
    *buffers = (struct device_buffers){.device = device, .inputs = sample.inputs};
    input_shape(problem, batch, buffers->input);
    buffers->total_bytes = sample.total_bytes * batch;
    struct signature signature = problem_signature(problem);
    unsigned result = 0;
    for (int i = 0; status == POOLC_OK && !result && i < sample.count; i++) {
        const struct tensor *tensor = &signature.tensors[i];
        size_t bytes = tensor_bytes(problem, tensor, batch);
        unsigned long long address = 0;
        result = device->calls.allocate(&address, bytes);
        if (result)
            break;
        buffers->tensors[buffers->count++] = (void *)(uintptr_t)address;
        result = device->calls.upload(address, sample.tensors[i], tensor_bytes(problem, tensor, 1),
                                      device->stream);
        if (!result)
            result = repeat_sample(device, address,
                                   tensor_sample_pitch(problem, tensor) * dtype_size(tensor->dtype), bytes);
    }
    unsigned outcome = device->calls.wait(device->stream);
    timing_buffers_free(&sample);
    return status == POOLC_OK
               ? device_check(device, result ? result : outcome, "cannot fill the device's buffers", error)
               : status;
}

void device_buffers_free(struct device_buffers *buffers)
{
    for (int i = 0; i < buffers->count; i++)
        buffers->device->calls.deallocate((uintptr_t)buffers->tensors[i]);
    *buffers = (struct device_buffers){0};
}

struct stopwatch {
    const struct device *device;
    device_work *work;
    const void *context;
    int repeats;
    struct CUgraphExec_st *graph;
    double best;
};

static enum poolc_status queue_repeats(const struct stopwatch *watch, struct poolc_error *error)
{
    enum poolc_status status = POOLC_OK;
    for (int i = 0; status == POOLC_OK && i < watch->repeats; i++)
        status = watch->work(watch->context, error);
    return status;
}

static enum poolc_status time_round(struct stopwatch *watch, bool as_graph, struct poolc_error *error)
{
    const struct device *device = watch->device;
    unsigned result = device->calls.record(device->events[0], device->stream);
    if (!result && as_graph)
        result = device->calls.replay(watch->graph, device->stream);
    else if (!result && queue_repeats(watch, error) != POOLC_OK)
        return POOLC_FAILED;
    float milliseconds = 0;
    if (!result)
        result = device->calls.record(device->events[1], device->stream);
    if (!result)
        result = device->calls.wait(device->stream);
    if (!result)
        result = device->calls.elapsed(&milliseconds, device->events[0], device->events[1]);
    watch->best = fmin(watch->best, fmax(1e-3 * milliseconds, 1e-9) / watch->repeats);
    return device_check(device, result, "cannot time the device", error);
}

static enum poolc_status capture(struct stopwatch *watch, struct poolc_error *error)
{
    const struct device *device = watch->device;
    struct CUgraph_st *graph = NULL;
    enum poolc_status status = POOLC_OK;
    unsigned result = device->calls.begin_capture(device->stream, CAPTURE_RELAXED);
    if (!result) {
        status = queue_repeats(watch, error);
        result = device->calls.end_capture(device->stream, &graph);
    }
    if (!result && status == POOLC_OK)
        result = device->calls.instantiate(&watch->graph, graph, 0);
    if (graph)
        device->calls.graph_destroy(graph);
    return status == POOLC_OK ? device_check(device, result, "cannot capture a graph", error) : status;
}

enum poolc_status device_time(const struct device *device, device_work *work, const void *context,
                              double budget, double *seconds, struct poolc_error *error)
{
    struct stopwatch watch = {
        .device = device, .work = work, .context = context, .repeats = 1, .best = INFINITY};
    enum poolc_status status = POOLC_OK;
    for (int round = 0; status == POOLC_OK && round < LEAST_ROUNDS; round++)
        status = time_round(&watch, false, error);
    watch.repeats = (int)fmin(ceil(round_seconds / watch.best), MOST_REPEATS);
    watch.best = INFINITY;
    if (status == POOLC_OK)
        status = capture(&watch, error);

    double deadline = clock_seconds() + budget;
    for (int round = 0; status == POOLC_OK && (round < 2 * LEAST_ROUNDS || clock_seconds() < deadline);
         round++)
        status = time_round(&watch, round % 2, error);
    if (watch.graph)
        device->calls.replay_destroy(watch.graph);
    *seconds = watch.best;
    return status;
}

struct kernel_call {
    const struct device_buffers *buffers;
    const struct poolc_kernel *kernel;
};

static enum poolc_status queue_kernel(const void *context, struct poolc_error *error)
{
    const struct kernel_call *call = context;
    const struct device_buffers *buffers = call->buffers;
    struct poolc_run_options options = {.struct_size = sizeof options, .stream = buffers->device->stream};
    return poolc_run_sized(call->kernel, buffers->input, (const void *const *)buffers->tensors,
                           buffers->tensors + buffers->inputs, &options, error);
}

enum poolc_status device_time_kernel(const struct device_buffers *buffers, const struct poolc_kernel *kernel,
                                     double budget, double *seconds, struct poolc_error *error)
{
    return device_time(buffers->device, queue_kernel, &(struct kernel_call){buffers, kernel}, budget, seconds,
                       error);
}

struct copy_call {
    const struct device *device;
    unsigned long long memory;
    size_t half;
};

static enum poolc_status queue_copy(const void *context, struct poolc_error *error)
{
    const struct copy_call *call = context;
    const struct device *device = call->device;
    unsigned result = device->calls.copy(call->memory + call->half, call->memory, call->half, device->stream);
    return device_check(device, result, "cannot copy on the device", error);
}

enum poolc_status device_time_copy(const struct device_buffers *buffers, double budget, double *seconds,
                                   struct poolc_error *error)
{
    enum { WELL_ALIGNED = 256 };
    const struct device *device = buffers->device;
    struct copy_call call = {.device = device, .half = roundup(buffers->total_bytes / 2, WELL_ALIGNED)};
    unsigned result = device->calls.allocate(&call.memory, 2 * call.half);
    if (result)
        return device_check(device, result, "cannot allocate for a copy", error);
    enum poolc_status status = device_time(device, queue_copy, &call, budget, seconds, error);
    device->calls.deallocate(call.memory);
    return status;
}
