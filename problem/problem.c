/* From a spec to its problem, refusing what breaks a rule, and back. */
#include "problem/problem.h"
#include "problem/min_max.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "problem/axis.h"
#include "problem/keys.h"
#include "problem/open.h"

typedef enum poolc_status spec_check(const struct poolc_spec *spec, struct poolc_error *error);

static enum poolc_status check_input(const struct poolc_spec *spec, struct poolc_error *error)
{
    if (spec->rank < 1 || spec->rank > POOLC_MAX_RANK)
        return error_refuse(error, "input", "has %d spatial axes; it needs 1, 2 or 3", spec->rank);
    if (spec->channels < 1 && spec->channels != POOLC_OPEN)
        return error_refuse(error, "input", "has %d channels; it needs at least 1", spec->channels);
    for (int i = 0; i < spec->rank; i++)
        if (spec->size[i] < 1 && spec->size[i] != POOLC_OPEN)
            return error_refuse(error, "input", "has a size of %d; each must be at least 1", spec->size[i]);
    return POOLC_OK;
}

static enum poolc_status check_axes(const struct spec_key *key, const struct poolc_spec *spec,
                                    struct poolc_error *error)
{
    bool needs_all = key->flags & KEY_ALL_OR_NONE && key_is_set(key, spec) && !spec->global;
    for (int i = 0; i < spec->rank; i++)
        if (key_get(key, spec, i) < needs_all)
            return error_refuse(error, key->name, "has %.0f; each must be at least 1", key_get(key, spec, i));
    return POOLC_OK;
}

static enum poolc_status check_value(const struct spec_key *key, const struct poolc_spec *spec,
                                     struct poolc_error *error)
{
    double value = key_get(key, spec, 0);
    const char *fault = NULL;
    if (key->flags & KEY_IS_SIZE)
        return POOLC_OK;
    if (key->kind == KEY_AXES || key->kind == KEY_KERNEL)
        return check_axes(key, spec, error);
    if (key->kind == KEY_POWER && !(value >= 0))
        fault = "; it must be positive";
    else if (key->kind == KEY_REAL && !(isfinite(value) && value >= 0))
        fault = "; it must be positive and finite";
    else if (key->kind == KEY_COUNT && value < 0)
        fault = "; it must be at least 1";
    else if (value == INT32_MIN)
        fault = ", above 2^31-1 in magnitude";
    else if (key->kind == KEY_LAYOUT
                 ? value < 0 || value > POOLC_CHANNELS_LAST
                 : key_word(key, 0) && key->kind != KEY_INDICES && !key_word(key, (int)value))
        fault = ", which is not one of its values";
    return fault ? error_refuse(error, key_culprit(key), "has the value %.10g%s", value, fault) : POOLC_OK;
}

static enum poolc_status check_keys(const struct poolc_spec *spec, struct poolc_error *error)
{
    if (spec->reserved[0] || spec->reserved[1] || spec->spare[0] || spec->spare[1])
        return error_set(error, POOLC_BAD_ARGUMENT, NULL,
                         "the reserved bytes of the poolc_spec must be zero");
    EACH_KEY (key)
        if (check_value(key, spec, error) != POOLC_OK)
            return POOLC_REFUSED;
    return keys_check_fit(spec, 0, error);
}

static enum poolc_status check_pads(const struct poolc_spec *spec, struct poolc_error *error)
{
    for (int i = 0; i < spec->rank; i++)
        if (spec->pad_before[i] < 0 || spec->pad_after[i] < 0)
            return error_refuse(error, "pad", "has %d; each must be at least 0",
                                MIN(spec->pad_before[i], spec->pad_after[i]));
    return POOLC_OK;
}

static enum poolc_status check_slices(const struct poolc_spec *spec, struct poolc_error *error)
{
    const int32_t buffers[] = {spec->x_channels, spec->y_channels};
    for (int i = 0; i < 2; i++)
        if (buffers[i] && buffers[i] < spec->channels)
            return error_refuse(error, i ? "y_channels" : "x_channels", "is %d, below the tensor's own %d",
                                buffers[i], spec->channels);
    return POOLC_OK;
}

static bool is_finite_value(enum poolc_dtype dtype, double value)
{
    if (dtype_is_float(dtype))
        return isfinite(value);
    return value >= dtypes[dtype].lowest && value <= dtypes[dtype].highest && value < 0x1p63 &&
           value == (double)(int64_t)value;
}

