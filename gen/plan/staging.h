/* How a split schedule takes a box of outputs through scratch, one axis at a time, so that the work for each
 * output hardly grows with the window. docs/architecture.md explains the method. */
#ifndef POOLC_PLAN_STAGING_H
#define POOLC_PLAN_STAGING_H

#include "gen/plan/schedule.h"

/* A sweep reduces an axis that the lanes lie across. It takes windows in groups that all have a tap in
 * common, so that each window is a suffix of the taps before the common ones, those, and a prefix of the taps
 * after them. */
struct grouping {
    int64_t spacing; /* between the outputs of a group: with a dilation, neighbours share no tap */
    int64_t members; /* 1: each window is reduced on its own */
    int64_t advance; /* the most taps that a member has and the one before it lacks */
};

/* For a box with this many outputs along the axis. */
struct grouping grouping_of(const struct nest *nest, int axis, int64_t outputs);

/* Short windows that overlap may go in unrolled tiles instead, whose shared parts stay in registers. Returns
 * the length of those, or 0. */
enum { LONGEST_UNROLLED_SWEEP = 16 /* taps */, MOST_UNROLLED_WINDOWS = 20 };
int unrolled_windows(const struct nest *nest, const struct schedule *schedule, int axis, int64_t outputs);

/* Where the lanes lie along W, a window is grown instead: each growth replaces, at every position of the row,
 * the reduction of `block` taps by that of `taps`. It combines `blocks` of the former, and then single taps
 * if these fall short. */
struct growth {
    int64_t block, blocks, taps;
};

enum { MAX_GROWTHS = 16 };

/* How the outputs are taken from the grown row. */
enum row_ending {
    ROW_DENSE,  /* one at each position */
    ROW_PICKED, /* one at every few positions */
    ROW_SPREAD, /* several equal ones at each position */
};

struct row_plan {
    enum row_ending ending;
    bool uneven; /* some outputs have one tap more than is grown */
    struct growth growths[MAX_GROWTHS];
    int growth_count; /* the last is never stored; there is none if some outputs have no tap */

    /* Positions that are read from the tensor, and written to it, at a time. */
    int64_t source_chunk, output_chunk;

    /* The taps that all of a box's windows share may be too many for scratch. They are then wrapped onto one
     * chunk at `core`, which leaves the row shorter by `skipped` positions. */
    int64_t core, skipped;

    int64_t batch; /* rows that grow as one run of memory */
};

struct staging {
    int64_t size[AXIS_COUNT]; /* of a box, in outputs */
    int64_t span[AXIS_COUNT]; /* the source positions that scratch holds for it */
    int64_t width;            /* elements in the vectors that a sweep takes side by side */
    int64_t pixels;      /* LANES_CHANNELS: along D and H it takes so many of those, neighbours along W */
    int64_t pitch;       /* elements from one row to the next */
    struct row_plan row; /* LANES_ROW only */

    /* Where the parts of scratch begin, in elements. Companions lie `elements` after their values. */
    int64_t suffixes; /* of one group */
    int64_t column;   /* the sources at one place along W, reduced along D */
    int64_t rows;     /* the sources, reduced along D and H */
    int64_t grown;    /* a batch of rows; the same as `rows` if they may grow in place */
    int64_t picked;   /* one row of outputs, unless the ending is dense */
    int64_t elements;

    int64_t all_elements; /* with the companions */
};

/* Returns why no box can be staged, or NULL. */
const char *staging_fault(const struct nest *nest, const struct schedule *schedule);

/* Chooses the box of least work among those within `limits` whose scratch fits `bytes`, where each of the
 * box's outputs takes `reserved` elements besides. Returns false if there is none. */
bool plan_staging(const struct nest *nest, const struct schedule *schedule, const int64_t limits[AXIS_COUNT],
                  int64_t bytes, int reserved, struct staging *staging);

/* The sources along W that lie in some window, which are the first so many. */
int64_t used_sources(const struct axis_map *map);

/* Whether the sweep along W can read the tensor itself. */
bool pools_only_rows(const struct nest *nest);

#endif
