/* The average of 8-bit and 16-bit integers: an exact integer sum, scaled and rounded once. */
#include "gen/lower/divisor.h"
#include "gen/lower/element.h"
#include "gen/lower/power.h"
#include "gen/lower/reduction.h"

#include <float.h>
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
    return (int)dtype_least(problem->dtype);
}

/* From the type's least value to its greatest. */
static double span_of(const struct problem *problem)
{
    return dtypes[problem->dtype].highest - dtypes[problem->dtype].lowest;
}

/* Whether the mean is the sum over a count of taps, and nothing more. */
static bool is_plain(const struct problem *problem)
{
    return !problem->divisor && problem->x_scale == problem->y_scale;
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
    double high = fmin(problem->clamp_high, least + span_of(problem)) - zero_point(problem, problem->y_zero);
    double scale = problem->x_scale / problem->y_scale;
    double lowest_addend = least - zero_point(problem, problem->x_zero);
    if (problem->divisor || lowest_addend * scale < low)
        mean = ir_binary_int(ir, IR_MAX, mean, (int64_t)low);
    if (problem->divisor || (lowest_addend + span_of(problem)) * scale > high)
        mean = ir_binary_int(ir, IR_MIN, mean, (int64_t)high);
    return mean;
}

/* The rounded mean, in the low bits of lanes as wide as `real`, the type that it is worked out in. */
static struct ir_node *requantise(const struct stage *stage, const struct place *output, struct ir_node *sum,
                                  enum ir_scalar real)
{
    struct ir *ir = stage->ir;
    const struct problem *problem = stage->nest->problem;
    struct ir_node *number = ir_convert(ir, real, sum);
    if (problem->rounding == POOLC_ROUND_TFLITE)
        number = tip_ties(ir, problem, number);
    struct ir_node *scale = over_divisor(stage, output, problem->x_scale / problem->y_scale, number->type);
    struct ir_node *mean = saturate(ir, problem, ir_named("mean", ir_mul(ir, number, scale)));
    return ir_bitcast(ir, ir_signed_like(real), ir_add(ir, mean, rounding_offset(ir, mean->type)));
}

/* The windows of the odd lanes, as over_divisor takes them. */
static struct place odd_lanes(struct ir *ir, const struct place *output)
{
    struct place odd = *output;
    odd.at[SIDE_INNER] = ir_plus(ir, output->at[SIDE_INNER], output->count > 1);
    odd.count -= output->count > 1;
    return odd;
}

/* As floats, 16-bit sums fill two vectors: one of the even lanes and one of the odd. */
static struct ir_node *requantise_short(const struct stage *stage, const struct place *output,
                                        struct ir_node *sum)
{
    struct ir *ir = stage->ir;
    if (sum->type.lanes == 1)
        return ir_convert(ir, IR_I16, requantise(stage, output, ir_convert(ir, IR_I32, sum), IR_F32));

    struct place odd_output = odd_lanes(ir, output);
    struct ir_node *raised = ir_binary_int(ir, IR_SHL, ir_bitcast(ir, IR_U32, sum), 16);
    struct ir_node *even =
        requantise(stage, output, ir_binary_int(ir, IR_SHR, ir_bitcast(ir, IR_I32, raised), 16), IR_F32);
    struct ir_node *odd =
        requantise(stage, &odd_output, ir_binary_int(ir, IR_SHR, ir_bitcast(ir, IR_I32, sum), 16), IR_F32);
    struct ir_node *low = ir_binary_int(ir, IR_AND, ir_bitcast(ir, IR_U32, even), UINT16_MAX);
    struct ir_node *high = ir_binary_int(ir, IR_SHL, ir_bitcast(ir, IR_U32, odd), 16);
    return ir_bitcast(ir, IR_I16, ir_binary(ir, IR_OR, low, high));
}

/* So do 32-bit sums as doubles. */
static struct ir_node *requantise_in_doubles(const struct stage *stage, const struct place *output,
                                             struct ir_node *sum)
{
    struct ir *ir = stage->ir;
    int half = sum->type.lanes / 2;
    if (half == 0)
        return ir_convert(ir, IR_I32, requantise(stage, output, sum, IR_F64));

    struct place odd_output = odd_lanes(ir, output);
    struct ir_node *even = requantise(stage, output, ir_slice(ir, sum, sum, 0, 2, half), IR_F64);
    struct ir_node *odd = requantise(stage, &odd_output, ir_slice(ir, sum, sum, 1, 2, half), IR_F64);
    struct ir_node *low = ir_binary_int(ir, IR_AND, ir_bitcast(ir, IR_U64, even), UINT32_MAX);
    struct ir_node *high = ir_binary_int(ir, IR_SHL, ir_bitcast(ir, IR_U64, odd), 32);
    return ir_bitcast(ir, IR_I32, ir_binary(ir, IR_OR, low, high));
}

