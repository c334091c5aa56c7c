/* Estimates what a schedule makes the processor do, without building it. */
#ifndef POOLC_PLAN_WORK_H
#define POOLC_PLAN_WORK_H

#include "gen/plan/schedule.h"

enum work_kind {
    WORK_ARITHMETIC,
    WORK_SHUFFLES,
    WORK_SLOW_SHUFFLES, /* those that the target builds from several instructions */
    WORK_LOADS,
    WORK_STORES,
    WORK_RAGGED,     /* loads and stores of part of a vector */
    WORK_GUARDS,     /* stores of a tile that may overhang its axis */
    WORK_SPILLS,     /* operations on values that no register holds */
    WORK_MOVES,      /* of carried values, from one register to the next */
    WORK_STAGED,     /* vectors that pass through scratch, while the tensors wait */
    WORK_TILES,      /* turns of the innermost loops */
    WORK_STALLS,     /* turns of a loop over taps with too few chains to keep it busy */
    WORK_LINES,      /* cache lines touched */
    WORK_FAR_LINES,  /* those of them that are read again only after they have left the first cache */
    WORK_JUMPS,      /* runs of memory that do not continue the one before */
    WORK_BARE_JUMPS, /* the same in a split, which has little arithmetic to do meanwhile */
    WORK_CONFLICTS,  /* jumps by a multiple of a large power of two, which crowd a few sets of the cache */
    WORK_CROWDING,   /* lines of a tile whose rows fall into too few sets of the cache */
    WORK_STREAMS,    /* lines of a tile that has more rows under way than a prefetcher follows */
    WORK_CLEARED,    /* lines that a scatter zeroes first */
    WORK_TIES,       /* choices of an index between taps that do not meet in scan order */
    WORK_ROW_LOADS,  /* whole vectors from a row, which may straddle cache lines */
    WORK_LONG_CODE,  /* instructions, times the doublings of their loop beyond a short one */
    WORK_KINDS
};

struct work {
    double counts[WORK_KINDS]; /* for each element of the output */
    double least_lines;        /* that any schedule moves for such an element */
    double code;               /* instructions in all */
};

/* The schedule must fit. */
struct work schedule_work(const struct nest *nest, const struct target *target,
                          const struct schedule *schedule);

#endif
