/* Averages of floats, with or without their NaNs, and their gradients. */
#include "gen/lower/divisor.h"
#include "gen/lower/element.h"
#include "gen/lower/power.h"
#include "gen/lower/reduction.h"
#include "gen/lower/sizes.h"

#include <math.h>

static struct partial load_addend(const struct stage *stage, const struct place *source)
{
    return (struct partial){.value = load_number(stage, &stage->source, source)};
}

/* Where NaN is skipped, `companion` counts the taps. Where a true comparison is -1 in its lane, adding those
 * up saves a step for each tap. Floats do the counting elsewhere, and where 32 bits may be too few. */
static struct ir_node *one_tap(const struct stage *stage)
{
    bool adds_masks = !ir_target(stage->ir)->mask_registers && nest_taps(stage->nest) <= INT32_MAX;
    return adds_masks ? ir_int(stage->ir, id_type(stage), -1) : ir_int(stage->ir, value_type(stage), 1);
}

/* A window without taps gives 0 / 0, which is NaN. */
static struct ir_node *over_count(struct ir *ir, struct partial sum)
{
    struct ir_node *count = sum.companion;
    if (!ir_is_float(count->type.scalar))
        count = ir_convert(ir, sum.value->type.scalar,
                           ir_convert(ir, IR_I32, ir_sub(ir, ir_int(ir, count->type, 0), count)));
    return ir_binary(ir, IR_DIV, sum.value, count);
}

/* `factor` is a power of two. */
static void store_mean(const struct stage *stage, const struct place *output, struct partial sum,
                       struct ir_node *factor)
{
    struct ir *ir = stage->ir;
    struct ir_node *mean =
        sum.companion
            ? ir_mul(ir, over_count(ir, sum), factor)
            : ir_mul(ir, sum.value, ir_mul(ir, over_divisor(stage, output, 1, value_type(stage)), factor));
    store_number(stage, &stage->output, output, clamp_result(stage, ir_named("mean", mean)));
}

/* A power of two that, divided into each tap, keeps any window's sum from overflowing. A needlessly large one
 * would take the last bits of small taps, so it follows the windows where their length is open. */
static struct ir_node *headroom(const struct stage *stage)
{
    struct ir *ir = stage->ir;
    struct ir_type type = value_type(stage);
    if (!nest_windows_vary(stage->nest))
        return ir_int(ir, type, 2 * power_of_two_above(smaller(nest_taps(stage->nest), MAX_ELEMENTS)));
    struct ir_node *room = ir_times(ir, ir_convert(ir, type.scalar, most_window_taps(ir, stage->nest)), 4);
    return ir_splat(ir, leading_power_of_two(ir, room), type.lanes);
}

static struct partial load_shrunk(const struct stage *stage, const struct place *source)
{
    struct ir *ir = stage->ir;
    struct ir_node *x = load_addend(stage, source).value;
    return (struct partial){
        .value = ir_mul(ir, x, ir_binary(ir, IR_DIV, ir_int(ir, x->type, 1), headroom(stage)))};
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
    store_mean(stage, output, sum, ir_int(stage->ir, value_type(stage), 1));
}

const struct reduction average_reduction = {.load = load_addend,
                                            .identity = zero_sum,
                                            .combine = add_sums,
                                            .store = store_average,
                                            .rescaled = &rescaled_average_reduction};

static struct partial none_counted(const struct stage *stage)
{
    return (struct partial){zero_sum(stage).value, ir_int(stage->ir, one_tap(stage)->type, 0)};
}

static struct partial counted(const struct stage *stage, struct ir_node *x)
{
    struct partial tap = {x, one_tap(stage)};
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

static const struct reduction rescaled_counted_reduction = {
    .load = load_shrunk_counted, .identity = none_counted, .combine = add_sums, .store = store_regrown};

const struct reduction counted_average_reduction = {.load = load_counted,
                                                    .identity = none_counted,
                                                    .combine = add_sums,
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
