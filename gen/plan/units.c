#include "gen/plan/units.h"

#include "gen/plan/integer.h"
#include "gen/plan/typical.h"

#include <string.h>

/* A unit must load again what a carry would have handed on from the unit before. Units this many times as
 * long as that overlap keep the waste small. */
enum { UNIT_PER_OVERLAP = 12 };

/* A sum of more terms, added one after another, could leave its tolerance. */
enum { LONGEST_PLAIN_SCATTER = 255 };

/* The same where each term is a sum itself, with an error of its own. */
enum { MOST_ADDED_SUMS = 190 };

/* The most entries of a scatter's table of recent winners. Each has an error and the element that it is of.
 */
enum { MOST_RECENT = 1024 };

const int sides_outside_in[SIDE_COUNT] = {SIDE_OUTER, AXIS_D, AXIS_H, AXIS_W, SIDE_INNER};

int64_t units_along(const struct units *units, int side)
{
    return divide_up(units->length[side], units->size[side]);
}

int64_t box_grain(const struct nest *nest, const struct schedule *schedule, int axis)
{
    return axis < tiled_axes(schedule) || schedule->split ? tile_length(nest, schedule, axis)
                                                          : schedule->strip;
}

int64_t unit_grain(const struct nest *nest, const struct schedule *schedule, int side)
{
    if (side == SIDE_OUTER)
        return larger(schedule->flat, 1);
    if (side == SIDE_INNER)
        return schedule->mode == LANES_CHANNELS ? schedule->strip : nest->inner;
    bool whole_rows = side == AXIS_W && schedule->mode != LANES_CHANNELS && nest_needs_forward(nest) &&
                      !side_is_open(nest, AXIS_W);
    return whole_rows || schedule->flat ? nest->maps[side].outputs : box_grain(nest, schedule, side);
}

int64_t shortest_unit(const struct nest *nest, const struct schedule *schedule, int side)
{
    bool carried = schedule->carry && side == tiled_axes(schedule) - 1;
    return carried ? larger(UNIT_PER_OVERLAP * map_overlap(&nest->maps[side]), 1) : 1;
}

/* The lengths that a box in scratch is planned for. Along an open axis, a longer one would mostly be waste.
 */
static void planned_lengths(const struct nest *nest, int64_t lengths[AXIS_COUNT])
{
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        lengths[axis] = typical_length(nest, axis, !nest->maps[axis].transposed);
}

/* Cuts a side into pieces of about `wanted`, as even as its grain allows. */
static void cut(const struct nest *nest, const struct schedule *schedule, struct units *units, int side,
                int64_t wanted)
{
    int64_t length = units->length[side];
    int64_t even = divide_up(length, divide_up(length, larger(wanted, 1)));
    units->size[side] = smaller(round_up(even, unit_grain(nest, schedule, side)), length);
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
        elements = saturating_product(elements, unit_sources(nest, units, axis));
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
        cut(nest, schedule, units, side,
            larger(divide_up(units->length[side], pieces), shortest_unit(nest, schedule, side)));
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
            if (units->size[side] > unit_grain(nest, schedule, side) &&
                (longest < 0 || useful_length(nest, units, side) >= useful_length(nest, units, longest)))
                longest = side;
        if (longest < 0)
            return false;
        int64_t step = unit_grain(nest, schedule, longest);
        units->size[longest] = round_up(units->size[longest] / 2, step);
    }
    return true;
}

static void take_one_strip(const struct nest *nest, const struct schedule *schedule, struct units *units)
{
    units->size[SIDE_OUTER] = 1;
    units->size[SIDE_INNER] = smaller(unit_grain(nest, schedule, SIDE_INNER), nest->inner);
}

