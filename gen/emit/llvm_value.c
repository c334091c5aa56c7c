/* LLVM's types, constants and intrinsics for kernel IR. */
#include "gen/emit/llvm_translator.h"

#include <string.h>

LLVMTypeRef llvm_integer(const struct translator *t, int bits)
{
    return LLVMIntTypeInContext(t->context, bits);
}

LLVMValueRef llvm_int32(const struct translator *t, int value)
{
    return LLVMConstInt(llvm_integer(t, 32), value, true);
}

LLVMTypeRef llvm_with_lanes(LLVMTypeRef element, int lanes)
{
    return lanes == 1 ? element : LLVMVectorType(element, lanes);
}

LLVMTypeRef llvm_scalar_type(const struct translator *t, enum ir_scalar scalar)
{
    if (scalar == IR_F32)
        return LLVMFloatTypeInContext(t->context);
    if (scalar == IR_F64)
        return LLVMDoubleTypeInContext(t->context);
    return llvm_integer(t, 8 * ir_scalar_size(scalar));
}

bool llvm_is_bit_mask(const struct translator *t, struct ir_type type)
{
    return type.mask && (type.lanes == 1 || t->target->mask_registers);
}

LLVMTypeRef llvm_element_type(const struct translator *t, struct ir_type type)
{
    return llvm_is_bit_mask(t, type) ? llvm_integer(t, 1) : llvm_scalar_type(t, type.scalar);
}

LLVMTypeRef llvm_type(const struct translator *t, struct ir_type type)
{
    return llvm_with_lanes(llvm_element_type(t, type), type.lanes);
}

static LLVMValueRef constant(const struct translator *t, const struct ir_node *node)
{
    bool bit_mask = llvm_is_bit_mask(t, node->type);
    LLVMTypeRef bits_type = llvm_integer(t, bit_mask ? 1 : 8 * ir_scalar_size(node->type.scalar));
    LLVMValueRef lanes[IR_MAX_LANES] = {0};
    for (int i = 0; i < node->type.lanes; i++) {
        uint64_t bits = node->bits[i] & (UINT64_MAX >> (64 - LLVMGetIntTypeWidth(bits_type)));
        lanes[i] = LLVMConstBitCast(LLVMConstInt(bits_type, bits, false), llvm_element_type(t, node->type));
    }
    return node->type.lanes == 1 ? lanes[0] : LLVMConstVector(lanes, node->type.lanes);
}

LLVMValueRef llvm_value(struct translator *t, const struct ir_node *node)
{
    if (node->op == IR_FIRST)
        return t->first;
    if (node->op == IR_LAST)
        return t->last;
    if (node->op == IR_CONSTANT && !t->values[node->id])
        t->values[node->id] = constant(t, node);
    return t->values[node->id];
}

LLVMValueRef llvm_truth(struct translator *t, const struct ir_node *mask)
{
    LLVMValueRef lanes = llvm_value(t, mask);
    if (llvm_is_bit_mask(t, mask->type))
        return lanes;
    return LLVMBuildICmp(t->builder, LLVMIntSLT, lanes, LLVMConstNull(LLVMTypeOf(lanes)), "");
}

LLVMValueRef llvm_from_truth(struct translator *t, LLVMValueRef lanes, struct ir_type type)
{
    return LLVMBuildSExtOrBitCast(t->builder, lanes, llvm_type(t, type), "");
}

LLVMValueRef llvm_intrinsic(struct translator *t, const char *name, LLVMTypeRef *overloads, size_t count)
{
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    return LLVMGetIntrinsicDeclaration(t->unit->module, id, overloads, count);
}

LLVMValueRef llvm_call(struct translator *t, LLVMValueRef function, LLVMValueRef *arguments)
{
    return LLVMBuildCall2(t->builder, LLVMGlobalGetValueType(function), function, arguments,
                          LLVMCountParams(function), "");
}

LLVMValueRef llvm_call_intrinsic(struct translator *t, const char *name, LLVMValueRef *arguments)
{
    LLVMTypeRef type = LLVMTypeOf(arguments[0]);
    return llvm_call(t, llvm_intrinsic(t, name, &type, 1), arguments);
}

LLVMValueRef llvm_pick_lanes(struct translator *t, LLVMValueRef a, LLVMValueRef b, const int *picks,
                             int count)
{
    LLVMValueRef lanes[IR_MAX_LANES] = {0};
    for (int i = 0; i < count; i++)
        lanes[i] = llvm_int32(t, picks[i]);
    return LLVMBuildShuffleVector(t->builder, a, b, LLVMConstVector(lanes, count), "");
}

LLVMValueRef llvm_asm(struct translator *t, const char *text, const char *constraints, LLVMValueRef *operands,
                      int count)
{
    enum { MOST_OPERANDS = 3 };
    bool returns = constraints[0] == '=';
    LLVMTypeRef types[MOST_OPERANDS] = {0};
    for (int i = 0; i < count; i++)
        types[i] = LLVMTypeOf(operands[i]);
    LLVMTypeRef signature =
        LLVMFunctionType(returns ? types[0] : LLVMVoidTypeInContext(t->context), types, count, false);
    LLVMValueRef statement = LLVMGetInlineAsm(signature, text, strlen(text), constraints, strlen(constraints),
                                              !returns, false, LLVMInlineAsmDialectATT, false);
    return LLVMBuildCall2(t->builder, signature, statement, operands, count, "");
}

LLVMValueRef llvm_empty_asm(struct translator *t, const char *constraints, LLVMValueRef operand)
{
    return llvm_asm(t, "", constraints, &operand, 1);
}
