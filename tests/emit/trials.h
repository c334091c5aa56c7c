/* Kernels that try every IR operation on one scalar type, and the values that they must give. */
#ifndef POOLC_TESTS_TRIALS_H
#define POOLC_TESTS_TRIALS_H

#include "gen/ir/build.h"
#include "problem/generator.h"
#include "problem/problem.h"

enum { TRIAL_SCALARS = 10 };

extern const enum ir_scalar trial_scalars[TRIAL_SCALARS];

struct ir_kernel *trials_build(const struct target *target, enum ir_scalar scalar);

/* Runs what trials_build gave, compiled, and fails the test on the first wrong lane. */
void trials_check(const struct target *target, enum ir_scalar scalar, kernel_function *function);

#endif
