/* Averages of floats, with or without their NaNs, and their gradients. */
#include "gen/lower/divisor.h"
#include "gen/lower/element.h"
#include "gen/lower/power.h"
#include "gen/lower/reduction.h"

#include <math.h>

static struct partial load_addend(const struct stage *stage, const struct place *source)
{
    return (struct partial){.value = load_number(stage, &stage->source, source)};
}

static void store_mean(const struct stage *stage, const struct place *output, struct partial sum,
                       double factor)
{
    struct ir *ir = stage->ir;
    struct ir_node *mean =
        sum.companion ? ir_binary_float(ir, IR_MUL, ir_binary(ir, IR_DIV, sum.value, sum.companion), factor)
                      : ir_mul(ir, sum.value, over_divisor(stage, output, factor, value_type(stage)));
    store_number(stage, &stage->output, output, clamp_result(stage, ir_named("mean", mean)));
}

/* A power of two that, divided into each tap, keeps any window's sum from overflowing. */
static double headroom(const struct stage *stage)
{
    return 2 * (double)power_of_two_above(smaller(nest_taps(stage->nest), MAX_ELEMENTS));
}

static struct partial load_shrunk(const struct stage *stage, const struct place *source)
{
    struct ir_node *x = load_addend(stage, source).value;
    return (struct partial){.value = ir_binary_float(stage->ir, IR_MUL, x, 1 / headroom(stage))};
}

static void store_regrown(const struct stage *stage, const struct place *output, struct partial sum)
{
    store_mean(stage, output, sum, headroom(stage));
}

static const struct reduction rescaled_average_reduction = {
    .load = load_shrunk, .identity = zero_sum, .combine = add_sums, .store = store_regrown};

static void store_average(const struct stage *stage, const struct place *output, struct partial sum)
{
    if (stage->probe)
        raise_probe(stage, output,
                    ir_binary_float(stage->ir, IR_EQ, magnitude_of(stage->ir, sum.value), INFINITY));
    store_mean(stage, output, sum, 1);
}

const struct reduction average_reduction = {.load = load_addend,
                                            .identity = zero_sum,
                                            .combine = add_sums,
                                            .store = store_average,
                                            .rescaled = &rescaled_average_reduction};

/* Where NaN is skipped, `companion` counts the taps. A window without any gives 0 / 0, which is NaN. */

static struct partial none_counted(const struct stage *stage)
{
    return (struct partial){zero_sum(stage).value, zero_sum(stage).value};
}

static struct partial counted(const struct stage *stage, struct ir_node *x)
{
    struct partial tap = {x, ir_int(stage->ir, x->type, 1)};
    return keep_where(stage, ir_binary(stage->ir, IR_EQ, x, x), tap);
}

static struct partial load_counted(const struct stage *stage, const struct place *source)
{
    return counted(stage, load_addend(stage, source).value);
}

static struct partial load_shrunk_counted(const struct stage *stage, const struct place *source)
{
    return counted(stage, load_shrunk(stage, source).value);
}

static struct partial add_counted(const struct stage *stage, struct partial a, struct partial b,
                                  bool in_order)
{
    return (struct partial){add_sums(stage, a, b, in_order).value,
                            ir_named("count", ir_add(stage->ir, a.companion, b.companion))};
}

static const struct reduction rescaled_counted_reduction = {
    .load = load_shrunk_counted, .identity = none_counted, .combine = add_counted, .store = store_regrown};

const struct reduction counted_average_reduction = {.load = load_counted,
                                                    .identity = none_counted,
                                                    .combine = add_counted,
                                                    .store = store_average,
                                                    .rescaled = &rescaled_counted_reduction};

static struct partial load_share(const struct stage *stage, const struct place *windows)
{
    struct ir_node *gradient = load_number(stage, &stage->source, windows);
    return (struct partial){
        .value = ir_named("share",
                          ir_mul(stage->ir, gradient, over_divisor(stage, windows, 1, value_type(stage))))};
}

const struct reduction average_gradient_reduction = {
    .load = load_share, .identity = zero_sum, .combine = add_sums, .store = store_sum};
