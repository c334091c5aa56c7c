#include "gen/gpu_kernel.h"

#include "gen/gpu/lower.h"
#include "gen/gpu/planner.h"

enum {
    NODE_BUDGET = 3000, /* bounds the time that NVRTC takes */
    MOST_BLOCKS = INT32_MAX,
    HELD_LOAD_BYTES = 448, /* 112 registers of loads; with its others, a thread then needs about 128 */
};

static int64_t sample_elements(const struct problem *problem)
{
    struct signature signature = problem_signature(problem);
    int64_t most = 1;
    for (int i = 0; i < signature.inputs + signature.outputs; i++)
        most = larger(most, tensor_sample_pitch(problem, &signature.tensors[i]));
    return most;
}

static double farthest_index(const struct nest *nest, const struct schedule *thread)
{
    int64_t grains[AXIS_COUNT];
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        grains[axis] = thread_grain(nest, thread, axis);
    return nest_farthest_index(nest, grains);
}

static int64_t shared_bytes(const struct ir_kernel *kernel)
{
    int64_t bytes = 0;
    for (int i = 0; i < kernel->buffer_count; i++)
        bytes += kernel->buffers[i].elements * ir_scalar_size(kernel->buffers[i].scalar);
    return bytes;
}

/* The most bytes that one stretch of straight code loads from tensors. */
static int64_t loaded_bytes(const struct ir_block *block)
{
    int64_t own = 0, nested = 0;
    for (const struct ir_node *node = block->first; node; node = node->next) {
        if (node->op == IR_LOAD && node->buffer->kind == IR_INPUT)
            own += node->count * ir_scalar_size(node->type.scalar);
        if (node->body)
            nested = larger(nested, loaded_bytes(node->body));
    }
    return larger(own, nested);
}

static struct cuda_geometry geometry_of(const struct gpu_plan *plan, const struct ir_kernel *kernel)
{
    struct cuda_geometry geometry = {.units_per_sample = kernel->units_per_sample,
                                     .units_per_block = gpu_units_per_block(&plan->schedule),
                                     .threads = plan->schedule.threads,
                                     .shared_bytes = (int32_t)shared_bytes(kernel),
                                     .shrinks = warps_work_alone(&plan->schedule)};
    geometry.most_samples = (int64_t)MOST_BLOCKS * geometry.units_per_block / geometry.units_per_sample;
    if (kernel->index == IR_I32)
        geometry.most_samples = NARROW_INDEX_LIMIT / sample_elements(plan->nest.problem);
    return geometry;
}

/* Returns why the plan does not fit, or NULL. If memory runs out, the kernel is left without variants. */
static const char *try_plan(struct gpu_plan *plan, int64_t batch, struct gpu_kernel *kernel)
{
    const char *fault = gpu_schedule_fault(&plan->nest, &plan->schedule);
    if (fault)
        return fault;
    bool small = farthest_index(&plan->nest, &plan->schedule.thread) < NARROW_INDEX_LIMIT &&
                 batch <= NARROW_INDEX_LIMIT / sample_elements(plan->nest.problem);
    struct target target = gpu_target(small ? 32 : 64);
    for (int variant = 0; variant < CUDA_VARIANT_COUNT; variant++) {
        enum ir_outcome outcome = IR_BUILT;
        plan->aligned = variant == CUDA_WIDE;
        kernel->variants[variant] = ir_build(&target, NODE_BUDGET, gpu_lower_plan, plan, &outcome);
        if (outcome != IR_BUILT) {
            gpu_kernel_free(kernel);
            return outcome == IR_OVER_BUDGET ? "it unrolls too much" : NULL;
        }
    }
    kernel->geometry = geometry_of(plan, kernel->variants[CUDA_WIDE]);
    if (kernel->geometry.most_samples < batch) {
        gpu_kernel_free(kernel);
        return "it takes more blocks than a grid has";
    }

    /* Later launches of a large batch are then as well aligned as the first. */
    if (kernel->geometry.most_samples > CUDA_WIDE_ALIGNMENT + batch)
        kernel->geometry.most_samples -= kernel->geometry.most_samples % CUDA_WIDE_ALIGNMENT;
    kernel->staggers_loads = !nest_has_terms(&plan->nest) && plan->nest.reduction != REDUCE_ARGMAX &&
                             loaded_bytes(&kernel->variants[CUDA_WIDE]->body) > HELD_LOAD_BYTES;
    gpu_schedule_format(&plan->schedule, kernel->report.text);
    kernel->report.reason = gpu_plan_reason(&plan->schedule);
    return NULL;
}

enum poolc_status gpu_kernel_build(const struct gpu_request *request, struct gpu_kernel *kernel,
                                   struct poolc_error *error)
{
    *kernel = (struct gpu_kernel){0};
    if (request->problem->open)
        return error_refuse(error, "input", "has an open size, which the GPU back end does not take");
    struct gpu_plan plan = {.nest = nest_of(request->problem)};
    struct gpu_choices choices = {.count = 1};
    if (!request->schedule)
        gpu_plan_choices(&plan.nest, &choices);
    else if (!gpu_schedule_parse(request->schedule, &choices.schedules[0]))
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "cannot read the GPU schedule \"%s\"",
                         request->schedule);

    const char *fault = NULL;
    for (int i = 0; i < choices.count; i++) {
        plan.schedule = choices.schedules[i];
        fault = try_plan(&plan, larger(request->batch, 1), kernel);
        if (!fault)
            return kernel->variants[CUDA_WIDE] ? POOLC_OK : error_no_memory(error);
    }
    if (!request->schedule)
        return error_refuse(error, "input", "is too large for a GPU: %s", fault);
    return error_set(error, POOLC_BAD_ARGUMENT, NULL, "the schedule does not fit: %s", fault);
}

void gpu_kernel_free(struct gpu_kernel *kernel)
{
    for (int variant = 0; variant < CUDA_VARIANT_COUNT; variant++) {
        ir_kernel_free(kernel->variants[variant]);
        kernel->variants[variant] = NULL;
    }
}

int gpu_kernel_candidates(const struct problem *problem, struct schedule_report *candidates, int capacity)
{
    struct gpu_plan plan = {.nest = nest_of(problem)};
    struct gpu_choices choices;
    gpu_plan_choices(&plan.nest, &choices);
    int count = 0;
    for (int i = 0; i < choices.count && count < capacity; i++) {
        struct gpu_kernel kernel = {0};
        plan.schedule = choices.schedules[i];
        if (!try_plan(&plan, 1, &kernel) && kernel.variants[CUDA_WIDE])
            candidates[count++] = kernel.report;
        gpu_kernel_free(&kernel);
    }
    return count;
}
