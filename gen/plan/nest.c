#include "gen/plan/nest.h"

#include "gen/plan/integer.h"
#include "gen/plan/typical.h"
#include "problem/open.h"

#include <math.h>

struct axis_list {
    struct axis axes[AXIS_COUNT];
    int count;
};

static bool has_plane_indices(const struct problem *problem)
{
    return problem->indices == POOLC_INDICES_I64 || problem->indices == POOLC_INDICES_I32;
}

static struct axis whole_axis(int64_t size)
{
    return (struct axis){.size = size, .out = 1, .kernel = size, .stride = size, .dilation = 1};
}

/* The whole axes up to and with this one, as one. If any is open, the fixed ones too are read from the shape.
 */
static struct axis joined_axes(const struct problem *problem, const struct axis *earlier, int axis)
{
    const struct axis *own = &problem->axes[axis];
    struct axis joined = whole_axis(smaller(saturating_product(earlier->size, own->size), MAX_ELEMENTS));
    if (!earlier->open && !own->open)
        return joined;
    joined.rule = RULE_GLOBAL;
    for (; axis >= AXIS_COUNT - problem->rank && axis_is_whole(&problem->axes[axis]); axis--)
        joined.open |= 1 << problem_entry(problem, axis);
    return joined;
}

/* Drops unit axes and joins whole ones. Axes that are not pooled join `outer` or `inner`, unless indices
 * count them or a size is open. */
static struct axis_list pooled_axes(struct nest *nest)
{
    const struct problem *problem = nest->problem;
    bool may_join = !has_plane_indices(problem) && !problem->open;
    struct axis_list list = {0};
    for (int i = 0; i < AXIS_COUNT; i++) {
        const struct axis *axis = &problem->axes[i];
        struct axis *last = list.count ? &list.axes[list.count - 1] : NULL;
        if (axis_is_identity(axis) && (axis->size == 1 || (may_join && !last)))
            nest->outer *= axis->size;
        else if (last && axis_is_whole(last) && axis_is_whole(axis))
            *last = joined_axes(problem, last, i);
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
    if (side_is_open(nest, SIDE_OUTER) || (row->open && (!axis_is_whole(row) || nest->problem->indices)))
        return;
    if (row->open)
        row->size = row->kernel = smaller(row->size, MAX_ELEMENTS / nest->outer);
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

/* Sets the weights, and returns whether 32 bits hold every id while open sizes are small. */
static bool weigh_ids(struct nest *nest)
{
    int64_t weight = 1;
    double largest = 0;
    for (int i = AXIS_COUNT - 1; i >= 0; i--) {
        const struct axis *axis = &nest->maps[i].axis;
        nest->ids.weight[i] = weight;
        int64_t size = axis->open ? 1 : axis->size;
        largest += (double)weight * (double)(size + (nest->ids.relative ? axis->before : 0));
        weight = saturating_product(weight, nest->ids.relative ? axis->kernel : size);
    }
    return largest < NARROW_ID_LIMIT;
}

/* Takes for granted what makes partial results narrower, and holds at all sizes but huge ones. */
static void choose_scalar(struct nest *nest)
{
    enum { LEAST_USUAL_TAPS = 1 << 10 };
    bool narrow_ids = weigh_ids(nest);
    nest->scalar = scalar_of(nest, narrow_ids);
    nest->usual.narrow_ids = has_open_axis(nest->problem) && nest->scalar != scalar_of(nest, false);
    struct nest narrower = *nest;
    for (int64_t taps = INT32_MAX / 2 + 1; nest_windows_vary(nest) && taps >= LEAST_USUAL_TAPS; taps /= 2) {
        narrower.usual.taps = taps;
        narrower.scalar = scalar_of(&narrower, narrow_ids);
        if (narrower.scalar != nest->scalar) {
            *nest = narrower;
            return;
        }
    }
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
        struct axis axis = listed < 0 ? identity_axis(1) : list.axes[listed];
        nest.maps[i] =
            axis_map_of(problem->border ? axis_with_border(axis) : axis, problem->pass != POOLC_FORWARD);
    }
    choose_scalar(&nest);
    return nest;
}

struct nest nest_for_huge_sizes(const struct nest *nest, const struct target *target)
{
    struct nest huge = *nest;
    huge.usual = (struct usual_sizes){0};
    huge.scalar = scalar_of(&huge, false);
    if (target->avoids_floats && !dtype_is_float(nest->problem->dtype))
        huge.scalar = IR_I64;
    return huge;
}

bool side_is_open(const struct nest *nest, int side)
{
    if (side < AXIS_COUNT)
        return map_has_open_outputs(&nest->maps[side]);
    return nest->problem->open_channels &&
           (side == SIDE_INNER) == (nest->problem->layout == POOLC_CHANNELS_LAST);
}

bool nest_windows_vary(const struct nest *nest)
{
    bool vary = false;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        vary = vary || axis_window_varies(&nest->maps[axis].axis);
    return vary;
}

static bool open_divisors_vary(const struct axis *window, bool counts_pad)
{
    if (axis_window_varies(window) || (window->rule == RULE_CEIL && window->stride > 1 && window->kernel > 1))
        return true;
    return !counts_pad && (window->before || window->after);
}

bool nest_divisors_vary(const struct nest *nest, int axis)
{
    const struct axis *window = &nest->maps[axis].axis;
    bool counts_pad = nest->problem->include_pad;
    if (!nest_divides(nest) || nest->problem->divisor)
        return false;
    if (window->open)
        return open_divisors_vary(window, counts_pad);
    int64_t last_tap = (window->out - 1) * window->stride + (window->kernel - 1) * window->dilation;
    return window->adaptive || (window->before && !counts_pad) ||
           last_tap - window->before >= window->size + (counts_pad ? window->after : 0);
}

struct traffic nest_traffic(const struct nest *nest)
{
    struct signature signature = problem_signature(nest->problem);
    struct traffic traffic = {0};
    for (int i = 0; i < signature.inputs + signature.outputs; i++) {
        const struct tensor *tensor = &signature.tensors[i];
        int64_t elements = nest->problem->open ? typical_elements(nest, tensor->pooled)
                                               : tensor_elements(nest->problem, tensor, 1);
        int64_t bytes = elements * dtype_size(tensor->dtype);
        *(i < signature.inputs ? &traffic.read : &traffic.written) += bytes;
    }
    return traffic;
}

int64_t nest_plane_outputs(const struct nest *nest)
{
    int64_t elements = nest->inner;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        elements = saturating_product(elements, nest->maps[axis].outputs);
    return elements;
}

int64_t nest_taps(const struct nest *nest)
{
    int64_t taps = 1;
    for (int i = 0; i < AXIS_COUNT; i++)
        taps = saturating_product(taps, nest->maps[i].most_taps);
    return nest->usual.taps ? smaller(taps, nest->usual.taps) : taps;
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
