/* A spec with nothing left to a default, for programs that know only the plain form of each key. It keeps the
 * user's strides and pads, which the canonical problem may have changed. */
#include "files/spec_file.h"
#include "files/spec_keys.h"

static json_int_t or_default(int32_t value, json_int_t fallback)
{
    return value ? value : fallback;
}

static json_t *real_or_default(double value, double fallback)
{
    return json_real(value != 0 ? value : fallback);
}

static void append_to(json_t *object, const char *key, json_t *value)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_array());
    json_array_append_new(json_object_get(object, key), value);
}

static void put_window(json_t *object, const struct poolc_spec *spec, const struct problem *problem)
{
    bool same = spec->pad_mode == POOLC_PAD_SAME_UPPER || spec->pad_mode == POOLC_PAD_SAME_LOWER;
    for (int i = 0; i < spec->rank; i++) {
        if (spec->adaptive[i]) {
            append_to(object, "adaptive", json_integer(spec->adaptive[i]));
            continue;
        }
        const struct axis *axis = &problem->axes[AXIS_COUNT - spec->rank + i];
        json_int_t after = same ? axis->after : spec->pad_after[i];
        append_to(object, "kernel", json_integer(axis->kernel));
        append_to(object, "stride", json_integer(or_default(spec->stride[i], axis->kernel)));
        append_to(object, "pad", json_pack("[II]", (json_int_t)axis->before, after));
        append_to(object, "dilation", json_integer(or_default(spec->dilation[i], 1)));
        json_object_set_new(object, "ceil_mode", json_boolean(spec->ceil_mode && !same));
    }
}

static void put_reduction(json_t *object, const struct poolc_spec *spec, const struct problem *problem)
{
    if (spec->op == POOLC_MAX)
        json_object_set_new(object, "indices", json_boolean(problem->indices));
    if (problem->indices)
        json_object_set_new(object, "index_type", json_string(index_type_names[problem->indices]));
    if (spec->op == POOLC_LP)
        json_object_set_new(object, "p", real_or_default(spec->p, 2));
    if (spec->op == POOLC_AVG)
        json_object_set_new(object, "include_pad", json_boolean(!spec->exclude_pad));
    if (spec->divisor)
        json_object_set_new(object, "divisor", json_integer(spec->divisor));
    if (spec->op == POOLC_AVG && !dtype_is_float(spec->dtype))
        json_object_set_new(object, "quant",
                            json_pack("{so si so si ss}", "x_scale", real_or_default(spec->x_scale, 1),
                                      "x_zero", spec->x_zero, "y_scale", real_or_default(spec->y_scale, 1),
                                      "y_zero", spec->y_zero, "rounding", rounding_names[spec->rounding]));
}

json_t *spec_with_defaults(const struct named_spec *named)
{
    const struct poolc_spec *spec = &named->spec;
    const struct problem *problem = &named->problem;
    json_t *object = json_pack("{ss ss ss}", "name", named->name, "op", op_names[spec->op], "pass",
                               pass_names[spec->pass]);
    int64_t shape[POOLC_MAX_RANK + 2];
    int axes = tensor_shape(problem, &(struct tensor){.pooled = false}, named->batch, shape);
    for (int i = 0; i < axes; i++)
        append_to(object, "input", json_integer(shape[i]));
    json_object_set_new(object, "layout", json_string(layout_name(spec->layout, spec->rank)));
    json_object_set_new(object, "dtype", json_string(dtype_name(spec->dtype)));
    put_window(object, spec, problem);
    put_reduction(object, spec, problem);
    json_object_set_new(object, "nan", json_string(nan_names[spec->nan_unspecified]));
    if (spec->pass == POOLC_FORWARD) {
        json_t *low = spec->has_clamp_low ? json_real(spec->clamp_low) : json_null();
        json_t *high = spec->has_clamp_high ? json_real(spec->clamp_high) : json_null();
        json_object_set_new(object, "clamp", json_pack("[oo]", low, high));
        json_object_set_new(object, "x_channels", json_integer(problem->x_channels));
        json_object_set_new(object, "y_channels", json_integer(problem->y_channels));
    }
    return object;
}
