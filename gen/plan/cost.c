#include "gen/plan/cost.h"

#include <math.h>

/* Cycles for one of each. bench/fit fits them to the timings that it keeps. */
static const double weights[WORK_KINDS] = {
    [WORK_ARITHMETIC] = 0.52,
    [WORK_DIVISIONS] = 2.4,
    [WORK_INDICES] = 0.35,
    [WORK_SHUFFLES] = 0.88,
    [WORK_SLOW_SHUFFLES] = 1.1,
    [WORK_WIDE] = 0.31,
    [WORK_LOADS] = 0.44,
    [WORK_STORES] = 0.53,
    [WORK_PREFETCHES] = 0.22,
    [WORK_RAGGED] = 0.18,
    [WORK_STRADDLING_LOADS] = 1.2,
    [WORK_STRADDLING_STORES] = 0.38,
    [WORK_FOLLOWED] = 0.71,
    [WORK_SPILLS] = 0.29,
    [WORK_MOVES] = 2.2,
    [WORK_TURNS] = 0.22,
    [WORK_LOOPS] = 1.3,
    [WORK_BRANCHES] = 0.31,
    [WORK_STALLS] = 0.38,
    [WORK_LONG_CODE] = 0.011,
    [WORK_LINES] = 2.4,
    [WORK_CROWDED_LINES] = 0.33,
    [WORK_CONFLICTS] = 1.7,
    [WORK_LOAD_JUMPS] = 1.5,
    [WORK_STORE_JUMPS] = 2.4,
    [WORK_FAR_LINES] = 1.3,
    [WORK_FAR_JUMPS] = 0.95,
    [WORK_APART] = 0.071,
};

/* Code of this many instructions counts double. This is chosen, and not fitted. */
static const double costly_code = 8000;

double code_penalty(double instructions)
{
    return 1 + instructions / costly_code;
}

/* Memory and arithmetic overlap, so near the time that memory takes, fewer instructions gain little. */
double work_cost(const struct work *work)
{
    double core = 0, memory = 0;
    for (int kind = 0; kind < WORK_APART; kind++)
        *(kind < WORK_LINES ? &core : &memory) += weights[kind] * work->counts[kind];
    return (hypot(core, memory) + weights[WORK_APART] * work->counts[WORK_APART]) * code_penalty(work->code);
}
