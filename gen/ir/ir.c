#include "gen/ir/ir.h"

#include "gen/ir/arena.h"

#include <string.h>

void ir_kernel_free(struct ir_kernel *kernel)
{
    if (kernel)
        arena_free(kernel->arena);
}

bool ir_is_statement(const struct ir_node *node)
{
    enum ir_op op = node->op;
    return node->body || op == IR_STORE || op == IR_FENCE || op == IR_PREFETCH || op == IR_SET ||
           op == IR_BARRIER || op == IR_SET_STATUS || op == IR_MEET_NAN;
}

static const struct {
    const char *name;
    int size;
} scalars[] = {
    [IR_I8] = {"i8", 1},   [IR_U8] = {"u8", 1},   [IR_I16] = {"i16", 2}, [IR_U16] = {"u16", 2},
    [IR_I32] = {"i32", 4}, [IR_U32] = {"u32", 4}, [IR_I64] = {"i64", 8}, [IR_U64] = {"u64", 8},
    [IR_F16] = {"f16", 2}, [IR_F32] = {"f32", 4}, [IR_F64] = {"f64", 8},
};

const char *ir_scalar_name(enum ir_scalar scalar)
{
    return scalars[scalar].name;
}

int ir_scalar_size(enum ir_scalar scalar)
{
    return scalars[scalar].size;
}

bool ir_is_float(enum ir_scalar scalar)
{
    return scalar == IR_F16 || scalar == IR_F32 || scalar == IR_F64;
}

bool ir_is_signed(enum ir_scalar scalar)
{
    return scalar == IR_I8 || scalar == IR_I16 || scalar == IR_I32 || scalar == IR_I64;
}

bool ir_flags_nan(const struct target *target, struct ir_type type)
{
    enum { NARROWEST_REGISTER = 16 };
    return target->nan_flag && ir_is_float(type.scalar) &&
           type.lanes * ir_scalar_size(type.scalar) >= NARROWEST_REGISTER;
}

int64_t ir_lane_int(const struct ir_node *constant, int lane)
{
    uint64_t bits = constant->bits[lane];
    if (!ir_is_signed(constant->type.scalar))
        return (int64_t)bits;
    uint64_t sign = UINT64_C(1) << (8 * ir_scalar_size(constant->type.scalar) - 1);
    return (int64_t)((bits ^ sign) - sign);
}

double ir_lane_float(const struct ir_node *constant, int lane)
{
    if (constant->type.scalar == IR_F32) {
        uint32_t bits = (uint32_t)constant->bits[lane];
        float narrow;
        memcpy(&narrow, &bits, sizeof narrow);
        return narrow;
    }
    double wide;
    memcpy(&wide, &constant->bits[lane], sizeof wide);
    return wide;
}

bool ir_is_uniform(const struct ir_node *node)
{
    if (node->op != IR_CONSTANT)
        return false;
    for (int lane = 1; lane < node->type.lanes; lane++)
        if (node->bits[lane] != node->bits[0])
            return false;
    return true;
}
