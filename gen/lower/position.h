/* What depends on where a window or a tap is: its valid taps, its divisor, its id. */
#ifndef POOLC_LOWER_POSITION_H
#define POOLC_LOWER_POSITION_H

#include "gen/lower/stage.h"

struct ir_taps {
    struct ir_node *first, *count;
};

/* map_valid_taps, for an output known only at run time. */
struct ir_taps valid_taps(struct ir *ir, const struct axis_map *map, struct ir_node *output);

/* The sources that `outputs` reach, and at least one. */
struct ir_range sources_reached(struct ir *ir, const struct axis_map *map, struct ir_range outputs);

/* `factor` over the divisor of each of the windows. If `type` has fewer lanes than the stage, they are
 * for every other window. */
struct ir_node *over_divisor(const struct stage *stage, const struct place *windows, double factor,
                             struct ir_type type);

/* The ids of the elements of x at `taps`. An index is the winner's id less the id of its window. */
struct ir_node *tap_id(const struct stage *stage, const struct place *taps);
struct ir_node *window_id(const struct stage *stage, const struct place *windows);

#endif
