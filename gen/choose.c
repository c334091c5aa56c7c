#include "gen/choose.h"

#include "gen/lower/lower.h"
#include "gen/plan/cost.h"
#include "gen/plan/typical.h"

#include <math.h>

enum {
    /* Bounds the time that any back end takes, and the code that it makes. */
    NODE_BUDGET = 5000,
    PLAIN_REDO_NODES = 1000, /* besides, for a second try */
    ALIKE_REDO_NODES = 3000,

    /* LLVM orders a block's loads and stores in a time that grows faster than their square. */
    MOST_ACCESSES = 400,

    /* Up to this size a kernel is quick enough to compile with a second copy of its loops. */
    TWOFOLD_NODES = 1800,

    /* Tiled schedules are built until there are this many, or this many nodes in all. */
    MOST_TRIED = 20,
    NODES_TRIED = 16000,
};

static int64_t scratch_limit(const struct kernel_request *request)
{
    return request->max_scratch ? request->max_scratch : DEFAULT_MAX_SCRATCH;
}

/* Even small tensors can have pads, dilations or adaptive ratios that 32-bit indices do not hold. */
static struct ir_kernel *build(struct plan *plan, struct target target, enum ir_outcome *outcome)
{
    const struct units *units = &plan->units;
    int64_t grains[AXIS_COUNT];
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        grains[axis] = larger(tile_length(&plan->nest, &plan->schedule, axis),
                              larger(units->staging.size[axis], units->forward_staging.size[axis]));
    if (plan->nest.problem->open || nest_farthest_index(&plan->nest, grains) >= NARROW_INDEX_LIMIT)
        target.index_bits = 64;
    bool doubles = plan->redo == REDO_ALIKE && nest_has_winners(&plan->nest);
    int redo_nodes = doubles ? ALIKE_REDO_NODES : plan->redo == REDO_NEVER ? 0 : PLAIN_REDO_NODES;
    struct plan huge;
    plan->huge = plan->redo != REDO_NEVER && plan_for_huge_sizes(plan, &target, &huge) ? &huge : NULL;
    int budget = NODE_BUDGET + redo_nodes + (plan->huge ? PLAIN_REDO_NODES : 0);
    struct ir_kernel *kernel = ir_build(&target, budget, lower_plan, plan, outcome);
    plan->huge = NULL;
    return kernel;
}

static struct ir_kernel *lower_within_budget(const struct kernel_request *request, struct plan *plan,
                                             const char **fault)
{
    *fault = plan_complete(plan, request->target, scratch_limit(request));
    if (*fault)
        return NULL;
    enum ir_outcome outcome = IR_BUILT;
    struct ir_kernel *kernel = build(plan, *request->target, &outcome);
    /* A split can do without its tiles, which is better than a slow second try. */
    if (outcome == IR_OVER_BUDGET && plan->schedule.split && loop_tiles(&plan->schedule))
        return lower_within_budget(request, plan, fault);
    while (outcome == IR_OVER_BUDGET && plan_shorten(plan))
        kernel = build(plan, *request->target, &outcome);
    if (outcome == IR_OVER_BUDGET)
        *fault = "it unrolls too much";
    return kernel;
}

struct ir_kernel *lower_schedule(const struct kernel_request *request, struct plan *plan, const char **fault)
{
    plan->redo = REDO_ALIKE;
    plan->twofold = false;
    struct ir_kernel *kernel = lower_within_budget(request, plan, fault);
    const struct schedule *schedule = &plan->schedule;
    if (!kernel || kernel->node_count > TWOFOLD_NODES || !(schedule->prefetch || schedule->stream) ||
        schedule->scatter || plan->nest.problem->open)
        return kernel;
    ir_kernel_free(kernel);
    plan->twofold = true;
    return lower_within_budget(request, plan, fault);
}

/* An open kernel meets planes both smaller and larger than the typical one. Each counts for its work per
 * byte. */
static bool count_open_work(const struct ir_kernel *kernel, const struct target *target,
                            const struct nest *nest, struct work *work)
{
    static const double scales[] = {0.6, 2.5};
    struct traffic typical = nest_traffic(nest);
    int64_t shapes[2][POOLC_MAX_RANK + 2];
    typical_shape(nest->problem, 1, shapes[0]);
    struct work sum = {0};
    for (size_t i = 0; i < sizeof scales / sizeof *scales; i++) {
        typical_shape(nest->problem, scales[i], shapes[1]);
        double growth = 1;
        for (int entry = 0; entry < nest->problem->rank + 2; entry++)
            growth *= (double)shapes[1][entry] / (double)shapes[0][entry];
        double bytes = fmin(growth * (double)(typical.read + typical.written), MAX_ELEMENTS);
        if (!count_work(kernel, target, shapes[1], (int64_t)bytes, work))
            return false;
        for (int kind = 0; kind < WORK_KINDS; kind++)
            work->counts[kind] = sum.counts[kind] += work->counts[kind] / growth;
    }
    return true;
}

bool count_schedule(const struct kernel_request *request, struct plan *plan, struct work *work,
                    const char **fault)
{
    plan->redo = REDO_NEVER;
    struct ir_kernel *kernel = lower_within_budget(request, plan, fault);
    struct traffic sample = nest_traffic(&plan->nest);
    bool counted =
        kernel && (plan->nest.problem->open
                       ? count_open_work(kernel, request->target, &plan->nest, work)
                       : count_work(kernel, request->target, NULL, sample.read + sample.written, work));
    ir_kernel_free(kernel);
    return counted;
}

/* Keeps the schedules from `first` on in order of cost. */
static void insert(struct choices *ranked, double *costs, int first, const struct schedule *schedule,
                   double cost)
{
    int place = ranked->count++;
    for (; place > first && costs[place - 1] > cost; place--) {
        ranked->schedules[place] = ranked->schedules[place - 1];
        costs[place] = costs[place - 1];
    }
    ranked->schedules[place] = *schedule;
    costs[place] = cost;
}

bool rank_schedules(const struct kernel_request *request, const struct nest *nest, bool all,
                    struct choices *ranked)
{
    struct choices choices;
    plan_choices(nest, request->target, scratch_limit(request), &choices);
    double costs[MAX_CHOICES], nodes = 0;
    ranked->count = 0;
    for (int i = 0; i < choices.count; i++) {
        bool chosen = ranked->count > 0 && (i >= choices.unranked + MOST_TRIED || nodes > NODES_TRIED);
        if (chosen && !all && i < choices.count - 1)
            continue;
        struct plan plan = {.nest = *nest, .schedule = choices.schedules[i]};
        struct work work = {.code = NODE_BUDGET};
        const char *fault = NULL;
        bool counted = count_schedule(request, &plan, &work, &fault);
        if (!counted && !fault)
            return false;
        if (counted && work.most_accesses <= MOST_ACCESSES)
            insert(ranked, costs, chosen, &plan.schedule, work_cost(request->target, &work));
        nodes += i < choices.unranked ? 0 : work.code;
    }
    return true;
}
