#include "files/spec_file.h"

#include "files/file.h"
#include "files/onnx_tests.h"
#include "files/spec_keys.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static void free_spec(struct named_spec *spec)
{
    free(spec->path);
    free(spec->refusal);
    free(spec->sized);
    json_decref(spec->json);
}

/* Takes over the spec's JSON, and copies `path` and `refusal`, which is NULL for a valid spec. */
static enum poolc_status append(struct spec_list *list, struct named_spec *spec, const char *path,
                                const struct poolc_error *refusal, struct poolc_error *error)
{
    if (list->count == list->capacity) {
        int capacity = 2 * list->capacity + 8;
        struct named_spec *specs = reallocarray(list->specs, capacity, sizeof *specs);
        if (specs) {
            list->specs = specs;
            list->capacity = capacity;
        }
    }
    spec->path = strdup(path);
    spec->refusal = refusal ? malloc(sizeof *refusal) : NULL;
    if (list->count == list->capacity || !spec->path || (refusal && !spec->refusal)) {
        free_spec(spec);
        return error_no_memory(error);
    }
    if (refusal)
        *spec->refusal = *refusal;
    list->specs[list->count++] = *spec;
    return POOLC_OK;
}

static void derive_name(struct named_spec *spec)
{
    const struct problem *problem = &spec->problem;
    char key[POOLC_KEY_SIZE];
    problem_key(problem, key);
    unsigned long long hash = XXH64(key, strlen(key), spec->batch) >> 16;
    snprintf(spec->name, sizeof spec->name, "%s%dd_%s_%s_%012llx", op_names[problem->op], problem->rank,
             pass_names[problem->pass], dtype_name(problem->dtype), hash);
    spec->name_derived = true;
}

bool spec_check(struct named_spec *spec, struct poolc_error *refusal)
{
    return problem_from_spec(&spec->spec, &spec->problem, refusal) == POOLC_OK &&
           problem_check_spec_batch(&spec->problem, spec->batch, refusal) == POOLC_OK;
}

static bool read_spec(struct named_spec *spec, struct poolc_error *refusal)
{
    const char *name = json_string_value(json_object_get(spec->json, "name"));
    if (name) {
        copy_printable(spec->name, sizeof spec->name, name);
        const char *fault = name_fault(name);
        if (fault)
            return refuse_key(refusal, "name", "%s", fault);
    }
    if (!spec_from_json(spec->json, &spec->spec, &spec->batch, refusal) || !spec_check(spec, refusal))
        return false;
    if (!name)
        derive_name(spec);
    return true;
}

/* Takes over `object`. If that is NULL, `refusal` already says why. `place` counts from 1. */
static enum poolc_status append_object(struct spec_list *list, const char *path, size_t place, json_t *object,
                                       struct poolc_error *refusal, struct poolc_error *error)
{
    struct named_spec spec = {.place = place, .json = object};
    snprintf(spec.name, sizeof spec.name, "#%zu", place);
    bool valid = object && read_spec(&spec, refusal);
    return append(list, &spec, path, valid ? NULL : refusal, error);
}

static enum poolc_status append_entry(struct spec_list *list, const char *path, size_t place, json_t *entry,
                                      struct poolc_error *error)
{
    struct poolc_error refusal = {.status = POOLC_NO_MEMORY, .message = "out of memory"};
    if (!is_onnx_test(entry))
        return append_object(list, path, place, json_incref(entry), &refusal, error);
    enum poolc_status status = POOLC_OK;
    for (size_t i = 0; status == POOLC_OK && i < json_array_size(json_object_get(entry, "cases")); i++)
        status = append_object(list, path, place, onnx_case_to_spec(entry, i, &refusal), &refusal, error);
    return status;
}

