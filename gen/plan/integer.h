/* Integer arithmetic for sizes and positions. Divisors are positive; division rounds as its name says. */
#ifndef POOLC_PLAN_INTEGER_H
#define POOLC_PLAN_INTEGER_H

#include <assert.h>
#include <stdint.h>

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamped(int64_t a, int64_t low, int64_t high)
{
    return smaller(larger(a, low), high);
}

static inline int64_t divide_down(int64_t a, int64_t b)
{
    assert(b > 0);
    return a / b - (a % b < 0);
}

static inline int64_t divide_up(int64_t a, int64_t b)
{
    return -divide_down(-a, b);
}

static inline int64_t modulo(int64_t a, int64_t b)
{
    return a - divide_down(a, b) * b;
}

static inline int64_t round_up(int64_t a, int64_t multiple)
{
    return divide_up(a, multiple) * multiple;
}

static inline int64_t common_divisor(int64_t a, int64_t b)
{
    assert(a > 0 || b > 0);
    return b ? common_divisor(b, a % b) : a;
}

/* Of a positive number. */
static inline int64_t power_of_two_below(int64_t a)
{
    return INT64_C(1) << (63 - __builtin_clzll((uint64_t)a));
}

static inline int64_t power_of_two_above(int64_t a)
{
    return power_of_two_below(2 * a - 1);
}

#endif
