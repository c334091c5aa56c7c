#include "gen/gpu/lower.h"

#include "gen/gpu/half_max.h"
#include "gen/gpu/launch.h"
#include "gen/lower/lower.h"
#include "gen/lower/walk.h"

/* The largest number of elements that divides both a run of the tensor and the distance to the next. */
static int64_t run_factor(const struct problem *problem, const struct tensor *tensor)
{
    if (problem->open) {
        int64_t shape[POOLC_MAX_RANK + 2], factor = 1;
        for (int entry = tensor_shape(problem, tensor, 1, shape) - 1; entry > 0; entry--)
            factor *= shape[entry] == POOLC_OPEN ? 1 : shape[entry];
        return factor;
    }
    bool gaps_at_each_pixel =
        problem->layout == POOLC_CHANNELS_LAST && tensor->buffer_channels > problem->channels;
    return common_divisor(problem->channels, tensor->buffer_channels) *
           (gaps_at_each_pixel ? 1 : problem_plane(problem, tensor->pooled));
}

static void align_tensors(struct ir *ir, const struct gpu_plan *plan)
{
    const struct problem *problem = plan->nest.problem;
    struct signature signature = problem_signature(problem);
    for (int i = 0; i < signature.inputs + signature.outputs; i++) {
        struct ir_buffer *buffer = &ir_kernel_of(ir)->buffers[i];
        buffer->alignment = plan->aligned ? WIDEST_ACCESS / ir_scalar_size(buffer->scalar) : 1;
        buffer->readable_run =
            (int)common_divisor(run_factor(problem, &signature.tensors[i]), buffer->alignment);
    }
}

const struct reduction *without_second_try(const struct stage *stage)
{
    return nest_may_leave_range(stage->nest) ? stage->reduction->rescaled : stage->reduction;
}

static void lower_direct(struct stage *stage, const struct gpu_schedule *schedule)
{
    struct ir *ir = stage->ir;
    struct region sample = whole_sample(stage);
    struct ir_node *unit =
        ir_named("unit", ir_add(ir, ir_unit_bound(ir, IR_FIRST), ir_thread(ir, schedule->threads)));
    ir_begin_if(ir, ir_binary(ir, IR_LT, unit, ir_unit_bound(ir, IR_LAST)));
    struct box tile;
    struct tile_order order = {.across = schedule->across};
    select_sample(stage, ir_named("sample", locate_tile(stage, &sample, order, unit, &tile)));

    struct nest forward = nest_forward(stage->nest);
    struct stage on_demand = forward_on_demand(stage, &forward);
    struct stage own = *stage;
    own.forward = nest_needs_forward(stage->nest) ? &on_demand : NULL;
    walk_box(&own, &tile);
    ir_end(ir);
}

void gpu_lower_plan(struct ir *ir, const void *context)
{
    const struct gpu_plan *plan = context;
    struct stage stage = declare_stage(ir, &plan->nest);
    stage.schedule = plan->schedule.thread;
    align_tensors(ir, plan);
    ir_kernel_of(ir)->units_per_sample = gpu_geometry(&plan->nest, &plan->schedule).units_per_sample;
    if (is_half_max(&plan->nest))
        stage.reduction = &half_max_reduction;

    if (plan->schedule.method == GPU_DIRECT)
        lower_direct(&stage, &plan->schedule);
    else if (plan->schedule.method == GPU_TEAM)
        lower_team(&stage, &plan->schedule);
    else
        lower_staged(&stage, &plan->schedule);
}
