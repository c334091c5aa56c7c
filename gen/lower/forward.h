/* The forward pass within a backward pass that reads x. */
#ifndef POOLC_LOWER_FORWARD_H
#define POOLC_LOWER_FORWARD_H

#include "gen/lower/stage.h"
#include "gen/plan/planner.h"

/* The stage that finds each window's winner or norm for `backward`, and stores it in its `per_window`. */
struct stage forward_stage(const struct stage *backward, const struct nest *forward,
                           struct schedule schedule);

/* The same for a backward pass without scratch, which asks for one window at a time with reduce_at. */
struct stage forward_on_demand(const struct stage *backward, const struct nest *forward);

/* The type in which a forward pass stores them. */
enum poolc_dtype staged_dtype(const struct nest *backward);

/* Works out the windows that the box reaches, and then walks it. */
void walk_after_forward(struct stage stage, const struct plan *plan, const struct box *box);

/* For a scatter: gives the stage a `per_window` that holds one tile of windows. */
void declare_tile(struct stage *backward, const struct units *units);

/* Opens a loop for each axis, over tiles that cover `windows`. Returns the stage that fills the tile. */
struct stage begin_window_tiles(struct stage *backward, const struct nest *forward, const struct units *units,
                                const struct box *windows, struct box *tile);

/* Widens the rows of a box to what a split along them needs, within `bounds`. */
void fit_rows(const struct stage *stage, struct box *box, struct ir_range bounds);

#endif
