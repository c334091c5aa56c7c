#include "gen/plan/cost.h"

#include "gen/plan/integer.h"
#include "gen/plan/work.h"

#include <math.h>

/* Cycles for one of each, fitted to timings of many schedules on Zen 5 with AVX-512 and AVX2. */
static const double weights[WORK_KINDS] = {
    [WORK_ARITHMETIC] = 0.3, [WORK_SHUFFLES] = 0.63,  [WORK_SLOW_SHUFFLES] = 0.34, [WORK_LOADS] = 0.64,
    [WORK_STORES] = 0.55,    [WORK_RAGGED] = 0.37,    [WORK_GUARDS] = 1.2,         [WORK_SPILLS] = 0.39,
    [WORK_MOVES] = 0.75,     [WORK_STAGED] = 0.37,    [WORK_TILES] = 2.1,          [WORK_STALLS] = 0.28,
    [WORK_LINES] = 0.35,     [WORK_FAR_LINES] = 0.44, [WORK_JUMPS] = 0.3,          [WORK_BARE_JUMPS] = 1.6,
    [WORK_CONFLICTS] = 0.37, [WORK_CROWDING] = 0.31,  [WORK_STREAMS] = 0.16,
};

/* Memory and arithmetic overlap, so near the time that memory takes, fewer instructions gain little. */
static const double line_cycles = 1.2;

/* Code of this many instructions counts double: it takes time to compile, and room in caches and programs. */
static const double costly_code = 3000;

/* A tap of a forward pass that is done again, and the repeats that ordinary units stay below. */
static const double tap_cycles = 2;
static const double usual_repeats = 2;

double schedule_cost(const struct nest *nest, const struct target *target, const struct schedule *schedule)
{
    struct work work = schedule_work(nest, target, schedule);
    double cycles = 0;
    for (int kind = 0; kind < WORK_KINDS; kind++)
        cycles += weights[kind] * work.counts[kind];
    return hypot(cycles, line_cycles * work.least_lines) * (1 + work.code / costly_code);
}

/* How many times the forward pass works out each window: once for each unit that stages it, or else for each
 * of its taps. */
static double forward_repeats(const struct nest *nest, const struct units *units)
{
    double repeats = 1;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const struct axis_map *map = &nest->maps[axis];
        double reached = units->staged
                             ? (double)units_along(units, axis) * (double)unit_sources(nest, units, axis)
                             : (double)map->targets * (double)smaller(map->most_taps, map->sources);
        repeats *= reached / (double)map->sources;
    }
    return repeats;
}

double repeated_forward_cost(const struct nest *nest, const struct schedule *schedule,
                             const struct units *units)
{
    struct nest forward = nest_forward(nest);
    double taps = (double)nest_taps(&forward); /* for each target of the backward pass */
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        taps *= (double)nest->maps[axis].sources / (double)nest->maps[axis].targets;
    return fmax(forward_repeats(nest, units) - usual_repeats, 0) * taps * tap_cycles / schedule->lanes;
}
