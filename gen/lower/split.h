/* A split schedule as two stages: one reduces along D and H into scratch, the other from there along W. */
#ifndef POOLC_LOWER_SPLIT_H
#define POOLC_LOWER_SPLIT_H

#include "gen/lower/reduction.h"

/* `stage` points into this struct and at the whole stage, whose `partials` is the scratch. */
struct split_stage {
    struct stage_plan plan;
    struct reduction reduction;
    struct stage stage;
};

/* For a stage whose `partials` is the scratch. What depends on the whole window, such as its divisor, is
 * asked of that stage's `whole`. */
struct reduction split_reduction(const struct reduction *whole, enum which_stage which);

void prepare_split(const struct stage *whole, enum which_stage which, struct split_stage *part);

#endif
