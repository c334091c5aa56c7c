/* Shuffles in LLVM IR, and the places where LLVM needs help with them. */
#include "gen/emit/llvm_translator.h"
#include "gen/emit/picks.h"

#include <string.h>

/* When only part of a 512-bit vector is kept, LLVM 19 narrows the shuffles that made it. If one of those had
 * zeros between its lanes, the result is an extension that it has no instruction for, and it ends the
 * process. */
static LLVMValueRef shuffled(struct translator *t, const struct ir_node *node, const struct ir_node *operand)
{
    struct ir_type from = operand->type;
    bool narrows = node->type.lanes > 1 && node->type.lanes < from.lanes && !from.mask &&
                   from.lanes * ir_scalar_size(from.scalar) == 64;
    return narrows ? llvm_empty_asm(t, "=v,0", llvm_value(t, operand)) : llvm_value(t, operand);
}

/* Whether each half of the result is that half of `low` and then of `high`, from lane `shift` on. The two say
 * where an operand's lanes begin among the picks. */
static bool slides_halves(const struct ir_node *node, int low, int high, int shift)
{
    int half = node->type.lanes / 2;
    for (int lane = 0; lane < node->type.lanes; lane++) {
        int pick = lane % half + shift < half ? low + lane + shift : high + lane + shift - half;
        if (node->picks[lane] >= 0 && node->picks[lane] != pick)
            return false;
    }
    return true;
}

/* AVX2 does that in one instruction, which LLVM keeps for integers: floats would get two. */
static LLVMValueRef slide_floats(struct translator *t, const struct ir_node *node)
{
    int lanes = node->type.lanes;
    if (!t->target->has_subvectors || node->type.scalar != IR_F32 || lanes != 8 || node->a == node->b ||
        node->a->type.lanes != lanes)
        return NULL;
    for (int shift = 1; shift < lanes / 2; shift += 2) {
        bool a_is_low = slides_halves(node, 0, lanes, shift);
        if (!a_is_low && !slides_halves(node, lanes, 0, shift))
            continue;
        LLVMValueRef operands[] = {llvm_value(t, a_is_low ? node->a : node->b),
                                   llvm_value(t, a_is_low ? node->b : node->a), llvm_int32(t, 4 * shift)};
        return llvm_asm(t, "vpalignr $3, $1, $2, $0", "=x,x,x,i", operands, 3);
    }
    return NULL;
}

/* 16-bit lanes with zeros between them take one masked permute. LLVM would use the slower one of two sources,
 * and clear a register for each. */
static LLVMValueRef spread_words(struct translator *t, const struct ir_node *node)
{
    int width = node->a->type.lanes;
    int lanes = node->type.lanes;
    if (!t->target->mask_registers || node->type.scalar != IR_U16 || node->type.mask || width < 8 ||
        lanes != 2 * width || !ir_is_uniform(node->a) || ir_lane_int(node->a, 0) != 0)
        return NULL;
    int in_place[IR_MAX_LANES];
    LLVMValueRef picks[IR_MAX_LANES];
    uint64_t kept = 0;
    for (int lane = 0; lane < lanes; lane++) {
        in_place[lane] = lane < width ? lane : -1;
        picks[lane] = LLVMConstInt(llvm_integer(t, 16), node->picks[lane] & (width - 1), false);
        kept |= (uint64_t)(node->picks[lane] >= width) << lane;
    }
    LLVMValueRef words = llvm_value(t, node->b);
    LLVMValueRef operands[] = {llvm_pick_lanes(t, words, words, in_place, lanes),
                               LLVMConstVector(picks, lanes),
                               LLVMConstInt(llvm_integer(t, lanes), kept, false)};
    return llvm_asm(t, "vpermw $1, $2, $0 {$3} {z}", "=v,v,v,^Yk", operands, 3);
}

LLVMValueRef llvm_shuffle(struct translator *t, const struct ir_node *node)
{
    LLVMValueRef special = slide_floats(t, node);
    if (!special)
        special = spread_words(t, node);
    if (special)
        return special;
    LLVMValueRef a = shuffled(t, node, node->a);
    LLVMValueRef b = node->b == node->a ? a : shuffled(t, node, node->b);
    int lanes = node->a->type.lanes;
    int picks[IR_MAX_LANES] = {0};
    memcpy(picks, node->picks, node->type.lanes * sizeof *picks);
    settle_picks(picks, node->type.lanes, lanes);
    if (node->type.lanes > 1)
        return llvm_pick_lanes(t, a, b, picks, node->type.lanes);
    int pick = picks[0];
    LLVMValueRef lane =
        LLVMBuildExtractElement(t->builder, pick < lanes ? a : b, llvm_int32(t, pick % lanes), "");
    return LLVMBuildTruncOrBitCast(t->builder, lane, llvm_type(t, node->type), "");
}
