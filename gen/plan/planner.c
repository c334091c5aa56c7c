#include "gen/plan/planner.h"

#include "gen/plan/cost.h"
#include "gen/plan/integer.h"

#include <math.h>
#include <string.h>

enum {
    MOST_UNROLLED_TAPS = 256, /* along one axis */
    FEW_TAPS = 4,             /* or outputs in a period: a loop over so few never pays */
    LONGEST_TILE = 32,
    SHORT_TILE = 8,           /* is tried however little windows overlap */
    TILE_PER_OVERLAP = 4,     /* a longer tile shares little more */
    FINE_TILES = 4,           /* up to this length every tile is tried, and then every doubling */
    NARROWEST_ROW_SHARE = 4,  /* rows are also tried with vectors down to this fraction of the widest */
    PREFETCH_DISTANCE = 4096, /* bytes: a page, where the processor's own prefetcher stops */
    SCATTERED_CHANNELS = 256, /* in a unit */
    LEAST_STREAMED_BYTES = 1 << 20,
};

/* Up to this overlap, one tile does both axes in registers better than a split does. */
enum { FUSED_OVERLAP = 4 };

struct search {
    const struct nest *nest;
    const struct target *target;
    int64_t max_scratch;
    bool single_outputs; /* tiles must begin anywhere */
    struct choices *choices;
    double costs[MAX_CHOICES];
};

/* Keeps the cheapest, in order, and a place for the general schedule. */
static void offer(struct search *search, const struct schedule *schedule)
{
    struct units units;
    bool needs_forward = nest_needs_forward(search->nest);
    if (schedule_fault(search->nest, search->target, schedule) ||
        ((schedule->split || needs_forward) &&
         !plan_units(search->nest, schedule, search->max_scratch, &units)))
        return;
    struct choices *choices = search->choices;
    double cost = schedule_cost(search->nest, search->target, schedule);
    if (needs_forward)
        cost += repeated_forward_cost(search->nest, schedule, &units);
    int place = choices->count;
    if (choices->count < MAX_CHOICES - 1)
        choices->count++;
    for (; place > 0 && search->costs[place - 1] > cost; place--) {
        choices->schedules[place] = choices->schedules[place - 1];
        search->costs[place] = search->costs[place - 1];
    }
    choices->schedules[place] = *schedule;
    search->costs[place] = cost;
}

/* Each output runs its own loops over taps, so a longer tile shares nothing then, except through a carry. */
static bool repeats_loops(const struct nest *nest, const struct schedule *schedule)
{
    bool loops = false;
    bool long_tile = false;
    for (int axis = 0; axis < tiled_axes(schedule) - schedule->carry; axis++) {
        loops = loops || schedule->tile[axis] == LOOPED;
        long_tile = long_tile || schedule->tile[axis] > nest->maps[axis].period;
    }
    return loops && long_tile;
}

static void offer_variants(struct search *search, struct schedule schedule)
{
    const struct nest *nest = search->nest;
    bool may_carry = map_overlap(&nest->maps[tiled_axes(&schedule) - 1]) > 0;
    bool may_reorder = schedule.mode == LANES_ROW && !nest_has_terms(nest) && nest->maps[AXIS_H].sources > 1;
    bool may_split = schedule.mode == LANES_CHANNELS && may_carry &&
                     map_overlap(&nest->maps[AXIS_H]) > FUSED_OVERLAP && !search->single_outputs;
    for (int carry = 0; carry <= may_carry; carry++) {
        for (int reorder = 0; reorder <= (may_reorder || may_split); reorder++) {
            schedule.carry = carry;
            schedule.lanes_first = reorder && may_reorder;
            schedule.split = reorder && may_split;
            if (!repeats_loops(nest, &schedule))
                offer(search, &schedule);
        }
    }
}

