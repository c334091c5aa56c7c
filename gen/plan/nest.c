#include "gen/plan/nest.h"

#include "gen/plan/integer.h"

#include <math.h>

enum {
    NARROW_ID_LIMIT = 1 << 30,
    ADAPTIVE_MARGIN = 4,       /* over size * out, for positions that overhang both ends of the product */
    SHORT_SUM_TAPS = 1 << 7,   /* sums of this many 8-bit values, less a zero point, fit 16 bits */
    WORD_SUM_TAPS = 1 << 23,   /* and of this many, 32 */
    EXACT_TIES_TAPS = 1 << 10, /* f32 still tells a mean of this many from a tie */
};

struct axis_list {
    struct axis axes[AXIS_COUNT];
    int count;
};

static enum reduction_kind reduction_kind_of(const struct problem *problem)
{
    if (problem->pass == POOLC_UNPOOL)
        return REDUCE_UNPOOL;
    bool forward = problem->pass == POOLC_FORWARD;
    if (problem->op == POOLC_AVG && !dtype_is_float(problem->dtype))
        return REDUCE_QUANTISED_AVERAGE;
    if (problem->op == POOLC_AVG)
        return forward ? REDUCE_AVERAGE : REDUCE_AVERAGE_GRADIENT;
    if (problem->op == POOLC_LP && !forward && problem->p == 1)
        return REDUCE_SLOPE;
    if (problem->op == POOLC_LP)
        return forward ? REDUCE_NORM : REDUCE_NORM_GRADIENT;
    if (!forward)
        return REDUCE_MAX_GRADIENT;
    return problem->indices == POOLC_NO_INDICES ? REDUCE_MAX : REDUCE_ARGMAX;
}

static bool has_plane_indices(const struct problem *problem)
{
    return problem->indices == POOLC_INDICES_I64 || problem->indices == POOLC_INDICES_I32;
}

static struct axis whole_axis(int64_t size)
{
    return (struct axis){.size = size, .out = 1, .kernel = size, .stride = size, .dilation = 1};
}

/* Drops unit axes and joins whole ones. Axes that are not pooled join `outer` or `inner`, unless indices
 * count them. */
static struct axis_list pooled_axes(struct nest *nest)
{
    const struct problem *problem = nest->problem;
    bool may_join = !has_plane_indices(problem);
    struct axis_list list = {0};
    for (int i = 0; i < AXIS_COUNT; i++) {
        const struct axis *axis = &problem->axes[i];
        struct axis *last = list.count ? &list.axes[list.count - 1] : NULL;
        if (axis_is_identity(axis) && (axis->size == 1 || (may_join && !last)))
            nest->outer *= axis->size;
        else if (last && axis_is_whole(last) && axis_is_whole(axis))
            *last = whole_axis(last->size * axis->size);
        else
            list.axes[list.count++] = *axis;
    }
    while (may_join && !nest->inner_has_gaps && list.count && axis_is_identity(&list.axes[list.count - 1]))
        nest->inner *= list.axes[--list.count].size;
    return list;
}

/* Planes that are one row of windows, end to end, are one long row: a vector then spans several. */
static void join_planes(struct nest *nest, struct axis_list *list)
{
    struct axis *row = &list->axes[0];
    if (list->count != 1 || nest->problem->pass != POOLC_FORWARD || nest->inner_has_gaps || row->adaptive)
        return;
    if (axis_is_whole(row))
        nest->ids.relative = true;
    else if (has_plane_indices(nest->problem) || row->before || row->dilation > 1 ||
             row->kernel != row->stride || row->out * row->stride != row->size)
        return;
    row->stride = row->kernel;
    row->after = 0;
    row->size *= nest->outer;
    row->out *= nest->outer;
    nest->outer = 1;
}

