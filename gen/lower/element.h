/* Between the elements of a tensor and the numbers that reductions work on. */
#ifndef POOLC_LOWER_ELEMENT_H
#define POOLC_LOWER_ELEMENT_H

#include "gen/lower/view.h"

/* As the stage's scalar. A number for an integer tensor must be one of its values. */
struct ir_node *load_number(const struct stage *stage, const struct view *view, const struct place *place);
struct ir_node *number_of(const struct stage *stage, const struct view *view, struct ir_node *bits);
void store_number(const struct stage *stage, const struct view *view, const struct place *place,
                  struct ir_node *number);

/* Applies the problem's clamp to floats or to integers as stored. NaN passes through. */
struct ir_node *clamp_result(const struct stage *stage, struct ir_node *value);

/* The stage with the lanes of a pair of vectors, as they lie in memory. */
struct stage pair_stage(const struct stage *stage);

#endif
