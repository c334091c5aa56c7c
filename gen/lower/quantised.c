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

/* Scalars without floating point */

/* Not every processor divides, or has the high half of a product. For a quotient below 257, a multiplier of
 * 23 bits leaves the product within 32, and its error is too small to reach the quotient while 257 d^2 <
 * 2^23. */
static struct ir_node *small_quotient(struct ir *ir, struct ir_node *number, struct ir_node *divisor,
                                      int64_t largest_divisor)
{
    enum { BITS = 23, LARGEST_MULTIPLIED = 180 };
    if (largest_divisor > LARGEST_MULTIPLIED)
        return ir_binary(ir, IR_DIV, number, divisor);
    struct ir_node *multiplier = ir_binary(ir, IR_DIV, ir_plus(ir, divisor, (1 << BITS) - 1), divisor);
    return ir_binary_int(ir, IR_SHR, ir_mul(ir, number, multiplier), BITS);
}

/* The exact mean for equal scales: (2 sum + count) / (2 count), lifted above zero as in divide_short. That
 * rounds a tie up, which is then corrected. */
static struct ir_node *divide_whole(const struct stage *stage, const struct place *output,
                                    struct ir_node *sum)
{
    struct ir *ir = stage->ir;
    const struct problem *problem = stage->nest->problem;
    enum ir_scalar word = sum->type.scalar == IR_I64 ? IR_U64 : IR_U32;
    struct ir_node *count = ir_times(ir, varying_divisor(stage, output, word), fixed_divisor(stage->nest));
    bool may_tie = count->op != IR_CONSTANT || ir_lane_int(count, 0) % 2 == 0;
    bool ties_away = problem->rounding == POOLC_ROUND_TFLITE;
    int64_t lift = round_up(zero_point(problem, problem->x_zero) - least_value(problem), 2);

    struct ir_node *doubled = ir_binary_int(ir, IR_SHL, sum, 1);
    if (may_tie && ties_away && lift > 0)
        doubled = ir_add(ir, doubled, ir_binary_int(ir, IR_SHR, sum, 8 * ir_scalar_size(word) - 1));
    struct ir_node *number = ir_add(ir, ir_bitcast(ir, word, doubled), ir_times(ir, count, 2 * lift + 1));
    struct ir_node *divisor = ir_times(ir, count, 2);
    struct ir_node *mean = small_quotient(ir, number, divisor, 2 * nest_taps(stage->nest));
    if (may_tie && !ties_away)
        mean = ir_select(ir, ir_binary(ir, IR_EQ, ir_mul(ir, mean, divisor), number),
                         ir_binary_int(ir, IR_AND, mean, -2), mean);
    return ir_plus(ir, ir_bitcast(ir, sum->type.scalar, mean), -lift);
}

/* The mean for any scales, in fixed point with as many bits of fraction as the largest product leaves. */
static struct ir_node *scale_whole(const struct stage *stage, const struct place *output, struct ir_node *sum)
{
    enum { PRODUCT_BITS = 61, SATURATING = 512 };
    struct ir *ir = stage->ir;
    const struct nest *nest = stage->nest;
    double fixed_taps = 1, varying_taps = 1;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        *(nest_divisors_vary(nest, axis) ? &varying_taps : &fixed_taps) *= (double)nest->maps[axis].most_taps;
    double scale = nest->problem->x_scale / nest->problem->y_scale / (double)fixed_divisor(nest);
    double magnitude =
        fmin(fabs(scale), SATURATING * varying_taps); /* beyond it, only a sum of 0 is in range */
    int fraction = PRODUCT_BITS - (int)ceil(log2(fmax(UINT8_MAX * fixed_taps * magnitude, 1)));

    struct ir_node *multiplier = ir_int(ir, ir_vector(IR_I64, 1), llround(ldexp(magnitude, fraction)));
    multiplier = ir_binary(ir, IR_DIV, multiplier, varying_divisor(stage, output, IR_I64));
    struct ir_node *product =
        ir_mul(ir, ir_convert(ir, IR_I64, sum), ir_times(ir, multiplier, scale < 0 ? -1 : 1));
    struct ir_node *is_odd = ir_binary_int(ir, IR_AND, ir_binary_int(ir, IR_SHR, product, fraction), 1);
    struct ir_node *nudged = ir_plus(ir, ir_add(ir, product, is_odd), (INT64_C(1) << (fraction - 1)) - 1);
    return ir_binary_int(ir, IR_SHR, nudged, fraction);
}

static struct ir_node *rounded_mean(const struct stage *stage, const struct place *output,
                                    struct ir_node *sum)
{
    const struct problem *problem = stage->nest->problem;
    if (ir_target(stage->ir)->avoids_floats) {
        bool is_plain = !problem->divisor && problem->x_scale == problem->y_scale;
        return saturate(stage->ir, problem,
                        ir_named("mean", (is_plain ? divide_whole : scale_whole)(stage, output, sum)));
    }
    if (stage->nest->scalar != IR_I16)
        return requantise(stage, output, sum);
    struct ir_node *mean = divide_short(stage, output, sum);
    return mean ? mean : requantise_short(stage, output, sum);
}

static void store_quantised(const struct stage *stage, const struct place *output, struct partial sum)
{
    struct ir *ir = stage->ir;
    const struct problem *problem = stage->nest->problem;
    struct ir_node *mean = rounded_mean(stage, output, sum.value);
    struct ir_node *stored = ir_convert(ir, stage->output.buffer->scalar, mean);
    store_bits(stage, &stage->output, output, ir_plus(ir, stored, zero_point(problem, problem->y_zero)));
}

const struct reduction quantised_average_reduction = {
    .load = load_addend, .identity = zero_sum, .combine = add_sums, .store = store_quantised};
