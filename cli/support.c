/* Holds specs to a support file. All goes by the table of keys, and by the spec as a command is given it. */
#include "cli/support.h"

#include "files/spec_keys.h"
#include "verify/random.h"
#include "verify/random_spec.h"
#include "verify/shapes.h"

#include <math.h>

enum { MOST_DRAWS = 100000, MOST_WORK = 60000 };

static double member(const json_t *range, const char *name)
{
    return json_number_value(json_object_get(range, name));
}

static bool choice_takes(const json_t *choice, const json_t *value)
{
    double number = json_number_value(value);
    if (!json_is_number(value))
        return json_equal(choice, value);
    if (json_is_object(choice))
        return number >= member(choice, "min") && number <= member(choice, "max");
    return json_is_number(choice) && json_number_value(choice) == number;
}

static json_t *draw_choice(const json_t *choices, struct random *random)
{
    json_t *choice = json_array_get(choices, random_bits(random) % json_array_size(choices));
    if (!json_is_object(choice))
        return json_incref(choice);
    double low = ceil(member(choice, "min")), high = floor(member(choice, "max"));
    return low <= high ? json_integer(random_between(random, (int64_t)low, (int64_t)high))
                       : json_real(member(choice, "min"));
}

/* Returns a copy of a key's value in which every number or word is among the choices, or NULL if they are
 * none.
 */
static json_t *conform_value(json_t *value, const json_t *choices, struct random *random)
{
    if (json_is_string(choices))
        return json_incref(value);
    if (json_array_size(choices) == 0)
        return NULL;
    if (json_is_array(value)) {
        json_t *list = json_array();
        for (size_t i = 0; i < json_array_size(value); i++)
            json_array_append_new(list, conform_value(json_array_get(value, i), choices, random));
        return list;
    }
    for (size_t i = 0; i < json_array_size(choices); i++)
        if (choice_takes(json_array_get(choices, i), value))
            return json_incref(value);
    return draw_choice(choices, random);
}

/* Makes a spec like `spec` of the entry's values. A key that the entry leaves out gets its default, if it has
 * one. Returns false if the result is no valid spec. */
static bool conform(const json_t *entry, const struct named_spec *spec, struct random *random,
                    struct named_spec *conformed)
{
    json_t *keys = spec_with_defaults(spec);
    EACH_KEY (key) {
        json_t *owner = key->flags & KEY_IN_QUANT ? json_object_get(keys, "quant") : keys;
        json_t *value = json_object_get(owner, key->name), *choices = json_object_get(entry, key->name);
        bool has_default = !(key->flags & KEY_REQUIRED) && key->kind != KEY_KERNEL;
        if (value && (choices || has_default) &&
            json_object_set_new(owner, key->name, conform_value(value, choices, random)) != 0)
            json_object_del(owner, key->name);
    }
    *conformed = *spec;
    bool valid =
        spec_from_json(keys, &conformed->spec, &conformed->batch, NULL) && spec_check(conformed, NULL);
    json_decref(keys);
    return valid;
}

static bool entry_takes(const json_t *entry, const struct named_spec *spec)
{
    struct named_spec conformed;
    return conform(entry, spec, &(struct random){0}, &conformed) && specs_are_alike(spec, &conformed);
}

bool support_takes(const json_t *support, const struct named_spec *spec)
{
    for (size_t i = 0; i < json_array_size(support); i++)
        if (entry_takes(json_array_get(support, i), spec))
            return true;
    return !support;
}

/* The operation, pass, type and layout decide how the other keys are drawn, so they cannot be changed after.
 */
static bool takes_kind_of(const json_t *entry, const struct poolc_spec *spec)
{
    EACH_KEY (key) {
        const json_t *choices = json_object_get(entry, key->name);
        if (!(key->flags & KEY_BARE) || json_is_string(choices))
            continue;
        bool taken = !choices && (key->flags & KEY_REQUIRED || !key_is_set(key, spec));
        json_t *word = json_string(key->kind == KEY_LAYOUT ? layout_name(spec->layout, spec->rank)
                                                           : key_word(key, (int)key_get(key, spec, 0)));
        for (size_t i = 0; i < json_array_size(choices); i++)
            taken = taken || choice_takes(json_array_get(choices, i), word);
        json_decref(word);
        if (!taken)
            return false;
    }
    return true;
}

enum poolc_status support_draw(const json_t *support, uint64_t seed, int64_t number, struct poolc_spec *spec,
                               int64_t *batch, struct poolc_error *error)
{
    struct random random = random_stream(seed, number);
    size_t place = number % json_array_size(support);
    const json_t *entry = json_array_get(support, place);
    for (int i = 0; i < MOST_DRAWS; i++) {
        struct named_spec drawn = {.name = "drawn"}, conformed;
        drawn.spec = random_spec(random_bits(&random), number, &drawn.batch);
        if (takes_kind_of(entry, &drawn.spec) && spec_check(&drawn, NULL) &&
            conform(entry, &drawn, &random, &conformed) && entry_takes(entry, &conformed) &&
            checking_work(&conformed.problem, conformed.batch) <= MOST_WORK) {
            *spec = conformed.spec;
            *batch = conformed.batch;
            return POOLC_OK;
        }
    }
    return error_set(error, POOLC_REFUSED, NULL, "entry %zu: its values make no spec that is valid and small",
                     place + 1);
}
