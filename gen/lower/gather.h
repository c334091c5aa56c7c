/* Brings lanes of several vectors together in one, by shuffles that suit the target. */
#ifndef POOLC_LOWER_GATHER_H
#define POOLC_LOWER_GATHER_H

#include "gen/lower/reduction.h"

enum { UNUSED = -1 };

/* Which vector holds an element, and in which lane. */
struct lane_address {
    int vector, lane;
};

/* There is an address for each lane of the result. A lane whose vector is UNUSED may get any value. */
struct partial gather_lanes(const struct stage *stage, const struct partial *vectors,
                            const struct lane_address *addresses);

/* Where an element is among the vectors of a run of `length`. `least` is the first of all that are wanted. */
struct lane_address locate_in_run(const struct stage *stage, int64_t length, int64_t element, int64_t least);

#endif
