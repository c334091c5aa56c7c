/* From a problem to the IR of its GPU kernel, which is the same for every architecture. */
#ifndef POOLC_GPU_KERNEL_H
#define POOLC_GPU_KERNEL_H

#include "gen/emit/cuda.h"
#include "gen/kernel.h"

struct gpu_request {
    const struct problem *problem;
    const char *schedule; /* in its text form; NULL lets the planner choose */
    int64_t batch;        /* that one launch of fixed sizes must take; else any, in as many as it needs */
};

/* Plans and lowers. Fails for want of memory, on a schedule that does not fit the problem, and on a tensor
 * that no grid covers. The kernel may be freed even then. */
enum poolc_status gpu_kernel_build(const struct gpu_request *request, struct gpu_kernel *kernel,
                                   struct poolc_error *error);
void gpu_kernel_free(struct gpu_kernel *kernel);

/* Writes up to `capacity` schedules that are worth timing, the planner's first, and returns their number. */
int gpu_kernel_candidates(const struct problem *problem, struct schedule_report *candidates, int capacity);

#endif
