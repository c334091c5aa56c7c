/* Between the elements of a tensor and the numbers that reductions work on. */
#ifndef POOLC_LOWER_ELEMENT_H
#define POOLC_LOWER_ELEMENT_H

#include "gen/lower/stage.h"

enum ir_scalar stored_scalar(enum poolc_dtype dtype);

struct ir_node *view_offset(const struct stage *stage, const struct view *view, const struct place *place);

/* As stored. */
struct ir_node *load_bits(const struct stage *stage, const struct view *view, const struct place *place);
void store_bits(const struct stage *stage, const struct view *view, const struct place *place,
                struct ir_node *bits);

/* As the stage's float type. A number for an integer tensor must be one of its values. */
struct ir_node *load_number(const struct stage *stage, const struct view *view, const struct place *place);
void store_number(const struct stage *stage, const struct view *view, const struct place *place,
                  struct ir_node *number);

/* As the stage's id type. An index that does not fit it loads as a negative id. */
struct ir_node *load_index(const struct stage *stage, const struct view *view, const struct place *place);
void store_index(const struct stage *stage, const struct view *view, const struct place *place,
                 struct ir_node *index);

/* Applies the problem's clamp to floats or to integers as stored. NaN passes through. */
struct ir_node *clamp_result(const struct stage *stage, struct ir_node *value);

#endif
