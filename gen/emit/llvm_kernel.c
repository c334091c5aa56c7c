/* Translates kernel IR to LLVM IR, node by node.
 *
 * Vector masks are vectors of i1 only where the target has mask registers. Elsewhere they are integers as
 * wide as what was compared, because LLVM packs and unpacks a vector of i1 that outlives its block. */
#include "gen/emit/llvm.h"
#include "gen/emit/picks.h"

#include <stdlib.h>
#include <string.h>

enum { SCRATCH_ALIGNMENT = 64, LIKELY_WEIGHT = 2000 };

struct translator {
    struct llvm_unit *unit;
    LLVMContextRef context;
    LLVMBuilderRef builder;
    const struct ir_kernel *kernel;
    const struct target *target;
    LLVMValueRef function;
    LLVMValueRef first, last;
    LLVMValueRef buffers[IR_MAX_BUFFERS];
    LLVMValueRef leading_lanes[IR_MAX_LANES]; /* by count */
    LLVMValueRef *values;                     /* by node */
    LLVMValueRef *variables;                  /* their stack slots */
};

/* Types and constants */

static LLVMTypeRef integer_type(const struct translator *t, int bits)
{
    return LLVMIntTypeInContext(t->context, bits);
}

static LLVMValueRef int32_constant(const struct translator *t, int value)
{
    return LLVMConstInt(integer_type(t, 32), value, true);
}

static LLVMTypeRef with_lanes(LLVMTypeRef element, int lanes)
{
    return lanes == 1 ? element : LLVMVectorType(element, lanes);
}

/* f16 travels as its bits: on most targets LLVM would widen a `half` to float and back at every step. */
static LLVMTypeRef scalar_type(const struct translator *t, enum ir_scalar scalar)
{
    if (scalar == IR_F32)
        return LLVMFloatTypeInContext(t->context);
    if (scalar == IR_F64)
        return LLVMDoubleTypeInContext(t->context);
    return integer_type(t, 8 * ir_scalar_size(scalar));
}

static bool is_bit_mask(const struct translator *t, struct ir_type type)
{
    return type.mask && (type.lanes == 1 || t->target->mask_registers);
}

static LLVMTypeRef element_type(const struct translator *t, struct ir_type type)
{
    return is_bit_mask(t, type) ? integer_type(t, 1) : scalar_type(t, type.scalar);
}

static LLVMTypeRef value_type(const struct translator *t, struct ir_type type)
{
    return with_lanes(element_type(t, type), type.lanes);
}

static LLVMValueRef constant(const struct translator *t, const struct ir_node *node)
{
    bool bit_mask = is_bit_mask(t, node->type);
    LLVMTypeRef bits_type = integer_type(t, bit_mask ? 1 : 8 * ir_scalar_size(node->type.scalar));
    LLVMValueRef lanes[IR_MAX_LANES] = {0};
    for (int i = 0; i < node->type.lanes; i++) {
        uint64_t bits = node->bits[i] & (UINT64_MAX >> (64 - LLVMGetIntTypeWidth(bits_type)));
        lanes[i] = LLVMConstBitCast(LLVMConstInt(bits_type, bits, false), element_type(t, node->type));
    }
    return node->type.lanes == 1 ? lanes[0] : LLVMConstVector(lanes, node->type.lanes);
}

static LLVMValueRef value(struct translator *t, const struct ir_node *node)
{
    if (node->op == IR_FIRST)
        return t->first;
    if (node->op == IR_LAST)
        return t->last;
    if (node->op == IR_CONSTANT && !t->values[node->id])
        t->values[node->id] = constant(t, node);
    return t->values[node->id];
}

/* A mask as the i1 lanes that LLVM's instructions take. */
static LLVMValueRef truth(struct translator *t, const struct ir_node *mask)
{
    LLVMValueRef lanes = value(t, mask);
    if (is_bit_mask(t, mask->type))
        return lanes;
    return LLVMBuildICmp(t->builder, LLVMIntSLT, lanes, LLVMConstNull(LLVMTypeOf(lanes)), "");
}

