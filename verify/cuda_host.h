/* Runs CUDA kernels that were compiled for the CPU after templates/cuda_host.h.in, with their real geometry.
 *
 * A thread runs alone until it waits for others, and shared memory starts as poison. So a missing barrier
 * gives wrong results every time, where a GPU would only now and then. */
#ifndef POOLC_VERIFY_CUDA_HOST_H
#define POOLC_VERIFY_CUDA_HOST_H

#include "problem/problem.h"

/* What a kernel sees, through its library's `poolc_host`. */
struct cuda_host_link {
    unsigned thread, block, threads;
    void *shared;
    void (*barrier)(struct cuda_host_link *link);
    uint32_t (*exchange)(struct cuda_host_link *link, uint32_t word, int distance);
    void (*access)(struct cuda_host_link *link, const void *address, unsigned bytes);
    float (*widen_f16)(uint16_t bits);
    uint16_t (*round_f16)(float number);
};

struct cuda_host_launch {
    void *library, *kernel; /* from dlopen and dlsym */
    unsigned blocks, threads, shared_bytes;
    int tensor_count;
    void *const
        *parameters; /* as for cuLaunchKernel: the addresses of the tensors' pointers and of the units */
    const char *ends[POOLC_MAX_TENSORS]; /* of the tensors, if known: no vector may lie across one */
    bool takes_sizes;                    /* as one more parameter */
    bool backwards;                      /* the order of blocks and of threads */
};

/* The compiler's command for sh -c, with the source in $1 and the library in $2. */
#define CUDA_HOST_COMPILE                                                                                    \
    "${CXX:-c++} -x c++ -std=c++17 -ffp-contract=off -fno-strict-aliasing -fno-exceptions -w $CXXFLAGS "     \
    "-shared -fPIC -o \"$2\" \"$1\""

struct cuda_host;

/* Returns NULL for want of memory. */
struct cuda_host *cuda_host_create(void);
void cuda_host_free(struct cuda_host *host);

/* Fails on a misaligned access, and on a barrier or a shuffle that some thread does not reach. An access
 * beyond shared memory raises SIGSEGV, and the caller may jump out of that. */
enum poolc_status cuda_host_run(struct cuda_host *host, const struct cuda_host_launch *launch,
                                struct poolc_error *error);

#endif
