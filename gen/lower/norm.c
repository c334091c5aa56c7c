/* Lp norms, and their gradients.
 *
 * A power leaves the range of a float long before its norm does: 300^16 is infinite in f32. The plain
 * reduction adds powers all the same, and raises the probe where their sum is out of range. The rescaled one,
 * which divides by the largest tap, then takes over. */
#include "gen/lower/element.h"
#include "gen/lower/power.h"
#include "gen/lower/walk.h"

#include <float.h>
#include <math.h>

/* A backward pass keeps the norm of each window raised to this power: its *root*, which is a normal number
 * even where the norm overflows or is subnormal. */
static double root_exponent(const struct pass *pass)
{
    return fmin(pass->nest->problem->p, 0.5);
}

/* The norm raised to `exponent`, which is 1 or root_exponent, from the result of either reduction. */
static struct ir_node *norm_to_the(const struct pass *pass, struct partial sum, double exponent)
{
    struct ir_node *power = power_of(pass->ir, sum.value, exponent / pass->nest->problem->p);
    return sum.aside ? ir_mul(pass->ir, power, power_of(pass->ir, sum.aside, exponent)) : power;
}

static void store_norm(const struct pass *pass, const struct place *target, struct partial sum)
{
    if (pass->target.buffer)
        store_number(pass, &pass->target, target,
                     clamp_result(pass, ir_named("norm", norm_to_the(pass, sum, 1))));
    else
        store_number(pass, &pass->aside, target,
                     ir_named("root", norm_to_the(pass, sum, root_exponent(pass))));
}

/* The rescaled reduction: `aside` is the largest |x|, and the value is the sum of (|x| / that)^p. */

static struct partial load_rescaled(const struct pass *pass, const struct place *source)
{
    struct ir *ir = pass->ir;
    struct ir_node *x = load_number(pass, &pass->source, source);
    /* A max may drop a NaN, so the sum carries it. */
    return (struct partial){ir_select(ir, ir_binary(ir, IR_NE, x, x), x, ir_int(ir, x->type, 1)),
                            magnitude_of(ir, x)};
}

static struct partial no_taps(const struct pass *pass)
{
    return (struct partial){zero_sum(pass).value, zero_sum(pass).value};
}

static struct partial combine_rescaled(const struct pass *pass, struct partial a, struct partial b,
                                       bool in_order)
{
    (void)in_order;
    struct ir *ir = pass->ir;
    struct ir_node *largest = ir_named("largest", ir_binary(ir, IR_MAX, a.aside, b.aside));
    struct ir_node *least = ir_binary(ir, IR_MIN, a.aside, b.aside);
    /* Two zeros or two infinities would divide to NaN. */
    struct ir_node *ratio = ir_select(ir, ir_binary(ir, IR_EQ, least, largest), ir_int(ir, least->type, 1),
                                      ir_binary(ir, IR_DIV, least, largest));
    struct ir_node *b_leads = ir_binary(ir, IR_LT, a.aside, b.aside);
    struct ir_node *lesser_sum =
        ir_mul(ir, ir_select(ir, b_leads, a.value, b.value), power_of(ir, ratio, pass->nest->problem->p));
    return (struct partial){ir_named("sum", ir_add(ir, ir_select(ir, b_leads, b.value, a.value), lesser_sum)),
                            largest};
}

static const struct reduction rescaled_norm_reduction = {
    .load = load_rescaled, .identity = no_taps, .combine = combine_rescaled, .store = store_norm};

/* The plain reduction */

static double least_normal(const struct pass *pass)
{
    return pass->nest->scalar == IR_F32 ? FLT_MIN : DBL_MIN;
}

static struct partial load_power(const struct pass *pass, const struct place *source)
{
    struct ir *ir = pass->ir;
    struct ir_node *magnitude = magnitude_of(ir, load_number(pass, &pass->source, source));
    struct ir_node *power = power_of(ir, magnitude, pass->nest->problem->p);
    /* No power underflows all the way to 0, so a sum of 0 is a window of zeros, and needs no second try. */
    if (nest_may_leave_range(pass->nest))
        power = ir_binary(ir, IR_MAX, ir_binary_float(ir, IR_MIN, magnitude, least_normal(pass)), power);
    return (struct partial){.value = ir_named("power", power)};
}

