/* Builds the operations that only a GPU has. */
#ifndef POOLC_IR_GPU_H
#define POOLC_IR_GPU_H

#include "gen/ir/build.h"

enum { WARP_SIZE = 32, WIDEST_ACCESS = 16 };

/* This thread's number in a block of `threads`. */
struct ir_node *ir_thread(struct ir *ir, int threads);

/* These two are statements, which every thread of the block must reach. */
void ir_barrier(struct ir *ir);
struct ir_node *ir_exchange(struct ir *ir, struct ir_node *value, int distance);

/* `op` is one of the 16-bit forms of IR_MAXIMUM and IR_MINIMUM. */
struct ir_node *ir_maximum(struct ir *ir, enum ir_op op, struct ir_node *a, struct ir_node *b);

struct ir_node *ir_round_bf16(struct ir *ir, struct ir_node *number);

#endif
