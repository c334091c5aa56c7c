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
    return !axis->adaptive && axis->out == 1 && axis->kernel == axis->size && axis->before == 0 &&
           axis->dilation == 1;
}

/* By Euclid's algorithm; a and the modulus have no common factor. */
static int64_t modular_inverse(int64_t a, int64_t modulus)
{
    a = modulo(a, modulus);
    return a <= 1 ? a : modulus - modular_inverse(modulus, a) * modulus / a;
}

static int64_t extent(const struct axis *axis)
{
    return (axis->kernel - 1) * axis->dilation + 1;
}

struct axis_map axis_map_of(struct axis axis, bool transposed)
{
    struct axis_map map = {.axis = axis, .transposed = transposed, .step = 1, .most_taps = 1, .period = 1};
    map.sources = transposed ? axis.out : axis.size;
    map.targets = transposed ? axis.size : axis.out;
    if (axis.adaptive) {
        int64_t common = common_divisor(map.sources, map.targets);
        map.period = map.targets / common;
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
    int64_t first = divide_up(padded - extent(axis) + 1, axis->stride);
    first += modulo(padded / common % map->step * map->inverse - first, map->step);
    int64_t count = divide_up(padded / axis->stride + 1 - first, map->step);
    return (struct taps){first, padded % common ? 0 : larger(count, 0)};
}

struct taps map_taps(const struct axis_map *map, int64_t target)
{
    const struct axis *axis = &map->axis;
    if (axis->adaptive) {
        int64_t first = target * map->advance / map->period;
        return (struct taps){first, divide_up((target + 1) * map->advance, map->period) - first};
    }
    if (!map->transposed)
        return (struct taps){target * axis->stride - axis->before, axis->kernel};
    return axis_is_whole(axis) ? (struct taps){0, 1} : windows_holding(map, target + axis->before);
}

struct taps map_valid_taps(const struct axis_map *map, int64_t target)
{
    struct taps taps = map_taps(map, target);
    int64_t skipped = larger(divide_up(-taps.first, map->step), 0);
    int64_t end = smaller(divide_up(map->sources - taps.first, map->step), taps.count);
    return (struct taps){taps.first + skipped * map->step, larger(end - skipped, 0)};
}

int64_t map_most_valid_taps(const struct axis_map *map)
{
    return smaller(map->most_taps, divide_up(map->sources, map->step));
}

struct interval map_reach(const struct axis_map *map, struct interval targets)
{
    struct interval reach = {INT64_MAX, INT64_MIN};
    for (int64_t target = targets.first; target < targets.end; target++) {
        struct taps taps = map_taps(map, target);
        if (taps.count) {
            reach.first = smaller(reach.first, taps.first);
            reach.end = larger(reach.end, taps.first + (taps.count - 1) * map->step + 1);
        }
    }
    return reach.first < reach.end ? reach : (struct interval){0, 0};
}

int64_t map_most_sources(const struct axis_map *map, int64_t targets)
{
    const struct axis *axis = &map->axis;
    int64_t most = (targets - 1) * axis->stride + extent(axis);
    if (axis->adaptive)
        most = divide_up(targets * map->advance, map->period) + 1;
    else if (map->transposed)
        most = divide_up(targets - 1 + extent(axis), axis->stride);
    return smaller(most, map->sources);
}

int64_t map_advance(const struct axis_map *map, int64_t targets)
{
    return targets / map->period * map->advance;
}

int64_t map_overlap(const struct axis_map *map)
{
    const struct axis *axis = &map->axis;
    if (axis->adaptive || axis->out == 1)
        return 0;
    int64_t shared = larger(extent(axis) - axis->stride, 0);
    return map->transposed ? divide_up(shared, axis->stride) : shared;
}
