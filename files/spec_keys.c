/* From a JSON object to a struct poolc_spec. */
#include "files/spec_keys.h"

#include <math.h>
#include <string.h>
#include <strings.h>

/* The read_ functions leave their result alone if `value` is NULL, which stands for an absent or null key. */

static bool refuse_value(struct poolc_error *error, const char *key, const json_t *value, const char *wanted)
{
    char quoted[JSON_QUOTE_SIZE];
    return refuse_key(error, key, "has the value %s; give %s", json_quote(value, quoted), wanted);
}

static bool read_integer(const json_t *value, const char *key, int32_t low, int32_t *result,
                         struct poolc_error *error)
{
    if (!value)
        return true;
    double number = json_number_value(value);
    if (!json_is_number(value) || number != floor(number) || number < low || number > INT32_MAX) {
        char wanted[64];
        snprintf(wanted, sizeof wanted, "a whole number from %d to %d", low, INT32_MAX);
        return refuse_value(error, key, value, wanted);
    }
    *result = (int32_t)number;
    return true;
}

static bool read_positive(const json_t *value, const char *key, double *result, struct poolc_error *error)
{
    if (!value)
        return true;
    *result = json_number_value(value);
    return *result > 0 || refuse_value(error, key, value, "a finite number above 0");
}

static bool read_boolean(const json_t *value, const char *key, bool *result, struct poolc_error *error)
{
    if (!value)
        return true;
    *result = json_is_true(value);
    return json_is_boolean(value) || refuse_value(error, key, value, "true or false");
}

static bool read_word(const json_t *value, const char *key, const char *const *words, int last,
                      int32_t *result, struct poolc_error *error)
{
    if (!value)
        return true;
    int place = json_is_string(value) ? find_word(words, last + 1, json_string_value(value)) : -1;
    if (place >= 0) {
        *result = place;
        return true;
    }
    char wanted[128];
    int length = 0;
    for (int i = 0; i <= last; i++) {
        const char *separator = i < last ? ", " : " or ";
        length +=
            snprintf(wanted + length, sizeof wanted - length, "%s%s", length ? separator : "", words[i]);
    }
    return refuse_value(error, key, value, wanted);
}

static bool check_axis_count(const json_t *value, const char *key, int rank, struct poolc_error *error)
{
    if (!json_is_array(value) || json_array_size(value) == (size_t)rank)
        return true;
    return refuse_key(
        error, key, "is a list of %zu; give one number, or one entry per spatial axis (%d here)%s",
        json_array_size(value), rank, strcmp(key, "pad") == 0 ? ", each a number or [before, after]" : "");
}

static const json_t *axis_entry(const json_t *value, int axis)
{
    return json_is_array(value) ? json_array_get(value, axis) : value;
}

static bool read_axes(const json_t *object, const char *key, int rank, int32_t result[POOLC_MAX_RANK],
                      struct poolc_error *error)
{
    const json_t *value = json_given(object, key);
    if (!check_axis_count(value, key, rank, error))
        return false;
    for (int axis = 0; axis < rank; axis++)
        if (!read_integer(axis_entry(value, axis), key, 1, &result[axis], error))
            return false;
    return true;
}

/* Refuses `key`, whatever its value, unless it `applies`. */
static bool only_if(bool applies, const json_t *object, const char *key, const char *rule,
                    struct poolc_error *error)
{
    return applies || !json_given(object, key) || refuse_key(error, key, "%s; leave it out", rule);
}

static bool read_operation(const json_t *object, struct poolc_spec *spec, struct poolc_error *error)
{
    int32_t nan = 0;
    if (!json_given(object, "op"))
        return refuse_key(error, "op", "is missing or null; give max, avg or lp");
    if (!read_word(json_given(object, "op"), "op", op_names, POOLC_LP, &spec->op, error) ||
        !read_word(json_given(object, "pass"), "pass", pass_names, POOLC_UNPOOL, &spec->pass, error) ||
        !read_word(json_given(object, "dtype"), "dtype", dtype_names, POOLC_U8, &spec->dtype, error) ||
        !read_word(json_given(object, "nan"), "nan", nan_names, true, &nan, error))
        return false;
    spec->nan_unspecified = nan;
    if (spec->pass == POOLC_UNPOOL && spec->op != POOLC_MAX)
        return refuse_key(error, "pass", "is unpool, which only max has");
    return true;
}

