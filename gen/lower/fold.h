/* Reduces the taps of one target along the tiled axes, one axis inside another. */
#ifndef POOLC_LOWER_FOLD_H
#define POOLC_LOWER_FOLD_H

#include "gen/lower/strip.h"

/* A target, as a tile's number and an offset in that tile along each axis. */
struct fold {
    const struct pass *pass;
    const struct strip *strip;
    struct ir_node *plane;
    struct ir_node *tile[AXIS_COUNT];
    int offset[AXIS_COUNT];

    /* With a carry: the taps of the sliding axis from `first_tap` on. Those that are NULL are filled in. */
    struct columns **known;
    int64_t first_tap;
};

/* Where the target is. One past the end of an axis, in a tile that overhangs it, is moved to that end;
 * fold_is_inside tells. */
struct place fold_target(const struct fold *fold);
struct ir_node *fold_is_inside(const struct fold *fold);

void fold_all(const struct fold *fold, struct columns *columns);

/* With a carry: one tap of the sliding axis, counted as in its first tile, reduced along the other axes. */
void fold_tap(const struct fold *fold, int64_t tap, struct columns *columns);

#endif
