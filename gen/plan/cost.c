#include "gen/plan/cost.h"

#include "gen/plan/integer.h"

#include <math.h>

/* Fitted on Zen 5, with AVX-512 and AVX2. */
static const struct cost_model general_costs = {
    .weights =
        {
            [WORK_ARITHMETIC] = 0.3, [WORK_SHUFFLES] = 0.63,  [WORK_SLOW_SHUFFLES] = 0.34,
            [WORK_LOADS] = 0.64,     [WORK_STORES] = 0.55,    [WORK_RAGGED] = 0.37,
            [WORK_GUARDS] = 1.2,     [WORK_SPILLS] = 0.39,    [WORK_MOVES] = 0.75,
            [WORK_STAGED] = 0.37,    [WORK_TILES] = 2.1,      [WORK_STALLS] = 0.28,
            [WORK_LINES] = 0.35,     [WORK_FAR_LINES] = 0.44, [WORK_JUMPS] = 0.3,
            [WORK_BARE_JUMPS] = 1.6, [WORK_CONFLICTS] = 0.37, [WORK_CROWDING] = 0.31,
            [WORK_STREAMS] = 0.16,
        },
    .line_cycles = 1.2,
    .costly_code = 3000};

/* Fitted on Zen 3. */
static const struct cost_model avx2_costs = {
    .weights =
        {
            [WORK_ARITHMETIC] = 0.8,  [WORK_SHUFFLES] = 0.4,    [WORK_SLOW_SHUFFLES] = 1.4,
            [WORK_LOADS] = 0.13,      [WORK_STORES] = 0.12,     [WORK_RAGGED] = 1.5,
            [WORK_GUARDS] = 1.5,      [WORK_SPILLS] = 0.051,    [WORK_MOVES] = 1.9,
            [WORK_STAGED] = 0.36,     [WORK_TILES] = 0.23,      [WORK_STALLS] = 0.4,
            [WORK_LINES] = 0.22,      [WORK_FAR_LINES] = 0.15,  [WORK_JUMPS] = 1.9,
            [WORK_BARE_JUMPS] = 0.87, [WORK_CONFLICTS] = 0.38,  [WORK_CROWDING] = 1.3,
            [WORK_STREAMS] = 0.16,    [WORK_CLEARED] = 14,      [WORK_TIES] = 4.6,
            [WORK_ROW_LOADS] = 0.65,  [WORK_LONG_CODE] = 0.047,
        },
    .line_cycles = 0.35,
    .costly_code = 5000};

/* Fitted on Emerald Rapids. */
static const struct cost_model intel_avx512_costs = {
    .weights =
        {
            [WORK_ARITHMETIC] = 0.52, [WORK_SHUFFLES] = 1,      [WORK_SLOW_SHUFFLES] = 0.4,
            [WORK_LOADS] = 0.74,      [WORK_STORES] = 0.33,     [WORK_RAGGED] = 0.88,
            [WORK_GUARDS] = 4.5,      [WORK_SPILLS] = 1.3,      [WORK_MOVES] = 0.29,
            [WORK_STAGED] = 6.3,      [WORK_TILES] = 0.19,      [WORK_STALLS] = 0.24,
            [WORK_LINES] = 0.12,      [WORK_FAR_LINES] = 0.18,  [WORK_JUMPS] = 0.8,
            [WORK_BARE_JUMPS] = 0.3,  [WORK_CONFLICTS] = 0.55,  [WORK_CROWDING] = 0.24,
            [WORK_STREAMS] = 0.2,     [WORK_CLEARED] = 1.4,     [WORK_TIES] = 1.1,
            [WORK_ROW_LOADS] = 0.69,  [WORK_LONG_CODE] = 0.039,
        },
    .line_cycles = 0.9,
    .costly_code = 4000};

/* A tap of a forward pass that is done again, and the repeats that ordinary units stay below. */
static const double tap_cycles = 2;
static const double usual_repeats = 2;

const struct cost_model *costs_of(const struct target *target)
{
    static const struct cost_model *const models[] = {[COSTS_GENERAL] = &general_costs,
                                                      [COSTS_AVX2] = &avx2_costs,
                                                      [COSTS_INTEL_AVX512] = &intel_avx512_costs};
    return target->trial_costs ? target->trial_costs : models[target->fitted_costs];
}

double code_penalty(const struct cost_model *costs, const struct work *work)
{
    return 1 + work->code / costs->costly_code;
}

/* Memory and arithmetic overlap, so near the time that memory takes, fewer instructions gain little. */
double schedule_cost(const struct nest *nest, const struct target *target, const struct schedule *schedule)
{
    struct work work = schedule_work(nest, target, schedule);
    const struct cost_model *costs = costs_of(target);
    double cycles = 0;
    for (int kind = 0; kind < WORK_KINDS; kind++)
        cycles += costs->weights[kind] * work.counts[kind];
    return hypot(cycles, costs->line_cycles * work.least_lines) * code_penalty(costs, &work);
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
                             : (double)map->outputs * (double)smaller(map->most_taps, map->sources);
        repeats *= reached / (double)map->sources;
    }
    return repeats;
}

double repeated_forward_cost(const struct nest *nest, const struct schedule *schedule,
                             const struct units *units)
{
    struct nest forward = nest_forward(nest);
    double taps = (double)nest_taps(&forward); /* for each output of the backward pass */
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        taps *= (double)nest->maps[axis].sources / (double)nest->maps[axis].outputs;
    return fmax(forward_repeats(nest, units) - usual_repeats, 0) * taps * tap_cycles / schedule->lanes;
}
