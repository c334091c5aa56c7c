/* A rough model of a schedule's time, good enough to rank schedules of one nest. */
#ifndef POOLC_PLAN_COST_H
#define POOLC_PLAN_COST_H

#include "gen/plan/units.h"

/* About the cycles for each element of the target. The schedule must fit. */
double schedule_cost(const struct nest *nest, const struct target *target, const struct schedule *schedule);

/* What a nest that needs its forward pass pays besides, where scratch is too small for its windows. */
double repeated_forward_cost(const struct nest *nest, const struct schedule *schedule,
                             const struct units *units);

#endif
