/* Loads and stores in LLVM IR, of whole vectors and of their first lanes. */
#include "gen/emit/llvm_translator.h"

#include <string.h>

static LLVMValueRef element_of(struct translator *t, const struct ir_buffer *buffer, const struct ir_node *at)
{
    LLVMValueRef offset = llvm_value(t, at);
    return LLVMBuildGEP2(t->builder, llvm_scalar_type(t, buffer->scalar),
                         t->buffers[buffer - t->kernel->buffers], &offset, 1, "");
}

LLVMValueRef llvm_address(struct translator *t, const struct ir_node *node)
{
    LLVMValueRef element = element_of(t, node->buffer, node->a);
    if (!ir_may_read_margins(node))
        return element;
    return LLVMBuildSelect(t->builder, llvm_truth(t, node->c), element_of(t, node->buffer->margins, node->b),
                           element, "");
}

/* Drops lanes from the end of `vector`, or adds zeros there. */
static LLVMValueRef resize(struct translator *t, LLVMValueRef vector, int from, int to)
{
    if (from == to)
        return vector;
    int picks[IR_MAX_LANES] = {0};
    for (int i = 0; i < to; i++)
        picks[i] = i < from ? i : from;
    return llvm_pick_lanes(t, vector, LLVMConstNull(LLVMTypeOf(vector)), picks, to);
}

/* The mask of the first `count` lanes, made once on entry. It passes through an empty asm, or LLVM would
 * fill a mask register anew in every pass of the loop that uses it. All have the widest type, because LLVM
 * merges such asm statements without regard to their width. */
static LLVMValueRef leading_lanes(struct translator *t, int count)
{
    LLVMValueRef *known = &t->leading_lanes[count];
    if (*known)
        return *known;
    LLVMValueRef bits[IR_MAX_LANES] = {0};
    for (int i = 0; i < IR_MAX_LANES; i++)
        bits[i] = LLVMConstInt(llvm_integer(t, 1), i < count, false);
    LLVMValueRef mask = LLVMConstVector(bits, IR_MAX_LANES);

    LLVMBasicBlockRef current = LLVMGetInsertBlock(t->builder);
    LLVMPositionBuilderBefore(t->builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(t->function)));
    *known = llvm_empty_asm(t, "=^Yk,0", mask);
    LLVMPositionBuilderAtEnd(t->builder, current);
    return *known;
}

/* Loads if `stored` is NULL. */
static LLVMValueRef masked_access(struct translator *t, const struct ir_node *node, struct ir_type type,
                                  LLVMValueRef stored)
{
    LLVMValueRef pointer = llvm_address(t, node);
    LLVMTypeRef overloads[] = {llvm_type(t, type), LLVMTypeOf(pointer)};
    LLVMValueRef function =
        llvm_intrinsic(t, stored ? "llvm.masked.store" : "llvm.masked.load", overloads, 2);

    LLVMValueRef arguments[5] = {0};
    int count = 0;
    if (stored)
        arguments[count++] = stored;
    arguments[count++] = pointer;
    if (LLVMCountParams(function) == 4) /* the alignment is an argument up to LLVM 21 */
        arguments[count++] = llvm_int32(t, ir_scalar_size(type.scalar));
    arguments[count++] = ir_access_mask(node)
                             ? llvm_truth(t, ir_access_mask(node))
                             : resize(t, leading_lanes(t, node->count), IR_MAX_LANES, type.lanes);
    arguments[count] = LLVMConstNull(overloads[0]);
    return llvm_call(t, function, arguments);
}

/* A narrower vector needs no mask register, and crosses fewer cache lines. */
static bool needs_mask(const struct ir_node *node, struct ir_type type)
{
    bool power_of_two = (node->count & (node->count - 1)) == 0;
    return ir_access_mask(node) ||
           (node->count < type.lanes && (!power_of_two || node->count * ir_scalar_size(type.scalar) < 16));
}

LLVMValueRef llvm_load(struct translator *t, const struct ir_node *node)
{
    if (needs_mask(node, node->type))
        return masked_access(t, node, node->type, NULL);
    LLVMTypeRef type = llvm_with_lanes(llvm_scalar_type(t, node->type.scalar), node->count);
    LLVMValueRef loaded = LLVMBuildLoad2(t->builder, type, llvm_address(t, node), "");
    LLVMSetAlignment(loaded, ir_scalar_size(node->type.scalar));
    return resize(t, loaded, node->count, node->type.lanes);
}

LLVMValueRef llvm_store(struct translator *t, const struct ir_node *node)
{
    struct ir_type type = node->b->type;
    if (needs_mask(node, type))
        return masked_access(t, node, type, llvm_value(t, node->b));
    LLVMValueRef lanes = resize(t, llvm_value(t, node->b), type.lanes, node->count);
    LLVMValueRef stored = LLVMBuildStore(t->builder, lanes, llvm_address(t, node));
    LLVMSetAlignment(stored, ir_scalar_size(type.scalar));
    return stored;
}

LLVMValueRef llvm_prefetch(struct translator *t, const struct ir_node *node)
{
    enum { FOR_READING = 0, INTO_ALL_LEVELS = 3, AS_DATA = 1 };
    LLVMValueRef pointer = llvm_address(t, node);
    LLVMValueRef arguments[] = {pointer, llvm_int32(t, FOR_READING), llvm_int32(t, INTO_ALL_LEVELS),
                                llvm_int32(t, AS_DATA)};
    return llvm_call_intrinsic(t, "llvm.prefetch", arguments);
}
