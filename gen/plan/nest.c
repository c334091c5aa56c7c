#include "gen/plan/nest.h"

#include "gen/plan/integer.h"

#include <math.h>

enum {
    NARROW_ID_LIMIT = 1 << 30,
    ADAPTIVE_MARGIN = 4, /* over size * out, for positions that overhang both ends of the product */
};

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

bool nest_divisors_vary(const struct nest *nest, int axis)
{
    const struct axis *window = &nest->maps[axis].axis;
    bool counts_pad = nest->problem->include_pad;
    int64_t last_tap = (window->out - 1) * window->stride + (window->kernel - 1) * window->dilation;
    return nest_divides(nest) && !nest->problem->divisor &&
           (window->adaptive || (window->before && !counts_pad) ||
            last_tap - window->before >= window->size + (counts_pad ? window->after : 0));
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
