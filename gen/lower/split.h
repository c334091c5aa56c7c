/* A split schedule as two passes: one reduces along D and H into scratch, the other from there along W. */
#ifndef POOLC_LOWER_SPLIT_H
#define POOLC_LOWER_SPLIT_H

#include "gen/lower/reduction.h"

/* `pass` points into this struct and at the whole pass, whose `aside` is the scratch. */
struct half_pass {
    struct half half;
    struct reduction reduction;
    struct pass pass;
};

/* For a pass whose `aside` is the scratch. What depends on the whole window, such as its divisor, is asked of
 * that pass's `whole`. */
struct reduction half_reduction(const struct reduction *whole, enum which_half which);

void split_pass(const struct pass *whole, enum which_half which, struct half_pass *half);

#endif
