/* Sums are compensated and kept in long double, which leaves the reference's own error far below any
 * tolerance, however long they are. */
#include "verify/reference.h"

#include "verify/window.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

/* No tolerance grows beyond that of a sum of this many terms. */
enum { COUNTED_TERMS = 128 };

/* The type that a kernel accumulates in. */
struct accumulator {
    long double eps, tiny, highest;
};

struct sum {
    long double value;
    long double lost;      /* by the rounding of `value`, and still to be added */
    long double magnitude; /* of the terms */
    long double load;      /* of the finite inputs behind them, which the accumulator must be able to hold */
    int64_t terms;
    bool unspecified;
};

struct plane {
    const struct operands *operands;
    const struct problem *problem;
    struct accumulator accumulator;
    int64_t number, size, most_taps;
    struct window window;
    long double *x;
    long double *powers; /* of x, for lp */
    struct sum *sums;    /* per element of dx */
    expectation_visitor *visit;
    void *context;
};

static void add_term(struct sum *sum, long double term, long double input)
{
    long double total = sum->value + (term + sum->lost);
    sum->lost = isfinite(total) ? (term + sum->lost) - (total - sum->value) : 0;
    sum->value = total;
    sum->magnitude += fabsl(term);
    sum->load += isfinite(input) ? fabsl(input) : 0;
    sum->terms++;
}

static int64_t counted(int64_t terms)
{
    return MIN(terms, COUNTED_TERMS);
}

/* Within rounding of the limit, whether a sum overflows depends on its order. */
static bool overflows(const struct plane *plane, const struct sum *sum)
{
    return sum->load * (1 + (counted(sum->terms) - 1) * plane->accumulator.eps) > plane->accumulator.highest;
}

static long double stored_value(const struct problem *problem, long double exact)
{
    if (!dtype_is_float(problem->dtype))
        return fminl(fmaxl(rintl(exact) + problem->y_zero, problem->least), problem->most);
    double value = dtype_round(problem->dtype, (double)exact);
    if (value < problem->clamp_low)
        return problem->clamp_low;
    return value > problem->clamp_high ? problem->clamp_high : value;
}

static struct expectation exactly(long double value)
{
    return (struct expectation){.value = value, .low = value, .high = value};
}

static struct expectation around(const struct plane *plane, long double exact, long double tolerance)
{
    struct expectation expected = exactly(stored_value(plane->problem, exact));
    if (isfinite(exact) && tolerance > 0) {
        expected.low = stored_value(plane->problem, exact - tolerance);
        expected.high = stored_value(plane->problem, exact + tolerance);
    }
    return expected;
}

static void report(const struct plane *plane, int tensor, int64_t offset, struct expectation expected)
{
    plane->visit(plane->context, tensor, operands_place(plane->operands, tensor, plane->number, offset),
                 &expected);
}

static long double input_at(const struct plane *plane, int tensor, int64_t offset)
{
    return array_get_exact(&plane->operands->arrays[tensor],
                           operands_place(plane->operands, tensor, plane->number, offset));
}

static bool sums_powers(const struct problem *problem)
{
    return problem->op == POOLC_LP && isfinite(problem->p);
}

/* What the winner has the most of. */
static long double merit(const struct plane *plane, const struct tap *tap)
{
    long double x = plane->x[tap->offset];
    return plane->problem->op == POOLC_LP ? fabsl(x) : plane->problem->op == POOLC_MIN ? -x : x;
}

/* The first tap of the most merit, or the last NaN. */
static struct tap find_winner(const struct plane *plane)
{
    const struct window *window = &plane->window;
    const struct tap *winner = window->taps;
    for (const struct tap *tap = window->taps; tap < window->taps + window->count; tap++)
        if (merit(plane, tap) > merit(plane, winner) || isnan(merit(plane, tap)))
            winner = tap;
    return *winner;
}

static long double average_tolerance(const struct plane *plane, const struct sum *sum)
{
    return (counted(sum->terms) + 4) * plane->accumulator.eps * sum->magnitude +
           sum->terms * plane->accumulator.tiny;
}

static struct expectation float_average(const struct plane *plane)
{
    const struct window *window = &plane->window;
    struct sum sum = {0};
    for (const struct tap *tap = window->taps; tap < window->taps + window->count; tap++)
        add_term(&sum, plane->x[tap->offset], plane->x[tap->offset]);
    sum.magnitude /= llabs(window->divisor);
    struct expectation expected = around(plane, sum.value / window->divisor, average_tolerance(plane, &sum));
    expected.may_overflow = overflows(plane, &sum);
    return expected;
}

static struct expectation quantised_average(const struct plane *plane)
{
    const struct problem *problem = plane->problem;
    const struct window *window = &plane->window;
    long double sum = 0;
    for (const struct tap *tap = window->taps; tap < window->taps + window->count; tap++)
        sum += plane->x[tap->offset];
    if (problem->rounding == POOLC_ROUND_TFLITE)
        return around(plane, roundl(sum / window->count) - problem->y_zero, 0);
    sum -= (long double)window->count * problem->x_zero;
    return around(plane, sum * problem->x_scale / ((long double)problem->y_scale * window->divisor),
                  1 / 256.0L);
}

