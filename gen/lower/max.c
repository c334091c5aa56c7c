/* The largest tap, with and without its index. */
#include "gen/lower/element.h"
#include "gen/lower/half.h"
#include "gen/lower/position.h"
#include "gen/lower/reduction.h"

#include <math.h>

static bool must_mind_nan(const struct stage *stage)
{
    return nest_can_lose_nan(stage->nest, ir_target(stage->ir)) && !stage->probe;
}

static struct ir_node *is_nan(struct ir *ir, struct ir_node *value)
{
    return ir_binary(ir, IR_NE, value, value);
}

static struct ir_node *probed(const struct stage *stage, struct ir_node *value)
{
    if (stage->probe)
        ir_tally(stage->ir, stage->probe, value);
    return value;
}

static bool uses_keys(const struct stage *stage)
{
    return stage->nest->scalar == IR_I16;
}

static struct partial load_max(const struct stage *stage, const struct place *source)
{
    struct ir_node *bits = load_bits(stage, &stage->source, source);
    return (struct partial){.value = uses_keys(stage)
                                         ? half_flip_order(stage->ir, stage->source.dtype, bits)
                                         : probed(stage, ir_convert(stage->ir, stage->nest->scalar, bits))};
}

static struct partial lowest(const struct stage *stage)
{
    struct ir_type type = value_type(stage);
    if (ir_is_float(type.scalar))
        return (struct partial){.value = ir_float(stage->ir, type, -INFINITY)};
    int64_t value = ir_is_signed(type.scalar) ? INT64_MIN >> (64 - 8 * ir_scalar_size(type.scalar)) : 0;
    return (struct partial){.value = ir_int(stage->ir, type, value)};
}

static struct partial combine_max(const struct stage *stage, struct partial a, struct partial b,
                                  bool in_order)
{
    (void)in_order;
    struct ir *ir = stage->ir;
    enum ir_op op = nest_has_exact_max(stage->nest, ir_target(ir)) ? IR_MAXIMUM : IR_MAX;
    struct ir_node *largest = ir_binary(ir, op, a.value, b.value);
    if (must_mind_nan(stage))
        largest = ir_select(ir, is_nan(ir, a.value), a.value, largest);
    return (struct partial){.value = ir_named("largest", largest)};
}

static struct ir_node *key_of(const struct stage *stage, double number)
{
    enum poolc_dtype dtype = stage->source.dtype;
    struct ir_type type = ir_vector(IR_U16, stage->schedule.lanes);
    return half_flip_order(stage->ir, dtype, ir_int(stage->ir, type, half_from_double(dtype, number)));
}

static struct ir_node *clamp_key(const struct stage *stage, struct ir_node *key)
{
    struct ir *ir = stage->ir;
    const struct problem *problem = stage->nest->problem;
    if (problem->clamp_low > -INFINITY)
        key = ir_binary(ir, IR_MAX, key, key_of(stage, problem->clamp_low));
    if (problem->clamp_high < INFINITY) {
        struct ir_node *nan = ir_binary(ir, IR_LT, key_of(stage, INFINITY), key);
        key = ir_select(ir, nan, key, ir_binary(ir, IR_MIN, key, key_of(stage, problem->clamp_high)));
    }
    return key;
}

static void store_max(const struct stage *stage, const struct place *output, struct partial result)
{
    struct ir_node *bits =
        uses_keys(stage) ? half_flip_order(stage->ir, stage->output.dtype, clamp_key(stage, result.value))
                         : clamp_result(stage, result.value);
    store_bits(stage, &stage->output, output, ir_convert(stage->ir, stage->output.buffer->scalar, bits));
}

const struct reduction max_reduction = {
    .idempotent = true, .load = load_max, .identity = lowest, .combine = combine_max, .store = store_max};

/* A NaN beats a number, and the later of two NaNs wins. So a NaN goes through the reduction as +Inf with its
 * id complemented: a tie goes to the lower id, and such ids are negative and fall. */
static struct partial swap_where(struct ir *ir, struct ir_node *nan, struct partial tap, double value)
{
    return (struct partial){ir_select(ir, nan, ir_float(ir, tap.value->type, value), tap.value),
                            ir_select(ir, nan, ir_binary_int(ir, IR_XOR, tap.companion, -1), tap.companion)};
}

static struct partial load_argmax(const struct stage *stage, const struct place *source)
{
    struct partial tap = {probed(stage, load_number(stage, &stage->source, source)), tap_id(stage, source)};
    return must_mind_nan(stage) ? swap_where(stage->ir, is_nan(stage->ir, tap.value), tap, INFINITY) : tap;
}

struct partial argmax_result(const struct stage *stage, struct partial winner)
{
    struct ir *ir = stage->ir;
    return must_mind_nan(stage) ? swap_where(ir, ir_binary_int(ir, IR_LT, winner.companion, 0), winner, NAN)
                                : winner;
}

/* A tie goes to the lower id, so with the highest id this loses even to a tap of -Inf. */
static struct partial no_winner(const struct stage *stage)
{
    struct ir_type type = id_type(stage);
    return (struct partial){lowest(stage).value,
                            ir_int(stage->ir, type, type.scalar == IR_I32 ? INT32_MAX : INT64_MAX)};
}

static struct partial combine_argmax(const struct stage *stage, struct partial a, struct partial b,
                                     bool in_order)
{
    struct ir *ir = stage->ir;
    struct ir_node *id = ir_select(ir, ir_binary(ir, IR_LT, a.value, b.value), b.companion, a.companion);
    if (!in_order || must_mind_nan(stage)) {
        struct ir_node *tied = ir_binary(ir, IR_EQ, a.value, b.value);
        id = ir_select(ir, tied, ir_binary(ir, IR_MIN, a.companion, b.companion), id);
    }
    return (struct partial){ir_named("largest", ir_binary(ir, IR_MAX, a.value, b.value)),
                            ir_named("winner", id)};
}

static void store_argmax(const struct stage *stage, const struct place *output, struct partial result)
{
    result = argmax_result(stage, result);
    if (stage->output.buffer)
        store_number(stage, &stage->output, output, clamp_result(stage, result.value));
    store_index(stage, &stage->per_window, output,
                ir_sub(stage->ir, result.companion, window_id(stage, output)));
}

const struct reduction argmax_reduction = {.idempotent = true,
                                           .load = load_argmax,
                                           .identity = no_winner,
                                           .combine = combine_argmax,
                                           .store = store_argmax};
