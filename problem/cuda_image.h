/* What the runtime and the generator agree on for a GPU. A kernel_image begins with its poolc_cuda_rules, and
 * has the cubin or PTX at its `entry`. */
#ifndef POOLC_CUDA_IMAGE_H
#define POOLC_CUDA_IMAGE_H

#include "include/poolc.h"
#include "problem/cuda_launch.h"

struct problem;

enum { CUDA_OLDEST_ARCH = 75 };

/* The kernels of a cached image. In ahead-of-time output, an underscore and the function's name follow. */
extern const char *const cuda_variant_names[POOLC_CUDA_VARIANTS];

int cuda_variant_count(const struct poolc_cuda_rules *rules);

/* poolc_cuda_plan for a batch of a fixed problem, which may be an open one with its sizes bound. Without
 * tensors, they count as aligned. */
int64_t cuda_plan_launch(const struct problem *fixed, const struct poolc_cuda_rules *rules,
                         void *const *tensors, int64_t first, int64_t batch,
                         struct poolc_cuda_launch *launch);

/* Whether a target's name is that of a GPU architecture, known or not, rather than of a CPU. */
bool is_cuda_arch(const char *target);

#endif
