/* The probe, which tells that fast code may have been wrong for a box. */
#include "gen/lower/position.h"
#include "gen/lower/reduction.h"

#include <math.h>

void raise_probe(const struct stage *stage, const struct place *output, struct ir_node *wrong)
{
    struct ir *ir = stage->ir;
    int64_t used[IR_MAX_LANES];
    for (int lane = 0; lane < wrong->type.lanes; lane++)
        used[lane] = lane < output->count ? -1 : 0;
    wrong = ir_binary(ir, IR_AND, wrong, ir_ints(ir, wrong->type, used));
    if (output->present.first)
        wrong =
            ir_binary(ir, IR_AND, wrong, lanes_between(stage, output->present.first, output->present.end));
    struct ir_node *so_far = ir_get(ir, stage->probe);
    ir_set(ir, stage->probe, ir_select(ir, wrong, ir_float(ir, so_far->type, NAN), so_far));
}

struct ir_node *probe_is_raised(const struct stage *stage)
{
    struct ir_node *total = ir_get(stage->ir, stage->probe);
    return ir_named("redo", ir_any(stage->ir, ir_binary(stage->ir, IR_NE, total, total)));
}
