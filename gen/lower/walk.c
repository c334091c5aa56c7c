#include "gen/lower/walk.h"

#include "gen/lower/flat.h"
#include "gen/lower/nan_flag.h"
#include "gen/lower/split.h"

static void walk_schedule(const struct stage *stage, const struct box *box)
{
    const struct schedule *schedule = &stage->schedule;
    (schedule->split ? walk_split : schedule->flat ? walk_flat : walk_tiles)(stage, box);
}

/* Without what only a large call gains by. */
static void walk_cached(struct stage stage, const struct box *box)
{
    stage.schedule.prefetch = 0;
    ir_pause_streaming(stage.ir, true);
    walk_schedule(&stage, box);
    ir_pause_streaming(stage.ir, false);
}

static void walk_by_size(const struct stage *stage, const struct box *box)
{
    struct ir *ir = stage->ir;
    struct ir_node *large = stage->large_call;
    if (!large || large->op == IR_CONSTANT) {
        if (large && ir_is_false(large))
            walk_cached(*stage, box);
        else
            walk_schedule(stage, box);
        return;
    }
    ir_begin_if(ir, ir_binary_int(ir, IR_XOR, large, -1));
    ir_comment(ir, "A call that fits the caches");
    walk_cached(*stage, box);
    ir_end(ir);
    ir_begin_if(ir, large);
    ir_comment(ir, "A larger call: the same, with hints for memory");
    walk_schedule(stage, box);
    ir_end(ir);
}

/* Returns whether the box must be done again. */
static struct ir_node *walk_probed(struct stage stage, const struct box *box)
{
    struct ir *ir = stage.ir;
    stage.has_second_try = true;
    if (stage.nan_flag.callers) {
        ir_comment(ir, "This max may drop a NaN, but raises the flag then");
        walk_by_size(&stage, box);
        return nan_flag_is_up(&stage);
    }
    ir_comment(ir, nest_may_leave_range(stage.nest)
                       ? "The probe turns NaN if a sum leaves the range of its type"
                       : "This max may drop a NaN, so every tap is also added to the probe");
    stage.probe = ir_declare(ir, "probe", zero_sum(&stage).value);
    walk_by_size(&stage, box);
    return probe_is_raised(&stage);
}

/* A max that minds NaN takes three operations instead of one. So the plain one runs, watched by the
 * flag or the probe, and a box that held a NaN is done again. So are the next few, at once, since NaNs seldom
 * come alone. Both ways make the same choices, so the bits do not depend on which boxes a thread has met. */
static void walk_warily(const struct stage *stage, const struct box *box)
{
    enum { WARY_BOXES = 16 };
    struct ir *ir = stage->ir;
    ir_begin_if(ir, ir_binary_int(ir, IR_EQ, ir_get(ir, stage->wary), 0));
    ir_set(ir, stage->wary,
           ir_select(ir, walk_probed(*stage, box), ir_index(ir, WARY_BOXES), ir_index(ir, 0)));
    ir_end(ir);

    struct ir_node *left = ir_get(ir, stage->wary);
    ir_begin_rare(ir, ir_binary_int(ir, IR_NE, left, 0));
    ir_comment(ir, "Redo after a NaN: the same outputs, with a max that keeps it");
    ir_set(ir, stage->wary, ir_plus(ir, left, -1));
    struct stage exact = *stage;
    exact.seldom_run = true;
    walk_cached(exact, box);
    lower_nan_flag(stage);
    ir_end(ir);
}

/* Plain loops. Where the code has room, a row keeps its vectors, and a split, whose long windows would be
 * slow in them, is repeated. */
static struct schedule second_schedule(const struct stage *stage, struct schedule first)
{
    if (stage->wary && first.split)
        return first;
    struct schedule plain =
        general_schedule(stage->schedule.mode == LANES_CHANNELS ? stage->schedule.lanes : 1);
    if (stage->wary && first.mode != LANES_CHANNELS && !first.flat) {
        plain.mode = first.mode;
        plain.lanes = first.lanes;
        plain.strip = first.strip;
    }
    return plain;
}

/* As walk_warily, for a sum that left its range, or where code is dear. */
static void walk_twice(const struct stage *stage, const struct box *box)
{
    struct ir *ir = stage->ir;
    ir_begin_rare(ir, walk_probed(*stage, box));
    ir_comment(ir, nest_may_leave_range(stage->nest)
                       ? "Redo: the same outputs from scaled taps"
                       : "Redo after a NaN: the same outputs, with a max that keeps it");
    struct stage exact = stage->whole ? *stage->whole : *stage;
    exact.reduction = safe_reduction_of(exact.nest);
    exact.schedule = second_schedule(stage, exact.schedule);
    /* A GPU thread's box is a whole tile, even where that overhangs an axis. */
    struct box inside = *box;
    for (int axis = 0; axis < AXIS_COUNT && ir_target(ir)->architecture == ARCH_CUDA; axis++)
        if (side_is_open(exact.nest, axis))
            inside.sides[axis].end =
                ir_binary(ir, IR_MIN, box->sides[axis].end, side_length(ir, exact.nest, axis));
    if (stage->only_counted)
        ir_keep(ir);
    else
        walk_schedule(&exact, &inside);
    lower_nan_flag(stage);
    ir_end(ir);
}

void walk_box(const struct stage *stage, const struct box *box)
{
    if (may_lose_nan(stage) && stage->wary)
        walk_warily(stage, box);
    else if (may_lose_nan(stage) || (stage->reduction->rescaled && nest_may_leave_range(stage->nest)))
        walk_twice(stage, box);
    else
        walk_by_size(stage, box);
}
