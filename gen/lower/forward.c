#include "gen/lower/forward.h"

#include "gen/lower/element.h"
#include "gen/lower/position.h"
#include "gen/lower/ranges.h"
#include "gen/lower/walk.h"

struct stage forward_stage(const struct stage *backward, const struct nest *forward, struct schedule schedule)
{
    return (struct stage){.ir = backward->ir,
                          .nest = forward,
                          .reduction = reduction_of(forward),
                          .schedule = schedule,
                          .source = backward->x,
                          .dy = backward->source,
                          .per_window = backward->per_window,
                          .partials = backward->partials,
                          .wary = backward->wary,
                          .only_counted = backward->only_counted};
}

struct stage forward_on_demand(const struct stage *backward, const struct nest *forward)
{
    struct stage stage = forward_stage(backward, forward, general_schedule(backward->schedule.lanes));
    stage.reduction = safe_reduction_of(forward);
    return stage;
}

enum poolc_dtype staged_dtype(const struct nest *backward)
{
    bool wide = backward->scalar == IR_F64;
    if (backward->reduction == REDUCE_MAX_GRADIENT)
        return wide ? POOLC_I64 : POOLC_I32;
    return wide ? POOLC_F64 : POOLC_F32;
}

void declare_tile(struct stage *backward, const struct units *units)
{
    backward->per_window = scratch_view(backward, "staged", staged_dtype(backward->nest), units->windows,
                                        units->size[SIDE_INNER]);
}

void walk_after_forward(struct stage stage, const struct plan *plan, const struct box *box)
{
    struct ir *ir = stage.ir;
    const struct units *units = &plan->units;
    struct nest forward = nest_forward(stage.nest);
    struct stage on_demand = forward_on_demand(&stage, &forward);
    if (!units->staged) {
        stage.forward = &on_demand;
        walk_box(&stage, box);
        return;
    }

    struct box windows = *box;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        windows.sides[axis] = units_along(units, axis) == 1
                                  ? range_up_to(ir, map_sources(ir, &stage.nest->maps[axis]))
                                  : sources_within(&stage, axis, box->sides[axis]);
    declare_tile(&stage, units);
    move_view(ir, &stage.per_window, &windows);
    struct stage first_stage = forward_stage(&stage, &forward, plan->forward);
    ir_comment(ir, "Forward: the winner or norm of each window that the unit needs, into scratch");
    walk_box(&first_stage, &windows);
    ir_comment(ir, "Backward, from there");
    walk_box(&stage, box);
}

void fit_rows(const struct stage *stage, struct box *box, struct ir_range bounds)
{
    struct ir_range *row = &box->sides[AXIS_W];
    if (!stage->schedule.split || stage->schedule.mode != LANES_ROW || side_is_open(stage->nest, AXIS_W))
        return;
    bool whole = stage->staging->size[AXIS_W] == stage->nest->maps[AXIS_W].outputs;
    *row = whole ? bounds : range_at_least(stage->ir, *row, stage->staging->row.output_chunk, bounds);
}

struct stage begin_window_tiles(struct stage *backward, const struct nest *forward, const struct units *units,
                                const struct box *windows, struct box *tile)
{
    struct ir *ir = backward->ir;
    struct stage stage = forward_stage(backward, forward, without_scatter(&backward->schedule));
    stage.staging = &units->forward_staging;
    *tile = *windows;
    fit_rows(&stage, tile, range_below(ir, forward->maps[AXIS_W].outputs));
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        int64_t grain = box_grain(forward, &stage.schedule, axis), length = forward->maps[axis].outputs;
        struct ir_range side = tile->sides[axis];
        side.first = ir_times(ir, ir_binary_int(ir, IR_DIV, side.first, grain), grain);
        side.end = ir_binary(ir, IR_MIN, ir_times(ir, ir_divide_up(ir, side.end, grain), grain),
                             side_length(ir, forward, axis));
        tile->sides[axis] = begin_pieces(ir, side, length, units->windows[axis], grain);
        tile->most[axis] = units->windows[axis];
    }
    move_view(ir, &backward->per_window, tile);
    stage.per_window = backward->per_window;
    return stage;
}
