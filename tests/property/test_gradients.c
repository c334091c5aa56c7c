/* Backward kernels against central differences of forward kernels, in f64. The reference takes no part, so
 * this also holds its formulas to account. */
#include "problem/operands.h"
#include "tests/harness.h"
#include "verify/random.h"
#include "verify/random_spec.h"

#include <math.h>

enum { SPECS = 48, PROBES = 24 };

static const double nudge = 1e-6;

/* The next random backward spec, in f64. */
static struct poolc_spec backward_spec(int seed, int64_t *batch)
{
    for (int number = 0;; number++) {
        struct poolc_spec spec = random_spec(seed, number, batch);
        spec.dtype = POOLC_F64;
        if (spec.pass == POOLC_BACKWARD && spec.op == seed % (POOLC_MIN + 1))
            return spec;
    }
}

static void run(struct poolc_runtime *runtime, const struct operands *operands)
{
    struct poolc_error error;
    struct poolc_spec spec = problem_to_spec(operands->problem);
    const struct poolc_kernel *kernel = poolc_find(runtime, &spec, &error);
    ck_assert_msg(kernel, "%s", error.message);
    void *tensors[] = {operands->arrays[0].data, operands->arrays[1].data, operands->arrays[2].data};
    ck_assert_int_eq(poolc_run(kernel, operands->batch, (const void *const *)tensors,
                               tensors + operands->signature.inputs, NULL, NULL),
                     POOLC_OK);
}

/* Distinct, and further from each other and from zero than a nudge, so that no kink is crossed. */
static void fill_apart(const struct array *array, struct random *random)
{
    double *values = array->data;
    for (int64_t i = 0; i < array->count; i++) {
        int64_t other = random_between(random, 0, i);
        values[i] = values[other];
        values[other] = (random_percent(random, 50) ? -1 : 1) * (0.5 + (double)i / (double)array->count);
    }
}

/* The derivative of sum(dy * y) by x[place]. Summing differences keeps untouched windows out of the error. */
static double slope_at(struct poolc_runtime *runtime, const struct operands *forward, const double *dy,
                       int64_t place, double *scale)
{
    double *x = forward->arrays[0].data, centre = x[place];
    const double *y = forward->arrays[1].data;
    struct operands below;
    ck_assert_int_eq(operands_create(&below, forward->problem, forward->batch, NULL), POOLC_OK);
    memcpy(below.arrays[0].data, x, array_bytes(&below.arrays[0]));
    array_set(&below.arrays[0], place, centre - nudge);
    run(runtime, &below);
    x[place] = centre + nudge;
    run(runtime, forward);
    x[place] = centre;

    double slope = 0;
    *scale = 0;
    for (int64_t i = 0; i < forward->arrays[1].count; i++) {
        double change = y[i] - array_get(&below.arrays[1], i);
        slope += dy[i] * change / (2 * nudge);
        *scale += change != 0 ? fabs(dy[i]) * (fabs(y[i]) + fabs(change) / nudge) : 0;
    }
    operands_free(&below);
    return slope;
}

START_TEST(gradients_match_finite_differences)
{
    int64_t batch;
    struct poolc_spec spec = backward_spec(_i, &batch);
    struct problem backward_problem, forward_problem;
    ck_assert_int_eq(problem_from_spec(&spec, &backward_problem, NULL), POOLC_OK);
    spec.pass = POOLC_FORWARD;
    ck_assert_int_eq(problem_from_spec(&spec, &forward_problem, NULL), POOLC_OK);
    struct operands forward, backward;
    ck_assert_int_eq(operands_create(&forward, &forward_problem, batch, NULL), POOLC_OK);
    ck_assert_int_eq(operands_create(&backward, &backward_problem, batch, NULL), POOLC_OK);
    struct poolc_runtime *runtime = poolc_open(NULL, NULL);

    struct random random = random_stream(_i, 0);
    fill_apart(&forward.arrays[0], &random);
    fill_apart(&backward.arrays[0], &random);
    run(runtime, &forward);
    if (backward.signature.inputs == 2)
        memcpy(backward.arrays[1].data, forward.arrays[spec.indices ? 2 : 0].data,
               array_bytes(&backward.arrays[1]));
    run(runtime, &backward);

    const double *dx = backward.arrays[backward.signature.inputs].data;
    int64_t count = forward.arrays[0].count;
    for (int probe = 0; probe < PROBES; probe++) {
        /* Most of a max's gradient is zero, so every other probe goes on to an element that is not. */
        int64_t place = random_between(&random, 0, count - 1);
        while (probe % 2 && dx[place] == 0 && place + 1 < count)
            place++;
        double scale, slope = slope_at(runtime, &forward, backward.arrays[0].data, place, &scale);
        ck_assert_msg(fabs(slope - dx[place]) <= 1e-7 * scale + 1e-9,
                      "dx[%lld] is %.12g, but the slope is %.12g", (long long)place, dx[place], slope);
    }
    poolc_close(runtime);
    operands_free(&forward);
    operands_free(&backward);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, gradients_match_finite_differences, 0, SPECS);
}
