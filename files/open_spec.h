/* Specs that leave sizes open, and the fixed specs that they are at one shape. A shape is that of the forward
 * input x, in memory order with the batch first. */
#ifndef POOLC_FILES_OPEN_SPEC_H
#define POOLC_FILES_OPEN_SPEC_H

#include "files/spec_file.h"

enum { INPUT_TEXT_SIZE = 21 * MOST_AXES };

/* Whether any entry of its input is open, be it only the batch. The spec must not be refused. */
bool spec_is_open(const struct named_spec *spec);

/* Writes a shape as in "1,64,112,112", and returns `text`. */
const char *input_text(const int64_t *input, int axes, char text[INPUT_TEXT_SIZE]);

/* Makes the fixed spec that `spec` is at a shape. It borrows the path of `spec`, and has no cases. Refuses a
 * shape that contradicts a fixed entry, the batch too. */
enum poolc_status spec_bind(const struct named_spec *spec, const int64_t *input, struct named_spec *fixed,
                            struct poolc_error *error);

/* Binds the spec, and keeps the result as its `sized`. */
enum poolc_status spec_set_sizes(struct named_spec *spec, const int64_t *input, struct poolc_error *error);

/* The spec itself if it is fixed, else its `sized`, which may be NULL. */
const struct named_spec *spec_sized(const struct named_spec *spec);

/* The shape of a stored case: its own "input", else the one that the spec and the length of its x leave. */
enum poolc_status case_input(const struct named_spec *spec, int index, int64_t input[MOST_AXES],
                             struct poolc_error *error);

#endif
