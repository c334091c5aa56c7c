#include "gen/plan/planner.h"

#include "gen/plan/integer.h"
#include "gen/plan/typical.h"

#include <string.h>

enum { SCATTERED_CHANNELS = 256 /* in a unit */, LONG_ROW_VECTORS = 64 };

/* A split of a window with more rows reads each many times, so all of scratch should go to the box. */
enum { TALL_WINDOW = 48 };

/* Schedules that no guess ranks. They are few, so all are built. */
struct listing {
    const struct nest *nest;
    const struct target *target;
    int64_t max_scratch;
    struct choices *choices;
};

/* Leaves room for the general schedule. */
static void add_choice(struct choices *choices, const struct schedule *schedule)
{
    for (int i = 0; i < choices->count; i++)
        if (schedules_are_equal(&choices->schedules[i], schedule))
            return;
    if (choices->count < MAX_CHOICES - 1)
        choices->schedules[choices->count++] = *schedule;
}

static bool list(const struct listing *listing, const struct schedule *schedule)
{
    struct units units;
    bool fits = !schedule_fault(listing->nest, listing->target, schedule) &&
                plan_units(listing->nest, schedule, listing->max_scratch, &units);
    if (fits)
        add_choice(listing->choices, schedule);
    return fits;
}

/* Whether tiles may be too short to share what windows have in common, or too long to unroll. */
static bool may_gain_by_split(const struct nest *nest)
{
    bool gains = false;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const struct axis_map *map = &nest->maps[axis];
        gains = gains || (map->outputs > 1 && (map->most_taps > FEW_TAPS || map->period > FEW_TAPS));
    }
    return gains;
}

/* Small scratch stays in the first cache, and large scratch shares more among windows that are long. */
static bool list_scratch_sizes(const struct listing *listing, struct schedule schedule)
{
    enum { LONG_WINDOW = 16 };
    bool is_long = false;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        is_long = is_long || map_overlap(&listing->nest->maps[axis]) > LONG_WINDOW;
    bool listed = map_overlap(&listing->nest->maps[AXIS_H]) <= TALL_WINDOW && list(listing, &schedule);
    schedule.unit_kib = DEFAULT_MAX_SCRATCH / 1024;
    return ((is_long || !listed) && list(listing, &schedule)) || listed;
}

/* Windows of a few taps are best unrolled, long ones swept in loops, and for those between both are tried. An
 * unrolled tile touches many pixels at once, so it must take a few cache lines of each. */
static bool list_sweeps(const struct listing *listing, struct schedule schedule)
{
    enum { ALWAYS_UNROLLED_TAPS = 7, TILE_VECTORS = 40, SHORTEST_TILE = 5, LEAST_OF_PIXEL = 4 /* vectors */ };
    const struct nest *nest = listing->nest;
    struct schedule unrolled = schedule;
    int64_t vectors = divide_up(schedule.strip * lane_group(nest, &schedule), schedule.lanes), longest = 0;
    bool wide_enough =
        schedule.mode == LANES_ROW || schedule.strip >= nest->inner || vectors >= LEAST_OF_PIXEL;
    for (int axis = 0; axis < tiled_axes(&schedule) && wide_enough && !listing->target->small_code; axis++) {
        unrolled.tile[axis] = (int)clamped(TILE_VECTORS / vectors, SHORTEST_TILE, MOST_UNROLLED_WINDOWS);
        if (!unrolled_windows(nest, &unrolled, axis, nest->maps[axis].outputs))
            unrolled.tile[axis] = LOOPED;
        longest = larger(longest, unrolled.tile[axis] ? nest->maps[axis].most_taps : 0);
    }
    bool listed = longest && list_scratch_sizes(listing, unrolled);
    return (listed && longest <= ALWAYS_UNROLLED_TAPS) || list_scratch_sizes(listing, schedule) || listed;
}