static LLVMValueRef from_truth(struct translator *t, LLVMValueRef lanes, struct ir_type type)
{
    return LLVMBuildSExtOrBitCast(t->builder, lanes, value_type(t, type), "");
}

static LLVMValueRef intrinsic(struct translator *t, const char *name, LLVMTypeRef *overloads, size_t count)
{
    unsigned id = LLVMLookupIntrinsicID(name, strlen(name));
    return LLVMGetIntrinsicDeclaration(t->unit->module, id, overloads, count);
}

static LLVMValueRef call(struct translator *t, LLVMValueRef function, LLVMValueRef *arguments)
{
    return LLVMBuildCall2(t->builder, LLVMGlobalGetValueType(function), function, arguments,
                          LLVMCountParams(function), "");
}

/* Calls an intrinsic that is overloaded on the type of its first argument. */
static LLVMValueRef call_intrinsic(struct translator *t, const char *name, LLVMValueRef *arguments)
{
    LLVMTypeRef type = LLVMTypeOf(arguments[0]);
    return call(t, intrinsic(t, name, &type, 1), arguments);
}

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
    return LLVMBuildBinOp(t->builder, opcode, value(t, node->a), value(t, node->b), "");
}

/* On floats, this is the pattern that x86 has one instruction for. */
static LLVMValueRef extreme(struct translator *t, const struct ir_node *node)
{
    static const char *const names[2][2] = {{"llvm.umin", "llvm.umax"}, {"llvm.smin", "llvm.smax"}};
    bool largest = node->op == IR_MAX;
    LLVMValueRef pair[] = {value(t, node->a), value(t, node->b)};
    if (!ir_is_float(node->type.scalar))
        return call_intrinsic(t, names[ir_is_signed(node->type.scalar)][largest], pair);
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
    LLVMValueRef a = value(t, node->a);
    LLVMValueRef b = value(t, node->b);
    if (ir_is_float(scalar))
        return from_truth(t, LLVMBuildFCmp(t->builder, predicates[node->op].on_floats, a, b, ""), node->type);
    LLVMIntPredicate predicate =
        ir_is_signed(scalar) ? predicates[node->op].on_signed : predicates[node->op].on_unsigned;
    return from_truth(t, LLVMBuildICmp(t->builder, predicate, a, b, ""), node->type);
}

static LLVMValueRef any(struct translator *t, const struct ir_node *node)
{
    LLVMValueRef lanes = truth(t, node->a);
    return node->a->type.lanes == 1 ? lanes : call_intrinsic(t, "llvm.vector.reduce.or", &lanes);
}

static LLVMValueRef choose(struct translator *t, const struct ir_node *node)
{
    LLVMValueRef condition = truth(t, node->a);
    return LLVMBuildSelect(t->builder, condition, value(t, node->b), value(t, node->c), "");
}

/* Changes of type and of lanes */

static LLVMValueRef convert(struct translator *t, const struct ir_node *node)
{
    struct ir_type from = node->a->type;
    if (from.mask)
        return from_truth(t, truth(t, node->a), node->type);

    LLVMTypeRef halves = with_lanes(LLVMHalfTypeInContext(t->context), from.lanes);
    LLVMTypeRef result = value_type(t, node->type);
    LLVMValueRef a = value(t, node->a);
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
    LLVMValueRef whole_lanes = from_truth(t, value(t, node->a), from);
    LLVMValueRef result = LLVMBuildBitCast(t->builder, whole_lanes, value_type(t, to), "");
    if (is_bit_mask(t, node->type))
        return LLVMBuildICmp(t->builder, LLVMIntSLT, result, LLVMConstNull(LLVMTypeOf(result)), "");
    return result;
}

static LLVMValueRef pick_lanes(struct translator *t, LLVMValueRef a, LLVMValueRef b, const int *picks,
                               int count)
{
    LLVMValueRef lanes[IR_MAX_LANES] = {0};
    for (int i = 0; i < count; i++)
        lanes[i] = int32_constant(t, picks[i]);
    return LLVMBuildShuffleVector(t->builder, a, b, LLVMConstVector(lanes, count), "");
}

