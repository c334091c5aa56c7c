/* Counts what a kernel makes the processor do, from its IR. */
#ifndef POOLC_PLAN_WORK_H
#define POOLC_PLAN_WORK_H

#include "gen/ir/ir.h"
#include "gen/target.h"

enum work_kind {
    WORK_ARITHMETIC,
    WORK_BLENDS, /* choices by a constant mask */
    WORK_DIVISIONS,
    WORK_INDICES, /* operations on scalar integers */
    WORK_SHUFFLES,
    WORK_SLOW_SHUFFLES, /* those that the target builds from several instructions */
    WORK_WIDE,          /* operations and accesses on 64 bytes, for which there are fewer ports */
    WORK_LOADS,
    WORK_STORES,
    WORK_PREFETCHES,
    WORK_RAGGED,           /* accesses to part of a vector */
    WORK_STRADDLING_LOADS, /* of two cache lines */
    WORK_STRADDLING_STORES,
    WORK_MISALIGNED_LOADS, /* of wide vectors, within one line */
    WORK_MISALIGNED_STORES,
    WORK_FOLLOWED,          /* accesses at an address that data decides */
    WORK_SPILLS,            /* values that no register holds */
    WORK_SPILLED_VARIABLES, /* of a loop, which cost a load and a store in each turn */
    WORK_MOVES,             /* of a value from one variable to another */
    WORK_TURNS,             /* of loops */
    WORK_LOOPS,
    WORK_BRANCHES,
    WORK_STALLS,    /* cycles that a turn waits for the one before */
    WORK_LONG_CODE, /* instructions, times the doublings of their block beyond a short one */

    /* Memory works beside all the above. These are lines that miss the first cache, as in misses.h. */
    WORK_LINES,
    WORK_CROWDED_LINES,
    WORK_CONFLICTS,
    WORK_LOAD_JUMPS,
    WORK_STORE_JUMPS,
    WORK_FAR_LINES,      /* the tensors' lines, if they outgrow the second cache */
    WORK_FAR_LOAD_JUMPS, /* and what the jumps and the crowded lines cost besides, in that case */
    WORK_FAR_STORE_JUMPS,
    WORK_FAR_CROWDED_LINES,
    WORK_DISTANT_LOAD_JUMPS, /* and besides that, if the tensors outgrow every cache */
    WORK_DISTANT_STORE_JUMPS,
    WORK_DISTANT_CROWDED_LINES,

    /* Instructions in loops that touch only scratch, while memory has nothing to do. */
    WORK_APART,
    WORK_KINDS,
};

struct work {
    double counts[WORK_KINDS]; /* for one sample */
    int most_accesses;         /* in one block */
    double code;               /* instructions in all */
};

/* `parameters` are those of a kernel that has any, and `bytes` those of a sample's tensors. Returns false for
 * want of memory. */
bool count_work(const struct ir_kernel *kernel, const struct target *target, const int64_t *parameters,
                int64_t bytes, struct work *work);

#endif
