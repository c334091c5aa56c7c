/* Lists the schedules that are worth building, from a nest and the facts of a target. */
#ifndef POOLC_PLAN_PLANNER_H
#define POOLC_PLAN_PLANNER_H

#include "gen/plan/tiling.h"

/* How a box is done again after a NaN, or after a sum that left its range. */
enum redo {
    REDO_PLAINLY, /* in loops, which are little code */
    REDO_ALIKE,   /* after a NaN, or in a split, by the same schedule; otherwise with the same vectors */
    REDO_NEVER,   /* for a kernel that is only counted */
};

/* All that the lowering needs. */
struct plan {
    struct nest nest;
    struct schedule schedule;
    struct units units;
    struct schedule forward; /* of the forward pass, if the units are staged and do not scatter */
    enum redo redo;
    bool twofold;            /* small calls get code of their own, without prefetches or streaming */
    const struct plan *huge; /* for open sizes beyond the nest's usual ones; or NULL */
};

/* Lists schedules that fit and differ in kind. Tiled ones come in order of promise, and the general one last.
 */
void plan_choices(const struct nest *nest, const struct target *target, int64_t max_scratch,
                  struct choices *choices);

/* Completes a plan that has its nest and its schedule. Returns why it cannot, or NULL. */
const char *plan_complete(struct plan *plan, const struct target *target, int64_t max_scratch);

/* Makes the plain plan for sizes beyond the usual ones of a complete plan. Returns false if there are none.
 */
bool plan_for_huge_sizes(const struct plan *plan, const struct target *target, struct plan *huge);

/* Makes the schedule loop over taps along every axis. Returns whether it unrolled any. */
bool loop_tiles(struct schedule *schedule);

/* Gives a complete plan less code where its schedule leaves a choice. Returns false if no less will do. */
bool plan_shorten(struct plan *plan);

/* Why the planner would choose the schedule, as a sentence for people. */
const char *schedule_reason(const struct schedule *schedule);

#endif