struct norm {
    long double value;  /* unrounded */
    long double scale;  /* that taps are divided by */
    long double powers; /* the sum of those of the scaled taps */
};

static long double scaled_power(const struct plane *plane, const struct tap *tap, long double scale)
{
    if (scale == 1)
        return plane->powers[tap->offset];
    return powl(fabsl(plane->x[tap->offset]) / scale, plane->problem->p);
}

static struct norm find_norm(const struct plane *plane)
{
    const struct window *window = &plane->window;
    const struct tap *largest = window->taps;
    for (const struct tap *tap = window->taps; tap < window->taps + window->count; tap++)
        if (fabsl(plane->x[tap->offset]) > fabsl(plane->x[largest->offset]))
            largest = tap;

    /* The powers at hand save much time, but a large p takes them out of even the range of long double. */
    long double scale = fabsl(plane->x[largest->offset]);
    if (scale == 0 || !isfinite(scale) || fabsl(logbl(plane->powers[largest->offset])) < LDBL_MAX_EXP / 4.0)
        scale = 1;
    struct sum sum = {0};
    for (const struct tap *tap = window->taps; tap < window->taps + window->count; tap++)
        add_term(&sum, scaled_power(plane, tap, scale), 0);
    long double mean = plane->problem->divides ? sum.value / window->divisor : sum.value;
    return (struct norm){scale * powl(mean, 1.0L / plane->problem->p), scale, sum.value};
}

/* A power multiplies a relative error by its exponent. The 256 roundings allow for computing the powers. */
static long double power_error(const struct plane *plane, int64_t steps)
{
    return (counted(steps) + 256) * fmax(plane->problem->p, 1 / plane->problem->p) * plane->accumulator.eps;
}

static void skip_nans(struct window *window, const long double *x)
{
    int64_t kept = 0;
    for (int64_t i = 0; i < window->count; i++)
        if (!isnan(x[window->taps[i].offset]))
            window->taps[kept++] = window->taps[i];
    window->count = window->divisor = kept;
}

static void forward_window(const struct plane *plane, int64_t output)
{
    const struct problem *problem = plane->problem;
    if (plane->window.count == 0) {
        report(plane, 1, output, exactly(NAN));
    } else if (problem->op == POOLC_AVG) {
        report(plane, 1, output,
               dtype_is_float(problem->dtype) ? float_average(plane) : quantised_average(plane));
    } else if (sums_powers(problem)) {
        long double norm = find_norm(plane).value;
        long double tolerance = power_error(plane, plane->window.count) * norm;
        if (norm > 0 && norm < plane->accumulator.tiny)
            tolerance += plane->accumulator.tiny;
        report(plane, 1, output, around(plane, norm, tolerance));
    } else {
        struct tap winner = find_winner(plane);
        long double x = plane->x[winner.offset];
        report(plane, 1, output, around(plane, problem->op == POOLC_LP ? fabsl(x) : x, 0));
        int64_t index = problem->indices == POOLC_INDICES_TAP ? winner.place : winner.offset;
        if (problem->indices)
            report(plane, 2, output, exactly(index));
    }
}

/* The element that the window's index points to, or NULL if the index is to be ignored. */
static struct sum *follow_index(const struct plane *plane, int64_t output)
{
    const struct operands *operands = plane->operands;
    const struct window *window = &plane->window;
    int64_t index =
        array_get_integer(&operands->arrays[1], operands_place(operands, 1, plane->number, output));
    bool by_place = plane->problem->indices == POOLC_INDICES_TAP;
    for (const struct tap *tap = window->taps; tap < window->taps + window->count; tap++)
        if (index == (by_place ? tap->place : tap->offset))
            return &plane->sums[tap->offset];
    if (!by_place && index >= 0 && index < plane->size)
        plane->sums[index].unspecified = true;
    return NULL;
}

static void spread_norm_gradient(const struct plane *plane, long double dy)
{
    const struct window *window = &plane->window;
    struct norm norm = find_norm(plane);
    /* Most implementations work from a rounded norm, and so cannot be held to more. */
    bool normal = norm.value >= plane->accumulator.tiny && norm.value <= plane->accumulator.highest;
    bool unspecified = !isfinite(dy) || !(normal || norm.value == 0);
    for (const struct tap *tap = window->taps; tap < window->taps + window->count; tap++) {
        long double x = plane->x[tap->offset];
        /* (|x| / y)^(p - 1), from the powers: their sum is y^p. A mean divides both by D. */
        long double slope =
            x == 0 ? 0 : scaled_power(plane, tap, norm.scale) / norm.powers * (norm.value / x);
        add_term(&plane->sums[tap->offset], dy * slope, dy * slope);
        plane->sums[tap->offset].unspecified |= unspecified;
    }
}

