/* From a planned nest to a whole CPU kernel. */
#ifndef POOLC_LOWER_H
#define POOLC_LOWER_H

#include "gen/lower/pass.h"
#include "gen/plan/planner.h"

/* Declares the problem's tensors and returns a pass over them, all but its schedule. */
struct pass declare_pass(struct ir *ir, const struct nest *nest);

/* Points the pass's tensors at one sample. */
void select_sample(struct pass *pass, struct ir_node *sample);

/* The pass that finds each window's winner or sum of powers for `backward`, and stores it in its `aside`. */
struct pass forward_pass(const struct pass *backward, const struct nest *forward, struct schedule schedule);

/* A build function for ir_build, whose context is a struct plan. */
void lower_plan(struct ir *ir, const void *context);

#endif
