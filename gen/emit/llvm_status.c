/* x86's float status word, MXCSR, in LLVM IR. */
#include "gen/emit/llvm_translator.h"

/* The word moves only to and from memory. */
static LLVMValueRef status_slot(struct translator *t)
{
    if (t->status_slot)
        return t->status_slot;
    LLVMBasicBlockRef current = LLVMGetInsertBlock(t->builder);
    LLVMPositionBuilderBefore(t->builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(t->function)));
    t->status_slot = LLVMBuildAlloca(t->builder, llvm_integer(t, 32), "status");
    LLVMPositionBuilderAtEnd(t->builder, current);
    return t->status_slot;
}

LLVMValueRef llvm_get_status(struct translator *t)
{
    LLVMValueRef slot = status_slot(t);
    llvm_call(t, llvm_intrinsic(t, "llvm.x86.sse.stmxcsr", NULL, 0), &slot);
    return LLVMBuildLoad2(t->builder, llvm_integer(t, 32), slot, "");
}

LLVMValueRef llvm_set_status(struct translator *t, const struct ir_node *node)
{
    LLVMValueRef slot = status_slot(t);
    LLVMBuildStore(t->builder, llvm_value(t, node->a), slot);
    return llvm_call(t, llvm_intrinsic(t, "llvm.x86.sse.ldmxcsr", NULL, 0), &slot);
}

/* A word of ones is a NaN. */
LLVMValueRef llvm_meet_nan(struct translator *t)
{
    const char *text = t->target->vector_bytes > 16
                           ? "vpcmpeqd %xmm0, %xmm0, %xmm0; vmaxps %xmm0, %xmm0, %xmm0"
                           : "pcmpeqd %xmm0, %xmm0; maxps %xmm0, %xmm0";
    return llvm_asm(t, text, "~{xmm0},~{memory}", NULL, 0);
}

/* Given a comparison and a choice, LLVM would be free to use instructions that leave the flag alone. */
LLVMValueRef llvm_flagging_extreme(struct translator *t, const struct ir_node *node)
{
    enum { CURRENT_ROUNDING = 4 };
    static const char *const names[3][2][2] = {
        {{"llvm.x86.sse.min.ps", "llvm.x86.sse.max.ps"}, {"llvm.x86.sse2.min.pd", "llvm.x86.sse2.max.pd"}},
        {{"llvm.x86.avx.min.ps.256", "llvm.x86.avx.max.ps.256"},
         {"llvm.x86.avx.min.pd.256", "llvm.x86.avx.max.pd.256"}},
        {{"llvm.x86.avx512.min.ps.512", "llvm.x86.avx512.max.ps.512"},
         {"llvm.x86.avx512.min.pd.512", "llvm.x86.avx512.max.pd.512"}},
    };
    int bytes = node->type.lanes * ir_scalar_size(node->type.scalar);
    const char *name = names[bytes / 32][node->type.scalar == IR_F64][node->op == IR_MAX];
    return llvm_call(
        t, llvm_intrinsic(t, name, NULL, 0),
        (LLVMValueRef[]){llvm_value(t, node->a), llvm_value(t, node->b), llvm_int32(t, CURRENT_ROUNDING)});
}
