/* Backward passes from the other side: each window adds to the elements that it holds. However many windows
 * overlap, none is worked out twice. A box holds whole planes wherever sums are made in the output, so no
 * other unit writes to them, and windows go in a fixed order, so the bits repeat. */
#ifndef POOLC_LOWER_SCATTER_H
#define POOLC_LOWER_SCATTER_H

#include "gen/lower/stage.h"

/* Max gradients and unpooling: one scalar step for a window, to the element that its index names. */
void scatter_box(const struct stage *stage, const struct units *units, const struct box *box);

/* Lp's gradient: a tile of windows at a time, through a split. */
void scatter_slopes(const struct stage *stage, const struct units *units, const struct box *box);

/* Sets elements to zero: a run of a buffer, or the output of a box of whole planes. */
void clear_run(const struct stage *stage, const struct ir_buffer *buffer, struct ir_node *offset,
               struct ir_node *length);
void clear_planes(const struct stage *stage, const struct box *box);

#endif
