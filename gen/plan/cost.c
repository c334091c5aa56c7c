#include "gen/plan/cost.h"

#include "gen/plan/integer.h"

#include <math.h>

/* Vector instructions, and the registers that they need. */
struct work {
    double loads, stores, arithmetic, shuffles;
    double registers;
};

/* The instructions of each step of a reduction. */
struct prices {
    double load, term, combine, store;
    double parts; /* vectors in a partial */
};

static struct prices prices_of(const struct nest *nest)
{
    const struct problem *problem = nest->problem;
    double widen = dtype_size(problem->dtype) < ir_scalar_size(nest->scalar) ? 1.5 : 0;
    double narrow = 4 * widen;
    double probe = nest_can_lose_nan(nest);
    double power = problem->p == 1 || problem->p == 2 ? 1 : 45;
    switch (nest->reduction) {
    case REDUCE_MAX:
        return nest->scalar == IR_I16 ? (struct prices){3, 0, 1, 3, 1} : (struct prices){probe, 0, 1, 0, 1};
    case REDUCE_ARGMAX:
        return (struct prices){widen + probe + 1, 0, 4, narrow + 3, 2};
    case REDUCE_AVERAGE:
        return (struct prices){widen, 0, 1, narrow + 1, 1};
    case REDUCE_AVERAGE_GRADIENT:
        return (struct prices){widen + 1, 0, 1, narrow, 1};
    case REDUCE_NORM:
        return (struct prices){widen + power, 0, 1, narrow + power + 8, 1};
    case REDUCE_NORM_GRADIENT:
        return (struct prices){widen + 20, power + 3, 1, narrow, 2};
    default:
        return (struct prices){widen + 6, 2, 1, narrow, 2};
    }
}

/* What a tile takes along one axis, counted for one position of the others. */
struct stage {
    double targets;
    double taps;     /* that it reads */
    double combines; /* that it makes */
    double live;     /* taps that it holds at once */
    double waste;    /* how much more all tiles compute than is stored */
};

static struct stage stage_of(const struct nest *nest, const struct schedule *schedule, int axis)
{
    const struct axis_map *map = &nest->maps[axis];
    int64_t length = tile_length(nest, schedule, axis);
    double taps = (double)map->most_taps;
    if (map->transposed && !map->axis.adaptive)
        taps = fmax((double)map->axis.kernel / (double)map->axis.stride, 1);
    struct stage stage = {(double)length, taps, taps, 1, (double)round_up(map->targets, length) / (double)map->targets};
    if (schedule->tile[axis] == LOOPED)
        return stage;

    double reach = (double)map_most_sources(map, length);
    stage.taps = fmin(reach, taps * stage.targets);
    stage.combines = stage.targets * (taps - 1);
    if (!nest_has_terms(nest) && length > 1 && map->advance < map->most_taps - 1)
        stage.combines = fmin(stage.combines, stage.taps + 2 * stage.targets * (1 - 1.5 / (taps - 1)) - 2);
    stage.live = length > 1 ? fmin((double)map_overlap(map), stage.taps) + 1 : 1;
    if (schedule->carry && axis == tiled_axes(schedule) - 1) {
        double advance = (double)map_advance(map, length);
        stage.live = fmax(reach - advance, 0) + 1;
        stage.taps = fmin(stage.taps, advance * (1 + (stage.live - 1) / (double)map->sources));
    }
    return stage;
}

/* Bringing the taps of one row of a strip together. */
static struct work along_row(const struct nest *nest, const struct schedule *schedule, double sources, double targets)
{
    const struct axis_map *map = &nest->maps[AXIS_W];
    double taps = (double)map->most_taps;
    if (schedule->mode == LANES_CHANNELS)
        return (struct work){0};
    if (schedule->mode == LANES_TAPS) {
        double merges = (double)smaller(schedule->strip, map->targets) + log2(schedule->lanes);
        return (struct work){.arithmetic = merges, .shuffles = 2 * merges};
    }
    struct work work = {0};
    double spread = sources / targets;
    if (map->period == 1 && map->step == 1 && map->advance > 0 && !nest_has_terms(nest)) {
        for (; fmod((double)map->advance / (sources / targets / spread), 2) == 0 && taps >= 2 && spread > 2.5; taps /= 2) {
            spread /= 2;
            work.shuffles += 2 * spread * targets;
            work.arithmetic += spread * targets;
        }
        if (map->advance <= 2 && taps > 5)
            taps = 2 + log2(taps) * spread;
    }
    work.shuffles += targets * (taps * fmax(ceil(spread - 0.3) - 1, 1) - (map->advance == 1 && map->period == 1));
    work.arithmetic += targets * (taps - 1);
    return work;
}

