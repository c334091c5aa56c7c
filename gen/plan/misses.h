/* How a kernel's accesses to its tensors meet the first cache, from a simulation of the first few thousand.
 */
#ifndef POOLC_PLAN_MISSES_H
#define POOLC_PLAN_MISSES_H

#include "gen/plan/dry_run.h"
#include "gen/target.h"

/* Lines that miss, for each access. */
struct miss_rates {
    double all;
    double crowded;   /* they continue a run of lines, but among more runs than a prefetcher follows well */
    double jumps;     /* they continue none, and no prefetch asked for them */
    double conflicts; /* many others of their set are under way, as when rows lie whole pages apart */
};

/* `run` has the kernel, its parameters and room for values. `touches_tensors` tells by id which loops and
 * branches need to be run. Returns false for want of memory. */
bool simulate_misses(struct dry_run run, const struct target *target, const bool *touches_tensors,
                     struct miss_rates *loads, struct miss_rates *stores);

#endif
