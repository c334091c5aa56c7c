/* Powers from plain arithmetic, since a kernel may call no library. */
#ifndef POOLC_LOWER_POWER_H
#define POOLC_LOWER_POWER_H

#include "gen/ir/build.h"

struct ir_node *magnitude_of(struct ir *ir, struct ir_node *x);

/* The largest power of two that is not above x, a positive normal number. */
struct ir_node *leading_power_of_two(struct ir *ir, struct ir_node *x);

/* Adding this to a float of at most 22 bits rounds it to an integer, which is then in the sum's low bits. */
struct ir_node *rounding_offset(struct ir *ir, struct ir_type type);

/* x^exponent, for x >= 0 or NaN and a positive exponent. */
struct ir_node *power_of(struct ir *ir, struct ir_node *x, double exponent);

struct factor {
    struct ir_node *base; /* finite and positive */
    double exponent;
};

/* `scale` times the product of the powers. No part overflows or underflows unless the whole does. */
struct ir_node *scaled_powers(struct ir *ir, struct ir_node *scale, const struct factor *factors, int count);

/* The same for one factor. Where is_multiplied holds, that takes a multiplication for each unit of the
 * exponent, and a square root for a half. */
struct ir_node *times_power(struct ir *ir, struct ir_node *scale, struct ir_node *base, double exponent);
bool is_multiplied(double exponent);

#endif
