/* Chooses schedules from a nest and the facts of a target, without running anything. */
#ifndef POOLC_PLAN_PLANNER_H
#define POOLC_PLAN_PLANNER_H

#include "gen/plan/units.h"

/* All that the lowering needs. */
struct plan {
    struct nest nest;
    struct schedule schedule;
    struct units units;
    struct schedule forward; /* of the forward pass, if the units are staged and do not scatter */
    bool brief;              /* the second try after a NaN is in plain loops, to save code */
};

enum { MAX_CHOICES = 64 };

struct choices {
    struct schedule schedules[MAX_CHOICES];
    int count;
};

/* Lists schedules that fit, the most promising first. The last is the general one. */
void plan_choices(const struct nest *nest, const struct target *target, int64_t max_scratch,
                  struct choices *choices);

/* Completes a plan that has its nest and its schedule. Returns why it cannot, or NULL. */
const char *plan_complete(struct plan *plan, const struct target *target, int64_t max_scratch);

/* Gives a complete plan less code where its schedule leaves a choice. Returns false if it leaves none. */
bool plan_shorten(struct plan *plan);

/* A sentence for people. */
const char *plan_reason(const struct plan *plan);

#endif