static enum poolc_status check_clamp(const struct poolc_spec *spec, struct poolc_error *error)
{
    const double bounds[] = {spec->clamp_low, spec->clamp_high};
    const bool given[] = {spec->has_clamp_low, spec->has_clamp_high};
    const int64_t addends[] = {spec->clamp_low_i64, spec->clamp_high_i64};
    int64_t wholes[2] = {0};
    for (int i = 0; i < 2; i++) {
        if (given[i] && !is_finite_value(spec->dtype, bounds[i]))
            return error_refuse(error, "clamp", "has the bound %g, which is no finite value of %s", bounds[i],
                                dtype_name(spec->dtype));
        if (!given[i] && isfinite(bounds[i]) && bounds[i] != 0)
            return error_refuse(error, "clamp", "has the bound %g, but has_clamp_%s is not set", bounds[i],
                                i ? "high" : "low");
        if (given[i] && spec->dtype == POOLC_I64
                ? __builtin_add_overflow((int64_t)bounds[i], addends[i], &wholes[i])
                : addends[i] != 0)
            return error_refuse(error, "clamp", "has a clamp_%s_i64 that gives no bound of %s",
                                i ? "high" : "low", dtype_name(spec->dtype));
    }
    if (given[0] && given[1] && (spec->dtype == POOLC_I64 ? wholes[0] > wholes[1] : bounds[0] > bounds[1]))
        return error_refuse(error, "clamp", "has its low bound %g above its high bound %g",
                            bounds[0] + (double)addends[0], bounds[1] + (double)addends[1]);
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
    if (problem->indices == POOLC_INDICES_TAP && axes_are_set(spec, spec->adaptive))
        return error_refuse(error, "index_type", "tap cannot go with an adaptive size");
    if (problem->indices == POOLC_INDICES_TAP && taps > MAX_TAP_INDICES)
        return error_refuse(error, "index_type", "tap needs a window of at most %d taps; this has %" PRId64,
                            MAX_TAP_INDICES, taps);
    return POOLC_OK;
}

static double float_bound(enum poolc_dtype dtype, double bound)
{
    double value = dtype_round(dtype, bound);
    return value == 0 ? 0 : value;
}

static void set_clamp(struct problem *problem)
{
    const struct poolc_spec *spec = &problem->spec;
    enum poolc_dtype dtype = problem->dtype;
    if (dtype_is_float(dtype)) {
        problem->clamp_low = spec->has_clamp_low ? float_bound(dtype, spec->clamp_low) : -INFINITY;
        problem->clamp_high = spec->has_clamp_high ? float_bound(dtype, spec->clamp_high) : INFINITY;
        return;
    }
    problem->least =
        spec->has_clamp_low ? (int64_t)spec->clamp_low + spec->clamp_low_i64 : dtype_least(dtype);
    problem->most =
        spec->has_clamp_high ? (int64_t)spec->clamp_high + spec->clamp_high_i64 : dtype_most(dtype);

    /* A bound at the end of the type's range holds nothing back. */
    problem->clamp_low = problem->least > dtype_least(dtype) ? (double)problem->least : -INFINITY;
    problem->clamp_high = problem->most < dtype_most(dtype) ? (double)problem->most : INFINITY;
}

static struct problem fill_defaults(const struct poolc_spec *spec)
{
    const struct axis unit = {.size = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1};
    bool divides = spec->op == POOLC_AVG || spec->mean;
    return (struct problem){
        .op = spec->op,
        .pass = spec->pass,
        .dtype = spec->dtype,
        .layout = spec->layout,
        .indices = spec->pass == POOLC_UNPOOL && !spec->indices ? POOLC_INDICES_I64 : spec->indices,
        .border = spec->border,
        .rank = spec->rank,
        .axes = {unit, unit, unit},
        .channels = spec->channels,
        .x_channels = MAX(spec->x_channels, spec->channels),
        .y_channels = MAX(spec->y_channels, spec->channels),
        .include_pad = divides && !spec->divisor && !spec->nan_skip && (!spec->exclude_pad || spec->border),
        .divides = divides,
        .divisor = spec->divisor,
        .p = or_default(spec->p, 2),
        .nan_unspecified = spec->nan_unspecified && dtype_is_float(spec->dtype),
        .nan_skip = spec->nan_skip,
        .x_scale = or_default(spec->x_scale, 1),
        .y_scale = or_default(spec->y_scale, 1),
        .x_zero = spec->x_zero,
        .y_zero = spec->y_zero,
        .rounding = spec->rounding,
        .spec = *spec,
    };
}

static bool is_padded(const struct problem *problem)
{
    for (const struct axis *axis = problem->axes; axis < problem->axes + AXIS_COUNT; axis++)
        if (axis->before || axis->after)
            return true;
    return false;
}

bool problem_has_winners(const struct problem *problem)
{
    return op_has_winner(problem->op) || problem->p == INFINITY;
}

static bool border_matters(const struct problem *problem)
{
    if (!problem_has_winners(problem))
        return is_padded(problem);
    for (const struct axis *axis = problem->axes; axis < problem->axes + AXIS_COUNT; axis++)
        if (!axis_border_only_repeats(axis, problem->border))
            return true;
    return false;
}

/* Where no divisor counts the padding and no border fills it, the overhang of ceil_mode is just more of it.
 */
static void canonicalize_padding(struct problem *problem)
{
    problem->include_pad = problem->include_pad && is_padded(problem);
    if (!border_matters(problem))
        problem->border = POOLC_BORDER_NONE;
    if (problem->include_pad || problem->border || has_open_axis(problem))
        return;
    for (struct axis *axis = problem->axes; axis < problem->axes + AXIS_COUNT; axis++)
        axis->after = MAX(axis->after, MIN(axis_reach(axis), INT32_MAX));
}

