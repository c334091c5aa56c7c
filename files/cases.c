#include "files/cases.h"

#include "files/open_spec.h"
#include "files/spec_keys.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A case may have those of other passes too, if they are null. */
static const char *const tensor_names[] = {"x", "y", "dx", "dy", "indices"};
enum { TENSOR_NAME_COUNT = sizeof tensor_names / sizeof *tensor_names };

static json_t *case_at(const struct named_spec *spec, int index)
{
    return json_array_get(json_object_get(spec->json, "cases"), index);
}

const char *spec_expected_error(const struct named_spec *spec)
{
    return json_string_value(json_object_get(spec->json, "error"));
}

int case_count(const struct named_spec *spec)
{
    return (int)json_array_size(json_object_get(spec->json, "cases"));
}

void case_name(const struct named_spec *spec, int index, char name[CASE_NAME_SIZE])
{
    const char *own = json_string_value(json_object_get(case_at(spec, index), "name"));
    if (own && *own)
        copy_printable(name, CASE_NAME_SIZE, own);
    else
        snprintf(name, CASE_NAME_SIZE, "case %d", index + 1);
}

static bool read_float(const json_t *value, const struct array *array, int64_t i)
{
    double number = json_number_value(value);
    if (json_is_string(value)) {
        char *end;
        number = strtod(json_string_value(value), &end);
        if (*end || isfinite(number))
            return false;
    }
    array_set(array, i, number);
    return json_is_number(value) || json_is_string(value);
}

static bool read_whole_number(const json_t *value, const struct array *array, int64_t i)
{
    double number = json_number_value(value);
    bool whole = json_is_real(value) && number == floor(number) && fabs(number) < 0x1p63;
    if (!whole && !json_is_integer(value))
        return false;
    int64_t integer = whole ? (int64_t)number : json_integer_value(value);
    array_set_integer(array, i, integer);
    return array_get_integer(array, i) == integer;
}

static enum poolc_status read_array(const json_t *list, int index, const char *name,
                                    const struct array *array, struct poolc_error *error)
{
    if (json_array_size(list) != (size_t)array->count)
        return error_refuse(error, "cases",
                            "entry %d has %zu numbers in \"%s\"; give a flat list of %" PRId64, index + 1,
                            json_array_size(list), name, array->count);
    for (int64_t i = 0; i < array->count; i++) {
        const json_t *value = json_array_get(list, i);
        char quoted[JSON_QUOTE_SIZE];
        if (!(dtype_is_float(array->dtype) ? read_float : read_whole_number)(value, array, i))
            return error_refuse(error, "cases", "entry %d has %s in \"%s\", which is no value of %s",
                                index + 1, json_quote(value, quoted), name, dtype_name(array->dtype));
    }
    return POOLC_OK;
}

enum poolc_status case_read(const struct named_spec *spec, int index, const struct operands *operands,
                            int tensors, struct poolc_error *error)
{
    enum { FIRST_TENSOR = 3 };
    json_t *object = case_at(spec, index);
    const char *names[POOLC_MAX_TENSORS + TENSOR_NAME_COUNT + FIRST_TENSOR + 1] = {"name", "note", "input"};
    int count = FIRST_TENSOR;
    for (int i = 0; i < operands->count; i++)
        names[count++] = operands->signature.tensors[i].name;
    for (int i = 0; i < TENSOR_NAME_COUNT; i++)
        if (json_is_null(json_object_get(object, tensor_names[i])))
            names[count++] = tensor_names[i];
    enum poolc_status status = check_key_names(object, names, "cases", error) ? POOLC_OK : POOLC_REFUSED;
    for (int i = 0; status == POOLC_OK && i < tensors; i++) {
        const char *name = names[FIRST_TENSOR + i];
        status = read_array(json_given(object, name), index, name, &operands->arrays[i], error);
    }
    return status;
}

