/* Passes in which a window gives each of its taps something else: the gradients of max and lp, and unpool.
 *
 * A target asks each window that holds it. So it is written once, in a fixed order, and an index is only ever
 * compared, never followed. */
#include "gen/lower/element.h"
#include "gen/lower/position.h"
#include "gen/lower/power.h"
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

/* For p = 2 a term is x * dy / y. Of dy / y only as much is worked out as cannot overflow or underflow: that
 * is `aside`, and the value is the rest. */
static struct partial split_quotient(struct ir *ir, struct ir_node *gradient, struct ir_node *squares)
{
    double limit = gradient->type.scalar == IR_F32 ? 0x1p62 : 0x1p510;
    struct ir_node *moderate = ir_binary_float(ir, IR_MAX, magnitude_of(ir, gradient), 1 / limit);
    moderate = ir_binary_float(ir, IR_MIN, moderate, limit);
    return (struct partial){ir_binary(ir, IR_DIV, gradient, moderate),
                            ir_binary(ir, IR_DIV, moderate, ir_sqrt(ir, squares))};
}

static struct partial load_with_powers(const struct pass *pass, const struct place *windows)
{
    double p = pass->nest->problem->p;
    struct ir_node *gradient = load_number(pass, &pass->source, windows);
    if (p == 1)
        return (struct partial){.value = gradient};
    struct ir_node *powers =
        pass->forward ? reduce_at(pass->forward, windows).value : load_number(pass, &pass->aside, windows);
    return p == 2 ? split_quotient(pass->ir, gradient, powers) : (struct partial){gradient, powers};
}

static struct partial norm_gradient(const struct pass *pass, struct partial window,
                                    const struct place *target)
{
    struct ir *ir = pass->ir;
    double p = pass->nest->problem->p;
    struct ir_node *x = load_number(pass, &pass->x, target);
    struct ir_node *term = window.value;
    if (p == 2) {
        term = ir_mul(ir, ir_mul(ir, x, window.aside), term);
    } else {
        /* (|x| / y)^(p-1), with y as the root of the sum of powers. */
        struct factor factors[] = {{magnitude_of(ir, x), p - 1}, {window.aside, (1 - p) / p}};
        if (p != 1)
            term = scaled_powers(ir, term, factors, 2);
        term = ir_select(ir, ir_binary_int(ir, IR_LT, x, 0), ir_times(ir, term, -1), term);
    }
    return (struct partial){.value =
                                ir_select(ir, ir_binary_int(ir, IR_NE, x, 0), term, zero_sum(pass).value)};
}

const struct reduction norm_gradient_reduction = {.load = load_with_powers,
                                                  .term = norm_gradient,
                                                  .identity = zero_sum,
                                                  .combine = add_sums,
                                                  .store = store_sum};
