#include "gen/plan/typical.h"

#include "gen/plan/integer.h"

#include <math.h>

/* Networks halve their planes as they double their channels, so the channels tell something of the plane. */
enum { TYPICAL_SAMPLE = 300000, TYPICAL_CHANNELS = 64, FEW_WINDOWS = 8 };

/* A size with a few windows. */
static int64_t short_size(const struct axis *axis)
{
    if (axis_window_varies(axis))
        return axis->adaptive ? axis->out : 1;
    return larger(axis_extent(axis) - axis->before - axis->after, 1) + (FEW_WINDOWS - 1) * axis->stride;
}

void typical_shape(const struct problem *problem, double scale, int64_t shape[POOLC_MAX_RANK + 2])
{
    int64_t channels = problem->open_channels ? TYPICAL_CHANNELS : problem->channels;
    double open_elements = TYPICAL_SAMPLE / (double)channels;
    int open_axes = 0;
    for (const struct axis *axis = problem->axes; axis < problem->axes + AXIS_COUNT; axis++) {
        open_elements /= axis->open ? 1 : (double)axis->size;
        open_axes += axis->open != 0;
    }
    int64_t size = llround(scale * pow(open_elements, 1.0 / (double)larger(open_axes, 1)));
    shape[0] = 1;
    shape[problem_entry(problem, AXIS_COUNT)] = channels;
    for (int i = AXIS_COUNT - problem->rank; i < AXIS_COUNT; i++) {
        const struct axis *axis = &problem->axes[i];
        shape[problem_entry(problem, i)] =
            axis->open ? smaller(larger(size, short_size(axis)), INT32_MAX) : axis->size;
    }
}

int64_t typical_length(const struct nest *nest, int side, bool pooled)
{
    if (side >= AXIS_COUNT)
        return side_is_open(nest, side) ? TYPICAL_CHANNELS : side == SIDE_INNER ? nest->inner : nest->outer;
    const struct axis *axis = &nest->maps[side].axis;
    if (!axis->open || (pooled && axis_window_varies(axis)))
        return pooled ? axis->out : axis->size;

    int64_t shape[POOLC_MAX_RANK + 2], size = axis->rule == RULE_GLOBAL ? axis->out : 1;
    typical_shape(nest->problem, 1, shape);
    for (int entry = 0; axis->open >> entry; entry++)
        size = saturating_product(size, axis->open >> entry & 1 ? shape[entry] : 1);
    size += axis->filled_before + axis->filled_after;
    return pooled ? larger((size + axis->before + axis->after - axis_extent(axis)) / axis->stride + 1, 1)
                  : size;
}

int64_t typical_elements(const struct nest *nest, bool pooled)
{
    int64_t elements = 1;
    for (int side = 0; side < SIDE_COUNT; side++)
        elements = saturating_product(elements, typical_length(nest, side, pooled));
    return smaller(elements, MAX_ELEMENTS);
}
