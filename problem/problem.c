/* From a spec to its problem, refusing what breaks a rule, and back. */
#include "problem/problem.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "problem/axis.h"

enum { MAX_TAP_INDICES = 256 };

typedef enum poolc_status spec_check(const struct poolc_spec *spec, struct poolc_error *error);

static enum poolc_status check_enums(const struct poolc_spec *spec, struct poolc_error *error)
{
    const struct {
        const char *key;
        int32_t value, last;
    } enums[] = {
        {"op", spec->op, POOLC_LP},
        {"pass", spec->pass, POOLC_UNPOOL},
        {"dtype", spec->dtype, POOLC_U8},
        {"layout", spec->layout, POOLC_CHANNELS_LAST},
        {"pad", spec->pad_mode, POOLC_PAD_VALID},
        {"index_type", spec->indices, POOLC_INDICES_TAP},
        {"quant", spec->rounding, POOLC_ROUND_TFLITE},
    };
    for (size_t i = 0; i < sizeof enums / sizeof *enums; i++)
        if (enums[i].value < 0 || enums[i].value > enums[i].last)
            return error_refuse(error, enums[i].key, "is %d, which is not one of its values", enums[i].value);
    if (spec->reserved[0] || spec->reserved[1])
        return error_set(error, POOLC_BAD_ARGUMENT, NULL,
                         "the reserved bytes of the poolc_spec must be zero");
    return POOLC_OK;
}

static enum poolc_status check_input(const struct poolc_spec *spec, struct poolc_error *error)
{
    if (spec->rank < 1 || spec->rank > POOLC_MAX_RANK)
        return error_refuse(error, "input", "has %d spatial axes; it needs 1, 2 or 3", spec->rank);
    if (spec->channels < 1)
        return error_refuse(error, "input", "has %d channels; it needs at least 1", spec->channels);
    for (int i = 0; i < spec->rank; i++)
        if (spec->size[i] < 1)
            return error_refuse(error, "input", "has a size of %d; each must be at least 1", spec->size[i]);
    return POOLC_OK;
}

static bool is_given(const struct poolc_spec *spec, const int32_t values[POOLC_MAX_RANK])
{
    for (int i = 0; i < spec->rank; i++)
        if (values[i])
            return true;
    return false;
}

static bool has_pad_numbers(const struct poolc_spec *spec)
{
    return is_given(spec, spec->pad_before) || is_given(spec, spec->pad_after);
}

static bool has_quant(const struct poolc_spec *spec)
{
    return spec->x_scale != 0 || spec->y_scale != 0 || spec->x_zero || spec->y_zero || spec->rounding;
}

static enum poolc_status check_keys_apply(const struct poolc_spec *spec, struct poolc_error *error)
{
    bool is_max = spec->op == POOLC_MAX, is_avg = spec->op == POOLC_AVG;
    bool integers = !dtype_is_float(spec->dtype), forward = spec->pass == POOLC_FORWARD;
    bool adaptive = is_given(spec, spec->adaptive), sliding = !adaptive && !spec->global;
    const char *not_sliding = adaptive ? "cannot go with an adaptive size" : "cannot go with a global kernel";
    const struct {
        const char *key;
        bool given, applies;
        const char *complaint;
    } rules[] = {
        {"pass", spec->pass == POOLC_UNPOOL, is_max, "can be unpool only for max"},
        {"dtype", integers, spec->op != POOLC_LP, "must be a floating-point type for lp"},
        {"dtype", integers, spec->pass != POOLC_BACKWARD,
         "must be a floating-point type for a backward pass"},
        {"include_pad", spec->exclude_pad, is_avg, "applies only to avg"},
        {"divisor", spec->divisor != 0, is_avg, "applies only to avg"},
        {"p", spec->p != 0, spec->op == POOLC_LP, "applies only to lp"},
        {"indices", spec->indices != POOLC_NO_INDICES, is_max, "applies only to max"},
        {"quant", has_quant(spec), is_avg && integers, "applies only to avg on i8 and u8"},
        {"clamp", spec->has_clamp_low || spec->has_clamp_high, forward, "applies only to the forward pass"},
        {"x_channels", spec->x_channels != 0, forward, "applies only to the forward pass"},
        {"y_channels", spec->y_channels != 0, forward, "applies only to the forward pass"},
        {"kernel", spec->global, !adaptive, not_sliding},
        {"kernel", is_given(spec, spec->kernel), sliding, not_sliding},
        {"stride", is_given(spec, spec->stride), sliding, not_sliding},
        {"pad", has_pad_numbers(spec) || spec->pad_mode != POOLC_PAD_EXPLICIT, sliding, not_sliding},
        {"dilation", is_given(spec, spec->dilation), sliding, not_sliding},
        {"ceil_mode", spec->ceil_mode, sliding, not_sliding},
        {"pad", has_pad_numbers(spec), spec->pad_mode == POOLC_PAD_EXPLICIT, "has both numbers and a mode"},
        {"ceil_mode", spec->ceil_mode, spec->pad_mode != POOLC_PAD_VALID,
         "cannot go with valid padding, where other systems disagree on its meaning; give a pad of 0"},
        {"kernel", sliding, is_given(spec, spec->kernel), "is missing or 0; give a size of at least 1"},
    };
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        if (rules[i].given && !rules[i].applies)
            return error_refuse(error, rules[i].key, "%s", rules[i].complaint);
    return POOLC_OK;
}

