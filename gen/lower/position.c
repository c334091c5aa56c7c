#include "gen/lower/position.h"

#include "gen/lower/ranges.h"

static struct ir_node *quotient(struct ir *ir, struct ir_node *a, int64_t b)
{
    return ir_binary_int(ir, IR_DIV, a, b);
}

static struct ir_node *residue(struct ir *ir, struct ir_node *a, int64_t b)
{
    return ir_binary_int(ir, IR_REM, a, b);
}

struct ir_node *window_start(struct ir *ir, const struct axis *axis, struct ir_node *window)
{
    return ir_sub(ir, ir_times(ir, window, axis->stride), axis_before(ir, axis));
}

struct ir_node *tap_position(struct ir *ir, const struct axis_map *map, struct ir_node *start, int64_t tap)
{
    struct ir_node *position = ir_plus(ir, start, tap);
    return map->transposed ? position : ir_add(ir, position, pad_slack(ir, &map->axis));
}

struct ir_node *is_source(struct ir *ir, const struct axis_map *map, struct ir_node *position)
{
    return ir_binary(ir, IR_AND, ir_binary(ir, IR_LE, ir_index(ir, 0), position),
                     ir_binary(ir, IR_LT, position, map_sources(ir, map)));
}

struct ir_taps window_taps(struct ir *ir, const struct axis *axis, struct ir_node *window,
                           struct ir_range bounds)
{
    struct ir_node *start = window_start(ir, axis, window);
    struct ir_node *lead = at_least_zero(ir, ir_sub(ir, bounds.first, start));
    ir_named("in_padding", lead);
    struct ir_node *room = ir_sub(ir, bounds.end, start);
    struct ir_node *skipped = ir_divide_up(ir, lead, axis->dilation);
    struct ir_node *end = ir_binary_int(ir, IR_MIN, ir_divide_up(ir, room, axis->dilation), axis->kernel);
    return (struct ir_taps){ir_add(ir, start, ir_times(ir, skipped, axis->dilation)),
                            ir_sub(ir, end, skipped)};
}

/* As sources_between, for windows whose length is open: global and adaptive ones. */
static struct ir_range open_sources_between(struct ir *ir, const struct axis_map *map, struct ir_node *first,
                                            struct ir_node *last)
{
    struct ir_node *end = ir_plus(ir, last, 1);
    if (!map->axis.adaptive && map->transposed)
        return range_below(ir, 1);
    if (axis_is_whole(&map->axis))
        return range_up_to(ir, map_sources(ir, map));
    if (!map->axis.adaptive)
        return (struct ir_range){ir_mul(ir, first, global_length(ir, &map->axis)),
                                 ir_mul(ir, end, global_length(ir, &map->axis))};
    struct ir_node *sources = map_sources(ir, map), *outputs = map_outputs(ir, map);
    return (struct ir_range){ir_binary(ir, IR_DIV, ir_mul(ir, first, sources), outputs),
                             ir_quotient_up(ir, ir_mul(ir, end, sources), outputs)};
}

/* From the first source that may be a tap of `first` to the last that may be one of `last`. */
static struct ir_range sources_between(struct ir *ir, const struct axis_map *map, struct ir_node *first,
                                       struct ir_node *last)
{
    const struct axis *axis = &map->axis;
    if (axis_window_varies(axis))
        return open_sources_between(ir, map, first, last);
    if (axis->adaptive)
        return (struct ir_range){
            quotient(ir, ir_times(ir, first, map->advance), map->period),
            ir_divide_up(ir, ir_times(ir, ir_plus(ir, last, 1), map->advance), map->period)};
    int64_t reach = (axis->kernel - 1) * axis->dilation;
    if (!map->transposed) {
        struct ir_node *end = ir_plus(ir, window_start(ir, axis, last), reach + 1);
        return (struct ir_range){at_least_zero(ir, window_start(ir, axis, first)),
                                 ir_binary(ir, IR_MIN, end, axis_size(ir, axis))};
    }
    struct ir_node *earliest = ir_add(ir, first, ir_plus(ir, axis_before(ir, axis), -reach));
    struct ir_node *latest = quotient(ir, ir_add(ir, last, axis_before(ir, axis)), axis->stride);
    return (struct ir_range){ir_divide_up(ir, at_least_zero(ir, earliest), axis->stride),
                             ir_binary(ir, IR_MIN, ir_plus(ir, latest, 1), axis_out(ir, axis))};
}

struct ir_taps valid_taps(struct ir *ir, const struct axis_map *map, struct ir_node *output)
{
    const struct axis *axis = &map->axis;
    if (!axis->adaptive && !axis_window_varies(axis) && !map->transposed)
        return window_taps(ir, axis, output, range_up_to(ir, axis_size(ir, axis)));
    struct ir_range near = sources_between(ir, map, output, output);
    if (axis->dilation == 1)
        return (struct ir_taps){near.first, ir_sub(ir, near.end, near.first)};

    /* With a dilation, a window can lie across a position and have no tap on it. Those that have one are
     * `step` apart, and the first is found by solving a congruence, as windows_holding does for a constant.
     */
    int64_t common = axis->dilation / map->step;
    struct ir_node *padded = ir_add(ir, output, axis_before(ir, axis));
    struct ir_node *phase = ir_times(ir, residue(ir, quotient(ir, padded, common), map->step), map->inverse);
    struct ir_node *gap = ir_sub(ir, ir_plus(ir, phase, map->step), residue(ir, near.first, map->step));
    struct ir_node *first = ir_add(ir, near.first, residue(ir, gap, map->step));
    struct ir_node *count = ir_divide_up(ir, at_least_zero(ir, ir_sub(ir, near.end, first)), map->step);
    struct ir_node *on_grid = ir_binary_int(ir, IR_EQ, residue(ir, padded, common), 0);
    return (struct ir_taps){first, ir_select(ir, on_grid, count, ir_index(ir, 0))};
}

