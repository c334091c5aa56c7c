/* A window's winner, with and without its index: its largest tap, its smallest, or that of the largest
 * magnitude. */
#include "gen/lower/element.h"
#include "gen/lower/half.h"
#include "gen/lower/position.h"
#include "gen/lower/power.h"
#include "gen/lower/reduction.h"

#include <math.h>

static bool seeks_least(const struct stage *stage)
{
    return stage->nest->problem->op == POOLC_MIN;
}

static bool seeks_magnitude(const struct stage *stage)
{
    return stage->nest->problem->op == POOLC_LP;
}

static bool must_mind_nan(const struct stage *stage)
{
    return nest_can_lose_nan(stage->nest, ir_target(stage->ir)) && !stage->has_second_try;
}

static struct ir_node *is_nan(struct ir *ir, struct ir_node *value)
{
    return ir_binary(ir, IR_NE, value, value);
}

/* What a number competes with. */
static struct ir_node *candidate(const struct stage *stage, struct ir_node *number)
{
    if (seeks_magnitude(stage))
        number = magnitude_of(stage->ir, number);
    if (stage->probe)
        ir_tally(stage->ir, stage->probe, number);
    return number;
}

static bool uses_keys(const struct stage *stage)
{
    return stage->nest->reduction == REDUCE_MAX && dtype_is_half(stage->nest->problem->dtype);
}

static struct partial load_max(const struct stage *stage, const struct place *source)
{
    struct ir *ir = stage->ir;
    enum ir_scalar scalar = stage->nest->scalar;
    struct ir_node *bits = load_bits(stage, &stage->source, source);
    if (!uses_keys(stage))
        return (struct partial){.value = candidate(stage, ir_convert(ir, scalar, bits))};
    return (struct partial){.value = seeks_magnitude(stage)
                                         ? ir_bitcast(ir, scalar, half_magnitude(ir, bits))
                                         : half_to_key(ir, stage->source.dtype, scalar, bits)};
}

/* Keys rise or fall so that NaN, their highest, wins if it is kept and loses if it is skipped. */
static bool lower_wins(const struct stage *stage)
{
    return uses_keys(stage) ? stage->nest->problem->nan_skip : seeks_least(stage);
}

static struct partial worst(const struct stage *stage)
{
    struct ir_type type = value_type(stage);
    if (ir_is_float(type.scalar)) {
        double infinity = lower_wins(stage) ? INFINITY : -INFINITY;
        return (struct partial){
            .value = ir_float(stage->ir, type, stage->nest->problem->nan_skip ? NAN : infinity)};
    }
    int64_t least = ir_is_signed(type.scalar) ? INT64_MIN >> (64 - 8 * ir_scalar_size(type.scalar)) : 0;
    return (struct partial){.value = ir_int(stage->ir, type, lower_wins(stage) ? ~least : least)};
}

/* Unless the target's is exact, a NaN on either side gives b. */
static struct ir_node *better_of(const struct stage *stage, struct ir_node *a, struct ir_node *b)
{
    bool exact = nest_has_exact_max(stage->nest, ir_target(stage->ir));
    enum ir_op op = lower_wins(stage) ? (exact ? IR_MINIMUM : IR_MIN) : (exact ? IR_MAXIMUM : IR_MAX);
    return ir_binary(stage->ir, op, a, b);
}

static const char *winner_name(const struct stage *stage)
{
    return seeks_least(stage) ? "smallest" : "largest";
}

static struct partial combine_max(const struct stage *stage, struct partial a, struct partial b,
                                  bool in_order)
{
    (void)in_order;
    struct ir *ir = stage->ir;
    struct ir_node *best = better_of(stage, a.value, b.value);
    if (must_mind_nan(stage))
        best = ir_select(ir, is_nan(ir, a.value), a.value, best);
    else if (stage->nest->problem->nan_skip && !uses_keys(stage))
        best = ir_select(ir, is_nan(ir, b.value), a.value, best);
    return (struct partial){.value = ir_named(winner_name(stage), best)};
}