/* Tries each tile along `axis` and the axes after it. Tiles beyond one period pay only by sharing taps. */
static void offer_tiles(struct search *search, struct schedule schedule, int axis)
{
    if (axis == tiled_axes(&schedule)) {
        offer_variants(search, schedule);
        return;
    }
    const struct axis_map *map = &search->nest->maps[axis];
    int64_t period = smaller(map->period, map->outputs);
    bool unrolls =
        map->most_taps <= MOST_UNROLLED_TAPS && period <= (search->single_outputs ? 1 : LONGEST_TILE);
    if (!unrolls || map->most_taps > FEW_TAPS || period > FEW_TAPS) {
        schedule.tile[axis] = LOOPED;
        offer_tiles(search, schedule, axis + 1);
    }
    if (!unrolls)
        return;
    int64_t longest = search->single_outputs || !map_overlap(map)
                          ? 1
                          : clamped(TILE_PER_OVERLAP * map_overlap(map), SHORT_TILE, LONGEST_TILE);
    schedule.tile[axis] = 0;
    for (int64_t periods = 1; periods <= longest; periods += periods < FINE_TILES ? 1 : periods) {
        /* The shortest tile that takes no more steps has the least overhang. */
        int64_t steps = divide_up(map->outputs, periods * period);
        int64_t length = smaller(round_up(divide_up(map->outputs, steps), period), map->outputs);
        if (length > schedule.tile[axis]) {
            schedule.tile[axis] = (int)length;
            offer_tiles(search, schedule, axis + 1);
        }
    }
    if (!search->single_outputs && map->outputs > schedule.tile[axis] && map->outputs <= LONGEST_TILE) {
        schedule.tile[axis] = (int)map->outputs;
        offer_tiles(search, schedule, axis + 1);
    }
}

/* Smaller samples rarely add up to more than the caches hold, and where reads prevail there is little to
 * save. */
static bool writes_much(const struct nest *nest)
{
    struct traffic sample = nest_traffic(nest);
    return sample.written >= LEAST_STREAMED_BYTES && 2 * sample.written >= sample.read;
}

/* Tries strips of a few vectors, and the whole axis. */
static void offer_strips(struct search *search, enum lane_mode mode, int lanes)
{
    static const int vectors[] = {1, 2, 3, 4, 6, 8, 12, 16};
    struct schedule schedule = general_schedule(lanes);
    schedule.mode = mode;
    schedule.stream = search->target->streaming_stores && writes_much(search->nest);
    bool indexed_lines = search->nest->problem->indices && search->target->vector_bytes == CACHE_LINE;
    if (search->target->prefetch_pays && (mode != LANES_CHANNELS || indexed_lines))
        schedule.prefetch = PREFETCH_DISTANCE;
    struct axis_map map = lane_map(search->nest, &schedule);
    int64_t group = lane_group(search->nest, &schedule);
    int64_t last = 0;
    for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++) {
        int64_t strip = (int64_t)vectors[i] * lanes / group / map.period * map.period;
        if (mode == LANES_TAPS)
            strip = (int64_t)lanes >> i;
        if (strip > 0 && strip < map.outputs && strip != last) {
            last = schedule.strip = (int)strip;
            offer_tiles(search, schedule, 0);
        }
    }
    if (map.outputs <= (int64_t)MAX_COLUMNS * lanes) {
        schedule.strip = (int)map.outputs;
        offer_tiles(search, schedule, 0);
    }
}

static void offer_modes(struct search *search, bool channels, bool rows)
{
    const struct nest *nest = search->nest;
    const struct axis_map *row = &nest->maps[AXIS_W];
    int64_t widest = widest_lanes(nest, search->target);
    if (channels)
        offer_strips(search, LANES_CHANNELS, (int)smaller(widest, power_of_two_above(nest->inner)));
    if (channels && !search->target->masked_memory && nest->inner < widest && nest->inner & (nest->inner - 1))
        offer_strips(search, LANES_CHANNELS, (int)power_of_two_below(nest->inner));
    /* With fewer lanes, scratch holds more of the many windows that a unit then needs. */
    if (channels && nest_needs_forward(nest) && nest_taps(nest) > MOST_UNROLLED_TAPS)
        for (int64_t lanes = smaller(widest, power_of_two_above(nest->inner)) / 2; lanes >= 1; lanes /= 2)
            offer_strips(search, LANES_CHANNELS, (int)lanes);
    if (!rows || nest->inner >= 2 * widest || nest->inner % widest == 0)
        return;
    int64_t row_lanes = smaller(widest, power_of_two_above(larger(row->sources, row->outputs) * nest->inner));
    for (int64_t lanes = row_lanes; lanes >= larger(row_lanes / NARROWEST_ROW_SHARE, 2); lanes /= 2)
        offer_strips(search, LANES_ROW, (int)lanes);
    offer_strips(search, LANES_TAPS, (int)smaller(widest, power_of_two_below(row->most_taps)));
}

