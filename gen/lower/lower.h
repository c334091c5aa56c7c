/* From a planned nest to a whole CPU kernel. */
#ifndef POOLC_LOWER_H
#define POOLC_LOWER_H

#include "gen/lower/cuts.h"
#include "gen/lower/forward.h"

/* Declares the problem's tensors and returns a stage over them, which still lacks its schedule. */
struct stage declare_stage(struct ir *ir, const struct nest *nest);

/* Points the stage's tensors at one sample. */
void select_sample(struct stage *stage, struct ir_node *sample);

/* A build function for ir_build, whose context is a struct plan. */
void lower_plan(struct ir *ir, const void *context);

#endif
