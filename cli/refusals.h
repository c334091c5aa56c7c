/* Tests of what must be refused: a test file's bad specs, and bad shapes for an open kernel. */
#ifndef POOLC_CLI_REFUSALS_H
#define POOLC_CLI_REFUSALS_H

#include "cli/backends/backend.h"

/* Passes if the spec is refused with a message that names `key`. */
enum outcome check_refusal(const struct named_spec *spec, const char *key, struct poolc_error *error);

/* Gives the loaded kernel of an open spec some hundreds of shapes near a `valid` one and near the limits. It
 * must accept those that a fixed spec could have and no others, know their outputs' shapes, and touch no
 * tensor if it refuses or if the batch is 0. */
enum outcome check_shape_limits(const struct runner *runner, const int64_t *valid, uint64_t seed,
                                struct poolc_error *error);

#endif
