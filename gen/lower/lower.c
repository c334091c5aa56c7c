#include "gen/lower/lower.h"

#include "gen/lower/element.h"
#include "gen/lower/nan_flag.h"
#include "gen/lower/position.h"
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
    }
    stage.source.has_border = problem->border != POOLC_BORDER_NONE;
    declare_sizes(ir, nest);
    for (int i = 0; i < signature.inputs + signature.outputs; i++) {
        const struct tensor *tensor = &signature.tensors[i];
        struct ir_node *lengths[AXIS_COUNT];
        for (int axis = 0; axis < AXIS_COUNT; axis++)
            lengths[axis] = (tensor->pooled ? axis_out : stored_size)(ir, &nest->maps[axis].axis);
        set_pitches(ir, role_of(&stage, &signature, i), lengths,
                    nest->inner_has_gaps ? ir_index(ir, tensor->buffer_channels)
                                         : side_length(ir, nest, SIDE_INNER));
    }
    return stage;
}

void select_sample(struct stage *stage, struct ir_node *sample)
{
    const struct problem *problem = stage->nest->problem;
    struct signature signature = problem_signature(problem);
    for (int i = 0; i < signature.inputs + signature.outputs; i++) {
        struct view *view = role_of(stage, &signature, i);
        struct ir_node *pitch =
            problem->open ? sample_elements(stage, view)
                          : ir_index(stage->ir, tensor_sample_pitch(problem, &signature.tensors[i]));
        view->origin = ir_mul(stage->ir, sample, pitch);
    }
}

/* Whether the run of units does. */
static struct ir_node *moves_more_than(const struct stage *stage, int64_t bytes)
{
    struct ir *ir = stage->ir;
    struct ir_node *units = ir_sub(ir, ir_unit_bound(ir, IR_LAST), ir_unit_bound(ir, IR_FIRST));
    if (stage->nest->problem->open)
        return ir_binary(ir, IR_LT, ir_index(ir, bytes * SHARES_PER_SAMPLE),
                         ir_mul(ir, units, sample_bytes(stage)));
    struct traffic sample = nest_traffic(stage->nest);
    int64_t unit_bytes = divide_up(sample.read + sample.written, ir_kernel_of(ir)->units_per_sample);
    return ir_binary(ir, IR_LT, ir_index(ir, bytes / unit_bytes), units);
}

static struct ir_node *is_large_call(const struct stage *stage, const struct plan *plan)
{
    struct ir *ir = stage->ir;
    int64_t kib = ir_target(ir)->prefetch_beyond_kib;
    int64_t bytes = kib ? kib * 1024 : CACHED_BYTES;
    struct traffic sample = nest_traffic(&plan->nest);
    if ((!plan->schedule.prefetch && !plan->schedule.stream) || plan->nest.problem->open)
        return NULL;
    /* What is counted is a call with one sample. */
    if (plan->redo == REDO_NEVER)
        return ir_binary_int(ir, IR_LT, ir_index(ir, bytes),
                             smaller(sample.read + sample.written, INT32_MAX));
    return plan->twofold ? ir_named("large_call", moves_more_than(stage, bytes)) : NULL;
}

/* Edge strips go down a plane, which no processor foresees. So a call that outgrows the caches first asks for
 * each unit's lines in their order. */
static void prefetch_unit(const struct stage *stage, const struct box *box, struct ir_node *large_call)
{
    struct box sources = *box;
    ir_begin_rare(stage->ir, large_call);
    ir_comment(stage->ir, "A call that outgrows the caches");
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        sources.sides[axis] = sources_within(stage, axis, box->sides[axis]);
    prefetch_box(stage, &stage->source, &sources);
    if (stage->per_window.buffer)
        prefetch_box(stage, &stage->per_window, stage->per_window.buffer->kind == IR_INPUT ? &sources : box);
    prefetch_box(stage, &stage->output, box);
    ir_end(stage->ir);
}

