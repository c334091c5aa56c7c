#include "gen/kernel.h"

#include "gen/lower/lower.h"

/* Bounds the time that any back end takes, and the code that it makes. */
enum { NODE_BUDGET = 6000 };

static int64_t scratch_limit(const struct kernel_request *request)
{
    return request->max_scratch ? request->max_scratch : DEFAULT_MAX_SCRATCH;
}

/* Even small tensors can have pads, dilations or adaptive ratios that 32-bit indices do not hold. */
static struct ir_kernel *build(const struct plan *plan, struct target target, enum ir_outcome *outcome)
{
    int64_t grains[AXIS_COUNT];
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        grains[axis] = larger(tile_length(&plan->nest, &plan->schedule, axis),
 larger(plan->units.staging.size[axis], plan->units.forward_staging.size[axis]));
    if (nest_farthest_index(&plan->nest, grains) >= NARROW_INDEX_LIMIT)
        target.index_bits = 64;
    return ir_build(&target, NODE_BUDGET, lower_plan, plan, outcome);
}

/* Returns the kernel, or NULL and in `fault` why the plan does not fit. With no fault, memory ran out. */
static struct ir_kernel *try_plan(const struct kernel_request *request, struct plan *plan, const char **fault)
{
    *fault = plan_complete(plan, request->target, scratch_limit(request));
    if (*fault)
        return NULL;
    enum ir_outcome outcome = IR_BUILT;
    struct ir_kernel *kernel = build(plan, *request->target, &outcome);
    if (outcome == IR_OVER_BUDGET && plan_shorten(plan))
        kernel = build(plan, *request->target, &outcome);
    if (outcome == IR_OVER_BUDGET)
        *fault = "it unrolls too much";
    return kernel;
}

static void describe(const struct plan *plan, struct schedule_report *report)
{
    schedule_format(&plan->schedule, report->text);
    report->reason = plan_reason(plan);
}

/* The one schedule that the request names, or else the planner's, the most promising first. */
static bool list_schedules(const struct kernel_request *request, const struct nest *nest,
                           struct choices *choices, struct poolc_error *error)
{
    choices->count = 1;
    if (!request->schedule) {
        plan_choices(nest, request->target, scratch_limit(request), choices);
    } else if (!schedule_parse(request->schedule, &choices->schedules[0])) {
        error_set(error, POOLC_BAD_ARGUMENT, NULL, "cannot read the schedule \"%s\"", request->schedule);
        return false;
    }
    return true;
}

/* Leaves `plan` complete, with the schedule that was taken. */
static struct ir_kernel *lower_first_that_fits(const struct kernel_request *request,
                                               const struct choices *choices, struct plan *plan,
                                               struct poolc_error *error)
{
    const char *fault = NULL;
    for (int i = 0; i < choices->count; i++) {
        plan->schedule = choices->schedules[i];
        struct ir_kernel *kernel = try_plan(request, plan, &fault);
        if (kernel)
            return kernel;
        if (!fault) {
            error_set(error, POOLC_NO_MEMORY, NULL, "out of memory while building a kernel");
            return NULL;
        }
    }
    error_set(error, POOLC_BAD_ARGUMENT, NULL, "the schedule does not fit: %s", fault);
    return NULL;
}

/* The whole way from a problem to IR. The caller hands that to a back end of gen/emit. */
struct ir_kernel *kernel_build(const struct kernel_request *request, struct schedule_report *report,
                               struct poolc_error *error)
{
    struct plan plan = {.nest = nest_of(request->problem)};
    struct choices choices;
    if (!list_schedules(request, &plan.nest, &choices, error))
        return NULL;
    struct ir_kernel *kernel = lower_first_that_fits(request, &choices, &plan, error);
    if (kernel && report)
        describe(&plan, report);
    return kernel;
}

int kernel_candidates(const struct kernel_request *request, struct schedule_report *candidates, int capacity)
{
    struct plan plan = {.nest = nest_of(request->problem)};
    struct choices choices;
    plan_choices(&plan.nest, request->target, scratch_limit(request), &choices);
    int count = 0;
    for (int i = 0; i < choices.count && count < capacity; i++) {
        plan.schedule = choices.schedules[i];
        const char *fault = NULL;
        struct ir_kernel *kernel = try_plan(request, &plan, &fault);
        if (kernel)
            describe(&plan, &candidates[count++]);
        ir_kernel_free(kernel);
    }
    return count;
}