static void list_splits(const struct listing *listing, bool scatter)
{
    static const int vectors[] = {4, 2, 1, 8}, along_row[] = {4, 2, 8};
    const struct nest *nest = listing->nest;
    int64_t widest = widest_lanes(nest, listing->target);
    struct schedule schedule = general_schedule((int)widest);
    schedule.split = true;
    schedule.scatter = scatter;
    bool listed = false;
    if (nest->inner < widest) {
        const struct axis_map *row = &nest->maps[AXIS_W];
        int64_t length = larger(row->sources, row->outputs);
        schedule.mode = LANES_ROW;
        /* A strip that fills its vectors, if that is not too long. */
        int64_t whole = widest / common_divisor(nest->inner, widest);
        bool long_rows = typical_length(nest, AXIS_W, false) * nest->inner >= LONG_ROW_VECTORS * widest &&
                         map_overlap(&nest->maps[AXIS_H]) <= TALL_WINDOW;
        for (int64_t i = 0, last = 0; i < 2 + long_rows; i++) {
            int64_t strip = along_row[i] * widest / nest->inner;
            strip = smaller(whole * nest->inner <= 8 * widest ? round_up(strip, whole) : strip, length);
            schedule.strip = (int)strip;
            listed = (strip != last && list_sweeps(listing, schedule)) || listed;
            last = strip;
        }
    }
    if (listed && 2 * nest->inner < widest)
        return;
    schedule.mode = LANES_CHANNELS;
    /* With fewer lanes, scratch holds more of a window. */
    for (int64_t lanes = smaller(widest, power_of_two_above(nest->inner)); lanes >= 1;
         lanes /= 2, listed = false) {
        schedule.lanes = (int)lanes;
        for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++) {
            schedule.strip = (int)smaller(vectors[i] * lanes, nest->inner);
            if (vectors[i] == 1 || vectors[i] / 2 * lanes < nest->inner)
                listed = list_sweeps(listing, schedule) || listed;
        }
        if (listed)
            return;
    }
}

static void list_scatters(const struct listing *listing)
{
    enum { TILED_FORWARDS = 4 };
    const struct nest *nest = listing->nest;
    if (!nest_needs_forward(nest)) {
        struct schedule schedule = general_schedule(widest_lanes(nest, listing->target));
        schedule.scatter = true;
        schedule.strip = SCATTERED_CHANNELS;
        list(listing, &schedule);
        return;
    }
    struct nest forward = nest_forward(nest);
    if (may_gain_by_split(&forward) || nest->reduction == REDUCE_NORM_GRADIENT)
        list_splits(listing, true);
    struct choices tiled;
    list_tiled(&forward, listing->target, listing->max_scratch, &tiled);
    for (int i = 0, listed = 0; i < tiled.count && listed < TILED_FORWARDS; i++) {
        tiled.schedules[i].scatter = true;
        tiled.schedules[i].stream = false;
        listed += list(listing, &tiled.schedules[i]);
    }
}

/* One plane at a time, and the fewest that fill their vectors. */
static void list_flat(const struct listing *listing)
{
    const struct nest *nest = listing->nest;
    struct schedule schedule = general_schedule(widest_lanes(nest, listing->target));
    schedule.mode = LANES_ROW;
    int filling = (int)(schedule.lanes / common_divisor(nest_plane_outputs(nest), schedule.lanes));
    for (int lanes_first = 0; lanes_first <= !pools_only_rows(nest) && nest->inner < schedule.lanes;
         lanes_first++) {
        schedule.lanes_first = lanes_first;
        for (schedule.flat = filling; schedule.flat > 1 && !list(listing, &schedule);)
            schedule.flat /= 2;
        schedule.flat = 1;
        list(listing, &schedule);
    }
}

/* Small tiles without a carry meet a few rows of pixels, each in the order of memory. They load many taps
 * twice, so the guess, which knows only instructions, would pass them over. */
static void list_orderly(const struct listing *listing)
{
    static const int tiles[][2] = {{2, 1}, {4, 1}, {2, 2}, {4, 2}};
    const struct nest *nest = listing->nest;
    struct schedule schedule = general_schedule(widest_lanes(nest, listing->target));
    schedule.strip = 2 * schedule.lanes;
    bool suits = nest->inner >= schedule.strip && map_overlap(&nest->maps[AXIS_H]) > 0;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        suits = suits && nest->maps[axis].most_taps <= FEW_TAPS + 1 && nest->maps[axis].period <= FEW_TAPS;
    for (size_t i = 0; suits && i < sizeof tiles / sizeof *tiles; i++) {
        schedule.tile[AXIS_D] = (int)nest->maps[AXIS_D].period;
        schedule.tile[AXIS_H] = (int)nest->maps[AXIS_H].period * tiles[i][0];
        schedule.tile[AXIS_W] = (int)nest->maps[AXIS_W].period * tiles[i][1];
        struct schedule hinted = with_memory_hints(nest, listing->target, schedule);
        /* With a stride, a second column doubles the pixels that are read side by side, and shares little. */
        if (tiles[i][1] == 1 || nest->maps[AXIS_W].advance == 1)
            list(listing, &hinted);
    }
}

