/* A guess at the instructions of a tiled schedule, made without building it. It knows nothing of memory, and
 * serves only to pick, from thousands, the few schedules that are built and counted. */
#ifndef POOLC_PLAN_GUESS_H
#define POOLC_PLAN_GUESS_H

#include "gen/plan/units.h"

struct guess {
    double work; /* instructions for each element of the output */
    double code; /* instructions in all */
};

/* The schedule must fit, and neither split nor scatter. */
struct guess guess_work(const struct nest *nest, const struct target *target,
                        const struct schedule *schedule);

/* How many times a pass with these units works out each window of its forward pass. */
double forward_repeats(const struct nest *nest, const struct units *units);

#endif
