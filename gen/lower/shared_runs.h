/* Reduces unrolled runs of taps so that overlapping runs share most of their parts, as in a segment tree.
 * However long the windows, a tile then takes about three operations for each. */
#ifndef POOLC_LOWER_SHARED_RUNS_H
#define POOLC_LOWER_SHARED_RUNS_H

#include "gen/lower/strip.h"

struct tap_reader {
    const struct stage *stage;
    const struct axis_map *map;
    bool in_order; /* as a reduction's `combine` takes it */
    void (*read)(const void *context, int64_t position, struct columns *columns);
    const void *context;
};

/* `taps` are at least one, and counted as for the first tile of the map. */
void reduce_shared_run(const struct tap_reader *reader, struct taps taps, struct columns *columns);

#endif
