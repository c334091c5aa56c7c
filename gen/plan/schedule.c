#include "gen/plan/schedule.h"

#include "gen/plan/integer.h"
#include "gen/plan/staging.h"
#include "gen/plan/typical.h"

/* Enough work to hide the cost of finding a unit, and little enough to share a small layer among threads. */
enum { USUAL_UNIT_KIB = 32 };

/* Up to this many blocks in a window, shuffling each into place is cheaper than another level. */
enum { MOST_UNDOUBLED_BLOCKS = 5 };

struct schedule general_schedule(int lanes)
{
    return (struct schedule){
        .mode = LANES_CHANNELS, .lanes = lanes, .strip = lanes, .unit_kib = USUAL_UNIT_KIB};
}

int tiled_axes(const struct schedule *schedule)
{
    return schedule->mode == LANES_CHANNELS ? AXIS_COUNT : AXIS_W;
}

int reduced_axis(const struct schedule *schedule, int depth)
{
    int count = tiled_axes(schedule);
    return schedule->carry ? (depth + count - 1) % count : depth;
}

int tile_length(const struct nest *nest, const struct schedule *schedule, int axis)
{
    return schedule->split ? 1 : (int)clamped(schedule->tile[axis], 1, nest->maps[axis].outputs);
}

bool has_open_planes(const struct nest *nest, const struct schedule *schedule)
{
    const struct axis *axis = &nest->maps[AXIS_W].axis;
    return schedule->mode == LANES_TAPS && axis->open && axis->rule == RULE_GLOBAL && schedule->strip > 1 &&
           axis->out > 1;
}

bool has_lone_windows(const struct nest *nest, const struct schedule *schedule)
{
    const struct axis *axis = &nest->maps[AXIS_W].axis;
    if (axis->open)
        return schedule->mode == LANES_TAPS && !has_open_planes(nest, schedule);
    bool inside = axis->before == 0 && !axis_has_border(axis) &&
                  (axis->out - 1) * axis->stride + axis->kernel <= axis->size;
    return schedule->mode == LANES_TAPS && (!inside || axis->adaptive || nest->inner > 1);
}

int64_t lone_window_chunk(const struct nest *nest, const struct schedule *schedule)
{
    enum { LEAST_CHUNKS = 8 };
    const struct axis_map *map = &nest->maps[AXIS_W];
    int64_t taps = axis_window_varies(&map->axis) ? typical_length(nest, AXIS_W, false) / map->axis.out
                                                  : map_most_valid_taps(map);
    int64_t chunk = schedule->lanes / common_divisor(nest->inner, schedule->lanes);
    while (chunk * nest->inner * 2 <= (int64_t)BUSY_VECTORS * schedule->lanes && chunk * LEAST_CHUNKS <= taps)
        chunk *= 2;
    return chunk;
}

bool is_countable_row(const struct axis *axis)
{
    if (axis_window_varies(axis))
        return true;
    /* Along an open row, only how far a window reaches into the padding is counted in lanes. */
    int64_t positions =
        axis->open ? MAX_COLUMNS * IR_MAX_LANES * axis->stride : larger(axis->size, axis->out);
    int64_t padded = positions + axis->before + axis->after;
    return padded + axis->stride + (axis->kernel - 1) * axis->dilation <= LONGEST_COUNTED_ROW;
}

struct schedule without_scatter(const struct schedule *schedule)
{
    struct schedule forward = *schedule;
    forward.scatter = false;
    return forward;
}

struct axis_map lane_map(const struct nest *nest, const struct schedule *schedule)
{
    if (has_lone_windows(nest, schedule) || has_open_planes(nest, schedule) ||
        loops_along_row(nest, schedule))
        return axis_map_of(identity_axis(nest->maps[AXIS_W].outputs), false);
    return schedule->mode == LANES_CHANNELS ? axis_map_of(identity_axis(nest->inner), false)
                                            : nest->maps[AXIS_W];
}

int64_t lane_group(const struct nest *nest, const struct schedule *schedule)
{
    return schedule->mode == LANES_CHANNELS ? 1 : nest->inner;
}

bool has_open_strips(const struct nest *nest, const struct schedule *schedule)
{
    return side_is_open(nest, schedule->mode == LANES_CHANNELS ? SIDE_INNER : AXIS_W);
}

/* One vector of outputs. With masks it may as well be a few less, if that saves a vector of sources. */
int64_t edge_strip(const struct nest *nest, const struct target *target, const struct schedule *schedule)
{
    struct axis_map map = lane_map(nest, schedule);
    int64_t group = lane_group(nest, schedule), lanes = schedule->lanes;
    int64_t full = larger(lanes / group / map.period, 1) * map.period;
    int64_t vectors = divide_up(map_most_sources(&map, full) * group, lanes);
    for (int64_t less = full - map.period; target->masked_memory && 4 * less >= 3 * full; less -= map.period)
        if (divide_up(map_most_sources(&map, less) * group, lanes) < vectors && schedule->strip != full)
            return smaller(less, schedule->strip);
    return smaller(full, schedule->strip);
}

