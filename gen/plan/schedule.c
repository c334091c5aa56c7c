#include "gen/plan/schedule.h"

#include "gen/plan/integer.h"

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
    return (int)clamped(schedule->tile[axis], 1, nest->maps[axis].outputs);
}

struct axis_map lane_map(const struct nest *nest, const struct schedule *schedule)
{
    return schedule->mode == LANES_CHANNELS ? axis_map_of(identity_axis(nest->inner), false)
                                            : nest->maps[AXIS_W];
}

int64_t lane_group(const struct nest *nest, const struct schedule *schedule)
{
    return schedule->mode == LANES_CHANNELS ? 1 : nest->inner;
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

struct stage_plan split_plan(const struct nest *nest, const struct schedule *schedule, enum which_stage which)
{
    struct stage_plan part = {*nest, *schedule};
    part.schedule.split = false;
    part.schedule.carry = schedule->carry && which == SECOND_STAGE;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        if ((axis == AXIS_W) == (which == SECOND_STAGE))
            continue;
        const struct axis_map *map = &nest->maps[axis];
        part.nest.maps[axis] =
            axis_map_of(identity_axis(which == FIRST_STAGE ? map->sources : map->outputs), false);
        part.schedule.tile[axis] = 1;
    }
    return part;
}

int widest_lanes(const struct nest *nest, const struct target *target)
{
    return (int)larger(target->vector_bytes / ir_scalar_size(nest->scalar), 1);
}

static bool repeats(const struct axis_map *map, int64_t length)
{
    return length >= map->outputs || length % map->period == 0;
}

static const char *tile_fault(const struct nest *nest, const struct schedule *schedule)
{
    int64_t outputs = 1;
    for (int axis = 0; axis < tiled_axes(schedule); axis++) {
        if (schedule->tile[axis] != LOOPED && !repeats(&nest->maps[axis], schedule->tile[axis]))
            return "a tile is no multiple of its axis's period";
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

static const char *split_fault(const struct nest *nest, const struct schedule *schedule)
{
    if (schedule->mode != LANES_CHANNELS || nest_has_terms(nest) || nest->reduction == REDUCE_ARGMAX)
        return "only plain reductions of channels can be split";
    struct stage_plan first = split_plan(nest, schedule, FIRST_STAGE);
    struct stage_plan second = split_plan(nest, schedule, SECOND_STAGE);
    const char *fault = tile_fault(&first.nest, &first.schedule);
    return fault ? fault : tile_fault(&second.nest, &second.schedule);
}

static const char *scatter_fault(const struct nest *nest, const struct schedule *schedule)
{
    /* Sums are made in the output itself, so it must be as wide as the accumulator. */
    bool adds_exactly = nest->reduction == REDUCE_MAX_GRADIENT && dtype_size(nest->problem->dtype) >= 4;
    if (nest->reduction != REDUCE_UNPOOL && !adds_exactly)
        return "only unpooling, and max gradients in f32 and f64, can scatter";
    if (nest->ids.relative && problem_plane(nest->problem, false) > INT32_MAX)
        return "the plane is too large for a table of taps";
    return schedule->mode != LANES_CHANNELS || schedule->split ? "a scatter is cut along channels only"
                                                               : NULL;
}

static const char *strip_fault(const struct nest *nest, const struct schedule *schedule)
{
    struct axis_map map = lane_map(nest, schedule);
    int64_t group = lane_group(nest, schedule);
    int64_t strip = smaller(schedule->strip, map.outputs);
    if (schedule->mode != LANES_CHANNELS && (nest->inner_has_gaps || schedule->lanes == 1))
        return "only whole rows of vectors can be read along W";
    if (schedule->mode == LANES_TAPS) {
        const struct axis *axis = &map.axis;
        bool inside = axis->before == 0 && (axis->out - 1) * axis->stride + axis->kernel <= axis->size;
        bool plain = !map.transposed && !axis->adaptive && map.step == 1 && group == 1;
        if (!plain || !inside || axis->kernel < schedule->lanes)
            return "the windows are not runs of at least one vector";
        return strip > smaller(schedule->lanes, MAX_COLUMNS) ? "the strip is too wide" : NULL;
    }
    if (schedule->mode == LANES_CHANNELS && strip < map.outputs && strip % schedule->lanes)
        return "the strip is no whole number of vectors";
    if (nest->ids.relative && map.axis.dilation > 1)
        return "tap numbers do not repeat along a dilated row";
    if (!repeats(&map, strip))
        return "the strip is no multiple of its axis's period";
    int64_t widest = larger(strip, map_most_sources(&map, strip));
    int64_t room = (int64_t)MAX_COLUMNS * schedule->lanes / group;
    return widest > room || map.most_taps > room ? "the strip is too wide" : NULL;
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

    /* A scatter's forward pass, if it has one, runs in strips. */
    const char *fault = schedule->scatter && !nest_needs_forward(nest) ? NULL : strip_fault(nest, schedule);
    if (fault)
        return fault;
    if (schedule->scatter)
        return scatter_fault(nest, schedule);
    return schedule->split ? split_fault(nest, schedule) : tile_fault(nest, schedule);
}
