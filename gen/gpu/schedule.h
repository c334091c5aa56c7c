/* A GPU schedule says what the threads of a block do together. What each does alone is an ordinary schedule,
 * over a box of one strip and one tile. */
#ifndef POOLC_GPU_SCHEDULE_H
#define POOLC_GPU_SCHEDULE_H

#include "gen/ir/gpu.h"
#include "gen/plan/units.h"

enum { MOST_BLOCK_THREADS = 1024, MOST_SHARED_BYTES = 48 * 1024, LONGEST_BOX = 1 << 28 };

enum gpu_method {
    GPU_DIRECT, /* nothing */
    GPU_TEAM,   /* several share the taps of a long window, and then combine their results */

    /* In the rest a block computes a box of outputs through shared memory, which holds: */
    GPU_COPY,    /* all that it reads and writes, moved in aligned vectors whatever the length of a row */
    GPU_ROWS,    /* its sources, reduced along W */
    GPU_WINDOWS, /* each window's winner or norm, for a backward pass that must find them first */
    GPU_SWEEP,   /* its sources, reduced along D and H; a tile reduces the taps that its windows share once */
    GPU_METHOD_COUNT
};

struct gpu_schedule {
    enum gpu_method method;
    int threads;
    int across; /* neighbouring threads that take neighbouring strips of channels; 0: all */
    int team;   /* GPU_TEAM: the threads that share a window, `across` apart; 0: the launch chooses */
    int box[SIDE_COUNT]; /* with shared memory: the outputs of a block; 0: the whole side */
    struct schedule thread;
};

/* Whether the size of a team follows the open length of its window, up to all the block's threads. */
bool has_elastic_teams(const struct gpu_schedule *schedule);

/* The outputs along an axis of open global or adaptive windows cannot be cut into boxes of a fixed length.
 * There GPU_WINDOWS counts its box in windows, and a block takes the outputs from the start of its first
 * window to that of the next block's. */
bool counts_windows(const struct nest *nest, int side);

/* The facts of every GPU, with indices of 32 or 64 bits. */
struct target gpu_target(int index_bits);

/* The outputs that one thread computes along a side. */
int64_t thread_grain(const struct nest *nest, const struct schedule *thread, int side);

/* How a sample is cut into the boxes of blocks. For a method without them, it is one box. */
struct units gpu_boxes(const struct nest *nest, const struct gpu_schedule *schedule);

/* The threads that it takes to compute a box at once. */
int64_t threads_in_box(const struct nest *nest, const struct schedule *thread,
                       const int64_t size[SIDE_COUNT]);

/* Whether a block's warps share nothing, so that a launch may take any number of them. */
bool warps_work_alone(const struct gpu_schedule *schedule);

/* The most blocks that a launch can make of one sample of fixed or typical sizes. */
int64_t most_blocks(const struct nest *nest, const struct gpu_schedule *schedule);

/* The most positions that a box reads along each side. */
void box_sources(const struct nest *nest, const struct units *boxes, int64_t lengths[SIDE_COUNT]);

/* GPU_COPY: whether a tensor is shaped as the nest's outputs, and the most elements from the first to the
 * last that a box has of it. */
bool holds_outputs(const struct nest *nest, const struct tensor *tensor);
int64_t box_extent(const struct nest *nest, const struct units *boxes, bool of_outputs);

/* About the shared memory that a block takes, and never less. */
int64_t gpu_shared_bytes(const struct nest *nest, const struct gpu_schedule *schedule);

/* Returns why the lowering cannot follow the schedule, or NULL if it can. */
const char *gpu_schedule_fault(const struct nest *nest, const struct gpu_schedule *schedule);

void gpu_schedule_format(const struct gpu_schedule *schedule, char text[SCHEDULE_TEXT_SIZE]);
bool gpu_schedule_parse(const char *text, struct gpu_schedule *schedule);

#endif
