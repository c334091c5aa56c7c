#include "gen/lower/split.h"

#include "gen/lower/position.h"
#include "gen/lower/ranges.h"

/* A box of an open row may be far shorter than was planned. Its rows then lie closer together. */
static bool rows_shrink(const struct stage *stage)
{
    const struct axis *axis = &stage->nest->maps[AXIS_W].axis;
    return stage->schedule.mode == LANES_ROW && axis->open && !axis_has_border(axis);
}

struct ir_node *row_span(const struct stage *stage, const struct box *box)
{
    struct ir *ir = stage->ir;
    const struct axis_map *map = &stage->nest->maps[AXIS_W];
    struct ir_node *span = ir_index(ir, stage->staging->span[AXIS_W]);
    if (!rows_shrink(stage))
        return span;
    int64_t size = stage->staging->size[AXIS_W];
    struct ir_node *lacking = ir_plus(ir, ir_sub(ir, box->sides[AXIS_W].first, box->sides[AXIS_W].end), size);
    lacking = ir_times(ir, ir_clamp(ir, lacking, 0, size - 1), map->advance);
    return ir_named("span", ir_sub(ir, span, ir_binary_int(ir, IR_DIV, lacking, map->period)));
}

struct ir_node *row_pitch(const struct stage *stage, const struct box *box)
{
    struct ir *ir = stage->ir;
    if (!rows_shrink(stage))
        return ir_index(ir, stage->staging->pitch);
    int64_t chunk = stage->staging->row.source_chunk, lanes = stage->schedule.lanes;
    struct ir_node *elements =
        ir_times(ir, ir_divide_up(ir, row_span(stage, box), chunk), chunk * stage->nest->inner);
    return ir_named("pitch", ir_times(ir, ir_divide_up(ir, elements, lanes), lanes));
}

struct ir_node *row_offset(const struct stage *stage, const struct box *box, struct ir_node *z,
                           struct ir_node *h)
{
    struct ir *ir = stage->ir;
    const struct staging *staging = stage->staging;
    struct ir_node *row =
        ir_add(ir, ir_times(ir, ir_sub(ir, z, box->sides[AXIS_D].first), staging->size[AXIS_H]),
               ir_sub(ir, h, box->sides[AXIS_H].first));
    return ir_plus(ir, ir_mul(ir, row, row_pitch(stage, box)), staging->rows);
}

void reduce_into_rows(struct sweep sweep, const struct box *box, struct ir_node *offset)
{
    const struct stage *stage = sweep.stage;
    const struct staging *staging = stage->staging;
    struct ir *ir = stage->ir;
    struct ir_range depths = box->sides[AXIS_D];
    struct ir_range heights = sources_within(stage, AXIS_H, box->sides[AXIS_H]);
    struct ir_node *column = ir_index(ir, staging->column);
    int64_t width = staging->width * staging->pixels, slice = staging->span[AXIS_H] * width;
    bool has_column = !axis_is_identity(&stage->nest->maps[AXIS_D].axis);
    if (has_column) {
        ir_comment(ir, "Along D");
        struct ir_node *h = sweep.place.at[AXIS_H] = ir_begin_loop(ir, "h", heights.first, heights.end);
        struct ir_node *first = ir_add(ir, column, ir_times(ir, ir_sub(ir, h, heights.first), width));
        sweep.axis = AXIS_D;
        sweep.to = (struct line){first, depths.first, ir_index(ir, slice), false};
        sweep_axis(&sweep, depths);
        ir_end(ir);
        ir_comment(ir, "Along H");
    }

    struct ir_node *z = sweep.place.at[AXIS_D] = ir_begin_loop(ir, "z", depths.first, depths.end);
    if (has_column)
        sweep.from = (struct line){ir_add(ir, column, ir_times(ir, ir_sub(ir, z, depths.first), slice)),
                                   heights.first, ir_index(ir, width), false};
    struct ir_node *top = box->sides[AXIS_H].first;
    sweep.axis = AXIS_H;
    sweep.to = (struct line){ir_add(ir, row_offset(stage, box, z, top), offset), top, row_pitch(stage, box),
                             sweep.place.along_row};
    sweep_axis(&sweep, box->sides[AXIS_H]);
    ir_end(ir);
}

struct split_walk {
    const struct stage *stage;
    struct box box; /* with one plane */
};

static void sweep_channels(void *context, const struct strip *strip)
{
    const struct split_walk *walk = context;
    const struct stage *stage = walk->stage;
    const struct box *box = &walk->box;
    struct ir *ir = stage->ir;
    int64_t width = stage->staging->width;
    struct sweep sweep = {.stage = stage, .place.at[SIDE_OUTER] = box->sides[SIDE_OUTER].first};
    sweep.place = strip_output(stage, strip, &sweep.place, 0);
    sweep.place.count = (int)(strip->outputs.end - strip->outputs.first);

    struct ir_range columns = sources_within(stage, AXIS_W, box->sides[AXIS_W]);
    if (!pools_only_rows(stage->nest)) {
        ir_comment(ir, "Reduce each column into scratch");
        struct sweep down = sweep;
        int64_t pixels = stage->staging->pixels;
        struct ir_node *count =
            ir_clamp(ir, ir_sub(ir, columns.end, columns.first), 0, stage->staging->span[AXIS_W]);
        struct ir_node *done = ir_times(
            ir, ir_begin_loop(ir, "column", ir_index(ir, 0), ir_divide_up(ir, count, pixels)), pixels);
        down.place.at[AXIS_W] = ir_named("w", ir_add(ir, columns.first, done));
        down.last_pixel = ir_plus(ir, columns.end, -1);
        reduce_into_rows(down, box, ir_times(ir, done, width));
        ir_end(ir);
        ir_comment(ir, "Reduce each row from there");
    }
    struct ir_node **at = sweep.place.at;
    for (int axis = 0; axis < AXIS_W; axis++)
        at[axis] = ir_begin_loop(ir, axis_names[axis], box->sides[axis].first, box->sides[axis].end);
    if (!pools_only_rows(stage->nest))
        sweep.from = (struct line){row_offset(stage, box, at[AXIS_D], at[AXIS_H]), columns.first,
                                   ir_index(ir, width), false};
    sweep.axis = AXIS_W;
    sweep_axis(&sweep, box->sides[AXIS_W]);
    end_loops(ir, AXIS_W);
}

void walk_split(const struct stage *stage, const struct box *box)
{
    struct ir *ir = stage->ir;
    struct split_walk walk = {stage, *box};
    struct ir_node *plane =
        ir_begin_loop(ir, "plane", box->sides[SIDE_OUTER].first, box->sides[SIDE_OUTER].end);
    walk.box.sides[SIDE_OUTER] = (struct ir_range){plane, ir_plus(ir, plane, 1)};
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        walk.box.sides[axis] =
            begin_pieces(ir, box->sides[axis], box->most[axis], stage->staging->size[axis], 1);
    if (stage->schedule.mode == LANES_ROW) {
        grow_rows(stage, &walk.box);
    } else {
        for_each_strip(stage, &walk.box, sweep_channels, &walk);
        for_each_edge_strip(stage, &walk.box, sweep_channels, &walk);
    }
    end_loops(ir, 1 + AXIS_COUNT);
}