static LLVMValueRef splat(struct translator *t, const struct ir_node *node)
{
    static const int first_lane[IR_MAX_LANES];
    LLVMValueRef scalar = value(t, node->a);
    if (node->type.mask)
        scalar = LLVMBuildSExtOrBitCast(t->builder, scalar, element_type(t, node->type), "");
    if (node->type.lanes == 1)
        return scalar;
    LLVMValueRef nothing = LLVMGetPoison(value_type(t, node->type));
    LLVMValueRef vector = LLVMBuildInsertElement(t->builder, nothing, scalar, int32_constant(t, 0), "");
    return pick_lanes(t, vector, nothing, first_lane, node->type.lanes);
}

static LLVMValueRef shuffle(struct translator *t, const struct ir_node *node)
{
    LLVMValueRef a = value(t, node->a);
    LLVMValueRef b = node->b ? value(t, node->b) : a;
    int lanes = node->a->type.lanes;
    int picks[IR_MAX_LANES] = {0};
    memcpy(picks, node->picks, node->type.lanes * sizeof *picks);
    settle_picks(picks, node->type.lanes, lanes);
    if (node->type.lanes > 1)
        return pick_lanes(t, a, b, picks, node->type.lanes);
    int pick = picks[0];
    LLVMValueRef lane =
        LLVMBuildExtractElement(t->builder, pick < lanes ? a : b, int32_constant(t, pick % lanes), "");
    return LLVMBuildTruncOrBitCast(t->builder, lane, value_type(t, node->type), "");
}

/* Memory */

static LLVMValueRef address(struct translator *t, const struct ir_node *node)
{
    LLVMValueRef base = t->buffers[node->buffer - t->kernel->buffers];
    LLVMValueRef offset = value(t, node->a);
    return LLVMBuildGEP2(t->builder, scalar_type(t, node->buffer->scalar), base, &offset, 1, "");
}

/* Drops lanes from the end of `vector`, or adds zeros there. */
static LLVMValueRef resize(struct translator *t, LLVMValueRef vector, int from, int to)
{
    if (from == to)
        return vector;
    int picks[IR_MAX_LANES] = {0};
    for (int i = 0; i < to; i++)
        picks[i] = i < from ? i : from;
    return pick_lanes(t, vector, LLVMConstNull(LLVMTypeOf(vector)), picks, to);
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
        bits[i] = LLVMConstInt(integer_type(t, 1), i < count, false);
    LLVMValueRef mask = LLVMConstVector(bits, IR_MAX_LANES);

    static const char constraints[] = "=^Yk,0";
    LLVMTypeRef mask_type = LLVMTypeOf(mask);
    LLVMTypeRef type = LLVMFunctionType(mask_type, &mask_type, 1, false);
    LLVMValueRef disguise = LLVMGetInlineAsm(type, "", 0, constraints, strlen(constraints), false, false,
                                             LLVMInlineAsmDialectATT, false);
    LLVMBasicBlockRef current = LLVMGetInsertBlock(t->builder);
    LLVMPositionBuilderBefore(t->builder, LLVMGetFirstInstruction(LLVMGetEntryBasicBlock(t->function)));
    *known = LLVMBuildCall2(t->builder, type, disguise, &mask, 1, "leading");
    LLVMPositionBuilderAtEnd(t->builder, current);
    return *known;
}

/* Loads if `stored` is NULL. */
static LLVMValueRef masked_access(struct translator *t, const struct ir_node *node, struct ir_type type,
                                  LLVMValueRef stored)
{
    LLVMValueRef pointer = address(t, node);
    LLVMTypeRef overloads[] = {value_type(t, type), LLVMTypeOf(pointer)};
    LLVMValueRef function = intrinsic(t, stored ? "llvm.masked.store" : "llvm.masked.load", overloads, 2);

    LLVMValueRef arguments[5] = {0};
    int count = 0;
    if (stored)
        arguments[count++] = stored;
    arguments[count++] = pointer;
    if (LLVMCountParams(function) == 4) /* the alignment is an argument up to LLVM 21 */
        arguments[count++] = int32_constant(t, ir_scalar_size(type.scalar));
    arguments[count++] = resize(t, leading_lanes(t, node->count), IR_MAX_LANES, type.lanes);
    arguments[count] = LLVMConstNull(overloads[0]);
    return call(t, function, arguments);
}