static void route_infinity_norm_gradient(const struct plane *plane, long double dy)
{
    const struct window *window = &plane->window;
    int64_t winner = find_winner(plane).offset;
    long double x = plane->x[winner];
    add_term(&plane->sums[winner], x == 0 ? 0 : x < 0 ? -dy : dy, dy);
    for (const struct tap *tap = window->taps; tap < window->taps + window->count; tap++)
        plane->sums[tap->offset].unspecified |= !isfinite(dy) || !isfinite(x);
}

static void backward_window(const struct plane *plane, int64_t output)
{
    const struct problem *problem = plane->problem;
    const struct window *window = &plane->window;
    long double dy = input_at(plane, 0, output);
    if (problem->op == POOLC_AVG) {
        for (const struct tap *tap = window->taps; tap < window->taps + window->count; tap++)
            add_term(&plane->sums[tap->offset], dy / window->divisor, dy);
    } else if (problem->op == POOLC_LP) {
        (sums_powers(problem) ? spread_norm_gradient : route_infinity_norm_gradient)(plane, dy);
    } else {
        struct sum *sum =
            problem->indices ? follow_index(plane, output) : &plane->sums[find_winner(plane).offset];
        if (sum && problem->pass == POOLC_UNPOOL)
            sum->value = dy;
        else if (sum)
            add_term(sum, dy, dy);
    }
}

static long double gradient_tolerance(const struct plane *plane, const struct sum *sum)
{
    if (sum->terms == 0)
        return 0;
    if (plane->problem->op == POOLC_AVG)
        return average_tolerance(plane, sum);
    if (!sums_powers(plane->problem))
        return (counted(sum->terms) - 1) * plane->accumulator.eps * sum->magnitude;
    return 2 * power_error(plane, sum->terms + plane->most_taps) * sum->magnitude +
           sum->terms * plane->accumulator.tiny;
}

static void load_x(const struct plane *plane)
{
    const struct signature *signature = &plane->operands->signature;
    int tensor = signature->inputs - 1;
    if (signature->tensors[tensor].pooled)
        return;
    for (int64_t i = 0; i < plane->size; i++) {
        plane->x[i] = input_at(plane, tensor, i);
        if (sums_powers(plane->problem))
            plane->powers[i] = powl(fabsl(plane->x[i]), plane->problem->p);
    }
}

static void pool_plane(struct plane *plane)
{
    bool forward = plane->problem->pass == POOLC_FORWARD;
    load_x(plane);
    for (int64_t output = 0, outputs = problem_plane(plane->problem, true); output < outputs; output++) {
        window_find(plane->problem, output, &plane->window);
        if (plane->problem->nan_skip)
            skip_nans(&plane->window, plane->x);
        (forward ? forward_window : backward_window)(plane, output);
    }
    for (int64_t i = 0; !forward && i < plane->size; i++) {
        struct sum *sum = &plane->sums[i];
        struct expectation expected = around(plane, sum->value, gradient_tolerance(plane, sum));
        expected.may_overflow = overflows(plane, sum);
        expected.unspecified = sum->unspecified;
        report(plane, plane->operands->signature.inputs, i, expected);
        *sum = (struct sum){0};
    }
}

enum poolc_status reference_visit(const struct operands *operands, expectation_visitor *visit, void *context,
                                  struct poolc_error *error)
{
    static const struct accumulator f32 = {FLT_EPSILON, FLT_MIN, FLT_MAX},
                                    f64 = {DBL_EPSILON, DBL_MIN, DBL_MAX};
    const struct problem *problem = operands->problem;
    int64_t size = problem_plane(problem, false);
    struct plane plane = {
        .operands = operands,
        .problem = problem,
        .accumulator = problem->dtype == POOLC_F64 ? f64 : f32,
        .size = size,
        .most_taps = window_most_taps(problem),
        .window = window_create(problem),
        .x = calloc(size, sizeof *plane.x),
        .powers = calloc(size, sizeof *plane.powers),
        .sums = calloc(size, sizeof *plane.sums),
        .visit = visit,
        .context = context,
    };
    bool ready = plane.window.taps && plane.x && plane.powers && plane.sums;
    for (; ready && plane.number < operands->batch * problem->channels; plane.number++)
        pool_plane(&plane);
    free(plane.window.taps);
    free(plane.x);
    free(plane.powers);
    free(plane.sums);
    return ready ? POOLC_OK : error_set(error, POOLC_NO_MEMORY, NULL, "out of memory for the reference");
}

static void write_value(void *context, int tensor, int64_t place, const struct expectation *expected)
{
    const struct operands *operands = context;
    const struct array *array = &operands->arrays[tensor];
    if (dtype_is_float(array->dtype))
        array_set(array, place, (double)expected->value);
    else
        array_set_integer(array, place, (int64_t)expected->value);
}

enum poolc_status reference_run(struct operands *operands, struct poolc_error *error)
{
    return reference_visit(operands, write_value, operands, error);
}
