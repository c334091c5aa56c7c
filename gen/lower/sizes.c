#include "gen/lower/sizes.h"

#include "gen/plan/integer.h"

struct ir_node *windows_along(struct ir *ir, const struct axis *axis, struct ir_node *size)
{
    if (axis->rule >= RULE_GLOBAL)
        return ir_index(ir, axis->out);
    if (axis_pads_to_same(axis))
        return ir_divide_up(ir, size, axis->stride);
    int64_t spare =
        axis->before + axis->after - axis_extent(axis) + (axis->rule == RULE_CEIL ? axis->stride - 1 : 0);
    struct ir_node *room = ir_binary_int(ir, IR_MAX, ir_plus(ir, size, spare + axis->stride), 0);
    struct ir_node *windows = ir_binary_int(ir, IR_DIV, room, axis->stride);
    if (axis->rule != RULE_CEIL)
        return windows;
    struct ir_node *last_start =
        ir_plus(ir, ir_times(ir, windows, axis->stride), -axis->stride - axis->before);
    return ir_select(ir, ir_binary(ir, IR_LT, last_start, size), windows, ir_plus(ir, windows, -1));
}

struct ir_node *pad_before(struct ir *ir, const struct axis *axis, struct ir_node *size)
{
    if (!axis_pad_varies(axis))
        return ir_index(ir, axis->before);
    struct ir_node *after_last_start = ir_binary_int(ir, IR_REM, ir_plus(ir, size, -1), axis->stride);
    struct ir_node *total =
        ir_binary_int(ir, IR_MAX, ir_sub(ir, ir_index(ir, axis_extent(axis) - 1), after_last_start), 0);
    return ir_binary_int(ir, IR_DIV, ir_plus(ir, total, axis->rule == RULE_SAME_LOWER), 2);
}

/* The product of some entries of the shape. The clamp changes nothing, but tells the builder its bounds. */
static struct ir_node *product_of(struct ir *ir, unsigned entries)
{
    struct ir_node *product = ir_index(ir, 1);
    for (int entry = 0; entries >> entry; entry++)
        if (entries >> entry & 1)
            product = ir_mul(ir, product, ir_parameter(ir, entry));
    return ir_clamp(ir, product, 1, ir_target(ir)->index_bits == 32 ? INT32_MAX : MAX_ELEMENTS);
}

struct ir_node *global_length(struct ir *ir, const struct axis *axis)
{
    return ir_named("size", product_of(ir, axis->open));
}

struct ir_node *axis_size(struct ir *ir, const struct axis *axis)
{
    if (!axis->open)
        return ir_index(ir, axis->size);
    return ir_plus(ir, ir_times(ir, global_length(ir, axis), axis->rule == RULE_GLOBAL ? axis->out : 1),
                   axis->filled_before + axis->filled_after);
}

struct ir_node *axis_out(struct ir *ir, const struct axis *axis)
{
    if (!axis->open)
        return ir_index(ir, axis->out);
    struct axis padded = axis_without_border(*axis);
    return ir_named("windows",
                    ir_binary_int(ir, IR_MAX, windows_along(ir, &padded, axis_size(ir, &padded)), 1));
}

struct ir_node *axis_before(struct ir *ir, const struct axis *axis)
{
    return axis->open ? ir_named("pad", pad_before(ir, axis, axis_size(ir, axis)))
                      : ir_index(ir, axis->before);
}

struct ir_node *pad_slack(struct ir *ir, const struct axis *axis)
{
    return ir_sub(ir, ir_index(ir, axis->before), axis_before(ir, axis));
}

struct ir_range within_border(struct ir *ir, const struct axis *axis)
{
    struct axis padded = axis_without_border(*axis);
    struct ir_node *first = axis_has_border(axis) ? axis_before(ir, &padded) : ir_index(ir, 0);
    return (struct ir_range){first, ir_add(ir, first, axis_size(ir, &padded))};
}

struct ir_node *stored_size(struct ir *ir, const struct axis *axis)
{
    struct axis padded = axis_without_border(*axis);
    return axis_size(ir, &padded);
}

struct ir_node *map_sources(struct ir *ir, const struct axis_map *map)
{
    return (map->transposed ? axis_out : axis_size)(ir, &map->axis);
}

struct ir_node *map_outputs(struct ir *ir, const struct axis_map *map)
{
    return (map->transposed ? axis_size : axis_out)(ir, &map->axis);
}

struct ir_node *side_length(struct ir *ir, const struct nest *nest, int side)
{
    if (side < AXIS_COUNT)
        return map_outputs(ir, &nest->maps[side]);
    if (side_is_open(nest, side))
        return ir_named("channels", product_of(ir, nest->problem->open_channels));
    return ir_index(ir, side == SIDE_INNER ? nest->inner : nest->outer);
}

struct ir_node *id_weight(struct ir *ir, const struct nest *nest, int axis)
{
    if (nest->ids.relative || !nest->problem->open)
        return ir_index(ir, nest->ids.weight[axis]);
    struct ir_node *weight = ir_index(ir, 1);
    for (int later = AXIS_W; later > axis; later--)
        weight = ir_mul(ir, weight, axis_size(ir, &nest->maps[later].axis));
    return weight;
}

/* What is built inside a branch stays there. So all is built once here, where every branch can find it. */
void declare_sizes(struct ir *ir, const struct nest *nest)
{
    if (!nest->problem->open)
        return;
    ir_add_parameters(ir, "input", nest->problem->rank + 2);
    for (int i = 0; i < AXIS_COUNT; i++) {
        axis_out(ir, &nest->maps[i].axis);
        pad_slack(ir, &nest->maps[i].axis);
        within_border(ir, &nest->maps[i].axis);
        id_weight(ir, nest, i);
    }
}

struct ir_node *most_window_taps(struct ir *ir, const struct nest *nest)
{
    struct ir_node *taps = ir_index(ir, 1);
    for (int i = 0; i < AXIS_COUNT; i++) {
        const struct axis *axis = &nest->maps[i].axis;
        struct axis_map windows = axis_map_of(*axis, false);
        struct ir_node *along = ir_index(ir, map_most_valid_taps(&windows));
        if (axis_window_varies(axis))
            along = axis->adaptive ? ir_plus(ir, ir_divide_up(ir, axis_size(ir, axis), axis->out), 1)
                                   : global_length(ir, axis);
        taps = ir_mul(ir, taps, along);
    }
    return taps;
}

/* As weigh_ids counts. */
struct ir_node *sizes_are_usual(struct ir *ir, const struct nest *nest)
{
    struct ir_node *ids = ir_index(ir, 0);
    for (int i = 0; i < AXIS_COUNT && nest->usual.narrow_ids; i++) {
        const struct axis *axis = &nest->maps[i].axis;
        struct ir_node *positions = ir_plus(ir, axis_size(ir, axis), nest->ids.relative ? axis->before : 0);
        ids = ir_add(ir, ids, ir_mul(ir, positions, id_weight(ir, nest, i)));
    }
    struct ir_node *taps = nest->usual.taps ? most_window_taps(ir, nest) : ir_index(ir, 0);
    return ir_named("usual", ir_binary(ir, IR_AND, ir_binary_int(ir, IR_LT, ids, NARROW_ID_LIMIT),
                                       ir_binary_int(ir, IR_LE, taps, nest->usual.taps)));
}
