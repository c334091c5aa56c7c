#include "cli/shrink.h"

#include "cli/support.h"
#include "files/spec_keys.h"
#include "timing/timing.h"
#include "verify/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Where a smaller spec gets its inputs from. */
enum source { FROM_FRONT, FROM_BACK, FROM_SEED, SOURCE_COUNT };

struct search {
    const struct shrinking *shrinking;
    const struct trial *trial;
    struct failing_case *best;
};

void failing_case_free(struct failing_case *failing)
{
    if (!failing)
        return;
    operands_free(&failing->operands);
    json_decref(failing->spec.json);
    free(failing);
}

/* Takes over `keys`. Returns NULL if they make no valid spec. */
static struct failing_case *case_create(const struct named_spec *origin, json_t *keys)
{
    struct failing_case *made = calloc(1, sizeof *made);
    if (!made) {
        json_decref(keys);
        return NULL;
    }
    struct named_spec *spec = &made->spec;
    *spec = *origin;
    spec->json = keys;
    if (keys && spec_from_json(keys, &spec->spec, &spec->batch, NULL) && spec_check(spec, NULL) &&
        operands_create(&made->operands, &spec->problem, spec->batch, NULL) == POOLC_OK)
        return made;
    failing_case_free(made);
    return NULL;
}

/* Copies the corner at the front or the back of every axis. Where `to` is longer, the edge is repeated. */
static void crop(const struct operands *to, const struct operands *from, int tensor, bool from_back)
{
    const struct tensor *described = &to->signature.tensors[tensor];
    int64_t to_shape[MOST_AXES], from_shape[MOST_AXES];
    int axes = tensor_shape(to->problem, described, to->batch, to_shape), size = dtype_size(described->dtype);
    tensor_shape(from->problem, described, from->batch, from_shape);
    for (int64_t i = 0; i < to->arrays[tensor].count; i++) {
        int64_t rest = i, place = 0, step = 1;
        for (int axis = axes - 1; axis >= 0; axis--) {
            int64_t shift = from_back ? MAX(0, from_shape[axis] - to_shape[axis]) : 0;
            place += step * MIN(rest % to_shape[axis] + shift, from_shape[axis] - 1);
            rest /= to_shape[axis];
            step *= from_shape[axis];
        }
        memcpy((char *)to->arrays[tensor].data + i * size,
               (const char *)from->arrays[tensor].data + place * size, size);
    }
}

static void crop_inputs(const struct operands *to, const struct operands *from, bool from_back)
{
    for (int i = 0; i < to->signature.inputs; i++)
        crop(to, from, i, from_back);
}

static bool reads_indices(const struct operands *operands)
{
    return operands->problem->indices && operands->problem->pass != POOLC_FORWARD;
}

/* Indices mean nothing in another shape, so with them only seeded data will do. */
static bool fill(const struct search *search, struct operands *operands, enum source source)
{
    const struct operands *best = &search->best->operands;
    if (source == FROM_SEED)
        return data_kind_applies(search->trial->kind, operands->problem) &&
               data_fill(operands, search->trial->kind, search->trial->seed, NULL) == POOLC_OK;
    if (reads_indices(operands) || reads_indices(best) ||
        (source == FROM_BACK && operands->arrays[0].count == best->arrays[0].count))
        return false;
    crop_inputs(operands, best, source == FROM_BACK);
    return true;
}

/* A wrong result must not turn into a crash, nor one kind of crash into another: that would be another fault.
 */
static bool fails_alike(const struct search *search, struct failing_case *candidate)
{
    if (clock_seconds() >= search->shrinking->deadline)
        return false;
    struct runner *runner = search->shrinking->runner;
    const struct job *job = runner->job;
    runner->job = &(struct job){.spec = &candidate->spec};
    runner->quiet = true;
    enum outcome outcome = runner->backend->run(runner, &candidate->operands, &candidate->fault);
    runner->quiet = false;
    runner->job = job;

    const struct poolc_error *fault = &search->best->fault;
    candidate->wrong_result = search->best->wrong_result;
    if (candidate->wrong_result)
        return outcome == OUTCOME_PASSED &&
               reference_judge(&candidate->operands, NULL, &candidate->fault) == POOLC_FAILED;
    bool bad_file = fault->status == POOLC_BAD_ARGUMENT; /* its message has the path of one run */
    return outcome == OUTCOME_FAILED && candidate->fault.status == fault->status &&
           (bad_file || strcmp(candidate->fault.message, fault->message) == 0);
}

static bool keep_if(struct search *search, struct failing_case *candidate, bool fails)
{
    failing_case_free(fails ? search->best : candidate);
    if (fails)
        search->best = candidate;
    return fails;
}

