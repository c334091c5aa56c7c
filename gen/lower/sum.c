/* Sums whose terms are the same for every target: averages, their gradients, and norms. */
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
    struct ir_node *number = load_number(pass, &pass->source, source);
    return (struct partial){
        .value = ir_binary_int(pass->ir, IR_SUB, number, zero_point(problem, problem->x_zero))};
}

/* A sum is an integer, so another quarter away from zero decides ties that way and changes nothing else. */
static struct ir_node *tip_ties(struct ir *ir, struct ir_node *sum)
{
    struct ir_node *negative = ir_binary_int(ir, IR_LT, sum, 0);
    return ir_add(ir, sum,
                  ir_select(ir, negative, ir_float(ir, sum->type, -0.25), ir_float(ir, sum->type, 0.25)));
}

static void store_quantised(const struct pass *pass, const struct place *target, struct ir_node *sum)
{
    struct ir *ir = pass->ir;
    const struct problem *problem = pass->nest->problem;
    if (problem->rounding == POOLC_ROUND_TFLITE)
        sum = tip_ties(ir, sum);
    struct ir_node *mean = ir_mul(ir, sum, over_divisor(pass, target, problem->x_scale / problem->y_scale));

    int zero = zero_point(problem, problem->y_zero);
    int least = problem->dtype == POOLC_I8 ? INT8_MIN : 0;
    mean = ir_binary_float(ir, IR_MAX, mean, fmax(problem->clamp_low, least) - zero);
    mean = ir_binary_float(ir, IR_MIN, mean, fmin(problem->clamp_high, least + UINT8_MAX) - zero);
    struct ir_node *rounded = ir_add(ir, mean, rounding_offset(ir, mean->type));
    struct ir_node *stored = ir_plus(ir, ir_bitcast(ir, code_type(pass).scalar, rounded), zero);
    store_bits(pass, &pass->target, target, ir_convert(ir, pass->target.buffer->scalar, stored));
}

static void store_average(const struct pass *pass, const struct place *target, struct partial sum)
{
    if (!dtype_is_float(pass->target.dtype)) {
        store_quantised(pass, target, sum.value);
        return;
    }
    struct ir_node *mean = ir_named("mean", ir_mul(pass->ir, sum.value, over_divisor(pass, target, 1)));
    store_number(pass, &pass->target, target, clamp_result(pass, mean));
}

const struct reduction average_reduction = {
    .load = load_addend, .identity = zero_sum, .combine = add_sums, .store = store_average};

static struct partial load_share(const struct pass *pass, const struct place *windows)
{
    struct ir_node *gradient = load_number(pass, &pass->source, windows);
    return (struct partial){
        .value = ir_named("share", ir_mul(pass->ir, gradient, over_divisor(pass, windows, 1)))};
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
    if (pass->aside.buffer) {
        store_number(pass, &pass->aside, target, sum.value);
        return;
    }
    struct ir_node *norm = ir_named("norm", power_of(pass->ir, sum.value, 1 / pass->nest->problem->p));
    store_number(pass, &pass->target, target, clamp_result(pass, norm));
}

const struct reduction norm_reduction = {
    .load = load_power, .identity = zero_sum, .combine = add_sums, .store = store_norm};
