/* Reduces an axis that the lanes lie across, for a few vectors side by side, in loops whose length does not
 * depend on the window, or in unrolled tiles of short ones. Nothing is ever subtracted, so an Inf or a NaN
 * stays in its own windows. */
#ifndef POOLC_LOWER_SWEEP_H
#define POOLC_LOWER_SWEEP_H

#include "gen/lower/strip.h"

/* Where the vectors of each position along the axis are. */
struct line {
    struct ir_node *offset; /* in scratch, of position `first`; NULL: in the stage's tensors */
    struct ir_node *first;
    struct ir_node *pitch;
    bool packed; /* elements lie as they do in a tensor, and not in whole vectors */
};

struct sweep {
    const struct stage *stage;
    int axis;
    struct place place; /* along the other axes; `count` is that of all the vectors */
    struct line from, to;

    /* If not NULL, the staging's `pixels` neighbours along W go side by side. None is read beyond this one.
     */
    struct ir_node *last_pixel;
    const struct ir_range
        *wrapped; /* if not NULL, the tensor is read with read_wrapped, at these positions */
};

void sweep_axis(const struct sweep *sweep, struct ir_range outputs);

/* Partials in the stage's scratch. */
struct partial load_partial(const struct stage *stage, struct ir_node *offset, int count);
void store_partial(const struct stage *stage, struct ir_node *offset, struct partial partial, int count);

#endif
