#include "gen/plan/guess.h"

#include "gen/plan/integer.h"

#include <math.h>

enum { RESERVED_REGISTERS = 4, LOOP_INSTRUCTIONS = 4 };

/* What a tile takes along one axis, for one position of the others. */
struct axis_work {
    double outputs;
    double taps;     /* that the tile reads */
    double combines; /* that it makes */
    double held;     /* taps that wait in registers for a later output */
};

static struct axis_work work_along(const struct nest *nest, const struct schedule *schedule, int axis)
{
    const struct axis_map *map = &nest->maps[axis];
    double outputs = tile_length(nest, schedule, axis);
    double terms = (double)map->most_taps;
    if (map->transposed && !map->axis.adaptive && map->sources > 1)
        terms = (double)map->axis.kernel / (double)map->axis.stride;
    if (schedule->tile[axis] == LOOPED)
        return (struct axis_work){1, fmin(terms, (double)map->sources), terms, 0};

    double overlap = (double)map_overlap(map);
    double advance = outputs / (double)map->period * (double)map->advance;
    struct axis_work along = {outputs,
                              fmin(fmin(fmax(advance, 1) + overlap, (double)map->sources), terms * outputs),
                              outputs * fmax(terms - 1, 0), 0};
    /* Overlapping windows share parts, as in a segment tree. */
    if (outputs > 1 && overlap > 1 && map->step == 1 && !nest_has_terms(nest))
        along.combines = fmin(along.combines, along.taps - 2 + outputs * (2 - 3 / overlap));
    if (outputs > 1)
        along.held = fmin(overlap, along.taps);
    if (schedule->carry && axis == tiled_axes(schedule) - 1) {
        along.held = overlap;
        along.taps = fmin(along.taps, advance * (1 + overlap / (double)map->sources));
    }
    return along;
}

/* The combinations, each after a shuffle, that turn one row's vectors of sources into those of outputs. */
static double row_steps(const struct nest *nest, const struct schedule *schedule, double sources,
                        double outputs)
{
    double taps = (double)nest->maps[AXIS_W].most_taps;
    if (schedule->mode == LANES_CHANNELS)
        return 0;
    if (schedule->mode == LANES_TAPS)
        return schedule->strip + log2(schedule->lanes);
    struct block_level levels[MAX_BLOCK_LEVELS];
    return block_levels(nest, levels) > 1 ? (sources + outputs) / 2 * log2(taps)
                                          : fmax(sources, outputs) * taps;
}

/* For one tile of a strip of this length. */
static struct guess strip_guess(const struct nest *nest, const struct target *target,
                                const struct schedule *schedule, int64_t strip)
{
    struct axis_map map = schedule->mode == LANES_TAPS ? nest->maps[AXIS_W] : lane_map(nest, schedule);
    int64_t group = lane_group(nest, schedule);
    double sources = (double)divide_up(map_most_sources(&map, strip) * group, schedule->lanes);
    double outputs = (double)divide_up(strip * group, schedule->lanes);
    bool lanes_first = schedule->lanes_first || nest_has_terms(nest);
    double columns = schedule->mode == LANES_TAPS ? (double)strip : lanes_first ? outputs : sources;
    double parts = nest_needs_companions(nest) || nest_has_terms(nest) ? 2 : 1;

    /* From the outermost axis in: each works on every tap of those outside it and every output of those
     * inside. */
    double output_rows = 1;
    for (int axis = 0; axis < tiled_axes(schedule); axis++)
        output_rows *= tile_length(nest, schedule, axis);
    double inside = output_rows, source_rows = 1, turns = 1, combines = 0, registers = 0;
    for (int depth = 0; depth < tiled_axes(schedule); depth++) {
        int axis = reduced_axis(schedule, depth);
        struct axis_work along = work_along(nest, schedule, axis);
        bool looped = schedule->tile[axis] == LOOPED, carried = depth == 0 && schedule->carry;
        inside /= along.outputs;
        combines += source_rows * along.combines * inside * columns;
        registers += parts * inside * (looped ? columns : along.held * (carried ? columns : 1));
        source_rows *= along.taps;
        turns *= looped ? along.taps : 1;
    }
    double steps = (lanes_first ? source_rows : output_rows) * row_steps(nest, schedule, sources, outputs);
    double operations = (combines + steps) * parts * parts + steps * parts * (target->cheap_permutes ? 1 : 2);
    double lacking = fmax(registers + RESERVED_REGISTERS - target->vector_registers, 0);
    operations *= 1 + lacking / (registers + 1);
    double work = operations + 2 * parts * (source_rows * sources + output_rows * outputs);
    return (struct guess){(work + LOOP_INSTRUCTIONS * turns) / output_rows,
                          schedule->mode == LANES_TAPS ? fmin(work / turns, 100 * columns) : work / turns};
}

struct guess guess_work(const struct nest *nest, const struct target *target, const struct schedule *schedule)
{
    struct axis_map map = lane_map(nest, schedule);
    int64_t strip = smaller(schedule->strip, map.outputs);
    int64_t full_strips = map.outputs / strip;
    struct guess full = strip_guess(nest, target, schedule, strip);
    struct guess rest =
        map.outputs % strip ? strip_guess(nest, target, schedule, map.outputs % strip) : (struct guess){0};

    double work =
        (full.work * (double)full_strips + rest.work) / (double)(map.outputs * lane_group(nest, schedule));
    for (int axis = 0; axis < tiled_axes(schedule); axis++) {
        int64_t outputs = nest->maps[axis].outputs;
        work *= (double)round_up(outputs, tile_length(nest, schedule, axis)) / (double)outputs;
    }
    int64_t borders = map.transposed ? map_overlap(&map) > 0
                                     : divide_up(map.axis.before, larger(map_advance(&map, strip), 1));
    return (struct guess){work, full.code * (double)smaller(full_strips, 1 + 2 * borders) + rest.code};
}

/* Once for each unit that stages it, or else for each of its taps. */
double forward_repeats(const struct nest *nest, const struct units *units)
{
    double repeats = 1;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const struct axis_map *map = &nest->maps[axis];
        double reached = units->staged ? (double)units_along(units, axis) * (double)units->windows[axis]
                                       : (double)map->outputs * (double)map_most_valid_taps(map);
        repeats *= reached / (double)map->sources;
    }
    return repeats;
}
