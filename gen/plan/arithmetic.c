#include "gen/plan/nest.h"

#include <math.h>

enum {
    SHORT_SUM_TAPS = 1 << 7,   /* sums of this many 8-bit values, less a zero point, fit 16 bits */
    EXACT_TIES_TAPS = 1 << 10, /* f32 still tells a mean of this many from a tie */
};

enum reduction_kind reduction_kind_of(const struct problem *problem)
{
    if (problem->pass == POOLC_UNPOOL)
        return REDUCE_UNPOOL;
    bool forward = problem->pass == POOLC_FORWARD;
    if (problem_has_winners(problem))
        return !forward ? REDUCE_MAX_GRADIENT : problem->indices ? REDUCE_ARGMAX : REDUCE_MAX;
    if (problem->op == POOLC_LP)
        return forward ? REDUCE_NORM : problem->p == 1 ? REDUCE_SLOPE : REDUCE_NORM_GRADIENT;
    if (!dtype_is_float(problem->dtype))
        return REDUCE_QUANTISED_AVERAGE;
    if (problem->nan_skip)
        return REDUCE_COUNTED_AVERAGE;
    return forward ? REDUCE_AVERAGE : REDUCE_AVERAGE_GRADIENT;
}

enum ir_scalar stored_scalar(enum poolc_dtype dtype)
{
    static const enum ir_scalar scalars[DTYPE_COUNT] = {
        [POOLC_F32] = IR_F32, [POOLC_F64] = IR_F64, [POOLC_F16] = IR_U16, [POOLC_BF16] = IR_U16,
        [POOLC_I8] = IR_I8,   [POOLC_U8] = IR_U8,   [POOLC_I16] = IR_I16, [POOLC_U16] = IR_U16,
        [POOLC_I32] = IR_I32, [POOLC_I64] = IR_I64,
    };
    return scalars[dtype];
}

/* Halves are compared as keys, which gen/lower/half.h describes. A NaN's key is the highest. So to keep NaN,
 * the best number needs the next highest, and to skip it the lowest. */
static enum ir_scalar compared_scalar(const struct problem *problem)
{
    if (!dtype_is_half(problem->dtype))
        return stored_scalar(problem->dtype);
    return (problem->op == POOLC_MIN) == problem->nan_skip ? IR_I16 : IR_U16;
}

/* A value is as wide as the id beside it. Floats hold the narrow integers exactly. */
static enum ir_scalar routed_scalar(enum poolc_dtype dtype, bool narrow_ids)
{
    bool wide = !narrow_ids || dtype_size(dtype) == 8;
    if (dtype == POOLC_I32 || dtype == POOLC_I64)
        return wide ? IR_I64 : IR_I32;
    return wide ? IR_F64 : IR_F32;
}

static enum ir_scalar integer_sum_scalar(const struct nest *nest)
{
    const struct problem *problem = nest->problem;
    bool bytes = dtype_size(problem->dtype) == 1;
    if (bytes && nest_taps(nest) <= SHORT_SUM_TAPS)
        return IR_I16;
    if (bytes && problem->rounding == POOLC_ROUND_TFLITE && nest_taps(nest) > EXACT_TIES_TAPS)
        return IR_I64;
    /* Rounding without floats adds up to two for each tap. */
    int64_t most_addend = dtype_most(problem->dtype) - dtype_least(problem->dtype) + 2;
    return nest_taps(nest) <= INT32_MAX / most_addend ? IR_I32 : IR_I64;
}

enum ir_scalar scalar_of(const struct nest *nest, bool narrow_ids)
{
    const struct problem *problem = nest->problem;
    if (nest->reduction == REDUCE_MAX)
        return compared_scalar(problem);
    if (problem_has_winners(problem))
        return routed_scalar(problem->dtype, narrow_ids);
    if (nest->reduction == REDUCE_QUANTISED_AVERAGE)
        return integer_sum_scalar(nest);
    return problem->dtype == POOLC_F64 ? IR_F64 : IR_F32;
}

