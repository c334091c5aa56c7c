/* The average of 8-bit integers: an exact integer sum, scaled and rounded once. */
#include "gen/lower/divisor.h"
#include "gen/lower/element.h"
#include "gen/lower/power.h"
#include "gen/lower/reduction.h"

#include <math.h>

/* A sum of this many values of up to 256, and as much again for rounding, stays below the 2^15 of `quotient`.
 */
enum { LARGEST_SHORT_DIVISOR = 127 };

/* TensorFlow Lite averages the stored values, with no zero point on either side. */
static int zero_point(const struct problem *problem, int zero)
{
    return problem->rounding == POOLC_ROUND_TFLITE ? 0 : zero;
}

static struct partial load_addend(const struct stage *stage, const struct place *source)
{
    const struct problem *problem = stage->nest->problem;
    struct ir_node *number =
        ir_convert(stage->ir, stage->nest->scalar, load_bits(stage, &stage->source, source));
    return (struct partial){
        .value = ir_binary_int(stage->ir, IR_SUB, number, zero_point(problem, problem->x_zero))};
}

static int least_value(const struct problem *problem)
{
    return problem->dtype == POOLC_I8 ? INT8_MIN : 0;
}

/* TensorFlow Lite rounds ties away from zero. Moving an integer sum 0.25 that way makes rounding to nearest
 * do the same, and is too little to change any other result. */
static struct ir_node *tip_ties(struct ir *ir, const struct problem *problem, struct ir_node *sum)
{
    struct ir_node *quarter = ir_float(ir, sum->type, 0.25);
    if (least_value(problem) < 0)
        quarter = ir_select(ir, ir_binary_int(ir, IR_LT, sum, 0), ir_float(ir, sum->type, -0.25), quarter);
    return ir_add(ir, sum, quarter);
}

/* Holds the mean to the type's range and to the clamp, but leaves out a bound that no mean can exceed. */
static struct ir_node *saturate(struct ir *ir, const struct problem *problem, struct ir_node *mean)
{
    double least = least_value(problem);
    double low = fmax(problem->clamp_low, least) - zero_point(problem, problem->y_zero);
    double high = fmin(problem->clamp_high, least + UINT8_MAX) - zero_point(problem, problem->y_zero);
    double scale = problem->x_scale / problem->y_scale;
    double lowest_addend = least - zero_point(problem, problem->x_zero);
    if (problem->divisor || lowest_addend * scale < low)
        mean = ir_binary_int(ir, IR_MAX, mean, (int64_t)low);
    if (problem->divisor || (lowest_addend + UINT8_MAX) * scale > high)
        mean = ir_binary_int(ir, IR_MIN, mean, (int64_t)high);
    return mean;
}

/* The rounded mean, in the low bits of lanes as wide as those of `sum`. */
static struct ir_node *requantise(const struct stage *stage, const struct place *output, struct ir_node *sum)
{
    struct ir *ir = stage->ir;
    const struct problem *problem = stage->nest->problem;
    struct ir_node *number = ir_convert(ir, sum->type.scalar == IR_I64 ? IR_F64 : IR_F32, sum);
    if (problem->rounding == POOLC_ROUND_TFLITE)
        number = tip_ties(ir, problem, number);
    struct ir_node *scale = over_divisor(stage, output, problem->x_scale / problem->y_scale, number->type);
    struct ir_node *mean = saturate(ir, problem, ir_named("mean", ir_mul(ir, number, scale)));
    return ir_bitcast(ir, sum->type.scalar, ir_add(ir, mean, rounding_offset(ir, mean->type)));
}

/* As floats, 16-bit sums fill two vectors: one of the even lanes and one of the odd. */
static struct ir_node *requantise_short(const struct stage *stage, const struct place *output,
                                        struct ir_node *sum)
{
    struct ir *ir = stage->ir;
    if (sum->type.lanes == 1)
        return ir_convert(ir, IR_I16, requantise(stage, output, ir_convert(ir, IR_I32, sum)));

