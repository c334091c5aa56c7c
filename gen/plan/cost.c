#include "gen/plan/cost.h"

#include "gen/plan/work.h"

#include <math.h>

/* Cycles for one of each, fitted to timings of many schedules on Zen 5 with AVX-512 and AVX2. */
static const double weights[WORK_KINDS] = {
    [WORK_ARITHMETIC] = 0.3, [WORK_SHUFFLES] = 0.46, [WORK_SLOW_SHUFFLES] = 0.41, [WORK_LOADS] = 1.1,
    [WORK_STORES] = 0.56,    [WORK_RAGGED] = 0.62,   [WORK_SPILLS] = 0.13,        [WORK_MOVES] = 0.58,
    [WORK_TILES] = 2.3,      [WORK_STALLS] = 0.32,   [WORK_LINES] = 0.58,         [WORK_JUMPS] = 0.24,
    [WORK_CONFLICTS] = 0.2,  [WORK_CROWDING] = 0.83, [WORK_STREAMS] = 0.17,
};

/* Memory and arithmetic overlap, so near the time that memory takes, fewer instructions gain little. */
static const double line_cycles = 2;

/* Code of this many instructions counts double: it takes time to compile, and room in caches and programs. */
static const double costly_code = 1200;

double schedule_cost(const struct nest *nest, const struct target *target, const struct schedule *schedule)
{
    struct work work = schedule_work(nest, target, schedule);
    double cycles = 0;
    for (int kind = 0; kind < WORK_KINDS; kind++)
        cycles += weights[kind] * work.counts[kind];
    return hypot(cycles, line_cycles * work.least_lines) * (1 + work.code / costly_code);
}
