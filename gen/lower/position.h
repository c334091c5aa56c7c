/* What depends on where a window or a tap is: its valid taps, its divisor, its code. */
#ifndef POOLC_LOWER_POSITION_H
#define POOLC_LOWER_POSITION_H

#include "gen/lower/pass.h"

struct span {
    struct ir_node *first, *count;
};

/* map_valid_taps, for a target known only at run time. */
struct span valid_span(struct ir *ir, const struct axis_map *map, struct ir_node *target);

/* The sources that `targets` reach, and at least one. */
struct range sources_reached(struct ir *ir, const struct axis_map *map, struct range targets);

/* `factor` over the divisor of each of the windows. With half the pass's lanes, `type` takes every other one.
 */
struct ir_node *over_divisor(const struct pass *pass, const struct place *windows, double factor,
                             struct ir_type type);

/* The codes of the elements of x at `place`, and what the windows at `place` take from a code to make an
 * index. */
struct ir_node *tap_code(const struct pass *pass, const struct place *taps);
struct ir_node *window_code(const struct pass *pass, const struct place *windows);

#endif