void plan_choices(const struct nest *nest, const struct target *target, int64_t max_scratch,
                  struct choices *choices)
{
    struct listing listing = {nest, target, max_scratch, choices};
    choices->count = 0;
    if (nest_has_terms(nest))
        list_scatters(&listing);
    else if (may_gain_by_split(nest))
        list_splits(&listing, false);
    list_flat(&listing);
    list_orderly(&listing);
    choices->unranked = choices->count;

    struct choices tiled;
    list_tiled(nest, target, max_scratch, &tiled);
    for (int i = 0; i < tiled.count; i++)
        add_choice(choices, &tiled.schedules[i]);
    int64_t lanes = smaller(widest_lanes(nest, target), power_of_two_below(nest->inner));
    choices->schedules[choices->count++] = general_schedule((int)lanes);
}

const char *plan_complete(struct plan *plan, const struct target *target, int64_t max_scratch)
{
    const char *fault = schedule_fault(&plan->nest, target, &plan->schedule);
    if (fault)
        return fault;
    if (!plan_units(&plan->nest, &plan->schedule, max_scratch, &plan->units))
        return "its scratch does not fit the stack";
    if (plan->units.staged && !plan->schedule.scatter)
        plan->forward = forward_tiling(&plan->nest, &plan->schedule, target);
    return NULL;
}

bool plan_for_huge_sizes(const struct plan *plan, const struct target *target, struct plan *huge)
{
    enum { SMALL_SCRATCH = 512 };
    if (!plan->nest.usual.narrow_ids && !plan->nest.usual.taps)
        return false;
    *huge = (struct plan){.nest = nest_for_huge_sizes(&plan->nest, target), .redo = REDO_PLAINLY};
    int lanes = (int)smaller(widest_lanes(&huge->nest, target), plan->schedule.lanes);
    huge->schedule = general_schedule(lanes);
    huge->schedule.mode = LANES_TAPS;
    huge->schedule.strip = 1;
    if (plan->schedule.mode != LANES_TAPS || plan_complete(huge, target, SMALL_SCRATCH)) {
        huge->schedule = general_schedule(plan->schedule.mode == LANES_CHANNELS ? lanes : 1);
        plan_complete(huge, target, SMALL_SCRATCH);
    }
    plan_shorten(huge);
    return true;
}

bool loop_tiles(struct schedule *schedule)
{
    bool unrolled = false;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        unrolled = unrolled || schedule->tile[axis] != LOOPED;
        schedule->tile[axis] = LOOPED;
    }
    schedule->carry = false;
    return unrolled;
}

bool plan_shorten(struct plan *plan)
{
    if (plan->redo == REDO_ALIKE) {
        plan->redo = REDO_PLAINLY;
        return true;
    }
    return plan->units.staged && !plan->schedule.scatter && loop_tiles(&plan->forward);
}

const char *schedule_reason(const struct schedule *schedule)
{
    if (schedule->scatter)
        return "Many windows hold each element, so each window is worked out once, and adds to its elements.";
    if (schedule->split)
        return schedule->mode == LANES_ROW ? "Windows are long or uneven, so each axis is reduced on its "
                                             "own, and a row's windows grow in scratch."
                                           : "Lanes are channels, and windows are long, so each axis is "
                                             "reduced on its own, through scratch.";
    if (schedule->flat)
        return "Planes are small and keep their shape, so they are one run of vectors, in which a tap is a "
               "shift.";
    if (schedule->mode == LANES_TAPS)
        return "Windows are long runs, so lanes share a window's taps and one tree of shuffles ends several "
               "windows.";
    if (schedule->mode == LANES_ROW)
        return schedule->carry
                   ? "Lanes lie along the row, and the rows that windows share stay in registers."
                   : "Lanes lie along the row, and fixed shuffles bring each window's taps together.";
    if (schedule->lanes == 1)
        return "No axis fills a vector at a cost that pays, so the code is scalar.";
    return schedule->carry ? "Lanes are channels, and the columns that windows share stay in registers."
                           : "Lanes are channels, so memory is met in order and nothing is shuffled.";
}