/* A narrower vector needs no mask register, and crosses fewer cache lines. */
static bool needs_mask(const struct ir_node *node, struct ir_type type)
{
    bool power_of_two = (node->count & (node->count - 1)) == 0;
    return node->count < type.lanes && (!power_of_two || node->count * ir_scalar_size(type.scalar) < 16);
}

static LLVMValueRef load(struct translator *t, const struct ir_node *node)
{
    if (needs_mask(node, node->type))
        return masked_access(t, node, node->type, NULL);
    LLVMTypeRef type = with_lanes(scalar_type(t, node->type.scalar), node->count);
    LLVMValueRef loaded = LLVMBuildLoad2(t->builder, type, address(t, node), "");
    LLVMSetAlignment(loaded, ir_scalar_size(node->type.scalar));
    return resize(t, loaded, node->count, node->type.lanes);
}

static LLVMValueRef store(struct translator *t, const struct ir_node *node)
{
    struct ir_type type = node->b->type;
    if (needs_mask(node, type))
        return masked_access(t, node, type, value(t, node->b));
    LLVMValueRef lanes = resize(t, value(t, node->b), type.lanes, node->count);
    LLVMValueRef stored = LLVMBuildStore(t->builder, lanes, address(t, node));
    LLVMSetAlignment(stored, ir_scalar_size(type.scalar));
    return stored;
}

static LLVMValueRef prefetch(struct translator *t, const struct ir_node *node)
{
    enum { FOR_READING = 0, INTO_ALL_LEVELS = 3, AS_DATA = 1 };
    LLVMValueRef pointer = address(t, node);
    LLVMValueRef arguments[] = {pointer, int32_constant(t, FOR_READING), int32_constant(t, INTO_ALL_LEVELS),
                                int32_constant(t, AS_DATA)};
    return call_intrinsic(t, "llvm.prefetch", arguments);
}

/* Variables and control flow */

/* A tally stands beside the load that it adds. LLVM would move it to the end of the loop, since nothing
 * before needs its result, and spill every load meanwhile. An asm with side effects that reads it holds it in
 * place. */
static void pin(struct translator *t, LLVMValueRef total)
{
    const char *constraint = t->target->architecture == ARCH_X86_64 ? "v" : "w";
    LLVMTypeRef operand = LLVMTypeOf(total);
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(t->context), &operand, 1, false);
    LLVMValueRef reader =
        LLVMGetInlineAsm(type, "", 0, constraint, 1, true, false, LLVMInlineAsmDialectATT, false);
    LLVMBuildCall2(t->builder, type, reader, &total, 1, "");
}