void case_file_begin_spec(FILE *stream, const struct named_spec *spec, bool first)
{
    json_t *keys = spec->json ? json_copy(spec->json) : spec_with_defaults(spec);
    if (!spec_expected_error(spec))
        json_object_del(keys, "cases");
    fputs(first ? "[\n  {" : ",\n  {", stream);
    json_dumpf(keys, stream, JSON_EMBED);
    json_decref(keys);
    if (!spec_expected_error(spec))
        fputs(",\n   \"cases\": ", stream);
}

void case_file_end(FILE *stream)
{
    fputs("\n]\n", stream);
}

static void write_element(FILE *stream, const struct array *array, int64_t i)
{
    double value = array_get(array, i);
    if (!dtype_is_float(array->dtype))
        fprintf(stream, "%" PRId64, array_get_integer(array, i));
    else if (!isfinite(value))
        fputs(isnan(value) ? "\"NaN\"" : value > 0 ? "\"Infinity\"" : "\"-Infinity\"", stream);
    else if (value == 0 && signbit(value))
        fputs("-0.0", stream);
    else
        fprintf(stream, "%.*g", dtypes[array->dtype].digits, value);
}

void case_write_array(FILE *stream, const struct array *array)
{
    for (int64_t i = 0; i < array->count; i++) {
        fputs(i ? ", " : "[", stream);
        write_element(stream, array, i);
    }
    fputc(']', stream);
}

void case_write(FILE *stream, const struct named_spec *spec, int index, int count, const char *name,
                const struct operands *operands)
{
    fputs(index ? ",\n    {\"name\": " : "[\n    {\"name\": ", stream);
    json_t *text = json_string(name);
    json_dumpf(text, stream, JSON_ENCODE_ANY);
    json_decref(text);
    if (spec_is_open(spec)) {
        int64_t input[MOST_AXES];
        int axes = input_shape(operands->problem, operands->batch, input);
        fputs(",\n     \"input\": ", stream);
        case_write_array(stream, &(struct array){POOLC_I64, axes, input});
    }
    for (int tensor = 0; tensor < operands->count; tensor++) {
        fprintf(stream, ",\n     \"%s\": ", operands->signature.tensors[tensor].name);
        case_write_array(stream, &operands->arrays[tensor]);
    }
    fputs(index + 1 < count ? "}" : "}\n   ]", stream);
}

static size_t occurrences(const char *bytes, size_t size, const char *part)
{
    size_t count = 0;
    for (const char *at = bytes; (at = memmem(at, bytes + size - at, part, strlen(part))); at++)
        count++;
    return count;
}

/* A file that people wrote or added to is told by its layout: it has a line that the functions above do not
 * write, a comment, or a spec that is yet to get its cases. */
static bool is_recorded(const char *bytes, size_t size)
{
    size_t specs = occurrences(bytes, size, "\n  {\""),
           lists = occurrences(bytes, size, "\n   \"cases\": [\n");
    size_t lines = specs + 2 * lists + occurrences(bytes, size, "\n    {\"name\": ") +
                   occurrences(bytes, size, "\n     \"") + 2;
    if (specs > lists + occurrences(bytes, size, "\"error\": \"") || lines != occurrences(bytes, size, "\n"))
        return false;
    json_t *strict = json_loadb(bytes, size, 0, NULL);
    bool without_comments = strict != NULL;
    json_decref(strict);
    return without_comments;
}

static bool is_saved(const char *bytes, size_t size)
{
    return occurrences(bytes, size, "\n  {\"") == occurrences(bytes, size, "\n    {\"name\": ") &&
           is_recorded(bytes, size);
}

const struct output_kind recorded_cases = {"an input or a file that --record wrote", .start = "[\n  {",
                                           .recognises = is_recorded, .ending = ".json"};
const struct output_kind saved_failures = {"one that --save wrote", .start = "[\n  {", .recognises = is_saved,
                                           .ending = ".json"};