/* Units that share a window each work it out, so they are as large as the scratch allows. */
static bool stage_forward(const struct nest *nest, const struct schedule *schedule, int64_t bytes,
                          struct units *units)
{
    struct units staged = *units;
    take_one_strip(nest, schedule, &staged);
    int64_t planned[AXIS_COUNT];
    planned_lengths(nest, planned);
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        if (nest->maps[axis].axis.open && !axis_window_varies(&nest->maps[axis].axis))
            staged.size[axis] = round_up(planned[axis], unit_grain(nest, schedule, axis));
    /* Even under the tightest limit there is scratch for one vector, which is no more than a spill. Without
     * it, the gradient of a global pool would read the whole plane for each element. */
    int64_t elements = larger(bytes / ir_scalar_size(nest->scalar), schedule->lanes);
    if (!cut_for_scratch(nest, schedule, elements, &staged))
        return false;
    staged.staged = true;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        staged.windows[axis] = unit_sources(nest, &staged, axis);
    *units = staged;
    return true;
}

/* A unit is one box of the split, or a few planes if the box is a whole one. */
static bool plan_split(const struct nest *nest, const struct schedule *schedule, int64_t bytes,
                       struct units *units)
{
    int64_t planned[AXIS_COUNT];
    planned_lengths(nest, planned);
    if (!plan_staging(nest, schedule, planned, bytes, 0, &units->staging))
        return false;
    take_one_strip(nest, schedule, units);
    bool whole = true;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        units->size[axis] = units->staging.size[axis];
        whole = whole && units_along(units, axis) == 1;
    }
    if (whole)
        cut(nest, schedule, units, SIDE_OUTER, (int64_t)schedule->unit_kib * 1024 / unit_bytes(nest, units));
    return true;
}

static int64_t volume_of(const int64_t sizes[AXIS_COUNT])
{
    return saturating_product(saturating_product(sizes[AXIS_D], sizes[AXIS_H]), sizes[AXIS_W]);
}

/* Chooses the tile of windows whose results a scatter finds at a time. */
static bool plan_tiles(const struct nest *forward, const struct schedule *schedule, int64_t bytes,
                       struct units *units)
{
    int64_t *windows = units->windows;
    units->staged = true;
    planned_lengths(forward, windows);
    if (schedule->split) {
        bool fits = plan_staging(forward, schedule, windows, bytes, 1, &units->forward_staging);
        memcpy(windows, units->forward_staging.size, sizeof units->windows);
        return fits;
    }
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        if (side_is_open(forward, axis))
            windows[axis] = round_up(windows[axis], box_grain(forward, schedule, axis));
    int64_t room = bytes / ir_scalar_size(forward->scalar) / units->size[SIDE_INNER];
    for (int axis = 0; axis < AXIS_COUNT && volume_of(windows) > room; axis++) {
        int64_t step = box_grain(forward, schedule, axis);
        int64_t fitting = room / (volume_of(windows) / windows[axis]) / step * step;
        windows[axis] = smaller(larger(fitting, step), windows[axis]);
    }
    return volume_of(windows) <= room;
}

/* The most tiles that have a window over one element, along an axis. */
static int64_t tiles_over_element(const struct nest *nest, const struct units *units, int axis)
{
    const struct axis_map *map = &nest->maps[axis];
    int64_t reach = (map->most_taps - 1) * map->step;
    return smaller(divide_up(reach, units->windows[axis]) + 1, divide_up(map->sources, units->windows[axis]));
}

bool sums_in_place(const struct nest *nest)
{
    return !nest_sums_floats(nest) || dtype_size(nest->problem->dtype) == ir_scalar_size(nest->scalar);
}

static bool plan_slopes(const struct nest *nest, const struct schedule *schedule, int64_t bytes,
                        struct units *units)
{
    struct nest weights = nest_weights(nest), slopes = nest_slopes(nest);
    bool in_place = sums_in_place(nest);
    if (!plan_tiles(&weights, schedule, in_place ? bytes : bytes / 2, units))
        return false;
    int64_t tile_bytes = volume_of(units->windows) * units->size[SIDE_INNER] * ir_scalar_size(nest->scalar);
    int64_t planned[AXIS_COUNT];
    planned_lengths(nest, planned);
    if (!plan_staging(&slopes, schedule, planned, in_place ? bytes - tile_bytes : bytes / 2, !in_place,
                      &units->staging))
        return false;
    int64_t additions = 1;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        additions *= tiles_over_element(nest, units, axis);
        if (!in_place)
            units->size[axis] = units->staging.size[axis];
    }
    return additions <= MOST_ADDED_SUMS;
}

