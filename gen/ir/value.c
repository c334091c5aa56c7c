/* Arithmetic and lane operations, simplified as they are built. */
#include "gen/ir/builder.h"

#include <assert.h>

static bool same_type(struct ir_type a, struct ir_type b)
{
    return a.scalar == b.scalar && a.lanes == b.lanes && a.mask == b.mask;
}

struct ir_node *ir_unit_bound(struct ir *ir, enum ir_op op)
{
    return ir_intern(ir, (struct ir_node){.op = op, .type = ir_vector(ir->kernel->index, 1)});
}

static bool is_zero(const struct ir_node *node)
{
    return ir_is_uniform(node) && node->bits[0] == 0;
}

static bool commutes(enum ir_op op)
{
    return op == IR_ADD || op == IR_MUL || op == IR_AND || op == IR_OR || op == IR_XOR;
}

static bool is_comparison(enum ir_op op)
{
    return op == IR_LT || op == IR_LE || op == IR_EQ || op == IR_NE;
}

/* The sign of a zero is no part of any result, so adding zero changes nothing. */
static struct ir_node *simplify_trivial(struct ir *ir, enum ir_op op, struct ir_node *a, struct ir_node *b)
{
    if (a == b &&
        (op == IR_MIN || op == IR_MAX || op == IR_MAXIMUM || op == IR_MINIMUM || op == IR_AND || op == IR_OR))
        return a;
    if (!ir_is_uniform(b))
        return NULL;
    bool zero = b->bits[0] == 0;
    if (zero && (op == IR_ADD || op == IR_SUB || op == IR_OR || op == IR_XOR || op == IR_SHL || op == IR_SHR))
        return a;
    if (op == IR_AND && (zero || ir_lane_int(b, 0) == -1))
        return zero ? b : a;
    return op == IR_MUL && b == ir_int(ir, b->type, 1) ? a : NULL;
}

static struct ir_node *build_binary(struct ir *ir, enum ir_op op, struct ir_node *a, struct ir_node *b)
{
    assert(same_type(a->type, b->type));
    struct ir_type type = a->type;
    if (is_comparison(op))
        type = (struct ir_type){.scalar = ir_signed_like(type.scalar), .lanes = type.lanes, .mask = true};
    if (a->op == IR_CONSTANT && b->op == IR_CONSTANT)
        return ir_fold_binary(ir, op, type, a, b);
    if (a->op == IR_CONSTANT && commutes(op))
        return ir_binary(ir, op, b, a);

    if (op == IR_ADD && b->op == IR_SELECT && is_zero(b->c) && b->a->type.lanes > 1 &&
        ir->target->mask_registers)
        return ir_select(ir, b->a, ir_add(ir, a, b->b), a); /* one masked addition */

    struct ir_node *simpler = simplify_trivial(ir, op, a, b);
    if (!simpler && ir_is_index(ir, a))
        simpler = ir_simplify_index(ir, op, a, b);
    if (simpler)
        return simpler;
    struct ir_node *node = ir_intern(ir, (struct ir_node){.op = op, .type = type, .a = a, .b = b});
    return node->low == node->high ? ir_index(ir, node->low) : node;
}

struct ir_node *ir_binary(struct ir *ir, enum ir_op op, struct ir_node *a, struct ir_node *b)
{
    ir_count_request(ir);
    struct ir_recent *recent =
        &ir->recent[(((uintptr_t)a + 31 * (uintptr_t)b) / sizeof(max_align_t) + op) % IR_RECENT];
    if (recent->op != op || recent->a != a || recent->b != b || !ir_is_in_scope(recent->result))
        *recent = (struct ir_recent){op, a, b, build_binary(ir, op, a, b)};
    return recent->result;
}

struct ir_node *ir_binary_int(struct ir *ir, enum ir_op op, struct ir_node *a, int64_t b)
{
    return ir_binary(ir, op, a, ir_is_index(ir, a) ? ir_index(ir, b) : ir_int(ir, a->type, b));
}

struct ir_node *ir_binary_float(struct ir *ir, enum ir_op op, struct ir_node *a, double b)
{
    return ir_binary(ir, op, a, ir_float(ir, a->type, b));
}

static struct ir_node *unary(struct ir *ir, enum ir_op op, struct ir_type type, struct ir_node *a)
{
    return ir_intern(ir, (struct ir_node){.op = op, .type = type, .a = a});
}

struct ir_node *ir_sqrt(struct ir *ir, struct ir_node *a)
{
    return unary(ir, IR_SQRT, a->type, a);
}

struct ir_node *ir_any(struct ir *ir, struct ir_node *mask)
{
    struct ir_type type = mask->type;
    type.lanes = 1;
    return mask->type.lanes == 1 ? mask : unary(ir, IR_ANY, type, mask);
}

struct ir_node *ir_select(struct ir *ir, struct ir_node *mask, struct ir_node *a, struct ir_node *b)
{
    assert(mask->type.mask && same_type(a->type, b->type));
    if (a == b || ir_is_true(mask))
        return a;
    if (ir_is_false(mask))
        return b;

