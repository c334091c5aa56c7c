#include "gen/lower/lower.h"

#include "gen/lower/element.h"
#include "gen/lower/scatter.h"
#include "gen/lower/walk.h"

/* A run that moves more than this leaves little of its output in any cache. */
enum { CACHED_BYTES = 32 << 20 };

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
        if (side < AXIS_COUNT)
            box->most[side] = units->size[side];
        unit = ir_binary_int(ir, IR_DIV, unit, count);
    }
    return ir_named("sample", unit);
}

/* Whether the run of units does. */
static struct ir_node *moves_more_than(struct ir *ir, const struct plan *plan, int64_t bytes)
{
    struct traffic sample = nest_traffic(&plan->nest);
    int64_t unit_bytes = divide_up(sample.read + sample.written, ir_kernel_of(ir)->units_per_sample);
    struct ir_node *units = ir_sub(ir, ir_unit_bound(ir, IR_LAST), ir_unit_bound(ir, IR_FIRST));
    return ir_binary(ir, IR_LT, ir_index(ir, bytes / unit_bytes), units);
}

static struct ir_node *is_large_call(struct ir *ir, const struct plan *plan)
{
    int64_t kib = ir_target(ir)->prefetch_beyond_kib;
    int64_t bytes = kib ? kib * 1024 : CACHED_BYTES;
    struct traffic sample = nest_traffic(&plan->nest);
    if (!plan->schedule.prefetch && !plan->schedule.stream)
        return NULL;
    /* What is counted is a call with one sample. */
    if (plan->redo == REDO_NEVER)
        return ir_binary_int(ir, IR_LT, ir_index(ir, bytes),
                             smaller(sample.read + sample.written, INT32_MAX));
    return plan->twofold ? ir_named("large_call", moves_more_than(ir, plan, bytes)) : NULL;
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
    if (plan->schedule.stream)
        ir_begin_streaming(ir, moves_more_than(ir, plan, CACHED_BYTES));
    stage.large_call = is_large_call(ir, plan);
    stage.wary = plan->redo == REDO_ALIKE ? ir_declare(ir, "wary", ir_index(ir, 0)) : NULL;
    stage.only_counted = plan->redo == REDO_NEVER;
    stage.staging = &plan->units.staging;
    int64_t partials = larger(stage.staging->all_elements, plan->units.forward_staging.all_elements);
    if (partials)
        stage.partials.buffer = add_scratch(ir, "partials", plan->nest.scalar, partials);

    struct ir_node *unit = ir_begin_loop(ir, "unit", first, last);
    struct box box;
    select_sample(&stage, locate_unit(ir, &plan->units, unit, &box));
    if (plan->schedule.scatter)
        (plan->nest.reduction == REDUCE_NORM_GRADIENT ? scatter_slopes : scatter_box)(&stage, &plan->units,
                                                                                      &box);
    else if (nest_needs_forward(&plan->nest))
        walk_after_forward(stage, plan, &box);
    else
        walk_box(&stage, &box);
    ir_end(ir);
    if (plan->schedule.stream)
        ir_end_streaming(ir);
}
