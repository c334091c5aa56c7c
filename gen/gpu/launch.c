#include "gen/gpu/launch.h"

#include "gen/plan/integer.h"

struct poolc_cuda_rules gpu_rules(const struct problem *problem)
{
    struct signature signature = problem_signature(problem);
    struct poolc_cuda_rules rules = {.open_entries = problem->open ? problem->rank + 2 : 0,
                                     .tensor_count = signature.inputs + signature.outputs};
    for (int i = 0; i < rules.tensor_count; i++) {
        const struct tensor *tensor = &signature.tensors[i];
        rules.pooled[i] = tensor->pooled;
        rules.bytes[i] =
            dtype_size(tensor->dtype) * (problem->open ? 1 : tensor_sample_pitch(problem, tensor));
    }
    return rules;
}

static bool has_boxes(const struct gpu_schedule *schedule)
{
    return schedule->method != GPU_DIRECT && schedule->method != GPU_TEAM;
}

static void count_units(const struct nest *nest, const struct gpu_schedule *schedule,
                        struct poolc_cuda_geometry *geometry)
{
    struct units boxes = gpu_boxes(nest, schedule);
    struct poolc_cuda_side *open = geometry->open_sides;
    geometry->units_per_sample = 1;
    for (int side = 0; side < SIDE_COUNT; side++) {
        int64_t grain = has_boxes(schedule) ? boxes.size[side] : thread_grain(nest, &schedule->thread, side);
        if (side_is_open(nest, side) && !(has_boxes(schedule) && counts_windows(nest, side)))
            *open++ = (struct poolc_cuda_side){side < AXIS_COUNT ? nest->maps[side].axis.open
                                                                 : nest->problem->open_channels,
                                               (int32_t)grain};
        else
            geometry->units_per_sample *= divide_up(boxes.length[side], grain);
    }
}

struct poolc_cuda_geometry gpu_geometry(const struct nest *nest, const struct gpu_schedule *schedule)
{
    struct poolc_cuda_geometry geometry = {
        .units_per_block = 1, .threads = schedule->threads, .shrinks = warps_work_alone(schedule)};
    count_units(nest, schedule, &geometry);
    if (has_elastic_teams(schedule)) {
        geometry.most_members = schedule->threads / schedule->across;
        geometry.across = schedule->across;
    } else if (!has_boxes(schedule)) {
        geometry.units_per_block = schedule->threads / (schedule->method == GPU_TEAM ? schedule->team : 1);
    } else if (nest_windows_vary(nest)) {
        geometry.most_members = schedule->threads; /* the kernel lowers that to what it has room for */
    }
    return geometry;
}

/* As nest_farthest_index, by the entries of the shape. */
struct poolc_cuda_limits gpu_limits(const struct nest *nest, const struct gpu_schedule *schedule)
{
    const struct problem *problem = nest->problem;
    struct poolc_cuda_limits limits = {.most_elements = NARROW_INDEX_LIMIT - 1};
    if (nest->usual.taps && !problem->open_channels)
        limits.most_elements = smaller(limits.most_elements, nest->usual.taps * problem->channels);
    else if (nest->usual.taps)
        limits.most_elements = smaller(limits.most_elements, nest->usual.taps);

    int64_t grain = 1;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        grain = larger(grain, thread_grain(nest, &schedule->thread, axis));
    limits.longest[problem_entry(problem, AXIS_COUNT)] = INT32_MAX;
    for (int i = AXIS_COUNT - problem->rank; i < AXIS_COUNT; i++) {
        const struct axis *axis = &problem->axes[i];
        int entry = problem_entry(problem, i);
        limits.longest[entry] = axis->adaptive ? NARROW_INDEX_LIMIT / ADAPTIVE_MARGIN / axis->out : INT32_MAX;
        if (axis->dilation * axis->dilation >= NARROW_INDEX_LIMIT)
            limits.longest[entry] = 0;
        if (axis->adaptive)
            limits.slack[entry] = axis->out;
        else if (!axis_is_whole(axis))
            limits.slack[entry] =
                axis->before + axis->after + (axis->kernel - 1) * axis->dilation + grain * axis->stride;
    }
    return limits;
}
