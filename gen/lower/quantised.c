/* The average of 8-bit integers: an exact integer sum, scaled and rounded once in floating point. */
#include "gen/lower/element.h"
#include "gen/lower/position.h"
#include "gen/lower/power.h"
#include "gen/lower/reduction.h"

#include <math.h>

/* TensorFlow Lite averages the stored values, with no zero point on either side. */
static int zero_point(const struct problem *problem, int zero)
{
    return problem->rounding == POOLC_ROUND_TFLITE ? 0 : zero;
}

static struct partial load_addend(const struct pass *pass, const struct place *source)
{
    const struct problem *problem = pass->nest->problem;
    struct ir_node *number = ir_convert(pass->ir, pass->nest->scalar, load_bits(pass, &pass->source, source));
    return (struct partial){
        .value = ir_binary_int(pass->ir, IR_SUB, number, zero_point(problem, problem->x_zero))};
}

static int least_value(const struct problem *problem)
{
    return problem->dtype == POOLC_I8 ? INT8_MIN : 0;
}

/* A sum is an integer, so another quarter away from zero decides ties that way and changes nothing else. */
static struct ir_node *tip_ties(struct ir *ir, const struct problem *problem, struct ir_node *sum)
{
    struct ir_node *quarter = ir_float(ir, sum->type, 0.25);
    if (least_value(problem) < 0)
        quarter = ir_select(ir, ir_binary_int(ir, IR_LT, sum, 0), ir_float(ir, sum->type, -0.25), quarter);
    return ir_add(ir, sum, quarter);
}

/* Leaves out a bound that no true mean can pass. */
static struct ir_node *saturate(struct ir *ir, const struct problem *problem, struct ir_node *mean)
{
    double least = least_value(problem);
    double low = fmax(problem->clamp_low, least) - zero_point(problem, problem->y_zero);
    double high = fmin(problem->clamp_high, least + UINT8_MAX) - zero_point(problem, problem->y_zero);
    double scale = problem->x_scale / problem->y_scale;
    double lowest_addend = least - zero_point(problem, problem->x_zero);
    if (problem->divisor || lowest_addend * scale < low)
        mean = ir_binary_float(ir, IR_MAX, mean, low);
    if (problem->divisor || (lowest_addend + UINT8_MAX) * scale > high)
        mean = ir_binary_float(ir, IR_MIN, mean, high);
    return mean;
}

/* The rounded mean, in the low bits of lanes as wide as those of `sum`. */
static struct ir_node *requantise(const struct pass *pass, const struct place *target, struct ir_node *sum)
{
    struct ir *ir = pass->ir;
    const struct problem *problem = pass->nest->problem;
    struct ir_node *number = ir_convert(ir, sum->type.scalar == IR_I64 ? IR_F64 : IR_F32, sum);
    if (problem->rounding == POOLC_ROUND_TFLITE)
        number = tip_ties(ir, problem, number);
    struct ir_node *scale = over_divisor(pass, target, problem->x_scale / problem->y_scale, number->type);
    struct ir_node *mean = saturate(ir, problem, ir_named("mean", ir_mul(ir, number, scale)));
    return ir_bitcast(ir, sum->type.scalar, ir_add(ir, mean, rounding_offset(ir, mean->type)));
}

/* As floats, 16-bit sums fill two vectors: one of the even lanes and one of the odd. */
static struct ir_node *requantise_short(const struct pass *pass, const struct place *target,
                                        struct ir_node *sum)
{
    struct ir *ir = pass->ir;
    if (sum->type.lanes == 1)
        return ir_convert(ir, IR_I16, requantise(pass, target, ir_convert(ir, IR_I32, sum)));

    struct place odd_target = *target;
    odd_target.at[SIDE_INNER] = ir_plus(ir, target->at[SIDE_INNER], target->count > 1);
    odd_target.count -= target->count > 1;
    struct ir_node *raised = ir_binary_int(ir, IR_SHL, ir_bitcast(ir, IR_U32, sum), 16);
    struct ir_node *even =
        requantise(pass, target, ir_binary_int(ir, IR_SHR, ir_bitcast(ir, IR_I32, raised), 16));
    struct ir_node *odd =
        requantise(pass, &odd_target, ir_binary_int(ir, IR_SHR, ir_bitcast(ir, IR_I32, sum), 16));
    struct ir_node *low = ir_binary_int(ir, IR_AND, ir_bitcast(ir, IR_U32, even), UINT16_MAX);
    struct ir_node *high = ir_binary_int(ir, IR_SHL, ir_bitcast(ir, IR_U32, odd), 16);
    return ir_bitcast(ir, IR_I16, ir_binary(ir, IR_OR, low, high));
}

static void store_quantised(const struct pass *pass, const struct place *target, struct partial sum)
{
    struct ir *ir = pass->ir;
    const struct problem *problem = pass->nest->problem;
    struct ir_node *mean = pass->nest->scalar == IR_I16 ? requantise_short(pass, target, sum.value)
                                                        : requantise(pass, target, sum.value);
    struct ir_node *stored = ir_convert(ir, pass->target.buffer->scalar, mean);
    store_bits(pass, &pass->target, target, ir_plus(ir, stored, zero_point(problem, problem->y_zero)));
}

const struct reduction quantised_average_reduction = {
    .load = load_addend, .identity = zero_sum, .combine = add_sums, .store = store_quantised};
