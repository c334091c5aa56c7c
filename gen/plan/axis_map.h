/* Which source positions each target position of an axis is made from.
 *
 * Forward, a target is a window and its taps are positions of x. Backward, the map is transposed: a target is
 * a position of x and its taps are the windows that hold it. Either way the taps are evenly spaced and the
 * pattern repeats, so one traversal serves both. */
#ifndef POOLC_PLAN_AXIS_MAP_H
#define POOLC_PLAN_AXIS_MAP_H

#include "runtime/problem.h"

struct axis_map {
    struct axis axis;
    bool transposed;
    int64_t sources, targets;
    int64_t step;            /* between taps */
    int64_t most_taps;       /* of any target, valid or not */
    int64_t period, advance; /* `period` targets later, the taps lie `advance` further on */
    int64_t inverse;         /* transposed: of stride / gcd(stride, dilation), modulo `step` */
};

struct taps {
    int64_t first, count;
};

struct interval {
    int64_t first, end;
};

struct axis_map axis_map_of(struct axis axis, bool transposed);

/* Maps each of `length` positions to itself. */
struct axis identity_axis(int64_t length);
bool axis_is_identity(const struct axis *axis);

/* One window that is exactly the axis. */
bool axis_is_whole(const struct axis *axis);

/* The taps as if the axis had no ends, and those of them that are valid. */
struct taps map_taps(const struct axis_map *map, int64_t target);
struct taps map_valid_taps(const struct axis_map *map, int64_t target);

/* No target has more valid taps than this. */
int64_t map_most_valid_taps(const struct axis_map *map);

/* The source positions that `targets` reach, as if the axis had no ends. Takes time for each target. */
struct interval map_reach(const struct axis_map *map, struct interval targets);

/* No run of `targets` positions reaches more sources than this. */
int64_t map_most_sources(const struct axis_map *map, int64_t targets);

/* How far the taps move from one tile of `targets` positions to the next. */
int64_t map_advance(const struct axis_map *map, int64_t targets);

/* How many of a tile's sources the next tile reaches too. */
int64_t map_overlap(const struct axis_map *map);

#endif
