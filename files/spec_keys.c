/* From a JSON object to a struct poolc_spec. */
#include "files/spec_keys.h"

#include <math.h>
#include <string.h>
#include <strings.h>

static bool refuse_value(struct poolc_error *error, const char *key, const json_t *value, const char *wanted)
{
    char quoted[JSON_QUOTE_SIZE];
    return refuse_key(error, key, "has the value %s; give %s", json_quote(value, quoted), wanted);
}

static bool read_integer(const json_t *value, const char *key, int32_t low, int32_t *result,
                         struct poolc_error *error)
{
    double number = json_number_value(value);
    if (!json_is_number(value) || number != floor(number) || number < low || number > INT32_MAX) {
        char wanted[64];
        snprintf(wanted, sizeof wanted, "a whole number from %d to %d", low, INT32_MAX);
        return refuse_value(error, key, value, wanted);
    }
    *result = (int32_t)number;
    return true;
}

static bool read_number(const json_t *value, const struct spec_key *key, struct poolc_spec *spec,
                        struct poolc_error *error)
{
    void *member = (char *)spec + key->offset;
    if (key_is_real(key)) {
        bool is_power = key->kind == KEY_POWER;
        bool infinite = is_power && json_is_string(value) && strcasecmp(json_string_value(value), "inf") == 0;
        *(double *)member = infinite ? INFINITY : json_number_value(value);
        return *(double *)member > 0 ||
               refuse_value(error, key->name, value,
                            is_power ? "a finite number above 0, or \"inf\"" : "a finite number above 0");
    }
    return read_integer(value, key->name, key->kind == KEY_COUNT ? 1 : -INT32_MAX, member, error) &&
           (key->kind == KEY_INTEGER || key_is_set(key, spec) ||
            refuse_value(error, key->name, value, "any other whole number"));
}

enum { WANTED_SIZE = 256 };

static const char *list_words(const struct spec_key *key, char text[WANTED_SIZE])
{
    const char *held = "";
    int length = 0;
    for (int i = 0; key_word(key, i); i++) {
        length += snprintf(text + length, WANTED_SIZE - length, "%s%s", length ? ", " : "", held);
        held = key_word(key, i);
    }
    snprintf(text + length, WANTED_SIZE - length, " or %s", held);
    return text;
}

static bool read_word(const json_t *value, const struct spec_key *key, struct poolc_spec *spec,
                      struct poolc_error *error)
{
    const char *word = json_string_value(value);
    if (key->kind == KEY_BOOLEAN)
        word = json_is_true(value) ? "true" : json_is_false(value) ? "false" : NULL;
    int place = word ? find_word(key, word) : -1;
    char wanted[WANTED_SIZE];
    if (place < 0)
        return refuse_value(error, key->name, value,
                            key->kind == KEY_BOOLEAN ? "true or false" : list_words(key, wanted));
    key_set(key, spec, 0, place);
    return true;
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

static bool read_axes(const json_t *value, const struct spec_key *key, struct poolc_spec *spec,
                      struct poolc_error *error)
{
    int32_t *entries = (int32_t *)((char *)spec + key->offset);
    if (!check_axis_count(value, key->name, spec->rank, error))
        return false;
    for (int axis = 0; axis < spec->rank; axis++)
        if (!read_integer(axis_entry(value, axis), key->name, 1, &entries[axis], error))
            return false;
    return true;
}

static const char input_form[] =
    "3 to 5 numbers: batch, channels and spatial sizes, in memory order, with null for one that is open";
static const char kernel_form[] = "one number, one per spatial axis, or \"global\"";

/* Until now, the spec's layout is the place of its word, which tells a rank too. */
static bool read_input(const json_t *input, bool has_layout, struct poolc_spec *spec, int64_t *batch,
                       struct poolc_error *error)
{
    size_t count = json_array_size(input);
    if (count < 3 || count > POOLC_MAX_RANK + 2)
        return refuse_value(error, "input", input, input_form);
    int32_t shape[POOLC_MAX_RANK + 2] = {0};
    for (size_t i = 0; i < count; i++) {
        const json_t *entry = json_array_get(input, i);
        shape[i] = POOLC_OPEN;
        if (!json_is_null(entry) && !read_integer(entry, "input", 1, &shape[i], error))
            return false;
    }
    spec->rank = (int32_t)count - 2;

