/* A model of a kernel's time, good enough to rank the schedules of one nest. One serves every processor. */
#ifndef POOLC_PLAN_COST_H
#define POOLC_PLAN_COST_H

#include "gen/plan/work.h"

/* How much worse a schedule counts for so many instructions: they take time to compile, and room in caches
 * and programs. */
double code_penalty(const struct target *target, double instructions);

/* About the cycles of one sample, times that penalty. */
double work_cost(const struct target *target, const struct work *work);

#endif
