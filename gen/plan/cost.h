/* A rough model of a schedule's time, good enough to rank schedules of one nest. */
#ifndef POOLC_PLAN_COST_H
#define POOLC_PLAN_COST_H

#include "gen/plan/units.h"
#include "gen/plan/work.h"

struct cost_model {
    double weights[WORK_KINDS]; /* cycles for one of each */
    double line_cycles;         /* to move a cache line */

    /* Code of this many instructions counts double: it takes time to compile, and room in caches and
     * programs. This is chosen; bench/fit fits the rest. */
    double costly_code;
};

const struct cost_model *costs_of(const struct target *target);

/* How much worse a schedule counts for the length of its code. */
double code_penalty(const struct cost_model *costs, const struct work *work);

/* About the cycles for each element of the output. The schedule must fit. */
double schedule_cost(const struct nest *nest, const struct target *target, const struct schedule *schedule);

/* What a nest that needs its forward pass pays besides, where scratch is too small for its windows. */
double repeated_forward_cost(const struct nest *nest, const struct schedule *schedule,
                             const struct units *units);

#endif
