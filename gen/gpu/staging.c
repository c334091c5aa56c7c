/* The methods in which a block computes a box of outputs in stages, with shared memory between them. */
#include "gen/gpu/lower.h"
#include "gen/gpu/planner.h"
#include "gen/gpu/split.h"
#include "gen/lower/element.h"
#include "gen/lower/lower.h"
#include "gen/lower/position.h"
#include "gen/lower/ranges.h"

enum { COPIES_IN_FLIGHT = 8 };

/* All that the walk reads of an axis for `length` outputs, including the edge that stands in for padding. */
static struct ir_range staged_range(struct ir *ir, const struct axis_map *map, struct ir_range outputs,
                                    int64_t length)
{
    const struct axis *axis = &map->axis;
    if (length == map->outputs)
        return (struct ir_range){ir_index(ir, 0), map_sources(ir, map)};
    if (map->transposed || axis->adaptive)
        return sources_reached(ir, map, outputs);
    struct ir_node *first = window_start(ir, axis, outputs.first);
    struct ir_node *end = ir_plus(ir, first, (length - 1) * axis->stride + axis_extent(axis));
    return (struct ir_range){ir_binary_int(ir, IR_MAX, first, 0),
                             ir_binary(ir, IR_MIN, end, map_sources(ir, map))};
}

void hold_region(struct ir *ir, struct view *view, const char *name, enum ir_scalar scalar,
                 const struct region *region)
{
    int64_t pitch = 1;
    view->origin = ir_index(ir, 0);
    for (int i = SIDE_COUNT - 1; i >= 0; i--) {
        int side = sides_outside_in[i];
        view->pitch[side] = ir_index(ir, pitch);
        view->origin = ir_sub(ir, view->origin, ir_times(ir, region->box.sides[side].first, pitch));
        pitch *= region->size[side];
    }
    view->buffer = add_shared(ir, name, scalar, pitch);
}

/* GPU_COPY */

/* A run of a tensor's elements, and its twin in shared memory, which begins at the aligned element `base`. */
struct copy {
    const struct ir_buffer *tensor, *twin;
    struct ir_range run;
    struct ir_node *base;
    int64_t most_elements;
    int width;
};

static struct ir_node *corner_offset(const struct stage *stage, const struct view *view,
                                     const struct box *box, bool last)
{
    struct place corner = {0};
    for (int side = 0; side < SIDE_COUNT; side++)
        corner.at[side] = last ? ir_plus(stage->ir, box->sides[side].end, -1) : box->sides[side].first;
    return view_offset(stage, view, &corner);
}

static struct ir_node *aligned_below(struct ir *ir, struct ir_node *offset, int width)
{
    return ir_times(ir, ir_binary_int(ir, IR_DIV, offset, width), width);
}

/* Points `view` at a twin of what the block has of it. */
static struct copy make_twin(const struct block *block, struct view *view, const char *name, bool of_outputs)
{
    const struct stage *stage = block->stage;
    struct ir *ir = stage->ir;
    const struct box *box = of_outputs ? &block->outputs.box : &block->sources.box;
    struct copy copy = {
        .tensor = view->buffer,
        .run = {corner_offset(stage, view, box, false),
                ir_plus(ir, corner_offset(stage, view, box, true), 1)},
        .most_elements = box_extent(stage->nest, &block->boxes, of_outputs),
        .width = WIDEST_ACCESS / ir_scalar_size(view->buffer->scalar),
    };
    copy.base = ir_named("base", aligned_below(ir, copy.run.first, copy.width));
    copy.twin = view->buffer = add_shared(ir, name, copy.tensor->scalar, copy.most_elements + copy.width - 1);
    view->origin = ir_sub(ir, view->origin, copy.base);
    return copy;
}

/* Moves `count` elements at `offset` of the tensor, if that lies before `end`. */
static void move(struct ir *ir, const struct copy *copy, struct ir_node *offset, struct ir_node *end,
                 int count)
{
    ir_begin_if(ir, ir_binary(ir, IR_LT, offset, end));
    struct ir_node *in_twin = ir_sub(ir, offset, copy->base);
    if (copy->tensor->kind == IR_INPUT)
        ir_store(ir, copy->twin, in_twin, ir_load(ir, copy->tensor, offset, count, count), count);
    else
        ir_store(ir, copy->tensor, offset, ir_load(ir, copy->twin, in_twin, count, count), count);
    ir_end(ir);
}

