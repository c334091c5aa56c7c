/* The loops of a schedule that is not split: planes, tiles and strips. */
#ifndef POOLC_LOWER_TILES_H
#define POOLC_LOWER_TILES_H

#include "gen/lower/reduction.h"

void walk_tiles(const struct stage *stage, const struct box *box);

/* The reduction for one vector of channels, under the general schedule. */
struct partial reduce_at(const struct stage *stage, const struct place *output);

#endif
