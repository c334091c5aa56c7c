/* Where the elements of a place lie in a tensor or in scratch, and how they are fetched from there. */
#ifndef POOLC_LOWER_VIEW_H
#define POOLC_LOWER_VIEW_H

#include "gen/lower/stage.h"

/* `lengths` are those of the three axes; `pixel` is the distance between neighbours along W. */
void set_pitches(struct ir *ir, struct view *view, struct ir_node *const *lengths, struct ir_node *pixel);

/* Scratch for one plane of a box with sides of up to these lengths. move_view says where the box begins. */
struct view scratch_view(const struct stage *stage, const char *name, enum poolc_dtype dtype,
                         const int64_t *lengths, int64_t channels);
void move_view(struct ir *ir, struct view *view, const struct box *box);

const struct ir_buffer *add_scratch(struct ir *ir, const char *name, enum ir_scalar scalar, int64_t elements);

struct ir_node *view_offset(const struct stage *stage, const struct view *view, const struct place *place);

/* The place that begins so many elements further on. */
struct place place_after(struct ir *ir, struct place place, int64_t elements, int count);

/* Asks for the lines of a box whose pixels are whole, row by row. A line that was fetched to be read is slow
 * to write, so those of an output are asked for by storing a zero. */
void prefetch_box(const struct stage *stage, const struct view *view, const struct box *box);

/* As stored. */
struct ir_node *load_bits(const struct stage *stage, const struct view *view, const struct place *place);
void store_bits(const struct stage *stage, const struct view *view, const struct place *place,
                struct ir_node *bits);

/* As the stage's id type. An index that does not fit it loads as a negative id. */
struct ir_node *load_index(const struct stage *stage, const struct view *view, const struct place *place);
void store_index(const struct stage *stage, const struct view *view, const struct place *place,
                 struct ir_node *index);

#endif