static enum poolc_status check_window(const struct poolc_spec *spec, struct poolc_error *error)
{
    const struct {
        const char *key;
        const int32_t *values;
        int32_t least;
        bool zero_is_default;
    } lists[] = {
        {"adaptive", spec->adaptive, 1, !is_given(spec, spec->adaptive)},
        {"kernel", spec->kernel, 1, !is_given(spec, spec->kernel)},
        {"stride", spec->stride, 1, true},
        {"dilation", spec->dilation, 1, true},
        {"pad", spec->pad_before, 0, true},
        {"pad", spec->pad_after, 0, true},
    };
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        for (const int32_t *value = lists[i].values; value < lists[i].values + spec->rank; value++)
            if (*value < lists[i].least && !(*value == 0 && lists[i].zero_is_default))
                return error_refuse(error, lists[i].key, "has %d; each must be at least %d", *value,
                                    lists[i].least);
    return POOLC_OK;
}

static enum poolc_status check_scalars(const struct poolc_spec *spec, struct poolc_error *error)
{
    if (spec->divisor == INT32_MIN)
        return error_refuse(error, "divisor", "is above 2^31-1 in magnitude");
    if (!isfinite(spec->p) || spec->p < 0)
        return error_refuse(error, "p", "is %g; it must be positive and finite", spec->p);
    if (spec->x_channels && spec->x_channels < spec->channels)
        return error_refuse(error, "x_channels", "is %d, below the tensor's own %d", spec->x_channels,
                            spec->channels);
    if (spec->y_channels && spec->y_channels < spec->channels)
        return error_refuse(error, "y_channels", "is %d, below the tensor's own %d", spec->y_channels,
                            spec->channels);
    return POOLC_OK;
}

static double lowest_value(enum poolc_dtype dtype)
{
    return dtype_is_float(dtype) ? -INFINITY : dtype == POOLC_I8 ? INT8_MIN : 0.0;
}

static double highest_value(enum poolc_dtype dtype)
{
    return dtype_is_float(dtype) ? INFINITY : dtype == POOLC_I8 ? INT8_MAX : (double)UINT8_MAX;
}

static bool is_finite_value(enum poolc_dtype dtype, double value)
{
    if (dtype_is_float(dtype))
        return isfinite(value);
    return value >= lowest_value(dtype) && value <= highest_value(dtype) && value == (int)value;
}

static enum poolc_status check_clamp(const struct poolc_spec *spec, struct poolc_error *error)
{
    const double bounds[] = {spec->clamp_low, spec->clamp_high};
    const bool given[] = {spec->has_clamp_low, spec->has_clamp_high};
    for (int i = 0; i < 2; i++) {
        if (given[i] && !is_finite_value(spec->dtype, bounds[i]))
            return error_refuse(error, "clamp", "has the bound %g, which is no finite value of %s", bounds[i],
                                dtype_name(spec->dtype));
        if (!given[i] && isfinite(bounds[i]) && bounds[i] != 0)
            return error_refuse(error, "clamp", "has the bound %g, but has_clamp_%s is not set", bounds[i],
                                i ? "high" : "low");
    }
    if (given[0] && given[1] && bounds[0] > bounds[1])
        return error_refuse(error, "clamp", "has its low bound %g above its high bound %g", bounds[0],
                            bounds[1]);
    return POOLC_OK;
}

static double or_default(double value, double fallback)
{
    return value != 0 ? value : fallback;
}

