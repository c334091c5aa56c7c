/* Lp's gradient as two splits: the weights of a tile of windows, and then their sums over each element. */
#include "gen/lower/element.h"
#include "gen/lower/forward.h"
#include "gen/lower/position.h"
#include "gen/lower/ranges.h"
#include "gen/lower/scatter.h"
#include "gen/lower/walk.h"

static struct schedule plain_loops(const struct stage *stage)
{
    return general_schedule(stage->schedule.mode == LANES_CHANNELS ? stage->schedule.lanes : 1);
}

/* Adds what the tile's windows give to the box. */
static void add_tile(struct stage backward, struct stage weights, const struct box *tile,
                     const struct box *box)
{
    struct ir *ir = backward.ir;
    struct box reached = *box;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        reached.sides[axis] =
            range_overlap(ir, box->sides[axis], sources_within(&weights, axis, tile->sides[axis]));
    backward.sources = tile;

    ir_comment(ir, "The weight of each window of a tile: dy / y^(p-1)");
    weights.probe = ir_declare(ir, "probe", zero_sum(&weights).value);
    walk_box(&weights, tile);
    struct ir_node *out_of_range = probe_is_raised(&weights);

    ir_begin_rare(ir, out_of_range);
    ir_comment(ir, "Redo: a weight is out of range, so each term is made on its own");
    struct nest forward = nest_forward(backward.nest);
    struct stage roots = forward_stage(&backward, &forward, plain_loops(&backward));
    roots.reduction = safe_reduction_of(&forward);
    walk_box(&roots, tile);
    struct stage terms = backward;
    terms.schedule = roots.schedule;
    walk_box(&terms, &reached);
    ir_end(ir);

    ir_begin_if(ir, ir_binary_int(ir, IR_XOR, out_of_range, -1));
    ir_comment(ir, "The sum of the weights over each element, times its slope");
    struct nest slopes = nest_slopes(backward.nest);
    backward.nest = &slopes;
    backward.reduction = reduction_of(&slopes);
    backward.source = backward.per_window;
    fit_rows(&backward, &reached, box->sides[AXIS_W]);
    walk_box(&backward, &reached);
    ir_end(ir);
}

/* A walk in which each output has its own source as its one tap. */
static void copy_box(struct stage stage, const struct view *from, const struct box *box)
{
    struct nest nest = nest_slopes(stage.nest);
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        struct axis same = identity_axis(nest.maps[axis].outputs);
        same.open = nest.maps[axis].axis.open;
        nest.maps[axis] = axis_map_of(same, false);
    }
    struct reduction copy = slope_reduction;
    copy.store = store_sum;
    stage.nest = &nest;
    stage.reduction = &copy;
    stage.schedule = plain_loops(&stage);
    stage.source = *from;
    walk_box(&stage, box);
}

void scatter_slopes(const struct stage *stage, const struct units *units, const struct box *box)
{
    struct ir *ir = stage->ir;
    struct stage backward = *stage;
    if (sums_in_place(stage->nest)) {
        clear_planes(stage, box);
    } else {
        backward.output =
            scratch_view(stage, "sums", staged_dtype(stage->nest), units->size, units->size[SIDE_INNER]);
        move_view(ir, &backward.output, box);
        clear_run(stage, backward.output.buffer, ir_index(ir, 0),
                  ir_index(ir, backward.output.buffer->elements));
    }

    struct box windows = *box, tile;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        windows.sides[axis] = sources_within(stage, axis, box->sides[axis]);
    struct nest weights = nest_weights(stage->nest);
    declare_tile(&backward, units);
    struct stage forward = begin_window_tiles(&backward, &weights, units, &windows, &tile);
    add_tile(backward, forward, &tile, box);
    end_loops(ir, AXIS_COUNT);

    if (!sums_in_place(stage->nest)) {
        ir_comment(ir, "Round the sums");
        copy_box(*stage, &backward.output, box);
    }
}
