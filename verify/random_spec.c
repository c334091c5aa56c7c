/* Each draw stands in its own statement, since C leaves the order of arguments and initialisers open. */
#include "verify/random_spec.h"

#include "problem/operands.h"
#include "verify/random.h"
#include "verify/window.h"

#include <math.h>
#include <sys/param.h>

enum { MOST_ELEMENTS = 40000, MOST_TAP_VISITS = 600000 };

static int32_t between(struct random *random, int64_t low, int64_t high)
{
    return (int32_t)random_between(random, low, high);
}

/* A count just below, at or just above a whole number of vectors. */
static int32_t near_lanes(struct random *random)
{
    static const int32_t multiples[] = {4, 8, 8, 16, 16, 16, 24, 32, 32, 48, 64, 64, 96, 128};
    static const int32_t nudges[] = {-2, -1, -1, 0, 0, 0, 0, 1, 1, 2, 3};
    int32_t multiple = random_pick(random, multiples);
    return multiple + random_pick(random, nudges);
}

static int32_t draw_extent(struct random *random, bool innermost)
{
    static const int32_t in_models[] = {7, 13, 14, 19, 20, 27, 28, 35, 55, 56, 112};
    if (!innermost)
        return between(random, 1, random_percent(random, 70) ? 10 : 30);
    int kind = between(random, 0, 9);
    return kind < 4 ? near_lanes(random) : kind < 7 ? random_pick(random, in_models) : between(random, 1, 24);
}

static void draw_input(struct random *random, struct poolc_spec *spec)
{
    static const int32_t ranks[] = {1, 2, 2, 2, 2, 3}, few[] = {1, 2, 3, 3, 3, 4, 5, 6, 7, 10, 12};
    spec->rank = random_pick(random, ranks);
    spec->layout = between(random, POOLC_CHANNELS_FIRST, POOLC_CHANNELS_LAST);
    bool last = spec->layout == POOLC_CHANNELS_LAST, many = random_percent(random, last ? 60 : 30);
    spec->channels = many ? near_lanes(random) : random_pick(random, few);
    for (int i = 0; i < spec->rank; i++)
        spec->size[i] = draw_extent(random, i == spec->rank - 1 && (!many || random_percent(random, 30)));
    if (spec->rank == 1 && random_percent(random, 40))
        spec->size[0] = between(random, 100, 3000);
    if (spec->rank == 2 && random_percent(random, 25))
        spec->size[0] = spec->size[1];
    if (spec->rank == 2 && !many && random_percent(random, 8))
        spec->size[between(random, 0, 1)] = between(random, 130, 700);
}

static void draw_pad_mode(struct random *random, struct poolc_spec *spec)
{
    spec->ceil_mode = random_percent(random, 25);
    if (random_percent(random, 85))
        return;
    spec->pad_mode = between(random, POOLC_PAD_SAME_UPPER, POOLC_PAD_VALID);
    for (int i = 0; i < spec->rank; i++)
        spec->pad_before[i] = spec->pad_after[i] = 0;
}

static void draw_usual_window(struct random *random, struct poolc_spec *spec)
{
    static const int32_t kernels[] = {2, 2, 2, 3, 3, 3, 3, 4, 5, 5}, strides[] = {0, 0, 1, 1, 1, 2, 2, 2, 3};
    int32_t kernel = random_pick(random, kernels);
    int32_t stride = random_pick(random, strides);
    int32_t pad = random_percent(random, 50) ? (kernel - 1) / 2 : 0;
    for (int i = 0; i < spec->rank; i++) {
        bool flat = spec->rank > 1 && random_percent(random, 8);
        spec->kernel[i] = flat ? 1 : kernel;
        spec->stride[i] = flat ? 1 : stride;
        spec->pad_before[i] = spec->pad_after[i] = flat ? 0 : pad;
    }
}

static void draw_large_window(struct random *random, struct poolc_spec *spec)
{
    int32_t kernel = between(random, 6, spec->rank == 1 ? MAX(7, spec->size[0] / 3) : 19);
    int32_t stride = random_percent(random, 60) ? 1 : between(random, 0, kernel);
    bool padded = random_percent(random, 65);
    for (int i = 0; i < spec->rank; i++) {
        spec->kernel[i] = i < spec->rank - 2 ? between(random, 1, 3) : kernel;
        spec->stride[i] = stride;
        spec->pad_before[i] = spec->pad_after[i] = padded ? spec->kernel[i] / 2 : 0;
    }
}

