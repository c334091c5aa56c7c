/* The loops over a box of outputs: planes, tiles and strips. */
#ifndef POOLC_LOWER_WALK_H
#define POOLC_LOWER_WALK_H

#include "gen/lower/reduction.h"

/* Computes and stores every output of the box. */
void walk_box(const struct stage *stage, const struct box *box);

/* The reduction for one vector of channels, under the general schedule. */
struct partial reduce_at(const struct stage *stage, const struct place *output);

#endif
