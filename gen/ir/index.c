/* What is known of indices: their bounds, and a normal form with the constant added last. */
#include "gen/ir/builder.h"

#include <math.h>

bool ir_is_index(const struct ir *ir, const struct ir_node *node)
{
    return node->type.scalar == ir->kernel->index && node->type.lanes == 1 && !node->type.mask;
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t greatest(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* Returns false where nothing is known. */
static bool infer_bounds(const struct ir_node *node, int64_t *low, int64_t *high)
{
    const struct ir_node *a = node->a;
    const struct ir_node *b = node->b;
    switch (node->op) {
    case IR_CONSTANT:
        *low = *high = ir_lane_int(node, 0);
        return true;
    case IR_ADD:
        return !__builtin_add_overflow(a->low, b->low, low) &&
               !__builtin_add_overflow(a->high, b->high, high);
    case IR_SUB:
        return !__builtin_sub_overflow(a->low, b->high, low) &&
               !__builtin_sub_overflow(a->high, b->low, high);
    case IR_MUL:
        return b->op == IR_CONSTANT && !__builtin_mul_overflow(b->low < 0 ? a->high : a->low, b->low, low) &&
               !__builtin_mul_overflow(b->low < 0 ? a->low : a->high, b->low, high);
    case IR_DIV:
        *low = greatest(a->low, 0) / greatest(b->high, 1);
        *high = greatest(a->high, 0) / greatest(b->low, 1);
        return true;
    case IR_REM:
        *low = 0;
        *high = greatest(least(a->high, b->high - 1), 0);
        return true;
    case IR_MIN:
        *low = least(a->low, b->low);
        *high = least(a->high, b->high);
        return true;
    case IR_MAX:
        *low = greatest(a->low, b->low);
        *high = greatest(a->high, b->high);
        return true;
    case IR_SELECT:
        *low = least(b->low, node->c->low);
        *high = greatest(b->high, node->c->high);
        return true;
    default:
        return false;
    }
}

void ir_bound(const struct ir *ir, struct ir_node *node)
{
    int64_t largest = ir->kernel->index == IR_I32 ? INT32_MAX : INT64_MAX;
    if (ir_is_index(ir, node) && infer_bounds(node, &node->low, &node->high) && node->low >= -largest - 1 &&
        node->high <= largest)
        return;
    node->low = node->op == IR_FIRST || node->op == IR_LAST ? 0 : -largest - 1;
    node->high = largest;
}

static bool has_constant(const struct ir_node *node, enum ir_op op)
{
    return node->op == op && node->b->op == IR_CONSTANT;
}

static struct ir_node *variable_part(struct ir_node *node)
{
    return has_constant(node, IR_ADD) ? node->a : node;
}

/* Constants move outwards, so that the addresses of a tile share one base and differ by displacements. */
static struct ir_node *simplify_sum(struct ir *ir, enum ir_op op, struct ir_node *a, struct ir_node *b)
{
    if (op == IR_SUB && a == b)
        return ir_index(ir, 0);
    if (op == IR_SUB && b->op == IR_CONSTANT)
        return ir_add(ir, a, ir_times(ir, b, -1));
    if (has_constant(a, IR_ADD) && b->op == IR_CONSTANT)
        return ir_add(ir, a->a, ir_add(ir, a->b, b));
    if (has_constant(a, IR_ADD))
        return ir_add(ir, ir_binary(ir, op, a->a, b), a->b);
    if (has_constant(b, IR_ADD))
        return ir_binary(ir, op, ir_binary(ir, op, a, b->a), b->b);
    return NULL;
}

/* (i + a) * b is rewritten as i * b + a * b. If i and a are huge and cancel, as with a huge pad, those
 * products could overflow, which C leaves undefined. */
static bool is_modest_product(const struct ir *ir, int64_t a, int64_t b)
{
    return fabs((double)a * (double)b) < (ir->kernel->index == IR_I32 ? 0x1p30 : 0x1p60);
}

static struct ir_node *simplify_product(struct ir *ir, struct ir_node *a, struct ir_node *b)
{
    if (b->op != IR_CONSTANT)
        return NULL;
    if (b->low == 0)
        return b;
    if (has_constant(a, IR_ADD) && is_modest_product(ir, a->b->low, b->low))
        return ir_add(ir, ir_mul(ir, a->a, b), ir_mul(ir, a->b, b));
    if (has_constant(a, IR_MUL))
        return ir_mul(ir, a->a, ir_mul(ir, a->b, b));
    return NULL;
}

static struct ir_node *simplify_quotient(struct ir *ir, enum ir_op op, struct ir_node *a, struct ir_node *b)
{
    if (b->op != IR_CONSTANT)
        return NULL;
    int64_t divisor = b->low;
    if (a->high < divisor)
        return op == IR_DIV ? ir_index(ir, 0) : a;
    if (divisor == 1)
        return op == IR_DIV ? a : ir_index(ir, 0);

    struct ir_node *multiple = variable_part(a);
    int64_t rest = multiple == a ? 0 : a->b->low;
    if (!has_constant(multiple, IR_MUL) || multiple->b->low % divisor != 0 || rest < 0)
        return NULL;
    if (op == IR_REM)
        return ir_index(ir, rest % divisor);
    return ir_plus(ir, ir_times(ir, multiple->a, multiple->b->low / divisor), rest / divisor);
}

/* Whether a + gap <= b is certain. */
static bool is_below(struct ir *ir, struct ir_node *a, int gap, struct ir_node *b)
{
    if (variable_part(a) == variable_part(b))
        return ir_sub(ir, b, a)->low >= gap;
    return gap ? a->high < b->low : a->high <= b->low;
}

static struct ir_node *simplify_order(struct ir *ir, enum ir_op op, struct ir_node *a, struct ir_node *b)
{
    int gap = op == IR_LT;
    bool holds = is_below(ir, a, gap, b);
    if (!holds && !is_below(ir, b, op == IR_LE, a))
        return NULL;
    if (op == IR_MIN || op == IR_MAX)
        return holds == (op == IR_MIN) ? a : b;
    return ir_int(ir, (struct ir_type){.scalar = a->type.scalar, .lanes = 1, .mask = true}, holds ? -1 : 0);
}

struct ir_node *ir_simplify_index(struct ir *ir, enum ir_op op, struct ir_node *a, struct ir_node *b)
{
    switch (op) {
    case IR_ADD:
    case IR_SUB:
        return simplify_sum(ir, op, a, b);
    case IR_MUL:
        return simplify_product(ir, a, b);
    case IR_DIV:
    case IR_REM:
        return simplify_quotient(ir, op, a, b);
    case IR_MIN:
    case IR_MAX:
    case IR_LT:
    case IR_LE:
        return simplify_order(ir, op, a, b);
    default:
        return NULL;
    }
}

struct ir_node *ir_divide_up(struct ir *ir, struct ir_node *a, int64_t b)
{
    return ir_binary_int(ir, IR_DIV, ir_plus(ir, a, b - 1), b);
}

struct ir_node *ir_quotient_up(struct ir *ir, struct ir_node *a, struct ir_node *b)
{
    return ir_binary(ir, IR_DIV, ir_add(ir, a, ir_plus(ir, b, -1)), b);
}

struct ir_node *ir_clamp(struct ir *ir, struct ir_node *a, int64_t low, int64_t high)
{
    return ir_binary_int(ir, IR_MIN, ir_binary_int(ir, IR_MAX, a, low), high);
}

struct ir_node *ir_split_constant(struct ir *ir, struct ir_node *index, int64_t *constant)
{
    struct ir_node *rest = index->op == IR_CONSTANT ? ir_index(ir, 0) : variable_part(index);
    *constant = ir_sub(ir, index, rest)->low;
    return rest;
}
