/* The windows along one spatial axis. */
#ifndef POOLC_AXIS_H
#define POOLC_AXIS_H

#include "problem/problem.h"

/* Fills `axis` from entry `i` of the spec's arrays, whose values are each in range. Refuses an axis with no
 * window, or with a window that has no valid tap. */
enum poolc_status axis_from_spec(const struct poolc_spec *spec, int i, struct axis *axis,
                                 struct poolc_error *error);

/* How far the last window's taps go past the end of the axis; 0 if they do not. */
int64_t axis_reach(const struct axis *axis);

/* Whether the last window begins past the end of the axis. */
bool axis_ends_in_padding(const struct axis *axis);

/* True only if, at any size that the axis may have, the border gives no window an element that it lacks. */
bool axis_border_only_repeats(const struct axis *axis, enum poolc_border border);

#endif
