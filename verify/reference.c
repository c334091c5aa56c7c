/* Sums are kept in long double, whose range and precision leave the reference's own error far below any
 * tolerance. */
#include "verify/reference.h"

#include "verify/window.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* The type that a kernel accumulates in. */
struct accumulator {
    long double eps, tiny, highest;
};

struct sum {
    long double value;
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
    double *x;
    long double *powers; /* of x, for lp */
    struct sum *sums;    /* per element of dx */
    expectation_visitor *visit;
    void *context;
};

static void add_term(struct sum *sum, long double term, long double input)
{
    sum->value += term;
    sum->magnitude += fabsl(term);
    sum->load += isfinite(input) ? fabsl(input) : 0;
    sum->terms++;
}

/* Within rounding of the limit, whether a sum overflows depends on its order. */
static bool overflows(const struct plane *plane, const struct sum *sum)
{
    return sum->load * (1 + (sum->terms - 1) * plane->accumulator.eps) > plane->accumulator.highest;
}

static double stored_value(const struct problem *problem, long double exact)
{
    double value = dtype_is_float(problem->dtype)
                       ? dtype_round(problem->dtype, (double)exact)
                       : fmin(fmax((double)(rintl(exact) + problem->y_zero), dtype_lowest(problem->dtype)),
                              dtype_highest(problem->dtype));
    if (value < problem->clamp_low)
        return problem->clamp_low;
    return value > problem->clamp_high ? problem->clamp_high : value;
}

static struct expectation around(const struct plane *plane, long double exact, long double tolerance,
                                 bool unspecified)
{
    const struct problem *problem = plane->problem;
    double value = stored_value(problem, exact);
    if (!isfinite(exact) || tolerance == 0)
        return (struct expectation){value, value, value, unspecified};
    return (struct expectation){value, stored_value(problem, exact - tolerance),
                                stored_value(problem, exact + tolerance), unspecified};
}

static void report(const struct plane *plane, int tensor, int64_t offset, struct expectation expected)
{
    plane->visit(plane->context, tensor, operands_place(plane->operands, tensor, plane->number, offset),
                 &expected);
}

static double input_at(const struct plane *plane, int tensor, int64_t offset)
{
    return array_get(&plane->operands->arrays[tensor],
                     operands_place(plane->operands, tensor, plane->number, offset));
}

/* The first largest tap, or the last NaN. */
static struct tap find_winner(const struct plane *plane)
{
    const struct window *window = &plane->window;
    struct tap winner = window->taps[0];
    for (const struct tap *tap = window->taps; tap < window->taps + window->count; tap++)
        if (plane->x[tap->offset] > plane->x[winner.offset] || isnan(plane->x[tap->offset]))
            winner = *tap;
    return winner;
}

static long double average_tolerance(const struct plane *plane, const struct sum *sum)
{
    return (sum->terms + 4) * plane->accumulator.eps * sum->magnitude + sum->terms * plane->accumulator.tiny;
}

static struct expectation float_average(const struct plane *plane)
{
    const struct window *window = &plane->window;
    struct sum sum = {0};
    for (const struct tap *tap = window->taps; tap < window->taps + window->count; tap++)
        add_term(&sum, plane->x[tap->offset], plane->x[tap->offset]);
    sum.magnitude /= llabs(window->divisor);
    return around(plane, sum.value / window->divisor, average_tolerance(plane, &sum), overflows(plane, &sum));
}

static struct expectation quantised_average(const struct plane *plane)
{
    const struct problem *problem = plane->problem;
    const struct window *window = &plane->window;
    long double sum = 0;
    for (const struct tap *tap = window->taps; tap < window->taps + window->count; tap++)
        sum += plane->x[tap->offset];
    if (problem->rounding == POOLC_ROUND_TFLITE)
        return around(plane, roundl(sum / window->count) - problem->y_zero, 0, false);
    sum -= (long double)window->count * problem->x_zero;
    return around(plane, sum * problem->x_scale / ((long double)problem->y_scale * window->divisor),
                  1 / 256.0L, false);
}

