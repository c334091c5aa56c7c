/* From a problem to kernel IR: the half of the generator that knows about pooling. */
#ifndef POOLC_GEN_KERNEL_H
#define POOLC_GEN_KERNEL_H

#include "gen/ir/ir.h"
#include "gen/target.h"
#include "problem/generator.h"
#include "problem/problem.h"

struct kernel_request {
    const struct problem *problem;
    const struct target *target;
    const char *schedule; /* in its text form; NULL lets the planner choose */
    int64_t max_scratch;  /* bytes of stack for buffers; 0: DEFAULT_MAX_SCRATCH */
};

/* Plans and lowers. Fails only for want of memory, or on a schedule that does not fit the problem.
 * `report` may be NULL. */
struct ir_kernel *kernel_build(const struct kernel_request *request, struct schedule_report *report,
                               struct poolc_error *error);

/* Writes up to `capacity` schedules that are worth timing, the planner's first, and returns their number. */
int kernel_candidates(const struct kernel_request *request, struct schedule_report *candidates, int capacity);

#endif
