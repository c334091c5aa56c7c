/* How a sample is cut into work units: boxes of outputs, all of one size but for those at the far ends. */
#ifndef POOLC_PLAN_UNITS_H
#define POOLC_PLAN_UNITS_H

#include "gen/plan/schedule.h"

/* A box has the three axes and these two sides. */
enum { SIDE_INNER = AXIS_COUNT, SIDE_OUTER, SIDE_COUNT };

/* A scatter takes turns among this many planes, and looks tap indices up in a table of this length. */
enum { SCATTERED_PLANES = 8, TAP_NUMBERS = 256 };

/* As they lie in memory. */
extern const int sides_outside_in[SIDE_COUNT];

struct units {
    int64_t length[SIDE_COUNT]; /* of the sample */
    int64_t size[SIDE_COUNT];   /* of a unit */

    /* Whether a unit begins by filling scratch of this many elements: with the first stage of a split
     * schedule, or with the forward pass that its nest needs. Without the latter, each tap works out its
     * window again. */
    bool staged;
    int64_t scratch_elements;

    /* A scatter with long sums keeps their rounding errors in scratch, and so goes over a plane in bands of
     * this many positions. 0: it needs none. */
    int64_t band;
};

/* Returns false if the schedule needs more than `max_scratch` bytes. */
bool plan_units(const struct nest *nest, const struct schedule *schedule, int64_t max_scratch,
                struct units *units);

int64_t units_along(const struct units *units, int side);

/* The most source positions that a unit reaches along an axis. */
int64_t unit_sources(const struct nest *nest, const struct units *units, int axis);

#endif
