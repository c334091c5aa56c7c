/* A problem as a loop nest: both layouts and all ranks become [outer][D][H][W][inner], and all passes become
 * a reduction over the taps of three axis maps. */
#ifndef POOLC_PLAN_NEST_H
#define POOLC_PLAN_NEST_H

#include "gen/ir/ir.h"
#include "gen/plan/axis_map.h"
#include "gen/target.h"

enum reduction_kind {
    REDUCE_MAX,
    REDUCE_ARGMAX,
    REDUCE_AVERAGE,
    REDUCE_QUANTISED_AVERAGE,
    REDUCE_NORM,
    REDUCE_AVERAGE_GRADIENT,
    /* A term of lp's gradient is its window's weight, dy / y^(p-1), times its output's slope. The first of
     * these finds weights. The second adds them up and multiplies by the slope. For p = 1, dy is the weight.
     */
    REDUCE_WEIGHT,
    REDUCE_SLOPE,
    /* In the rest a term depends on its output as well as on its tap, so outputs share no partial results. */
    REDUCE_MAX_GRADIENT,
    REDUCE_NORM_GRADIENT,
    REDUCE_UNPOOL,
};

/* A tap's id is the sum over the axes of its position times a weight. It is the same in every window, so
 * windows can share winners. Plain ids are indices into the plane. Relative ones count positions in taps:
 * less the id of a window's first tap, they are tap numbers. */
struct tap_ids {
    int64_t weight[AXIS_COUNT];
    bool relative;
};

struct nest {
    const struct problem *problem;
    enum reduction_kind reduction;
    enum ir_scalar scalar; /* of partial results */
    int64_t outer, inner;
    bool inner_has_gaps; /* a channels-last slice */
    struct axis_map maps[AXIS_COUNT];
    struct tap_ids ids;
};

struct nest nest_of(const struct problem *problem);

/* The same, but in whole integer registers where both the tensors and the target would rather have no floats.
 */
struct nest nest_on(const struct problem *problem, const struct target *target);

bool nest_has_terms(const struct nest *nest);

/* Whether the reduction is a max, with or without its index, so that a tap may be counted twice. */
bool nest_finds_largest(const struct nest *nest);

/* Whether a partial result can have two parts. */
bool nest_has_companions(const struct nest *nest);

/* Whether the windows along an axis differ in what they add to an average's divisor. */
bool nest_divisors_vary(const struct nest *nest, int axis);

/* Whether the target has one instruction for the reduction that also keeps NaN; and if not, whether the taps
 * may hold a NaN that IR_MAX would drop. */
bool nest_has_exact_max(const struct nest *nest, const struct target *target);
bool nest_can_lose_nan(const struct nest *nest, const struct target *target);

/* Whether results are sums of floats, whose error depends on the order of the additions. */
bool nest_sums_floats(const struct nest *nest);

/* Whether a sum can overflow or underflow on the way to a finite result, which would then be wrong. */
bool nest_may_leave_range(const struct nest *nest);

/* Whether the pass reads x and must first find each window's winner or norm, and the nest that does so. */
bool nest_needs_forward(const struct nest *nest);
struct nest nest_forward(const struct nest *nest);

/* The two nests into which lp's gradient separates. */
struct nest nest_weights(const struct nest *nest);
struct nest nest_slopes(const struct nest *nest);

/* The bytes of one sample. */
struct traffic {
    int64_t read, written;
};

struct traffic nest_traffic(const struct nest *nest);

/* The most taps of one output, saturating. */
int64_t nest_taps(const struct nest *nest);

/* More than any index within a sample reaches, even on the way to a position that is then clamped, if code
 * takes `grains` outputs at a time along the axes. */
double nest_farthest_index(const struct nest *nest, const int64_t grains[AXIS_COUNT]);

/* A sample's origin and an offset within it, each below this, add up in 32 bits. */
enum { NARROW_INDEX_LIMIT = 1 << 30 };

#endif
