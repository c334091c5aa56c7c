/* What an average divides by. */
#ifndef POOLC_LOWER_DIVISOR_H
#define POOLC_LOWER_DIVISOR_H

#include "gen/lower/stage.h"

/* `factor` over the divisor of each of the windows. If `type` has fewer lanes than the stage, they are
 * for every other window. */
struct ir_node *over_divisor(const struct stage *stage, const struct place *windows, double factor,
                             struct ir_type type);

/* For one window: the product of its counts of taps along the axes where those vary, and that of the others.
 */
struct ir_node *varying_divisor(const struct stage *stage, const struct place *window, enum ir_scalar scalar);
int64_t fixed_divisor(const struct nest *nest);

#endif
