/* Sums whose terms are the same for every target: averages, their gradients, and norms. */
#include "gen/lower/element.h"
#include "gen/lower/position.h"
#include "gen/lower/power.h"
#include "gen/lower/reduction.h"

static struct partial load_addend(const struct pass *pass, const struct place *source)
{
    return (struct partial){.value = load_number(pass, &pass->source, source)};
}

static void store_average(const struct pass *pass, const struct place *target, struct partial sum)
{
    struct ir_node *mean =
        ir_named("mean", ir_mul(pass->ir, sum.value, over_divisor(pass, target, 1, value_type(pass))));
    store_number(pass, &pass->target, target, clamp_result(pass, mean));
}

const struct reduction average_reduction = {
    .load = load_addend, .identity = zero_sum, .combine = add_sums, .store = store_average};

static struct partial load_share(const struct pass *pass, const struct place *windows)
{
    struct ir_node *gradient = load_number(pass, &pass->source, windows);
    return (struct partial){
        .value =
            ir_named("share", ir_mul(pass->ir, gradient, over_divisor(pass, windows, 1, value_type(pass))))};
}

const struct reduction average_gradient_reduction = {
    .load = load_share, .identity = zero_sum, .combine = add_sums, .store = store_sum};

static struct partial load_power(const struct pass *pass, const struct place *source)
{
    double p = pass->nest->problem->p;
    struct ir_node *x = load_number(pass, &pass->source, source);
    return (struct partial){.value = power_of(pass->ir, p == 2 ? x : magnitude_of(pass->ir, x), p)};
}

/* A backward pass asks for the sum itself. */
static void store_norm(const struct pass *pass, const struct place *target, struct partial sum)
{
    if (!pass->target.buffer) {
        store_number(pass, &pass->aside, target, sum.value);
        return;
    }
    struct ir_node *norm = ir_named("norm", power_of(pass->ir, sum.value, 1 / pass->nest->problem->p));
    store_number(pass, &pass->target, target, clamp_result(pass, norm));
}

const struct reduction norm_reduction = {
    .load = load_power, .identity = zero_sum, .combine = add_sums, .store = store_norm};
