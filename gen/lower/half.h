/* f16 and bf16, which are stored as IR_U16. */
#ifndef POOLC_LOWER_HALF_H
#define POOLC_LOWER_HALF_H

#include "gen/ir/build.h"
#include "include/poolc.h"

struct ir_node *half_to_float(struct ir *ir, enum poolc_dtype dtype, struct ir_node *bits);

/* Rounds to nearest even. A NaN must have come from half_to_float or from arithmetic. */
struct ir_node *half_from_float(struct ir *ir, enum poolc_dtype dtype, struct ir_node *number);

/* Two neighbouring bf16 share a lane of f32, so the even and the odd ones convert without leaving it. */
struct ir_node *bf16_of_pairs(struct ir *ir, struct ir_node *bits, bool odd);
struct ir_node *bf16_pairs(struct ir *ir, struct ir_node *even, struct ir_node *odd);

/* Keys are integers that compare as their numbers do, with NaN above all others. Keys of IR_I16 rise with
 * their numbers, and keys of IR_U16 fall. */
struct ir_node *half_to_key(struct ir *ir, enum poolc_dtype dtype, enum ir_scalar key, struct ir_node *bits);
struct ir_node *half_from_key(struct ir *ir, enum poolc_dtype dtype, struct ir_node *key);

struct ir_node *half_magnitude(struct ir *ir, struct ir_node *bits);

#endif
