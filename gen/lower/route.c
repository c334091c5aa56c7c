/* Passes in which a window gives each of its taps something else: the gradient of max, and unpool.
 *
 * An output asks each window that holds it. So it is written once, in a fixed order, and an index is only
 * ever compared, never followed. */
#include "gen/lower/element.h"
#include "gen/lower/position.h"
#include "gen/lower/walk.h"

static struct partial load_routed(const struct stage *stage, const struct place *windows)
{
    struct ir_node *value = load_number(stage, &stage->source, windows);
    if (stage->forward)
        return (struct partial){value,
                                argmax_result(stage->forward, reduce_at(stage->forward, windows)).companion};
    struct ir_node *index = load_index(stage, &stage->per_window, windows);
    return (struct partial){value, ir_named("winner", ir_add(stage->ir, index, window_id(stage, windows)))};
}

static struct partial gradient_if_winner(const struct stage *stage, struct partial window,
                                         const struct place *output)
{
    struct ir_node *won =
        ir_named("won", ir_binary(stage->ir, IR_EQ, window.companion, tap_id(stage, output)));
    return (struct partial){.value = ir_select(stage->ir, won, window.value, zero_sum(stage).value)};
}

/* The largest magnitude has the slope of its sign. */
static bool follows_sign(const struct stage *stage)
{
    return stage->nest->problem->op == POOLC_LP;
}

struct ir_node *winners_share(const struct stage *stage, struct ir_node *gradient, struct ir_node *element)
{
    if (!follows_sign(stage))
        return gradient;
    return times_sign(stage->ir, gradient,
                      number_of(stage, &stage->x, ir_load(stage->ir, stage->x.buffer, element, 1, 1)));
}

static void store_gradient(const struct stage *stage, const struct place *output, struct partial sum)
{
    if (follows_sign(stage))
        sum.value = times_sign(stage->ir, sum.value, load_number(stage, &stage->x, output));
    store_sum(stage, output, sum);
}

const struct reduction max_gradient_reduction = {.load = load_routed,
                                                 .term = gradient_if_winner,
                                                 .identity = zero_sum,
                                                 .combine = add_sums,
                                                 .store = store_gradient};

/* `companion` is not zero where a window has written the output. */
static struct partial value_if_named(const struct stage *stage, struct partial window,
                                     const struct place *output)
{
    struct ir *ir = stage->ir;
    struct ir_type type = id_type(stage);
    struct ir_node *named = ir_binary(ir, IR_EQ, window.companion, tap_id(stage, output));
    return (struct partial){gradient_if_winner(stage, window, output).value,
                            ir_select(ir, named, ir_int(ir, type, -1), ir_int(ir, type, 0))};
}

static struct partial unwritten(const struct stage *stage)
{
    return (struct partial){zero_sum(stage).value, ir_int(stage->ir, id_type(stage), 0)};
}

static struct partial keep_last(const struct stage *stage, struct partial a, struct partial b, bool in_order)
{
    (void)in_order;
    struct ir *ir = stage->ir;
    return (struct partial){ir_select(ir, ir_binary_int(ir, IR_NE, b.companion, 0), b.value, a.value),
                            ir_binary(ir, IR_OR, a.companion, b.companion)};
}

const struct reduction unpool_reduction = {.load = load_routed,
                                           .term = value_if_named,
                                           .identity = unwritten,
                                           .combine = keep_last,
                                           .store = store_sum};
