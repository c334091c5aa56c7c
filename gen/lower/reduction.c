#include "gen/lower/reduction.h"

#include "gen/lower/element.h"

#include <math.h>

const struct reduction *reduction_of(const struct nest *nest)
{
    static const struct reduction *const reductions[] = {
        [REDUCE_MAX] = &max_reduction,
        [REDUCE_ARGMAX] = &argmax_reduction,
        [REDUCE_AVERAGE] = &average_reduction,
        [REDUCE_QUANTISED_AVERAGE] = &quantised_average_reduction,
        [REDUCE_NORM] = &norm_reduction,
        [REDUCE_AVERAGE_GRADIENT] = &average_gradient_reduction,
        [REDUCE_MAX_GRADIENT] = &max_gradient_reduction,
        [REDUCE_NORM_GRADIENT] = &norm_gradient_reduction,
        [REDUCE_UNPOOL] = &unpool_reduction,
    };
    return reductions[nest->reduction];
}

const struct reduction *safe_reduction_of(const struct nest *nest)
{
    return nest_may_leave_range(nest) ? reduction_of(nest)->rescaled : reduction_of(nest);
}

void raise_probe(const struct pass *pass, const struct place *target, struct ir_node *wrong)
{
    struct ir *ir = pass->ir;
    int64_t used[IR_MAX_LANES];
    for (int lane = 0; lane < wrong->type.lanes; lane++)
        used[lane] = lane < target->count ? -1 : 0;
    wrong = ir_binary(ir, IR_AND, wrong, ir_ints(ir, wrong->type, used));
    struct ir_node *so_far = ir_get(ir, pass->probe);
    ir_set(ir, pass->probe, ir_select(ir, wrong, ir_float(ir, so_far->type, NAN), so_far));
}

struct partial zero_sum(const struct pass *pass)
{
    return (struct partial){.value = ir_int(pass->ir, value_type(pass), 0)};
}

struct partial add_sums(const struct pass *pass, struct partial a, struct partial b, bool in_order)
{
    (void)in_order;
    return (struct partial){.value = ir_named("sum", ir_add(pass->ir, a.value, b.value))};
}

void store_sum(const struct pass *pass, const struct place *target, struct partial sum)
{
    store_number(pass, &pass->target, target, sum.value);
}

struct partial combine_all(const struct pass *pass, const struct partial *partials, int count, bool in_order)
{
    if (count == 1)
        return partials[0];
    int half = pass->reduction->term && count <= LONGEST_CHAIN ? count - 1 : (count + 1) / 2;
    struct partial earlier = combine_all(pass, partials, half, in_order);
    struct partial later = combine_all(pass, partials + half, count - half, in_order);
    return pass->reduction->combine(pass, earlier, later, in_order);
}

struct partial keep_where(const struct pass *pass, struct ir_node *keep, struct partial partial)
{
    struct partial identity = pass->reduction->identity(pass);
    partial.value = ir_select(pass->ir, keep, partial.value, identity.value);
    if (partial.aside)
        partial.aside = ir_select(pass->ir, keep, partial.aside, identity.aside);
    return partial;
}

struct partial keep_lanes(const struct pass *pass, const bool *keep, struct partial partial)
{
    struct ir_type type = code_type(pass);
    type.mask = true;
    int64_t lanes[IR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++)
        lanes[lane] = keep[lane] ? -1 : 0;
    return keep_where(pass, ir_ints(pass->ir, type, lanes), partial);
}

struct partial shuffle_partials(const struct pass *pass, struct partial a, struct partial b, const int *picks)
{
    int lanes = pass->schedule.lanes;
    a.value = ir_shuffle(pass->ir, a.value, b.value, picks, lanes);
    if (a.aside)
        a.aside = ir_shuffle(pass->ir, a.aside, b.aside, picks, lanes);
    return a;
}

struct slot slot_declare(const struct pass *pass, const char *name, struct partial initial)
{
    struct slot slot = {.value = ir_declare(pass->ir, name, initial.value)};
    if (initial.aside)
        slot.aside = ir_declare(pass->ir, "code", initial.aside);
    return slot;
}

struct partial slot_get(const struct pass *pass, struct slot slot)
{
    struct partial partial = {.value = ir_get(pass->ir, slot.value)};
    if (slot.aside)
        partial.aside = ir_get(pass->ir, slot.aside);
    return partial;
}

void slot_set(const struct pass *pass, struct slot slot, struct partial partial)
{
    ir_set(pass->ir, slot.value, partial.value);
    if (slot.aside)
        ir_set(pass->ir, slot.aside, partial.aside);
}
