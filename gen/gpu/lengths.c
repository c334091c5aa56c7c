#include "gen/gpu/lengths.h"

#include "gen/plan/integer.h"
#include "gen/plan/typical.h"

typedef int64_t length_of(const struct nest *nest, int side, bool pooled);

static struct nest with_lengths(const struct nest *nest, length_of *length)
{
    struct nest changed = *nest;
    if (side_is_open(nest, SIDE_INNER))
        changed.inner = length(nest, SIDE_INNER, false);
    if (side_is_open(nest, SIDE_OUTER))
        changed.outer = length(nest, SIDE_OUTER, false);
    for (int i = 0; i < AXIS_COUNT; i++) {
        struct axis axis = nest->maps[i].axis;
        if (!axis.open)
            continue;
        axis.size = length(nest, i, false);
        axis.out = length(nest, i, true);
        if (axis.rule == RULE_GLOBAL)
            axis.kernel = axis.stride = larger(axis.size / axis.out, 1);
        changed.maps[i] = axis_map_of(axis, nest->maps[i].transposed);
    }
    return changed;
}

/* Boxes are sized by the plan, so it must allow for outputs that span a long window twice. */
static int64_t planned_length(const struct nest *nest, int side, bool pooled)
{
    int64_t typical = typical_length(nest, side, pooled);
    if (side >= AXIS_COUNT || axis_window_varies(&nest->maps[side].axis))
        return typical;
    const struct axis *axis = &nest->maps[side].axis;
    int64_t extent = smaller(axis->kernel * axis->dilation, INT32_MAX / 3);
    return larger(typical, pooled ? 2 * extent / axis->stride : 3 * extent);
}

struct nest nest_at_typical_sizes(const struct nest *nest)
{
    return with_lengths(nest, planned_length);
}

static int64_t narrow_length(const struct nest *nest, int side, bool pooled)
{
    if (side >= AXIS_COUNT)
        return NARROW_INDEX_LIMIT;
    const struct axis *axis = &nest->maps[side].axis;
    return smaller(pooled ? axis->out : axis->size, NARROW_INDEX_LIMIT);
}

struct nest nest_within_narrow_indices(const struct nest *nest)
{
    return with_lengths(nest, narrow_length);
}
