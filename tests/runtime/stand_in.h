/* A generator library that needs no compiler. Whatever the problem, its kernel adds each f32 of x to the same
 * element of y, one to a work unit. An image begins with the text "CPU SCHEDULE". */
#ifndef POOLC_TESTS_STAND_IN_H
#define POOLC_TESTS_STAND_IN_H

#include "problem/generator.h"
#include "problem/problem.h"

/* The library calls its `stand_in_hook`, if set, before each compile, and fails with what it returns. */
typedef enum poolc_status compile_hook(const struct generator_request *request);

#define STALE_SCHEDULE "stale=1" /* the one that it refuses */

#endif
