#include "gen/lower/lower.h"

#include "gen/lower/element.h"
#include "gen/lower/position.h"
#include "gen/lower/scatter.h"
#include "gen/lower/walk.h"

/* A run that moves more than this leaves little of its output in any cache. */
enum { CACHED_BYTES = 32 << 20 };

/* `lengths` are those of the three axes; `pixel` is the distance between neighbours along W. */
static void set_pitches(struct view *view, const int64_t *lengths, int64_t pixel)
{
    view->pitch[SIDE_INNER] = 1;
    view->pitch[AXIS_W] = pixel;
    view->pitch[AXIS_H] = view->pitch[AXIS_W] * lengths[AXIS_W];
    view->pitch[AXIS_D] = view->pitch[AXIS_H] * lengths[AXIS_H];
    view->pitch[SIDE_OUTER] = view->pitch[AXIS_D] * lengths[AXIS_D];
}

/* The view of a tensor. In every signature the first input is the source, and the first output the result. */
static struct view *role_of(struct stage *stage, const struct signature *signature, int tensor)
{
    if (tensor == 0)
        return &stage->source;
    if (tensor == signature->inputs)
        return &stage->output;
    return signature->tensors[tensor].pooled ? &stage->per_window : &stage->x;
}

struct stage declare_stage(struct ir *ir, const struct nest *nest)
{
    const struct problem *problem = nest->problem;
    struct stage stage = {.ir = ir, .nest = nest, .reduction = reduction_of(nest)};
    struct signature signature = problem_signature(problem);
    for (int i = 0; i < signature.inputs + signature.outputs; i++) {
        const struct tensor *tensor = &signature.tensors[i];
        struct view *view = role_of(&stage, &signature, i);
        view->dtype = tensor->dtype;
        view->buffer =
            ir_add_buffer(ir, (struct ir_buffer){.name = tensor->name,
                                                 .kind = i < signature.inputs ? IR_INPUT : IR_OUTPUT,
                                                 .scalar = stored_scalar(tensor->dtype)});
        int64_t lengths[AXIS_COUNT];
        for (int axis = 0; axis < AXIS_COUNT; axis++)
            lengths[axis] = tensor->pooled ? nest->maps[axis].axis.out : nest->maps[axis].axis.size;
        set_pitches(view, lengths, nest->inner_has_gaps ? tensor->buffer_channels : nest->inner);
    }
    return stage;
}

void select_sample(struct stage *stage, struct ir_node *sample)
{
    const struct problem *problem = stage->nest->problem;
    struct signature signature = problem_signature(problem);
    for (int i = 0; i < signature.inputs + signature.outputs; i++) {
        const struct tensor *tensor = &signature.tensors[i];
        int64_t pitch = tensor_elements(problem, tensor, 1) / problem->channels * tensor->buffer_channels;
        role_of(stage, &signature, i)->origin = ir_times(stage->ir, sample, pitch);
    }
}

struct stage forward_stage(const struct stage *backward, const struct nest *forward, struct schedule schedule)
{
    return (struct stage){.ir = backward->ir,
                          .nest = forward,
                          .reduction = reduction_of(forward),
                          .schedule = schedule,
                          .source = backward->x,
                          .per_window = backward->per_window};
}

struct stage forward_on_demand(const struct stage *backward, const struct nest *forward)
{
    struct stage stage = forward_stage(backward, forward, general_schedule(backward->schedule.lanes));
    stage.reduction = safe_reduction_of(forward);
    return stage;
}

struct ir_node *locate_unit(struct ir *ir, const struct units *units, struct ir_node *unit, struct box *box)
{
    static const char *const names[SIDE_COUNT] = {"first_z", "first_h", "first_w", "first_channel",
                                                  "first_plane"};
    for (int i = SIDE_COUNT - 1; i >= 0; i--) {
        int side = sides_outside_in[i];
        int64_t count = units_along(units, side);
        struct ir_node *first = ir_times(ir, ir_binary_int(ir, IR_REM, unit, count), units->size[side]);
        ir_named(names[side], first);
        box->sides[side] = (struct ir_range){
            first, ir_binary_int(ir, IR_MIN, ir_plus(ir, first, units->size[side]), units->length[side])};
        unit = ir_binary_int(ir, IR_DIV, unit, count);
    }
    return ir_named("sample", unit);
}