bool loops_along_row(const struct nest *nest, const struct schedule *schedule)
{
    const struct axis_map *map = &nest->maps[AXIS_W];
    return schedule->mode == LANES_ROW && map->transposed && map->axis.open && map->axis.adaptive;
}

/* Blocks first grow by the factors of the stride, which thins the row out, and then by doubling. */
int block_levels(const struct nest *nest, struct block_level levels[MAX_BLOCK_LEVELS])
{
    const struct axis_map *map = &nest->maps[AXIS_W];
    int count = 0;
    levels[count++] = (struct block_level){1, 1};
    if (map->period > 1 || map->step > 1 || map->advance == 0 || nest_has_terms(nest))
        return count;

    int64_t block = 1;
    for (int64_t factor = 2; block * factor <= map->most_taps;) {
        if (map->advance / block % factor) {
            factor++;
            continue;
        }
        block *= factor;
        levels[count++] = (struct block_level){block, block};
    }
    int64_t step = block;
    bool worth_doubling = map->advance == step && map->most_taps > MOST_UNDOUBLED_BLOCKS * step;
    /* A doubled block pays only while the window holds it and one more. */
    for (; worth_doubling && 3 * block <= map->most_taps; block *= 2)
        levels[count++] = (struct block_level){2 * block, step};
    return count;
}

int widest_lanes(const struct nest *nest, const struct target *target)
{
    return (int)larger(target->vector_bytes / ir_scalar_size(nest->scalar), 1);
}

static bool repeats(const struct axis_map *map, int64_t length)
{
    return length >= map->outputs || length % map->period == 0;
}

/* Whether each output of a tile has the same taps at any size, or all of them are shifted alike. */
static bool has_fixed_pattern(const struct axis_map *map)
{
    if (axis_window_varies(&map->axis))
        return map->transposed && !map->axis.adaptive;
    return !map->transposed || !axis_pad_varies(&map->axis);
}

static const char *open_row_fault(const struct nest *nest, const struct schedule *schedule)
{
    const struct axis_map *map = &nest->maps[AXIS_W];
    if (loops_along_row(nest, schedule))
        return nest->inner > 1 || schedule->strip != schedule->lanes
                   ? "the strip is not one vector of a plane"
                   : NULL;
    if (axis_window_varies(&map->axis) && !map->transposed)
        return "the windows of a row depend on an open size";
    if (!schedule->split && schedule->strip % map->period)
        return "the strip is no multiple of its axis's period";
    return is_countable_row(&map->axis) ? NULL : "the windows are too long";
}

static const char *tile_fault(const struct nest *nest, const struct schedule *schedule)
{
    int64_t outputs = 1;
    for (int axis = 0; axis < tiled_axes(schedule); axis++) {
        if (schedule->tile[axis] != LOOPED && !repeats(&nest->maps[axis], schedule->tile[axis]))
            return "a tile is no multiple of its axis's period";
        if (schedule->tile[axis] != LOOPED && !has_fixed_pattern(&nest->maps[axis]))
            return "a tile needs taps that do not depend on an open size";
        outputs *= tile_length(nest, schedule, axis);
        if (outputs > MAX_TILE_OUTPUTS)
            return "the tile is too large";
    }
    if (!schedule->carry)
        return NULL;

    int slide = tiled_axes(schedule) - 1;
    if (nest_has_terms(nest) || schedule->tile[slide] == LOOPED ||
        schedule->tile[slide] >= nest->maps[slide].outputs)
        return "there is nothing to carry";
    struct range reach = map_reach(&nest->maps[slide], (struct range){0, schedule->tile[slide]});
    return reach.end - reach.first > MAX_CARRY_REACH ? "there is too much to carry" : NULL;
}

static const char *taps_fault(const struct nest *nest, const struct schedule *schedule)
{
    const struct axis_map *map = &nest->maps[AXIS_W];
    bool lone = has_lone_windows(nest, schedule);
    int64_t chunk = lone ? lone_window_chunk(nest, schedule) : schedule->lanes;
    if (map->transposed || map->step > 1 || nest->inner > schedule->lanes ||
        (lone ? map->sources : map->most_taps) < chunk)
        return "the windows are not runs of at least one vector";
    if (nest_divisors_vary(nest, AXIS_W) && !is_countable_row(&map->axis))
        return "the row is too long";
    int64_t widest = lone ? 1 : smaller(schedule->lanes, MAX_COLUMNS);
    int64_t strip = map_has_open_outputs(map) ? schedule->strip : smaller(schedule->strip, map->outputs);
    return strip > widest || chunk * nest->inner > (int64_t)MAX_COLUMNS * schedule->lanes
               ? "the strip is too wide"
               : NULL;
}

