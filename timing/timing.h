/* Timing that repeats on a busy machine: contenders take turns, and each keeps its best round. */
#ifndef POOLC_TIMING_H
#define POOLC_TIMING_H

#include "problem/problem.h"

struct contender {
    void (*run)(void *context);
    void *context;
    double seconds;  /* the result: one call's time in the best round */
    int64_t repeats; /* calls to a round */
};

/* Takes about `budget` seconds, and at least `least_rounds` rounds. An untimed call starts each turn, so that
 * nobody inherits the caches of a rival. */
void time_contenders(struct contender *contenders, int count, double budget, int least_rounds);

/* Seconds on a monotonic clock. */
double clock_seconds(void);

/* The processor time of this thread. That of the whole process moves only in ticks while an alarm is set. */
double thread_seconds(void);

/* A pass's tensors as a user would hold them: aligned to 64 bytes, with plain data and true indices. */
struct timing_buffers {
    int inputs, count;
    void *tensors[POOLC_MAX_TENSORS];
    size_t bytes[POOLC_MAX_TENSORS]; /* of each tensor's own elements, without the gaps of a slice */
    size_t total_bytes;
    int64_t input[POOLC_MAX_RANK + 2]; /* the shape of x */
};

/* They may be freed even after a failure. */
enum poolc_status timing_buffers_create(struct timing_buffers *buffers, const struct problem *problem,
                                        int64_t batch, struct poolc_error *error);
void timing_buffers_free(struct timing_buffers *buffers);

#endif