static bool read_layout(const json_t *value, struct poolc_spec *spec, struct poolc_error *error)
{
    int32_t place = spec->rank - 1;
    if (!read_word(value, "layout", layout_names, 2 * POOLC_MAX_RANK - 1, &place, error))
        return false;
    if (place % POOLC_MAX_RANK != spec->rank - 1)
        return refuse_key(error, "layout", "is %s, but the input has %d axes; give %s or %s",
                          layout_names[place], spec->rank + 2, layout_name(POOLC_CHANNELS_FIRST, spec->rank),
                          layout_name(POOLC_CHANNELS_LAST, spec->rank));
    spec->layout = place < POOLC_MAX_RANK ? POOLC_CHANNELS_FIRST : POOLC_CHANNELS_LAST;
    return true;
}

static bool read_input(const json_t *object, struct poolc_spec *spec, int64_t *batch,
                       struct poolc_error *error)
{
    const json_t *input = json_given(object, "input");
    const char *wanted = "3 to 5 numbers: batch, channels and spatial sizes, in memory order";
    if (!input)
        return refuse_key(error, "input", "is missing or null; give %s", wanted);
    size_t count = json_array_size(input);
    if (count < 3 || count > POOLC_MAX_RANK + 2)
        return refuse_value(error, "input", input, wanted);

    int32_t shape[POOLC_MAX_RANK + 2] = {0};
    for (size_t i = 0; i < count; i++)
        if (!read_integer(json_array_get(input, i), "input", 1, &shape[i], error))
            return false;
    spec->rank = (int32_t)count - 2;
    if (!read_layout(json_given(object, "layout"), spec, error))
        return false;
    bool first = spec->layout == POOLC_CHANNELS_FIRST;
    *batch = shape[0];
    spec->channels = shape[first ? 1 : count - 1];
    memcpy(spec->size, shape + (first ? 2 : 1), spec->rank * sizeof *shape);
    return true;
}

static bool read_pad(const json_t *value, struct poolc_spec *spec, struct poolc_error *error)
{
    if (json_is_string(value))
        return read_word(value, "pad", pad_mode_names, POOLC_PAD_VALID, &spec->pad_mode, error);
    if (!check_axis_count(value, "pad", spec->rank, error))
        return false;
    for (int axis = 0; axis < spec->rank; axis++) {
        const json_t *entry = axis_entry(value, axis);
        if (json_is_array(entry) && json_array_size(entry) != 2)
            return refuse_value(error, "pad", entry, "a number or [before, after] for each axis");
        if (!read_integer(axis_entry(entry, 0), "pad", 0, &spec->pad_before[axis], error) ||
            !read_integer(axis_entry(entry, 1), "pad", 0, &spec->pad_after[axis], error))
            return false;
    }
    return true;
}

static bool check_not_sliding(const json_t *object, const char *rule, struct poolc_error *error)
{
    return only_if(false, object, "stride", rule, error) && only_if(false, object, "pad", rule, error) &&
           only_if(false, object, "dilation", rule, error) &&
           only_if(false, object, "ceil_mode", rule, error);
}

static bool read_window(const json_t *object, struct poolc_spec *spec, struct poolc_error *error)
{
    if (json_given(object, "adaptive")) {
        const char *rule = "cannot go with \"adaptive\"";
        return only_if(false, object, "kernel", rule, error) && check_not_sliding(object, rule, error) &&
               read_axes(object, "adaptive", spec->rank, spec->adaptive, error);
    }
    const json_t *kernel = json_given(object, "kernel");
    const char *wanted = "one number, one per spatial axis, or \"global\"";
    if (!kernel)
        return refuse_key(error, "kernel", "is missing or null; give %s", wanted);
    if (json_is_string(kernel)) {
        spec->global = strcasecmp(json_string_value(kernel), "global") == 0;
        return spec->global ? check_not_sliding(object, "cannot go with a global kernel", error)
                            : refuse_value(error, "kernel", kernel, wanted);
    }
    return read_axes(object, "kernel", spec->rank, spec->kernel, error) &&
           read_axes(object, "stride", spec->rank, spec->stride, error) &&
           read_axes(object, "dilation", spec->rank, spec->dilation, error) &&
           read_pad(json_given(object, "pad"), spec, error) &&
           read_boolean(json_given(object, "ceil_mode"), "ceil_mode", &spec->ceil_mode, error);
}

static bool check_keys_apply(const json_t *object, const struct poolc_spec *spec, struct poolc_error *error)
{
    bool avg = spec->op == POOLC_AVG, forward = spec->pass == POOLC_FORWARD;
    return only_if(avg, object, "include_pad", "is only for avg", error) &&
           only_if(avg, object, "divisor", "is only for avg", error) &&
           only_if(avg && !dtype_is_float(spec->dtype), object, "quant", "is only for avg on i8 or u8",
                   error) &&
           only_if(spec->op == POOLC_LP, object, "p", "is only for lp", error) &&
           only_if(spec->op == POOLC_MAX, object, "indices", "is only for max", error) &&
           only_if(forward, object, "clamp", "is only for the forward pass", error) &&
           only_if(forward, object, "x_channels", "is only for the forward pass", error) &&
           only_if(forward, object, "y_channels", "is only for the forward pass", error);
}

