#include <math.h>

#include "problem/problem.h"
#include "tests/harness.h"

static const struct {
    enum poolc_dtype dtype;
    uint16_t bits;
    double value;
} known[] = {
    {POOLC_F16, 0x3c00, 1},         {POOLC_F16, 0xc100, -2.5},      {POOLC_F16, 0x7bff, 65504},
    {POOLC_F16, 0x0001, 0x1p-24},   {POOLC_F16, 0x0400, 0x1p-14},   {POOLC_F16, 0xfc00, -INFINITY},
    {POOLC_BF16, 0x3f80, 1},        {POOLC_BF16, 0x0001, 0x1p-133}, {POOLC_BF16, 0x7f7f, 0x1.fep127},
    {POOLC_BF16, 0x7f80, INFINITY}, {POOLC_BF16, 0x8000, -0.0},
};

START_TEST(known_values_convert_both_ways)
{
    ck_assert_uint_eq(half_from_double(known[_i].dtype, known[_i].value), known[_i].bits);
    ck_assert(half_to_double(known[_i].dtype, known[_i].bits) == known[_i].value);
}

static const enum poolc_dtype halves[] = {POOLC_F16, POOLC_BF16};

START_TEST(every_midpoint_rounds_to_even)
{
    enum poolc_dtype dtype = halves[_i];
    int wrong = 0;
    for (uint16_t bits = 0; isfinite(half_to_double(dtype, bits)); bits++) {
        double low = half_to_double(dtype, bits), high = half_to_double(dtype, bits + 1);
        double middle = isinf(high) ? low + (low - half_to_double(dtype, bits - 1)) / 2 : (low + high) / 2;
        wrong += half_from_double(dtype, low) != bits;
        wrong += half_from_double(dtype, nextafter(middle, 0)) != bits;
        wrong += half_from_double(dtype, middle) != bits + bits % 2;
        wrong += half_from_double(dtype, -nextafter(middle, INFINITY)) != 0x8000 + bits + 1;
    }
    ck_assert_int_eq(wrong, 0);
}

START_TEST(extremes_and_nan)
{
    enum poolc_dtype dtype = halves[_i];
    ck_assert(isnan(dtype_round(dtype, NAN)));
    ck_assert(dtype_round(dtype, 1e300) == INFINITY);
    ck_assert(dtype_round(dtype, 1e-300) == 0);
    ck_assert(dtype_round(dtype, 0x1p-1074) == 0);
}

void add_tests(TCase *tests)
{
    add_table_test(tests, known_values_convert_both_ways, known);
    add_table_test(tests, every_midpoint_rounds_to_even, halves);
    add_table_test(tests, extremes_and_nan, halves);
}
