/* Reads a shape key: words in any order, each a bare name or key=value. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "problem/problem.h"

#define BLANKS " \t\r\n"

enum field_kind { BARE_NAME, NAME, FLAG, INTEGER, REAL, SIZES, LIST, KERNEL, PAD, CLAMP };

struct field {
    const char *key;
    enum field_kind kind;
    unsigned offset;
    const char *const *names; /* of a FLAG: the one that clears it, then the one that sets it */
};

static const char *const false_true[] = {"false", "true", NULL};
static const char *const true_false[] = {"true", "false", NULL};
static const char *const nan_names[] = {"propagate", "unspecified", NULL};

#define AT(member) offsetof(struct poolc_spec, member)

/* Values are read in this order, so the rank is known before any other list. */
enum { FIELD_OP, FIELD_LAYOUT, FIELD_CHANNELS, FIELD_SIZE };
static const struct field fields[] = {
    [FIELD_OP] = {"op", BARE_NAME, AT(op), op_names},
    [FIELD_LAYOUT] = {"layout", BARE_NAME, AT(layout), layout_names},
    [FIELD_CHANNELS] = {"channels", INTEGER, AT(channels), NULL},
    [FIELD_SIZE] = {"size", SIZES, AT(size), NULL},
    {"pass", BARE_NAME, AT(pass), pass_names},
    {"dtype", BARE_NAME, AT(dtype), dtype_names},
    {"kernel", KERNEL, AT(kernel), NULL},
    {"adaptive", LIST, AT(adaptive), NULL},
    {"stride", LIST, AT(stride), NULL},
    {"pad", PAD, AT(pad_mode), pad_mode_names},
    {"dilation", LIST, AT(dilation), NULL},
    {"ceil_mode", FLAG, AT(ceil_mode), false_true},
    {"include_pad", FLAG, AT(exclude_pad), true_false},
    {"divisor", INTEGER, AT(divisor), NULL},
    {"p", REAL, AT(p), NULL},
    {"indices", NAME, AT(indices), index_type_names},
    {"nan", FLAG, AT(nan_unspecified), nan_names},
    {"clamp", CLAMP, AT(clamp_low), NULL},
    {"rounding", NAME, AT(rounding), rounding_names},
    {"x_scale", REAL, AT(x_scale), NULL},
    {"x_zero", INTEGER, AT(x_zero), NULL},
    {"y_scale", REAL, AT(y_scale), NULL},
    {"y_zero", INTEGER, AT(y_zero), NULL},
    {"x_channels", INTEGER, AT(x_channels), NULL},
    {"y_channels", INTEGER, AT(y_channels), NULL},
};
enum { FIELD_COUNT = sizeof fields / sizeof *fields };

static int find_name(const char *const *names, const char *word)
{
    for (int i = 0; names[i]; i++)
        if (*word && strcmp(names[i], word) == 0)
            return i;
    return -1;
}

static bool skip(const char **text, char expected)
{
    bool found = **text == expected;
    *text += found;
    return found;
}

static bool read_integer(const char **text, int32_t *value)
{
    char *end;
    long long number = strtoll(*text, &end, 10);
    bool valid = end != *text && number >= -INT32_MAX && number <= INT32_MAX;
    *value = valid ? (int32_t)number : 0;
    *text = end;
    return valid;
}

static bool read_real(const char **text, double *value)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", 0);
    char *end;
    *value = strtod_l(*text, &end, plain);
    freelocale(plain);
    bool valid = end != *text;
    *text = end;
    return valid;
}

/* Reads sizes, or with `seconds` pairs that may be written as one number. Returns how many, or 0. */
static int read_list(const char *text, int32_t *values, int32_t *seconds)
{
    int count = 0;
    do {
        if (count == POOLC_MAX_RANK || !read_integer(&text, &values[count]) ||
            (!seconds && values[count] < 1))
            return 0;
        if (seconds)
            seconds[count] = values[count];
        if (seconds && skip(&text, ':') && !read_integer(&text, &seconds[count]))
            return 0;
        count++;
    } while (skip(&text, ','));
    return *text ? 0 : count;
}

static bool read_per_axis(const char *text, int rank, int32_t *values, int32_t *seconds)
{
    int count = read_list(text, values, seconds);
    for (int i = 1; count == 1 && i < rank; i++) {
        values[i] = values[0];
        if (seconds)
            seconds[i] = seconds[0];
    }
    return count == 1 || count == rank;
}

