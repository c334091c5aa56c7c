/* Chooses how much of a sample a block takes. */
#ifndef POOLC_GPU_BOXES_H
#define POOLC_GPU_BOXES_H

#include "gen/gpu/schedule.h"

enum {
    LINE_BYTES = 128,
    SECTOR_BYTES = 32, /* the least that a cache reads */
    MANY_THREADS = 256,
    USUAL_BOX_BYTES = 12 * 1024,
};

/* Whether one sample is work enough for the whole GPU, and yet makes too few blocks for it. */
bool leaves_gpu_idle(const struct nest *nest, const struct gpu_schedule *schedule);

/* Sets the box and the threads of a method that has boxes, so that a block takes about `goal` bytes of shared
 * memory. A goal above the usual one is for large batches, which fill the GPU anyway. */
void fit_box(const struct nest *nest, struct gpu_schedule *schedule, int64_t goal);

/* The same for GPU_SWEEP. It may shorten the tile along H. */
void fit_sweep(const struct nest *nest, struct gpu_schedule *schedule, int64_t goal);

/* The same for GPU_WINDOWS where their length is open. */
void fit_open_windows(const struct nest *nest, struct gpu_schedule *schedule);

#endif
