#include "gen/lower/axes.h"

#include "gen/lower/accumulation.h"
#include "gen/lower/position.h"
#include "gen/lower/shared_runs.h"

/* How far the reduction of an item has gone down the axes. `depth` counts the axes whose tap is chosen. */
struct descent {
    const struct tile_item *item;
    struct place source, output;
    int depth;
};

static struct ir_node *position_on(const struct tile_item *item, int axis)
{
    const struct stage *stage = item->stage;
    int length = tile_length(stage->nest, &stage->schedule, axis);
    return ir_plus(stage->ir, ir_times(stage->ir, item->tile[axis], length), item->offset[axis]);
}

static bool is_clear_of_end(const struct tile_item *item, int axis)
{
    return item->clear_of_end && axis == tiled_axes(&item->stage->schedule) - 1;
}

/* Along an open axis, bounds cannot tell the builder that a tile's first output is always there. */
static bool may_overhang(const struct tile_item *item, int axis)
{
    if (is_clear_of_end(item, axis))
        return false;
    return item->offset[axis] > 0 || !side_is_open(item->stage->nest, axis);
}

struct place output_place(const struct tile_item *item)
{
    const struct stage *stage = item->stage;
    struct place place = {.at[SIDE_OUTER] = item->plane};
    for (int axis = 0; axis < tiled_axes(&stage->schedule); axis++)
        place.at[axis] = may_overhang(item, axis)
                             ? ir_binary(stage->ir, IR_MIN, position_on(item, axis),
                                         ir_plus(stage->ir, side_length(stage->ir, stage->nest, axis), -1))
                             : position_on(item, axis);
    return place;
}

struct ir_node *output_is_inside(const struct tile_item *item)
{
    const struct stage *stage = item->stage;
    struct ir *ir = stage->ir;
    struct ir_node *inside = NULL;
    for (int axis = 0; axis < tiled_axes(&stage->schedule); axis++) {
        struct ir_node *position = may_overhang(item, axis) ? position_on(item, axis) : ir_index(ir, 0);
        struct ir_node *here = ir_binary(ir, IR_LT, position, side_length(ir, stage->nest, axis));
        inside = inside ? ir_binary(ir, IR_AND, inside, here) : here;
    }
    return inside;
}

static int axis_at(const struct descent *descent)
{
    return reduced_axis(&descent->item->stage->schedule, descent->depth);
}

/* Whether a tap in the padding may read the element at the edge instead, which saves masking it. That element
 * must be a tap of the same window, and one that may count twice, as in a max. */
static bool repeats_edges(const struct stage *stage, int axis)
{
    return stage->reduction->idempotent && stage->nest->maps[axis].step == 1;
}

/* Whether taps meet in scan order, so that a tie needs no look at their ids. A carried axis is reduced last,
 * which is out of order if an axis before it has several taps. */
static bool is_in_order(const struct descent *descent)
{
    const struct stage *stage = descent->item->stage;
    int axis = axis_at(descent);
    for (int earlier = 0; stage->schedule.carry && descent->depth == 0 && earlier < axis; earlier++)
        if (stage->nest->maps[earlier].most_taps > 1)
            return false;
    return repeats_edges(stage, axis);
}

static void reduce_axis(const struct descent *descent, struct columns *columns);

static void descend(struct descent descent, struct ir_node *position, struct columns *columns)
{
    descent.source.at[axis_at(&descent)] = position;
    descent.depth++;
    const struct tile_item *item = descent.item;
    if (descent.depth < tiled_axes(&item->stage->schedule))
        reduce_axis(&descent, columns);
    else
        strip_read(item->stage, item->strip, &descent.source, &descent.output, columns);
}

/* What is known of a tile's tap and the end of its axis. On a fixed axis, the builder's bounds tell that. */
enum tap_bound {
    TAP_INSIDE,
    TAP_MAY_BE_UNUSED, /* it is beyond the end only for outputs that are too */
    TAP_MAY_BE_PADDING,
};

static enum tap_bound bound_of_tap(const struct stage *stage, int axis, int64_t tap)
{
    const struct axis_map *map = &stage->nest->maps[axis];
    if (!map->axis.open || map->transposed)
        return TAP_MAY_BE_PADDING;
    struct range first_window = map_reach(map, (struct range){0, 1});
    if (tap < first_window.end - axis_most_overhang(&map->axis))
        return TAP_INSIDE;
    return axis_most_overhang(&map->axis) ? TAP_MAY_BE_PADDING : TAP_MAY_BE_UNUSED;
}

/* A fixed kernel for a small plane leaves out the rows of a wide pad. In an open one, a branch does. */
static bool skips_padding(const struct descent *descent)
{
    enum { WIDE_PAD = 4 };
    const struct tile_item *item = descent->item;
    const struct stage *stage = item->stage;
    const struct axis *axis = &stage->nest->maps[axis_at(descent)].axis;
    return descent->depth == 0 && item->known && item->strip->read.first && !item->clear_of_end &&
           axis->open && axis->after >= WIDE_PAD && stage->schedule.mode == LANES_ROW &&
           !nest_has_companions(stage->nest);
}

