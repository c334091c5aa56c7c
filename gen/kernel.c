#include "gen/kernel.h"

#include "gen/choose.h"

static void describe(const struct schedule *schedule, struct schedule_report *report)
{
    schedule_format(schedule, report->text);
    report->reason = schedule_reason(schedule);
}

static struct ir_kernel *out_of_memory(struct poolc_error *error)
{
    error_set(error, POOLC_NO_MEMORY, NULL, "out of memory while building a kernel");
    return NULL;
}

/* The request's target as this kernel may use it. */
static struct target usable_target(const struct kernel_request *request)
{
    struct target target = *request->target;
    if (target.integer_vectors && dtype_is_float(request->problem->dtype))
        target.vector_bytes = 0;
    return target;
}

/* The whole way from a problem to IR. The caller hands that to a back end of gen/emit. */
struct ir_kernel *kernel_build(const struct kernel_request *request, struct schedule_report *report,
                               struct poolc_error *error)
{
    struct target target = usable_target(request);
    struct kernel_request usable = *request;
    usable.target = &target;
    struct plan plan = {.nest = nest_on(request->problem, &target)};
    struct choices choices = {.count = 1};
    if (request->schedule && !schedule_parse(request->schedule, &choices.schedules[0])) {
        error_set(error, POOLC_BAD_ARGUMENT, NULL, "cannot read the schedule \"%s\"", request->schedule);
        return NULL;
    }
    if (!request->schedule && !rank_schedules(&usable, &plan.nest, false, &choices))
        return out_of_memory(error);

    /* A schedule is counted without its second tries, which may yet make it too long. */
    const char *fault = NULL;
    struct ir_kernel *kernel = NULL;
    for (int i = 0; i < choices.count && !kernel; i++) {
        plan.schedule = choices.schedules[i];
        kernel = lower_schedule(request, &plan, &fault);
        if (!kernel && !fault)
            return out_of_memory(error);
    }
    if (!kernel)
        error_set(error, POOLC_BAD_ARGUMENT, NULL, "the schedule does not fit: %s", fault);
    else if (report)
        describe(&plan.schedule, report);
    return kernel;
}

int kernel_candidates(const struct kernel_request *request, struct schedule_report *candidates, int capacity)
{
    struct target target = usable_target(request);
    struct kernel_request usable = *request;
    usable.target = &target;
    struct nest nest = nest_on(request->problem, &target);
    struct choices choices;
    if (!rank_schedules(&usable, &nest, true, &choices))
        return 0;
    int count = choices.count < capacity ? choices.count : capacity;
    for (int i = 0; i < count; i++)
        describe(&choices.schedules[i], &candidates[i]);
    return count;
}