static enum poolc_status check_quant(const struct poolc_spec *spec, struct poolc_error *error)
{
    const double scales[] = {or_default(spec->x_scale, 1), or_default(spec->y_scale, 1)};
    const int32_t zeros[] = {spec->x_zero, spec->y_zero};
    for (int i = 0; i < 2; i++) {
        if (!(scales[i] >= 0x1p-40 && scales[i] <= 0x1p40))
            return error_refuse(error, "quant", "has the scale %g, outside [2^-40, 2^40]", scales[i]);
        if (!is_finite_value(spec->dtype, zeros[i]))
            return error_refuse(error, "quant", "has the zero point %d, which is no value of %s", zeros[i],
                                dtype_name(spec->dtype));
    }
    bool plain_mean = scales[0] == scales[1] && zeros[0] == zeros[1] && spec->exclude_pad && !spec->divisor;
    if (spec->rounding == POOLC_ROUND_TFLITE && !plain_mean)
        return error_refuse(error, "quant",
                            "with tflite rounding needs equal scales, equal zero points, include_pad false "
                            "and no divisor");
    return POOLC_OK;
}

static enum poolc_status check_sizes(const struct poolc_spec *spec, const struct problem *problem,
                                     struct poolc_error *error)
{
    int64_t taps = problem_taps(problem);
    if (taps > MAX_ELEMENTS && problem_plane(problem, false) <= MAX_ELEMENTS)
        return error_refuse(error, "kernel", "has over 2^40 taps");
    enum poolc_status status = problem_check_batch(problem, 1, error);
    if (status != POOLC_OK)
        return status;

    if (problem->indices == POOLC_INDICES_I32 && problem_plane(problem, false) > INT32_MAX)
        return error_refuse(error, "index_type", "i32 is too narrow for a plane of %" PRId64 " elements",
                            problem_plane(problem, false));
    if (problem->indices == POOLC_INDICES_TAP && is_given(spec, spec->adaptive))
        return error_refuse(error, "index_type", "tap cannot go with an adaptive size");
    if (problem->indices == POOLC_INDICES_TAP && taps > MAX_TAP_INDICES)
        return error_refuse(error, "index_type", "tap needs a window of at most %d taps; this has %" PRId64,
                            MAX_TAP_INDICES, taps);
    return POOLC_OK;
}

/* A bound at the end of the dtype's range holds nothing back, and becomes `none`. */
static double canonical_bound(enum poolc_dtype dtype, bool given, double bound, double none)
{
    if (!given || bound == (none < 0 ? lowest_value(dtype) : highest_value(dtype)))
        return none;
    double value = dtype_is_float(dtype) ? dtype_round(dtype, bound) : bound;
    return value == 0 ? 0 : value;
}

static struct problem fill_defaults(const struct poolc_spec *spec)
{
    const struct axis unit = {.size = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1};
    return (struct problem){
        .op = spec->op,
        .pass = spec->pass,
        .dtype = spec->dtype,
        .layout = spec->layout,
        .indices = spec->pass == POOLC_UNPOOL && !spec->indices ? POOLC_INDICES_I64 : spec->indices,
        .rank = spec->rank,
        .axes = {unit, unit, unit},
        .channels = spec->channels,
        .x_channels = MAX(spec->x_channels, spec->channels),
        .y_channels = MAX(spec->y_channels, spec->channels),
        .include_pad = spec->op == POOLC_AVG && !spec->exclude_pad && !spec->divisor,
        .divisor = spec->divisor,
        .p = or_default(spec->p, 2),
        .nan_unspecified = spec->nan_unspecified && dtype_is_float(spec->dtype),
        .clamp_low = canonical_bound(spec->dtype, spec->has_clamp_low, spec->clamp_low, -INFINITY),
        .clamp_high = canonical_bound(spec->dtype, spec->has_clamp_high, spec->clamp_high, INFINITY),
        .x_scale = or_default(spec->x_scale, 1),
        .y_scale = or_default(spec->y_scale, 1),
        .x_zero = spec->x_zero,
        .y_zero = spec->y_zero,
        .rounding = spec->rounding,
    };
}

static bool is_padded(const struct problem *problem)
{
    for (const struct axis *axis = problem->axes; axis < problem->axes + AXIS_COUNT; axis++)
        if (axis->before || axis->after)
            return true;
    return false;
}

/* Where no divisor counts the padding, the overhang of ceil_mode is just more of it. */
static void canonicalize_padding(struct problem *problem)
{
    problem->include_pad = problem->include_pad && is_padded(problem);
    if (problem->include_pad)
        return;
    for (struct axis *axis = problem->axes; axis < problem->axes + AXIS_COUNT; axis++)
        axis->after = MAX(axis->after, MIN(axis_reach(axis), INT32_MAX));
}

