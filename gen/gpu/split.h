/* A reduction in two stages: the first takes some axes into shared memory, and the second the rest from
 * there. */
#ifndef POOLC_GPU_SPLIT_H
#define POOLC_GPU_SPLIT_H

#include "gen/lower/reduction.h"

enum which_stage { FIRST_STAGE, SECOND_STAGE };

/* For a stage whose `partials` is the scratch. What depends on the whole window, such as its divisor, is
 * asked of that stage's `whole`. */
struct reduction split_reduction(const struct reduction *whole, enum which_stage which);

#endif
