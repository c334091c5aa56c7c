/* Passes in which a window gives each of its taps something else: the gradient of max, and unpool.
 *
 * A target asks each window that holds it. So it is written once, in a fixed order, and an index is only ever
 * compared, never followed. */
#include "gen/lower/element.h"
#include "gen/lower/position.h"
#include "gen/lower/walk.h"

static struct partial load_routed(const struct pass *pass, const struct place *windows)
{
    struct ir_node *value = load_number(pass, &pass->source, windows);
    if (pass->forward)
        return (struct partial){value, reduce_at(pass->forward, windows).aside};
    struct ir_node *index = load_index(pass, &pass->aside, windows);
    return (struct partial){value, ir_named("winner", ir_add(pass->ir, index, window_code(pass, windows)))};
}

static struct partial gradient_if_winner(const struct pass *pass, struct partial window,
                                         const struct place *target)
{
    struct ir_node *won = ir_named("won", ir_binary(pass->ir, IR_EQ, window.aside, tap_code(pass, target)));
    return (struct partial){.value = ir_select(pass->ir, won, window.value, zero_sum(pass).value)};
}

const struct reduction max_gradient_reduction = {.load = load_routed,
                                                 .term = gradient_if_winner,
                                                 .identity = zero_sum,
                                                 .combine = add_sums,
                                                 .store = store_sum};

/* `aside` is not zero where a window has written the target. */
static struct partial value_if_named(const struct pass *pass, struct partial window,
                                     const struct place *target)
{
    struct ir *ir = pass->ir;
    struct ir_type type = code_type(pass);
    struct ir_node *named = ir_binary(ir, IR_EQ, window.aside, tap_code(pass, target));
    return (struct partial){gradient_if_winner(pass, window, target).value,
                            ir_select(ir, named, ir_int(ir, type, -1), ir_int(ir, type, 0))};
}

static struct partial unwritten(const struct pass *pass)
{
    return (struct partial){zero_sum(pass).value, ir_int(pass->ir, code_type(pass), 0)};
}

static struct partial keep_last(const struct pass *pass, struct partial a, struct partial b, bool in_order)
{
    (void)in_order;
    struct ir *ir = pass->ir;
    return (struct partial){ir_select(ir, ir_binary_int(ir, IR_NE, b.aside, 0), b.value, a.value),
                            ir_binary(ir, IR_OR, a.aside, b.aside)};
}

const struct reduction unpool_reduction = {.load = load_routed,
                                           .term = value_if_named,
                                           .identity = unwritten,
                                           .combine = keep_last,
                                           .store = store_sum};