static struct work tile_work(const struct nest *nest, const struct schedule *schedule, int64_t strip)
{
    struct axis_map map = lane_map(nest, schedule);
    struct prices prices = prices_of(nest);
    int64_t group = lane_group(nest, schedule);
    double targets = (double)divide_up(strip * group, schedule->lanes);
    double sources = (double)divide_up(map_most_sources(&map, strip) * group, schedule->lanes);
    if (schedule->mode == LANES_TAPS)
        sources = (double)(strip * divide_up(map.most_taps, schedule->lanes));
    bool lanes_first = schedule->lanes_first || nest_has_terms(nest);
    double columns = schedule->mode == LANES_TAPS ? (double)strip : lanes_first ? targets : sources;

    /* From the outermost fold in: each works on every tap of those outside it, and every target of those inside. */
    int count = tiled_axes(schedule);
    struct stage stages[AXIS_COUNT];
    double results = 1;
    for (int depth = 0; depth < count; depth++) {
        stages[depth] = stage_of(nest, schedule, schedule->carry ? (depth + count - 1) % count : depth);
        results *= stages[depth].targets;
    }
    struct work work = {.stores = results * targets};
    double rows = 1;
    double inside = results;
    double terms = results;
    bool looped = false;
    for (int depth = 0; depth < count; depth++) {
        inside /= stages[depth].targets;
        double held = depth == 0 && schedule->carry ? columns : 1;
        looped = looped || stages[depth].combines == stages[depth].taps;
        work.arithmetic += rows * stages[depth].combines * inside * columns * prices.combine;
        work.registers += (stages[depth].live - 1) * inside * held * prices.parts;
        rows *= stages[depth].taps;
        terms *= stages[depth].combines / stages[depth].targets + 1;
    }
    work.loads = rows * sources;
    work.arithmetic += work.loads * prices.load + work.stores * prices.store;
    if (schedule->mode == LANES_TAPS)
        work.arithmetic += rows * (sources - columns) * prices.combine;
    if (nest_has_terms(nest))
        work.arithmetic = work.loads * prices.load + work.stores * prices.store +
                          terms * targets * (double)map.most_taps * (prices.term + prices.combine);

    struct work row = along_row(nest, schedule, sources, targets);
    work.arithmetic += (lanes_first ? rows : results) * row.arithmetic * prices.combine;
    work.shuffles = (lanes_first ? rows : results) * row.shuffles * prices.parts;
    if (row.shuffles > 0 && targets > 1)
        work.registers += (lanes_first ? rows : results) * prices.parts * 2;
    if (looped)
        work.registers += results * columns * prices.parts;
    return work;
}

static double tile_cycles(const struct nest *nest, const struct target *target, const struct schedule *schedule, int64_t strip)
{
    struct work work = tile_work(nest, schedule, strip);
    double spare = target->vector_registers - 8;
    double spilled = fmax(work.registers - spare, 0) / fmax(work.registers, 1);
    double shuffle = target->cheap_permutes ? 1 : 2;
    double operations = work.arithmetic + shuffle * work.shuffles;
    double cycles = (operations * (1 + spilled)) / 3.5 + 0.5 * work.loads + work.stores + 2;
    double size = operations + work.loads + work.stores;
    return cycles * (1 + size / 4000);
}

double schedule_cost(const struct nest *nest, const struct target *target, const struct schedule *schedule)
{
    struct axis_map map = lane_map(nest, schedule);
    int64_t strip = smaller(schedule->strip, map.targets);
    int64_t rest = map.targets % strip;
    double cycles = tile_cycles(nest, target, schedule, strip) * (double)(map.targets / strip);
    if (rest)
        cycles += tile_cycles(nest, target, schedule, rest);
    for (int axis = 0; axis < tiled_axes(schedule); axis++) {
        struct stage stage = stage_of(nest, schedule, axis);
        cycles *= stage.waste / stage.targets;
    }
    return cycles / (double)(map.targets * lane_group(nest, schedule));
}
