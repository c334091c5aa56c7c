/* Translates kernel IR to LLVM IR, node by node. */
#include "gen/emit/llvm_translator.h"

#include <stdlib.h>
#include <string.h>

enum { SCRATCH_ALIGNMENT = 64, LIKELY_WEIGHT = 2000 };

/* Arithmetic */

static LLVMValueRef binary(struct translator *t, const struct ir_node *node)
{
    static const struct {
        LLVMOpcode on_unsigned, on_signed, on_floats;
    } opcodes[] = {
        [IR_ADD] = {LLVMAdd, LLVMAdd, LLVMFAdd},   [IR_SUB] = {LLVMSub, LLVMSub, LLVMFSub},
        [IR_MUL] = {LLVMMul, LLVMMul, LLVMFMul},   [IR_DIV] = {LLVMUDiv, LLVMUDiv, LLVMFDiv},
        [IR_REM] = {LLVMURem, LLVMURem, LLVMFRem}, [IR_AND] = {LLVMAnd, LLVMAnd, LLVMAnd},
        [IR_OR] = {LLVMOr, LLVMOr, LLVMOr},        [IR_XOR] = {LLVMXor, LLVMXor, LLVMXor},
        [IR_SHL] = {LLVMShl, LLVMShl, LLVMShl},    [IR_SHR] = {LLVMLShr, LLVMAShr, LLVMLShr},
    };
    LLVMOpcode opcode = opcodes[node->op].on_unsigned;
    if (ir_is_float(node->type.scalar))
        opcode = opcodes[node->op].on_floats;
    else if (ir_is_signed(node->type.scalar))
        opcode = opcodes[node->op].on_signed;
    LLVMValueRef result =
        LLVMBuildBinOp(t->builder, opcode, llvm_value(t, node->a), llvm_value(t, node->b), "");

    /* Strength reduction would repeat a division by a size in the innermost loop. A freeze hides it. */
    bool by_size = t->kernel->parameters && (opcode == LLVMUDiv || opcode == LLVMURem);
    return by_size ? LLVMBuildFreeze(t->builder, result, "") : result;
}

/* Spelt out in wider lanes, it would merge with a shift that follows and stay wide. */
static LLVMValueRef high_product(struct translator *t, const struct ir_node *node)
{
    static const char *const names[] = {"llvm.x86.sse2.pmulhu.w", "llvm.x86.avx2.pmulhu.w",
                                        "llvm.x86.avx512.pmulhu.w.512"};
    return llvm_call(t, llvm_intrinsic(t, names[node->type.lanes / 16], NULL, 0),
                     (LLVMValueRef[]){llvm_value(t, node->a), llvm_value(t, node->b)});
}

static LLVMValueRef extreme(struct translator *t, const struct ir_node *node)
{
    static const char *const names[2][2] = {{"llvm.umin", "llvm.umax"}, {"llvm.smin", "llvm.smax"}};
    if (ir_flags_nan(t->target, node->type))
        return llvm_flagging_extreme(t, node);
    bool largest = node->op == IR_MAX;
    LLVMValueRef pair[] = {llvm_value(t, node->a), llvm_value(t, node->b)};
    if (!ir_is_float(node->type.scalar))
        return llvm_call_intrinsic(t, names[ir_is_signed(node->type.scalar)][largest], pair);
    LLVMValueRef wins = LLVMBuildFCmp(t->builder, largest ? LLVMRealOGT : LLVMRealOLT, pair[0], pair[1], "");
    return LLVMBuildSelect(t->builder, wins, pair[0], pair[1], "");
}