static void offer_scatter(struct search *search)
{
    struct schedule schedule = general_schedule(widest_lanes(search->nest, search->target));
    schedule.scatter = true;
    schedule.strip = nest_needs_forward(search->nest) ? schedule.lanes : SCATTERED_CHANNELS;
    offer(search, &schedule);
}

void plan_choices(const struct nest *nest, const struct target *target, int64_t max_scratch,
                  struct choices *choices)
{
    struct search search = {.nest = nest, .target = target, .max_scratch = max_scratch, .choices = choices};
    choices->count = 0;
    offer_modes(&search, true, true);
    offer_scatter(&search);
    int64_t lanes = smaller(widest_lanes(nest, target), power_of_two_below(nest->inner));
    choices->schedules[choices->count++] = general_schedule((int)lanes);
}

/* The schedule of the forward stage. Its box is the windows that a unit reaches, which may begin anywhere, so
 * its tiles are single outputs. Across the lanes it spans what the unit does. */
static struct schedule plan_forward(const struct plan *plan, const struct target *target)
{
    struct nest forward = nest_forward(&plan->nest);
    struct choices choices = {0};
    struct search search = {.nest = &forward, .target = target, .single_outputs = true, .choices = &choices};
    struct schedule general = general_schedule(1);
    if (plan->schedule.mode == LANES_CHANNELS) {
        general.lanes = plan->schedule.lanes;
        general.strip = plan->schedule.strip;
        offer_tiles(&search, general, 0);
    } else {
        offer_modes(&search, true, true);
    }
    return choices.count ? choices.schedules[0] : general;
}

const char *plan_complete(struct plan *plan, const struct target *target, int64_t max_scratch)
{
    const char *fault = schedule_fault(&plan->nest, target, &plan->schedule);
    if (fault)
        return fault;
    plan->brief = false;
    if (!plan_units(&plan->nest, &plan->schedule, max_scratch, &plan->units))
        return "its scratch does not fit the stack";
    if (plan->units.staged && !plan->schedule.scatter)
        plan->forward = plan_forward(plan, target);
    return NULL;
}

bool plan_shorten(struct plan *plan)
{
    if (plan->brief)
        return false;
    plan->brief = true;
    memset(plan->forward.tile, LOOPED, sizeof plan->forward.tile);
    plan->forward.carry = false;
    return true;
}

const char *plan_reason(const struct plan *plan)
{
    const struct schedule *schedule = &plan->schedule;
    if (schedule->scatter)
        return "Many windows hold each element, so each window writes to its winner instead.";
    if (schedule->mode == LANES_TAPS)
        return "Windows are long runs, so lanes share a window's taps and one tree of shuffles ends several "
               "windows.";
    if (schedule->mode == LANES_ROW)
        return schedule->carry
                   ? "Lanes lie along the row, and the rows that windows share stay in registers."
                   : "Lanes lie along the row, and fixed shuffles bring each window's taps together.";
    if (schedule->lanes == 1)
        return "No axis fills a vector at a cost that pays, so the code is scalar.";
    if (schedule->split)
        return "Lanes are channels, and windows are large, so each axis is reduced on its own, through "
               "scratch.";
    return schedule->carry ? "Lanes are channels, and the columns that windows share stay in registers."
                           : "Lanes are channels, so memory is met in order and nothing is shuffled.";
}
