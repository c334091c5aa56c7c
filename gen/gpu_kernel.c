#include "gen/gpu_kernel.h"

#include "gen/gpu/launch.h"
#include "gen/gpu/lengths.h"
#include "gen/gpu/lower.h"
#include "gen/gpu/planner.h"
#include "problem/open.h"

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

static void free_variants(struct gpu_kernel *kernel, int first)
{
    for (int variant = first; variant < POOLC_CUDA_VARIANTS; variant++) {
        ir_kernel_free(kernel->variants[variant]);
        kernel->variants[variant] = NULL;
    }
}

void gpu_kernel_free(struct gpu_kernel *kernel)
{
    free_variants(kernel, 0);
}

/* The functions that follow return why a plan does not fit, or NULL. */
static const char out_of_memory[] = "out of memory";

static const char *build_variant(struct gpu_plan plan, int index_bits, enum poolc_cuda_variant variant,
                                 struct gpu_kernel *kernel)
{
    struct target target = gpu_target(index_bits);
    enum ir_outcome outcome = IR_BUILT;
    plan.aligned = variant == POOLC_CUDA_WIDE;
    if (index_bits == 32)
        plan.nest = nest_within_narrow_indices(&plan.nest);
    kernel->variants[variant] = ir_build(&target, NODE_BUDGET, gpu_lower_plan, &plan, &outcome);
    if (outcome != IR_BUILT)
        return outcome == IR_OVER_BUDGET ? "it unrolls too much" : out_of_memory;

    struct poolc_cuda_geometry *geometry =
        variant == POOLC_CUDA_HUGE ? &kernel->rules.huge : &kernel->rules.usual;
    *geometry = gpu_geometry(&plan.nest, &plan.schedule);
    geometry->shared_bytes = (int32_t)shared_bytes(kernel->variants[variant]);
    return geometry->shared_bytes > MOST_SHARED_BYTES ? "it takes too much shared memory" : NULL;
}

/* Whether 32-bit indices serve the batch; or, if sizes are open, the least of them. */
static bool is_small(const struct gpu_plan *plan, const struct poolc_cuda_rules *rules, int64_t batch)
{
    const struct problem *problem = plan->nest.problem;
    if (!problem->open)
        return farthest_index(&plan->nest, &plan->schedule.thread) < NARROW_INDEX_LIMIT &&
               batch <= NARROW_INDEX_LIMIT / sample_elements(problem);
    struct problem least = least_problem(problem);
    int64_t input[POOLC_CUDA_ENTRIES];
    input_shape(&least, 1, input);
    for (int entry = 1; entry < rules->open_entries; entry++)
        input[entry] = problem->open >> entry & 1 ? 1 : input[entry];
    return poolc_cuda_usual_samples(&(struct poolc_cuda_call){.rules = rules, .input = input}) > 0;
}

static const char *limit_samples(const struct problem *problem, int64_t batch, struct gpu_kernel *kernel)
{
    struct poolc_cuda_geometry *geometry = &kernel->rules.usual;
    geometry->most_samples = (int64_t)MOST_BLOCKS * geometry->units_per_block / geometry->units_per_sample;
    if (kernel->variants[POOLC_CUDA_WIDE]->index == IR_I32)
        geometry->most_samples = NARROW_INDEX_LIMIT / sample_elements(problem);
    if (geometry->most_samples < batch)
        return "it takes more blocks than a grid has";

    /* Later launches of a large batch are then as well aligned as the first. */
    if (geometry->most_samples > POOLC_CUDA_ALIGNMENT + batch)
        geometry->most_samples -= geometry->most_samples % POOLC_CUDA_ALIGNMENT;
    return NULL;
}