    struct place odd_output = *output;
    odd_output.at[SIDE_INNER] = ir_plus(ir, output->at[SIDE_INNER], output->count > 1);
    odd_output.count -= output->count > 1;
    struct ir_node *raised = ir_binary_int(ir, IR_SHL, ir_bitcast(ir, IR_U32, sum), 16);
    struct ir_node *even =
        requantise(stage, output, ir_binary_int(ir, IR_SHR, ir_bitcast(ir, IR_I32, raised), 16));
    struct ir_node *odd =
        requantise(stage, &odd_output, ir_binary_int(ir, IR_SHR, ir_bitcast(ir, IR_I32, sum), 16));
    struct ir_node *low = ir_binary_int(ir, IR_AND, ir_bitcast(ir, IR_U32, even), UINT16_MAX);
    struct ir_node *high = ir_binary_int(ir, IR_SHL, ir_bitcast(ir, IR_U32, odd), 16);
    return ir_bitcast(ir, IR_I16, ir_binary(ir, IR_OR, low, high));
}

/* The divisor, if the mean is a plain division by one number for all lanes, and else 0. */
static int plain_divisor(const struct stage *stage, const struct place *output)
{
    const struct problem *problem = stage->nest->problem;
    if (!ir_target(stage->ir)->high_products || stage->schedule.lanes < IR_MUL_HIGH_LANES ||
        problem->divisor || problem->x_scale != problem->y_scale)
        return 0;
    struct ir_node *scale = over_divisor(stage, output, 1, ir_vector(IR_F32, stage->schedule.lanes));
    return ir_is_uniform(scale) ? (int)lround(1 / ir_lane_float(scale, 0)) : 0;
}

/* Exact for numbers below 2^15 and a divisor above 1: the multiplier's error is then too small to reach a
 * quotient. */
static struct ir_node *quotient(struct ir *ir, struct ir_node *number, int divisor)
{
    int shift = __builtin_ctzll(power_of_two_above(divisor)) - 1;
    struct ir_node *high =
        ir_binary_int(ir, IR_MUL_HIGH, number, divide_up(INT64_C(1) << (16 + shift), divisor));
    return ir_binary_int(ir, IR_SHR, high, shift);
}

/* The rounded mean without floating point, or NULL. */
static struct ir_node *divide_short(const struct stage *stage, const struct place *output,
                                    struct ir_node *sum)
{
    struct ir *ir = stage->ir;
    const struct problem *problem = stage->nest->problem;
    int divisor = plain_divisor(stage, output);
    int lowest = least_value(problem) - zero_point(problem, problem->x_zero);
    bool ties_away = problem->rounding == POOLC_ROUND_TFLITE;
    if (divisor < 2 || divisor > LARGEST_SHORT_DIVISOR || (ties_away && lowest < 0 && divisor % 2 == 0))
        return NULL;

    /* `quotient` has no sign, so the mean is lifted above zero and brought back afterwards. An even lift
     * keeps which neighbour of a tie is even. */
    int lift = (int)round_up(-lowest, 2);
    struct ir_node *lifted = ir_plus(ir, ir_bitcast(ir, IR_U16, sum), (int64_t)lift * divisor);
    struct ir_node *nudged = ir_plus(ir, lifted, ties_away ? divisor / 2 : (divisor - 1) / 2);
    if (!ties_away && divisor % 2 == 0)
        nudged = ir_add(ir, nudged, ir_binary_int(ir, IR_AND, quotient(ir, lifted, divisor), 1));
    struct ir_node *mean =
        ir_binary_int(ir, IR_SUB, ir_bitcast(ir, IR_I16, quotient(ir, nudged, divisor)), lift);
    return saturate(ir, problem, ir_named("mean", mean));
}

static void store_quantised(const struct stage *stage, const struct place *output, struct partial sum)
{
    struct ir *ir = stage->ir;
    const struct problem *problem = stage->nest->problem;
    bool is_short = stage->nest->scalar == IR_I16;
    struct ir_node *mean = is_short ? divide_short(stage, output, sum.value) : NULL;
    if (!mean)
        mean = is_short ? requantise_short(stage, output, sum.value) : requantise(stage, output, sum.value);
    struct ir_node *stored = ir_convert(ir, stage->output.buffer->scalar, mean);
    store_bits(stage, &stage->output, output, ir_plus(ir, stored, zero_point(problem, problem->y_zero)));
}

const struct reduction quantised_average_reduction = {
    .load = load_addend, .identity = zero_sum, .combine = add_sums, .store = store_quantised};
