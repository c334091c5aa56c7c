/* What the runtime and the generator agree on for a GPU.
 *
 * A kernel's parameters are its tensors, inputs first, and then the number of work units as an int64_t. It
 * comes in two variants that give the same bits: the wide one needs every tensor aligned to
 * CUDA_WIDE_ALIGNMENT. */
#ifndef POOLC_CUDA_IMAGE_H
#define POOLC_CUDA_IMAGE_H

#include "include/poolc.h"

struct problem;
struct tensor;

enum cuda_variant { CUDA_WIDE, CUDA_NARROW, CUDA_VARIANT_COUNT };

enum { CUDA_WIDE_ALIGNMENT = 16, CUDA_OLDEST_ARCH = 75 };

/* The kernels of a cached image. In ahead-of-time output, an underscore and the function's name follow. */
#define CUDA_WIDE_NAME "poolc_wide"
#define CUDA_NARROW_NAME "poolc_narrow"

/* A kernel_image begins with this, and has the cubin or PTX at its `entry`. */
struct cuda_geometry {
    int64_t units_per_sample;
    int64_t most_samples; /* in one launch, for the sake of the kernel's indices and of the grid */
    int32_t units_per_block, threads, shared_bytes;
    int32_t shrinks; /* its warps share nothing, so a block may have fewer, with the same results */
};

/* As many as an H100 has. With fewer blocks than this, a part of such a GPU is idle. */
enum { CUDA_MULTIPROCESSORS = 132 };

struct cuda_grid {
    unsigned blocks, threads;
};

/* A small call gets smaller blocks if it can, so that they spread evenly over the multiprocessors. */
struct cuda_grid cuda_grid_for(const struct cuda_geometry *geometry, int64_t samples);

struct cuda_launch {
    enum cuda_variant variant;
    struct cuda_grid grid;
    void *parameters[POOLC_MAX_TENSORS + 1]; /* point at the two members below */
    void *tensors[POOLC_MAX_TENSORS];
    int64_t units;
};

/* Fills in the launch that begins at sample `first` of the batch, and returns its number of samples. */
int64_t cuda_plan_launch(const struct problem *problem, const struct cuda_geometry *geometry,
                         void *const *tensors, int64_t first, int64_t batch, struct cuda_launch *launch);

/* The elements from one sample of a tensor to the next. */
int64_t tensor_sample_pitch(const struct problem *problem, const struct tensor *tensor);

/* Whether a target's name is that of a GPU architecture, known or not, rather than of a CPU. */
bool is_cuda_arch(const char *target);

#endif
