/* A problem as text: its shape key, and its line in a spec file. Both leave defaults out.
 *
 *     max f32 nchw channels=64 size=112,112 kernel=3,3 stride=2,2 pad=1:1,1:1
 */
#include <inttypes.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "problem/problem.h"

const char *const op_names[] = {"max", "avg", "lp", NULL};
const char *const pass_names[] = {"forward", "backward", "unpool", NULL};
const char *const rounding_names[] = {"even", "tflite", NULL};
const char *const pad_mode_names[] = {"", "same_upper", "same_lower", "valid", NULL};
const char *const index_type_names[] = {"", "i64", "i32", "tap", NULL};
const char *const layout_names[] = {"ncw", "nchw", "ncdhw", "nwc", "nhwc", "ndhwc", NULL};

const char *layout_name(enum poolc_layout layout, int rank)
{
    return layout_names[(int)layout * POOLC_MAX_RANK + rank - 1];
}

struct writer {
    char *text;
    size_t size, length;
    bool json;
};

__attribute__((format(printf, 2, 3))) static void put(struct writer *writer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(writer->text + writer->length, writer->size - writer->length, format, arguments);
    va_end(arguments);
    writer->length += strlen(writer->text + writer->length);
}

static void put_key(struct writer *writer, const char *key)
{
    put(writer, writer->json ? ", \"%s\": " : " %s=", key);
}

static void put_word(struct writer *writer, const char *key, const char *word)
{
    put_key(writer, key);
    put(writer, writer->json ? "\"%s\"" : "%s", word);
}

static void put_boolean(struct writer *writer, const char *key, bool value)
{
    put_key(writer, key);
    put(writer, value ? "true" : "false");
}

/* The shortest digits that read back as `value`, whatever locale the program has set. */
static void put_real(struct writer *writer, double value)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", 0);
    locale_t previous = uselocale(plain);
    char digits[32];
    int precision = 15;
    do
        snprintf(digits, sizeof digits, "%.*g", precision, value);
    while (precision++ < 17 && strtod(digits, NULL) != value);
    uselocale(previous);
    freelocale(plain);
    put(writer, "%s", digits);
}

static void put_unless_zero(struct writer *writer, const char *key, double value)
{
    if (value == 0)
        return;
    put_key(writer, key);
    put_real(writer, value);
}

static void put_separator(struct writer *writer, int i)
{
    if (i > 0)
        put(writer, writer->json ? ", " : ",");
}

static void put_bracket(struct writer *writer, char bracket)
{
    if (writer->json)
        put(writer, "%c", bracket);
}

static void put_list(struct writer *writer, const char *key, const int32_t *values, int count)
{
    put_key(writer, key);
    put_bracket(writer, '[');
    for (int i = 0; i < count; i++) {
        put_separator(writer, i);
        put(writer, "%d", values[i]);
    }
    put_bracket(writer, ']');
}

static bool any_above(const int32_t values[POOLC_MAX_RANK], int32_t usual)
{
    return values[0] > usual || values[1] > usual || values[2] > usual;
}

static void put_pad(struct writer *writer, const struct poolc_spec *spec)
{
    if (spec->pad_mode != POOLC_PAD_EXPLICIT)
        put_word(writer, "pad", pad_mode_names[spec->pad_mode]);
    if (!any_above(spec->pad_before, 0) && !any_above(spec->pad_after, 0))
        return;
    put_key(writer, "pad");
    put_bracket(writer, '[');
    for (int i = 0; i < spec->rank; i++) {
        put_separator(writer, i);
        put(writer, writer->json ? "[%d, %d]" : "%d:%d", spec->pad_before[i], spec->pad_after[i]);
    }
    put_bracket(writer, ']');
}

static void put_window(struct writer *writer, const struct poolc_spec *spec)
{
    if (spec->adaptive[0]) {
        put_list(writer, "adaptive", spec->adaptive, spec->rank);
        return;
    }
    put_list(writer, "kernel", spec->kernel, spec->rank);
    if (memcmp(spec->stride, spec->kernel, sizeof spec->stride) != 0)
        put_list(writer, "stride", spec->stride, spec->rank);
    put_pad(writer, spec);
    if (any_above(spec->dilation, 1))
        put_list(writer, "dilation", spec->dilation, spec->rank);
    if (spec->ceil_mode)
        put_boolean(writer, "ceil_mode", true);
}