static const char *strip_fault(const struct nest *nest, const struct schedule *schedule)
{
    struct axis_map map = lane_map(nest, schedule);
    int64_t strip = smaller(schedule->strip, map.outputs);
    int64_t room = (int64_t)MAX_COLUMNS * schedule->lanes / lane_group(nest, schedule);
    if (schedule->mode != LANES_CHANNELS &&
        (nest->inner_has_gaps || side_is_open(nest, SIDE_INNER) || schedule->lanes == 1))
        return "only whole rows of vectors can be read along W";
    if (schedule->mode == LANES_TAPS)
        return taps_fault(nest, schedule);
    if (schedule->mode == LANES_ROW && nest->maps[AXIS_W].axis.open && open_row_fault(nest, schedule))
        return open_row_fault(nest, schedule);
    if (schedule->mode == LANES_CHANNELS && strip < map.outputs && strip % schedule->lanes)
        return "the strip is no whole number of vectors";
    if (nest->ids.relative && map.axis.dilation > 1)
        return "tap numbers do not repeat along a dilated row";
    if (schedule->split)
        return smaller(schedule->strip, larger(map.sources, map.outputs)) > room ? "the strip is too wide"
                                                                                 : NULL;
    if (!repeats(&map, strip))
        return "the strip is no multiple of its axis's period";
    int64_t widest = larger(strip, map_most_sources(&map, strip));
    return widest > room || map.most_taps > room ? "the strip is too wide" : NULL;
}

static const char *flat_fault(const struct nest *nest, const struct schedule *schedule)
{
    if (schedule->mode != LANES_ROW || schedule->split || schedule->scatter || nest_has_terms(nest) ||
        nest->reduction == REDUCE_SLOPE)
        return "only plain reductions along rows can be flat";
    if (nest->problem->open || nest->problem->border || nest->inner_has_gaps || schedule->lanes == 1)
        return "flat planes are vectors of a fixed size, without gaps or borders";
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const struct axis_map *map = &nest->maps[axis];
        if (map->axis.adaptive || map->outputs != map->sources || map->axis.stride > 1 ||
            map->most_taps > MAX_COLUMNS)
            return "flat planes need short windows, one at each position";
    }
    if (nest->outer % schedule->flat ||
        (nest->reduction == REDUCE_ARGMAX && (schedule->flat > 1 || nest->ids.relative)))
        return "the planes cannot be joined";
    int64_t elements = saturating_product(schedule->flat, nest_plane_outputs(nest));
    return elements > (int64_t)MAX_FLAT_VECTORS * schedule->lanes ? "the planes are too large to unroll"
                                                                  : NULL;
}

static const char *walk_fault(const struct nest *nest, const struct schedule *schedule)
{
    const char *fault = strip_fault(nest, schedule);
    if (fault)
        return fault;
    return schedule->split ? staging_fault(nest, schedule) : tile_fault(nest, schedule);
}

static const char *scatter_fault(const struct nest *nest, const struct schedule *schedule)
{
    if (!nest_has_terms(nest))
        return "only unpooling, and the gradients of max and lp, can scatter";
    if (nest->ids.relative && nest_windows_vary(nest))
        return "a table of taps needs windows of a fixed size";
    if (nest->ids.relative && !nest->usual.narrow_ids && problem_plane(nest->problem, false) > INT32_MAX)
        return "the plane is too large for a table of taps";
    if (!nest_needs_forward(nest))
        return schedule->mode != LANES_CHANNELS || schedule->split ? "a scatter is cut along channels only"
                                                                   : NULL;
    struct nest forward = nest_forward(nest), slopes = nest_slopes(nest);
    const char *fault = walk_fault(&forward, schedule);
    if (fault || nest->reduction == REDUCE_MAX_GRADIENT)
        return fault;
    return schedule->split ? walk_fault(&slopes, schedule) : "lp's gradient scatters only through a split";
}

const char *schedule_fault(const struct nest *nest, const struct target *target,
                           const struct schedule *schedule)
{
    if (schedule->lanes < 1 || schedule->lanes > widest_lanes(nest, target) ||
        schedule->lanes != power_of_two_below(schedule->lanes))
        return "the target has no such vector";
    if (schedule->strip < 1 || schedule->unit_kib < 1)
        return "a strip or a work unit is empty";
    if (schedule->stream && (!target->streaming_stores || schedule->scatter))
        return "stores cannot bypass the caches here";
    if (schedule->flat)
        return flat_fault(nest, schedule);
    return schedule->scatter ? scatter_fault(nest, schedule) : walk_fault(nest, schedule);
}