enum poolc_dtype staged_dtype(const struct nest *backward)
{
    bool wide = backward->scalar == IR_F64;
    if (backward->reduction == REDUCE_MAX_GRADIENT)
        return wide ? POOLC_I64 : POOLC_I32;
    return wide ? POOLC_F64 : POOLC_F32;
}

/* Makes a view of scratch for the sources that the box reaches in `nest`. */
static void add_scratch(struct stage *stage, struct view *scratch, const struct nest *nest,
                        const struct units *units, const struct box *box, enum ir_scalar scalar)
{
    struct ir *ir = stage->ir;
    scratch->buffer = ir_add_buffer(
        ir, (struct ir_buffer){
                .name = "staged", .kind = IR_SCRATCH, .scalar = scalar, .elements = units->scratch_elements});
    stage->staged = *box;
    int64_t lengths[AXIS_COUNT];
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        lengths[axis] = unit_sources(nest, units, axis);
        if (units_along(units, axis) == 1)
            stage->staged.sides[axis].end = ir_index(ir, lengths[axis]);
        else if (!axis_is_identity(&nest->maps[axis].axis))
            stage->staged.sides[axis] = sources_reached(ir, &nest->maps[axis], box->sides[axis]);
    }
    set_pitches(scratch, lengths, units->size[SIDE_INNER]);
    scratch->pitch[SIDE_OUTER] = 0;
    scratch->origin = ir_index(ir, 0);
    for (int side = 0; side < SIDE_OUTER; side++)
        scratch->origin =
            ir_sub(ir, scratch->origin, ir_times(ir, stage->staged.sides[side].first, scratch->pitch[side]));
}

/* Runs the forward pass over the windows that the box reaches, into the stage's `per_window`. */
static void run_forward(struct stage *stage, const struct plan *plan, const struct box *box)
{
    const struct nest *nest = stage->nest;
    stage->per_window.dtype = staged_dtype(nest);
    add_scratch(stage, &stage->per_window, nest, &plan->units, box, stored_scalar(stage->per_window.dtype));
    struct nest forward = nest_forward(nest);
    struct stage first_stage = forward_stage(stage, &forward, plan->forward);
    ir_comment(stage->ir, "Forward: the winner or norm of each window that the unit needs, into scratch");
    walk_box(&first_stage, &stage->staged);
    ir_comment(stage->ir, "Backward, from there");
}

void lower_plan(struct ir *ir, const void *context)
{
    const struct plan *plan = context;
    struct stage stage = declare_stage(ir, &plan->nest);
    stage.schedule = plan->schedule;
    ir_kernel_of(ir)->units_per_sample = 1;
    for (int side = 0; side < SIDE_COUNT; side++)
        ir_kernel_of(ir)->units_per_sample *= units_along(&plan->units, side);

    struct ir_node *first = ir_unit_bound(ir, IR_FIRST);
    struct ir_node *last = ir_unit_bound(ir, IR_LAST);
    if (plan->schedule.stream) {
        struct traffic sample = nest_traffic(&plan->nest);
        int64_t unit_bytes = divide_up(sample.read + sample.written, ir_kernel_of(ir)->units_per_sample);
        ir_begin_streaming(
            ir, ir_binary(ir, IR_LT, ir_index(ir, CACHED_BYTES / unit_bytes), ir_sub(ir, last, first)));
    }
    struct ir_node *unit = ir_begin_loop(ir, "unit", first, last);
    struct box box;
    select_sample(&stage, locate_unit(ir, &plan->units, unit, &box));

    struct nest forward = nest_forward(&plan->nest);
    struct stage on_demand = forward_on_demand(&stage, &forward);
    if (plan->schedule.split) {
        struct stage_plan second = split_plan(&plan->nest, &plan->schedule, SECOND_STAGE);
        add_scratch(&stage, &stage.partials, &second.nest, &plan->units, &box, plan->nest.scalar);
    } else if (plan->units.staged) {
        run_forward(&stage, plan, &box);
    } else if (nest_needs_forward(&plan->nest)) {
        stage.forward = &on_demand;
    }
    if (plan->schedule.scatter)
        scatter_box(&stage, &box, plan->units.band);
    else
        walk_box(&stage, &box);
    ir_end(ir);
    if (plan->schedule.stream)
        ir_end_streaming(ir);
}
