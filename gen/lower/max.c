/* The largest tap, with and without its index. */
#include "gen/lower/element.h"
#include "gen/lower/half.h"
#include "gen/lower/position.h"
#include "gen/lower/reduction.h"

#include <math.h>

static bool must_mind_nan(const struct pass *pass)
{
    return nest_can_lose_nan(pass->nest, ir_target(pass->ir)) && !pass->probe;
}

static struct ir_node *is_nan(struct ir *ir, struct ir_node *value)
{
    return ir_binary(ir, IR_NE, value, value);
}

static struct ir_node *probed(const struct pass *pass, struct ir_node *value)
{
    if (pass->probe)
        ir_tally(pass->ir, pass->probe, value);
    return value;
}

static bool uses_keys(const struct pass *pass)
{
    return pass->nest->scalar == IR_I16;
}

static struct partial load_max(const struct pass *pass, const struct place *source)
{
    struct ir_node *bits = load_bits(pass, &pass->source, source);
    return (struct partial){.value = uses_keys(pass) ? half_flip_order(pass->ir, pass->source.dtype, bits)
                                                     : probed(pass, bits)};
}

static struct partial lowest(const struct pass *pass)
{
    struct ir_type type = value_type(pass);
    if (ir_is_float(type.scalar))
        return (struct partial){.value = ir_float(pass->ir, type, -INFINITY)};
    int64_t value = ir_is_signed(type.scalar) ? -(INT64_C(1) << (8 * ir_scalar_size(type.scalar) - 1)) : 0;
    return (struct partial){.value = ir_int(pass->ir, type, value)};
}

static struct partial combine_max(const struct pass *pass, struct partial a, struct partial b, bool in_order)
{
    (void)in_order;
    struct ir *ir = pass->ir;
    enum ir_op op = nest_has_exact_max(pass->nest, ir_target(ir)) ? IR_MAXIMUM : IR_MAX;
    struct ir_node *largest = ir_binary(ir, op, a.value, b.value);
    if (must_mind_nan(pass))
        largest = ir_select(ir, is_nan(ir, a.value), a.value, largest);
    return (struct partial){.value = ir_named("largest", largest)};
}

static struct ir_node *key_of(const struct pass *pass, double number)
{
    enum poolc_dtype dtype = pass->source.dtype;
    struct ir_type type = ir_vector(IR_U16, pass->schedule.lanes);
    return half_flip_order(pass->ir, dtype, ir_int(pass->ir, type, half_from_double(dtype, number)));
}

static struct ir_node *clamp_key(const struct pass *pass, struct ir_node *key)
{
    struct ir *ir = pass->ir;
    const struct problem *problem = pass->nest->problem;
    if (problem->clamp_low > -INFINITY)
        key = ir_binary(ir, IR_MAX, key, key_of(pass, problem->clamp_low));
    if (problem->clamp_high < INFINITY) {
        struct ir_node *nan = ir_binary(ir, IR_LT, key_of(pass, INFINITY), key);
        key = ir_select(ir, nan, key, ir_binary(ir, IR_MIN, key, key_of(pass, problem->clamp_high)));
    }
    return key;
}

static void store_max(const struct pass *pass, const struct place *target, struct partial result)
{
    struct ir_node *bits = uses_keys(pass)
                               ? half_flip_order(pass->ir, pass->target.dtype, clamp_key(pass, result.value))
                               : clamp_result(pass, result.value);
    store_bits(pass, &pass->target, target, bits);
}

const struct reduction max_reduction = {
    .idempotent = true, .load = load_max, .identity = lowest, .combine = combine_max, .store = store_max};

static struct partial load_argmax(const struct pass *pass, const struct place *source)
{
    return (struct partial){probed(pass, load_number(pass, &pass->source, source)), tap_code(pass, source)};
}

/* Loses even a tie with -Inf. */
static struct partial no_winner(const struct pass *pass)
{
    struct ir_type type = code_type(pass);
    return (struct partial){lowest(pass).value,
                            ir_int(pass->ir, type, type.scalar == IR_I32 ? INT32_MAX : INT64_MAX)};
}

/* A NaN beats a number, and the later of two NaNs wins. */
static struct partial prefer_nan(struct ir *ir, struct partial a, struct partial b, struct partial otherwise)
{
    struct ir_node *nan_a = is_nan(ir, a.value);
    struct ir_node *nan_b = is_nan(ir, b.value);
    struct ir_node *beside_a = ir_select(ir, nan_b, ir_binary(ir, IR_MAX, a.aside, b.aside), a.aside);
    return (struct partial){ir_select(ir, nan_a, a.value, otherwise.value),
                            ir_select(ir, nan_a, beside_a, ir_select(ir, nan_b, b.aside, otherwise.aside))};
}

static struct partial combine_argmax(const struct pass *pass, struct partial a, struct partial b,
                                     bool in_order)
{
    struct ir *ir = pass->ir;
    struct ir_node *code = ir_select(ir, ir_binary(ir, IR_LT, a.value, b.value), b.aside, a.aside);
    if (!in_order) {
        struct ir_node *tied = ir_binary(ir, IR_EQ, a.value, b.value);
        code = ir_select(ir, tied, ir_binary(ir, IR_MIN, a.aside, b.aside), code);
    }
    struct partial winner = {ir_named("largest", ir_binary(ir, IR_MAX, a.value, b.value)),
                             ir_named("winner", code)};
    return must_mind_nan(pass) ? prefer_nan(ir, a, b, winner) : winner;
}

static void store_argmax(const struct pass *pass, const struct place *target, struct partial result)
{
    if (pass->target.buffer)
        store_number(pass, &pass->target, target, clamp_result(pass, result.value));
    store_index(pass, &pass->aside, target, ir_sub(pass->ir, result.aside, window_code(pass, target)));
}

const struct reduction argmax_reduction = {.idempotent = true,
                                           .load = load_argmax,
                                           .identity = no_winner,
                                           .combine = combine_argmax,
                                           .store = store_argmax};