static struct ir_node *key_of(const struct stage *stage, double number)
{
    enum poolc_dtype dtype = stage->nest->problem->dtype;
    struct ir_type type = ir_vector(IR_U16, stage->schedule.lanes);
    return half_to_key(stage->ir, dtype, stage->nest->scalar,
                       ir_int(stage->ir, type, half_from_double(dtype, number)));
}

static struct ir_node *clamp_key(const struct stage *stage, struct ir_node *key)
{
    struct ir *ir = stage->ir;
    const struct problem *problem = stage->nest->problem;
    bool rising = stage->nest->scalar == IR_I16;
    double top_infinity = rising ? INFINITY : -INFINITY;
    double bottom = rising ? problem->clamp_low : problem->clamp_high;
    double top = rising ? problem->clamp_high : problem->clamp_low;
    if (bottom != -top_infinity)
        key = ir_binary(ir, IR_MAX, key, key_of(stage, bottom));
    if (top != top_infinity) {
        struct ir_node *nan = ir_binary(ir, IR_LT, key_of(stage, top_infinity), key);
        key = ir_select(ir, nan, key, ir_binary(ir, IR_MIN, key, key_of(stage, top)));
    }
    return key;
}

static void store_max(const struct stage *stage, const struct place *output, struct partial result)
{
    struct ir_node *bits = uses_keys(stage)
                               ? half_from_key(stage->ir, stage->output.dtype, clamp_key(stage, result.value))
                               : clamp_result(stage, result.value);
    store_bits(stage, &stage->output, output, ir_convert(stage->ir, stage->output.buffer->scalar, bits));
}

const struct reduction max_reduction = {
    .idempotent = true, .load = load_max, .identity = worst, .combine = combine_max, .store = store_max};

/* A NaN beats a number, and the later of two NaNs wins. So a NaN goes through the reduction as the best
 * infinity with its id complemented: a tie goes to the lower id, and such ids are negative and fall. */
static struct partial swap_where(struct ir *ir, struct ir_node *nan, struct partial tap, double value)
{
    return (struct partial){ir_select(ir, nan, ir_float(ir, tap.value->type, value), tap.value),
                            ir_select(ir, nan, ir_binary_int(ir, IR_XOR, tap.companion, -1), tap.companion)};
}

static struct partial load_argmax(const struct stage *stage, const struct place *source)
{
    struct partial tap = {candidate(stage, load_number(stage, &stage->source, source)),
                          tap_id(stage, source)};
    return must_mind_nan(stage) ? swap_where(stage->ir, is_nan(stage->ir, tap.value), tap,
                                             seeks_least(stage) ? -INFINITY : INFINITY)
                                : tap;
}

struct partial argmax_result(const struct stage *stage, struct partial winner)
{
    struct ir *ir = stage->ir;
    return must_mind_nan(stage) ? swap_where(ir, ir_binary_int(ir, IR_LT, winner.companion, 0), winner, NAN)
                                : winner;
}

/* A tie goes to the lower id, so with the highest id this loses even to a tap of the worst value. */
static struct partial no_winner(const struct stage *stage)
{
    struct ir_type type = id_type(stage);
    return (struct partial){worst(stage).value,
                            ir_int(stage->ir, type, type.scalar == IR_I32 ? INT32_MAX : INT64_MAX)};
}

static struct partial combine_argmax(const struct stage *stage, struct partial a, struct partial b,
                                     bool in_order)
{
    struct ir *ir = stage->ir;
    struct ir_node *b_wins =
        seeks_least(stage) ? ir_binary(ir, IR_LT, b.value, a.value) : ir_binary(ir, IR_LT, a.value, b.value);
    struct ir_node *id = ir_select(ir, b_wins, b.companion, a.companion);
    if (!in_order || must_mind_nan(stage)) {
        struct ir_node *tied = ir_binary(ir, IR_EQ, a.value, b.value);
        id = ir_select(ir, tied, ir_binary(ir, IR_MIN, a.companion, b.companion), id);
    }
    return (struct partial){ir_named(winner_name(stage), better_of(stage, a.value, b.value)),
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
