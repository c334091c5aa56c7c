/* The plain scalar reference: docs/arithmetic.md as code. It shares nothing with the generator. */
#ifndef POOLC_VERIFY_REFERENCE_H
#define POOLC_VERIFY_REFERENCE_H

#include "problem/operands.h"

/* An output element's exact value and the ends of its interval, each rounded and clamped as an output is. */
struct expectation {
    long double value, low, high; /* wide enough for any i64 */
    bool may_overflow;            /* on the way, so that a result that is not finite passes too */
    bool unspecified;
};

typedef void expectation_visitor(void *context, int tensor, int64_t place,
                                 const struct expectation *expected);

/* Works from the inputs alone, and visits each output element once. Fails only for want of memory. */
enum poolc_status reference_visit(const struct operands *operands, expectation_visitor *visit, void *context,
                                  struct poolc_error *error);

/* Writes the outputs. */
enum poolc_status reference_run(struct operands *operands, struct poolc_error *error);

/* Returns POOLC_FAILED if an output lies outside its interval, with a message that names the first such
 * element.
 *
 * `stored` may be NULL. Else its outputs are one passing result, and an output must also lie within the width
 * of its interval from them. */
enum poolc_status reference_judge(const struct operands *operands, const struct operands *stored,
                                  struct poolc_error *error);

#endif