static bool read_clamp(const char *text, struct poolc_spec *spec)
{
    spec->has_clamp_low = read_real(&text, &spec->clamp_low);
    if (!skip(&text, ':'))
        return false;
    spec->has_clamp_high = read_real(&text, &spec->clamp_high);
    return !*text;
}

/* A zero in the struct asks for the default, so a zero that is written out must not get there. */
static bool read_value(const struct field *field, const char *text, struct poolc_spec *spec)
{
    void *member = (char *)spec + field->offset;
    int name = field->names ? find_name(field->names, text) : -1;
    switch (field->kind) {
    case BARE_NAME:
    case NAME:
        *(int32_t *)member = name;
        return name >= 0;
    case FLAG:
        *(bool *)member = name == 1;
        return name >= 0;
    case INTEGER:
        return read_integer(&text, member) && !*text &&
               (*(int32_t *)member || member == &spec->x_zero || member == &spec->y_zero);
    case REAL:
        return read_real(&text, member) && !*text && *(double *)member != 0;
    case SIZES:
        spec->rank = read_list(text, member, NULL);
        return spec->rank > 0;
    case LIST:
        return read_per_axis(text, spec->rank, member, NULL);
    case KERNEL:
        spec->global = strcmp(text, "global") == 0;
        return spec->global || read_per_axis(text, spec->rank, member, NULL);
    case PAD:
        spec->pad_mode = name > 0 ? name : POOLC_PAD_EXPLICIT;
        return name > 0 || read_per_axis(text, spec->rank, spec->pad_before, spec->pad_after);
    case CLAMP:
        return read_clamp(text, spec);
    }
    return false;
}

static int find_field(const char *word, bool bare)
{
    for (int i = 0; i < FIELD_COUNT; i++)
        if (bare ? fields[i].kind == BARE_NAME && find_name(fields[i].names, word) >= 0
                 : strcmp(fields[i].key, word) == 0)
            return i;
    return -1;
}

static enum poolc_status split_words(char *text, const char *values[FIELD_COUNT], struct poolc_error *error)
{
    char *rest;
    for (char *word = strtok_r(text, BLANKS, &rest); word; word = strtok_r(NULL, BLANKS, &rest)) {
        char *equals = strchr(word, '=');
        if (equals)
            *equals = '\0';
        int field = find_field(word, !equals);
        if (field < 0)
            return error_refuse(error, word, "is not a word of a shape key");
        if (values[field])
            return error_refuse(error, fields[field].key, "stands twice in the shape key");
        values[field] = equals ? equals + 1 : word;
    }
    return POOLC_OK;
}

static enum poolc_status read_values(const char *const values[FIELD_COUNT], struct poolc_spec *spec,
                                     struct poolc_error *error)
{
    for (int i = 0; i < FIELD_COUNT; i++) {
        if (!values[i] && (i == FIELD_OP || i == FIELD_CHANNELS || i == FIELD_SIZE))
            return error_refuse(error, fields[i].key, "is missing from the shape key");
        if (values[i] && !read_value(&fields[i], values[i], spec))
            return error_refuse(error, fields[i].key, "cannot be \"%s\" in this shape key", values[i]);
    }

    int named_rank = spec->layout % POOLC_MAX_RANK + 1;
    spec->layout /= POOLC_MAX_RANK;
    if (values[FIELD_LAYOUT] && named_rank != spec->rank)
        return error_refuse(error, "layout", "%s has %d spatial axes, but the size has %d",
                            values[FIELD_LAYOUT], named_rank, spec->rank);
    return POOLC_OK;
}

enum poolc_status poolc_parse_key(const char *key, struct poolc_spec *spec, struct poolc_error *error)
{
    if (!key)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "the shape key is NULL");
    char text[POOLC_KEY_SIZE];
    size_t length = strnlen(key, sizeof text);
    if (length == sizeof text)
        return error_set(error, POOLC_REFUSED, NULL, "a shape key has at most %d characters",
                         POOLC_KEY_SIZE - 1);
    memcpy(text, key, length + 1);

    const char *values[FIELD_COUNT] = {0};
    struct poolc_spec own = {.struct_size = sizeof own};
    enum poolc_status status = split_words(text, values, error);
    if (status == POOLC_OK)
        status = read_values(values, &own, error);
    return status == POOLC_OK ? struct_export(spec, &own, sizeof own, "poolc_spec", error) : status;
}

enum poolc_status problem_from_key(const char *key, struct problem *problem, struct poolc_error *error)
{
    struct poolc_spec spec = {.struct_size = sizeof spec};
    enum poolc_status status = poolc_parse_key(key, &spec, error);
    return status == POOLC_OK ? problem_from_spec(&spec, problem, error) : status;
}
