#include "gen/plan/nest.h"

#include <math.h>

enum {
    SHORT_SUM_TAPS = 1 << 7,   /* sums of this many 8-bit values, less a zero point, fit 16 bits */
    WORD_SUM_TAPS = 1 << 23,   /* and of this many, 32 */
    EXACT_TIES_TAPS = 1 << 10, /* f32 still tells a mean of this many from a tie */
};

bool problem_is_lowered(const struct problem *problem, struct poolc_error *error)
{
    const char *key = problem->border             ? "border"
                      : problem->op == POOLC_MIN  ? "op"
                      : problem->dtype > POOLC_U8 ? "dtype"
                      : problem->nan_skip         ? "nan"
                      : problem->p == INFINITY    ? "p"
                      : problem->spec.mean        ? "mean"
                                                  : NULL;
    if (key)
        error_refuse(error, key, "has a value that the generator does not take");
    return !key;
}

enum reduction_kind reduction_kind_of(const struct problem *problem)
{
    if (problem->pass == POOLC_UNPOOL)
        return REDUCE_UNPOOL;
    bool forward = problem->pass == POOLC_FORWARD;
    if (problem->op == POOLC_AVG && !dtype_is_float(problem->dtype))
        return REDUCE_QUANTISED_AVERAGE;
    if (problem->op == POOLC_AVG)
        return forward ? REDUCE_AVERAGE : REDUCE_AVERAGE_GRADIENT;
    if (problem->op == POOLC_LP && !forward && problem->p == 1)
        return REDUCE_SLOPE;
    if (problem->op == POOLC_LP)
        return forward ? REDUCE_NORM : REDUCE_NORM_GRADIENT;
    if (!forward)
        return REDUCE_MAX_GRADIENT;
    return problem->indices == POOLC_NO_INDICES ? REDUCE_MAX : REDUCE_ARGMAX;
}

enum ir_scalar scalar_of(const struct nest *nest, bool narrow_ids)
{
    const struct problem *problem = nest->problem;
    if (problem->dtype == POOLC_F64)
        return IR_F64;
    if (nest->reduction == REDUCE_MAX) {
        static const enum ir_scalar ordered[DTYPE_COUNT] = {[POOLC_F32] = IR_F32,
                                                            [POOLC_F16] = IR_I16,
                                                            [POOLC_BF16] = IR_I16,
                                                            [POOLC_I8] = IR_I8,
                                                            [POOLC_U8] = IR_U8};
        return ordered[problem->dtype];
    }
    if (problem->op == POOLC_MAX)
        return narrow_ids ? IR_F32 : IR_F64;
    if (dtype_is_float(problem->dtype))
        return IR_F32;
    if (nest_taps(nest) <= SHORT_SUM_TAPS)
        return IR_I16;
    return nest_taps(nest) <= (problem->rounding == POOLC_ROUND_TFLITE ? EXACT_TIES_TAPS : WORD_SUM_TAPS)
               ? IR_I32
               : IR_I64;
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

bool nest_has_companions(const struct nest *nest)
{
    return nest->reduction == REDUCE_ARGMAX || (nest->reduction == REDUCE_NORM && nest_may_leave_range(nest));
}

bool nest_divides(const struct nest *nest)
{
    return nest->problem->op == POOLC_AVG;
}

bool nest_has_exact_max(const struct nest *nest, const struct target *target)
{
    return target->max_keeps_nan && nest->reduction == REDUCE_MAX && ir_is_float(nest->scalar);
}

bool nest_can_lose_nan(const struct nest *nest, const struct target *target)
{
    return nest_finds_largest(nest) && ir_is_float(nest->scalar) && dtype_is_float(nest->problem->dtype) &&
           !nest->problem->nan_unspecified && !nest_has_exact_max(nest, target);
}

bool nest_sums_floats(const struct nest *nest)
{
    return nest->reduction == REDUCE_MAX_GRADIENT ||
           (nest->problem->op != POOLC_MAX && ir_is_float(nest->scalar));
}

bool nest_may_leave_range(const struct nest *nest)
{
    const struct problem *problem = nest->problem;
    /* For p = 1 the sum is the result, and up to p = 1/2 every power is far inside the range. */
    if (nest->reduction == REDUCE_NORM || nest->reduction == REDUCE_WEIGHT)
        return problem->p > 0.5 && problem->p != 1;
    /* An average that overflows is infinite, which tells. But a clamp would turn that into a number. */
    return nest->reduction == REDUCE_AVERAGE && problem->dtype != POOLC_F16 &&
           (problem->clamp_low > -INFINITY || problem->clamp_high < INFINITY);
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