static LLVMValueRef set(struct translator *t, const struct ir_node *node)
{
    const struct ir_node *sum = node->a;
    bool tally = sum->op == IR_ADD && (sum->a->tally == node || sum->b->tally == node);
    bool in_register =
        t->target->architecture != ARCH_WASM32 && sum->type.lanes * ir_scalar_size(sum->type.scalar) >= 16;
    if (tally && in_register)
        pin(t, value(t, sum));
    return LLVMBuildStore(t->builder, value(t, sum), t->variables[node->variable->id]);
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

/* Tests before the first pass and after each, so that a pass takes one branch. */
static LLVMValueRef loop(struct translator *t, const struct ir_node *node)
{
    LLVMValueRef start = value(t, node->a);
    LLVMValueRef end = value(t, node->b);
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
    t->values[node->c->id] = counter;
    translate_block(t, node->body);
    LLVMValueRef next = LLVMBuildNSWAdd(t->builder, counter, LLVMConstInt(LLVMTypeOf(start), 1, false), "");
    LLVMBuildCondBr(t->builder, LLVMBuildICmp(t->builder, LLVMIntNE, next, end, ""), body, after);
    LLVMAddIncoming(counter, (LLVMValueRef[]){start, next},
                    (LLVMBasicBlockRef[]){before, LLVMGetInsertBlock(t->builder)}, 2);
    enter_block(t, after);
    return NULL;
}

static void mark_unlikely(struct translator *t, LLVMValueRef jump)
{
    static const char kind[] = "prof";
    static const char label[] = "branch_weights";
    LLVMMetadataRef weights[] = {LLVMMDStringInContext2(t->context, label, strlen(label)),
                                 LLVMValueAsMetadata(int32_constant(t, 1)),
                                 LLVMValueAsMetadata(int32_constant(t, LIKELY_WEIGHT))};
    LLVMSetMetadata(jump, LLVMGetMDKindIDInContext(t->context, kind, strlen(kind)),
                    LLVMMetadataAsValue(t->context, LLVMMDNodeInContext2(t->context, weights, 3)));
}

static LLVMValueRef branch(struct translator *t, const struct ir_node *node)
{
    LLVMBasicBlockRef body = new_block(t, "then");
    LLVMBasicBlockRef after = new_block(t, "join");
    LLVMValueRef jump = LLVMBuildCondBr(t->builder, value(t, node->a), body, after);
    if (node->unlikely)
        mark_unlikely(t, jump);
    enter_block(t, body);
    translate_block(t, node->body);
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
        return value(t, node);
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
        return call_intrinsic(t, "llvm.maximum", (LLVMValueRef[]){value(t, node->a), value(t, node->b)});
    case IR_SQRT:
        return call_intrinsic(t, "llvm.sqrt", (LLVMValueRef[]){value(t, node->a)});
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
        return shuffle(t, node);
    case IR_LOAD:
        return load(t, node);
    case IR_STORE:
        return store(t, node);
    case IR_PREFETCH:
        return prefetch(t, node);
    case IR_GET:
        return LLVMBuildLoad2(t->builder, value_type(t, node->type), t->variables[node->variable->id], "");
    case IR_SET:
        return set(t, node);
    case IR_LOOP:
        return loop(t, node);
    case IR_IF:
        return branch(t, node);
    default: /* a GPU's */
        return NULL;
    }
}

static void translate_block(struct translator *t, const struct ir_block *block)
{
    for (const struct ir_node *node = block->first; node; node = node->next) {
        LLVMValueRef result = translate(t, node);
        t->values[node->id] = result;
        if (node->name && node->uses > 0 && LLVMIsAInstruction(result))
            LLVMSetValueName2(result, node->name, strlen(node->name));
    }
}

/* The function */

static LLVMValueRef declare_buffer(struct translator *t, int index)
{
    const struct ir_buffer *buffer = &t->kernel->buffers[index];
    if (buffer->kind == IR_SCRATCH) {
        LLVMTypeRef array = LLVMArrayType2(scalar_type(t, buffer->scalar), buffer->elements);
        LLVMValueRef scratch = LLVMBuildAlloca(t->builder, array, buffer->name);
        LLVMSetAlignment(scratch, SCRATCH_ALIGNMENT);
        return scratch;
    }
    LLVMTypeRef pointer = LLVMPointerTypeInContext(t->context, 0);
    LLVMValueRef offset = int32_constant(t, index);
    LLVMValueRef slot = LLVMBuildGEP2(t->builder, pointer, LLVMGetParam(t->function, 0), &offset, 1, "");
    return LLVMBuildLoad2(t->builder, pointer, slot, buffer->name);
}

static void translate_function(struct translator *t)
{
    LLVMTypeRef index = scalar_type(t, t->kernel->index);
    t->first = LLVMBuildTruncOrBitCast(t->builder, LLVMGetParam(t->function, 1), index, "first");
    t->last = LLVMBuildTruncOrBitCast(t->builder, LLVMGetParam(t->function, 2), index, "last");
    for (int i = 0; i < t->kernel->buffer_count; i++)
        t->buffers[i] = declare_buffer(t, i);
    for (const struct ir_variable *variable = t->kernel->variables; variable; variable = variable->next)
        if (variable->live)
            t->variables[variable->id] = LLVMBuildAlloca(t->builder, value_type(t, variable->type),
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
    /* Scratch may be larger than a thread's guard page. */
    if (target->architecture == ARCH_X86_64 || target->architecture == ARCH_AARCH64)
        LLVMAddTargetDependentFunctionAttr(t.function, "probe-stack", "inline-asm");
    translate_function(&t);
    free((void *)values);
    return t.function;
}
