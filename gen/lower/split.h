/* The walk of a split schedule: boxes that fit scratch, each reduced along D, then H, then W. */
#ifndef POOLC_LOWER_SPLIT_H
#define POOLC_LOWER_SPLIT_H

#include "gen/lower/sweep.h"

/* Along a row, the box has at least a chunk of outputs. */
void walk_split(const struct stage *stage, const struct box *box);

/* Reduces the box's sources at one place along W, along D and H, into its rows from `offset` on. */
void reduce_into_rows(struct sweep sweep, const struct box *box, struct ir_node *offset);

/* Where a row of the box begins in scratch. */
struct ir_node *row_offset(const struct stage *stage, const struct box *box, struct ir_node *z,
                           struct ir_node *h);

/* A box that fits scratch and has one plane, where the lanes lie along W. */
void grow_rows(const struct stage *stage, const struct box *box);

/* The positions of such a row that a box needs, and the elements from one row to the next. */
struct ir_node *row_span(const struct stage *stage, const struct box *box);
struct ir_node *row_pitch(const struct stage *stage, const struct box *box);

#endif
