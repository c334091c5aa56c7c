/* A schedule says how a nest is walked. It is plain data with a one-line text form. */
#ifndef POOLC_PLAN_SCHEDULE_H
#define POOLC_PLAN_SCHEDULE_H

#include "gen/plan/nest.h"
#include "problem/generator.h"

enum {
    LOOPED = 0,
    MAX_COLUMNS = 48, /* vectors across a strip */
    MAX_FLAT_VECTORS = 160,
    MAX_TILE_OUTPUTS = 256,
    MAX_CARRY_REACH = 160,
    MAX_BLOCK_LEVELS = 12,
    BUSY_VECTORS = 4, /* chains of additions that hide the latency of one */
};

/* What the lanes of a vector are. */
enum lane_mode {
    LANES_CHANNELS, /* neighbours along `inner`, which never meet */
    LANES_ROW,      /* neighbours along W and `inner` as one axis; shuffles bring a window's taps together */
    LANES_TAPS,     /* taps of one long window along W, reduced across lanes at the end */
};

struct schedule {
    enum lane_mode mode;
    int lanes;
    int strip;            /* outputs along the lanes' axis that are computed together */
    int tile[AXIS_COUNT]; /* the same along the other axes, with taps unrolled; or LOOPED: one, in a loop */
    bool carry;           /* what a tile shares with the next along the last of them stays in registers */
    bool lanes_first;     /* LANES_ROW: reduce along W before the other axes */
    int flat;             /* LANES_ROW: this many planes are one run of vectors; strip and tiles are unused */
    bool split;   /* reduce one axis at a time, through scratch; a tile is unrolled along its own axis */
    bool scatter; /* windows add to their outputs; the other words are for the forward pass, if any */
    bool stream;  /* a run that outgrows the caches stores past them */
    int prefetch; /* bytes to ask for ahead of each load; 0: none */
    int unit_kib; /* the memory that a work unit should move */
};

/* Loops over everything, one vector of channels at a time. It fits every nest. */
struct schedule general_schedule(int lanes);

/* The axes that tiles cover come first; the last of them is the one that slides. */
int tiled_axes(const struct schedule *schedule);

/* Axes are reduced one inside another in scan order, except that one with a carry is outermost: what it
 * carries is reduced already. */
int reduced_axis(const struct schedule *schedule, int depth);

int tile_length(const struct nest *nest, const struct schedule *schedule, int axis);

/* The map of the axis that the lanes lie along, and the elements at each of its positions. */
struct axis_map lane_map(const struct nest *nest, const struct schedule *schedule);
int64_t lane_group(const struct nest *nest, const struct schedule *schedule);

/* Whether that axis has an open number of outputs. Its strips are then of two kinds: whole ones that meet no
 * border, and *edge strips* of this many outputs, which find at run time which of their lanes are there. */
bool has_open_strips(const struct nest *nest, const struct schedule *schedule);
int64_t edge_strip(const struct nest *nest, const struct target *target, const struct schedule *schedule);

/* LANES_ROW, backward: whether a row's windows follow no fixed pattern, so that a strip loops over them. */
bool loops_along_row(const struct nest *nest, const struct schedule *schedule);

/* LANES_ROW puts a long window together from blocks that its neighbours share. Level 0 is the row itself. At
 * each further level, element i is the reduction of `block` positions from i * `step` on. */
struct block_level {
    int64_t block, step;
};

/* Returns the number of levels. */
int block_levels(const struct nest *nest, struct block_level levels[MAX_BLOCK_LEVELS]);

/* LANES_TAPS: whether windows are taken one at a time, and their valid taps found at run time. Otherwise all
 * are alike, and several end together. */
bool has_lone_windows(const struct nest *nest, const struct schedule *schedule);

/* LANES_TAPS: whether windows are whole planes of an open size. A strip of them shares one loop. */
bool has_open_planes(const struct nest *nest, const struct schedule *schedule);

/* The positions of a lone window that are read at a time: a power of two that fills whole vectors. */
int64_t lone_window_chunk(const struct nest *nest, const struct schedule *schedule);

/* Counts of taps along a row may be worked out in lanes of 32 bits, if the padded row is no longer. */
enum { LONGEST_COUNTED_ROW = 1 << 29 };
bool is_countable_row(const struct axis *axis);

/* What the forward pass of a scatter follows. */
struct schedule without_scatter(const struct schedule *schedule);

int widest_lanes(const struct nest *nest, const struct target *target);

/* Returns why the lowering cannot follow the schedule, or NULL if it can. */
const char *schedule_fault(const struct nest *nest, const struct target *target,
                           const struct schedule *schedule);

void schedule_format(const struct schedule *schedule, char text[SCHEDULE_TEXT_SIZE]);
bool schedule_parse(const char *text, struct schedule *schedule);
bool schedules_are_equal(const struct schedule *a, const struct schedule *b);

/* One word of a CPU's or a GPU's schedule, such as tile=1,2,0. */
enum { WORD_IS_BOOL = 1, WORD_ALWAYS_PRINTED = 2, WORD_ON_GPU = 4 /* printed for a GPU's thread too */ };
struct schedule_word {
    const char *name;
    int count;
    size_t offsets[AXIS_COUNT + 2]; /* of the members that hold its numbers */
    int flags;
};
void word_append(const struct schedule_word *word, const void *schedule, char text[SCHEDULE_TEXT_SIZE]);
void schedule_append(const struct schedule *schedule, bool on_gpu, char text[SCHEDULE_TEXT_SIZE]);

/* Reads one of `choices` at the cursor, moves past it and returns which it was, or else -1. */
int word_take(const struct schedule_word *choices, int count, const char **cursor, void *schedule);

#endif