/* Takes over `keys`, and returns whether they are now the best case's. */
static bool try_keys(struct search *search, json_t *keys)
{
    struct failing_case *best = search->best, *candidate = case_create(&best->spec, keys);
    if (candidate && specs_are_alike(&candidate->spec, &best->spec)) {
        candidate->spec.json = best->spec.json;
        best->spec.json = keys;
        failing_case_free(candidate);
        return true;
    }
    bool allowed = candidate && support_takes(search->shrinking->support, &candidate->spec), fails = false;
    for (enum source source = FROM_FRONT; allowed && !fails && source < SOURCE_COUNT; source++)
        fails = fill(search, &candidate->operands, source) && fails_alike(search, candidate);
    return keep_if(search, candidate, fails);
}

static bool drop_key(struct search *search, const char *name)
{
    if (!json_object_get(search->best->spec.json, name))
        return false;
    json_t *keys = json_deep_copy(search->best->spec.json);
    json_object_del(keys, name);
    return try_keys(search, keys);
}

/* One of the numbers in a key's value, which is a list of numbers or of pairs; NULL past the last. */
static json_t *number_at(const json_t *keys, const char *name, size_t place)
{
    const json_t *list = json_object_get(keys, name);
    return json_is_array(json_array_get(list, 0)) ? json_array_get(json_array_get(list, place / 2), place % 2)
                                                  : json_array_get(list, place);
}

static bool lessen(struct search *search, const char *name, size_t place)
{
    json_int_t number = json_integer_value(number_at(search->best->spec.json, name, place)), tried = -1;
    const json_int_t smaller[] = {(number + 1) / 2, number * 3 / 4, number - 2, number - 1};
    for (size_t i = 0; i < sizeof smaller / sizeof *smaller; i++) {
        if (smaller[i] == tried || smaller[i] < 0 || smaller[i] >= number)
            continue;
        json_t *keys = json_deep_copy(search->best->spec.json);
        json_integer_set(number_at(keys, name, place), tried = smaller[i]);
        if (try_keys(search, keys))
            return true;
    }
    return false;
}

/* A window that lies mostly in the padding can lose a tap only together with the pad that holds it. */
static bool trim_window(struct search *search, size_t pad_place)
{
    json_t *keys = json_deep_copy(search->best->spec.json);
    json_t *kernel = number_at(keys, "kernel", pad_place / 2), *pad = number_at(keys, "pad", pad_place);
    json_int_t dilation = MAX(1, json_integer_value(number_at(keys, "dilation", pad_place / 2)));
    json_integer_set(kernel, json_integer_value(kernel) - 1);
    json_integer_set(pad, json_integer_value(pad) - dilation);
    return try_keys(search, keys);
}

/* Returns whether anything changed. The operation, pass, type and layout stay: others would be other code. */
static bool shrink_keys(struct search *search)
{
    bool changed = false;
    EACH_KEY (key) {
        if (key->flags & KEY_BARE)
            continue;
        changed |= drop_key(search, key_culprit(key));
        for (size_t place = 0; number_at(search->best->spec.json, key->name, place); place++)
            while (lessen(search, key->name, place))
                changed = true;
    }
    for (size_t place = 0; number_at(search->best->spec.json, "pad", place); place++)
        while (trim_window(search, place))
            changed = true;
    return changed;
}

/* Whole numbers are easier to follow. */
static void round_inputs(struct search *search)
{
    const struct failing_case *best = search->best;
    struct failing_case *candidate = case_create(&best->spec, json_incref(best->spec.json));
    if (!candidate)
        return;
    crop_inputs(&candidate->operands, &best->operands, false);
    for (int tensor = 0; tensor < best->operands.signature.inputs; tensor++) {
        const struct array *array = &candidate->operands.arrays[tensor];
        for (int64_t i = 0; dtype_is_float(array->dtype) && i < array->count; i++)
            array_set(array, i, round(array_get(array, i)));
    }
    keep_if(search, candidate, dtype_is_float(best->spec.problem.dtype) && fails_alike(search, candidate));
}

struct failing_case *shrink(const struct shrinking *shrinking, const struct trial *trial, bool wrong_result,
                            const struct poolc_error *fault)
{
    struct search search = {shrinking, trial, case_create(&trial->fixed, spec_with_defaults(&trial->fixed))};
    if (!search.best)
        return NULL;
    crop_inputs(&search.best->operands, &trial->operands, false);
    search.best->wrong_result = wrong_result;
    search.best->fault = *fault;

    /* These come first, or fewer channels would make the tensors slices. */
    drop_key(&search, "x_channels");
    drop_key(&search, "y_channels");
    while (shrink_keys(&search))
        continue;
    round_inputs(&search);
    return search.best;
}
