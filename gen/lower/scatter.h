/* Max gradients and unpooling from the other side: each window writes to the element that its index names.
 *
 * That is one scalar step for a window, however many windows overlap. A box holds whole planes, so no other
 * unit writes to them, and windows go in scan order, so the bits repeat. */
#ifndef POOLC_LOWER_SCATTER_H
#define POOLC_LOWER_SCATTER_H

#include "gen/lower/stage.h"

/* `band` is that of the plan's units. */
void scatter_box(const struct stage *stage, const struct box *box, int64_t band);

#endif
