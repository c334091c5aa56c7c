/* The buffers that contenders run on, and what the reference expects to find in them. */
#ifndef POOLC_BENCH_TRACK_H
#define POOLC_BENCH_TRACK_H

#include "bench/peers/peer.h"
#include "problem/operands.h"
#include "timing/timing.h"

struct interval {
    double low, high;
};

/* It points into itself, so it must not be moved. */
struct track {
    struct problem problem;
    struct timing_buffers buffers;    /* owned */
    void *tensors[POOLC_MAX_TENSORS]; /* those in use */
    struct operands operands;
    struct interval *expected[POOLC_MAX_TENSORS]; /* for each element of each output */
};

/* Libraries differ in their type of index, and each type has a track. Given `shared`, this one runs on that
 * track's buffers but for the indices. A zeroed track may be freed, as may one that failed. */
enum poolc_status track_create(struct track *track, const struct problem *problem, int64_t batch,
                               const struct track *shared, struct poolc_error *error);
void track_free(struct track *track);

/* Returns false for a problem that a struct layer cannot express. */
bool track_layer(const struct track *track, int threads, struct layer *layer);

/* Fills the outputs with values that are no results. */
void track_poison(const struct track *track);

/* NEAR is what coarser rounding explains: a sum kept in a 16-bit type, or a truncated 8-bit average. */
enum accuracy { ACCURACY_EXACT, ACCURACY_NEAR, ACCURACY_WRONG };
enum accuracy track_judge(const struct track *track);

#endif