enum poolc_status problem_from_spec(const struct poolc_spec *spec, struct problem *problem,
                                    struct poolc_error *error)
{
    static spec_check *const checks[] = {check_enums,   check_input, check_keys_apply, check_window,
                                         check_scalars, check_clamp, check_quant};
    struct poolc_spec own;
    enum poolc_status status = struct_import(&own, sizeof own, spec, "poolc_spec", error);
    for (size_t i = 0; status == POOLC_OK && i < sizeof checks / sizeof *checks; i++)
        status = checks[i](&own, error);
    if (status != POOLC_OK)
        return status;

    *problem = fill_defaults(&own);
    for (int i = 0; status == POOLC_OK && i < own.rank; i++)
        status = axis_from_spec(&own, i, &problem->axes[AXIS_COUNT - own.rank + i], error);
    if (status != POOLC_OK)
        return status;
    canonicalize_padding(problem);
    return check_sizes(&own, problem, error);
}

/* Only a same mode gives pads beyond a spec's integers, and only that mode can then spell them. */
static enum poolc_pad_mode pad_mode_of(const struct problem *problem)
{
    bool huge = false, lower = false;
    for (const struct axis *axis = problem->axes; axis < problem->axes + AXIS_COUNT; axis++) {
        huge = huge || axis->before > INT32_MAX || axis->after > INT32_MAX;
        lower = lower || axis->before > axis->after;
    }
    return !huge ? POOLC_PAD_EXPLICIT : lower ? POOLC_PAD_SAME_LOWER : POOLC_PAD_SAME_UPPER;
}

static void axis_to_spec(const struct axis *axis, bool adaptive, struct poolc_spec *spec, int i)
{
    spec->size[i] = (int32_t)axis->size;
    if (adaptive) {
        spec->adaptive[i] = (int32_t)axis->out;
        return;
    }
    spec->kernel[i] = (int32_t)axis->kernel;
    spec->stride[i] = (int32_t)axis->stride;
    spec->dilation[i] = (int32_t)axis->dilation;
    spec->ceil_mode = spec->ceil_mode || axis_reach(axis) > axis->after;
    if (spec->pad_mode == POOLC_PAD_EXPLICIT) {
        spec->pad_before[i] = (int32_t)axis->before;
        spec->pad_after[i] = (int32_t)axis->after;
    }
}

/* A spec's bounds are finite, but one may have been rounded to an infinity. */
static double finite_bound(bool given, double bound)
{
    return given ? MIN(MAX(bound, -DBL_MAX), DBL_MAX) : 0;
}

static double unless_default(double value, double fallback)
{
    return value != fallback ? value : 0;
}

struct poolc_spec problem_to_spec(const struct problem *problem)
{
    bool has_low = problem->clamp_low != -INFINITY, has_high = problem->clamp_high != INFINITY;
    bool counts_valid_taps = problem->op == POOLC_AVG && !problem->include_pad && !problem->divisor;
    struct poolc_spec spec = {
        .struct_size = sizeof spec,
        .op = (int32_t)problem->op,
        .pass = (int32_t)problem->pass,
        .dtype = (int32_t)problem->dtype,
        .layout = (int32_t)problem->layout,
        .rank = problem->rank,
        .pad_mode = (int32_t)pad_mode_of(problem),
        .indices = (int32_t)problem->indices,
        .channels = (int32_t)problem->channels,
        .divisor = (int32_t)problem->divisor,
        .x_channels = problem->x_channels > problem->channels ? (int32_t)problem->x_channels : 0,
        .y_channels = problem->y_channels > problem->channels ? (int32_t)problem->y_channels : 0,
        .x_zero = problem->x_zero,
        .y_zero = problem->y_zero,
        .rounding = (int32_t)problem->rounding,
        .exclude_pad = counts_valid_taps && (is_padded(problem) || problem->rounding == POOLC_ROUND_TFLITE),
        .nan_unspecified = problem->nan_unspecified,
        .has_clamp_low = has_low,
        .has_clamp_high = has_high,
        .clamp_low = finite_bound(has_low, problem->clamp_low),
        .clamp_high = finite_bound(has_high, problem->clamp_high),
        .p = unless_default(problem->p, 2),
        .x_scale = unless_default(problem->x_scale, 1),
        .y_scale = unless_default(problem->y_scale, 1),
    };
    for (int i = 0; i < problem->rank; i++)
        axis_to_spec(&problem->axes[AXIS_COUNT - problem->rank + i], problem_is_adaptive(problem), &spec, i);
    return spec;
}
