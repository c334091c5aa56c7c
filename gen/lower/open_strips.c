/* The strips along an axis whose size is open.
 *
 * A box begins with a few edge strips, goes on in interior ones, and ends in edge strips again. A short row
 * has only the former. Both kinds are a model strip without borders, shifted to where they stand. */
#include "gen/lower/position.h"
#include "gen/lower/ranges.h"
#include "gen/lower/strip.h"
#include "gen/lower/unguarded.h"

/* Strips begin at multiples of the period, in positions that lie `skew` further on than the outputs. The
 * sources of a strip at 0 lie `source_offset` further on than those of the model. */
struct model {
    struct axis_map map;
    struct ir_node *skew, *source_offset;
};

/* The model's pad gives it the right phase, and leaves none of its sources below 0. */
static struct model model_of(const struct stage *stage)
{
    struct ir *ir = stage->ir;
    struct axis_map map = lane_map(stage->nest, &stage->schedule);
    struct axis axis = map.axis;
    struct model model = {map, ir_index(ir, 0), ir_index(ir, 0)};
    if (axis_window_varies(&axis))
        return model;
    struct ir_node *before = axis_before(ir, &axis);
    if (!map.transposed) {
        axis.before = 0;
        model.source_offset = ir_sub(ir, ir_index(ir, 0), before);
    } else {
        int64_t windows_before = divide_up((axis.kernel - 1) * axis.dilation, axis.stride);
        int64_t phase = before->op == IR_CONSTANT ? before->low % axis.stride : 0;
        axis.before = phase + windows_before * axis.stride;
        model.skew = ir_plus(ir, ir_binary_int(ir, IR_REM, before, axis.stride), -phase);
        model.source_offset = ir_plus(ir, ir_binary_int(ir, IR_DIV, before, axis.stride), -windows_before);
    }
    model.map = axis_map_of(axis, map.transposed);
    return model;
}

/* The strip that begins so many periods into the axis. */
static struct strip strip_at(struct ir *ir, const struct model *model, struct ir_node *periods,
                             int64_t length)
{
    struct range outputs = {0, length};
    return (struct strip){
        .map = model->map,
        .outputs = outputs,
        .sources = map_reach(&model->map, outputs),
        .output_shift = ir_sub(ir, ir_times(ir, periods, model->map.period), model->skew),
        .source_shift = ir_add(ir, ir_times(ir, periods, model->map.advance), model->source_offset),
    };
}

/* How a box's side is covered. Lengths and positions count periods. */
struct cover {
    struct model model;
    struct ir_range side; /* in outputs */
    int64_t edge_length, interior_length;
    struct ir_node *first;
    struct ir_node *leading, *interior, *trailing; /* numbers of strips */
};

/* Where masks are free, a strip that is no wider than an edge strip needs no other code. */
static bool has_interior(const struct stage *stage)
{
    const struct schedule *schedule = &stage->schedule;
    if (stage->nest->problem->border || schedule->lanes == 1 || schedule->mode == LANES_TAPS)
        return true;
    if (stage->seldom_run)
        return false;
    return schedule->split || !ir_target(stage->ir)->masked_memory ||
           edge_strip(stage->nest, ir_target(stage->ir), schedule) < schedule->strip;
}

/* The periods at which an interior strip may begin. */
static struct ir_range interior_starts(const struct stage *stage, const struct cover *cover)
{
    struct ir *ir = stage->ir;
    const struct model *model = &cover->model;
    int64_t period = model->map.period, advance = model->map.advance;
    struct ir_range starts = {
        ir_divide_up(ir, ir_add(ir, cover->side.first, model->skew), period),
        ir_plus(ir, ir_binary_int(ir, IR_DIV, ir_add(ir, cover->side.end, model->skew), period),
                1 - cover->interior_length)};
    if (advance == 0 || !model->map.axis.open)
        return starts;

    struct range reach = map_reach(&model->map, (struct range){0, stage->schedule.strip});
    struct ir_range plain = plain_sources(stage, &stage->nest->maps[AXIS_W]);
    struct ir_node *missing = ir_plus(ir, ir_sub(ir, plain.first, model->source_offset), -reach.first);
    struct ir_node *room = ir_plus(ir, ir_sub(ir, plain.end, model->source_offset), 1 - reach.end);
    return range_overlap(ir, starts,
                         (struct ir_range){ir_divide_up(ir, at_least_zero(ir, missing), advance),
                                           ir_divide_up(ir, at_least_zero(ir, room), advance)});
}

