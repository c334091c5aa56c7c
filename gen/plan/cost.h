/* A rough model of a schedule's time, good enough to rank schedules of one nest. */
#ifndef POOLC_PLAN_COST_H
#define POOLC_PLAN_COST_H

#include "gen/plan/schedule.h"

/* About the cycles for each element of the target. The schedule must fit. */
double schedule_cost(const struct nest *nest, const struct target *target, const struct schedule *schedule);

#endif
