/* What an ahead-of-time function does with the shape that it is given: problem_bind, as scalar IR. */
#ifndef POOLC_GEN_SHAPE_CHECK_H
#define POOLC_GEN_SHAPE_CHECK_H

#include "gen/ir/ir.h"
#include "problem/problem.h"

/* Builds a kernel that ignores its range of units, and has three tensors of int64_t:
 *
 *     input    the shape of x, which may hold any values
 *     output   gets the shape of y, unless that of x is refused
 *     batch    gets one number: the batch, or -1 for a refusal
 *
 * `batch` is the only one to accept, or POOLC_OPEN. With `for_32_bits`, it also refuses what
 * problem_check_32_bits does. The problem has no slice. Returns NULL for want of memory. */
struct ir_kernel *shape_check_build(const struct problem *problem, int64_t batch, bool for_32_bits);

#endif