static void compute_if_valid(const struct descent *descent, struct ir_node *position, struct columns *columns)
{
    const struct stage *stage = descent->item->stage;
    struct ir *ir = stage->ir;
    struct slot slots[MAX_COLUMNS];
    strip_identity(stage, descent->item->strip, columns);
    int count = columns->count;
    for (int i = 0; i < count; i++)
        slots[i] = slot_declare(stage, "tap", columns->at[i]);
    ir_begin_if(ir, is_source(ir, &stage->nest->maps[axis_at(descent)], position));
    descend(*descent, position, columns);
    for (int i = 0; i < count; i++)
        slot_set(stage, slots[i], columns->at[i]);
    ir_end(ir);
    for (int i = 0; i < count; i++)
        columns->at[i] = slot_get(stage, slots[i]);
}

static void compute_tap(const struct descent *descent, int64_t tap, struct columns *columns)
{
    const struct tile_item *item = descent->item;
    const struct stage *stage = item->stage;
    struct ir *ir = stage->ir;
    int axis = axis_at(descent);
    const struct axis_map *map = &stage->nest->maps[axis];
    int64_t advance = map_advance(map, tile_length(stage->nest, &stage->schedule, axis));
    struct ir_node *position = tap_position(ir, map, ir_times(ir, item->tile[axis], advance), tap);
    struct ir_node *sources = map_sources(ir, map);
    if (skips_padding(descent)) {
        compute_if_valid(descent, position, columns);
        return;
    }
    struct ir_node *nearest = ir_binary_int(ir, IR_MAX, position, 0);
    enum tap_bound bound = is_clear_of_end(item, axis) ? TAP_INSIDE : bound_of_tap(stage, axis, tap);
    if (bound != TAP_INSIDE)
        nearest = ir_binary(ir, IR_MIN, nearest, ir_plus(ir, sources, -1));
    if (nearest != position)
        ir_named("held_at_border", nearest);
    descend(*descent, nearest, columns);
    if (repeats_edges(stage, axis))
        return;

    struct ir_node *valid = ir_binary(ir, IR_LE, ir_index(ir, 0), position);
    if (bound == TAP_MAY_BE_PADDING)
        valid = ir_binary(ir, IR_AND, valid, ir_binary(ir, IR_LT, position, sources));
    for (int i = 0; i < columns->count; i++)
        columns->at[i] = keep_where(stage, ir_named("not_padding", valid), columns->at[i]);
}

static void read_tap(const void *context, int64_t tap, struct columns *columns)
{
    const struct descent *descent = context;
    const struct tile_item *item = descent->item;
    if (descent->depth > 0 || !item->known) {
        compute_tap(descent, tap, columns);
        return;
    }
    struct columns **known = &item->known[tap - item->first_tap];
    if (!*known) {
        *known = ir_allocate(item->stage->ir, 1, sizeof **known);
        compute_tap(descent, tap, *known);
    }
    *columns = **known;
}

static void reduce_unrolled(const struct descent *descent, struct columns *columns)
{
    const struct tile_item *item = descent->item;
    const struct stage *stage = item->stage;
    int axis = axis_at(descent);
    const struct axis_map *map = &stage->nest->maps[axis];
    bool only_tile = stage->schedule.tile[axis] >= map->outputs && !map->axis.open;
    struct taps taps =
        only_tile ? map_valid_taps(map, item->offset[axis]) : map_taps(map, item->offset[axis]);
    if (taps.count == 0) {
        strip_identity(stage, item->strip, columns);
        return;
    }
    reduce_shared_run(&(struct tap_reader){stage, map, is_in_order(descent), read_tap, descent}, taps,
                      columns);
}

static void reduce_looped(const struct descent *descent, struct columns *columns)
{
    const struct stage *stage = descent->item->stage;
    struct ir *ir = stage->ir;
    int axis = axis_at(descent);
    const struct axis_map *map = &stage->nest->maps[axis];
    struct ir_taps taps = valid_taps(ir, map, descent->output.at[axis]);
    if (stage->sources) {
        struct ir_range taken = tap_range(stage, axis, descent->output.at[axis]);
        taps = (struct ir_taps){taken.first,
                                ir_binary_int(ir, IR_DIV, ir_sub(ir, taken.end, taken.first), map->step)};
    }
    if (taps.count == ir_index(ir, 1)) {
        descend(*descent, taps.first, columns);
        return;
    }

    ir_named("first_tap", taps.first);
    ir_named("valid_taps", taps.count);
    strip_identity(stage, descent->item->strip, columns);
    struct accumulation loop;
    struct ir_node *tap =
        accumulation_begin(&loop, stage, columns->count, "tap", taps.count, map_most_valid_taps(map));
    descend(*descent, ir_add(ir, taps.first, ir_times(ir, tap, map->step)), columns);
    accumulation_end(&loop, columns->at);
}

static void reduce_axis(const struct descent *descent, struct columns *columns)
{
    if (descent->item->stage->schedule.tile[axis_at(descent)] == LOOPED)
        reduce_looped(descent, columns);
    else
        reduce_unrolled(descent, columns);
}

static struct descent begin(const struct tile_item *item)
{
    return (struct descent){.item = item, .source.at[SIDE_OUTER] = item->plane, .output = output_place(item)};
}

void reduce_axes(const struct tile_item *item, struct columns *columns)
{
    struct descent descent = begin(item);
    reduce_axis(&descent, columns);
}

void reduce_tap(const struct tile_item *item, int64_t tap, struct columns *columns)
{
    struct descent descent = begin(item);
    read_tap(&descent, tap, columns);
}
