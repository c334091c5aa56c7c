/* Reads a shape key: words in any order, each a bare name or key=value. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "problem/keys.h"
#include "problem/real_text.h"

#define BLANKS " \t\r\n"

static int find_word(const struct spec_key *key, const char *word)
{
    for (int i = 0; key_word(key, i); i++)
        if (*word && strcmp(key_word(key, i), word) == 0)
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
    size_t length = real_parse(*text, value);
    *text += length;
    return length > 0;
}

/* A number from 1 up or, if it may be open, a question mark. */
static bool read_size(const char **text, bool may_be_open, int32_t *value)
{
    *value = POOLC_OPEN;
    return (may_be_open && skip(text, '?')) || (read_integer(text, value) && *value > 0);
}

/* Reads sizes, or with `seconds` pairs that may be written as one number. Returns how many, or 0. */
static int read_list(const char *text, bool may_be_open, int32_t *values, int32_t *seconds)
{
    int count = 0;
    do {
        if (count == POOLC_MAX_RANK ||
            !(seconds ? read_integer(&text, &values[count]) : read_size(&text, may_be_open, &values[count])))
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
    int count = read_list(text, false, values, seconds);
    for (int i = 1; count == 1 && i < rank; i++) {
        values[i] = values[0];
        if (seconds)
            seconds[i] = seconds[0];
    }
    return count == 1 || count == rank;
}

static bool read_bound(const char **text, enum poolc_dtype dtype, double *bound, int64_t *exact)
{
    char *end;
    errno = 0;
    long long whole = strtoll(*text, &end, 10);
    if (dtype != POOLC_I64 || end == *text || (*end && *end != ':'))
        return read_real(text, bound);
    *exact = whole;
    *text = errno ? *text : end;
    return !errno;
}

static bool read_clamp(const char *text, struct poolc_spec *spec)
{
    spec->has_clamp_low = read_bound(&text, spec->dtype, &spec->clamp_low, &spec->clamp_low_i64);
    if (!skip(&text, ':'))
        return false;
    spec->has_clamp_high = read_bound(&text, spec->dtype, &spec->clamp_high, &spec->clamp_high_i64);
    return !*text;
}

/* A zero in the struct asks for the default, so a zero that is written out must not get there. */
static bool read_value(const struct spec_key *key, const char *text, struct poolc_spec *spec)
{
    void *member = (char *)spec + key->offset;
    int word = find_word(key, text);
    switch (key->kind) {
    case KEY_INTEGER:
    case KEY_NONZERO:
    case KEY_COUNT:
        if (key->flags & KEY_IS_SIZE && *text == '?')
            return read_size(&text, true, member) && !*text;
        return read_integer(&text, member) && !*text && (key->kind == KEY_INTEGER || key_is_set(key, spec));
    case KEY_REAL:
    case KEY_POWER:
        return read_real(&text, member) && !*text && key_is_set(key, spec);
    case KEY_SIZE:
        spec->rank = read_list(text, true, member, NULL);
        return spec->rank > 0;
    case KEY_AXES:
        return read_per_axis(text, spec->rank, member, NULL);
    case KEY_KERNEL:
        spec->global = strcmp(text, "global") == 0;
        return spec->global || read_per_axis(text, spec->rank, member, NULL);
    case KEY_PAD:
        spec->pad_mode = word > 0 ? word : POOLC_PAD_EXPLICIT;
        return word > 0 || read_per_axis(text, spec->rank, spec->pad_before, spec->pad_after);
    case KEY_CLAMP:
        return read_clamp(text, spec);
    default:
        key_set(key, spec, 0, word < 0 ? 0 : word);
        return word >= 0;
    }
}

static const struct spec_key *find_key(const char *word, bool bare)
{
    EACH_KEY (key)
        if (bare ? key->flags & KEY_BARE && find_word(key, word) >= 0
                 : !(key->flags & KEY_ONLY_IN_FILES) && strcmp(key->name, word) == 0)
            return key;
    return NULL;
}

static enum poolc_status split_words(char *text, const char *values[MOST_SPEC_KEYS],
                                     struct poolc_error *error)
{
    char *rest;
    for (char *word = strtok_r(text, BLANKS, &rest); word; word = strtok_r(NULL, BLANKS, &rest)) {
        char *equals = strchr(word, '=');
        if (equals)
            *equals = '\0';
        const struct spec_key *key = find_key(word, !equals);
        if (!key)
            return error_refuse(error, word, "is not a word of a shape key");
        if (values[key - spec_keys])
            return error_refuse(error, key->name, "stands twice in the shape key");
        values[key - spec_keys] = equals ? equals + 1 : word;
    }
    return POOLC_OK;
}

/* In the table's order, so the rank is known before any other list. */
static enum poolc_status read_values(const char *const values[MOST_SPEC_KEYS], struct poolc_spec *spec,
                                     struct poolc_error *error)
{
    const char *layout = NULL;
    EACH_KEY (key) {
        const char *value = values[key - spec_keys];
        if (!value && key->flags & KEY_REQUIRED && !(key->flags & KEY_ONLY_IN_FILES))
            return error_refuse(error, key->name, "is missing from the shape key");
        if (value && !read_value(key, value, spec))
            return error_refuse(error, key->name, "cannot be \"%s\" in this shape key", value);
        layout = key->kind == KEY_LAYOUT ? value : layout;
    }

    /* A layout's word tells a rank too. */
    int named_rank = spec->layout % POOLC_MAX_RANK + 1;
    spec->layout /= POOLC_MAX_RANK;
    if (layout && named_rank != spec->rank)
        return error_refuse(error, "layout", "%s has %d spatial axes, but the size has %d", layout,
                            named_rank, spec->rank);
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

    const char *values[MOST_SPEC_KEYS] = {0};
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
