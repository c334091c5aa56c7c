/* A problem as text: its shape key, and its line in a spec file. Both leave defaults out.
 *
 *     max f32 nchw channels=64 size=112,112 kernel=3,3 stride=2,2 pad=1:1,1:1
 */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "problem/keys.h"
#include "problem/real_text.h"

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

static void put_real(struct writer *writer, double value)
{
    char digits[REAL_TEXT_SIZE];
    real_print(value, digits);
    put(writer, "%s", digits);
}

static void put_bound(struct writer *writer, bool given, double bound, int64_t exact)
{
    if (exact)
        put(writer, "%" PRId64, exact);
    else if (given)
        put_real(writer, bound);
    else if (writer->json)
        put(writer, "null");
}

static void put_size(struct writer *writer, int64_t size)
{
    if (size == POOLC_OPEN)
        put(writer, writer->json ? "null" : "?");
    else
        put(writer, "%" PRId64, size);
}

static void put_list(struct writer *writer, const struct spec_key *key, const struct poolc_spec *spec,
                     const int64_t *shape)
{
    const char *comma = writer->json ? ", " : ",";
    int count = key->kind == KEY_CLAMP ? 1 : spec->rank + (key->kind == KEY_INPUT ? 2 : 0);
    put(writer, "%s", writer->json ? "[" : "");
    for (int i = 0; i < count; i++) {
        put(writer, "%s", i ? comma : "");
        if (key->kind == KEY_CLAMP) {
            put_bound(writer, spec->has_clamp_low, spec->clamp_low, spec->clamp_low_i64);
            put(writer, writer->json ? ", " : ":");
            put_bound(writer, spec->has_clamp_high, spec->clamp_high, spec->clamp_high_i64);
        } else if (key->kind == KEY_PAD) {
            put(writer, writer->json ? "[%d, %d]" : "%d:%d", spec->pad_before[i], spec->pad_after[i]);
        } else {
            put_size(writer, key->kind == KEY_INPUT ? shape[i] : (int64_t)key_get(key, spec, i));
        }
    }
    put(writer, "%s", writer->json ? "]" : "");
}

static void put_value(struct writer *writer, const struct spec_key *key, const struct poolc_spec *spec,
                      const int64_t *shape)
{
    double value = key_get(key, spec, 0);
    const char *word = key->kind == KEY_LAYOUT                   ? layout_name(spec->layout, spec->rank)
                       : key->kind == KEY_KERNEL && spec->global ? "global"
                       : value == INFINITY                       ? "inf"
                       : key_word(key, 0)                        ? key_word(key, (int)value)
                                                                 : "";
    if (writer->json && key->kind == KEY_INDICES)
        put(writer, "true");
    else if (*word)
        put(writer, writer->json && key->kind != KEY_BOOLEAN ? "\"%s\"" : "%s", word);
    else if (key->kind == KEY_COUNT)
        put_size(writer, (int64_t)value);
    else if (key_is_number(key))
        put_real(writer, value);
    else
        put_list(writer, key, spec, shape);
}

static bool has_default(const struct spec_key *key, const struct poolc_spec *spec)
{
    if (key->kind != KEY_AXES)
        return !key_is_set(key, spec) && !(key->flags & (KEY_REQUIRED | KEY_ALWAYS_PRINTED));
    bool is_stride = key->offset == offsetof(struct poolc_spec, stride);
    for (int i = 0; i < spec->rank; i++)
        if (key_get(key, spec, i) != (is_stride ? spec->kernel[i] : key->fallback))
            return !key_is_set(key, spec);
    return true;
}

static void put_problem(struct writer *writer, const struct problem *problem, int64_t batch)
{
    struct poolc_spec spec = problem_to_spec(problem);
    int64_t shape[POOLC_MAX_RANK + 2];
    input_shape(problem, batch, shape);
    bool was_in_quant = false;
    EACH_KEY (key) {
        bool in_quant = writer->json && key->flags & KEY_IN_QUANT && !key_misfit(key, &spec);
        bool opens_quant = in_quant && !was_in_quant;
        if (in_quant != was_in_quant)
            put(writer, opens_quant ? ", \"quant\": {" : "}");
        was_in_quant = in_quant;
        if (key->flags & (writer->json ? KEY_NOT_IN_FILES : KEY_ONLY_IN_FILES) ||
            (has_default(key, &spec) && !opens_quant))
            continue;
        if (key != spec_keys && !opens_quant)
            put(writer, writer->json ? ", " : " ");
        if (writer->json || !(key->flags & KEY_BARE))
            put(writer, writer->json ? "\"%s\": " : "%s=", key->name);
        put_value(writer, key, &spec, shape);
    }
}

void problem_key(const struct problem *problem, char key[POOLC_KEY_SIZE])
{
    put_problem(&(struct writer){key, POOLC_KEY_SIZE, 0, false}, problem, 1);
}

void problem_json(const struct problem *problem, int64_t batch, char json[SPEC_JSON_SIZE])
{
    struct writer writer = {json, SPEC_JSON_SIZE, 0, true};
    put(&writer, "{");
    put_problem(&writer, problem, batch);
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
