#include "files/open_spec.h"

#include "files/json_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

bool spec_is_open(const struct named_spec *spec)
{
    return spec->problem.open || spec->batch == POOLC_OPEN;
}

const char *input_text(const int64_t *input, int axes, char text[INPUT_TEXT_SIZE])
{
    for (int i = 0, length = 0; i < axes; i++)
        length += snprintf(text + length, INPUT_TEXT_SIZE - length, "%s%" PRId64, i ? "," : "", input[i]);
    return text;
}

enum poolc_status spec_bind(const struct named_spec *spec, const int64_t *input, struct named_spec *fixed,
                            struct poolc_error *error)
{
    if (spec->batch != POOLC_OPEN && input[0] != spec->batch)
        return error_refuse(error, "input", "has a batch of %" PRId64 ", where the spec has %" PRId64,
                            input[0], spec->batch);
    *fixed = *spec;
    fixed->json = NULL;
    fixed->sized = NULL;
    fixed->batch = input[0];
    enum poolc_status status = problem_bind(&spec->problem, input, &fixed->problem, error);
    fixed->spec = fixed->problem.spec;
    return status;
}

enum poolc_status spec_set_sizes(struct named_spec *spec, const int64_t *input, struct poolc_error *error)
{
    struct named_spec fixed;
    enum poolc_status status = spec_bind(spec, input, &fixed, error);
    if (status != POOLC_OK)
        return status;
    free(spec->sized);
    spec->sized = malloc(sizeof fixed);
    if (!spec->sized)
        return error_no_memory(error);
    *spec->sized = fixed;
    return POOLC_OK;
}

const struct named_spec *spec_sized(const struct named_spec *spec)
{
    return spec_is_open(spec) ? spec->sized : spec;
}

static bool read_shape(const json_t *list, int axes, int64_t input[MOST_AXES])
{
    for (int i = 0; i < axes; i++) {
        double size = json_number_value(json_array_get(list, i));
        if (size < 1 || size > INT32_MAX || size != floor(size))
            return false;
        input[i] = (int64_t)size;
    }
    return json_array_size(list) == (size_t)axes;
}

/* Fills in a lone open entry. A length that it does not divide is refused when the list is read. */
static bool infer_shape(int64_t elements, int axes, int64_t input[MOST_AXES])
{
    int open = 0, place = 0;
    int64_t others = 1;
    for (int i = 0; i < axes; i++) {
        open += input[i] == POOLC_OPEN;
        place = input[i] == POOLC_OPEN ? i : place;
        others = input[i] == POOLC_OPEN ? others : saturating_product(others, input[i]);
    }
    if (open == 1)
        input[place] = elements < others ? 1 : elements / others;
    return open == 0 || (open == 1 && elements > 0);
}

enum poolc_status case_input(const struct named_spec *spec, int index, int64_t input[MOST_AXES],
                             struct poolc_error *error)
{
    const json_t *object = json_array_get(json_object_get(spec->json, "cases"), index);
    const json_t *given = json_given(object, "input"), *x = json_given(object, "x");
    int axes = input_shape(&spec->problem, spec->batch, input);
    int64_t elements = (int64_t)json_array_size(x ? x : json_given(object, "dx"));
    if (given ? !read_shape(given, axes, input) : !infer_shape(elements, axes, input))
        return error_refuse(error, "cases",
                            "entry %d needs the shape of x as \"input\": %d numbers from 1 up", index + 1,
                            axes);
    struct named_spec fixed;
    struct poolc_error refusal;
    if ((given || spec_is_open(spec)) && spec_bind(spec, input, &fixed, &refusal) != POOLC_OK)
        return error_refuse(error, "cases", "entry %d: %s", index + 1, refusal.message);
    return POOLC_OK;
}
