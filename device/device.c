#include "device/device.h"

enum { STREAM_NON_BLOCKING = 1 };

enum poolc_status device_check(const struct device *device, unsigned result, const char *failure,
                               struct poolc_error *error)
{
    return cuda_check(device->context->driver, result, failure, error);
}

enum poolc_status device_open(struct device *device, struct poolc_runtime *runtime, struct poolc_error *error)
{
    *device = (struct device){0};
    struct cuda_context *context = cuda_context_for(runtime, 0, error);
    if (!context)
        return (enum poolc_status)error->status;
    enum poolc_status status = cuda_resolve(&device->calls, DEVICE_CALLS(CUDA_SYMBOL), error);
    if (status == POOLC_OK)
        status = cuda_check(context->driver, context->driver->push(context->handle), "cannot use the device",
                            error);
    if (status != POOLC_OK)
        return status;
    device->context = context;
    unsigned result = device->calls.stream_create(&device->stream, STREAM_NON_BLOCKING);
    for (int i = 0; !result && i < 2; i++)
        result = device->calls.event_create(&device->events[i], 0);
    return device_check(device, result, "cannot use the device", error);
}

void device_close(struct device *device)
{
    if (!device->context)
        return;
    for (int i = 0; i < 2 && device->events[i]; i++)
        device->calls.event_destroy(device->events[i]);
    if (device->stream)
        device->calls.stream_destroy(device->stream);
    struct CUctx_st *popped;
    device->context->driver->pop(&popped);
    device->context = NULL;
}

struct poolc_kernel *device_compile(const struct device *device, const struct problem *problem,
                                    const char *schedule, struct poolc_error *error)
{
    struct generator_request request = {
        .problem = problem, .cpu = device->context->arch, .schedule = schedule, .for_own_gpu = true};
    struct kernel_image image;
    if (runtime_generate(device->context->runtime, &request, &image, error) != POOLC_OK)
        return NULL;
    return cuda_kernel_load(device->context, problem, &image, error);
}

struct mirror {
    char *host;
    unsigned long long device;
    size_t bytes;
};

static unsigned mirror_tensor(const struct device *device, char *tensor, size_t bytes, size_t margin,
                              struct mirror *mirror)
{
    size_t before = (uintptr_t)tensor % margin;
    *mirror =
        (struct mirror){.host = tensor - before, .bytes = (before + bytes + margin - 1) / margin * margin};
    unsigned result = device->calls.allocate(&mirror->device, mirror->bytes);
    return result ? result
                  : device->calls.upload(mirror->device, mirror->host, mirror->bytes, device->stream);
}

enum poolc_status device_run(const struct device *device, const struct poolc_kernel *kernel,
                             const struct problem *fixed, int64_t batch, void *const *tensors, size_t margin,
                             struct poolc_error *error)
{
    struct signature signature = problem_signature(fixed);
    int inputs = signature.inputs, count = inputs + signature.outputs;
    int64_t input[POOLC_MAX_RANK + 2];
    input_shape(fixed, batch, input);
    struct mirror mirrors[POOLC_MAX_TENSORS] = {0};
    void *twins[POOLC_MAX_TENSORS] = {0};
    unsigned result = 0;
    for (int i = 0; !result && i < count; i++) {
        result = mirror_tensor(device, tensors[i], tensor_bytes(fixed, &signature.tensors[i], batch), margin,
                               &mirrors[i]);
        twins[i] = (void *)(uintptr_t)(mirrors[i].device + ((char *)tensors[i] - mirrors[i].host));
    }
    enum poolc_status status = device_check(device, result, "cannot copy the tensors to the device", error);

    struct poolc_run_options options = {.struct_size = sizeof options, .stream = device->stream};
    if (status == POOLC_OK)
        status = poolc_run_sized(kernel, input, (const void *const *)twins, twins + inputs, &options, error);
    for (int i = inputs; status == POOLC_OK && !result && i < count; i++)
        result = device->calls.download(mirrors[i].host, mirrors[i].device, mirrors[i].bytes, device->stream);
    unsigned outcome = device->calls.wait(device->stream);
    if (status == POOLC_OK)
        status = device_check(device, result ? result : outcome, "the kernel failed", error);
    for (int i = 0; i < count && mirrors[i].device; i++)
        device->calls.deallocate(mirrors[i].device);
    return status;
}
