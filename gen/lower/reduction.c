#include "gen/lower/reduction.h"

#include "gen/lower/element.h"
#include "gen/lower/position.h"

const struct reduction *reduction_of(const struct nest *nest)
{
    static const struct reduction *const reductions[] = {
        [REDUCE_MAX] = &max_reduction,
        [REDUCE_ARGMAX] = &argmax_reduction,
        [REDUCE_AVERAGE] = &average_reduction,
        [REDUCE_COUNTED_AVERAGE] = &counted_average_reduction,
        [REDUCE_QUANTISED_AVERAGE] = &quantised_average_reduction,
        [REDUCE_NORM] = &norm_reduction,
        [REDUCE_AVERAGE_GRADIENT] = &average_gradient_reduction,
        [REDUCE_WEIGHT] = &weight_reduction,
        [REDUCE_SLOPE] = &slope_reduction,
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

struct partial zero_sum(const struct stage *stage)
{
    return (struct partial){.value = ir_int(stage->ir, value_type(stage), 0)};
}

struct partial add_sums(const struct stage *stage, struct partial a, struct partial b, bool in_order)
{
    (void)in_order;
    struct partial sum = {.value = ir_named("sum", ir_add(stage->ir, a.value, b.value))};
    if (a.companion)
        sum.companion = ir_named("count", ir_add(stage->ir, a.companion, b.companion));
    return sum;
}

void store_sum(const struct stage *stage, const struct place *output, struct partial sum)
{
    struct ir *ir = stage->ir;
    if (stage->sources && output->repeated)
        sum = keep_where(stage, lanes_between(stage, output->repeated, ir_index(ir, IR_MAX_LANES)), sum);
    if (stage->sources)
        sum.value = ir_add(ir, load_number(stage, &stage->output, output), sum.value);
    store_number(stage, &stage->output, output, sum.value);
}

struct partial combine_all(const struct stage *stage, const struct partial *partials, int count,
                           bool in_order)
{
    if (count == 1)
        return partials[0];
    int middle = stage->reduction->term && count <= LONGEST_CHAIN ? count - 1 : (count + 1) / 2;
    struct partial earlier = combine_all(stage, partials, middle, in_order);
    struct partial later = combine_all(stage, partials + middle, count - middle, in_order);
    return stage->reduction->combine(stage, earlier, later, in_order);
}

struct partial keep_where(const struct stage *stage, struct ir_node *keep, struct partial partial)
{
    struct partial identity = stage->reduction->identity(stage);
    partial.value = ir_select(stage->ir, keep, partial.value, identity.value);
    if (partial.companion)
        partial.companion = ir_select(stage->ir, keep, partial.companion, identity.companion);
    return partial;
}

struct partial keep_lanes(const struct stage *stage, const bool *keep, struct partial partial)
{
    struct ir_type type = id_type(stage);
    type.mask = true;
    int64_t lanes[IR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++)
        lanes[lane] = keep[lane] ? -1 : 0;
    return keep_where(stage, ir_ints(stage->ir, type, lanes), partial);
}

struct partial shuffle_partials(const struct stage *stage, struct partial a, struct partial b,
                                const int *picks)
{
    int lanes = stage->schedule.lanes;
    a.value = ir_shuffle(stage->ir, a.value, b.value, picks, lanes);
    if (a.companion)
        a.companion = ir_shuffle(stage->ir, a.companion, b.companion, picks, lanes);
    return a;
}

struct slot slot_declare(const struct stage *stage, const char *name, struct partial initial)
{
    struct slot slot = {.value = ir_declare(stage->ir, name, initial.value)};
    if (initial.companion)
        slot.companion = ir_declare(stage->ir, "companion", initial.companion);
    return slot;
}

struct partial slot_get(const struct stage *stage, struct slot slot)
{
    struct partial partial = {.value = ir_get(stage->ir, slot.value)};
    if (slot.companion)
        partial.companion = ir_get(stage->ir, slot.companion);
    return partial;
}

void slot_set(const struct stage *stage, struct slot slot, struct partial partial)
{
    ir_set(stage->ir, slot.value, partial.value);
    if (slot.companion)
        ir_set(stage->ir, slot.companion, partial.companion);
}
