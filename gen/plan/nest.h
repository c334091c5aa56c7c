/* A problem as a loop nest: both layouts and all ranks become [outer][D][H][W][inner], and all passes become
 * a reduction over the taps of three axis maps. */
#ifndef POOLC_PLAN_NEST_H
#define POOLC_PLAN_NEST_H

#include "gen/plan/arithmetic.h"
#include "gen/plan/axis_map.h"

/* A tap's id is the sum over the axes of its position times a weight. It is the same in every window, so
 * windows can share winners. Plain ids are indices into the plane. Relative ones count positions in taps:
 * less the id of a window's first tap, they are tap numbers. */
struct tap_ids {
    int64_t weight[AXIS_COUNT];
    bool relative;
};

enum {
    NARROW_ID_LIMIT = 1 << 30,
    ADAPTIVE_MARGIN = 4, /* over size * out, for positions that overhang both ends of the product */
};

/* A box has the three axes and these two sides. */
enum { SIDE_INNER = AXIS_COUNT, SIDE_OUTER, SIDE_COUNT };

/* Narrow partial results serve all open sizes but huge ones, which then get plain code of their own. */
struct usual_sizes {
    bool narrow_ids; /* ids are below NARROW_ID_LIMIT */
    int64_t taps;    /* no window has more; 0: any number */
};

struct nest {
    const struct problem *problem;
    enum reduction_kind reduction;
    enum ir_scalar scalar; /* of partial results */
    int64_t outer, inner;
    bool inner_has_gaps; /* a channels-last slice */
    struct axis_map maps[AXIS_COUNT];
    struct tap_ids ids;
    struct usual_sizes usual; /* what `scalar` takes for granted */
};

struct nest nest_of(const struct problem *problem);

/* The same nest with nothing taken for granted. */
struct nest nest_for_huge_sizes(const struct nest *nest, const struct target *target);

/* Whether the number of outputs along a side is open, and whether the length of a window is. */
bool side_is_open(const struct nest *nest, int side);
bool nest_windows_vary(const struct nest *nest);

/* Whether the windows along an axis differ in what they add to an average's divisor. */
bool nest_divisors_vary(const struct nest *nest, int axis);

/* The bytes of one sample, at typical sizes if they are open. */
struct traffic {
    int64_t read, written;
};

struct traffic nest_traffic(const struct nest *nest);

/* The most taps of one output, saturating. */
int64_t nest_taps(const struct nest *nest);

/* The output elements at one position of `outer`. */
int64_t nest_plane_outputs(const struct nest *nest);

/* More than any index within a sample reaches, even on the way to a position that is then clamped, if code
 * takes `grains` outputs at a time along the axes. */
double nest_farthest_index(const struct nest *nest, const int64_t grains[AXIS_COUNT]);

/* A sample's origin and an offset within it, each below this, add up in 32 bits. */
enum { NARROW_INDEX_LIMIT = 1 << 30 };

#endif
