#include "gen/plan/cost.h"

#include <math.h>

/* Cycles for one of each. bench/fit fits them to the timings that it keeps. */
static const double weights[WORK_KINDS] = {
    [WORK_ARITHMETIC] = 0.73,
    [WORK_BLENDS] = 0.35,
    [WORK_DIVISIONS] = 2,
    [WORK_INDICES] = 0.63,
    [WORK_SHUFFLES] = 0.73,
    [WORK_SLOW_SHUFFLES] = 1.7,
    [WORK_WIDE] = 0.12,
    [WORK_LOADS] = 0.39,
    [WORK_STORES] = 0.52,
    [WORK_PREFETCHES] = 0.24,
    [WORK_RAGGED] = 0.17,
    [WORK_STRADDLING_LOADS] = 1.1,
    [WORK_STRADDLING_STORES] = 0.65,
    [WORK_MISALIGNED_LOADS] = 0.52,
    [WORK_MISALIGNED_STORES] = 0.44,
    [WORK_FOLLOWED] = 0.55,
    [WORK_SPILLS] = 0.37,
    [WORK_SPILLED_VARIABLES] = 5.2,
    [WORK_MOVES] = 1.3,
    [WORK_TURNS] = 0.25,
    [WORK_LOOPS] = 1.1,
    [WORK_BRANCHES] = 0.49,
    [WORK_STALLS] = 0.4,
    [WORK_LONG_CODE] = 0.014,
    [WORK_LINES] = 2.5,
    [WORK_CROWDED_LINES] = 0.18,
    [WORK_CONFLICTS] = 0.25,
    [WORK_LOAD_JUMPS] = 1.9,
    [WORK_STORE_JUMPS] = 2.3,
    [WORK_FAR_LINES] = 2.6,
    [WORK_FAR_LOAD_JUMPS] = 0.47,
    [WORK_FAR_STORE_JUMPS] = 0.41,
    [WORK_FAR_CROWDED_LINES] = 0.21,
    [WORK_DISTANT_LOAD_JUMPS] = 36,
    [WORK_DISTANT_STORE_JUMPS] = 3.5,
    [WORK_DISTANT_CROWDED_LINES] = 0.43,
    [WORK_APART] = 0.13,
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