static void walk_units(struct stage stage, const struct plan *plan)
{
    struct ir *ir = stage.ir;
    stage.nest = &plan->nest;
    stage.schedule = plan->schedule;
    if (plan->schedule.stream)
        ir_begin_streaming(ir, moves_more_than(&stage, CACHED_BYTES));
    stage.large_call = is_large_call(&stage, plan);
    stage.wary = plan->redo == REDO_ALIKE ? ir_declare(ir, "wary", ir_index(ir, 0)) : NULL;
    stage.only_counted = plan->redo == REDO_NEVER;
    stage.staging = &plan->units.staging;
    int64_t partials = larger(stage.staging->all_elements, plan->units.forward_staging.all_elements);
    if (partials)
        stage.partials.buffer = add_scratch(ir, "partials", plan->nest.scalar, partials);

    borrow_nan_flag(&stage);
    struct cuts cuts = cut_sample(&stage, &plan->units);
    struct ir_range called = called_units(&stage, &cuts);
    bool goes_down = plan->units.elastic && plan->schedule.mode == LANES_ROW &&
                     side_is_open(stage.nest, AXIS_W) && stage.nest->maps[AXIS_H].outputs > 1 &&
                     ir_target(ir)->second_cache_kib;
    struct ir_node *large_call =
        goes_down ? ir_named("large_call", moves_more_than(&stage, LAST_CACHE_BYTES)) : NULL;
    struct ir_node *unit = ir_begin_loop(ir, "unit", called.first, called.end);
    struct box box;
    select_sample(&stage, locate_unit(ir, &cuts, unit, &box));
    if (large_call)
        prefetch_unit(&stage, &box, large_call);
    if (plan->schedule.scatter)
        (plan->nest.reduction == REDUCE_NORM_GRADIENT ? scatter_slopes : scatter_box)(&stage, &plan->units,
                                                                                      &box);
    else if (nest_needs_forward(&plan->nest))
        walk_after_forward(stage, plan, &box);
    else
        walk_box(&stage, &box);
    ir_end(ir);
    return_nan_flag(&stage);
    if (plan->schedule.stream)
        ir_end_streaming(ir);
}

/* Whether some vector of the plan may have lanes that are not present. */
static bool has_edges(const struct plan *plan)
{
    bool along_open_row = plan->schedule.mode != LANES_CHANNELS && plan->nest.maps[AXIS_W].axis.open;
    return plan->schedule.lanes > 1 && (along_open_row || side_is_open(&plan->nest, SIDE_INNER));
}

static void add_margins(const struct stage *stage)
{
    struct ir *ir = stage->ir;
    const struct view *views[] = {&stage->source, &stage->per_window, &stage->x};
    for (size_t i = 0; i < sizeof views / sizeof(const struct view *); i++)
        if (views[i]->buffer && views[i]->buffer->kind == IR_INPUT && !ir_can_mask(ir, views[i]->buffer))
            ir_add_margins(ir, views[i]->buffer, tensor_length(stage, views[i]));
}

void lower_plan(struct ir *ir, const void *context)
{
    const struct plan *plan = context;
    struct stage stage = declare_stage(ir, &plan->nest);
    int64_t *units = &ir_kernel_of(ir)->units_per_sample;
    *units = plan->nest.problem->open ? SHARES_PER_SAMPLE : 1;
    for (int side = 0; side < SIDE_COUNT && !plan->nest.problem->open; side++)
        *units *= units_along(&plan->units, side);
    if (has_edges(plan))
        add_margins(&stage);

    struct ir_node *usual = plan->huge ? sizes_are_usual(ir, &plan->nest) : NULL;
    if (usual)
        ir_begin_if(ir, usual);
    walk_units(stage, plan);
    if (!usual)
        return;
    ir_end(ir);
    ir_begin_rare(ir, ir_binary_int(ir, IR_XOR, usual, -1));
    ir_comment(ir, "Sizes so large that partial results need a wider type");
    walk_units(stage, plan->huge);
    ir_end(ir);
}
