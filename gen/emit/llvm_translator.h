/* The state of one kernel's translation to LLVM IR, and the steps that its files share.
 *
 * Vector masks are vectors of i1 only where the target has mask registers. Elsewhere they are integers as
 * wide as what was compared, because LLVM packs and unpacks a vector of i1 that outlives its block. */
#ifndef POOLC_EMIT_LLVM_TRANSLATOR_H
#define POOLC_EMIT_LLVM_TRANSLATOR_H

#include "gen/emit/llvm.h"

struct translator {
    struct llvm_unit *unit;
    LLVMContextRef context;
    LLVMBuilderRef builder;
    const struct ir_kernel *kernel;
    const struct target *target;
    LLVMValueRef function;
    LLVMValueRef first, last;
    LLVMValueRef buffers[IR_MAX_BUFFERS];
    LLVMValueRef status_slot;
    LLVMValueRef leading_lanes[IR_MAX_LANES]; /* by count */
    LLVMValueRef *values;                     /* by node */
    LLVMValueRef *variables;                  /* their stack slots */
};

/* llvm_value.c */

LLVMTypeRef llvm_integer(const struct translator *t, int bits);
LLVMValueRef llvm_int32(const struct translator *t, int value);
LLVMTypeRef llvm_with_lanes(LLVMTypeRef element, int lanes);

/* f16 travels as its bits: on most targets LLVM would widen a `half` to float and back at every step. */
LLVMTypeRef llvm_scalar_type(const struct translator *t, enum ir_scalar scalar);

bool llvm_is_bit_mask(const struct translator *t, struct ir_type type);
LLVMTypeRef llvm_element_type(const struct translator *t, struct ir_type type);
LLVMTypeRef llvm_type(const struct translator *t, struct ir_type type);
LLVMValueRef llvm_value(struct translator *t, const struct ir_node *node);

/* A mask as the i1 lanes that LLVM's instructions take. */
LLVMValueRef llvm_truth(struct translator *t, const struct ir_node *mask);

LLVMValueRef llvm_from_truth(struct translator *t, LLVMValueRef lanes, struct ir_type type);
LLVMValueRef llvm_intrinsic(struct translator *t, const char *name, LLVMTypeRef *overloads, size_t count);
LLVMValueRef llvm_call(struct translator *t, LLVMValueRef function, LLVMValueRef *arguments);

/* Calls an intrinsic that is overloaded on the type of its first argument. */
LLVMValueRef llvm_call_intrinsic(struct translator *t, const char *name, LLVMValueRef *arguments);

LLVMValueRef llvm_pick_lanes(struct translator *t, LLVMValueRef a, LLVMValueRef b, const int *picks,
                             int count);

/* An output has the type of the first operand. A statement without one has side effects. */
LLVMValueRef llvm_asm(struct translator *t, const char *text, const char *constraints, LLVMValueRef *operands,
                      int count);

/* With an output, gives `operand` back as a value that LLVM knows nothing of. */
LLVMValueRef llvm_empty_asm(struct translator *t, const char *constraints, LLVMValueRef operand);

/* llvm_shuffle.c */

LLVMValueRef llvm_shuffle(struct translator *t, const struct ir_node *node);

/* llvm_status.c */

LLVMValueRef llvm_get_status(struct translator *t);
LLVMValueRef llvm_set_status(struct translator *t, const struct ir_node *node);
LLVMValueRef llvm_meet_nan(struct translator *t);
LLVMValueRef llvm_flagging_extreme(struct translator *t, const struct ir_node *node);

/* llvm_memory.c */

LLVMValueRef llvm_address(struct translator *t, const struct ir_node *node);
LLVMValueRef llvm_load(struct translator *t, const struct ir_node *node);
LLVMValueRef llvm_store(struct translator *t, const struct ir_node *node);
LLVMValueRef llvm_prefetch(struct translator *t, const struct ir_node *node);

#endif