/* Sets the weights, and returns whether 32 bits hold every id. */
static bool weigh_ids(struct nest *nest)
{
    int64_t weight = 1;
    double largest = 0;
    for (int i = AXIS_COUNT - 1; i >= 0; i--) {
        const struct axis *axis = &nest->maps[i].axis;
        nest->ids.weight[i] = weight;
        largest += (double)weight * (double)(axis->size + (nest->ids.relative ? axis->before : 0));
        weight *= nest->ids.relative ? axis->kernel : axis->size;
    }
    return largest < NARROW_ID_LIMIT;
}

static enum ir_scalar scalar_of(const struct nest *nest, bool narrow_ids)
{
    const struct problem *problem = nest->problem;
    if (problem->dtype == POOLC_F64)
        return IR_F64;
    if (nest->reduction == REDUCE_MAX) {
        static const enum ir_scalar ordered[] = {[POOLC_F32] = IR_F32,
                                                 [POOLC_F16] = IR_I16,
                                                 [POOLC_BF16] = IR_I16,
                                                 [POOLC_I8] = IR_I8,
                                                 [POOLC_U8] = IR_U8};
        return ordered[problem->dtype];
    }
    if (problem->op == POOLC_MAX)
        return narrow_ids ? IR_F32 : IR_F64;
    if (dtype_is_float(problem->dtype))
        return IR_F32;
    if (nest_taps(nest) <= SHORT_SUM_TAPS)
        return IR_I16;
    return nest_taps(nest) <= (problem->rounding == POOLC_ROUND_TFLITE ? EXACT_TIES_TAPS : WORD_SUM_TAPS)
               ? IR_I32
               : IR_I64;
}

struct nest nest_of(const struct problem *problem)
{
    bool last = problem->layout == POOLC_CHANNELS_LAST;
    struct nest nest = {
        .problem = problem,
        .reduction = reduction_kind_of(problem),
        .outer = last ? 1 : problem->channels,
        .inner = last ? problem->channels : 1,
        .inner_has_gaps = last && larger(problem->x_channels, problem->y_channels) > problem->channels,
        .ids.relative = problem->indices == POOLC_INDICES_TAP,
    };
    struct axis_list list = pooled_axes(&nest);
    join_planes(&nest, &list);
    for (int i = 0; i < AXIS_COUNT; i++) {
        int listed = i - (AXIS_COUNT - list.count);
        nest.maps[i] =
            axis_map_of(listed < 0 ? identity_axis(1) : list.axes[listed], problem->pass != POOLC_FORWARD);
    }
    nest.scalar = scalar_of(&nest, weigh_ids(&nest));
    return nest;
}

struct nest nest_on(const struct problem *problem, const struct target *target)
{
    struct nest nest = nest_of(problem);
    if (target->avoids_floats && !dtype_is_float(problem->dtype))
        nest.scalar = ir_scalar_size(nest.scalar) == 8 ? IR_I64 : IR_I32;
    return nest;
}

bool nest_has_terms(const struct nest *nest)
{
    return nest->reduction >= REDUCE_MAX_GRADIENT;
}

bool nest_finds_largest(const struct nest *nest)
{
    return nest->reduction == REDUCE_MAX || nest->reduction == REDUCE_ARGMAX;
}

bool nest_has_companions(const struct nest *nest)
{
    return nest->reduction == REDUCE_ARGMAX || (nest->reduction == REDUCE_NORM && nest_may_leave_range(nest));
}

bool nest_divisors_vary(const struct nest *nest, int axis)
{
    const struct axis *window = &nest->maps[axis].axis;
    bool counts_pad = nest->problem->include_pad;
    int64_t last_tap = (window->out - 1) * window->stride + (window->kernel - 1) * window->dilation;
    return nest->problem->op == POOLC_AVG && !nest->problem->divisor &&
           (window->adaptive || (window->before && !counts_pad) ||
            last_tap - window->before >= window->size + (counts_pad ? window->after : 0));
}

bool nest_has_exact_max(const struct nest *nest, const struct target *target)
{
    return target->max_keeps_nan && nest->reduction == REDUCE_MAX && ir_is_float(nest->scalar);
}

