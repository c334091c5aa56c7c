/* Constants, and operations on them. */
#include "gen/ir/builder.h"

#include <assert.h>
#include <math.h>
#include <string.h>

struct ir_type ir_vector(enum ir_scalar scalar, int lanes)
{
    return (struct ir_type){.scalar = scalar, .lanes = lanes};
}

enum ir_scalar ir_signed_like(enum ir_scalar scalar)
{
    static const enum ir_scalar by_size[] = {[1] = IR_I8, [2] = IR_I16, [4] = IR_I32, [8] = IR_I64};
    return by_size[ir_scalar_size(scalar)];
}

struct ir_node *ir_bits(struct ir *ir, struct ir_type type, const uint64_t *lanes)
{
    assert(type.lanes >= 1 && type.lanes <= IR_MAX_LANES);
    uint64_t bits[IR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++)
        bits[lane] = lanes[lane] & (UINT64_MAX >> (64 - 8 * ir_scalar_size(type.scalar)));
    return ir_intern(ir, (struct ir_node){.op = IR_CONSTANT, .type = type, .bits = bits});
}

static uint64_t float_bits(enum ir_scalar scalar, double value)
{
    if (scalar == IR_F32) {
        float narrow = (float)value;
        uint32_t bits;
        memcpy(&bits, &narrow, sizeof bits);
        return bits;
    }
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

struct ir_node *ir_ints(struct ir *ir, struct ir_type type, const int64_t *lanes)
{
    return ir_bits(ir, type, (const uint64_t *)lanes);
}

struct ir_node *ir_floats(struct ir *ir, struct ir_type type, const double *lanes)
{
    uint64_t bits[IR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++)
        bits[lane] = float_bits(type.scalar, lanes[lane]);
    return ir_bits(ir, type, bits);
}

static struct ir_node *uniform(struct ir *ir, struct ir_type type, uint64_t value)
{
    uint64_t bits[IR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++)
        bits[lane] = value;
    return ir_bits(ir, type, bits);
}

struct ir_node *ir_float(struct ir *ir, struct ir_type type, double value)
{
    return uniform(ir, type, float_bits(type.scalar, value));
}

struct ir_node *ir_int(struct ir *ir, struct ir_type type, int64_t value)
{
    return ir_is_float(type.scalar) ? ir_float(ir, type, (double)value) : uniform(ir, type, (uint64_t)value);
}

struct ir_node *ir_index(struct ir *ir, int64_t value)
{
    struct ir_node **recent = &ir->recent_indices[(uint64_t)value % (IR_RECENT - 3)];
    if (!*recent || (*recent)->low != value)
        *recent = uniform(ir, ir_vector(ir->kernel->index, 1), (uint64_t)value);
    return *recent;
}

bool ir_is_true(const struct ir_node *mask)
{
    return ir_is_uniform(mask) && mask->bits[0];
}

bool ir_is_false(const struct ir_node *mask)
{
    return ir_is_uniform(mask) && !mask->bits[0];
}

static uint64_t truth(bool value)
{
    return value ? UINT64_MAX : 0;
}

/* `less` and `equal` compare a with b; the rest serves integers and floats alike. */
static uint64_t fold_order(enum ir_op op, bool less, bool equal, bool greater, uint64_t a, uint64_t b)
{
    switch (op) {
    case IR_MIN:
        return less ? a : b;
    case IR_MAX:
        return greater ? a : b;
    case IR_LT:
        return truth(less);
    case IR_LE:
        return truth(less || equal);
    case IR_EQ:
        return truth(equal);
    default:
        assert(op == IR_NE);
        return truth(!equal);
    }
}

/* Rounding to double and then to float gives what rounding once would, for these four operations. */
static uint64_t fold_float(enum ir_op op, const struct ir_node *left, const struct ir_node *right, int lane)
{
    enum ir_scalar scalar = left->type.scalar;
    double a = ir_lane_float(left, lane);
    double b = ir_lane_float(right, lane);
    switch (op) {
    case IR_ADD:
        return float_bits(scalar, a + b);
    case IR_SUB:
        return float_bits(scalar, a - b);
    case IR_MUL:
        return float_bits(scalar, a * b);
    case IR_DIV:
        return float_bits(scalar, a / b);
    case IR_MAXIMUM:
        return float_bits(scalar, a > b || isnan(a) ? a : b);
    case IR_MINIMUM:
        return float_bits(scalar, a < b || isnan(a) ? a : b);
    default:
        return fold_order(op, b > a, a == b, a > b, left->bits[lane], right->bits[lane]);
    }
}

static uint64_t fold_int(enum ir_op op, const struct ir_node *left, const struct ir_node *right, int lane)
{
    uint64_t a = (uint64_t)ir_lane_int(left, lane);
    uint64_t b = (uint64_t)ir_lane_int(right, lane);
    bool is_signed = ir_is_signed(left->type.scalar);
    bool less = is_signed ? (int64_t)a < (int64_t)b : a < b;
    switch (op) {
    case IR_ADD:
        return a + b;
    case IR_SUB:
        return a - b;
    case IR_MUL:
        return a * b;
    case IR_MUL_HIGH:
        return a * b >> 16;
    case IR_DIV:
        return a / b;
    case IR_REM:
        return a % b;
    case IR_AND:
        return a & b;
    case IR_OR:
        return a | b;
    case IR_XOR:
        return a ^ b;
    case IR_SHL:
        return a << b;
    case IR_SHR:
        return is_signed ? (uint64_t)((int64_t)a >> b) : a >> b;
    default:
        return fold_order(op, less, a == b, !less && a != b, a, b);
    }
}

struct ir_node *ir_fold_binary(struct ir *ir, enum ir_op op, struct ir_type type, const struct ir_node *a,
                               const struct ir_node *b)
{
    uint64_t bits[IR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++)
        bits[lane] = ir_is_float(a->type.scalar) ? fold_float(op, a, b, lane) : fold_int(op, a, b, lane);
    return ir_bits(ir, type, bits);
}

struct ir_node *ir_fold_convert(struct ir *ir, struct ir_type type, const struct ir_node *a)
{
    bool from_float = ir_is_float(a->type.scalar);
    uint64_t bits[IR_MAX_LANES] = {0};
    for (int lane = 0; lane < type.lanes; lane++) {
        if (ir_is_float(type.scalar))
            bits[lane] =
                float_bits(type.scalar, from_float ? ir_lane_float(a, lane) : (double)ir_lane_int(a, lane));
        else
            bits[lane] = (uint64_t)(from_float ? (int64_t)ir_lane_float(a, lane) : ir_lane_int(a, lane));
    }
    return ir_bits(ir, type, bits);
}
