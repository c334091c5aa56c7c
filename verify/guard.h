/* Runs a kernel where any access outside its tensors shows. */
#ifndef POOLC_VERIFY_GUARD_H
#define POOLC_VERIFY_GUARD_H

#include "problem/operands.h"

enum { GUARDED_ROUNDS = 3 };

/* Runs the kernel once on `tensors`: the inputs, the outputs, and then the shape of x, as a kernel with open
 * sizes takes them. `round` counts from 0. */
typedef enum poolc_status guarded_call(void *context, void *const *tensors, int round,
                                       struct poolc_error *error);

/* Calls the kernel on copies of the operands that end at a guard page, that start at one, and that are
 * aligned only as an element. Inputs are read-only. Outputs, the gaps of slices and the rest of each page
 * hold a poison that changes with the round.
 *
 * Stores the outputs in `operands`. Returns POOLC_FAILED if a byte outside them changed or if the rounds
 * differ. An access to a guard page raises SIGSEGV. */
enum poolc_status guarded_run(struct operands *operands, guarded_call *call, void *context,
                              struct poolc_error *error);

/* Calls the kernel once on tensors of which any access raises SIGSEGV, and returns what the call does. */
enum poolc_status guarded_idle_run(guarded_call *call, void *context, struct poolc_error *error);

#endif
