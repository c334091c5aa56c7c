/* Reduces the taps of one output along the tiled axes, one axis inside another. */
#ifndef POOLC_LOWER_AXES_H
#define POOLC_LOWER_AXES_H

#include "gen/lower/strip.h"

/* One output of a tile, as a tile's number and an offset in that tile along each axis. */
struct tile_item {
    const struct stage *stage;
    const struct strip *strip;
    struct ir_node *plane;
    struct ir_node *tile[AXIS_COUNT];
    int offset[AXIS_COUNT];
    bool clear_of_end; /* along the last tiled axis, the tile and its taps end before the axis does */

    /* With a carry: the taps of the sliding axis from `first_tap` on. Those that are NULL are filled in. */
    struct columns **known;
    int64_t first_tap;
};

/* Where the output is. One past the end of an axis, in a tile that overhangs it, is moved to that end;
 * output_is_inside tells. */
struct place output_place(const struct tile_item *item);
struct ir_node *output_is_inside(const struct tile_item *item);

void reduce_axes(const struct tile_item *item, struct columns *columns);

/* With a carry: one tap of the sliding axis, counted as in its first tile, reduced along the other axes. */
void reduce_tap(const struct tile_item *item, int64_t tap, struct columns *columns);

#endif
