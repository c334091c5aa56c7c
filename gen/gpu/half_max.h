/* A GPU has a max and a min for pairs of 16-bit floats, so it needs no keys but to clamp or to skip NaN. */
#ifndef POOLC_GPU_HALF_MAX_H
#define POOLC_GPU_HALF_MAX_H

#include "gen/lower/reduction.h"

/* Whether half_max_reduction can stand in for the nest's own. */
bool is_half_max(const struct nest *nest);

extern const struct reduction half_max_reduction;

#endif
