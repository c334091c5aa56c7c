/* The intervals, from both sides. specs/regression holds the reference's values to other projects' numbers.
 */
#include "tests/verify/support.h"
#include "verify/reference.h"

#include <float.h>
#include <math.h>

#define ONE(op_and_dtype, rest) op_and_dtype " ncw channels=1 " rest

enum { FAILS, PASSES };
#define EPS 0x1p-23

static const struct {
    const char *key;
    int verdict;
    double tensors[POOLC_MAX_TENSORS][MOST_VALUES];
} examples[] = {
    /* max is exact, in value and in winner */
    {ONE("max f32", "size=2 kernel=2"), PASSES, {{-2, -1}, {-1}}},
    {ONE("max f32", "size=2 kernel=2"), FAILS, {{-2, -1}, {-1 - 0x1p-23}}},
    {ONE("max f32", "size=2 kernel=2"), FAILS, {{0x1p-149, 0}, {0}}},
    {ONE("max f32", "size=2 kernel=2"), PASSES, {{-0.0, -1}, {0.0}}},
    {ONE("max f32", "size=2 kernel=2"), FAILS, {{NAN, 1}, {1}}},
    {ONE("max f32", "size=2 kernel=2"), FAILS, {{0, 1}, {NAN}}},
    {ONE("max f32", "size=3 kernel=3 indices=i64"), PASSES, {{1, 2, 2}, {2}, {1}}},
    {ONE("max f32", "size=3 kernel=3 indices=i64"), FAILS, {{1, 2, 2}, {2}, {2}}},
    {ONE("max f32", "size=3 kernel=3 indices=i64"), FAILS, {{NAN, NAN, 2}, {NAN}, {0}}},

    {ONE("min f32", "size=3 kernel=3 indices=i64"), PASSES, {{2, 1, 1}, {1}, {1}}},
    {ONE("min f32", "size=3 kernel=3 indices=i64"), FAILS, {{2, 1, 1}, {1}, {2}}},
    {ONE("lp f32", "size=2 kernel=2 p=inf"), PASSES, {{1, -2}, {2}}},
    {ONE("lp f32", "size=2 kernel=2 p=inf"), FAILS, {{1, -2}, {2 + 2 * EPS}}},
    {ONE("max f32", "size=2 kernel=2 nan=skip"), FAILS, {{NAN, 1}, {NAN}}},
    {ONE("max f32", "size=2 kernel=2 nan=skip"), FAILS, {{NAN, NAN}, {-INFINITY}}},

    /* A broken promise frees every output; an infinity breaks none */
    {ONE("max f32", "size=4 kernel=2 nan=unspecified"), PASSES, {{NAN, 1, 2, 3}, {7, 7}}},
    {ONE("avg f32", "size=4 kernel=2 nan=unspecified"), PASSES, {{INFINITY, -INFINITY, 2, 3}, {7, 7}}},
    {ONE("max f32", "size=2 kernel=2 nan=unspecified"), FAILS, {{INFINITY, 1}, {1}}},

    /* avg of two terms: 6 eps of the magnitudes, even where they cancel */
    {ONE("avg f32", "size=2 kernel=2"), PASSES, {{1, 1}, {1 + 6 * EPS}}},
    {ONE("avg f32", "size=2 kernel=2"), FAILS, {{1, 1}, {1 + 7 * EPS}}},
    {ONE("avg f32", "size=2 kernel=2"), PASSES, {{1, -1}, {-6 * EPS}}},
    {ONE("avg f32", "size=2 kernel=2"), FAILS, {{1, -1}, {-6.01 * EPS}}},
    {ONE("avg f32", "size=2 kernel=2"), PASSES, {{0, 0}, {0x1p-125}}},
    {ONE("avg f32", "size=2 kernel=2"), FAILS, {{0, 0}, {0x1.1p-125}}},
    {ONE("avg f64", "size=2 kernel=2"), PASSES, {{1, 1}, {1 + 6 * DBL_EPSILON}}},
    {ONE("avg f64", "size=2 kernel=2"), FAILS, {{1, 1}, {1 + 7 * DBL_EPSILON}}},
    {ONE("avg f16", "size=2 kernel=2"), FAILS, {{1, 1}, {1 + 0x1p-10}}},
    {ONE("avg f32", "size=4 kernel=2"), FAILS, {{1e30, 0, 1, 1}, {5e29, 0}}},
    {ONE("avg f32", "size=2 kernel=2"), PASSES, {{FLT_MAX, FLT_MAX}, {INFINITY}}},
    {ONE("avg f32", "size=2 kernel=2"), FAILS, {{FLT_MAX, FLT_MAX}, {0}}},
    {ONE("avg f32", "size=2 kernel=2"), FAILS, {{FLT_MAX / 4, FLT_MAX / 4}, {INFINITY}}},
    {ONE("avg f16", "size=2 kernel=2"), FAILS, {{65504, 65504}, {INFINITY}}},
    {ONE("avg f32", "size=2 kernel=2 clamp=0:1"), FAILS, {{1, 1}, {1 + EPS}}},

    /* The bound stops growing at 128 terms: 132 eps here, of a mean of 1/1024 */
    {ONE("avg f32", "size=1024 kernel=global"), PASSES, {{1}, {(1 + 132 * EPS) / 1024}}},
    {ONE("avg f32", "size=1024 kernel=global"), FAILS, {{1}, {(1 + 134 * EPS) / 1024}}},

    /* Integers are exact, except within 1/256 of a half */
    {ONE("avg i8", "size=2 kernel=2"), PASSES, {{0, 1}, {0}}},
    {ONE("avg i8", "size=2 kernel=2"), PASSES, {{0, 1}, {1}}},
    {ONE("avg i8", "size=1 kernel=1 x_scale=0.503"), PASSES, {{1}, {0}}},
    {ONE("avg i8", "size=1 kernel=1 x_scale=0.505"), FAILS, {{1}, {0}}},
    {ONE("avg i8", "size=2 kernel=2 include_pad=false rounding=tflite"), PASSES, {{0, -1}, {-1}}},
    {ONE("avg i8", "size=2 kernel=2 include_pad=false rounding=tflite"), FAILS, {{0, -1}, {0}}},

    /* lp: (2 + 256) * 2 eps of 5 is 645 steps of 4 eps */
    {ONE("lp f32", "size=2 kernel=2"), PASSES, {{3, -4}, {5 + 645 * 4 * EPS}}},
    {ONE("lp f32", "size=2 kernel=2"), FAILS, {{3, -4}, {5 + 646 * 4 * EPS}}},
    {ONE("lp f32", "size=2 kernel=2"), FAILS, {{1e-30, 0}, {0}}},
    {ONE("lp f64", "size=2 kernel=2 p=100"), PASSES, {{1e300, 0}, {1e300}}},
    {ONE("lp f64", "size=2 kernel=2 p=100"), FAILS, {{1e-300, 0}, {0}}},
    {ONE("lp f32", "size=2 kernel=2"), FAILS, {{1e30, 0}, {INFINITY}}},
    {ONE("lp f32", "size=2 kernel=2"), FAILS, {{0, 0}, {1e-40}}},
    {ONE("lp backward f32", "size=2 kernel=2"), PASSES, {{5}, {0, -4}, {0, -5 - 1294 * 4 * EPS}}},
    {ONE("lp backward f32", "size=2 kernel=2"), FAILS, {{5}, {0, -4}, {0, -5 - 1297 * 4 * EPS}}},
    {ONE("lp backward f32", "size=2 kernel=2 p=16"), FAILS, {{1}, {0, 1e-3}, {0, 8e8}}},
    {ONE("lp backward f32", "size=4 kernel=2"), PASSES, {{INFINITY, 1}, {3, 4, 0, 1}, {7, 7, 0, 1}}},
    {ONE("lp backward f32", "size=4 kernel=2"), FAILS, {{INFINITY, 1}, {3, 4, 0, 1}, {7, 7, 7, 1}}},

    /* max backward: one term is exact, and an index outside its window frees only its target */
    {ONE("max backward f32", "size=2 kernel=2 indices=i64"), FAILS, {{1}, {0}, {1 + EPS, 0}}},
    {ONE("max backward f32", "size=2 kernel=2 indices=i64"), FAILS, {{INFINITY}, {0}, {INFINITY, NAN}}},
    {ONE("max backward f32", "size=3 kernel=2 stride=1 indices=i64"),
     PASSES,
     {{1, 1}, {1, 1}, {0, 2 + 2 * EPS}}},
    {ONE("max backward f32", "size=3 kernel=2 stride=1 indices=i64"),
     FAILS,
     {{1, 1}, {1, 1}, {0, 2 + 4 * EPS}}},
    {ONE("max backward f32", "size=4 kernel=2 indices=i64"), PASSES, {{1, 2}, {3, 2}, {0, 0, 2, 7}}},
    {ONE("max backward f32", "size=4 kernel=2 indices=i64"), FAILS, {{1, 2}, {3, 2}, {1, 0, 2, 0}}},
    {ONE("max unpool f32", "size=2 kernel=2"), PASSES, {{1}, {0x1p32}, {0, 0}}},
    {ONE("max unpool f32", "size=2 kernel=2"), FAILS, {{1}, {0x1p32}, {1, 0}}},
};

