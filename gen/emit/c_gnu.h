/* What the dialects of GNU C share. Their vectors are at least 16 bytes wide, and little-endian. */
#ifndef POOLC_EMIT_C_GNU_H
#define POOLC_EMIT_C_GNU_H

#include "gen/emit/c_printer.h"

enum { GNU_NARROWEST_VECTOR = 16 };

#define GNU_DIALECT                                                                                          \
    .vector_definition = "typedef $E $s __attribute__((vector_size($B)));", .vector_literal = "($T){$a}",    \
    .narrowest_vector = GNU_NARROWEST_VECTOR, .unlikely = "__builtin_expect($a, 0)",                         \
    .function_head = "static inline $T", .scratch_prefix = "__attribute__((aligned(64))) "

/* A product that passes through a register of this class, so that no compiler can fuse it with a sum. */
#define GNU_ROUNDED_PRODUCT(class)                                                                           \
    {OP(MUL), ON_FLOATS,                                                                                     \
     "__extension__({ $T product = $a * $b; __asm__(\"\" : \"+" class "\"(product)); product; })",           \
     .macro = "mul_$t"}

extern const struct c_spelling c_gnu_scalars[];
extern const struct c_spelling c_gnu_vectors[];

/* For `when`: whether operand a is a vector, such as the mask of a select. */
bool c_has_vector_a(const struct c_operation *operation);

/* Whether a conversion between integers or floats has no steps in between. */
bool c_is_direct_conversion(const struct c_operation *operation);

const struct c_dialect *c_x86_dialect(const struct target *target);

#endif
