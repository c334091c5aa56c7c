/* Which source positions each output position of an axis is made from.
 *
 * Forward, an output is a window and its taps are positions of x. Backward, the map is transposed: an output
 * is a position of x and its taps are the windows that hold it. Either way the taps are evenly spaced and the
 * pattern repeats, so one traversal serves both.
 *
 * Along an open axis, every number here is the largest that any size gives. */
#ifndef POOLC_PLAN_AXIS_MAP_H
#define POOLC_PLAN_AXIS_MAP_H

#include "problem/problem.h"

struct axis_map {
    struct axis axis;
    bool transposed;
    int64_t sources, outputs;
    int64_t step;            /* between taps */
    int64_t most_taps;       /* of any output, valid or not */
    int64_t period, advance; /* `period` outputs later, the taps lie `advance` further on */
    int64_t inverse;         /* transposed: of stride / gcd(stride, dilation), modulo `step` */
};

struct taps {
    int64_t first, count;
};

struct range {
    int64_t first, end;
};

struct axis_map axis_map_of(struct axis axis, bool transposed);

/* Maps each of `length` positions to itself. */
struct axis identity_axis(int64_t length);
bool axis_is_identity(const struct axis *axis);

/* One window that is exactly the axis. */
bool axis_is_whole(const struct axis *axis);

/* An axis with a border is walked as a longer one without pads. Only loads know what lies beyond its ends. */
struct axis axis_with_border(struct axis axis);
struct axis axis_without_border(struct axis axis);
bool axis_has_border(const struct axis *axis);

/* Of an open axis; the pads of a fixed one are numbers already. */
bool axis_pads_to_same(const struct axis *axis);

/* What an open size decides besides the number of positions: the first pad, and the length of a window. */
bool axis_pad_varies(const struct axis *axis);
bool axis_window_varies(const struct axis *axis);

/* No size of an open axis takes a window further than this beyond its end. */
int64_t axis_most_overhang(const struct axis *axis);

bool map_has_open_outputs(const struct axis_map *map);

/* The taps as if the axis had no ends, and those of them that are valid. */
struct taps map_taps(const struct axis_map *map, int64_t output);
struct taps map_valid_taps(const struct axis_map *map, int64_t output);

/* No output has more valid taps than this. */
int64_t map_most_valid_taps(const struct axis_map *map);

/* The source positions that `outputs` reach, as if the axis had no ends. Takes time for each output. */
struct range map_reach(const struct axis_map *map, struct range outputs);

/* No run of `outputs` positions reaches more sources than this. */
int64_t map_most_sources(const struct axis_map *map, int64_t outputs);

/* How far the taps move from one tile of `outputs` positions to the next. */
int64_t map_advance(const struct axis_map *map, int64_t outputs);

/* How many of a tile's sources the next tile reaches too. */
int64_t map_overlap(const struct axis_map *map);

#endif
