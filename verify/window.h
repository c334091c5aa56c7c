/* The valid taps of one window. */
#ifndef POOLC_VERIFY_WINDOW_H
#define POOLC_VERIFY_WINDOW_H

#include "problem/problem.h"

struct tap {
    int64_t offset; /* in the plane */
    int64_t place;  /* among all the window's taps, valid or not */
};

struct window {
    struct tap *taps; /* in scan order */
    int64_t count;
    int64_t divisor; /* of an average */
};

/* Makes room for any window of the problem. The caller frees `taps`, which is NULL without memory. */
struct window window_create(const struct problem *problem);

/* `output` is the window's offset in the pooled plane. */
void window_find(const struct problem *problem, int64_t output, struct window *window);

/* The most valid taps in any window. */
int64_t window_most_taps(const struct problem *problem);

#endif
