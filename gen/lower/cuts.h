/* A sample's work units as the kernel sees them: how many there are, and the box of each. */
#ifndef POOLC_LOWER_CUTS_H
#define POOLC_LOWER_CUTS_H

#include "gen/lower/stage.h"

struct cuts {
    const struct units *units;
    struct ir_node *length[SIDE_COUNT], *size[SIDE_COUNT], *count[SIDE_COUNT];
    struct ir_node *per_sample;
};

struct cuts cut_sample(const struct stage *stage, const struct units *units);

/* The units that the kernel is called for. */
struct ir_range called_units(const struct stage *stage, const struct cuts *cuts);

/* Takes a unit's number apart into its box, and returns its sample. */
struct ir_node *locate_unit(struct ir *ir, const struct cuts *cuts, struct ir_node *unit, struct box *box);

/* Of all the stage's tensors together. */
struct ir_node *sample_bytes(const struct stage *stage);

/* Of one of them: in a sample and, if sizes are open, in the whole batch. */
struct ir_node *sample_elements(const struct stage *stage, const struct view *view);
struct ir_node *tensor_length(const struct stage *stage, const struct view *view);

#endif
