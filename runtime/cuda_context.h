/* The CUDA contexts in which a runtime has kernels. It never creates, resets or destroys one. */
#ifndef POOLC_CUDA_CONTEXT_H
#define POOLC_CUDA_CONTEXT_H

#include "runtime/os/cuda_driver.h"
#include "runtime/registry.h"

struct cuda_context {
    struct registry kernels;
    struct poolc_runtime *runtime;
    const struct cuda_driver *driver;
    struct CUctx_st *handle;
    unsigned long long id; /* a handle may be used again, after a reset too; this never is */
    int device;
    bool retained;    /* the runtime holds a reference to it, as the device's primary context */
    int major, minor; /* of its architecture */
    char arch[16];
    struct cuda_context *next;
};

/* A runtime's part. It starts as CUDA_STATE_INITIALIZER. */
struct cuda_state {
    pthread_mutex_t lock;
    bool started;
    struct cuda_driver driver;
    struct cuda_context *contexts;
};

#define CUDA_STATE_INITIALIZER ((struct cuda_state){.lock = PTHREAD_MUTEX_INITIALIZER})

void cuda_state_free(struct cuda_state *state);

/* The context that poolc_find_cuda uses for `device`, or NULL. */
struct cuda_context *cuda_context_for(struct poolc_runtime *runtime, int device, struct poolc_error *error);

/* Loads an image and frees its bytes. Fails as POOLC_UNAVAILABLE if the driver or the GPU cannot take such
 * code. The caller frees the kernel with kernel_free. */
struct poolc_kernel *cuda_kernel_load(struct cuda_context *context, const struct problem *problem,
                                      struct kernel_image *image, struct poolc_error *error);

#endif
