/* How a sample is cut into work units: boxes of outputs, all of one size but for those at the far ends. */
#ifndef POOLC_PLAN_UNITS_H
#define POOLC_PLAN_UNITS_H

#include "gen/plan/staging.h"

/* A scatter takes turns among this many planes, and looks tap indices up in a table of this length. */
enum { SCATTERED_PLANES = 8, TAP_NUMBERS = 256 };

/* With this many units along one side, threads have enough, and the sides within it stay whole. */
enum { ENOUGH_UNITS = 8 };

/* How many units a sample of open sizes has is known only to its kernel. So callers count in this many equal
 * shares of them, some of which may be empty. */
enum { SHARES_PER_SAMPLE = 256 };

/* As they lie in memory. */
extern const int sides_outside_in[SIDE_COUNT];

struct units {
    int64_t length[SIDE_COUNT]; /* of the sample */
    int64_t size[SIDE_COUNT];   /* of a unit */
    bool elastic; /* sizes are open and no scratch holds a unit, so the kernel cuts them itself */

    /* A pass that needs its forward pass keeps the results for this many windows in scratch: all that a unit
     * reaches or, in a scatter, a tile of them at a time. If there is no room, each tap works out its window
     * again. */
    bool staged;
    int64_t windows[AXIS_COUNT];

    struct staging staging;         /* of a split; in a scatter, that of lp's slopes */
    struct staging forward_staging; /* of a scatter's forward pass, if it is split */

    /* How a scatter of max's gradient keeps long sums right. It carries each element's rounding error on to
     * its next term: those of the latest winners in a table of `recent` entries, or else those of all, and so
     * goes over a plane in bands of `band` positions. 16-bit floats are summed in such bands too. */
    int64_t recent, band;
};

/* Whether a scatter's sums can be made in the output itself. */
bool sums_in_place(const struct nest *nest);

/* Boxes of this schedule begin at multiples of this along an axis, and units along a side. */
int64_t box_grain(const struct nest *nest, const struct schedule *schedule, int axis);
int64_t unit_grain(const struct nest *nest, const struct schedule *schedule, int side);

/* Units are not cut shorter than this to share them among threads. */
int64_t shortest_unit(const struct nest *nest, const struct schedule *schedule, int side);

/* Returns false if the schedule needs more than `max_scratch` bytes. */
bool plan_units(const struct nest *nest, const struct schedule *schedule, int64_t max_scratch,
                struct units *units);

int64_t units_along(const struct units *units, int side);

/* The most source positions that a unit reaches along an axis. */
int64_t unit_sources(const struct nest *nest, const struct units *units, int axis);

#endif
