/* Small problems with values written out. */
#ifndef POOLC_TESTS_VERIFY_SUPPORT_H
#define POOLC_TESTS_VERIFY_SUPPORT_H

#include "problem/operands.h"
#include "tests/harness.h"

/* Zeroed operands of one sample for a shape key. Only one set may be in use at a time. */
static inline struct operands operands_for(const char *key)
{
    static struct problem problem;
    struct poolc_error error;
    struct operands operands;
    ck_assert_msg(problem_from_key(key, &problem, &error) == POOLC_OK, "%s", error.message);
    ck_assert_int_eq(operands_create(&operands, &problem, 1, NULL), POOLC_OK);
    return operands;
}

enum { MOST_VALUES = 8 };

static inline void set_values(const struct operands *operands, int tensor, const double values[MOST_VALUES])
{
    for (int i = 0; i < operands->arrays[tensor].count && i < MOST_VALUES; i++)
        array_set(&operands->arrays[tensor], i, values[i]);
}

#endif
