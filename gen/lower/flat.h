/* Where a pool keeps the shape of its planes, each tap lies at a fixed distance from its output in memory. So
 * small planes can be one run of full vectors, however short their rows are. */
#ifndef POOLC_LOWER_FLAT_H
#define POOLC_LOWER_FLAT_H

#include "gen/lower/stage.h"

/* The box has whole planes. */
void walk_flat(const struct stage *stage, const struct box *box);

#endif
