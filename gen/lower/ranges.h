/* Ranges and boxes that are known only at run time. */
#ifndef POOLC_LOWER_RANGES_H
#define POOLC_LOWER_RANGES_H

#include "gen/lower/stage.h"

static inline struct ir_node *at_least_zero(struct ir *ir, struct ir_node *a)
{
    return ir_binary_int(ir, IR_MAX, a, 0);
}

/* From 0 on. */
struct ir_range range_below(struct ir *ir, int64_t end);
struct ir_range range_up_to(struct ir *ir, struct ir_node *end);

/* It may end before it begins. */
struct ir_range range_overlap(struct ir *ir, struct ir_range a, struct ir_range b);

/* Widens a range to `length` if it is shorter, without leaving `bounds`. */
struct ir_range range_at_least(struct ir *ir, struct ir_range range, int64_t length, struct ir_range bounds);

/* Opens a loop over even pieces of a range that is at most `most` long. None is longer than `size`, and all
 * begin at multiples of `grain`, as the range must. */
struct ir_range begin_pieces(struct ir *ir, struct ir_range range, int64_t most, int64_t size, int64_t grain);

/* Closes so many loops. */
void end_loops(struct ir *ir, int count);

#endif
