#include "gen/plan/cost.h"

#include "gen/plan/integer.h"

#include <math.h>

double schedule_cost(const struct nest *nest, const struct target *target, const struct schedule *schedule)
{
    (void)target;
    struct axis_map map = lane_map(nest, schedule);
    int64_t group = lane_group(nest, schedule);
    int64_t strip = smaller(schedule->strip, map.targets);
    double vectors = divide_up(strip * group, schedule->lanes);
    double cost = vectors / (double)(strip * group) * (1 + 0.1 * fabs(vectors - 4));
    if (schedule->mode != LANES_TAPS)
        cost *= sqrt(map.most_taps);
    else
        cost *= 2;
    for (int axis = 0; axis < tiled_axes(schedule); axis++)
        cost *= schedule->tile[axis] ? 1 + 0.05 * schedule->tile[axis] : 2;
    return cost * (schedule->carry ? 0.8 : 1);
}
