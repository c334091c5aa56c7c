/* Borders. The traversal takes their positions for ordinary ones, and a load finds the element that fills
 * each. */
#ifndef POOLC_LOWER_BORDER_H
#define POOLC_LOWER_BORDER_H

#include "gen/lower/stage.h"

/* Whether some elements of a vector of the view may lie in a border and others not, or in another order. */
bool may_meet_border(const struct stage *stage, const struct view *view, const struct place *place);

/* Where the view holds the elements of any other place. */
struct place place_in_tensor(const struct stage *stage, const struct view *view, struct place place);

/* Loads a place that may meet a border. */
struct ir_node *load_with_border(const struct stage *stage, const struct view *view,
                                 const struct place *place);

#endif