/* The window's norm, unrounded, in `value`. */
static struct sum find_norm(const struct plane *plane)
{
    const struct window *window = &plane->window;
    struct sum sum = {0};
    bool nonzero = false;
    for (const struct tap *tap = window->taps; tap < window->taps + window->count; tap++) {
        long double power = plane->powers[tap->offset];
        add_term(&sum, power, power);
        nonzero |= plane->x[tap->offset] != 0;
        sum.unspecified |= isinf(power) && isfinite(plane->x[tap->offset]);
    }
    sum.unspecified |= overflows(plane, &sum) || (nonzero && sum.value < plane->accumulator.tiny);
    sum.value = powl(sum.value, 1.0L / plane->problem->p);
    return sum;
}

/* A power multiplies a relative error by its exponent. */
static long double power_error(const struct plane *plane, int64_t steps)
{
    return (steps + 256) * fmax(plane->problem->p, 1 / plane->problem->p) * plane->accumulator.eps;
}

static void forward_window(const struct plane *plane, int64_t output)
{
    const struct problem *problem = plane->problem;
    if (problem->op == POOLC_AVG) {
        report(plane, 1, output,
               dtype_is_float(problem->dtype) ? float_average(plane) : quantised_average(plane));
    } else if (problem->op == POOLC_LP) {
        struct sum norm = find_norm(plane);
        report(plane, 1, output,
               around(plane, norm.value, power_error(plane, norm.terms) * norm.value, norm.unspecified));
    } else {
        struct tap winner = find_winner(plane);
        report(plane, 1, output, around(plane, plane->x[winner.offset], 0, false));
        double index = (double)(problem->indices == POOLC_INDICES_TAP ? winner.place : winner.offset);
        if (problem->indices)
            report(plane, 2, output, (struct expectation){index, index, index, false});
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

static void spread_norm_gradient(const struct plane *plane, double dy)
{
    const struct window *window = &plane->window;
    struct sum norm = find_norm(plane);
    bool unspecified = norm.unspecified || !isfinite(dy) || !(norm.value <= plane->accumulator.highest);
    for (const struct tap *tap = window->taps; tap < window->taps + window->count; tap++) {
        double x = plane->x[tap->offset];
        /* (|x| / y)^(p - 1), from the powers at hand: their sum is y^p. */
        long double slope = x == 0 ? 0 : plane->powers[tap->offset] / norm.magnitude * (norm.value / x);
        add_term(&plane->sums[tap->offset], dy * slope, dy);
        plane->sums[tap->offset].unspecified |= unspecified;
    }
}

static void backward_window(const struct plane *plane, int64_t output)
{
    const struct problem *problem = plane->problem;
    const struct window *window = &plane->window;
    double dy = input_at(plane, 0, output);
    if (problem->op == POOLC_AVG) {
        for (const struct tap *tap = window->taps; tap < window->taps + window->count; tap++)
            add_term(&plane->sums[tap->offset], (long double)dy / window->divisor, dy);
    } else if (problem->op == POOLC_LP) {
        spread_norm_gradient(plane, dy);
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
    if (plane->problem->op == POOLC_MAX)
        return (sum->terms - 1) * plane->accumulator.eps * sum->magnitude;
    return power_error(plane, sum->terms + plane->most_taps) * sum->magnitude +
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
        if (plane->problem->op == POOLC_LP)
            plane->powers[i] = powl(fabs(plane->x[i]), plane->problem->p);
    }
}

static void pool_plane(struct plane *plane)
{
    bool forward = plane->problem->pass == POOLC_FORWARD;
    load_x(plane);
    for (int64_t output = 0, outputs = problem_plane(plane->problem, true); output < outputs; output++) {
        window_find(plane->problem, output, &plane->window);
        (forward ? forward_window : backward_window)(plane, output);
    }
    for (int64_t i = 0; !forward && i < plane->size; i++) {
        struct sum *sum = &plane->sums[i];
        /* Below p = 1 a slope has no bound, so terms can overflow where no dy does. */
        sum->unspecified |= plane->problem->p < 1 && sum->magnitude > plane->accumulator.highest;
        report(plane, plane->operands->signature.inputs, i,
               around(plane, sum->value, gradient_tolerance(plane, sum),
                      sum->unspecified || overflows(plane, sum)));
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
    array_set(&operands->arrays[tensor], place, expected->value);
}

enum poolc_status reference_run(struct operands *operands, struct poolc_error *error)
{
    return reference_visit(operands, write_value, operands, error);
}
