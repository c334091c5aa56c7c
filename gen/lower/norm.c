/* Lp norms, and their gradients.
 *
 * A power leaves the range of a float long before its norm does: 300^16 is infinite in f32. The plain
 * reduction adds powers all the same, and raises the probe where their sum is out of range. The rescaled one,
 * which divides by the largest tap, then takes over. */
#include "gen/lower/divisor.h"
#include "gen/lower/element.h"
#include "gen/lower/power.h"
#include "gen/lower/walk.h"

#include <float.h>
#include <math.h>

/* A backward pass keeps the norm of each window raised to this power: its *root*, which is a normal number
 * even where the norm overflows or is subnormal. For a mean it is also low enough for root_of. */
static double root_exponent(const struct stage *stage)
{
    const struct problem *problem = stage->nest->problem;
    return fmin(problem->p, problem->divides ? fmin(fabs(problem->p - 1), 1) / 2 : 0.5);
}

/* For a mean, `value` over the divisor D of each window. */
static struct ir_node *divided(const struct stage *stage, const struct place *windows, struct ir_node *value)
{
    return nest_divides(stage->nest) ? ir_mul(stage->ir, value, over_divisor(stage, windows, 1, value->type))
                                     : value;
}

/* The norm raised to `exponent`, which is 1 or root_exponent, from the result of either reduction. */
static struct ir_node *norm_to_the(const struct stage *stage, const struct place *window, struct partial sum,
                                   double exponent)
{
    struct ir_node *power =
        power_of(stage->ir, divided(stage, window, sum.value), exponent / stage->nest->problem->p);
    return sum.companion ? ir_mul(stage->ir, power, power_of(stage->ir, sum.companion, exponent)) : power;
}

/* A mean's terms are dy * (|x| / y)^(p-1) / D. Dividing dy could underflow where the term does not, so D goes
 * into the root, as if the norm were y * D^(1/(p-1)). */
static struct ir_node *root_of(const struct stage *forward, const struct place *window, struct partial sum)
{
    struct ir *ir = forward->ir;
    double p = forward->nest->problem->p, exponent = root_exponent(forward);
    struct ir_node *root = norm_to_the(forward, window, sum, exponent);
    if (!nest_divides(forward->nest))
        return root;
    struct ir_node *share = over_divisor(forward, window, 1, root->type);
    return ir_binary(ir, p < 1 ? IR_MUL : IR_DIV, root, power_of(ir, share, exponent / fabs(p - 1)));
}

static struct ir_node *negated_where(struct ir *ir, struct ir_node *sign, struct ir_node *value)
{
    return ir_select(ir, ir_binary_int(ir, IR_LT, sign, 0), ir_times(ir, value, -1), value);
}

struct ir_node *times_sign(struct ir *ir, struct ir_node *value, struct ir_node *x)
{
    return ir_select(ir, ir_binary_int(ir, IR_NE, x, 0), negated_where(ir, x, value),
                     ir_int(ir, value->type, 0));
}

/* Below p = 3, a large dy can make a term matter though |x| / y underflows. For p = 2 that is never formed.
 */
static bool has_multiplied_slope(double p)
{
    return p == 2 || (p >= 3 && is_multiplied(p - 1));
}

/* What a backward pass keeps of a window, with its slow steps done: the root, or the reciprocal if the slope
 * is multiplied out. For p = 2 a term is x * dy / y, where dy / y can leave the range though the term does
 * not. So the square root of that quotient is kept, with its sign, and x is multiplied by it twice. */
static struct ir_node *window_factor(const struct stage *forward, const struct place *window,
                                     struct partial sum)
{
    struct ir *ir = forward->ir;
    double p = forward->nest->problem->p;
    struct ir_node *root = ir_named("root", root_of(forward, window, sum));
    if (p != 2)
        return has_multiplied_slope(p) ? ir_binary(ir, IR_DIV, ir_int(ir, root->type, 1), root) : root;
    struct ir_node *gradient = load_number(forward, &forward->dy, window);
    return negated_where(ir, gradient, ir_binary(ir, IR_DIV, ir_sqrt(ir, magnitude_of(ir, gradient)), root));
}

static void store_norm(const struct stage *stage, const struct place *output, struct partial sum)
{
    if (stage->output.buffer)
        store_number(stage, &stage->output, output,
                     clamp_result(stage, ir_named("norm", norm_to_the(stage, output, sum, 1))));
    else
        store_number(stage, &stage->per_window, output, window_factor(stage, output, sum));
}

/* The rescaled reduction: `companion` is the largest |x|, and the value is the sum of (|x| / that)^p. */