static void put_bound(struct writer *writer, bool given, double bound)
{
    if (given)
        put_real(writer, bound);
    else if (writer->json)
        put(writer, "null");
}

static void put_clamp(struct writer *writer, const struct poolc_spec *spec)
{
    put_key(writer, "clamp");
    put_bracket(writer, '[');
    put_bound(writer, spec->has_clamp_low, spec->clamp_low);
    put(writer, writer->json ? ", " : ":");
    put_bound(writer, spec->has_clamp_high, spec->clamp_high);
    put_bracket(writer, ']');
}

static void put_quant(struct writer *writer, const struct poolc_spec *spec)
{
    if (writer->json)
        put(writer, ", \"quant\": {\"rounding\": \"%s\"", rounding_names[spec->rounding]);
    else if (spec->rounding != POOLC_ROUND_EVEN)
        put_word(writer, "rounding", rounding_names[spec->rounding]);
    put_unless_zero(writer, "x_scale", spec->x_scale);
    put_unless_zero(writer, "x_zero", spec->x_zero);
    put_unless_zero(writer, "y_scale", spec->y_scale);
    put_unless_zero(writer, "y_zero", spec->y_zero);
    put_bracket(writer, '}');
}

static void put_options(struct writer *writer, const struct poolc_spec *spec)
{
    if (spec->exclude_pad)
        put_boolean(writer, "include_pad", false);
    put_unless_zero(writer, "divisor", spec->divisor);
    put_unless_zero(writer, "p", spec->p);
    if (spec->indices && writer->json)
        put_boolean(writer, "indices", true);
    if (spec->indices)
        put_word(writer, writer->json ? "index_type" : "indices", index_type_names[spec->indices]);
    if (spec->nan_unspecified)
        put_word(writer, "nan", "unspecified");
    if (spec->has_clamp_low || spec->has_clamp_high)
        put_clamp(writer, spec);
    if (spec->op == POOLC_AVG && !dtype_is_float(spec->dtype))
        put_quant(writer, spec);
    put_unless_zero(writer, "x_channels", spec->x_channels);
    put_unless_zero(writer, "y_channels", spec->y_channels);
}

void problem_key(const struct problem *problem, char key[POOLC_KEY_SIZE])
{
    struct poolc_spec spec = problem_to_spec(problem);
    struct writer writer = {key, POOLC_KEY_SIZE, 0, false};
    put(&writer, "%s", op_names[spec.op]);
    if (spec.pass != POOLC_FORWARD)
        put(&writer, " %s", pass_names[spec.pass]);
    put(&writer, " %s %s channels=%d", dtype_name(spec.dtype), layout_name(spec.layout, spec.rank),
        spec.channels);
    put_list(&writer, "size", spec.size, spec.rank);
    put_window(&writer, &spec);
    put_options(&writer, &spec);
}

void problem_json(const struct problem *problem, int64_t batch, char json[SPEC_JSON_SIZE])
{
    struct poolc_spec spec = problem_to_spec(problem);
    struct writer writer = {json, SPEC_JSON_SIZE, 0, true};
    put(&writer, "{\"op\": \"%s\"", op_names[spec.op]);
    if (spec.pass != POOLC_FORWARD)
        put_word(&writer, "pass", pass_names[spec.pass]);
    put_word(&writer, "dtype", dtype_name(spec.dtype));
    put_word(&writer, "layout", layout_name(spec.layout, spec.rank));

    int64_t shape[POOLC_MAX_RANK + 2];
    int count = tensor_shape(problem, &(struct tensor){.pooled = false}, batch, shape);
    put_key(&writer, "input");
    for (int i = 0; i < count; i++)
        put(&writer, "%s%" PRId64, i ? ", " : "[", shape[i]);
    put(&writer, "]");

    put_window(&writer, &spec);
    put_options(&writer, &spec);
    put(&writer, "}");
}

enum poolc_status poolc_format_key(const struct poolc_spec *spec, char key[POOLC_KEY_SIZE],
                                   struct poolc_error *error)
{
    if (!key)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "the buffer for the shape key is NULL");
    struct problem problem;
    enum poolc_status status = problem_from_spec(spec, &problem, error);
    if (status == POOLC_OK)
        problem_key(&problem, key);
    return status;
}
