/* From a planned nest to a whole CPU kernel. */
#ifndef POOLC_LOWER_H
#define POOLC_LOWER_H

#include "gen/lower/pass.h"
#include "gen/plan/planner.h"

/* Declares the problem's tensors and returns a pass over them, all but its schedule. */
struct pass declare_pass(struct ir *ir, const struct nest *nest);

/* Points the pass's tensors at one sample. */
void select_sample(struct pass *pass, struct ir_node *sample);

/* The pass that finds each window's winner or norm for `backward`, and stores it in its `aside`. */
struct pass forward_pass(const struct pass *backward, const struct nest *forward, struct schedule schedule);

/* The same for a backward pass without scratch, which asks for one window at a time with reduce_at. */
struct pass forward_on_demand(const struct pass *backward, const struct nest *forward);

/* The type in which a forward pass stores them. */
enum poolc_dtype staged_dtype(const struct nest *backward);

/* Takes a unit's number apart into its box, and returns its sample. */
struct ir_node *locate_unit(struct ir *ir, const struct units *units, struct ir_node *unit, struct box *box);

/* A build function for ir_build, whose context is a struct plan. */
void lower_plan(struct ir *ir, const void *context);

#endif
