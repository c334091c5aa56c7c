/* From a planned nest to a whole CPU kernel. */
#ifndef POOLC_LOWER_H
#define POOLC_LOWER_H

#include "gen/lower/stage.h"
#include "gen/plan/planner.h"

/* Declares the problem's tensors and returns a stage over them, which still lacks its schedule. */
struct stage declare_stage(struct ir *ir, const struct nest *nest);

/* Points the stage's tensors at one sample. */
void select_sample(struct stage *stage, struct ir_node *sample);

/* The stage that finds each window's winner or norm for `backward`, and stores it in its `per_window`. */
struct stage forward_stage(const struct stage *backward, const struct nest *forward,
                           struct schedule schedule);

/* The same for a backward pass without scratch, which asks for one window at a time with reduce_at. */
struct stage forward_on_demand(const struct stage *backward, const struct nest *forward);

/* The type in which a forward pass stores them. */
enum poolc_dtype staged_dtype(const struct nest *backward);

/* Takes a unit's number apart into its box, and returns its sample. */
struct ir_node *locate_unit(struct ir *ir, const struct units *units, struct ir_node *unit, struct box *box);

/* A build function for ir_build, whose context is a struct plan. */
void lower_plan(struct ir *ir, const void *context);

#endif
