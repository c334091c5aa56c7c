/* The sizes of a nest as values of the kernel. Those of a fixed problem are constants, so that all which
 * depends on them folds. Open ones are worked out from the shape of x, which is the kernel's last argument.
 */
#ifndef POOLC_LOWER_SIZES_H
#define POOLC_LOWER_SIZES_H

#include "gen/ir/build.h"
#include "gen/plan/units.h"

/* For an open axis of the given size: its windows, which are none if it is too short, and its first pad. */
struct ir_node *windows_along(struct ir *ir, const struct axis *axis, struct ir_node *size);
struct ir_node *pad_before(struct ir *ir, const struct axis *axis, struct ir_node *size);

/* Adds the shape to the kernel if the nest has open sizes. Call it once, after the tensors are declared. */
void declare_sizes(struct ir *ir, const struct nest *nest);

struct ir_node *axis_size(struct ir *ir, const struct axis *axis);
struct ir_node *axis_out(struct ir *ir, const struct axis *axis);
struct ir_node *axis_before(struct ir *ir, const struct axis *axis);

/* Of an open axis whose rule is global. */
struct ir_node *global_length(struct ir *ir, const struct axis *axis);

/* By how much the first pad is less than `axis->before`, which map_taps goes by. */
struct ir_node *pad_slack(struct ir *ir, const struct axis *axis);

/* The positions of an axis that x has, which are all but those of a border, and their number. */
struct ir_range within_border(struct ir *ir, const struct axis *axis);
struct ir_node *stored_size(struct ir *ir, const struct axis *axis);

struct ir_node *map_sources(struct ir *ir, const struct axis_map *map);
struct ir_node *map_outputs(struct ir *ir, const struct axis_map *map);

/* The nest's outputs along a side. */
struct ir_node *side_length(struct ir *ir, const struct nest *nest, int side);

struct ir_node *id_weight(struct ir *ir, const struct nest *nest, int axis);

/* No window has more taps. */
struct ir_node *most_window_taps(struct ir *ir, const struct nest *nest);

/* Whether the sizes are within what the nest's type of partial results was chosen for. */
struct ir_node *sizes_are_usual(struct ir *ir, const struct nest *nest);

#endif