/* Whole aligned vectors, and then the few elements before the first and after the last. */
static void run_copy(const struct block *block, const struct copy *copy)
{
    struct ir *ir = block->stage->ir;
    struct ir_node *thread = ir_thread(ir, block->threads);
    ir_comment(ir, "Copy %s %s shared memory", copy->tensor->name,
               copy->tensor->kind == IR_INPUT ? "into" : "out of");
    struct ir_node *first = aligned_below(ir, ir_plus(ir, copy->run.first, copy->width - 1), copy->width);
    struct ir_node *end = ir_binary(ir, IR_MAX, aligned_below(ir, copy->run.end, copy->width), first);

    int64_t turns = divide_up(larger(copy->most_elements / copy->width, 1), block->threads);
    int64_t rounds = divide_up(turns, COPIES_IN_FLIGHT);
    int64_t count = divide_up(turns, rounds);
    struct ir_node *round = ir_begin_loop(ir, "round", ir_index(ir, 0), ir_index(ir, rounds));
    struct ir_node *vector = ir_add(ir, ir_times(ir, round, count * block->threads), thread);
    for (int64_t i = 0; i < count; i++) {
        struct ir_node *offset =
            ir_add(ir, first, ir_times(ir, ir_plus(ir, vector, i * block->threads), copy->width));
        move(ir, copy, offset, end, copy->width);
    }
    ir_end(ir);

    struct ir_node *head = ir_add(ir, copy->run.first, thread);
    struct ir_node *in_head = ir_binary(ir, IR_LT, head, first);
    struct ir_node *tail = ir_add(ir, end, ir_sub(ir, head, first));
    move(ir, copy, ir_select(ir, in_head, head, tail), copy->run.end, 1);
}

/* A warp reads one element of each of 32 rows of tiles. Half a word between those puts some in one bank of
 * shared memory, where a whole word between every other one does not. */
static bool rows_share_banks(const struct stage *stage)
{
    const struct nest *nest = stage->nest;
    int64_t rows = map_advance(&nest->maps[AXIS_H], tile_length(nest, &stage->schedule, AXIS_H));
    return dtype_size(nest->problem->dtype) == 2 && rows * nest->maps[AXIS_W].sources * nest->inner % 2;
}

static void lower_copy(const struct block *block)
{
    static const char *const names[] = {"shared_source", "shared_indices", "shared_x", "shared_output"};
    struct stage *stage = block->stage;
    struct view *views[] = {&stage->source, &stage->per_window, &stage->x, &stage->output};
    const bool of_outputs[] = {false, stage->nest->problem->pass == POOLC_FORWARD, true, true};
    enum { VIEW_COUNT = sizeof views / sizeof *views };
    struct copy copies[VIEW_COUNT];
    int count = 0;
    for (int i = 0; i < VIEW_COUNT; i++)
        if (views[i]->buffer)
            copies[count++] = make_twin(block, views[i], names[i], of_outputs[i]);

    for (int i = 0; i < count; i++)
        if (copies[i].tensor->kind == IR_INPUT)
            run_copy(block, &copies[i]);
    ir_barrier(stage->ir);
    struct tile_order order = {.strips_apart = stage->schedule.mode == LANES_ROW};
    order.even_rows_first = order.strips_apart && rows_share_banks(stage);
    share_region(stage, &block->outputs, order, block->threads);
    ir_barrier(stage->ir);
    for (int i = 0; i < count; i++)
        if (copies[i].tensor->kind == IR_OUTPUT)
            run_copy(block, &copies[i]);
}

/* GPU_ROWS */

static void lower_rows(const struct block *block)
{
    const struct stage *stage = block->stage;
    struct region rows = block->sources;
    rows.box.sides[AXIS_W] = block->outputs.box.sides[AXIS_W];
    rows.size[AXIS_W] = block->outputs.size[AXIS_W];

    struct nest nest = *stage->nest;
    struct reduction reduction = split_reduction(stage->reduction, FIRST_STAGE);
    struct stage part = *stage;
    part.whole = stage;
    part.nest = &nest;
    part.reduction = &reduction;
    hold_region(stage->ir, &part.partials, "rows", stage->reduction->identity(stage).value->type.scalar,
                &rows);
    for (int axis = 0; axis < AXIS_W; axis++) {
        nest.maps[axis] = axis_map_of(identity_axis(nest.maps[axis].sources), false);
        part.schedule.tile[axis] = 1;
    }
    ir_comment(stage->ir, "Reduce along W, into shared memory");
    share_region(&part, &rows, (struct tile_order){0}, block->threads);
    ir_barrier(stage->ir);

    nest = *stage->nest;
    nest.maps[AXIS_W] = axis_map_of(identity_axis(nest.maps[AXIS_W].outputs), false);
    part.schedule = stage->schedule;
    part.schedule.tile[AXIS_W] = 1;
    reduction = split_reduction(stage->reduction, SECOND_STAGE);
    ir_comment(stage->ir, "Reduce along D and H, from there");
    share_region(&part, &block->outputs, (struct tile_order){0}, block->threads);
}

/* GPU_WINDOWS */