static enum poolc_status check_entries(const char *path, const json_t *entries, struct poolc_error *error)
{
    size_t specs = 0;
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        char quoted[JSON_QUOTE_SIZE];
        if (!json_is_object(entry))
            return error_set(error, POOLC_REFUSED, NULL,
                             "%s: entry %zu is %s; a spec is an object, in braces", path, i + 1,
                             json_quote(entry, quoted));
        specs += is_onnx_test(entry) ? json_array_size(json_object_get(entry, "cases")) : 1;
    }
    if (specs == 0)
        return error_set(error, POOLC_REFUSED, NULL, "%s: holds no spec", path);
    if (specs > JSON_MAX_ENTRIES)
        return error_set(error, POOLC_REFUSED, NULL, "%s: holds %zu specs, more than the limit of %d", path,
                         specs, JSON_MAX_ENTRIES);
    return POOLC_OK;
}

enum poolc_status spec_list_parse(struct spec_list *list, const char *path, const char *text, size_t size,
                                  struct poolc_error *error)
{
    json_t *root = json_parse_text(path, text, size, error);
    if (!root)
        return POOLC_REFUSED;
    json_t *entries = json_is_array(root) ? root : json_pack("[o]", root);
    enum poolc_status status = check_entries(path, entries, error);
    for (size_t i = 0; status == POOLC_OK && i < json_array_size(entries); i++)
        status = append_entry(list, path, i + 1, json_array_get(entries, i), error);
    json_decref(entries);
    return status;
}

enum poolc_status spec_list_read(struct spec_list *list, const char *path, struct poolc_error *error)
{
    size_t size;
    char *text = file_read(path, SPEC_FILE_MAX_BYTES, &size, error);
    if (!text)
        return POOLC_REFUSED;
    enum poolc_status status = spec_list_parse(list, path, text, size, error);
    free(text);
    return status;
}

enum poolc_status spec_list_add(struct spec_list *list, const char *origin, const struct poolc_spec *spec,
                                int64_t batch, struct poolc_error *error)
{
    struct named_spec named = {.spec = *spec, .batch = batch};
    if (!spec_check(&named, error))
        return POOLC_REFUSED;
    derive_name(&named);
    return append(list, &named, origin, NULL, error);
}

bool specs_are_alike(const struct named_spec *one, const struct named_spec *other)
{
    json_t *first = spec_with_defaults(one), *second = spec_with_defaults(other);
    bool alike = json_equal(first, second);
    json_decref(first);
    json_decref(second);
    return alike;
}

void spec_list_filter(struct spec_list *list,
                      bool (*keep)(const struct named_spec *spec, const void *context), const void *context)
{
    int kept = 0;
    for (int i = 0; i < list->count; i++) {
        if (keep(&list->specs[i], context))
            list->specs[kept++] = list->specs[i];
        else
            free_spec(&list->specs[i]);
    }
    list->count = kept;
}

/* `places` maps each name to the place of the first spec that has it. */
static int first_place(const json_t *places, const struct named_spec *spec)
{
    return (int)json_integer_value(json_object_get(places, spec->name));
}

struct first_specs {
    const struct named_spec *specs;
    const json_t *places;
};

static bool is_first(const struct named_spec *spec, const void *context)
{
    const struct first_specs *first = context;
    return spec - first->specs == first_place(first->places, spec);
}

enum poolc_status spec_list_make_unique(struct spec_list *list, struct poolc_error *error)
{
    json_t *places = json_object();
    enum poolc_status status = POOLC_OK;
    for (int i = list->count - 1; status == POOLC_OK && i >= 0; i--)
        if (json_object_set_new(places, list->specs[i].name, json_integer(i)) != 0)
            status = error_no_memory(error);
    for (int i = 0; status == POOLC_OK && i < list->count; i++) {
        const struct named_spec *spec = &list->specs[i], *first = &list->specs[first_place(places, spec)];
        if (first != spec && !(first->name_derived && spec->name_derived))
            status = error_set(error, POOLC_REFUSED, "name",
                               "%s: spec \"%s\": \"name\" is taken by an earlier spec of %s", spec->path,
                               spec->name, first->path);
    }
    if (status == POOLC_OK)
        spec_list_filter(list, is_first, &(struct first_specs){list->specs, places});
    json_decref(places);
    return status;
}

void spec_list_free(struct spec_list *list)
{
    for (int i = 0; i < list->count; i++)
        free_spec(&list->specs[i]);
    free(list->specs);
    *list = (struct spec_list){0};
}
