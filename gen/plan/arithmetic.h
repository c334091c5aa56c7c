/* What a nest computes, apart from its shape: the kind of reduction, its type, and what follows from those.
 */
#ifndef POOLC_PLAN_ARITHMETIC_H
#define POOLC_PLAN_ARITHMETIC_H

#include "gen/ir/ir.h"
#include "gen/target.h"
#include "problem/problem.h"

struct nest;

enum reduction_kind {
    /* These two, and REDUCE_MAX_GRADIENT, also serve min, and lp with an infinite p. */
    REDUCE_MAX,
    REDUCE_ARGMAX,
    REDUCE_AVERAGE,
    REDUCE_COUNTED_AVERAGE, /* of the taps that are not NaN */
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

enum reduction_kind reduction_kind_of(const struct problem *problem);

enum ir_scalar stored_scalar(enum poolc_dtype dtype);

/* The type of partial results, for a nest that has all else. */
enum ir_scalar scalar_of(const struct nest *nest, bool narrow_ids);

/* nest_of, but in whole integer registers where both the tensors and the target would rather have no floats.
 */
struct nest nest_on(const struct problem *problem, const struct target *target);

bool nest_has_terms(const struct nest *nest);

/* Whether the reduction is a max, with or without its index, so that a tap may be counted twice. */
bool nest_finds_largest(const struct nest *nest);

/* Whether each window of the problem has a winner, in whichever pass. */
bool nest_has_winners(const struct nest *nest);

/* Whether a partial result always has two parts; and whether it can have, in a second try. */
bool nest_needs_companions(const struct nest *nest);
bool nest_has_companions(const struct nest *nest);

/* Whether each window's sum is divided by its count of taps, or by the problem's divisor. */
bool nest_divides(const struct nest *nest);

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

#endif