static LLVMValueRef compare(struct translator *t, const struct ir_node *node)
{
    static const struct {
        LLVMIntPredicate on_unsigned, on_signed;
        LLVMRealPredicate on_floats;
    } predicates[] = {
        [IR_LT] = {LLVMIntULT, LLVMIntSLT, LLVMRealOLT},
        [IR_LE] = {LLVMIntULE, LLVMIntSLE, LLVMRealOLE},
        [IR_EQ] = {LLVMIntEQ, LLVMIntEQ, LLVMRealOEQ},
        [IR_NE] = {LLVMIntNE, LLVMIntNE, LLVMRealUNE},
    };
    enum ir_scalar scalar = node->a->type.scalar;
    LLVMValueRef a = llvm_value(t, node->a);
    LLVMValueRef b = llvm_value(t, node->b);
    if (ir_is_float(scalar))
        return llvm_from_truth(t, LLVMBuildFCmp(t->builder, predicates[node->op].on_floats, a, b, ""),
                               node->type);
    LLVMIntPredicate predicate =
        ir_is_signed(scalar) ? predicates[node->op].on_signed : predicates[node->op].on_unsigned;
    return llvm_from_truth(t, LLVMBuildICmp(t->builder, predicate, a, b, ""), node->type);
}

static LLVMValueRef any(struct translator *t, const struct ir_node *node)
{
    LLVMValueRef lanes = llvm_truth(t, node->a);
    return node->a->type.lanes == 1 ? lanes : llvm_call_intrinsic(t, "llvm.vector.reduce.or", &lanes);
}

static LLVMValueRef choose(struct translator *t, const struct ir_node *node)
{
    LLVMValueRef condition = llvm_truth(t, node->a);
    return LLVMBuildSelect(t->builder, condition, llvm_value(t, node->b), llvm_value(t, node->c), "");
}

/* Changes of type and of lanes */

static LLVMValueRef convert(struct translator *t, const struct ir_node *node)
{
    struct ir_type from = node->a->type;
    if (from.mask)
        return llvm_from_truth(t, llvm_truth(t, node->a), node->type);

    LLVMTypeRef halves = llvm_with_lanes(LLVMHalfTypeInContext(t->context), from.lanes);
    LLVMTypeRef result = llvm_type(t, node->type);
    LLVMValueRef a = llvm_value(t, node->a);
    if (from.scalar == IR_F16)
        return LLVMBuildFPExt(t->builder, LLVMBuildBitCast(t->builder, a, halves, ""), result, "");
    if (node->type.scalar == IR_F16)
        return LLVMBuildBitCast(t->builder, LLVMBuildFPTrunc(t->builder, a, halves, ""), result, "");
    LLVMOpcode cast =
        LLVMGetCastOpcode(a, ir_is_signed(from.scalar), result, ir_is_signed(node->type.scalar));
    return LLVMBuildCast(t->builder, cast, a, result, "");
}

static LLVMValueRef bitcast(struct translator *t, const struct ir_node *node)
{
    struct ir_type from = node->a->type;
    struct ir_type to = node->type;
    from.mask = to.mask = false;
    LLVMValueRef whole_lanes = llvm_from_truth(t, llvm_value(t, node->a), from);
    LLVMValueRef result = LLVMBuildBitCast(t->builder, whole_lanes, llvm_type(t, to), "");
    if (llvm_is_bit_mask(t, node->type))
        return LLVMBuildICmp(t->builder, LLVMIntSLT, result, LLVMConstNull(LLVMTypeOf(result)), "");
    return result;
}

static LLVMValueRef splat(struct translator *t, const struct ir_node *node)
{
    static const int first_lane[IR_MAX_LANES];
    LLVMValueRef scalar = llvm_value(t, node->a);
    if (node->type.mask)
        scalar = LLVMBuildSExtOrBitCast(t->builder, scalar, llvm_element_type(t, node->type), "");
    if (node->type.lanes == 1)
        return scalar;
    LLVMValueRef nothing = LLVMGetPoison(llvm_type(t, node->type));
    LLVMValueRef vector = LLVMBuildInsertElement(t->builder, nothing, scalar, llvm_int32(t, 0), "");
    return llvm_pick_lanes(t, vector, nothing, first_lane, node->type.lanes);
}

/* Variables and control flow */

/* LLVM would move a pinned value to the end of the loop, since nothing before needs it, and spill its
 * operands meanwhile. An asm with side effects that reads it holds it in place. */