static void draw_odd_window(struct random *random, struct poolc_spec *spec)
{
    for (int i = 0; i < spec->rank; i++) {
        spec->kernel[i] = between(random, 1, 7);
        spec->stride[i] = between(random, 0, random_percent(random, 80) ? 4 : 20);
        spec->dilation[i] = between(random, 0, random_percent(random, 90) ? 3 : 12);
        int32_t most_pad = random_percent(random, 70) ? (spec->kernel[i] - 1) * MAX(spec->dilation[i], 1) : 0;
        spec->pad_before[i] = between(random, 0, most_pad);
        spec->pad_after[i] = between(random, 0, most_pad);
        if (random_percent(random, 2))
            spec->stride[i] = INT32_MAX;
    }
}

static void draw_window(struct random *random, struct poolc_spec *spec)
{
    int kind = between(random, 0, 99);
    if (kind < 10) {
        spec->global = true;
    } else if (kind < 22) {
        for (int i = 0; i < spec->rank; i++)
            spec->adaptive[i] =
                between(random, 1, random_percent(random, 60) ? 7 : spec->size[i] * 3 / 2 + 2);
    } else {
        (kind < 65 ? draw_usual_window : kind < 77 ? draw_large_window : draw_odd_window)(random, spec);
        draw_pad_mode(random, spec);
    }
}

static int32_t draw_stored_value(struct random *random, enum poolc_dtype dtype)
{
    return between(random, MAX(dtype_least(dtype), INT32_MIN), MIN(dtype_most(dtype), INT32_MAX));
}

static double draw_scale(struct random *random)
{
    int most = random_percent(random, 90) ? 2 : 39;
    int exponent = between(random, -most, most);
    return ldexp(random_percent(random, 30) ? 1 : 1 + random_fraction(random), exponent);
}

static void draw_quant(struct random *random, struct poolc_spec *spec)
{
    if (random_percent(random, 30))
        return;
    spec->x_scale = spec->y_scale = draw_scale(random);
    spec->x_zero = spec->y_zero = draw_stored_value(random, spec->dtype);
    if (random_percent(random, 35)) {
        spec->rounding = POOLC_ROUND_TFLITE;
        spec->exclude_pad = true;
        spec->divisor = 0;
    } else if (random_percent(random, 75)) {
        spec->y_scale = draw_scale(random);
        spec->y_zero = draw_stored_value(random, spec->dtype);
    }
}

static void draw_reduction(struct random *random, struct poolc_spec *spec)
{
    static const double powers[] = {0,   0, 1,   1,  2,  3,   4,        0.5,      1.5,     2.5,
                                    0.3, 7, 0.8, 16, 50, 1.1, INFINITY, INFINITY, INFINITY};
    static const int32_t divisors[] = {1, 2, 3, 7, 9, 16, 1000, -1, -4, INT32_MAX};
    if (spec->op == POOLC_LP) {
        spec->p = random_pick(random, powers);
        spec->mean = isfinite(spec->p) && random_percent(random, 45);
    }
    if (spec->nan_skip || (spec->op == POOLC_LP && !spec->mean))
        return;
    if (!op_has_winner(spec->op)) {
        spec->exclude_pad = random_percent(random, 40);
        spec->divisor = random_percent(random, 12) ? random_pick(random, divisors) : 0;
        if (!dtype_is_float(spec->dtype))
            draw_quant(random, spec);
    } else if (spec->pass == POOLC_UNPOOL || random_percent(random, spec->pass == POOLC_FORWARD ? 35 : 65)) {
        spec->indices = between(random, POOLC_INDICES_I64, POOLC_INDICES_TAP);
    }
}

/* Only with a border may a pad be wider than the window, or than the input. */
static void draw_border(struct random *random, struct poolc_spec *spec)
{
    spec->border = between(random, POOLC_BORDER_EDGE, POOLC_BORDER_WRAP);
    if (spec->pad_mode != POOLC_PAD_EXPLICIT || random_percent(random, 60))
        return;
    for (int i = 0; i < spec->rank; i++) {
        int32_t most_pad = random_percent(random, 75) ? spec->kernel[i] + 1 : 3 * spec->size[i];
        spec->pad_before[i] = between(random, 0, most_pad);
        spec->pad_after[i] = between(random, 0, most_pad);
    }
}

