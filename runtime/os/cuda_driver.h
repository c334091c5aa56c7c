/* The few calls of the CUDA driver that the runtime makes. They are declared here so that a build needs no
 * toolkit; a test holds them against cuda.h. */
#ifndef POOLC_CUDA_DRIVER_H
#define POOLC_CUDA_DRIVER_H

#include "problem/problem.h"

struct CUctx_st;
struct CUmod_st;
struct CUfunc_st;
struct CUstream_st;

/* Each is X(member, symbol, parameters), and returns a CUresult. */
/* clang-format off */
#define CUDA_DRIVER_CALLS(X)                                                                                 \
    X(init, cuInit, (unsigned))                                                                              \
    X(error_string, cuGetErrorString, (unsigned, const char **))                                             \
    X(device_count, cuDeviceGetCount, (int *))                                                               \
    X(device_get, cuDeviceGet, (int *, int))                                                                 \
    X(attribute, cuDeviceGetAttribute, (int *, unsigned, int))                                               \
    X(retain, cuDevicePrimaryCtxRetain, (struct CUctx_st **, int))                                           \
    X(release, cuDevicePrimaryCtxRelease_v2, (int))                                                          \
    X(current, cuCtxGetCurrent, (struct CUctx_st **))                                                        \
    X(current_device, cuCtxGetDevice, (int *))                                                               \
    X(context_id, cuCtxGetId, (struct CUctx_st *, unsigned long long *))                                     \
    X(push, cuCtxPushCurrent_v2, (struct CUctx_st *))                                                        \
    X(pop, cuCtxPopCurrent_v2, (struct CUctx_st **))                                                         \
    X(load, cuModuleLoadData, (struct CUmod_st **, const void *))                                            \
    X(unload, cuModuleUnload, (struct CUmod_st *))                                                           \
    X(function, cuModuleGetFunction, (struct CUfunc_st **, struct CUmod_st *, const char *))                 \
    X(launch, cuLaunchKernel, (struct CUfunc_st *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                               unsigned, struct CUstream_st *, void **, void **))
/* clang-format on */

#define CUDA_MEMBER(member, symbol, parameters)                                                              \
    unsigned(*member) parameters; // NOLINT(bugprone-macro-parentheses)
#define CUDA_SYMBOL(member, symbol, parameters) #symbol "\0"

struct cuda_driver {
    CUDA_DRIVER_CALLS(CUDA_MEMBER)
};

enum {
    DRIVER_OUT_OF_MEMORY = 2,
    DRIVER_IS_STUB = 34,
    DRIVER_NO_DEVICE = 100,
    DRIVER_INVALID_IMAGE = 200,
    DRIVER_NO_BINARY_FOR_GPU = 209,
    DRIVER_INVALID_PTX = 218,
    DRIVER_UNSUPPORTED_PTX = 222,
    DRIVER_CONTEXT_IS_DESTROYED = 709,
    DRIVER_ATTRIBUTE_MAJOR = 75,
    DRIVER_ATTRIBUTE_MINOR = 76,
};

/* Opens the driver and fills a struct of function pointers, in order, from a list that CUDA_SYMBOL made. */
enum poolc_status cuda_resolve(void *calls, const char *symbols, struct poolc_error *error);

/* The same for the runtime's own calls, and starts the driver. */
enum poolc_status cuda_driver_open(struct cuda_driver *driver, struct poolc_error *error);

/* Turns a CUresult into a status. `failure` begins the message, as in "cannot launch the kernel". */
enum poolc_status cuda_check(const struct cuda_driver *driver, unsigned result, const char *failure,
                             struct poolc_error *error);

#endif
