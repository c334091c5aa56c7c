/* Averages of floats, and their gradients. */
#include "gen/lower/element.h"
#include "gen/lower/position.h"
#include "gen/lower/power.h"
#include "gen/lower/reduction.h"

#include <math.h>

static struct partial load_addend(const struct pass *pass, const struct place *source)
{
    return (struct partial){.value = load_number(pass, &pass->source, source)};
}

static void store_mean(const struct pass *pass, const struct place *target, struct partial sum, double factor)
{
    struct ir_node *scale = over_divisor(pass, target, factor, value_type(pass));
    struct ir_node *mean = ir_named("mean", ir_mul(pass->ir, sum.value, scale));
    store_number(pass, &pass->target, target, clamp_result(pass, mean));
}

/* A power of two that, divided into each tap, keeps any window's sum from overflowing. */
static double headroom(const struct pass *pass)
{
    return 2 * (double)power_of_two_above(smaller(nest_taps(pass->nest), MAX_ELEMENTS));
}

static struct partial load_shrunk(const struct pass *pass, const struct place *source)
{
    struct ir_node *x = load_addend(pass, source).value;
    return (struct partial){.value = ir_binary_float(pass->ir, IR_MUL, x, 1 / headroom(pass))};
}

static void store_regrown(const struct pass *pass, const struct place *target, struct partial sum)
{
    store_mean(pass, target, sum, headroom(pass));
}

static const struct reduction rescaled_average_reduction = {
    .load = load_shrunk, .identity = zero_sum, .combine = add_sums, .store = store_regrown};

static void store_average(const struct pass *pass, const struct place *target, struct partial sum)
{
    if (pass->probe)
        raise_probe(pass, target,
                    ir_binary_float(pass->ir, IR_EQ, magnitude_of(pass->ir, sum.value), INFINITY));
    store_mean(pass, target, sum, 1);
}

const struct reduction average_reduction = {.load = load_addend,
                                            .identity = zero_sum,
                                            .combine = add_sums,
                                            .store = store_average,
                                            .rescaled = &rescaled_average_reduction};

static struct partial load_share(const struct pass *pass, const struct place *windows)
{
    struct ir_node *gradient = load_number(pass, &pass->source, windows);
    return (struct partial){
        .value =
            ir_named("share", ir_mul(pass->ir, gradient, over_divisor(pass, windows, 1, value_type(pass))))};
}

const struct reduction average_gradient_reduction = {
    .load = load_share, .identity = zero_sum, .combine = add_sums, .store = store_sum};
