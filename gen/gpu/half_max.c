#include "gen/gpu/half_max.h"

#include "gen/ir/gpu.h"
#include "gen/lower/half.h"
#include "gen/lower/view.h"

#include <math.h>

bool is_half_max(const struct nest *nest)
{
    return nest->reduction == REDUCE_MAX && dtype_is_half(nest->problem->dtype) && !nest->problem->nan_skip;
}

static struct partial load_stored(const struct stage *stage, const struct place *source)
{
    struct ir_node *bits = load_bits(stage, &stage->source, source);
    return (struct partial){.value = stage->nest->problem->op == POOLC_LP ? half_magnitude(stage->ir, bits)
                                                                          : bits};
}

static struct partial worst_stored(const struct stage *stage)
{
    const struct problem *problem = stage->nest->problem;
    uint16_t bits = half_from_double(problem->dtype, problem->op == POOLC_MIN ? INFINITY : -INFINITY);
    return (struct partial){.value = ir_int(stage->ir, ir_vector(IR_U16, stage->schedule.lanes), bits)};
}

static struct partial combine_stored(const struct stage *stage, struct partial a, struct partial b,
                                     bool in_order)
{
    (void)in_order;
    static const enum ir_op ops[2][2] = {{IR_MAXIMUM_F16, IR_MAXIMUM_BF16},
                                         {IR_MINIMUM_F16, IR_MINIMUM_BF16}};
    const struct problem *problem = stage->nest->problem;
    bool least = problem->op == POOLC_MIN;
    struct ir_node *best = ir_maximum(stage->ir, ops[least][problem->dtype == POOLC_BF16], a.value, b.value);
    return (struct partial){.value = ir_named(least ? "smallest" : "largest", best)};
}

static void store_stored(const struct stage *stage, const struct place *output, struct partial result)
{
    const struct problem *problem = stage->nest->problem;
    if (problem->clamp_low == -INFINITY && problem->clamp_high == INFINITY) {
        store_bits(stage, &stage->output, output, result.value);
        return;
    }
    result.value = half_to_key(stage->ir, problem->dtype, stage->nest->scalar, result.value);
    max_reduction.store(stage, output, result);
}

const struct reduction half_max_reduction = {.idempotent = true,
                                             .load = load_stored,
                                             .identity = worst_stored,
                                             .combine = combine_stored,
                                             .store = store_stored};
