#include "gen/plan/cost.h"

#include <math.h>

/* Cycles for one of each. bench/fit fits them to the timings that it keeps. */
static const double weights[WORK_KINDS] = {
    [WORK_ARITHMETIC] = 0.8,
    [WORK_BLENDS] = 0.35,
    [WORK_DIVISIONS] = 2.1,
    [WORK_INDICES] = 0.69,
    [WORK_SHUFFLES] = 0.73,
    [WORK_SLOW_SHUFFLES] = 1.7,
    [WORK_WIDE] = 0.13,
    [WORK_LOADS] = 0.41,
    [WORK_STORES] = 0.47,
    [WORK_PREFETCHES] = 0.26,
    [WORK_RAGGED] = 0.17,
    [WORK_STRADDLING_LOADS] = 1,
    [WORK_STRADDLING_STORES] = 0.56,
    [WORK_MISALIGNED_LOADS] = 0.53,
    [WORK_MISALIGNED_STORES] = 0.4,
    [WORK_FOLLOWED] = 0.58,
    [WORK_SPILLS] = 0.42,
    [WORK_SPILLED_VARIABLES] = 4.6,
    [WORK_MOVES] = 1.6,
    [WORK_TURNS] = 0.23,
    [WORK_LOOPS] = 1,
    [WORK_BRANCHES] = 0.47,
    [WORK_STALLS] = 0.4,
    [WORK_LONG_CODE] = 0.014,
    [WORK_LINES] = 3,
    [WORK_CROWDED_LINES] = 0.17,
    [WORK_CONFLICTS] = 0.24,
    [WORK_LOAD_JUMPS] = 1.9,
    [WORK_STORE_JUMPS] = 2.1,
    [WORK_FAR_LINES] = 2.2,
    [WORK_FAR_LOAD_JUMPS] = 0.66,
    [WORK_FAR_STORE_JUMPS] = 0.44,
    [WORK_FAR_CROWDED_LINES] = 0.23,
    [WORK_DISTANT_LOAD_JUMPS] = 38,
    [WORK_DISTANT_STORE_JUMPS] = 3.6,
    [WORK_DISTANT_CROWDED_LINES] = 0.45,
    [WORK_APART] = 0.14,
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
