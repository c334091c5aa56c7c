/* A table from one window's tap numbers to positions in the plane. A number that is no valid tap has -1. */
#ifndef POOLC_LOWER_TAP_TABLE_H
#define POOLC_LOWER_TAP_TABLE_H

#include "gen/lower/stage.h"

const struct ir_buffer *declare_tap_table(const struct stage *stage);
void fill_tap_table(const struct stage *stage, const struct place *window, const struct ir_buffer *table);

/* Whether an index is at least 0 and below `size`. */
struct ir_node *is_within(struct ir *ir, struct ir_node *index, struct ir_node *size);

#endif
