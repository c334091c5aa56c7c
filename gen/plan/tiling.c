#include "gen/plan/tiling.h"

#include "gen/plan/cost.h"
#include "gen/plan/guess.h"
#include "gen/plan/integer.h"

enum {
    MOST_UNROLLED_TAPS = 256, /* along one axis */
    LONGEST_TILE = 32,
    SHORT_TILE = 8,           /* is tried however little windows overlap */
    TILE_PER_OVERLAP = 4,     /* a longer tile shares little more */
    FINE_TILES = 4,           /* up to this length every tile is tried, and then every doubling */
    NARROWEST_ROW_SHARE = 4,  /* rows are also tried with vectors down to this fraction of the widest */
    PREFETCH_DISTANCE = 4096, /* bytes: a page, where the processor's own prefetcher stops */
    LEAST_STREAMED_BYTES = 1 << 20,
};

/* Schedules that differ only in their tiles meet memory in much the same way, so each further one of such a
 * kind counts as this much worse than it was guessed to be. */
static const double likeness_penalty = 1.15;

struct search {
    const struct nest *nest;
    const struct target *target;
    int64_t max_scratch;
    bool single_outputs; /* tiles must begin anywhere */
    struct choices *choices;
    double costs[MAX_CHOICES];
};

static bool are_alike(const struct schedule *a, const struct schedule *b)
{
    return a->mode == b->mode && a->lanes == b->lanes && a->strip == b->strip && a->carry == b->carry &&
           a->lanes_first == b->lanes_first;
}

/* Keeps the list in order of cost. */
static void insert(struct search *search, int place, const struct schedule *schedule, double cost)
{
    struct choices *choices = search->choices;
    for (; place > 0 && search->costs[place - 1] > cost; place--) {
        choices->schedules[place] = choices->schedules[place - 1];
        search->costs[place] = search->costs[place - 1];
    }
    choices->schedules[place] = *schedule;
    search->costs[place] = cost;
}

/* What the forward pass within a backward one adds, for each element of the output. */
static double forward_guess(const struct nest *nest, const struct schedule *schedule,
                            const struct units *units)
{
    enum { TAP_INSTRUCTIONS = 5 };
    struct nest forward = nest_forward(nest);
    double taps = (double)nest_taps(&forward);
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        taps *= (double)nest->maps[axis].sources / (double)nest->maps[axis].outputs;
    return forward_repeats(nest, units) * taps * TAP_INSTRUCTIONS / schedule->lanes;
}

/* Keeps the cheapest tiled schedules, and only a few of a kind. */
static void offer(struct search *search, const struct schedule *schedule)
{
    enum { MOST_ALIKE = 5, KEPT = MAX_CHOICES - 1 };
    struct units units;
    bool needs_forward = nest_needs_forward(search->nest);
    if (schedule_fault(search->nest, search->target, schedule) ||
        (needs_forward && !plan_units(search->nest, schedule, search->max_scratch, &units)))
        return;
    struct guess guess = guess_work(search->nest, search->target, schedule);
    double cost = (guess.work + (needs_forward ? forward_guess(search->nest, schedule, &units) : 0)) *
                  code_penalty(search->target, guess.code);

    struct choices *choices = search->choices;
    int place = 0;
    for (int alike = 0; place < choices->count; place++)
        if (are_alike(&choices->schedules[place], schedule) && ++alike == MOST_ALIKE)
            break;
    place = (int)smaller(place, KEPT - 1);
    if (place == choices->count)
        choices->count++;
    else if (search->costs[place] <= cost)
        return;
    insert(search, place, schedule, cost);
}