/* As the rows of windows go by, each column of x has one winner after another, and none comes back. So a
 * table with an entry for each column of a tile loses an element's error only between tiles and between
 * depths. */
static bool recent_winners_suffice(const struct nest *nest, const struct units *units)
{
    const struct axis_map *rows = &nest->maps[AXIS_H];
    struct axis_map columns = axis_map_of(nest->maps[AXIS_W].axis, false);
    bool all_fit =
        rows->most_taps == 1 || map_most_sources(&columns, units->windows[AXIS_W]) <= units->recent;
    int64_t losses = map_most_valid_taps(&nest->maps[AXIS_D]) * tiles_over_element(nest, units, AXIS_W) *
                     (all_fit && rows->axis.dilation == 1 ? tiles_over_element(nest, units, AXIS_H)
                                                          : map_most_valid_taps(rows));
    return losses <= MOST_ADDED_SUMS && (columns.step == 1 || columns.most_taps == 1);
}

static bool plan_winners(const struct nest *nest, const struct schedule *schedule, int64_t bytes,
                         struct units *units)
{
    struct nest forward = nest_forward(nest);
    int size = ir_scalar_size(nest->scalar);
    bool from_x = nest_needs_forward(nest);
    bool long_sums = nest_sums_floats(nest) && nest_taps(nest) > LONGEST_PLAIN_SCATTER;
    bytes -= nest->ids.relative ? TAP_NUMBERS * size : 0;
    if (sums_in_place(nest) && !long_sums)
        return from_x ? plan_tiles(&forward, schedule, bytes, units) : bytes >= 0;
    if (sums_in_place(nest) && from_x) {
        units->recent = smaller(nest->maps[AXIS_W].outputs, MOST_RECENT);
        if (plan_tiles(&forward, schedule, bytes - 2 * units->recent * size, units) &&
            recent_winners_suffice(nest, units))
            return true;
        units->recent = 0;
    }
    bytes /= from_x ? 2 : 1;
    if (from_x && !plan_tiles(&forward, schedule, bytes, units))
        return false;
    int64_t position_bytes = (from_x ? units->size[SIDE_INNER] : 1) * size * (sums_in_place(nest) ? 1 : 2);
    units->band = smaller(bytes / position_bytes, volume_of(units->length));
    return units->band > 0;
}

/* The table of taps is filled for each window, so where planes are small enough, more of them share it. */
static int64_t scattered_planes(const struct nest *nest, const struct units *units)
{
    enum { SMALL_PLANE = 1024, SHARING_PLANES = 4 * SCATTERED_PLANES };
    return nest->ids.relative && volume_of(units->length) < SMALL_PLANE ? SHARING_PLANES : SCATTERED_PLANES;
}

static bool plan_scatter(const struct nest *nest, const struct schedule *schedule, int64_t bytes,
                         struct units *units)
{
    if (nest_needs_forward(nest)) {
        take_one_strip(nest, schedule, units);
    } else {
        cut(nest, schedule, units, SIDE_OUTER, scattered_planes(nest, units));
        cut(nest, schedule, units, SIDE_INNER, schedule->strip);
    }
    return (nest->reduction == REDUCE_NORM_GRADIENT ? plan_slopes : plan_winners)(nest, schedule, bytes,
                                                                                  units);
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
    int64_t split_bytes = smaller(max_scratch, (int64_t)schedule->unit_kib * 1024);
    if (schedule->scatter)
        return plan_scatter(nest, schedule, schedule->split ? split_bytes : max_scratch, units);
    if (schedule->split)
        return plan_split(nest, schedule, split_bytes, units);
    if (nest_needs_forward(nest) && stage_forward(nest, schedule, max_scratch, units))
        return true;
    units->elastic = nest->problem->open;
    if (!units->elastic)
        cut_for_threads(nest, schedule, units);
    return !nest_needs_forward(nest) || schedule->mode == LANES_CHANNELS;
}