static void gather_from_windows(const struct block *block)
{
    struct stage *stage = block->stage;
    stage->per_window.dtype = staged_dtype(stage->nest);
    hold_region(stage->ir, &stage->per_window, "staged", stored_scalar(stage->per_window.dtype),
                &block->sources);

    struct nest forward = nest_forward(stage->nest);
    struct gpu_schedule plan =
        gpu_plan_forward(&forward, &stage->schedule, block->sources.size, block->threads);
    struct stage part = forward_stage(stage, &forward, plan.thread);
    ir_comment(stage->ir, "Forward: the winner or norm of each window, into shared memory");
    if (plan.method == GPU_TEAM)
        share_among_teams(&part, &block->sources, &plan);
    else
        share_region(&part, &block->sources, (struct tile_order){0}, block->threads);
    ir_barrier(stage->ir);
    share_region(stage, &block->outputs, (struct tile_order){0}, block->threads);
}

/* Adaptive windows that are more than their axis is long overlap without bound, so a box may reach more of
 * them than it has room for. They then have two taps at most, and each output works out its own. */
static void lower_windows(const struct block *block)
{
    struct stage own = *block->stage;
    struct ir *ir = own.ir;
    struct ir_node *overflows = ir_binary_int(ir, IR_LT, ir_index(ir, 0), 0);
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        struct ir_range windows = block->sources.box.sides[axis];
        if (counts_windows(own.nest, axis) && units_along(&block->boxes, axis) > 1)
            overflows = ir_binary(
                ir, IR_OR, overflows,
                ir_binary(ir, IR_LT, ir_plus(ir, windows.first, block->sources.size[axis]), windows.end));
    }
    ir_begin_if(ir, ir_binary_int(ir, IR_XOR, overflows, -1));
    gather_from_windows(block);
    ir_end(ir);
    if (ir_is_false(overflows))
        return;

    struct nest forward = nest_forward(own.nest);
    own.schedule = general_schedule(1);
    struct stage on_demand = forward_on_demand(&own, &forward);
    own.forward = &on_demand;
    ir_begin_rare(ir, overflows);
    share_region(&own, &block->outputs, (struct tile_order){0}, block->threads);
    ir_end(ir);
}

/* Boxes */

/* Where an open global or adaptive window begins. */
static struct ir_node *start_of_window(struct ir *ir, const struct axis *axis, struct ir_node *window)
{
    return ir_binary_int(ir, IR_DIV, ir_mul(ir, window, axis_size(ir, axis)), axis->out);
}

static void locate_block(struct block *block)
{
    struct stage *stage = block->stage;
    struct ir *ir = stage->ir;
    struct cuts cuts = cut_sample(stage, &block->boxes);
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        if (!counts_windows(stage->nest, axis))
            continue;
        cuts.length[axis] = ir_index(ir, block->boxes.length[axis]);
        cuts.size[axis] = ir_index(ir, block->boxes.size[axis]);
        cuts.count[axis] = ir_index(ir, units_along(&block->boxes, axis));
    }
    select_sample(stage, locate_unit(ir, &cuts, ir_unit_bound(ir, IR_FIRST), &block->outputs.box));
    block->sources.box = block->outputs.box;
    box_sources(stage->nest, &block->boxes, block->sources.size);
    for (int side = 0; side < SIDE_COUNT; side++)
        /* A box of long windows may have room for far more outputs than there are. */
        block->outputs.size[side] =
            nest_needs_forward(stage->nest) && side < AXIS_COUNT && side_is_open(stage->nest, side)
                ? ANY_SIZE
                : block->boxes.size[side];

    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const struct axis_map *map = &stage->nest->maps[axis];
        struct ir_range *outputs = &block->outputs.box.sides[axis],
                        *sources = &block->sources.box.sides[axis];
        if (!counts_windows(stage->nest, axis)) {
            *sources = staged_range(ir, map, *outputs, block->boxes.size[axis]);
        } else if (units_along(&block->boxes, axis) == 1) {
            *outputs = range_up_to(ir, map_outputs(ir, map));
        } else {
            *outputs = (struct ir_range){start_of_window(ir, &map->axis, outputs->first),
                                         start_of_window(ir, &map->axis, outputs->end)};
            *sources = sources_reached(ir, map, *outputs);
        }
    }
}

void lower_staged(struct stage *stage, const struct gpu_schedule *schedule)
{
    struct block block = {
        .stage = stage, .threads = schedule->threads, .boxes = gpu_boxes(stage->nest, schedule)};
    locate_block(&block);
    if (schedule->method == GPU_COPY)
        lower_copy(&block);
    else if (schedule->method == GPU_ROWS)
        lower_rows(&block);
    else if (schedule->method == GPU_SWEEP)
        lower_sweep(&block);
    else
        lower_windows(&block);
}
