#include "files/onnx_tests.h"

#include "files/spec_keys.h"

#include <math.h>
#include <string.h>

/* Each case reads all the attributes again, so their number must not grow with the file. */
enum { MOST_ATTRIBUTES = 32 };

static const struct onnx_operator {
    const char *name, *op;
    bool global;
} operators[] = {
    {"MaxPool", "max", false},      {"AveragePool", "avg", false},      {"LpPool", "lp", false},
    {"GlobalMaxPool", "max", true}, {"GlobalAveragePool", "avg", true}, {"GlobalLpPool", "lp", true},
};

/* The attributes that only need another name. */
static const struct {
    const char *onnx, *key;
    bool boolean;
} renamed[] = {
    {"kernel_shape", "kernel", false}, {"strides", "stride", false},
    {"dilations", "dilation", false},  {"p", "p", false},
    {"ceil_mode", "ceil_mode", true},  {"count_include_pad", "include_pad", true},
};

static const char *text_of(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_given(object, key));
    return text ? text : "";
}

bool is_onnx_test(const json_t *object)
{
    return json_given(object, "operator") && json_given(object, "cases") && !json_given(object, "op");
}

static const struct onnx_operator *find_operator(const char *name)
{
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++)
        if (strcmp(operators[i].name, name) == 0)
            return &operators[i];
    return NULL;
}

/* ONNX lists all the pads before, then all those after. */
static bool convert_pads(const json_t *pads, json_t *spec, struct poolc_error *error)
{
    size_t rank = json_array_size(pads) / 2;
    if (rank == 0 || rank > POOLC_MAX_RANK || json_array_size(pads) % 2)
        return refuse_key(error, "pads", "must hold two numbers per spatial axis");
    if (json_is_string(json_given(spec, "pad")))
        return true;
    json_t *pairs = json_array();
    for (size_t axis = 0; axis < rank; axis++)
        json_array_append_new(
            pairs, json_pack("[OO]", json_array_get(pads, axis), json_array_get(pads, rank + axis)));
    json_object_set_new(spec, "pad", pairs);
    return true;
}

static bool convert_attribute(const json_t *attribute, json_t *spec, bool *column_major,
                              struct poolc_error *error)
{
    const char *name = text_of(attribute, "name");
    json_t *data = json_given(attribute, "data");
    bool set = json_number_value(data) != 0 || json_is_true(data);
    for (size_t i = 0; data && i < sizeof renamed / sizeof *renamed; i++)
        if (strcmp(name, renamed[i].onnx) == 0)
            return json_object_set(spec, renamed[i].key, renamed[i].boolean ? json_boolean(set) : data) == 0;
    if (strcmp(name, "pads") == 0)
        return convert_pads(data, spec, error);
    if (strcmp(name, "auto_pad") == 0) {
        if (strcmp(text_of(attribute, "data"), "NOTSET") != 0)
            json_object_set(spec, "pad", data);
        return true;
    }
    if (strcmp(name, "storage_order") == 0) {
        *column_major = set;
        return true;
    }
    char quoted[JSON_QUOTE_SIZE];
    return refuse_key(error, "attributes", "holds %s, which is not a pooling attribute with data",
                      json_quote(json_given(attribute, "name"), quoted));
}

/* ONNX counts an index through the whole tensor, and poolc within its plane. */
static double plane_offset(double index, const json_t *dims, bool column_major)
{
    double offset = 0, plane = 1;
    for (size_t axis = 2; axis < json_array_size(dims) && axis < POOLC_MAX_RANK + 2; axis++) {
        double size = json_number_value(json_array_get(dims, axis));
        plane *= size;
        offset = offset * size + fmod(floor(index * size / plane), size);
    }
    return column_major ? offset : fmod(index, plane);
}

/* Works in place and shares the results for small indices, so that a long list takes little more memory. */
static void convert_indices(json_t *indices, const json_t *dims, bool column_major)
{
    enum { SMALL = 1000 };
    json_t *shared[SMALL] = {0};
    for (size_t i = 0; i < json_array_size(indices); i++) {
        const json_t *entry = json_array_get(indices, i);
        double index = json_number_value(entry);
        if (!json_is_number(entry) || index < 0 || index != floor(index))
            continue;
        json_t *own = NULL, **offset = index < SMALL ? &shared[(int)index] : &own;
        if (!*offset)
            *offset = json_real(plane_offset(index, dims, column_major));
        json_array_set(indices, i, *offset);
        json_decref(own);
    }
    for (int i = 0; i < SMALL; i++)
        json_decref(shared[i]);
}

static bool convert_case(const json_t *onnx_case, bool column_major, json_t *spec, struct poolc_error *error)
{
    const json_t *outputs = json_given(onnx_case, "outputs");
    const json_t *x = json_array_get(json_given(onnx_case, "inputs"), 0);
    json_t *dims = json_given(x, "dims");
    json_t *converted = json_pack("{ss sO sO}", "name", text_of(onnx_case, "name"), "x",
                                  json_given(x, "data"), "y", json_given(json_array_get(outputs, 0), "data"));
    if (!converted || !dims) {
        json_decref(converted);
        return refuse_key(error, "cases", "needs inputs and outputs that have data and dims");
    }
    json_t *indices = json_given(json_array_get(outputs, 1), "data");
    if (indices) {
        json_object_set_new(spec, "indices", json_true());
        convert_indices(indices, dims, column_major);
        json_object_set(converted, "indices", indices);
    }
    json_object_set(spec, "input", dims);
    json_object_set(spec, "dtype", json_given(x, "type"));
    json_object_set_new(spec, "cases", json_pack("[o]", converted));
    return true;
}

json_t *onnx_case_to_spec(const json_t *test, size_t case_index, struct poolc_error *error)
{
    const struct onnx_operator *kind = find_operator(text_of(test, "operator"));
    if (!kind) {
        char quoted[JSON_QUOTE_SIZE];
        error_refuse(error, "operator",
                     "is %s; give MaxPool, AveragePool, LpPool or one of their Global forms",
                     json_quote(json_given(test, "operator"), quoted));
        return NULL;
    }
    json_t *spec = kind->global ? json_pack("{ss ss}", "op", kind->op, "kernel", "global")
                                : json_pack("{ss si}", "op", kind->op, "stride", 1);
    if (strcmp(kind->op, "avg") == 0)
        json_object_set_new(spec, "include_pad", json_false());

    const json_t *attributes = json_given(test, "attributes");
    bool column_major = false;
    bool converted =
        json_array_size(attributes) <= MOST_ATTRIBUTES ||
        refuse_key(error, "attributes", "has more entries than the limit of %d", MOST_ATTRIBUTES);
    for (size_t i = 0; converted && i < json_array_size(attributes); i++)
        converted = convert_attribute(json_array_get(attributes, i), spec, &column_major, error);
    if (converted &&
        convert_case(json_array_get(json_given(test, "cases"), case_index), column_major, spec, error))
        return spec;
    json_decref(spec);
    return NULL;
}