enum poolc_status problem_from_checked(const struct poolc_spec *spec, struct problem *problem,
                                       struct poolc_error *error)
{
    *problem = fill_defaults(spec);
    set_clamp(problem);
    for (int i = 0; i < spec->rank; i++)
        if (axis_from_spec(spec, i, &problem->axes[AXIS_COUNT - spec->rank + i], error) != POOLC_OK)
            return POOLC_REFUSED;
    if (mark_open(problem, error) != POOLC_OK)
        return POOLC_REFUSED;
    canonicalize_padding(problem);
    struct problem least = least_problem(problem);
    return check_sizes(spec, &least, error);
}

enum poolc_status problem_from_spec(const struct poolc_spec *spec, struct problem *problem,
                                    struct poolc_error *error)
{
    static spec_check *const checks[] = {check_input,  check_keys,  check_pads,
                                         check_slices, check_clamp, check_quant};
    struct poolc_spec own;
    enum poolc_status status = struct_import(&own, sizeof own, spec, "poolc_spec", error);
    for (size_t i = 0; status == POOLC_OK && i < sizeof checks / sizeof *checks; i++)
        status = checks[i](&own, error);
    return status == POOLC_OK ? problem_from_checked(&own, problem, error) : status;
}

enum poolc_status problem_check_spec_batch(const struct problem *problem, int64_t batch,
                                           struct poolc_error *error)
{
    struct problem least = least_problem(problem);
    return problem_check_batch(&least, batch == POOLC_OPEN ? 1 : batch, error);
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

/* Sets every entry of the window's arrays, also those past the rank. */
static void window_to_spec(const struct problem *problem, struct poolc_spec *spec)
{
    bool adaptive = problem_is_adaptive(problem);
    spec->pad_mode = (int32_t)pad_mode_of(problem);
    spec->global = spec->ceil_mode = false;
    for (int i = 0; i < POOLC_MAX_RANK; i++) {
        const struct axis none = {0};
        const struct axis *axis = i < problem->rank ? &problem->axes[AXIS_COUNT - problem->rank + i] : &none;
        const struct axis *window = adaptive ? &none : axis;
        const struct axis *pads = spec->pad_mode == POOLC_PAD_EXPLICIT ? window : &none;
        spec->size[i] = (int32_t)axis->size;
        spec->adaptive[i] = adaptive ? (int32_t)axis->out : 0;
        spec->kernel[i] = (int32_t)window->kernel;
        spec->stride[i] = (int32_t)window->stride;
        spec->dilation[i] = (int32_t)window->dilation;
        spec->pad_before[i] = (int32_t)pads->before;
        spec->pad_after[i] = (int32_t)pads->after;
        spec->ceil_mode |= window != &none && axis_reach(window) > window->after;
    }
    /* ceil_mode drops a last window that begins in the border, so such an axis spells one window more. */
    for (int i = 0; spec->ceil_mode && i < problem->rank; i++)
        spec->pad_after[i] += axis_ends_in_padding(&problem->axes[AXIS_COUNT - problem->rank + i]);
}

/* A spec's bounds are finite, but one may have been rounded to an infinity. */
static double finite_bound(bool given, double bound)
{
    return given ? MIN(MAX(bound, -DBL_MAX), DBL_MAX) : 0;
}

struct poolc_spec problem_to_spec(const struct problem *problem)
{
    struct poolc_spec spec = problem->spec;
    (has_open_axis(problem) ? open_window_to_spec : window_to_spec)(problem, &spec);
    bool counts_valid_taps =
        problem->divides && !problem->include_pad && !problem->divisor && !problem->nan_skip;
    spec.exclude_pad = (counts_valid_taps && is_padded(problem)) || problem->rounding == POOLC_ROUND_TFLITE;
    spec.border = (int32_t)problem->border;
    spec.pass = (int32_t)problem->pass;
    spec.indices = (int32_t)problem->indices;
    spec.nan_unspecified = problem->nan_unspecified;
    spec.has_clamp_low = problem->clamp_low != -INFINITY;
    spec.has_clamp_high = problem->clamp_high != INFINITY;
    bool wide = problem->dtype == POOLC_I64;
    spec.clamp_low = finite_bound(spec.has_clamp_low && !wide, problem->clamp_low);
    spec.clamp_high = finite_bound(spec.has_clamp_high && !wide, problem->clamp_high);
    spec.clamp_low_i64 = spec.has_clamp_low && wide ? problem->least : 0;
    spec.clamp_high_i64 = spec.has_clamp_high && wide ? problem->most : 0;
    spec.x_channels = problem->x_channels > problem->channels ? (int32_t)problem->x_channels : 0;
    spec.y_channels = problem->y_channels > problem->channels ? (int32_t)problem->y_channels : 0;
    EACH_KEY (key)
        if (key->kind != KEY_AXES && key_get(key, &spec, 0) == key->fallback)
            key_set(key, &spec, 0, 0);
    return spec;
}