static const char *try_plan(const struct gpu_plan *plan, int64_t batch, struct gpu_kernel *kernel)
{
    const struct problem *problem = plan->nest.problem;
    const char *fault = gpu_schedule_fault(&plan->nest, &plan->schedule);
    if (fault)
        return fault;
    kernel->rules = gpu_rules(problem);
    if (problem->open)
        kernel->rules.limits = gpu_limits(&plan->nest, &plan->schedule);
    int index_bits = is_small(plan, &kernel->rules, batch) ? 32 : 64;
    for (int variant = 0; variant < POOLC_CUDA_HUGE && !fault; variant++)
        fault = build_variant(*plan, index_bits, variant, kernel);
    if (!fault && !problem->open)
        fault = limit_samples(problem, batch, kernel);
    if (fault) {
        gpu_kernel_free(kernel);
        return fault;
    }
    kernel->staggers_loads = !nest_has_terms(&plan->nest) && plan->nest.reduction != REDUCE_ARGMAX &&
                             loaded_bytes(&kernel->variants[POOLC_CUDA_WIDE]->body) > HELD_LOAD_BYTES;
    gpu_schedule_format(&plan->schedule, kernel->report.text);
    kernel->report.reason = gpu_plan_reason(&plan->schedule);
    return NULL;
}

static const char *add_huge_variant(const struct nest *nest, struct gpu_kernel *kernel)
{
    struct target target = gpu_target(64);
    struct gpu_plan plan = {.nest = nest_for_huge_sizes(nest, &target)};
    struct gpu_choices choices;
    gpu_plan_huge(&plan.nest, &choices);
    const char *fault = NULL;
    for (int i = 0; i < choices.count && (i == 0 || (fault && fault != out_of_memory)); i++) {
        free_variants(kernel, POOLC_CUDA_HUGE);
        plan.schedule = choices.schedules[i];
        fault = build_variant(plan, 64, POOLC_CUDA_HUGE, kernel);
    }
    return fault;
}

/* The variant for huge samples is slow, so no picture of a likely size should be left to it for the sake of
 * narrow sums. */
static struct nest nest_for_gpu(const struct problem *problem)
{
    enum { LIKELY_TAPS = 1 << 22 };
    struct nest nest = nest_of(problem);
    if (!nest.usual.taps || (nest.usual.taps >= LIKELY_TAPS && !problem->open_channels))
        return nest;
    struct target target = gpu_target(64);
    return nest_for_huge_sizes(&nest, &target);
}

enum poolc_status gpu_kernel_build(const struct gpu_request *request, struct gpu_kernel *kernel,
                                   struct poolc_error *error)
{
    *kernel = (struct gpu_kernel){0};
    struct gpu_plan plan = {.nest = nest_for_gpu(request->problem)};
    struct gpu_choices choices = {.count = 1};
    if (!request->schedule)
        gpu_plan_choices(&plan.nest, &choices);
    else if (!gpu_schedule_parse(request->schedule, &choices.schedules[0]))
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "cannot read the GPU schedule \"%s\"",
                         request->schedule);

    const char *fault = NULL;
    for (int i = 0; i < choices.count && (i == 0 || (fault && fault != out_of_memory)); i++) {
        plan.schedule = choices.schedules[i];
        fault = try_plan(&plan, larger(request->batch, 1), kernel);
    }
    if (!fault && request->problem->open)
        fault = add_huge_variant(&plan.nest, kernel);
    if (!fault)
        return POOLC_OK;
    if (fault == out_of_memory)
        return error_no_memory(error);
    if (!request->schedule)
        return error_refuse(error, "input", "is too large for a GPU: %s", fault);
    return error_set(error, POOLC_BAD_ARGUMENT, NULL, "the schedule does not fit: %s", fault);
}

int gpu_kernel_candidates(const struct problem *problem, struct schedule_report *candidates, int capacity)
{
    struct gpu_plan plan = {.nest = nest_for_gpu(problem)};
    struct gpu_choices choices;
    gpu_plan_choices(&plan.nest, &choices);
    int count = 0;
    for (int i = 0; i < choices.count && count < capacity; i++) {
        struct gpu_kernel kernel = {0};
        plan.schedule = choices.schedules[i];
        if (!try_plan(&plan, 1, &kernel))
            candidates[count++] = kernel.report;
        gpu_kernel_free(&kernel);
    }
    return count;
}