static void pin(struct translator *t, const struct ir_node *node)
{
    if (t->target->architecture != ARCH_WASM32 && node->type.lanes * ir_scalar_size(node->type.scalar) >= 16)
        llvm_empty_asm(t, t->target->architecture == ARCH_X86_64 ? "v" : "w", llvm_value(t, node));
}

static void translate_block(struct translator *t, const struct ir_block *block);

static LLVMBasicBlockRef new_block(struct translator *t, const char *name)
{
    return LLVMCreateBasicBlockInContext(t->context, name);
}

static void enter_block(struct translator *t, LLVMBasicBlockRef block)
{
    LLVMAppendExistingBasicBlock(t->function, block);
    LLVMPositionBuilderAtEnd(t->builder, block);
}

static int count_accesses(const struct ir_block *block)
{
    int count = 0;
    for (const struct ir_node *node = block->first; node; node = node->next)
        count += node->body ? count_accesses(node->body) : node->buffer != NULL;
    return count;
}

/* Strength reduction takes up to half a second on a long loop, where the multiplications that it saves do not
 * show. It cannot see through a freeze, which costs no instruction. */
static LLVMValueRef counter_for_body(struct translator *t, const struct ir_node *node, LLVMValueRef counter)
{
    enum { MOST_ACCESSES_REDUCED = 96 };
    return count_accesses(node->body) > MOST_ACCESSES_REDUCED ? LLVMBuildFreeze(t->builder, counter, "")
                                                              : counter;
}

/* Tests before the first pass and after each, so that a pass takes one branch. */
static LLVMValueRef loop(struct translator *t, const struct ir_node *node)
{
    LLVMValueRef start = llvm_value(t, node->a);
    LLVMValueRef end = llvm_value(t, node->b);
    LLVMBasicBlockRef before = LLVMGetInsertBlock(t->builder);
    LLVMBasicBlockRef body = new_block(t, "loop");
    LLVMBasicBlockRef after = new_block(t, "done");
    LLVMValueRef runs = LLVMBuildICmp(t->builder, LLVMIntSLT, start, end, "");
    if (runs == LLVMConstAllOnes(LLVMTypeOf(runs)))
        LLVMBuildBr(t->builder, body);
    else
        LLVMBuildCondBr(t->builder, runs, body, after);

    enter_block(t, body);
    LLVMValueRef counter = LLVMBuildPhi(t->builder, LLVMTypeOf(start), node->c->name ? node->c->name : "");
    t->values[node->c->id] = counter_for_body(t, node, counter);
    translate_block(t, node->body);
    LLVMValueRef next = LLVMBuildNSWAdd(t->builder, counter, LLVMConstInt(LLVMTypeOf(start), 1, false), "");
    LLVMBuildCondBr(t->builder, LLVMBuildICmp(t->builder, LLVMIntNE, next, end, ""), body, after);
    LLVMAddIncoming(counter, (LLVMValueRef[]){start, next},
                    (LLVMBasicBlockRef[]){before, LLVMGetInsertBlock(t->builder)}, 2);
    enter_block(t, after);
    return NULL;
}

static void annotate(struct translator *t, LLVMValueRef instruction, const char *kind, LLVMMetadataRef *items,
                     size_t count)
{
    LLVMSetMetadata(instruction, LLVMGetMDKindIDInContext(t->context, kind, strlen(kind)),
                    LLVMMetadataAsValue(t->context, LLVMMDNodeInContext2(t->context, items, count)));
}

static void mark_odds(struct translator *t, LLVMValueRef jump, enum ir_odds odds)
{
    static const char label[] = "branch_weights";
    LLVMMetadataRef weights[] = {LLVMMDStringInContext2(t->context, label, strlen(label)),
                                 LLVMValueAsMetadata(llvm_int32(t, odds == IR_USUALLY ? LIKELY_WEIGHT : 1)),
                                 LLVMValueAsMetadata(llvm_int32(t, odds == IR_RARELY ? LIKELY_WEIGHT : 1))};
    annotate(t, jump, "prof", weights, 3);
}

