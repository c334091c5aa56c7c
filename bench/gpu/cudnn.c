/* Times cuDNN as `poolc bench --backend cuda` times poolc, and prints a name and microseconds for each spec
 * that it can compute. With --describe, which needs no GPU, it only has cuDNN check the descriptors. */
#include "device/device.h"
#include "files/spec_file.h"

#include <cudnn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double budget = 0.04;

struct layer {
    cudnnHandle_t handle;
    cudnnPoolingDescriptor_t pooling;
    cudnnTensorDescriptor_t x, y;
    struct device_buffers forward, backward; /* x and y; dy first and dx last */
};

/* cuDNN has no indices, so it has no forward pass that writes them. Its backward pass finds the winners from
 * x and y. It has no u8 either, but i8 is the same work. */
static bool is_comparable(const struct problem *problem)
{
    bool writes_indices = problem->pass == POOLC_FORWARD && problem->indices != POOLC_NO_INDICES;
    return problem->op != POOLC_LP && problem->pass != POOLC_UNPOOL && !writes_indices &&
           problem->dtype != POOLC_F64 && !problem_is_adaptive(problem) &&
           problem->x_channels == problem->channels && problem->y_channels == problem->channels;
}

/* cuDNN starts at two spatial axes. */
static int rank_of(const struct problem *problem)
{
    return problem->rank == 3 ? 3 : 2;
}

static cudnnStatus_t describe_tensor(const struct named_spec *spec, bool pooled,
                                     cudnnTensorDescriptor_t *tensor)
{
    static const cudnnDataType_t types[] = {[POOLC_F32] = CUDNN_DATA_FLOAT,
                                            [POOLC_F16] = CUDNN_DATA_HALF,
                                            [POOLC_BF16] = CUDNN_DATA_BFLOAT16,
                                            [POOLC_I8] = CUDNN_DATA_INT8,
                                            [POOLC_U8] = CUDNN_DATA_INT8};
    const struct problem *problem = &spec->problem;
    int rank = rank_of(problem);
    int shape[2 + AXIS_COUNT] = {(int)spec->batch, (int)problem->channels};
    for (int i = 0; i < rank; i++) {
        const struct axis *axis = &problem->axes[AXIS_COUNT - rank + i];
        shape[2 + i] = (int)(pooled ? axis->out : axis->size);
    }
    cudnnTensorFormat_t format =
        problem->layout == POOLC_CHANNELS_LAST ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
    cudnnStatus_t status = cudnnCreateTensorDescriptor(tensor);
    return status ? status
                  : cudnnSetTensorNdDescriptorEx(*tensor, format, types[problem->dtype], 2 + rank, shape);
}

/* Padding is the same on both sides, and y may be larger than cuDNN would make it, as with ceil_mode. */
static cudnnStatus_t describe(const struct named_spec *spec, struct layer *layer)
{
    const struct problem *problem = &spec->problem;
    int rank = rank_of(problem), window[AXIS_COUNT], padding[AXIS_COUNT], stride[AXIS_COUNT];
    for (int i = 0; i < rank; i++) {
        const struct axis *axis = &problem->axes[AXIS_COUNT - rank + i];
        if (axis->dilation > 1)
            return CUDNN_STATUS_NOT_SUPPORTED;
        window[i] = (int)axis->kernel;
        padding[i] = (int)axis->before;
        stride[i] = (int)axis->stride;
    }
    cudnnPoolingMode_t mode = problem->include_pad ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING
                                                   : CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING;
    cudnnStatus_t status = cudnnCreatePoolingDescriptor(&layer->pooling);
    if (!status)
        status =
            cudnnSetPoolingNdDescriptor(layer->pooling, problem->op == POOLC_MAX ? CUDNN_POOLING_MAX : mode,
                                        CUDNN_PROPAGATE_NAN, rank, window, padding, stride);
    if (!status)
        status = describe_tensor(spec, false, &layer->x);
    return status ? status : describe_tensor(spec, true, &layer->y);
}

static enum poolc_status check(cudnnStatus_t status, struct poolc_error *error)
{
    return status ? error_set(error, POOLC_FAILED, NULL, "%s", cudnnGetErrorString(status)) : POOLC_OK;
}

