#include "gen/plan/units.h"

#include "gen/plan/integer.h"

/* A unit must load again what a carry would have handed on from the unit before. Units this many times as
 * long as that overlap keep the waste small. */
enum { UNIT_PER_OVERLAP = 12 };

/* A split gains only while its scratch stays in the first cache. */
enum { SPLIT_SCRATCH = 28 * 1024 };

/* A sum of more terms, added one after another, could leave its tolerance. */
enum { LONGEST_PLAIN_SCATTER = 255 };

/* With this many units along one side, threads have enough, and the sides within it stay whole. */
enum { ENOUGH_UNITS = 8 };

/* The part of scratch that a forward stage leaves for the errors of a scatter. */
enum { SCRATCH_PER_BAND = 32 };

const int sides_outside_in[SIDE_COUNT] = {SIDE_OUTER, AXIS_D, AXIS_H, AXIS_W, SIDE_INNER};

int64_t units_along(const struct units *units, int side)
{
    return divide_up(units->length[side], units->size[side]);
}

/* A unit begins where a tile or a strip does. */
static int64_t grain(const struct nest *nest, const struct schedule *schedule, int side)
{
    if (side == SIDE_OUTER)
        return 1;
    if (side < AXIS_COUNT && schedule->scatter)
        return nest->maps[side].outputs;
    if (side < tiled_axes(schedule))
        return tile_length(nest, schedule, side);
    if (schedule->mode == LANES_CHANNELS)
        return schedule->strip;
    if (side == SIDE_INNER)
        return nest->inner;
    return nest_needs_forward(nest) ? nest->maps[AXIS_W].outputs : schedule->strip;
}

/* Cuts a side into pieces of about `wanted`, as even as its grain allows. */
static void cut(const struct nest *nest, const struct schedule *schedule, struct units *units, int side,
                int64_t wanted)
{
    int64_t length = units->length[side];
    int64_t even = divide_up(length, divide_up(length, larger(wanted, 1)));
    units->size[side] = smaller(round_up(even, grain(nest, schedule, side)), length);
}

int64_t unit_sources(const struct nest *nest, const struct units *units, int axis)
{
    const struct axis_map *map = &nest->maps[axis];
    return units_along(units, axis) == 1 ? map->sources : map_most_sources(map, units->size[axis]);
}

static int64_t source_elements(const struct nest *nest, const struct units *units)
{
    int64_t elements = units->size[SIDE_INNER];
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        elements *= unit_sources(nest, units, axis);
    return elements;
}

static int64_t unit_bytes(const struct nest *nest, const struct units *units)
{
    int64_t outputs =
        units->size[SIDE_INNER] * units->size[AXIS_D] * units->size[AXIS_H] * units->size[AXIS_W];
    return (outputs + source_elements(nest, units)) * units->size[SIDE_OUTER] *
           dtype_size(nest->problem->dtype);
}

/* Cuts from the outside in, so that a unit's memory is as nearly one run as it can be. */
static void cut_for_threads(const struct nest *nest, const struct schedule *schedule, struct units *units)
{
    int64_t goal = (int64_t)schedule->unit_kib * 1024;
    for (int i = 0; i < SIDE_COUNT; i++) {
        int side = sides_outside_in[i];
        int64_t pieces = unit_bytes(nest, units) / goal;
        bool enough = i > 0 && units_along(units, sides_outside_in[i - 1]) >= ENOUGH_UNITS;
        if (pieces < 2 || enough)
            return;
        int64_t wanted = divide_up(units->length[side], pieces);
        if (schedule->carry && side == tiled_axes(schedule) - 1)
            wanted = larger(wanted, UNIT_PER_OVERLAP * map_overlap(&nest->maps[side]));
        cut(nest, schedule, units, side, wanted);
    }
}

/* Where many outputs have the same source, as in the gradient of a global pool, cutting them apart saves no
 * scratch. So a side counts as no longer than its sources. */