static LLVMValueRef branch(struct translator *t, const struct ir_node *node)
{
    LLVMBasicBlockRef body = new_block(t, "then");
    LLVMBasicBlockRef after = new_block(t, "join");
    LLVMValueRef jump = LLVMBuildCondBr(t->builder, llvm_value(t, node->a), body, after);
    if (node->odds != IR_UNKNOWN_ODDS)
        mark_odds(t, jump, node->odds);
    enter_block(t, body);
    translate_block(t, node->body);
    LLVMBuildBr(t->builder, after);
    enter_block(t, after);
    return NULL;
}

static LLVMValueRef store_either_way(struct translator *t, const struct ir_node *node)
{
    LLVMValueRef bits = llvm_value(t, node->c);
    LLVMValueRef address = LLVMBuildPtrToInt(t->builder, llvm_address(t, node), LLVMTypeOf(bits), "");
    LLVMBasicBlockRef cached = new_block(t, "cached");
    LLVMBasicBlockRef streamed = new_block(t, "streamed");
    LLVMBasicBlockRef after = new_block(t, "stored");
    LLVMValueRef streams = LLVMBuildIsNull(t->builder, LLVMBuildAnd(t->builder, address, bits, ""), "");
    LLVMBuildCondBr(t->builder, streams, streamed, cached);

    enter_block(t, streamed);
    LLVMValueRef store = llvm_store(t, node);
    LLVMSetAlignment(store, CACHE_LINE);
    annotate(t, store, "nontemporal", (LLVMMetadataRef[]){LLVMValueAsMetadata(llvm_int32(t, 1))}, 1);
    LLVMBuildBr(t->builder, after);
    enter_block(t, cached);
    llvm_store(t, node);
    LLVMBuildBr(t->builder, after);
    enter_block(t, after);
    return NULL;
}

static LLVMValueRef translate(struct translator *t, const struct ir_node *node)
{
    switch (node->op) {
    case IR_CONSTANT:
    case IR_FIRST:
    case IR_LAST:
    case IR_COUNTER:
        return llvm_value(t, node);
    case IR_ADD:
    case IR_SUB:
    case IR_MUL:
    case IR_DIV:
    case IR_REM:
    case IR_AND:
    case IR_OR:
    case IR_XOR:
    case IR_SHL:
    case IR_SHR:
        return binary(t, node);
    case IR_MIN:
    case IR_MAX:
        return extreme(t, node);
    case IR_MAXIMUM:
    case IR_MINIMUM:
        return llvm_call_intrinsic(t, node->op == IR_MAXIMUM ? "llvm.maximum" : "llvm.minimum",
                                   (LLVMValueRef[]){llvm_value(t, node->a), llvm_value(t, node->b)});
    case IR_MUL_HIGH:
        return high_product(t, node);
    case IR_SQRT:
        return llvm_call_intrinsic(t, "llvm.sqrt", (LLVMValueRef[]){llvm_value(t, node->a)});
    case IR_LT:
    case IR_LE:
    case IR_EQ:
    case IR_NE:
        return compare(t, node);
    case IR_ANY:
        return any(t, node);
    case IR_SELECT:
        return choose(t, node);
    case IR_CONVERT:
        return convert(t, node);
    case IR_BITCAST:
        return bitcast(t, node);
    case IR_SPLAT:
        return splat(t, node);
    case IR_SHUFFLE:
        return llvm_shuffle(t, node);
    case IR_LOAD:
        return llvm_load(t, node);
    case IR_STORE:
        return node->c && !ir_access_mask(node) ? store_either_way(t, node) : llvm_store(t, node);
    case IR_FENCE:
        return llvm_call(t, llvm_intrinsic(t, "llvm.x86.sse.sfence", NULL, 0), NULL);
    case IR_PREFETCH:
        return llvm_prefetch(t, node);
    case IR_GET_STATUS:
        return llvm_get_status(t);
    case IR_SET_STATUS:
        return llvm_set_status(t, node);
    case IR_MEET_NAN:
        return llvm_meet_nan(t);
    case IR_GET:
        return LLVMBuildLoad2(t->builder, llvm_type(t, node->type), t->variables[node->variable->id], "");
    case IR_SET:
        return LLVMBuildStore(t->builder, llvm_value(t, node->a), t->variables[node->variable->id]);
    case IR_LOOP:
        return loop(t, node);
    case IR_IF:
        return branch(t, node);
    default: /* a comment, or a GPU's */
        return NULL;
    }
}