static struct ir_node *strips_between(struct ir *ir, struct ir_node *first, struct ir_node *end,
                                      int64_t length)
{
    return ir_divide_up(ir, at_least_zero(ir, ir_sub(ir, end, first)), length);
}

static struct cover cover_of(const struct stage *stage, const struct box *box)
{
    struct ir *ir = stage->ir;
    struct cover cover = {.model = model_of(stage),
                          .side = box->sides[stage->schedule.mode == LANES_CHANNELS ? SIDE_INNER : AXIS_W]};
    int64_t period = cover.model.map.period;
    cover.edge_length = edge_strip(stage->nest, ir_target(ir), &stage->schedule) / period;
    cover.interior_length = stage->schedule.strip / period;
    cover.first = ir_binary_int(ir, IR_DIV, ir_add(ir, cover.side.first, cover.model.skew), period);
    cover.leading = cover.interior = ir_index(ir, 0);

    struct ir_node *end = ir_divide_up(ir, ir_add(ir, cover.side.end, cover.model.skew), period);
    struct ir_node *next = cover.first;
    if (has_interior(stage)) {
        struct ir_range starts = interior_starts(stage, &cover);
        cover.leading = strips_between(ir, next, ir_binary(ir, IR_MIN, starts.first, end), cover.edge_length);
        next = ir_add(ir, next, ir_times(ir, cover.leading, cover.edge_length));
        cover.interior =
            ir_named("interior_strips", strips_between(ir, next, starts.end, cover.interior_length));
        next = ir_add(ir, next, ir_times(ir, cover.interior, cover.interior_length));
    }
    cover.trailing = strips_between(ir, next, end, cover.edge_length);
    return cover;
}

void begin_if_interior(const struct stage *stage, const struct box *box)
{
    struct ir *ir = stage->ir;
    bool open = has_open_strips(stage->nest, &stage->schedule);
    ir_begin_if(
        ir, ir_binary(ir, IR_LT, ir_index(ir, 0), open ? cover_of(stage, box).interior : ir_index(ir, 1)));
}

void for_each_open_strip(const struct stage *stage, const struct box *box, strip_visitor *visit,
                         void *context)
{
    struct ir *ir = stage->ir;
    if (!has_interior(stage))
        return;
    struct cover cover = cover_of(stage, box);
    ir_comment(ir, "Interior: %d %s at a time", stage->schedule.strip,
               stage->schedule.mode == LANES_CHANNELS ? "channels" : "outputs of a row");
    struct ir_node *first = ir_add(ir, cover.first, ir_times(ir, cover.leading, cover.edge_length));
    struct ir_node *number = ir_begin_loop(ir, "strip", ir_index(ir, 0), cover.interior);
    struct strip strip =
        strip_at(ir, &cover.model, ir_add(ir, first, ir_times(ir, number, cover.interior_length)),
                 stage->schedule.strip);
    strip.interior = true;
    visit(context, &strip);
    ir_end(ir);
}

void for_each_edge_strip(const struct stage *stage, const struct box *box, strip_visitor *visit,
                         void *context)
{
    struct ir *ir = stage->ir;
    if (!has_open_strips(stage->nest, &stage->schedule))
        return;
    struct cover cover = cover_of(stage, box);
    bool reads_as_written = !cover.model.map.axis.open;
    if (reads_as_written && stage->schedule.strip == 1 && has_interior(stage))
        return;
    struct ir_range read = reads_as_written ? cover.side : sources_within(stage, AXIS_W, cover.side);

    ir_comment(ir, "Edges: strips of which some lanes may be missing");
    struct ir_node *count = ir_add(ir, cover.leading, cover.trailing);
    struct ir_node *number = ir_begin_loop(ir, "edge", ir_index(ir, 0), count);
    if (edges_come_first(stage))
        number = ir_sub(ir, ir_plus(ir, count, -1), number);
    struct ir_node *passed = ir_select(ir, ir_binary(ir, IR_LT, number, cover.leading), ir_index(ir, 0),
                                       ir_times(ir, cover.interior, cover.interior_length));
    struct ir_node *periods =
        ir_add(ir, ir_add(ir, cover.first, ir_times(ir, number, cover.edge_length)), passed);
    struct strip strip = strip_at(ir, &cover.model, periods, cover.edge_length * cover.model.map.period);
    strip.written = cover.side;
    strip.read = read;
    visit(context, &strip);
    ir_end(ir);
}