static void draw_forward_keys(struct random *random, struct poolc_spec *spec)
{
    if (random_percent(random, 15)) {
        bool real = dtype_is_float(spec->dtype);
        double a = real ? between(random, -10, 0) * 0.3 : draw_stored_value(random, spec->dtype);
        double b = real ? between(random, 0, 10) * 0.3 : draw_stored_value(random, spec->dtype);
        spec->has_clamp_low = random_percent(random, 80);
        spec->has_clamp_high = random_percent(random, 60);
        spec->clamp_low = spec->has_clamp_low ? MIN(a, b) : 0;
        spec->clamp_high = spec->has_clamp_high ? MAX(a, b) : 0;
    }
    if (spec->dtype == POOLC_I64 && random_percent(random, 70)) {
        /* The bounds keep their order, and now need more bits than a double has. */
        spec->clamp_low_i64 = (int64_t)spec->clamp_low * UINT32_MAX / 3;
        spec->clamp_high_i64 = (int64_t)spec->clamp_high * UINT32_MAX / 3;
    }
    if (spec->kernel[0] && !spec->indices && random_percent(random, 35))
        draw_border(random, spec);
    if (random_percent(random, 10))
        spec->x_channels = spec->channels + between(random, 0, 17);
    if (random_percent(random, 10))
        spec->y_channels = spec->channels + between(random, 0, 17);
}

/* Drawn once, so that the retries for a valid shape do not favour one operation. */
static struct poolc_spec draw_operation(struct random *random)
{
    static const int32_t ops[] = {POOLC_MAX, POOLC_MAX, POOLC_MAX, POOLC_MIN, POOLC_MIN, POOLC_AVG,
                                  POOLC_AVG, POOLC_AVG, POOLC_AVG, POOLC_LP,  POOLC_LP};
    /* Those that more operations take come first. */
    static const int32_t other_dtypes[] = {POOLC_F64, POOLC_F16, POOLC_BF16, POOLC_I8, POOLC_U8,
                                           POOLC_I16, POOLC_U16, POOLC_I32,  POOLC_I64};
    enum { FLOATS = 3, AVERAGED = 7, ALL = sizeof other_dtypes / sizeof *other_dtypes };
    struct poolc_spec spec = {.struct_size = sizeof spec};
    spec.op = random_pick(random, ops);
    if (random_percent(random, 35))
        spec.pass = op_has_winner(spec.op) && random_percent(random, 30) ? POOLC_UNPOOL : POOLC_BACKWARD;
    int choices = spec.op == POOLC_LP || spec.pass == POOLC_BACKWARD ? FLOATS
                  : spec.op == POOLC_AVG                             ? AVERAGED
                                                                     : ALL;
    if (random_percent(random, 70))
        spec.dtype = other_dtypes[between(random, 0, choices - 1)];
    bool may_skip = spec.op != POOLC_LP && spec.pass == POOLC_FORWARD && dtype_is_float(spec.dtype);
    spec.nan_skip = may_skip && random_percent(random, 22);
    spec.nan_unspecified = !spec.nan_skip && random_percent(random, 12);
    return spec;
}

static bool is_valid_and_small(const struct poolc_spec *spec, int64_t batch)
{
    struct problem problem;
    if (problem_from_spec(spec, &problem, NULL) != POOLC_OK)
        return false;
    int64_t planes = batch * problem.channels, outputs = planes * problem_plane(&problem, true);
    return planes * problem_plane(&problem, false) <= MOST_ELEMENTS && outputs <= MOST_ELEMENTS &&
           outputs * window_most_taps(&problem) <= MOST_TAP_VISITS;
}

struct poolc_spec random_spec(uint64_t seed, int64_t number, int64_t *batch)
{
    struct random random = random_stream(seed, number);
    const struct poolc_spec operation = draw_operation(&random);
    for (;;) {
        struct poolc_spec spec = operation;
        *batch = random_percent(&random, 55) ? 1 : between(&random, 2, 3);
        draw_input(&random, &spec);
        draw_window(&random, &spec);
        draw_reduction(&random, &spec);
        if (spec.pass == POOLC_FORWARD)
            draw_forward_keys(&random, &spec);
        if (is_valid_and_small(&spec, *batch))
            return spec;
    }
}