static struct partial load_rescaled(const struct stage *stage, const struct place *source)
{
    struct ir *ir = stage->ir;
    struct ir_node *x = load_number(stage, &stage->source, source);
    /* A max may drop a NaN, so the sum carries it. */
    return (struct partial){ir_select(ir, ir_binary(ir, IR_NE, x, x), x, ir_int(ir, x->type, 1)),
                            magnitude_of(ir, x)};
}

static struct partial no_taps(const struct stage *stage)
{
    return (struct partial){zero_sum(stage).value, zero_sum(stage).value};
}

static struct partial combine_rescaled(const struct stage *stage, struct partial a, struct partial b,
                                       bool in_order)
{
    (void)in_order;
    struct ir *ir = stage->ir;
    struct ir_node *largest = ir_named("largest", ir_binary(ir, IR_MAX, a.companion, b.companion));
    struct ir_node *least = ir_binary(ir, IR_MIN, a.companion, b.companion);
    /* Two zeros or two infinities would divide to NaN. */
    struct ir_node *ratio = ir_select(ir, ir_binary(ir, IR_EQ, least, largest), ir_int(ir, least->type, 1),
                                      ir_binary(ir, IR_DIV, least, largest));
    struct ir_node *b_leads = ir_binary(ir, IR_LT, a.companion, b.companion);
    struct ir_node *lesser_sum =
        ir_mul(ir, ir_select(ir, b_leads, a.value, b.value), power_of(ir, ratio, stage->nest->problem->p));
    return (struct partial){ir_named("sum", ir_add(ir, ir_select(ir, b_leads, b.value, a.value), lesser_sum)),
                            largest};
}

static const struct reduction rescaled_norm_reduction = {
    .load = load_rescaled, .identity = no_taps, .combine = combine_rescaled, .store = store_norm};

/* The plain reduction */

static double least_normal(const struct stage *stage)
{
    return stage->nest->scalar == IR_F32 ? FLT_MIN : DBL_MIN;
}

static struct partial load_power(const struct stage *stage, const struct place *source)
{
    struct ir *ir = stage->ir;
    struct ir_node *magnitude = magnitude_of(ir, load_number(stage, &stage->source, source));
    struct ir_node *power = power_of(ir, magnitude, stage->nest->problem->p);
    /* No power underflows all the way to 0, so a sum of 0 is a window of zeros, and needs no second try. */
    if (nest_may_leave_range(stage->nest))
        power = ir_binary(ir, IR_MAX, ir_binary_float(ir, IR_MIN, magnitude, least_normal(stage)), power);
    return (struct partial){.value = ir_named("power", power)};
}

/* A power that underflowed is wrong by up to the least normal number. In a sum of this much, all such errors
 * together stay in the last place, and a mean is a normal number. */
static double least_trusted_sum(const struct stage *stage)
{
    double taps =
        (double)smaller(larger(nest_taps(stage->nest), stage->nest->problem->divisor), MAX_ELEMENTS);
    return taps * least_normal(stage) / (stage->nest->scalar == IR_F32 ? FLT_EPSILON : DBL_EPSILON);
}

/* Whether a magnitude is neither 0 nor within the bounds. A NaN has no better result, and passes. */
static struct ir_node *is_outside(struct ir *ir, struct ir_node *magnitude, struct ir_node *zero_of,
                                  double least, double most)
{
    struct ir_node *too_small = ir_binary(ir, IR_AND, ir_binary_int(ir, IR_NE, zero_of, 0),
                                          ir_binary_float(ir, IR_LT, magnitude, least));
    return ir_binary(ir, IR_OR, too_small,
                     ir_binary(ir, IR_LT, ir_float(ir, magnitude->type, most), magnitude));
}

static double largest_finite(const struct stage *stage)
{
    return stage->nest->scalar == IR_F32 ? FLT_MAX : DBL_MAX;
}

static void check_sum(const struct stage *stage, const struct place *output, struct ir_node *sum)
{
    if (stage->probe && nest_may_leave_range(stage->nest))
        raise_probe(stage, output,
                    is_outside(stage->ir, sum, sum, least_trusted_sum(stage), largest_finite(stage)));
}

static void store_if_in_range(const struct stage *stage, const struct place *output, struct partial sum)
{
    check_sum(stage, output, sum.value);
    store_norm(stage, output, sum);
}

const struct reduction norm_reduction = {.load = load_power,
                                         .identity = zero_sum,
                                         .combine = add_sums,
                                         .store = store_if_in_range,
                                         .rescaled = &rescaled_norm_reduction};

/* The gradient */

static struct partial load_with_factor(const struct stage *stage, const struct place *windows)
{
    struct ir *ir = stage->ir;
    double p = stage->nest->problem->p;
    struct ir_node *factor = stage->forward
                                 ? window_factor(stage->forward, windows, reduce_at(stage->forward, windows))
                                 : load_number(stage, &stage->per_window, windows);
    if (p == 2)
        return (struct partial){factor, magnitude_of(ir, factor)};
    struct ir_node *gradient = load_number(stage, &stage->source, windows);
    /* scaled_powers would make some number of a root that is not finite. This makes it NaN. */
    return (struct partial){
        has_multiplied_slope(p) ? gradient : ir_add(ir, gradient, ir_sub(ir, factor, factor)), factor};
}

