/* Brings lanes of several vectors together in one, by shuffles that suit the target. */
#ifndef POOLC_LOWER_GATHER_H
#define POOLC_LOWER_GATHER_H

#include "gen/lower/reduction.h"

enum { UNUSED = -1 };

/* Which vector holds an element, and in which lane. */
struct seat {
    int vector, lane;
};

/* There is a seat for each lane of the result. A lane whose vector is UNUSED may get any value. */
struct partial gather_seats(const struct pass *pass, const struct partial *vectors, const struct seat *seats);

#endif
