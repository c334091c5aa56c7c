#include "gen/plan/cost.h"

#include <math.h>

/* Cycles for one of each. bench/fit fits them to the timings that it keeps. */
static const double weights[WORK_KINDS] = {
    [WORK_ARITHMETIC] = 0.6,
    [WORK_DIVISIONS] = 3.5,
    [WORK_INDICES] = 0.37,
    [WORK_SHUFFLES] = 0.73,
    [WORK_SLOW_SHUFFLES] = 1.5,
    [WORK_WIDE] = 0.29,
    [WORK_LOADS] = 0.27,
    [WORK_STORES] = 0.46,
    [WORK_PREFETCHES] = 0.25,
    [WORK_RAGGED] = 0.2,
    [WORK_STRADDLING_LOADS] = 1,
    [WORK_STRADDLING_STORES] = 0.44,
    [WORK_FOLLOWED] = 0.89,
    [WORK_SPILLS] = 0.48,
    [WORK_MOVES] = 2.5,
    [WORK_TURNS] = 0.25,
    [WORK_LOOPS] = 1.4,
    [WORK_BRANCHES] = 0.41,
    [WORK_STALLS] = 0.4,
    [WORK_LONG_CODE] = 0.0084,
    [WORK_LINES] = 2.1,
    [WORK_CROWDED_LINES] = 0.56,
    [WORK_CONFLICTS] = 1.5,
    [WORK_LOAD_JUMPS] = 0.93,
    [WORK_STORE_JUMPS] = 1,
    [WORK_FAR_LINES] = 2,
    [WORK_FAR_LOAD_JUMPS] = 3.1,
    [WORK_FAR_STORE_JUMPS] = 0.44,
    [WORK_FAR_CROWDED_LINES] = 0.27,
    [WORK_APART] = 0.17,
};

/* Code of this many instructions counts double. This is chosen, and not fitted. */
static const double costly_code = 8000;

/* Where small code is asked for, this many do, and the penalty then grows steeply. */
static const double costly_small_code = 40;

double code_penalty(const struct target *target, double instructions)
{
    if (target->small_code)
        return 1 + pow(instructions / costly_small_code, 4);
    return 1 + instructions / costly_code;
}

/* Memory and arithmetic overlap, so near the time that memory takes, fewer instructions gain little. */
double work_cost(const struct target *target, const struct work *work)
{
    double core = 0, memory = 0;
    for (int kind = 0; kind < WORK_APART; kind++)
        *(kind < WORK_LINES ? &core : &memory) += weights[kind] * work->counts[kind];
    return (hypot(core, memory) + weights[WORK_APART] * work->counts[WORK_APART]) *
           code_penalty(target, work->code);
}
