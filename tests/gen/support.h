/* What the generator's suites share. */
#ifndef POOLC_TESTS_GEN_SUPPORT_H
#define POOLC_TESTS_GEN_SUPPORT_H

#include "gen/kernel.h"
#include "tests/harness.h"

/* Fails the test if the key is refused. */
struct problem problem_of(const char *key);

/* Fails the test if no kernel is built. `report` may be NULL. */
struct ir_kernel *kernel_of(const struct kernel_request *request, struct schedule_report *report);

/* Of a block and those nested in it. */
int count_ops(const struct ir_block *block, enum ir_op op);

#endif