/* An f32 has 8 bits to spare beside a 16-bit mean, which is too few for any scale. But a plain mean of D taps
 * is a tie or lies 1/(2D) from one, and half of that once it is tipped. That must exceed the error of the
 * roundings. */
static bool f32_suffices(const struct nest *nest)
{
    enum { FIXED_ROUNDINGS = 2, VARYING_ROUNDINGS = 8 };
    const struct problem *problem = nest->problem;
    if (dtype_size(problem->dtype) == 1)
        return true;
    bool varies = problem->open;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        varies = varies || nest_divisors_vary(nest, axis);
    double zero = zero_point(problem, problem->x_zero);
    double largest = fmax(dtypes[problem->dtype].highest - zero, zero - dtypes[problem->dtype].lowest);
    double error = largest * (varies ? VARYING_ROUNDINGS : FIXED_ROUNDINGS) * FLT_EPSILON / 2;
    double margin = (problem->rounding == POOLC_ROUND_TFLITE ? 0.25 : 0.5) / (double)nest_taps(nest);
    return is_plain(problem) && error < margin;
}

/* The divisor, if the mean is a plain division by one number for all lanes, and else 0. */
static int plain_divisor(const struct stage *stage, const struct place *output)
{
    const struct problem *problem = stage->nest->problem;
    if (!ir_target(stage->ir)->high_products || stage->schedule.lanes < IR_MUL_HIGH_LANES ||
        !is_plain(problem))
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
    struct ir_node *mean = dtype_size(problem->dtype) == 1
                               ? small_quotient(ir, number, divisor, 2 * nest_taps(stage->nest))
                               : ir_binary(ir, IR_DIV, number, divisor);
    if (may_tie && !ties_away)
        mean = ir_select(ir, ir_binary(ir, IR_EQ, ir_mul(ir, mean, divisor), number),
                         ir_binary_int(ir, IR_AND, mean, -2), mean);
    return ir_plus(ir, ir_bitcast(ir, sum->type.scalar, mean), -lift);
}

/* The mean for any scales, in fixed point with as many bits of fraction as the largest product leaves. */
static struct ir_node *scale_whole(const struct stage *stage, const struct place *output, struct ir_node *sum)
{
    enum { PRODUCT_BITS = 61 };
    struct ir *ir = stage->ir;
    const struct nest *nest = stage->nest;
    double fixed_taps = 1, varying_taps = 1;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        *(nest_divisors_vary(nest, axis) ? &varying_taps : &fixed_taps) *= (double)nest->maps[axis].most_taps;
    double scale = nest->problem->x_scale / nest->problem->y_scale / (double)fixed_divisor(nest);
    double saturating =
        2 * (span_of(nest->problem) + 1) * varying_taps; /* only a sum of 0 is then in range */
    double magnitude = fmin(fabs(scale), saturating);
    int fraction = PRODUCT_BITS - (int)ceil(log2(fmax(span_of(nest->problem) * fixed_taps * magnitude, 1)));

    struct ir_node *multiplier = ir_int(ir, ir_vector(IR_I64, 1), llround(ldexp(magnitude, fraction)));
    multiplier = ir_binary(ir, IR_DIV, multiplier, varying_divisor(stage, output, IR_I64));
    struct ir_node *product =
        ir_mul(ir, ir_convert(ir, IR_I64, sum), ir_times(ir, multiplier, scale < 0 ? -1 : 1));
    struct ir_node *is_odd = ir_binary_int(ir, IR_AND, ir_binary_int(ir, IR_SHR, product, fraction), 1);
    struct ir_node *nudged = ir_plus(ir, ir_add(ir, product, is_odd), (INT64_C(1) << (fraction - 1)) - 1);
    return ir_binary_int(ir, IR_SHR, nudged, fraction);
}

/* scale_whole errs by about taps * span^2 / 2^61, which a long sum of 16-bit values takes too far. Beside
 * such a sum, floats cost nothing even in software. */
static bool fixed_point_suffices(const struct nest *nest)
{
    enum { FIXED_POINT_TAPS = 1 << 19 };
    return dtype_size(nest->problem->dtype) == 1 || nest_taps(nest) <= FIXED_POINT_TAPS;
}

static struct ir_node *rounded_mean(const struct stage *stage, const struct place *output,
                                    struct ir_node *sum)
{
    const struct nest *nest = stage->nest;
    bool plain = is_plain(nest->problem);
    if (ir_target(stage->ir)->avoids_floats && (plain || fixed_point_suffices(nest)))
        return saturate(stage->ir, nest->problem,
                        ir_named("mean", (plain ? divide_whole : scale_whole)(stage, output, sum)));
    if (nest->scalar == IR_I64)
        return requantise(stage, output, sum, IR_F64);
    if (nest->scalar == IR_I32)
        return f32_suffices(nest) ? requantise(stage, output, sum, IR_F32)
                                  : requantise_in_doubles(stage, output, sum);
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