START_TEST(intervals_end_where_they_should)
{
    struct operands operands = operands_for(examples[_i].key);
    for (int i = 0; i < operands.count; i++)
        set_values(&operands, i, examples[_i].tensors[i]);
    ck_assert_int_eq(reference_judge(&operands, NULL, NULL),
                     examples[_i].verdict == PASSES ? POOLC_OK : POOLC_FAILED);
    operands_free(&operands);
}
END_TEST

START_TEST(the_first_wrong_element_in_memory_is_named)
{
    struct operands operands = operands_for("max f32 nwc channels=2 size=4 kernel=2");
    set_values(&operands, 0, (double[MOST_VALUES]){-1, -2, -3, -4, -5, -6, -7, -8});
    set_values(&operands, 1, (double[MOST_VALUES]){-1, 0, 0, -6});
    struct poolc_error error;
    ck_assert_int_eq(reference_judge(&operands, NULL, &error), POOLC_FAILED);
    ck_assert_str_eq(error.message, "y[0, 0, 1]: got 0, expected -2; 2 wrong elements");
    operands_free(&operands);
}
END_TEST

START_TEST(an_i64_is_judged_on_all_its_bits)
{
    struct operands operands = operands_for(ONE("max i64", "size=1 kernel=1"));
    array_set_integer(&operands.arrays[0], 0, INT64_MAX);
    array_set_integer(&operands.arrays[1], 0, INT64_MAX - 1);
    struct poolc_error error;
    ck_assert_int_eq(reference_judge(&operands, NULL, &error), POOLC_FAILED);
    ck_assert_str_eq(error.message,
                     "y[0, 0, 0]: got 9223372036854775806, expected 9223372036854775807; 1 wrong element");
    operands_free(&operands);
}
END_TEST

START_TEST(a_stored_result_may_differ_by_the_width_of_the_interval)
{
    struct operands operands = operands_for(ONE("avg f32", "size=2 kernel=2"));
    struct operands stored = operands_for(ONE("avg f32", "size=2 kernel=2"));
    set_values(&operands, 0, (double[MOST_VALUES]){1, 1});
    array_set(&operands.arrays[1], 0, 1 - 6 * EPS);
    array_set(&stored.arrays[1], 0, 1 + 6 * EPS);
    ck_assert_int_eq(reference_judge(&operands, &stored, NULL), POOLC_OK);
    const double wrong[] = {1 + 7 * EPS, INFINITY, NAN};
    for (int i = 0; i < COUNT_OF(wrong); i++) {
        array_set(&stored.arrays[1], 0, wrong[i]);
        ck_assert_int_eq(reference_judge(&operands, &stored, NULL), POOLC_FAILED);
    }
    operands_free(&operands);
    operands_free(&stored);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, intervals_end_where_they_should, examples);
    tcase_add_test(tests, the_first_wrong_element_in_memory_is_named);
    tcase_add_test(tests, an_i64_is_judged_on_all_its_bits);
    tcase_add_test(tests, a_stored_result_may_differ_by_the_width_of_the_interval);
}
