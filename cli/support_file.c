/* Reads a support file. Each key of an entry comes out as "any", or as a list of single values and ranges. */
#include "cli/support.h"
#include "files/file.h"
#include "files/spec_keys.h"

#include <stdlib.h>
#include <string.h>

enum { SUPPORT_FILE_MAX_BYTES = 1 << 20 };

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static bool is_range(const json_t *value)
{
    const json_t *low = json_object_get(value, "min"), *high = json_object_get(value, "max");
    return json_object_size(value) == 2 && json_is_number(low) && json_is_number(high) &&
           json_number_value(low) >= -INT32_MAX && json_number_value(low) <= json_number_value(high) &&
           json_number_value(high) <= INT32_MAX;
}

static json_t *refuse_choice(const struct spec_key *key, const json_t *value, const char *wanted,
                             struct poolc_error *error)
{
    char quoted[JSON_QUOTE_SIZE];
    error_refuse(error, key->name, "has the value %s; give \"any\", or one or a list of: %s",
                 json_quote(value, quoted), wanted);
    return NULL;
}

static json_t *read_word(const struct spec_key *key, const json_t *value, struct poolc_error *error)
{
    int place = json_is_string(value) ? find_word(key, json_string_value(value)) : -1;
    if (place >= 0)
        return json_string(key_word(key, place));
    char words[160] = "";
    for (int i = 0; key_word(key, i); i++)
        snprintf(words + strlen(words), sizeof words - strlen(words), "%s%s", *words ? ", " : "",
                 key_word(key, i));
    return refuse_choice(key, value, words, error);
}

/* Returns a new reference to the value as a command would find it in its spec, or NULL. */
static json_t *read_choice(const struct spec_key *key, json_t *value, struct poolc_error *error)
{
    if (key->kind == KEY_BOOLEAN || key->kind == KEY_INDICES)
        return json_is_boolean(value) ? json_incref(value) : refuse_choice(key, value, "true, false", error);
    if (key_word(key, 0) && key->kind != KEY_PAD)
        return read_word(key, value, error);
    if (json_is_number(value) || is_range(value) || (key->kind == KEY_POWER && is_text(value, "inf")) ||
        (key->kind == KEY_CLAMP && json_is_null(value)))
        return json_incref(value);
    return refuse_choice(key, value, "numbers, and ranges such as {\"min\": 1, \"max\": 3}", error);
}

static json_t *read_choices(const struct spec_key *key, json_t *value, struct poolc_error *error)
{
    if (is_text(value, "any"))
        return json_incref(value);
    json_t *choices = json_array();
    for (size_t i = 0; i < (json_is_array(value) ? json_array_size(value) : 1); i++) {
        if (json_array_append_new(
                choices, read_choice(key, json_is_array(value) ? json_array_get(value, i) : value, error)) !=
            0) {
            json_decref(choices);
            return NULL;
        }
    }
    return choices;
}

static bool check_names(json_t *object, bool of_quant, struct poolc_error *error)
{
    const char *names[MOST_SPEC_KEYS + 3] = {"note", of_quant ? "note" : "quant"}, **next = names + 2;
    EACH_KEY (key)
        if (!(key->flags & KEY_NOT_IN_FILES) && (bool)(key->flags & KEY_IN_QUANT) == of_quant)
            *next++ = key->name;
    return check_key_names(object, names, of_quant ? "quant" : NULL, error);
}

/* The members of "quant" come out beside the other keys. */
static bool read_entry(json_t *written, json_t *entry, struct poolc_error *error)
{
    json_t *quant = json_given(written, "quant");
    if (!json_is_object(written)) {
        error_set(error, POOLC_REFUSED, NULL,
                  "give an object of spec keys, each with the values that it may have");
        return false;
    }
    if (quant && !json_is_object(quant) && !is_text(quant, "any"))
        return refuse_key(error, "quant", "must be \"any\", or an object of its own keys");
    if (!check_names(written, false, error) || !check_names(quant, true, error))
        return false;
    EACH_KEY (key) {
        json_t *value = !(key->flags & KEY_IN_QUANT) ? json_given(written, key->name)
                        : json_is_object(quant)      ? json_given(quant, key->name)
                                                     : quant;
        if (value && json_object_set_new(entry, key->name, read_choices(key, value, error)) != 0)
            return false;
    }
    return true;
}

static json_t *read_entries(const char *path, json_t *written, struct poolc_error *error)
{
    json_t *support = json_array();
    for (size_t i = 0; i < (json_array_size(written) ? json_array_size(written) : 1); i++) {
        struct poolc_error fault = {.message = "out of memory"};
        if (json_array_append_new(support, json_object()) != 0 ||
            !read_entry(json_is_array(written) ? json_array_get(written, i) : written,
                        json_array_get(support, i), &fault)) {
            error_set(error, POOLC_REFUSED, NULL, "%s: entry %zu: %s", path, i + 1, fault.message);
            json_decref(support);
            return NULL;
        }
    }
    return support;
}

json_t *support_read(const char *path, struct poolc_error *error)
{
    size_t size;
    char *text = file_read(path, SUPPORT_FILE_MAX_BYTES, &size, error);
    json_t *written = text ? json_parse_text(path, text, size, error) : NULL;
    json_t *support = written ? read_entries(path, written, error) : NULL;
    json_decref(written);
    free(text);
    return support;
}