static bool read_divisor(const json_t *object, struct poolc_spec *spec, struct poolc_error *error)
{
    const json_t *divisor = json_given(object, "divisor");
    bool include_pad = true;
    if (!read_boolean(json_given(object, "include_pad"), "include_pad", &include_pad, error) ||
        !read_integer(divisor, "divisor", -INT32_MAX, &spec->divisor, error))
        return false;
    spec->exclude_pad = !include_pad;
    return !divisor || spec->divisor != 0 ||
           refuse_value(error, "divisor", divisor, "any other whole number");
}

static bool read_indices(const json_t *object, struct poolc_spec *spec, struct poolc_error *error)
{
    bool unpool = spec->pass == POOLC_UNPOOL, indices = unpool;
    if (!read_boolean(json_given(object, "indices"), "indices", &indices, error))
        return false;
    if (unpool && !indices)
        return refuse_key(error, "indices", "is false, but unpool reads them");
    spec->indices = indices ? POOLC_INDICES_I64 : POOLC_NO_INDICES;
    return only_if(indices, object, "index_type", "is only for specs with indices", error) &&
           read_word(json_given(object, "index_type"), "index_type", index_type_names, POOLC_INDICES_TAP,
                     &spec->indices, error);
}

static bool read_bound(const json_t *value, bool *has_bound, double *bound)
{
    *has_bound = json_is_number(value);
    *bound = json_number_value(value);
    return *has_bound || json_is_null(value);
}

static bool read_clamp(const json_t *value, struct poolc_spec *spec, struct poolc_error *error)
{
    if (!value)
        return true;
    return (json_array_size(value) == 2 &&
            read_bound(json_array_get(value, 0), &spec->has_clamp_low, &spec->clamp_low) &&
            read_bound(json_array_get(value, 1), &spec->has_clamp_high, &spec->clamp_high)) ||
           refuse_value(error, "clamp", value, "[low, high], each a finite number or null");
}

static bool read_quant(json_t *quant, struct poolc_spec *spec, struct poolc_error *error)
{
    if (!quant)
        return true;
    if (!json_is_object(quant))
        return refuse_value(error, "quant", quant, "an object of x_scale, x_zero, y_scale, y_zero, rounding");
    if (!check_key_names(quant, quant_key_names, "quant", error))
        return false;
    struct poolc_error member;
    return (read_positive(json_given(quant, "x_scale"), "x_scale", &spec->x_scale, &member) &&
            read_positive(json_given(quant, "y_scale"), "y_scale", &spec->y_scale, &member) &&
            read_integer(json_given(quant, "x_zero"), "x_zero", -INT32_MAX, &spec->x_zero, &member) &&
            read_integer(json_given(quant, "y_zero"), "y_zero", -INT32_MAX, &spec->y_zero, &member) &&
            read_word(json_given(quant, "rounding"), "rounding", rounding_names, POOLC_ROUND_TFLITE,
                      &spec->rounding, &member)) ||
           refuse_key(error, "quant", "member %s", member.message);
}

static bool check_type(const json_t *object, const char *key, json_type type, const char *wanted,
                       struct poolc_error *error)
{
    const json_t *value = json_given(object, key);
    return !value || json_typeof(value) == type || refuse_value(error, key, value, wanted);
}

bool spec_from_json(json_t *object, struct poolc_spec *spec, int64_t *batch, struct poolc_error *error)
{
    *spec = (struct poolc_spec){.struct_size = sizeof *spec};
    return check_key_names(object, spec_key_names, NULL, error) &&
           check_type(object, "name", JSON_STRING, "a C identifier in quotes", error) &&
           check_type(object, "note", JSON_STRING, "text in quotes", error) &&
           check_type(object, "error", JSON_STRING, "the key that the refusal must name", error) &&
           check_type(object, "cases", JSON_ARRAY, "a list of cases", error) &&
           read_operation(object, spec, error) && read_input(object, spec, batch, error) &&
           read_window(object, spec, error) && check_keys_apply(object, spec, error) &&
           read_divisor(object, spec, error) && read_indices(object, spec, error) &&
           read_positive(json_given(object, "p"), "p", &spec->p, error) &&
           read_clamp(json_given(object, "clamp"), spec, error) &&
           read_quant(json_given(object, "quant"), spec, error) &&
           read_integer(json_given(object, "x_channels"), "x_channels", 1, &spec->x_channels, error) &&
           read_integer(json_given(object, "y_channels"), "y_channels", 1, &spec->y_channels, error);
}
