/* A spec with nothing left to a default, for programs that know only the plain form of each key. It keeps the
 * user's strides and pads, which the canonical problem may have changed. */
#include "files/spec_file.h"
#include "files/spec_keys.h"
#include "problem/open.h"

#include <math.h>
#include <string.h>

/* Works out the defaults that depend on other keys. "global" and "same" become numbers only where the sizes
 * are known. */
static struct poolc_spec resolve(const struct named_spec *named)
{
    struct poolc_spec spec = named->spec;
    const struct problem *problem = &named->problem;
    spec.global &= has_open_axis(problem);
    spec.ceil_mode &= spec.pad_mode == POOLC_PAD_EXPLICIT;
    spec.indices = (int32_t)problem->indices;
    if (!problem->open && named->batch != POOLC_OPEN) {
        spec.x_channels = (int32_t)problem->x_channels;
        spec.y_channels = (int32_t)problem->y_channels;
    }
    for (int i = 0; i < spec.rank && !spec.global; i++) {
        spec.kernel[i] = (int32_t)problem->axes[AXIS_COUNT - spec.rank + i].kernel;
        spec.stride[i] = spec.stride[i] ? spec.stride[i] : spec.kernel[i];
    }
    return spec;
}

static json_t *list_of(const struct spec_key *key, const struct poolc_spec *spec,
                       const struct named_spec *named)
{
    int64_t shape[POOLC_MAX_RANK + 2];
    int axes = input_shape(&named->problem, named->batch, shape);
    json_t *list = json_array();
    for (int i = 0; key->kind == KEY_INPUT && i < axes; i++)
        json_array_append_new(list, shape[i] == POOLC_OPEN ? json_null() : json_integer(shape[i]));
    for (int i = 0; key->kind == KEY_PAD && i < spec->rank; i++) {
        const struct axis *axis = &named->problem.axes[AXIS_COUNT - spec->rank + i];
        bool same = spec->pad_mode == POOLC_PAD_SAME_UPPER || spec->pad_mode == POOLC_PAD_SAME_LOWER;
        json_int_t after = same ? axis->after : spec->pad_after[i];
        json_array_append_new(list, json_pack("[II]", (json_int_t)axis->before, after));
    }
    for (int i = 0; key->kind != KEY_INPUT && key->kind != KEY_PAD && i < spec->rank; i++) {
        json_int_t entry = (json_int_t)key_get(key, spec, i);
        json_array_append_new(list, json_integer(entry ? entry : key->fallback));
    }
    return list;
}

static json_t *bound_of(const struct problem *problem, bool given, double bound, int64_t exact)
{
    if (!given)
        return json_null();
    return problem->dtype == POOLC_I64 ? json_integer(exact) : json_real(bound);
}

/* Returns NULL for a key that is absent and has no default. */
static json_t *value_of(const struct spec_key *key, const struct poolc_spec *spec,
                        const struct named_spec *named)
{
    double value = key_is_set(key, spec) ? key_get(key, spec, 0) : key->fallback;
    const struct problem *problem = &named->problem;
    if (key->kind == KEY_KERNEL && spec->global)
        return json_string("global");
    if (key->kind == KEY_PAD && spec->pad_mode != POOLC_PAD_EXPLICIT && has_open_axis(problem))
        return json_string(key_word(key, spec->pad_mode));
    switch (key->kind) {
    case KEY_WORD:
    case KEY_NAN:
    case KEY_DTYPE:
        return *key_word(key, (int)value) ? json_string(key_word(key, (int)value)) : NULL;
    case KEY_LAYOUT:
        return json_string(layout_name(spec->layout, spec->rank));
    case KEY_BOOLEAN:
        return json_boolean(strcmp(key_word(key, (int)value), "true") == 0);
    case KEY_INDICES:
        return json_boolean(spec->indices);
    case KEY_REAL:
    case KEY_POWER:
        return value == INFINITY ? json_string("inf") : value != 0 ? json_real(value) : NULL;
    case KEY_CLAMP:
        return json_pack("[oo]", bound_of(problem, spec->has_clamp_low, spec->clamp_low, problem->least),
                         bound_of(problem, spec->has_clamp_high, spec->clamp_high, problem->most));
    default:
        if (key_is_number(key))
            return value != 0 || key->kind == KEY_INTEGER ? json_integer((json_int_t)value) : NULL;
        return key_is_set(key, spec) || key->fallback || key->kind == KEY_PAD ? list_of(key, spec, named)
                                                                              : NULL;
    }
}

json_t *spec_with_defaults(const struct named_spec *named)
{
    struct poolc_spec spec = resolve(named);
    /* These keys keep their places at the front when they get their values. */
    json_t *object = json_pack("{ss sn sn sn sn}", "name", named->name, "op", "pass", "input", "layout");
    EACH_KEY (key) {
        json_t *value =
            key->flags & KEY_NOT_IN_FILES || key_misfit(key, &spec) ? NULL : value_of(key, &spec, named);
        if (key->flags & KEY_IN_QUANT && value && !json_object_get(object, "quant"))
            json_object_set_new(object, "quant", json_object());
        if (value)
            json_object_set_new(key->flags & KEY_IN_QUANT ? json_object_get(object, "quant") : object,
                                key->name, value);
    }
    return object;
}
