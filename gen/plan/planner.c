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

static bool list(const struct listing *listing, const struct schedule *schedule)
{
    struct units units;
    struct choices *choices = listing->choices;
    bool fits = !schedule_fault(listing->nest, listing->target, schedule) &&
                plan_units(listing->nest, schedule, listing->max_scratch, &units);
    if (fits && choices->count < MAX_CHOICES - 1)
        choices->schedules[choices->count++] = *schedule;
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
            listed = (strip != last && list_scratch_sizes(listing, schedule)) || listed;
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
                listed = list_scratch_sizes(listing, schedule) || listed;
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

void plan_choices(const struct nest *nest, const struct target *target, int64_t max_scratch,
                  struct choices *choices)
{
    struct listing listing = {nest, target, max_scratch, choices};
    choices->count = 0;
    if (nest_has_terms(nest))
        list_scatters(&listing);
    else if (may_gain_by_split(nest))
        list_splits(&listing, false);
    choices->unranked = choices->count;

    struct choices tiled;
    list_tiled(nest, target, max_scratch, &tiled);
    for (int i = 0; i < tiled.count && choices->count < MAX_CHOICES - 1; i++)
        choices->schedules[choices->count++] = tiled.schedules[i];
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

bool plan_shorten(struct plan *plan)
{
    if (plan->redo == REDO_ALIKE) {
        plan->redo = REDO_PLAINLY;
        return true;
    }
    if (!plan->units.staged || plan->schedule.scatter)
        return false;
    bool unrolled = false;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        unrolled = unrolled || plan->forward.tile[axis] != LOOPED;
        plan->forward.tile[axis] = LOOPED;
    }
    plan->forward.carry = false;
    return unrolled;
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
