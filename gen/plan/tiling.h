/* Searches the schedules that unroll tiles or loop over taps: all but splits, scatters and flat planes. */
#ifndef POOLC_PLAN_TILING_H
#define POOLC_PLAN_TILING_H

#include "gen/plan/units.h"

enum { FEW_TAPS = 4 }; /* or outputs in a period: a loop over so few never pays */

enum { MAX_CHOICES = 64 };

struct choices {
    struct schedule schedules[MAX_CHOICES];
    int count;
    int unranked; /* the first so many are of kinds that no guess ranks */
};

/* Lists those that fit and differ in kind, the most promising first. */
void list_tiled(const struct nest *nest, const struct target *target, int64_t max_scratch,
                struct choices *choices);

/* The schedule of a backward pass's forward stage. Its box is the windows that a unit reaches, which may
 * begin anywhere, so its tiles are single outputs. Across the lanes it spans what the unit does. */
struct schedule forward_tiling(const struct nest *backward, const struct schedule *schedule,
                               const struct target *target);

/* Sets `prefetch` and `stream` as suits a tiled schedule. */
struct schedule with_memory_hints(const struct nest *nest, const struct target *target,
                                  struct schedule schedule);

#endif