static void spread_kinds(struct search *search)
{
    struct choices *choices = search->choices;
    for (int i = 0; i < choices->count; i++) {
        struct schedule schedule = choices->schedules[i];
        double cost = search->costs[i];
        for (int earlier = 0; earlier < i; earlier++)
            cost *= are_alike(&choices->schedules[earlier], &schedule) ? likeness_penalty : 1;
        insert(search, i, &schedule, cost);
    }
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
    for (int carry = 0; carry <= may_carry; carry++) {
        for (int reorder = 0; reorder <= may_reorder; reorder++) {
            schedule.carry = carry;
            schedule.lanes_first = reorder;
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
 * save. Nothing says that open sizes will be large. */
static bool writes_much(const struct nest *nest)
{
    struct traffic sample = nest_traffic(nest);
    return !nest->problem->open && sample.written >= LEAST_STREAMED_BYTES &&
           2 * sample.written >= sample.read;
}

struct schedule with_memory_hints(const struct nest *nest, const struct target *target,
                                  struct schedule schedule)
{
    schedule.stream = target->streaming_stores && writes_much(nest);
    bool indexed_lines = nest->problem->indices && target->vector_bytes == CACHE_LINE;
    if (target->prefetch_beyond_kib && !nest->problem->open &&
        (schedule.mode != LANES_CHANNELS || indexed_lines))
        schedule.prefetch = PREFETCH_DISTANCE;
    return schedule;
}

/* Tries strips of a few vectors, and the whole axis. */
static void offer_strips(struct search *search, enum lane_mode mode, int lanes)
{
    static const int vectors[] = {1, 2, 3, 4, 6, 8, 12, 16};
    struct schedule schedule = general_schedule(lanes);
    schedule.mode = mode;
    schedule = with_memory_hints(search->nest, search->target, schedule);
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
    if (mode == LANES_ROW && has_open_strips(search->nest, &schedule)) {
        schedule.strip = INT32_MAX;
        schedule.strip = (int)edge_strip(search->nest, search->target, &schedule);
        if (schedule.strip * group < lanes)
            offer_tiles(search, schedule, 0);
    }
    if (map.outputs <= (int64_t)MAX_COLUMNS * lanes) {
        schedule.strip = (int)map.outputs;
        offer_tiles(search, schedule, 0);
    }
}

static bool has_few_channels(const struct nest *nest, int64_t widest)
{
    return nest->inner < 2 * widest && nest->inner % widest != 0;
}

static void offer_rows(struct search *search, int64_t widest)
{
    const struct nest *nest = search->nest;
    const struct axis_map *row = &nest->maps[AXIS_W];
    int64_t row_lanes = smaller(widest, power_of_two_above(larger(row->sources, row->outputs) * nest->inner));
    for (int64_t lanes = row_lanes; lanes >= larger(row_lanes / NARROWEST_ROW_SHARE, 2); lanes /= 2)
        offer_strips(search, LANES_ROW, (int)lanes);
    offer_strips(search, LANES_TAPS,
                 (int)smaller(widest, power_of_two_below(map_most_valid_taps(row) * nest->inner)));
}

static void offer_modes(struct search *search)
{
    const struct nest *nest = search->nest;
    int64_t widest = widest_lanes(nest, search->target);
    if (has_few_channels(nest, widest))
        offer_rows(search, widest);
    /* Scalar code can win only where rows are too short to fill vectors. */
    if (nest->inner > 1 || !search->choices->count || nest->maps[AXIS_W].sources < 2 * widest)
        offer_strips(search, LANES_CHANNELS, (int)smaller(widest, power_of_two_above(nest->inner)));
    if (!search->target->masked_memory && nest->inner < widest && nest->inner & (nest->inner - 1))
        offer_strips(search, LANES_CHANNELS, (int)power_of_two_below(nest->inner));
}

void list_tiled(const struct nest *nest, const struct target *target, int64_t max_scratch,
                struct choices *choices)
{
    struct search search = {.nest = nest, .target = target, .max_scratch = max_scratch, .choices = choices};
    choices->count = 0;
    offer_modes(&search);
    spread_kinds(&search);
}

struct schedule forward_tiling(const struct nest *backward, const struct schedule *schedule,
                               const struct target *target)
{
    struct nest forward = nest_forward(backward);
    struct choices choices = {0};
    struct search search = {.nest = &forward, .target = target, .single_outputs = true, .choices = &choices};
    struct schedule general = general_schedule(1);
    if (schedule->mode == LANES_CHANNELS) {
        general.lanes = schedule->lanes;
        general.strip = schedule->strip;
        offer_tiles(&search, general, 0);
    } else {
        offer_modes(&search);
    }
    return choices.count ? choices.schedules[0] : general;
}
