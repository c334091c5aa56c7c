/* f16 and bf16, which are stored as IR_U16. */
#ifndef POOLC_LOWER_HALF_H
#define POOLC_LOWER_HALF_H

#include "gen/ir/build.h"
#include "include/poolc.h"

struct ir_node *half_to_float(struct ir *ir, enum poolc_dtype dtype, struct ir_node *bits);

/* Rounds to nearest even. A NaN must have come from half_to_float or from arithmetic. */
struct ir_node *half_from_float(struct ir *ir, enum poolc_dtype dtype, struct ir_node *number);

/* Turns bits into keys, and keys back. Keys are IR_I16, ordered as their numbers are, with NaN above
 * infinity. */
struct ir_node *half_flip_order(struct ir *ir, enum poolc_dtype dtype, struct ir_node *bits);

#endif