    /* Two selects with one fallback, as where a border guards a term: mask ? (won ? dy : 0) : 0.
     * A constant mask becomes (won & mask) ? dy : 0. A scalar one becomes won ? (mask ? dy : 0) : 0, whose
     * inner select is shared by all the terms of that dy. */
    if (a->op == IR_SELECT && a->c == b && a->a->type.lanes > 1) {
        if (mask->op == IR_CONSTANT && same_type(mask->type, a->a->type))
            return ir_select(ir, ir_binary(ir, IR_AND, a->a, mask), a->b, b);
        if (mask->type.lanes == 1)
            return ir_select(ir, a->a, ir_select(ir, mask, a->b, b), b);
    }

    /* Compilers branch to choose between vectors on a scalar condition. Clearing bits needs no branch. */
    if (mask->type.lanes < a->type.lanes && is_zero(b)) {
        struct ir_type word = ir_vector(ir_signed_like(a->type.scalar), 1);
        struct ir_node *kept = ir_select(ir, mask, ir_int(ir, word, -1), ir_int(ir, word, 0));
        struct ir_node *bits = ir_bitcast(ir, word.scalar, a);
        return ir_bitcast(ir, a->type.scalar, ir_binary(ir, IR_AND, bits, ir_splat(ir, kept, a->type.lanes)));
    }
    return ir_intern(ir, (struct ir_node){.op = IR_SELECT, .type = a->type, .a = mask, .b = a, .c = b});
}

struct ir_node *ir_convert(struct ir *ir, enum ir_scalar to, struct ir_node *a)
{
    struct ir_type type = ir_vector(to, a->type.lanes);
    if (to == a->type.scalar)
        return a;
    if (a->op == IR_CONSTANT && to != IR_F16 && a->type.scalar != IR_F16)
        return ir_fold_convert(ir, type, a);
    return unary(ir, IR_CONVERT, type, a);
}

struct ir_node *ir_bitcast(struct ir *ir, enum ir_scalar to, struct ir_node *a)
{
    struct ir_type type = ir_vector(to, a->type.lanes * ir_scalar_size(a->type.scalar) / ir_scalar_size(to));
    if (to == a->type.scalar)
        return a;
    if (a->op == IR_BITCAST)
        return ir_bitcast(ir, to, a->a);
    if (a->op == IR_CONSTANT && type.lanes == a->type.lanes && to != IR_F16)
        return ir_bits(ir, type, a->bits);
    return unary(ir, IR_BITCAST, type, a);
}

struct ir_node *ir_splat(struct ir *ir, struct ir_node *scalar, int lanes)
{
    assert(scalar->type.lanes == 1);
    if (scalar->op == IR_CONSTANT)
        return ir_slice(ir, scalar, scalar, 0, 0, lanes);
    return lanes == 1 ? scalar : unary(ir, IR_SPLAT, ir_vector(scalar->type.scalar, lanes), scalar);
}

static struct ir_node *shuffle_constants(struct ir *ir, const struct ir_node *a, const struct ir_node *b,
                                         const int *picks, int lanes)
{
    int width = a->type.lanes;
    uint64_t bits[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        bits[lane] = picks[lane] < 0 ? a->bits[0] : (picks[lane] < width ? a : b)->bits[picks[lane] % width];
    return ir_bits(ir, ir_vector(a->type.scalar, lanes), bits);
}

struct ir_node *ir_shuffle(struct ir *ir, struct ir_node *a, struct ir_node *b, const int *picks, int lanes)
{
    assert(same_type(a->type, b->type) && lanes <= IR_MAX_LANES);
    int width = a->type.lanes;
    bool takes[2] = {false, false};
    for (int lane = 0; lane < lanes; lane++)
        if (picks[lane] >= 0)
            takes[picks[lane] >= width] = true;
    if (!takes[1])
        b = a;
    else if (!takes[0])
        a = b;

    int own[IR_MAX_LANES];
    bool in_place = a == b && lanes == width;
    for (int lane = 0; lane < lanes; lane++) {
        own[lane] = a == b && picks[lane] >= 0 ? picks[lane] % width : picks[lane];
        in_place = in_place && (own[lane] < 0 || own[lane] == lane);
    }
    if (in_place)
        return a;
    if (a->op == IR_CONSTANT && b->op == IR_CONSTANT)
        return shuffle_constants(ir, a, b, own, lanes);
    /* A shuffle of a splat is a splat. But going back to the scalar would leave `a` unused, and an unused
     * value is not added to its tally. */
    if (a == b && (width == 1 || (a->op == IR_SPLAT && (!a->tally || lanes == width))))
        return ir_splat(ir, width == 1 ? a : a->a, lanes);
    assert(width > 1);
    struct ir_type type = ir_vector(a->type.scalar, lanes);
    return ir_intern(ir, (struct ir_node){.op = IR_SHUFFLE, .type = type, .a = a, .b = b, .picks = own});
}

struct ir_node *ir_slice(struct ir *ir, struct ir_node *a, struct ir_node *b, int first, int step, int lanes)
{
    int picks[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = first + lane * step;
    return ir_shuffle(ir, a, b, picks, lanes);
}

struct ir_node *ir_interleave(struct ir *ir, struct ir_node *a, struct ir_node *b, int first, int lanes)
{
    int picks[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = first + lane / 2 + lane % 2 * a->type.lanes;
    return ir_shuffle(ir, a, b, picks, lanes);
}
