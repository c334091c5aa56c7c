/* What a launch must know of a kernel, in the terms of problem/cuda_launch.h. */
#ifndef POOLC_GPU_LAUNCH_H
#define POOLC_GPU_LAUNCH_H

#include "gen/gpu/schedule.h"
#include "problem/cuda_image.h"

/* The rules, as far as they do not depend on a schedule. */
struct poolc_cuda_rules gpu_rules(const struct problem *problem);

/* All but `most_samples` and `shared_bytes`. A work unit is a thread's tile, a team's window or a block's
 * box. */
struct poolc_cuda_geometry gpu_geometry(const struct nest *nest, const struct gpu_schedule *schedule);

/* The open sizes at which 32-bit indices and the nest's partial results are enough. There may be none. */
struct poolc_cuda_limits gpu_limits(const struct nest *nest, const struct gpu_schedule *schedule);

#endif