static const float one = 1, zero = 0;

static enum poolc_status queue_forward(const void *context, struct poolc_error *error)
{
    const struct layer *layer = context;
    void *const *tensors = layer->forward.tensors;
    return check(cudnnPoolingForward(layer->handle, layer->pooling, &one, layer->x, tensors[0], &zero,
                                     layer->y, tensors[1]),
                 error);
}

static enum poolc_status queue_backward(const void *context, struct poolc_error *error)
{
    const struct layer *layer = context;
    void *x = layer->forward.tensors[0], *y = layer->forward.tensors[1];
    void *dy = layer->backward.tensors[0], *dx = layer->backward.tensors[layer->backward.count - 1];
    return check(cudnnPoolingBackward(layer->handle, layer->pooling, &one, layer->y, y, layer->y, dy,
                                      layer->x, x, &zero, layer->x, dx),
                 error);
}

static enum poolc_status time_layer(const struct device *device, const struct named_spec *spec,
                                    struct layer *layer, double *seconds, struct poolc_error *error)
{
    struct problem forward = spec->problem;
    forward.pass = POOLC_FORWARD;
    forward.indices = POOLC_NO_INDICES;
    bool backward = spec->problem.pass == POOLC_BACKWARD;
    enum poolc_status status = device_buffers_create(&layer->forward, device, &forward, spec->batch, error);
    if (status == POOLC_OK && backward)
        status = device_buffers_create(&layer->backward, device, &spec->problem, spec->batch, error);
    if (status == POOLC_OK)
        status = queue_forward(layer, error);
    if (status == POOLC_OK)
        status =
            device_time(device, backward ? queue_backward : queue_forward, layer, budget, seconds, error);
    device_buffers_free(&layer->forward);
    device_buffers_free(&layer->backward);
    return status;
}

static void report(const struct device *device, cudnnHandle_t handle, const struct named_spec *spec)
{
    struct layer layer = {.handle = handle};
    struct poolc_error error;
    double seconds = 0;
    if (check(describe(spec, &layer), &error) != POOLC_OK ||
        (handle && time_layer(device, spec, &layer, &seconds, &error) != POOLC_OK))
        fprintf(stderr, "cuDNN: %s: %s\n", spec->name, error.message);
    else
        printf(handle ? "%s %.2f\n" : "%s\n", spec->name, seconds * 1e6);
    fflush(stdout);
    cudnnDestroyTensorDescriptor(layer.x);
    cudnnDestroyTensorDescriptor(layer.y);
    cudnnDestroyPoolingDescriptor(layer.pooling);
}

static enum poolc_status start(struct poolc_runtime *runtime, struct device *device, cudnnHandle_t *handle,
                               struct poolc_error *error)
{
    enum poolc_status status = device_open(device, runtime, error);
    if (status == POOLC_OK)
        status = check(cudnnCreate(handle), error);
    return status == POOLC_OK ? check(cudnnSetStream(*handle, device->stream), error) : status;
}

int main(int argc, char **argv)
{
    bool only_describes = argc == 3 && strcmp(argv[2], "--describe") == 0;
    if (argc != 2 && !only_describes) {
        fprintf(stderr, "usage: %s SPECS.json [--describe]\n", argv[0]);
        return 2;
    }
    struct spec_list specs = {0};
    struct device device = {0};
    cudnnHandle_t handle = NULL;
    struct poolc_error error;
    struct poolc_runtime *runtime = poolc_open(NULL, &error);
    bool ready = runtime && spec_list_read(&specs, argv[1], &error) == POOLC_OK &&
                 (only_describes || start(runtime, &device, &handle, &error) == POOLC_OK);
    if (!ready)
        fprintf(stderr, "cuDNN: %s\n", error.message);
    for (int i = 0; ready && i < specs.count; i++)
        if (!specs.specs[i].refusal && is_comparable(&specs.specs[i].problem))
            report(&device, handle, &specs.specs[i]);
    if (handle)
        cudnnDestroy(handle);
    device_close(&device);
    poolc_close(runtime);
    spec_list_free(&specs);
    return ready ? EXIT_SUCCESS : EXIT_FAILURE;
}
