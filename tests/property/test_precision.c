/* Results whose exact value has a closed form, held to much less than their tolerance. */
#include "problem/operands.h"
#include "runtime/kernel.h"
#include "tests/property/open_twin.h"

#include <math.h>
#include <stdio.h>

static struct poolc_runtime *runtime;

/* Zeroed operands of one sample. */
static struct operands operands_of(const char *key)
{
    struct poolc_error error;
    runtime = runtime ? runtime : poolc_open(NULL, NULL);
    const struct poolc_kernel *kernel = poolc_find_key(runtime, key, &error);
    ck_assert_msg(kernel, "%s", error.message);
    struct operands operands;
    ck_assert_int_eq(operands_create(&operands, &kernel->problem, 1, NULL), POOLC_OK);
    return operands;
}

static void run(const struct operands *operands)
{
    run_spec_or_open_twin(runtime, operands, false);
}

static void fill(const struct array *array, double value)
{
    for (int64_t i = 0; i < array->count; i++)
        array_set(array, i, value);
}

static void assert_near(const char *key, double got, double right, double relative_error)
{
    ck_assert_msg(got == right || fabs(got / right - 1) <= relative_error, "%s: got %.17g for %.17g", key,
                  got, right);
}

static const struct {
    const char *key;
    double terms; /* what the middle output is, over the value of all inputs */
} flat_sums[] = {
    {"avg f32 nhwc channels=3 size=8,8 kernel=global", 1},
    {"avg f32 nhwc channels=3 size=2160,3840 kernel=global", 1},
    {"avg f32 nchw channels=1 size=4000,6000 kernel=global", 1},
    {"avg f32 nhwc channels=8 size=900,900 kernel=800 stride=50", 1},
    {"avg f32 ncdhw channels=1 size=130,130,130 adaptive=3", 1},
    {"avg f64 nwc channels=2 size=4000000 kernel=global", 1},
    {"lp f32 nhwc channels=2 size=2100,2100 kernel=global", 2100},
    {"avg backward f32 nwc channels=4 size=20000 kernel=10000 stride=1", 1},
    {"avg backward f32 ncw channels=1 size=1 adaptive=1000000", 1000000},
};

START_TEST(flat_data_keeps_its_value)
{
    const char *key = flat_sums[_i].key;
    struct operands operands = operands_of(key);
    const struct array *result = &operands.arrays[1];
    const double values[] = {0.7, 1, 255, 0.7}; /* the last goes to an open kernel */
    for (int i = 0; i < COUNT_OF(values); i++) {
        fill(&operands.arrays[0], values[i]);
        run_spec_or_open_twin(runtime, &operands, i == COUNT_OF(values) - 1);
        assert_near(key, array_get(result, result->count / 2),
                    array_get(&operands.arrays[0], 0) * flat_sums[_i].terms,
                    result->dtype == POOLC_F64 ? 4e-15 : 2e-6);
    }
    operands_free(&operands);
}
END_TEST

/* Every window holds the middle of the plane. Planes of both sizes have several bands. */
static const char *const peaks[] = {
    "max backward f32 nchw channels=2 size=201,201 kernel=201 stride=1 pad=100 indices=i64",
    "max backward f64 nwc channels=3 size=30001 kernel=30001 stride=1 pad=15000 indices=i32",
    "max backward f16 nchw channels=1 size=71,71 kernel=71 stride=1 pad=35 indices=i32",
};

START_TEST(a_peak_gets_the_gradient_of_every_window)
{
    struct operands operands = operands_of(peaks[_i]);
    const struct array *dx = &operands.arrays[2];
    int64_t windows = problem_plane(operands.problem, true), middle = windows / 2;
    fill(&operands.arrays[0], 0.7);
    fill(&operands.arrays[1], (double)middle);
    run(&operands);
    double right = dtype_round(dx->dtype, array_get(&operands.arrays[0], 0) * (double)windows);
    assert_near(peaks[_i], array_get(dx, operands_place(&operands, 2, 0, middle)), right,
                dx->dtype == POOLC_F64 ? 4e-15 : 2e-6);
    operands_free(&operands);
}
END_TEST

/* In the last four, the norm itself overflows or is subnormal. */
static const struct {
    const char *dtype;
    double p, tap;
} norms[] = {
    {"f32", 2, 1e-23},  {"f32", 2, 1e20},  {"f32", 8, 1e-6},   {"f32", 16, 1e-3},  {"f32", 16, 300},
    {"f32", 2.5, 1e30}, {"f32", 100, -3},  {"f64", 2, 1e-200}, {"f64", 20, 1e30},  {"f32", 0.9, 1e37},
    {"f32", 2, 3e38},   {"f32", 3, -3e38}, {"f32", 2, 1e-45},  {"f64", 3, 1e-323},
};

START_TEST(powers_may_leave_the_range)
{
    double p = norms[_i].p;
    for (int backward = 0; backward <= 1; backward++) {
        char key[POOLC_KEY_SIZE];
        snprintf(key, sizeof key, "lp %s%s ncw channels=1 size=4 kernel=4 p=%g", backward ? "backward " : "",
                 norms[_i].dtype, p);
        struct operands operands = operands_of(key);
        const struct array *x = &operands.arrays[backward], *result = &operands.arrays[backward + 1];
        fill(&operands.arrays[0], 1);
        fill(x, norms[_i].tap);
        run(&operands);
        double tap = array_get(x, 0);
        double right = backward ? copysign(pow(4, 1 / p - 1), tap) : fabs(tap) * pow(4, 1 / p);
        assert_near(key, array_get(result, 0), dtype_round(x->dtype, right),
                    x->dtype == POOLC_F64 ? 1e-13 : 5e-5);
        operands_free(&operands);
    }
}
END_TEST

START_TEST(a_clamp_does_not_hide_an_overflow)
{
    const char *key = "avg f32 nwc channels=1 size=200 kernel=global clamp=0:6";
    struct operands operands = operands_of(key);
    fill(&operands.arrays[0], -1e37);
    for (int64_t i = 0; i < 100; i++)
        array_set(&operands.arrays[0], i, i < 2 ? 3e38 : 0);
    run(&operands);
    ck_assert_double_eq(array_get(&operands.arrays[1], 0), 0);
    operands_free(&operands);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, flat_data_keeps_its_value, flat_sums);
    add_table_test(tests, a_peak_gets_the_gradient_of_every_window, peaks);
    add_table_test(tests, powers_may_leave_the_range, norms);
    tcase_add_test(tests, a_clamp_does_not_hide_an_overflow);
}
