#include "gen/plan/axis_map.h"

#include "gen/plan/integer.h"

struct axis identity_axis(int64_t length)
{
    return (struct axis){.size = length, .out = length, .kernel = 1, .stride = 1, .dilation = 1};
}

bool axis_is_identity(const struct axis *axis)
{
    return !axis->adaptive && axis->kernel == 1 && axis->out == axis->size && axis->before == 0 &&
           (axis->stride == 1 || axis->size == 1);
}

bool axis_is_whole(const struct axis *axis)
{
    if (axis->open)
        return axis->rule == RULE_GLOBAL && axis->out == 1;
    return !axis->adaptive && axis->out == 1 && axis->kernel == axis->size && axis->before == 0 &&
           axis->dilation == 1;
}

/* By Euclid's algorithm; a and the modulus have no common factor. */
static int64_t modular_inverse(int64_t a, int64_t modulus)
{
    a = modulo(a, modulus);
    return a <= 1 ? a : modulus - modular_inverse(modulus, a) * modulus / a;
}

struct axis axis_with_border(struct axis axis)
{
    axis.filled_before = axis.before;
    axis.filled_after = axis.after;
    axis.size += axis.before + axis.after;
    axis.before = axis.after = 0;
    return axis;
}

struct axis axis_without_border(struct axis axis)
{
    axis.before += axis.filled_before;
    axis.after += axis.filled_after;
    axis.size -= axis.filled_before + axis.filled_after;
    axis.filled_before = axis.filled_after = 0;
    return axis;
}

bool axis_has_border(const struct axis *axis)
{
    return axis->filled_before || axis->filled_after;
}

bool axis_pads_to_same(const struct axis *axis)
{
    return axis->rule == RULE_SAME_UPPER || axis->rule == RULE_SAME_LOWER;
}

bool axis_pad_varies(const struct axis *axis)
{
    if (!axis->open || axis_has_border(axis) || !axis_pads_to_same(axis))
        return false;
    int64_t least_total = larger(axis_extent(axis) - axis->stride, 0);
    return (least_total + (axis->rule == RULE_SAME_LOWER)) / 2 != axis->before;
}

bool axis_window_varies(const struct axis *axis)
{
    return axis->open && axis->rule >= RULE_GLOBAL;
}

int64_t axis_most_overhang(const struct axis *axis)
{
    return axis->rule == RULE_CEIL ? smaller(axis->after + axis->stride, axis_extent(axis)) - 1 : axis->after;
}

bool map_has_open_outputs(const struct axis_map *map)
{
    return map->axis.open && (map->transposed || !axis_window_varies(&map->axis));
}

struct axis_map axis_map_of(struct axis axis, bool transposed)
{
    struct axis_map map = {.axis = axis, .transposed = transposed, .step = 1, .most_taps = 1, .period = 1};
    map.sources = transposed ? axis.out : axis.size;
    map.outputs = transposed ? axis.size : axis.out;
    if (axis.adaptive && axis.open) {
        map.period = map.outputs;
        map.advance = map.sources;
        map.most_taps = transposed ? axis.out : divide_up(axis.size, axis.out) + 1;
    } else if (axis.adaptive) {
        int64_t common = common_divisor(map.sources, map.outputs);
        map.period = map.outputs / common;
        map.advance = map.sources / common;
        map.most_taps = divide_up(map.advance + map.period - 1, map.period);
    } else if (!transposed) {
        map.step = axis.dilation;
        map.most_taps = axis.kernel;
        map.advance = axis.stride;
    } else if (!axis_is_whole(&axis)) {
        int64_t common = common_divisor(axis.stride, axis.dilation);
        map.step = axis.dilation / common;
        map.most_taps = divide_up(axis.kernel, axis.stride / common);
        map.period = axis.stride;
        map.advance = 1;
        map.inverse = modular_inverse(axis.stride / common, map.step);
    }
    return map;
}

/* Window o holds `padded` if padded - o*stride is a multiple of the dilation, and below the extent. */
static struct taps windows_holding(const struct axis_map *map, int64_t padded)
{
    const struct axis *axis = &map->axis;
    int64_t common = axis->dilation / map->step;
    int64_t first = divide_up(padded - axis_extent(axis) + 1, axis->stride);
    first += modulo(padded / common % map->step * map->inverse - first, map->step);
    int64_t count = divide_up(padded / axis->stride + 1 - first, map->step);
    return (struct taps){first, padded % common ? 0 : larger(count, 0)};
}

struct taps map_taps(const struct axis_map *map, int64_t output)
{
    const struct axis *axis = &map->axis;
    if (axis->adaptive) {
        int64_t first = output * map->advance / map->period;
        return (struct taps){first, divide_up((output + 1) * map->advance, map->period) - first};
    }
    if (!map->transposed)
        return (struct taps){output * axis->stride - axis->before, axis->kernel};
    return axis_is_whole(axis) ? (struct taps){0, 1} : windows_holding(map, output + axis->before);
}

struct taps map_valid_taps(const struct axis_map *map, int64_t output)
{
    struct taps taps = map_taps(map, output);
    int64_t skipped = larger(divide_up(-taps.first, map->step), 0);
    int64_t end = smaller(divide_up(map->sources - taps.first, map->step), taps.count);
    return (struct taps){taps.first + skipped * map->step, larger(end - skipped, 0)};
}

int64_t map_most_valid_taps(const struct axis_map *map)
{
    return smaller(map->most_taps, divide_up(map->sources, map->step));
}

struct range map_reach(const struct axis_map *map, struct range outputs)
{
    struct range reach = {INT64_MAX, INT64_MIN};
    for (int64_t output = outputs.first; output < outputs.end; output++) {
        struct taps taps = map_taps(map, output);
        if (taps.count) {
            reach.first = smaller(reach.first, taps.first);
            reach.end = larger(reach.end, taps.first + (taps.count - 1) * map->step + 1);
        }
    }
    return reach.first < reach.end ? reach : (struct range){0, 0};
}

int64_t map_most_sources(const struct axis_map *map, int64_t outputs)
{
    const struct axis *axis = &map->axis;
    if (axis_window_varies(axis))
        return map->sources;
    int64_t most = (outputs - 1) * axis->stride + axis_extent(axis);
    if (axis->adaptive)
        most = divide_up(outputs * map->advance, map->period) + 1;
    else if (map->transposed)
        most = divide_up(outputs - 1 + axis_extent(axis), axis->stride);
    return smaller(most, map->sources);
}

int64_t map_advance(const struct axis_map *map, int64_t outputs)
{
    return outputs / map->period * map->advance;
}

int64_t map_overlap(const struct axis_map *map)
{
    const struct axis *axis = &map->axis;
    if (axis->adaptive || axis->out == 1)
        return 0;
    int64_t shared = larger(axis_extent(axis) - axis->stride, 0);
    return map->transposed ? divide_up(shared, axis->stride) : shared;
}