struct ir_range sources_reached(struct ir *ir, const struct axis_map *map, struct ir_range outputs)
{
    struct ir_range near = sources_between(ir, map, outputs.first, ir_plus(ir, outputs.end, -1));
    struct ir_node *first = ir_binary(ir, IR_MIN, near.first, ir_plus(ir, map_sources(ir, map), -1));
    return (struct ir_range){first, ir_binary(ir, IR_MAX, near.end, ir_plus(ir, first, 1))};
}

/* The first position from `bound` on that is a whole number of steps from `tap`. */
static struct ir_node *next_in_step(struct ir *ir, struct ir_node *bound, struct ir_node *tap, int64_t step)
{
    struct ir_node *gap = ir_sub(ir, ir_plus(ir, residue(ir, tap, step), step), residue(ir, bound, step));
    return ir_add(ir, bound, residue(ir, gap, step));
}

struct ir_range taken_sources(const struct stage *stage, int axis)
{
    return stage->sources ? stage->sources->sides[axis]
                          : range_up_to(stage->ir, map_sources(stage->ir, &stage->nest->maps[axis]));
}

struct ir_range tap_range(const struct stage *stage, int axis, struct ir_node *output)
{
    struct ir *ir = stage->ir;
    const struct axis_map *map = &stage->nest->maps[axis];
    struct ir_range taps = sources_between(ir, map, output, output);
    if (map->axis.dilation > 1) {
        struct ir_taps valid = valid_taps(ir, map, output);
        taps = (struct ir_range){valid.first, ir_add(ir, valid.first, ir_times(ir, valid.count, map->step))};
    }
    if (!stage->sources && !map->transposed)
        return taps;
    struct ir_range taken = taken_sources(stage, axis);
    struct ir_node *low = next_in_step(ir, taken.first, taps.first, map->step);
    struct ir_node *high = next_in_step(ir, taken.end, taps.first, map->step);
    return (struct ir_range){ir_binary(ir, IR_MIN, ir_binary(ir, IR_MAX, taps.first, low), high),
                             ir_binary(ir, IR_MIN, ir_binary(ir, IR_MAX, taps.end, low), high)};
}

struct ir_range sources_within(const struct stage *stage, int axis, struct ir_range outputs)
{
    struct ir_range reached = sources_reached(stage->ir, &stage->nest->maps[axis], outputs);
    return stage->sources ? range_overlap(stage->ir, reached, stage->sources->sides[axis]) : reached;
}

struct ir_node *lanes_between(const struct stage *stage, struct ir_node *first, struct ir_node *end)
{
    return ir_lanes_between(stage->ir, id_type(stage), (struct ir_range){first, end});
}

int64_t lane_element(const struct place *place, int lane)
{
    int element = place->parity == ALL_ELEMENTS ? lane : 2 * lane + (place->parity == ODD_ELEMENTS);
    return ir_lane_int(place->at[SIDE_INNER], 0) + smaller(element, place->count - 1);
}

int64_t lane_position(const struct stage *stage, const struct place *place, int lane)
{
    return lane_element(place, lane) / stage->nest->inner;
}

/* The id of the positions place * stride + before on each axis. */
static struct ir_node *id_at(const struct stage *stage, const struct place *place, bool of_windows)
{
    struct ir *ir = stage->ir;
    const struct nest *nest = stage->nest;
    struct ir_node *id = ir_index(ir, 0);
    for (int i = 0; i < AXIS_COUNT; i++) {
        const struct axis *axis = &nest->maps[i].axis;
        struct ir_node *position = place->at[i];
        if (nest->ids.relative) {
            position = of_windows ? ir_times(ir, position, axis->stride)
                                  : ir_add(ir, position, axis_before(ir, axis));
            position = quotient(ir, position, axis->dilation);
        }
        id = ir_add(ir, id, ir_mul(ir, position, id_weight(ir, nest, i)));
    }

    /* splat(i + 3) + {0, 1, ...} is built as splat(i) + {3, 4, ...}, so all taps of a tile share one splat.
     */
    struct ir_type type = id_type(stage);
    int64_t shared = 0;
    id = ir_split_constant(ir, id, &shared);
    int64_t lane_stride = of_windows ? nest->maps[AXIS_W].axis.stride : 1;
    int64_t offsets[IR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++)
        offsets[lane] = shared + (place->along_row ? lane_position(stage, place, lane) * lane_stride : 0);
    struct ir_node *base = ir_splat(ir, ir_convert(ir, type.scalar, id), type.lanes);
    return ir_named("tap_id", ir_add(ir, base, ir_ints(ir, type, offsets)));
}

struct ir_node *tap_id(const struct stage *stage, const struct place *taps)
{
    return id_at(stage, taps, false);
}

struct ir_node *window_id(const struct stage *stage, const struct place *windows)
{
    return stage->nest->ids.relative ? id_at(stage, windows, true) : ir_int(stage->ir, id_type(stage), 0);
}