static int64_t useful_length(const struct nest *nest, const struct units *units, int axis)
{
    return smaller(units->size[axis], unit_sources(nest, units, axis));
}

/* Halves the longest side until the sources fit, which repeats the fewest of them. */
static bool cut_for_scratch(const struct nest *nest, const struct schedule *schedule, int64_t elements,
                            struct units *units)
{
    while (source_elements(nest, units) > elements) {
        int longest = -1;
        for (int side = AXIS_W; side >= 0; side--)
            if (units->size[side] > grain(nest, schedule, side) &&
                (longest < 0 || useful_length(nest, units, side) >= useful_length(nest, units, longest)))
                longest = side;
        if (longest < 0)
            return false;
        int64_t step = grain(nest, schedule, longest);
        units->size[longest] = round_up(units->size[longest] / 2, step);
    }
    return true;
}

/* Units that share a source each stage it, so they are as large as the scratch allows. */
static bool fit_scratch(const struct nest *nest, const struct schedule *schedule, int64_t bytes,
                        struct units *units)
{
    struct units staged = *units;
    staged.size[SIDE_OUTER] = 1;
    staged.size[SIDE_INNER] = smaller(grain(nest, schedule, SIDE_INNER), nest->inner);
    /* Even under the tightest limit there is scratch for one vector, which is no more than a spill. Without
     * it, the gradient of a global pool would read the whole plane for each element. */
    int64_t elements = larger(bytes / ir_scalar_size(nest->scalar), schedule->lanes);
    if (!cut_for_scratch(nest, schedule, elements, &staged))
        return false;
    staged.staged = true;
    staged.scratch_elements = source_elements(nest, &staged);
    *units = staged;
    return true;
}

static bool plan_scatter(const struct nest *nest, const struct schedule *schedule, int64_t max_scratch,
                         struct units *units)
{
    int size = ir_scalar_size(nest->scalar);
    bool long_sums = nest_sums_floats(nest) && nest_taps(nest) > LONGEST_PLAIN_SCATTER;
    if (nest_needs_forward(nest)) {
        int64_t least_band_bytes = long_sums ? max_scratch / SCRATCH_PER_BAND : 0;
        if (!fit_scratch(nest, schedule, max_scratch - least_band_bytes, units))
            return false;
    } else {
        cut(nest, schedule, units, SIDE_OUTER, SCATTERED_PLANES);
        cut(nest, schedule, units, SIDE_INNER, schedule->strip);
    }
    int64_t room = max_scratch / size - (nest->ids.relative ? TAP_NUMBERS : 0);
    if (!long_sums)
        return room >= 0;
    int64_t plane = units->length[AXIS_D] * units->length[AXIS_H] * units->length[AXIS_W];
    units->band = smaller(room - units->scratch_elements, plane);
    return units->band > 0;
}

bool plan_units(const struct nest *nest, const struct schedule *schedule, int64_t max_scratch,
                struct units *units)
{
    *units = (struct units){.length = {[SIDE_INNER] = nest->inner, [SIDE_OUTER] = nest->outer}};
    for (int side = 0; side < SIDE_COUNT; side++) {
        if (side < AXIS_COUNT)
            units->length[side] = nest->maps[side].outputs;
        units->size[side] = units->length[side];
    }
    if (schedule->split) {
        struct stage_plan second = split_plan(nest, schedule, SECOND_STAGE);
        return fit_scratch(&second.nest, schedule, smaller(max_scratch, SPLIT_SCRATCH), units);
    }
    if (schedule->scatter)
        return plan_scatter(nest, schedule, max_scratch, units);
    if (nest_needs_forward(nest) && fit_scratch(nest, schedule, max_scratch, units))
        return true;
    cut_for_threads(nest, schedule, units);
    return !nest_needs_forward(nest) || schedule->mode == LANES_CHANNELS;
}
