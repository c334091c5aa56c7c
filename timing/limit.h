/* The streaming limit: the fastest vector loop that reads each input byte and writes each output byte once.
 */
#ifndef POOLC_LIMIT_H
#define POOLC_LIMIT_H

#include "timing/timing.h"

/* Which style is fastest depends on the level of memory that the buffers fit in. */
struct limit_style {
    int burst;         /* blocks of the shorter side between turns; 0: all reads, then all writes */
    bool four_streams; /* the four quarters of an input are read side by side */
    bool prefetch;
    bool non_temporal; /* stores bypass the caches */
};

struct limit {
    struct timing_buffers buffers; /* borrowed; tensors must be aligned to 64 bytes */
    struct limit_style style;
    int threads;
};

/* Tries every style, on one thread and on `threads`, for about `budget` seconds, and keeps the fastest. */
struct limit limit_choose(const struct timing_buffers *buffers, int threads, double budget);

/* Runs a struct limit once, as a contender. It overwrites the outputs. */
void limit_run(void *limit);

/* The same, returning the exclusive or of all input bytes, which shows that each was read once. */
unsigned char limit_stream(const struct limit *limit);

#endif
