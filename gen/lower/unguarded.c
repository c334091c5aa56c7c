#include "gen/lower/unguarded.h"

#include "gen/lower/cuts.h"
#include "gen/lower/ranges.h"

bool edges_come_first(const struct stage *stage)
{
    if (ir_target(stage->ir)->masked_memory || stage->schedule.mode != LANES_ROW || stage->sources)
        return false;
    const struct axis_map *map = &stage->nest->maps[AXIS_W];
    return map->axis.open && !(map->transposed && axis_pad_varies(&map->axis));
}

/* Whether the plane has a vector's worth of the tensor on either side. */
static struct ir_node *is_surrounded(const struct stage *stage, const struct view *view,
                                     struct ir_node *plane)
{
    struct ir *ir = stage->ir;
    int lanes = stage->schedule.lanes;
    struct ir_node *first = ir_add(ir, view->origin, ir_mul(ir, plane, view->pitch[SIDE_OUTER]));
    struct ir_node *end = ir_plus(ir, ir_add(ir, first, view->pitch[SIDE_OUTER]), lanes);
    return ir_binary(ir, IR_AND, ir_binary(ir, IR_LE, ir_index(ir, lanes), first),
                     ir_binary(ir, IR_LE, end, tensor_length(stage, view)));
}

struct ir_node *unguarded_rows(const struct stage *stage, const struct box *box, struct ir_node *plane)
{
    struct ir *ir = stage->ir;
    struct ir_range side = box->sides[AXIS_W];
    struct ir_node *width = side_length(ir, stage->nest, AXIS_W);
    struct ir_node *allowed = ir_binary(ir, IR_LE, width, ir_sub(ir, side.end, side.first));
    const struct view *views[] = {&stage->source, &stage->per_window, &stage->x, &stage->dy};
    for (size_t i = 0; i < sizeof views / sizeof(const struct view *); i++)
        if (views[i]->buffer && views[i]->buffer->kind == IR_INPUT && !ir_can_mask(ir, views[i]->buffer))
            allowed = ir_binary(ir, IR_AND, allowed, is_surrounded(stage, views[i], plane));
    int64_t overhang = edge_strip(stage->nest, ir_target(ir), &stage->schedule) - 1;
    struct ir_node *overrun_rows = ir_binary(ir, IR_DIV, ir_plus(ir, width, overhang - 1), width);
    struct ir_node *end = at_least_zero(ir, ir_sub(ir, box->sides[AXIS_H].end, overrun_rows));
    return ir_select(ir, allowed, end, ir_index(ir, 0));
}
