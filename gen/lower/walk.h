/* A box of outputs by its schedule, and once more if the fast code may have been wrong for it. */
#ifndef POOLC_LOWER_WALK_H
#define POOLC_LOWER_WALK_H

#include "gen/lower/tiles.h"

/* Computes and stores every output of the box. */
void walk_box(const struct stage *stage, const struct box *box);

#endif