static void translate_block(struct translator *t, const struct ir_block *block)
{
    for (const struct ir_node *node = block->first; node; node = node->next) {
        LLVMValueRef result = translate(t, node);
        t->values[node->id] = result;
        if (node->pinned)
            pin(t, node);
        if (node->name && node->uses > 0 && LLVMIsAInstruction(result))
            LLVMSetValueName2(result, node->name, strlen(node->name));
    }
}

/* The function */

static LLVMValueRef declare_buffer(struct translator *t, int index)
{
    const struct ir_buffer *buffer = &t->kernel->buffers[index];
    if (buffer->kind == IR_SCRATCH) {
        LLVMTypeRef array = LLVMArrayType2(llvm_scalar_type(t, buffer->scalar), buffer->elements);
        LLVMValueRef scratch = LLVMBuildAlloca(t->builder, array, buffer->name);
        LLVMSetAlignment(scratch, SCRATCH_ALIGNMENT);
        return scratch;
    }
    LLVMTypeRef pointer = LLVMPointerTypeInContext(t->context, 0);
    LLVMValueRef offset = llvm_int32(t, index);
    LLVMValueRef slot = LLVMBuildGEP2(t->builder, pointer, LLVMGetParam(t->function, 0), &offset, 1, "");
    return LLVMBuildLoad2(t->builder, pointer, slot, buffer->name);
}

static void translate_function(struct translator *t)
{
    LLVMTypeRef index = llvm_scalar_type(t, t->kernel->index);
    t->first = LLVMBuildTruncOrBitCast(t->builder, LLVMGetParam(t->function, 1), index, "first");
    t->last = LLVMBuildTruncOrBitCast(t->builder, LLVMGetParam(t->function, 2), index, "last");
    for (int i = 0; i < t->kernel->buffer_count; i++)
        t->buffers[i] = declare_buffer(t, i);
    for (const struct ir_variable *variable = t->kernel->variables; variable; variable = variable->next)
        if (variable->live)
            t->variables[variable->id] = LLVMBuildAlloca(t->builder, llvm_type(t, variable->type),
                                                         variable->name ? variable->name : "");
    translate_block(t, &t->kernel->body);
    LLVMBuildRetVoid(t->builder);
}

LLVMTypeRef llvm_kernel_type(struct llvm_unit *unit)
{
    LLVMTypeRef int64 = LLVMInt64TypeInContext(unit->context);
    LLVMTypeRef parameters[] = {LLVMPointerTypeInContext(unit->context, 0), int64, int64};
    return LLVMFunctionType(LLVMVoidTypeInContext(unit->context), parameters, 3, false);
}

LLVMValueRef llvm_add_kernel(struct llvm_unit *unit, const char *name, const struct ir_kernel *kernel,
                             const struct target *target)
{
    LLVMValueRef *values =
        (LLVMValueRef *)calloc(kernel->node_count + kernel->variable_count + 1, sizeof(LLVMValueRef));
    if (!values)
        return NULL;
    struct translator t = {
        .unit = unit,
        .context = unit->context,
        .builder = unit->builder,
        .kernel = kernel,
        .target = target,
        .function = llvm_begin_function(unit, name, llvm_kernel_type(unit), target),
        .values = values,
        .variables = values + kernel->node_count,
    };
    /* Scratch may be larger than a thread's guard page. For Windows, LLVM calls __chkstk unasked. */
    if ((target->architecture == ARCH_X86_64 || target->architecture == ARCH_AARCH64) &&
        unit->system->format != OBJECT_COFF)
        LLVMAddTargetDependentFunctionAttr(t.function, "probe-stack", "inline-asm");
    translate_function(&t);
    free((void *)values);
    return t.function;
}