/* A power that underflowed is wrong by up to the least normal number. In a sum of this much, all such errors
 * together stay in the last place. */
static double least_trusted_sum(const struct pass *pass)
{
    double taps = (double)smaller(nest_taps(pass->nest), MAX_ELEMENTS);
    return taps * least_normal(pass) / (pass->nest->scalar == IR_F32 ? FLT_EPSILON : DBL_EPSILON);
}

static void store_if_in_range(const struct pass *pass, const struct place *target, struct partial sum)
{
    struct ir *ir = pass->ir;
    if (pass->probe) {
        struct ir_node *too_small = ir_binary(ir, IR_AND, ir_binary_int(ir, IR_NE, sum.value, 0),
                                              ir_binary_float(ir, IR_LT, sum.value, least_trusted_sum(pass)));
        raise_probe(pass, target,
                    ir_binary(ir, IR_OR, too_small, ir_binary_float(ir, IR_EQ, sum.value, INFINITY)));
    }
    store_norm(pass, target, sum);
}

const struct reduction norm_reduction = {.load = load_power,
                                         .identity = zero_sum,
                                         .combine = add_sums,
                                         .store = store_if_in_range,
                                         .rescaled = &rescaled_norm_reduction};

/* The gradient */

static struct ir_node *negated_where(struct ir *ir, struct ir_node *sign, struct ir_node *value)
{
    return ir_select(ir, ir_binary_int(ir, IR_LT, sign, 0), ir_times(ir, value, -1), value);
}

/* For p = 2 a term is x * dy / y, where dy / y can leave the range though the term does not. So x is
 * multiplied twice by the square root of that quotient, the second time with its sign. */
static struct partial split_quotient(struct ir *ir, struct ir_node *gradient, struct ir_node *root)
{
    struct ir_node *factor = ir_binary(ir, IR_DIV, ir_sqrt(ir, magnitude_of(ir, gradient)), root);
    return (struct partial){negated_where(ir, gradient, factor), factor};
}

static struct partial load_with_root(const struct pass *pass, const struct place *windows)
{
    struct ir *ir = pass->ir;
    double p = pass->nest->problem->p;
    struct ir_node *gradient = load_number(pass, &pass->source, windows);
    if (p == 1)
        return (struct partial){.value = gradient};
    struct ir_node *root = pass->forward
                               ? norm_to_the(pass, reduce_at(pass->forward, windows), root_exponent(pass))
                               : load_number(pass, &pass->aside, windows);
    if (p == 2)
        return split_quotient(ir, gradient, root);
    /* scaled_powers would make some number of a root that is not finite. This makes it NaN. */
    return (struct partial){ir_add(ir, gradient, ir_sub(ir, root, root)), root};
}

/* dy * (|x| / y)^(p-1) */
static struct ir_node *times_slope(const struct pass *pass, struct partial window, struct ir_node *x)
{
    struct ir *ir = pass->ir;
    double p = pass->nest->problem->p;
    struct factor factors[] = {{magnitude_of(ir, x), p - 1}, {window.aside, (1 - p) / root_exponent(pass)}};
    struct ir_node *term = scaled_powers(ir, window.value, factors, 2);

    /* The power multiplies the rounding of y by p, which for a huge p could take the slope far above 1. */
    enum { HUGE_P = 1 << 10 };
    if (p < HUGE_P)
        return term;
    struct ir_node *too_steep = ir_binary(ir, IR_LT, magnitude_of(ir, window.value), magnitude_of(ir, term));
    return ir_select(ir, too_steep, window.value, term);
}

static struct partial norm_gradient(const struct pass *pass, struct partial window,
                                    const struct place *target)
{
    struct ir *ir = pass->ir;
    double p = pass->nest->problem->p;
    struct ir_node *x = load_number(pass, &pass->x, target);
    struct ir_node *term = p == 2
                               ? ir_mul(ir, ir_mul(ir, x, window.aside), window.value)
                               : negated_where(ir, x, p == 1 ? window.value : times_slope(pass, window, x));
    return (struct partial){.value =
                                ir_select(ir, ir_binary_int(ir, IR_NE, x, 0), term, zero_sum(pass).value)};
}

const struct reduction norm_gradient_reduction = {.load = load_with_root,
                                                  .term = norm_gradient,
                                                  .identity = zero_sum,
                                                  .combine = add_sums,
                                                  .store = store_sum};
