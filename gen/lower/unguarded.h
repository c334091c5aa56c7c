/* Without masks, guarding each access of an edge strip costs more than its arithmetic. But a load may run on
 * into the tensor's other rows, and so may a store, if what it spoils is written afterwards. For that, edge
 * strips go before the interior and from right to left. */
#ifndef POOLC_LOWER_UNGUARDED_H
#define POOLC_LOWER_UNGUARDED_H

#include "gen/lower/stage.h"

/* Whether the stage does so. */
bool edges_come_first(const struct stage *stage);

/* The end of the box's rows in which they need no guard. */
struct ir_node *unguarded_rows(const struct stage *stage, const struct box *box, struct ir_node *plane);

#endif
