/* The sizes that a kernel with open ones is planned for. Only its speed depends on them. */
#ifndef POOLC_PLAN_TYPICAL_H
#define POOLC_PLAN_TYPICAL_H

#include "gen/plan/nest.h"

/* One sample of x, in memory order. Its open axes are `scale` times their typical length. */
void typical_shape(const struct problem *problem, double scale, int64_t shape[POOLC_MAX_RANK + 2]);

/* Along a side of the nest, in y if `pooled` and else in x; and along all of them. */
int64_t typical_length(const struct nest *nest, int side, bool pooled);
int64_t typical_elements(const struct nest *nest, bool pooled);

#endif