/* dy * (|x| / y)^(p-1) */
static struct ir_node *times_slope(const struct stage *stage, struct partial window, struct ir_node *x)
{
    struct ir *ir = stage->ir;
    double p = stage->nest->problem->p;
    if (has_multiplied_slope(p)) {
        struct ir_node *share =
            ir_mul(ir, ir_mul(ir, magnitude_of(ir, x), window.companion), window.companion);
        return times_power(ir, window.value, share, p - 1);
    }
    struct factor factors[] = {{magnitude_of(ir, x), p - 1},
                               {window.companion, (1 - p) / root_exponent(stage)}};
    struct ir_node *term = scaled_powers(ir, window.value, factors, 2);

    /* The power multiplies the rounding of y by p, which for a huge p could take the slope far above 1. */
    enum { HUGE_P = 1 << 10 };
    if (p < HUGE_P)
        return term;
    struct ir_node *too_steep = ir_binary(ir, IR_LT, magnitude_of(ir, window.value), magnitude_of(ir, term));
    return ir_select(ir, too_steep, window.value, term);
}

/* Without the sign of x, which all of an element's terms share. */
static struct partial norm_gradient(const struct stage *stage, struct partial window,
                                    const struct place *output)
{
    struct ir *ir = stage->ir;
    struct ir_node *x = load_number(stage, &stage->x, output);
    if (stage->nest->problem->p == 2)
        return (struct partial){
            .value = ir_mul(ir, ir_mul(ir, magnitude_of(ir, x), window.companion), window.value)};
    return (struct partial){.value = times_slope(stage, window, x)};
}

static void store_with_sign(const struct stage *stage, const struct place *output, struct partial sum)
{
    sum.value = times_sign(stage->ir, sum.value, load_number(stage, &stage->x, output));
    store_sum(stage, output, sum);
}

const struct reduction norm_gradient_reduction = {.load = load_with_factor,
                                                  .term = norm_gradient,
                                                  .identity = zero_sum,
                                                  .combine = add_sums,
                                                  .store = store_with_sign};

/* The gradient in two steps, whose work does not grow with the window. The first raises the probe where a
 * weight is out of range, though the terms need not be. */

static void store_weight(const struct stage *stage, const struct place *window, struct partial sum)
{
    struct ir *ir = stage->ir;
    double p = stage->nest->problem->p;
    check_sum(stage, window, sum.value);
    struct ir_node *zero = zero_sum(stage).value;
    struct ir_node *is_empty = ir_binary_int(ir, IR_EQ, sum.value, 0);
    struct ir_node *gradient = ir_select(ir, is_empty, zero, load_number(stage, &stage->dy, window));
    struct ir_node *base =
        ir_select(ir, is_empty, ir_int(ir, zero->type, 1), divided(stage, window, sum.value));
    struct ir_node *weight =
        p > 1 ? ir_binary(ir, IR_DIV, gradient, power_of(ir, base, (p - 1) / p))
              : times_power(ir, ir_add(ir, gradient, ir_sub(ir, base, base)), base, 1 / p - 1);
    weight = divided(stage, window, weight);
    double terms = (double)smaller(problem_plane(stage->nest->problem, true), MAX_ELEMENTS);
    raise_probe(stage, window,
                is_outside(ir, magnitude_of(ir, weight), gradient, least_normal(stage),
                           largest_finite(stage) / 2 / terms));
    store_number(stage, &stage->per_window, window, ir_named("weight", weight));
}

const struct reduction weight_reduction = {
    .load = load_power, .identity = zero_sum, .combine = add_sums, .store = store_weight};

static struct partial load_weight(const struct stage *stage, const struct place *windows)
{
    return (struct partial){.value = divided(stage, windows, load_number(stage, &stage->source, windows))};
}

static void store_times_slope(const struct stage *stage, const struct place *output, struct partial weights)
{
    struct ir *ir = stage->ir;
    struct ir_node *x = load_number(stage, &stage->x, output);
    struct ir_node *term = times_power(ir, weights.value, magnitude_of(ir, x), stage->nest->problem->p - 1);
    /* An element that no window holds gets 0, even if it is not finite. */
    store_with_sign(
        stage, output,
        keep_where(stage, ir_binary_int(ir, IR_NE, weights.value, 0), (struct partial){.value = term}));
}

const struct reduction slope_reduction = {
    .load = load_weight, .identity = zero_sum, .combine = add_sums, .store = store_times_slope};
