#include "gen/lower/element.h"

#include "gen/lower/half.h"

#include <math.h>

enum ir_scalar stored_scalar(enum poolc_dtype dtype)
{
    static const enum ir_scalar scalars[] = {
        [POOLC_F32] = IR_F32, [POOLC_F64] = IR_F64, [POOLC_F16] = IR_U16, [POOLC_BF16] = IR_U16,
        [POOLC_I8] = IR_I8,   [POOLC_U8] = IR_U8,   [POOLC_I32] = IR_I32, [POOLC_I64] = IR_I64,
    };
    return scalars[dtype];
}

static bool is_half(enum poolc_dtype dtype)
{
    return dtype == POOLC_F16 || dtype == POOLC_BF16;
}

struct ir_node *load_number(const struct stage *stage, const struct view *view, const struct place *place)
{
    struct ir_node *number = load_bits(stage, view, place);
    if (is_half(view->dtype))
        number = half_to_float(stage->ir, view->dtype, number);
    else if (!dtype_is_float(view->dtype))
        number = ir_convert(stage->ir, IR_I32, number);
    return ir_convert(stage->ir, stage->nest->scalar, number);
}

void store_number(const struct stage *stage, const struct view *view, const struct place *place,
                  struct ir_node *number)
{
    struct ir *ir = stage->ir;
    if (is_half(view->dtype))
        number = half_from_float(ir, view->dtype, ir_convert(ir, IR_F32, number));
    else if (!dtype_is_float(view->dtype))
        number = ir_convert(ir, IR_I32, number);
    store_bits(stage, view, place, ir_convert(ir, view->buffer->scalar, number));
}

static struct ir_node *bound(struct ir *ir, struct ir_type type, double value)
{
    return ir_is_float(type.scalar) ? ir_float(ir, type, value) : ir_int(ir, type, (int64_t)value);
}

struct ir_node *clamp_result(const struct stage *stage, struct ir_node *value)
{
    const struct problem *problem = stage->nest->problem;
    if (problem->clamp_low > -INFINITY)
        value = ir_binary(stage->ir, IR_MAX, bound(stage->ir, value->type, problem->clamp_low), value);
    if (problem->clamp_high < INFINITY)
        value = ir_binary(stage->ir, IR_MIN, bound(stage->ir, value->type, problem->clamp_high), value);
    return value;
}
