#include "gen/lower/element.h"

#include "gen/lower/half.h"

#include <math.h>

/* Vector units convert between floats and integers of 32 bits. */
static bool goes_by_words(const struct stage *stage, const struct view *view)
{
    return !dtype_is_float(view->dtype) && ir_is_float(stage->nest->scalar);
}

struct ir_node *number_of(const struct stage *stage, const struct view *view, struct ir_node *bits)
{
    struct ir_node *number = bits;
    if (dtype_is_half(view->dtype))
        number = half_to_float(stage->ir, view->dtype, number);
    else if (goes_by_words(stage, view))
        number = ir_convert(stage->ir, IR_I32, number);
    return ir_convert(stage->ir, stage->nest->scalar, number);
}

struct stage pair_stage(const struct stage *stage)
{
    struct stage pair = *stage;
    pair.schedule.lanes *= 2;
    return pair;
}

struct ir_node *load_number(const struct stage *stage, const struct view *view, const struct place *place)
{
    if (place->parity == ALL_ELEMENTS)
        return number_of(stage, view, load_bits(stage, view, place));
    struct stage pair = pair_stage(stage);
    return bf16_of_pairs(stage->ir, load_bits(&pair, view, place), place->parity == ODD_ELEMENTS);
}

void store_number(const struct stage *stage, const struct view *view, const struct place *place,
                  struct ir_node *number)
{
    struct ir *ir = stage->ir;
    if (place->parity == EVEN_ELEMENTS) {
        *place->evens = number;
        return;
    }
    if (place->parity == ODD_ELEMENTS)
        number = bf16_pairs(ir, *place->evens, number);
    else if (dtype_is_half(view->dtype))
        number = half_from_float(ir, view->dtype, ir_convert(ir, IR_F32, number));
    else if (goes_by_words(stage, view))
        number = ir_convert(ir, IR_I32, number);
    store_bits(stage, view, place, ir_convert(ir, view->buffer->scalar, number));
}

static struct ir_node *bound(struct ir *ir, struct ir_type type, double value, int64_t whole)
{
    return ir_is_float(type.scalar) ? ir_float(ir, type, value) : ir_int(ir, type, whole);
}

struct ir_node *clamp_result(const struct stage *stage, struct ir_node *value)
{
    const struct problem *problem = stage->nest->problem;
    if (problem->clamp_low > -INFINITY)
        value = ir_binary(stage->ir, IR_MAX,
                          bound(stage->ir, value->type, problem->clamp_low, problem->least), value);
    if (problem->clamp_high < INFINITY)
        value = ir_binary(stage->ir, IR_MIN,
                          bound(stage->ir, value->type, problem->clamp_high, problem->most), value);
    return value;
}