bool nest_can_lose_nan(const struct nest *nest, const struct target *target)
{
    return nest_finds_largest(nest) && ir_is_float(nest->scalar) && dtype_is_float(nest->problem->dtype) &&
           !nest->problem->nan_unspecified && !nest_has_exact_max(nest, target);
}

bool nest_sums_floats(const struct nest *nest)
{
    return nest->reduction == REDUCE_MAX_GRADIENT ||
           (nest->problem->op != POOLC_MAX && ir_is_float(nest->scalar));
}

bool nest_may_leave_range(const struct nest *nest)
{
    const struct problem *problem = nest->problem;
    /* For p = 1 the sum is the result, and up to p = 1/2 every power is far inside the range. */
    if (nest->reduction == REDUCE_NORM || nest->reduction == REDUCE_WEIGHT)
        return problem->p > 0.5 && problem->p != 1;
    /* An average that overflows is infinite, which tells. But a clamp would turn that into a number. */
    return nest->reduction == REDUCE_AVERAGE && problem->dtype != POOLC_F16 &&
           (problem->clamp_low > -INFINITY || problem->clamp_high < INFINITY);
}

bool nest_needs_forward(const struct nest *nest)
{
    return nest->reduction == REDUCE_NORM_GRADIENT ||
           (nest->reduction == REDUCE_MAX_GRADIENT && nest->problem->indices == POOLC_NO_INDICES);
}

struct nest nest_forward(const struct nest *nest)
{
    struct nest forward = *nest;
    forward.reduction = nest->reduction == REDUCE_MAX_GRADIENT ? REDUCE_ARGMAX : REDUCE_NORM;
    for (int i = 0; i < AXIS_COUNT; i++)
        forward.maps[i] = axis_map_of(nest->maps[i].axis, false);
    return forward;
}

struct nest nest_weights(const struct nest *nest)
{
    struct nest weights = nest_forward(nest);
    weights.reduction = REDUCE_WEIGHT;
    return weights;
}

struct nest nest_slopes(const struct nest *nest)
{
    struct nest slopes = *nest;
    slopes.reduction = REDUCE_SLOPE;
    return slopes;
}

struct traffic nest_traffic(const struct nest *nest)
{
    struct signature signature = problem_signature(nest->problem);
    struct traffic traffic = {0};
    for (int i = 0; i < signature.inputs + signature.outputs; i++) {
        const struct tensor *tensor = &signature.tensors[i];
        int64_t bytes = tensor_elements(nest->problem, tensor, 1) * dtype_size(tensor->dtype);
        *(i < signature.inputs ? &traffic.read : &traffic.written) += bytes;
    }
    return traffic;
}

int64_t nest_taps(const struct nest *nest)
{
    int64_t taps = 1;
    for (int i = 0; i < AXIS_COUNT; i++)
        if (__builtin_mul_overflow(taps, nest->maps[i].most_taps, &taps))
            return INT64_MAX;
    return taps;
}

double nest_farthest_index(const struct nest *nest, const int64_t grains[AXIS_COUNT])
{
    const struct problem *problem = nest->problem;
    double slices = (double)larger(problem->x_channels, problem->y_channels) / (double)problem->channels;
    double volume = (double)nest->outer * (double)nest->inner * slices;
    double product = 0;
    for (int i = 0; i < AXIS_COUNT; i++) {
        const struct axis *axis = &nest->maps[i].axis;
        double grain = (double)grains[i];
        double beyond =
            (double)(axis->before + axis->after) + (double)(axis->kernel - 1) * (double)axis->dilation;
        double length = (double)larger(axis->size, axis->out);
        volume *= length + (axis->size > 1 || beyond > 0 ? beyond + grain * (double)axis->stride : 0);
        product = fmax(product, axis->adaptive ? ADAPTIVE_MARGIN * (double)axis->size * (double)axis->out
                                               : (double)axis->dilation * (double)axis->dilation);
    }
    return fmax(volume, product);
}
