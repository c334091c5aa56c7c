/* A driver and an NVRTC for machines without a GPU.
 *
 * The driver checks each call as the real one would, and more strictly where that is lenient. It takes real
 * cubins and PTX, whose launches it only notes. It also takes what the stand-in NVRTC makes, which it runs
 * on the CPU. */
#ifndef POOLC_TESTS_CUDA_STAND_IN_H
#define POOLC_TESTS_CUDA_STAND_IN_H

#include <stdint.h>

/* The stand-in NVRTC's cubin: this, then a shared library. For each kernel, that has an int KERNEL_tensors
 * and a bool KERNEL_sizes. */
struct host_image {
    char magic[8];
    uint64_t size;
};

#define HOST_IMAGE_MAGIC "for host"

struct noted_launch {
    char kernel[64];
    unsigned blocks, threads, shared_bytes;
    void *stream, *first_tensor;
    int device;
};

enum { NOTED_LAUNCHES = 4 };

/* The driver exports one as `stand_in`. Its devices are those of $STAND_IN_ARCHS, by default "90 75".
 * It is for the major version of CUDA in $STAND_IN_CUDA, by default the toolkit's. */
struct stand_in {
    int calls, failing_call; /* counted from 1, apart from those that give something back */
    int misuses;             /* calls that were refused for a fault of the caller */
    int modules, references, pushes;
    int launch_count;
    struct noted_launch launches[NOTED_LAUNCHES]; /* the first few */

    void *(*create_context)(int device); /* and makes it current */
    void (*reset)(int device); /* as cudaDeviceReset, which leaves it current; only the newest module goes */
};

#endif
