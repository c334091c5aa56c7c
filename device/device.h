/* A GPU as the program's commands use it: memory, a stream, and timing. $CUDA_VISIBLE_DEVICES picks which. */
#ifndef POOLC_DEVICE_H
#define POOLC_DEVICE_H

#include "runtime/runtime.h"

struct CUevent_st;
struct CUgraph_st;
struct CUgraphExec_st;

/* As CUDA_DRIVER_CALLS, for what only the program needs. */
/* clang-format off */
#define DEVICE_CALLS(X)                                                                                      \
    X(allocate, cuMemAlloc_v2, (unsigned long long *, size_t))                                               \
    X(deallocate, cuMemFree_v2, (unsigned long long))                                                        \
    X(upload, cuMemcpyHtoDAsync_v2, (unsigned long long, const void *, size_t, struct CUstream_st *))        \
    X(download, cuMemcpyDtoHAsync_v2, (void *, unsigned long long, size_t, struct CUstream_st *))            \
    X(copy, cuMemcpyDtoDAsync_v2, (unsigned long long, unsigned long long, size_t, struct CUstream_st *))    \
    X(stream_create, cuStreamCreate, (struct CUstream_st **, unsigned))                                      \
    X(stream_destroy, cuStreamDestroy_v2, (struct CUstream_st *))                                            \
    X(wait, cuStreamSynchronize, (struct CUstream_st *))                                                     \
    X(event_create, cuEventCreate, (struct CUevent_st **, unsigned))                                         \
    X(event_destroy, cuEventDestroy_v2, (struct CUevent_st *))                                               \
    X(record, cuEventRecord, (struct CUevent_st *, struct CUstream_st *))                                    \
    X(elapsed, cuEventElapsedTime, (float *, struct CUevent_st *, struct CUevent_st *))                      \
    X(begin_capture, cuStreamBeginCapture_v2, (struct CUstream_st *, unsigned))                              \
    X(end_capture, cuStreamEndCapture, (struct CUstream_st *, struct CUgraph_st **))                         \
    X(instantiate, cuGraphInstantiateWithFlags, (struct CUgraphExec_st **, struct CUgraph_st *, unsigned long long)) \
    X(replay, cuGraphLaunch, (struct CUgraphExec_st *, struct CUstream_st *))                                \
    X(graph_destroy, cuGraphDestroy, (struct CUgraph_st *))                                                  \
    X(replay_destroy, cuGraphExecDestroy, (struct CUgraphExec_st *))
/* clang-format on */

struct device {
    struct cuda_context *context; /* current for as long as the device is open */
    struct {
        DEVICE_CALLS(CUDA_MEMBER)
    } calls;
    struct CUstream_st *stream;
    struct CUevent_st *events[2];
};

/* It must be closed, before the runtime is, even after a failure. */
enum poolc_status device_open(struct device *device, struct poolc_runtime *runtime,
                              struct poolc_error *error);
void device_close(struct device *device);

enum poolc_status device_check(const struct device *device, unsigned result, const char *failure,
                               struct poolc_error *error);

/* As runtime_compile. */
struct poolc_kernel *device_compile(const struct device *device, const struct problem *problem,
                                    const char *schedule, struct poolc_error *error);

/* Runs a kernel, at the sizes of `fixed`, on copies of the host's tensors, and waits for the outputs. What is
 * copied, both ways, is each tensor widened to multiples of `margin` bytes, so with pages a stray store comes
 * back too. */
enum poolc_status device_run(const struct device *device, const struct poolc_kernel *kernel,
                             const struct problem *fixed, int64_t batch, void *const *tensors, size_t margin,
                             struct poolc_error *error);

/* Timing */

/* A pass's tensors with plain data and true indices, one sample repeated. */
struct device_buffers {
    const struct device *device;
    int64_t input[POOLC_MAX_RANK + 2]; /* the shape of x */
    int inputs, count;
    void *tensors[POOLC_MAX_TENSORS];
    size_t total_bytes; /* without the gaps of slices */
};

/* They may be freed even after a failure. */
enum poolc_status device_buffers_create(struct device_buffers *buffers, const struct device *device,
                                        const struct problem *problem, int64_t batch,
                                        struct poolc_error *error);
void device_buffers_free(struct device_buffers *buffers);

/* Queues some work on the device's stream. */
typedef enum poolc_status device_work(const void *context, struct poolc_error *error);

/* These write the seconds that the work takes in the best round, as the device's events time it. Rounds last
 * about `budget` seconds in all, and are in turn launched one by one and replayed as a graph. */
enum poolc_status device_time(const struct device *device, device_work *work, const void *context,
                              double budget, double *seconds, struct poolc_error *error);
enum poolc_status device_time_kernel(const struct device_buffers *buffers, const struct poolc_kernel *kernel,
                                     double budget, double *seconds, struct poolc_error *error);

/* A device-to-device copy that reads and writes as many bytes in all as the buffers hold. */
enum poolc_status device_time_copy(const struct device_buffers *buffers, double budget, double *seconds,
                                   struct poolc_error *error);

#endif