struct nest nest_on(const struct problem *problem, const struct target *target)
{
    struct nest nest = nest_of(problem);
    if (target->avoids_floats && !dtype_is_float(problem->dtype))
        nest.scalar = ir_scalar_size(nest.scalar) == 8 ? IR_I64 : IR_I32;
    return nest;
}

bool nest_has_terms(const struct nest *nest)
{
    return nest->reduction >= REDUCE_MAX_GRADIENT;
}

bool nest_finds_largest(const struct nest *nest)
{
    return nest->reduction == REDUCE_MAX || nest->reduction == REDUCE_ARGMAX;
}

bool nest_has_winners(const struct nest *nest)
{
    return problem_has_winners(nest->problem);
}

bool nest_needs_companions(const struct nest *nest)
{
    return nest->reduction == REDUCE_ARGMAX || nest->reduction == REDUCE_COUNTED_AVERAGE;
}

bool nest_has_companions(const struct nest *nest)
{
    return nest_needs_companions(nest) || (nest->reduction == REDUCE_NORM && nest_may_leave_range(nest));
}

/* Where lp's gradient has a forward stage, that stage does the dividing. */
bool nest_divides(const struct nest *nest)
{
    bool after_forward =
        nest->reduction == REDUCE_NORM_GRADIENT || (nest->reduction == REDUCE_SLOPE && nest->problem->p != 1);
    return nest->problem->divides && nest->reduction != REDUCE_COUNTED_AVERAGE && !after_forward;
}

bool nest_has_exact_max(const struct nest *nest, const struct target *target)
{
    return target->max_keeps_nan && nest->reduction == REDUCE_MAX && ir_is_float(nest->scalar) &&
           !nest->problem->nan_skip;
}

bool nest_can_lose_nan(const struct nest *nest, const struct target *target)
{
    const struct problem *problem = nest->problem;
    return nest_finds_largest(nest) && ir_is_float(nest->scalar) && dtype_is_float(problem->dtype) &&
           !problem->nan_unspecified && !problem->nan_skip && !nest_has_exact_max(nest, target);
}

bool nest_sums_floats(const struct nest *nest)
{
    return nest->reduction == REDUCE_MAX_GRADIENT || (!nest_has_winners(nest) && ir_is_float(nest->scalar));
}

bool nest_may_leave_range(const struct nest *nest)
{
    const struct problem *problem = nest->problem;
    /* For p = 1 the sum is the result, unless it is divided. Up to p = 1/2 every power is far inside the
     * range. */
    if (nest->reduction == REDUCE_NORM || nest->reduction == REDUCE_WEIGHT)
        return problem->p > 0.5 && (problem->p != 1 || problem->divides);
    /* An average that overflows is infinite, which tells. But a clamp would turn that into a number. */
    return (nest->reduction == REDUCE_AVERAGE || nest->reduction == REDUCE_COUNTED_AVERAGE) &&
           problem->dtype != POOLC_F16 && (problem->clamp_low > -INFINITY || problem->clamp_high < INFINITY);
}

bool nest_needs_forward(const struct nest *nest)
{
    return nest->reduction == REDUCE_NORM_GRADIENT ||
           (nest->reduction == REDUCE_MAX_GRADIENT && nest->problem->indices == POOLC_NO_INDICES);
}

struct nest nest_forward(const struct nest *nest)
{
    struct nest forward = *nest;
    forward.reduction = nest->reduction == REDUCE_MAX_GRADIENT ? REDUCE_ARGMAX : REDUCE_NORM;
    for (int i = 0; i < AXIS_COUNT; i++)
        forward.maps[i] = axis_map_of(nest->maps[i].axis, false);
    return forward;
}

struct nest nest_weights(const struct nest *nest)
{
    struct nest weights = nest_forward(nest);
    weights.reduction = REDUCE_WEIGHT;
    return weights;
}

struct nest nest_slopes(const struct nest *nest)
{
    struct nest slopes = *nest;
    slopes.reduction = REDUCE_SLOPE;
    return slopes;
}
