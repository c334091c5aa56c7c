/* The names that a function in generated code cannot have, because a header or a compiler has taken them.
 * The lists are templates/KIND_names.txt.in, which scripts/list-taken-names extends. */
#ifndef POOLC_TAKEN_NAMES_H
#define POOLC_TAKEN_NAMES_H

#include <stdbool.h>

/* By C, C++ or the C library, in any output. */
bool c_takes_name(const char *name);

/* Beside those, only in output that includes their headers. */
bool neon_takes_name(const char *name);
bool cuda_takes_name(const char *name);

#endif
