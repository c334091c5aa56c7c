/* The lengths in an open nest are upper bounds. These put others in their place. Its sides stay open. */
#ifndef POOLC_GPU_LENGTHS_H
#define POOLC_GPU_LENGTHS_H

#include "gen/plan/nest.h"

/* For planning. */
struct nest nest_at_typical_sizes(const struct nest *nest);

/* For a kernel that is launched only where 32-bit indices are enough, so that its constants fit them too. */
struct nest nest_within_narrow_indices(const struct nest *nest);

#endif