    int named_rank = spec->layout % POOLC_MAX_RANK + 1;
    spec->layout /= POOLC_MAX_RANK;
    if (has_layout && named_rank != spec->rank)
        return refuse_key(error, "layout", "is %s, but the input has %zu axes; give %s or %s",
                          layout_name(spec->layout, named_rank), count,
                          layout_name(POOLC_CHANNELS_FIRST, spec->rank),
                          layout_name(POOLC_CHANNELS_LAST, spec->rank));
    bool first = spec->layout == POOLC_CHANNELS_FIRST;
    *batch = shape[0];
    spec->channels = shape[first ? 1 : count - 1];
    memcpy(spec->size, shape + (first ? 2 : 1), spec->rank * sizeof *shape);
    return true;
}

static bool read_pad(const json_t *value, struct poolc_spec *spec, struct poolc_error *error)
{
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

static bool read_indices(const json_t *value, struct poolc_spec *spec, struct poolc_error *error)
{
    if (!json_is_boolean(value))
        return refuse_value(error, "indices", value, "true or false");
    spec->indices = json_is_true(value) ? POOLC_INDICES_I64 : POOLC_NO_INDICES;
    return spec->indices || spec->pass != POOLC_UNPOOL ||
           refuse_key(error, "indices", "is false, but unpool reads them");
}

static bool read_bound(const json_t *value, enum poolc_dtype dtype, bool *has_bound, double *bound,
                       int64_t *exact)
{
    *has_bound = json_is_number(value);
    if (dtype == POOLC_I64 && json_is_integer(value))
        *exact = json_integer_value(value);
    else
        *bound = json_number_value(value);
    return *has_bound || json_is_null(value);
}

static bool read_clamp(const json_t *value, struct poolc_spec *spec, struct poolc_error *error)
{
    return (json_array_size(value) == 2 &&
            read_bound(json_array_get(value, 0), spec->dtype, &spec->has_clamp_low, &spec->clamp_low,
                       &spec->clamp_low_i64) &&
            read_bound(json_array_get(value, 1), spec->dtype, &spec->has_clamp_high, &spec->clamp_high,
                       &spec->clamp_high_i64)) ||
           refuse_value(error, "clamp", value, "[low, high], each a finite number or null");
}

static bool read_value(const json_t *value, const struct spec_key *key, struct poolc_spec *spec,
                       struct poolc_error *error)
{
    switch (key->kind) {
    case KEY_AXES:
        return read_axes(value, key, spec, error);
    case KEY_KERNEL:
        if (!json_is_string(value))
            return read_axes(value, key, spec, error);
        spec->global = strcasecmp(json_string_value(value), "global") == 0;
        return spec->global || refuse_value(error, key->name, value, kernel_form);
    case KEY_PAD:
        return json_is_string(value) ? read_word(value, key, spec, error) : read_pad(value, spec, error);
    case KEY_INDICES:
        return read_indices(value, spec, error);
    case KEY_CLAMP:
        return read_clamp(value, spec, error);
    default:
        return key_is_number(key) ? read_number(value, key, spec, error) : read_word(value, key, spec, error);
    }
}

static bool check_absence(const struct spec_key *key, const struct poolc_spec *spec,
                          struct poolc_error *error)
{
    char words[WANTED_SIZE];
    if (!(key->flags & KEY_REQUIRED) && (key->kind != KEY_KERNEL || key_misfit(key, spec)))
        return true;
    return refuse_key(error, key->name, "is missing or null; give %s",
                      key->kind == KEY_KERNEL  ? kernel_form
                      : key->kind == KEY_INPUT ? input_form
                                               : list_words(key, words));
}

static bool read_key(const json_t *object, const struct spec_key *key, struct poolc_spec *spec,
                     int64_t *batch, struct poolc_error *error)
{
    const json_t *value = json_given(object, key_culprit(key));
    if (!value)
        return check_absence(key, spec, error);
    if (key->kind == KEY_INPUT)
        return read_input(value, json_given(object, "layout"), spec, batch, error);
    if (strcmp(key->name, "index_type") == 0 && !spec->indices && spec->pass != POOLC_UNPOOL)
        return refuse_key(error, key->name, "is only for specs with indices; leave it out");
    if (!(key->flags & KEY_IN_QUANT))
        return read_value(value, key, spec, error);
    struct poolc_error fault;
    const json_t *member = json_given(value, key->name);
    return !member || read_value(member, key, spec, &fault) ||
           refuse_key(error, "quant", "member %s", fault.message);
}

/* The keys that only files have. */
static const struct {
    const char *name;
    json_type type;
    const char *wanted; /* NULL: any value will do */
} file_keys[] = {
    {"name", JSON_STRING, "a C identifier in quotes"},
    {"note", JSON_STRING, "text in quotes"},
    {"error", JSON_STRING, "the key that the refusal must name"},
    {"cases", JSON_ARRAY, "a list of cases"},
    {"quant", JSON_OBJECT, "an object of x_scale, x_zero, y_scale, y_zero, rounding"},
    {"$schema", JSON_STRING, NULL},
};
enum { FILE_KEY_COUNT = sizeof file_keys / sizeof *file_keys };

static bool check_names(json_t *object, bool of_quant, struct poolc_error *error)
{
    const char *names[MOST_SPEC_KEYS + FILE_KEY_COUNT] = {0}, **next = names;
    for (int i = 0; i < FILE_KEY_COUNT && !of_quant; i++)
        *next++ = file_keys[i].name;
    EACH_KEY (key)
        if (!(key->flags & KEY_NOT_IN_FILES) && (bool)(key->flags & KEY_IN_QUANT) == of_quant)
            *next++ = key->name;
    return check_key_names(object, names, of_quant ? "quant" : NULL, error);
}

bool spec_from_json(json_t *object, struct poolc_spec *spec, int64_t *batch, struct poolc_error *error)
{
    *spec = (struct poolc_spec){.struct_size = sizeof *spec};
    if (!check_names(object, false, error) || !check_names(json_given(object, "quant"), true, error))
        return false;
    for (int i = 0; i < FILE_KEY_COUNT; i++) {
        const json_t *value = json_given(object, file_keys[i].name);
        if (value && file_keys[i].wanted && json_typeof(value) != file_keys[i].type)
            return refuse_value(error, file_keys[i].name, value, file_keys[i].wanted);
    }
    uint64_t written = 0;
    EACH_KEY (key) {
        if (!(key->flags & KEY_NOT_IN_FILES) && !read_key(object, key, spec, batch, error))
            return false;
        written |= (uint64_t)(json_given(object, key_culprit(key)) != NULL) << (key - spec_keys);
    }
    if (*batch == POOLC_OPEN && (spec->x_channels || spec->y_channels))
        return refuse_key(error, spec->x_channels ? "x_channels" : "y_channels",
                          "cannot go with an open size");
    return keys_check_fit(spec, written, error) == POOLC_OK;
}
