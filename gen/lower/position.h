/* What depends on where a window or a tap is: its valid taps and its id. */
#ifndef POOLC_LOWER_POSITION_H
#define POOLC_LOWER_POSITION_H

#include "gen/lower/stage.h"

struct ir_taps {
    struct ir_node *first, *count;
};

/* The position of a sliding window's first tap, which is negative in the padding. */
struct ir_node *window_start(struct ir *ir, const struct axis *axis, struct ir_node *window);

/* The position of a tap that map_taps counts from `start`. It may lie in the padding, which is_source tells.
 */
struct ir_node *tap_position(struct ir *ir, const struct axis_map *map, struct ir_node *start, int64_t tap);
struct ir_node *is_source(struct ir *ir, const struct axis_map *map, struct ir_node *position);

/* The taps of a window that lie within `bounds`. */
struct ir_taps window_taps(struct ir *ir, const struct axis *axis, struct ir_node *window,
                           struct ir_range bounds);

/* map_valid_taps, for an output known only at run time. */
struct ir_taps valid_taps(struct ir *ir, const struct axis_map *map, struct ir_node *output);

/* The sources that `outputs` reach, and at least one. */
struct ir_range sources_reached(struct ir *ir, const struct axis_map *map, struct ir_range outputs);

/* All the sources that the stage takes along an axis. */
struct ir_range taken_sources(const struct stage *stage, int axis);

/* valid_taps and sources_reached, among those; either may be empty. The taps of outputs that are
 * `step` apart begin and end in rising order. */
struct ir_range tap_range(const struct stage *stage, int axis, struct ir_node *output);
struct ir_range sources_within(const struct stage *stage, int axis, struct ir_range outputs);

/* A mask of the lanes from `first` to before `end`, which may be any numbers. */
struct ir_node *lanes_between(const struct stage *stage, struct ir_node *first, struct ir_node *end);

/* The element of a row that a lane holds, and its position along W, not counting `at[AXIS_W]`. Spare lanes
 * repeat the last. */
int64_t lane_element(const struct place *place, int lane);
int64_t lane_position(const struct stage *stage, const struct place *place, int lane);

/* The ids of the elements of x at `taps`. An index is the winner's id less the id of its window. */
struct ir_node *tap_id(const struct stage *stage, const struct place *taps);
struct ir_node *window_id(const struct stage *stage, const struct place *windows);

#endif
