#include "cli/record.h"

#include "cli/trials.h"
#include "files/destination.h"
#include "files/file.h"
#include "files/json_spans.h"
#include "files/onnx_tests.h"
#include "verify/reference.h"

#include <stdlib.h>
#include <string.h>

struct recording {
    const struct spec_list *specs;
    uint64_t seed;
    struct destination to;
    FILE *stream;                     /* the new text, in memory */
    const char *old, *rest;           /* an input that is being updated, and what of it is yet to be copied */
    const struct named_spec *current; /* whom to blame for a failure */
};

static enum poolc_status refuse_size(struct poolc_error *error)
{
    return error_refuse(error, "input", "is too large to record: a spec file holds at most %d MiB",
                        SPEC_FILE_MAX_BYTES >> 20);
}

/* Fills the trial's inputs from one set of data, and its outputs from the reference. */
static enum poolc_status work_out(struct recording *recording, struct trial *trial, int index,
                                  struct poolc_error *error)
{
    enum poolc_status status = trial_load(trial, index, false, error);
    if (status == POOLC_OK && ftell(recording->stream) > SPEC_FILE_MAX_BYTES)
        return refuse_size(error);
    return status == POOLC_OK ? reference_run(&trial->operands, error) : status;
}

/* Writes the list of the current spec's cases. */
static enum poolc_status write_cases(struct recording *recording, struct poolc_error *error)
{
    struct trial trial;
    enum poolc_status status = trial_open(&trial, recording->current, recording->seed, error);
    for (int i = 0; status == POOLC_OK && i < trial.count; i++) {
        status = work_out(recording, &trial, i, error);
        if (status == POOLC_OK)
            case_write(recording->stream, trial.spec, i, trial.count, trial.name, &trial.operands);
    }
    trial_close(&trial);
    return status;
}

static void turn_to(struct recording *recording, const struct named_spec *spec)
{
    recording->current = spec;
    progress_show("recording", spec->name, spec - recording->specs->specs, recording->specs->count);
}

static enum poolc_status write_spec(struct recording *recording, const struct named_spec *spec, bool first,
                                    struct poolc_error *error)
{
    turn_to(recording, spec);
    case_file_begin_spec(recording->stream, spec, first);
    enum poolc_status status = spec_expected_error(spec) ? POOLC_OK : write_cases(recording, error);
    fputc('}', recording->stream);
    return status;
}

static enum poolc_status write_new_file(struct recording *recording, struct poolc_error *error)
{
    enum poolc_status status = POOLC_OK;
    for (int i = 0; status == POOLC_OK && i < recording->specs->count; i++)
        status = write_spec(recording, &recording->specs->specs[i], i == 0, error);
    case_file_end(recording->stream);
    return status;
}

/* Updating an input. Its text is copied, but for the values that change. */

static void copy_up_to(struct recording *recording, const char *place)
{
    fwrite(recording->rest, 1, place - recording->rest, recording->stream);
    recording->rest = place;
}

/* Gets ready for a new value of `key` to be written. `value` is its old one, or NULL. */
static void make_room(struct recording *recording, const char *object, const char *key, const char *value,
                      const char *indent)
{
    copy_up_to(recording, value ? value : span_items_end(object));
    if (value)
        recording->rest = span_end(value);
    else
        fprintf(recording->stream, ",\n%s\"%s\": ", indent, key);
}

/* An output that is right already keeps its spelling. */
static void update_case(struct recording *recording, const char *object, const struct trial *trial, int index)
{
    const struct operands *operands = &trial->operands;
    const struct tensor *tensors = operands->signature.tensors;
    /* A pass has one output or two, which are edited in the order of the text. */
    int first = operands->signature.inputs, last = operands->count - 1;
    const char *one = span_member(object, tensors[first].name),
               *other = span_member(object, tensors[last].name);
    bool swapped = other && (!one || other < one);

    struct poolc_error ignored;
    for (int i = 0; i < operands->signature.outputs; i++) {
        int tensor = swapped ? last - i : first + i;
        const struct array *array = &operands->arrays[tensor];
        if (case_read(trial->spec, index, &trial->stored, tensor + 1, &ignored) == POOLC_OK &&
            memcmp(array->data, trial->stored.arrays[tensor].data, array_bytes(array)) == 0)
            continue;
        make_room(recording, object, tensors[tensor].name, tensor == first ? one : other, "     ");
        case_write_array(recording->stream, array);
    }
}

static enum poolc_status update_spec(struct recording *recording, const struct named_spec *spec,
                                     const char *object, struct poolc_error *error)
{
    turn_to(recording, spec);
    const char *cases = span_member(object, "cases");
    if (span_member(object, "operator"))
        return error_refuse(error, "operator", "makes this an ONNX Runtime test; record it to another file");
    if (spec_expected_error(spec))
        return POOLC_OK;
    if (case_count(spec) == 0) {
        make_room(recording, object, "cases", cases, "   ");
        return write_cases(recording, error);
    }
    struct trial trial;
    enum poolc_status status = trial_open(&trial, spec, recording->seed, error);
    const char *item = span_first(cases);
    for (int i = 0; status == POOLC_OK && i < trial.count; i++, item = span_next(item)) {
        status = work_out(recording, &trial, i, error);
        if (status == POOLC_OK)
            update_case(recording, item, &trial, i);
    }
    trial_close(&trial);
    return status;
}

static bool leads_to(const char *path, const struct destination *file)
{
    struct destination other;
    return file->kind == DESTINATION_FILE && destination_find(&other, path) == 0 &&
           destinations_clash(&other, file);
}

static bool same_layer(const struct named_spec *a, const struct named_spec *b)
{
    char key_a[POOLC_KEY_SIZE], key_b[POOLC_KEY_SIZE];
    if (a->refusal || b->refusal)
        return json_equal(a->json, b->json);
    problem_key(&a->problem, key_a);
    problem_key(&b->problem, key_b);
    return a->batch == b->batch && strcmp(key_a, key_b) == 0;
}

/* Sorts the specs into those of the file, in its order and once each, and those to be added to it. */
static enum poolc_status sort_specs(struct recording *recording, const struct named_spec **own,
                                    const struct named_spec **added, struct poolc_error *error)
{
    const struct spec_list *specs = recording->specs;
    int own_count = 0, other_count = 0, added_count = 0;
    for (const struct named_spec *spec = specs->specs; spec < specs->specs + specs->count; spec++) {
        if (!spec->place || !leads_to(spec->path, &recording->to))
            added[other_count++] = spec;
        else if (!own_count || spec->place > own[own_count - 1]->place)
            own[own_count++] = spec;
    }
    for (int i = 0; i < other_count; i++) {
        const struct named_spec *spec = recording->current = added[i], **namesake = own;
        while (*namesake && (spec->name[0] == '#' || strcmp((*namesake)->name, spec->name) != 0))
            namesake++;
        if (!*namesake)
            added[added_count++] = spec;
        else if (case_count(spec) || !same_layer(spec, *namesake))
            return error_refuse(error, "name", "is taken in %s; record to another file", (*namesake)->path);
    }
    added[added_count] = recording->current = NULL;
    return POOLC_OK;
}

/* Both lists end with NULL. */
static enum poolc_status edit_text(struct recording *recording, const struct named_spec **own,
                                   const struct named_spec **added, struct poolc_error *error)
{
    const char *root = span_root(recording->old);
    bool is_list = *root == '[', becomes_list = !is_list && *added;
    copy_up_to(recording, root);
    fputs(becomes_list ? "[" : "", recording->stream);

    enum poolc_status status = POOLC_OK;
    const char *entry = is_list ? span_first(root) : root;
    for (size_t place = 1; status == POOLC_OK && *own; place++, entry = span_next(entry))
        if (place == (*own)->place)
            status = update_spec(recording, *own++, entry, error);

    copy_up_to(recording, is_list ? span_items_end(root) : span_end(root));
    while (status == POOLC_OK && *added)
        status = write_spec(recording, *added++, false, error);
    fputs(becomes_list ? "]" : "", recording->stream);
    fputs(recording->rest, recording->stream);
    return status;
}

/* The text is read a second time, and only text that still holds the same specs can be edited. */
static enum poolc_status check_unchanged(const struct recording *recording, const struct named_spec **own,
                                         size_t size, struct poolc_error *error)
{
    json_t *root = json_parse_text(recording->to.path, recording->old, size, error);
    bool unchanged = json_is_array(root) || json_is_object(root);
    for (; unchanged && *own; own++) {
        json_t *entry = json_is_array(root)  ? json_array_get(root, (*own)->place - 1)
                        : (*own)->place == 1 ? root
                                             : NULL;
        unchanged = is_onnx_test(entry) || json_equal(entry, (*own)->json);
    }
    json_decref(root);
    return unchanged
               ? POOLC_OK
               : error_set(error, POOLC_FAILED, NULL, "%s: changed while it was read", recording->to.path);
}

static enum poolc_status update_file(struct recording *recording, struct poolc_error *error)
{
    size_t size = 0, capacity = recording->specs->count + 1;
    const struct named_spec **own = (const struct named_spec **)calloc(2 * capacity, sizeof *own);
    if (!own)
        return error_no_memory(error);
    const struct named_spec **added = own + capacity;
    char *text = file_read(recording->to.path, SPEC_FILE_MAX_BYTES, &size, error);
    recording->old = recording->rest = text;
    enum poolc_status status = text ? sort_specs(recording, own, added, error) : POOLC_FAILED;
    if (status == POOLC_OK)
        status = check_unchanged(recording, own, size, error);
    if (status == POOLC_OK)
        status = edit_text(recording, own, added, error);
    free((void *)own);
    free(text);
    return status;
}

static enum poolc_status check_specs(struct recording *recording, struct poolc_error *error)
{
    enum poolc_status status = POOLC_OK;
    for (int i = 0; status == POOLC_OK && i < recording->specs->count; i++) {
        recording->current = &recording->specs->specs[i];
        if (!spec_expected_error(recording->current))
            status = spec_check_cases(recording->current, false, error);
    }
    if (status == POOLC_OK)
        recording->current = NULL;
    return status;
}

static enum poolc_status record(struct recording *recording, struct output_file *file, bool updates,
                                struct poolc_error *error)
{
    char *text = NULL;
    recording->stream = open_memstream(&text, &file->size);
    if (!recording->stream)
        return error_no_memory(error);
    enum poolc_status status = (updates ? update_file : write_new_file)(recording, error);
    bool whole = !ferror(recording->stream);
    if ((fclose(recording->stream) != 0 || !whole) && status == POOLC_OK)
        status = error_no_memory(error);
    if (status == POOLC_OK && file->size > SPEC_FILE_MAX_BYTES)
        status = refuse_size(error);
    if (status == POOLC_OK) {
        recording->current = NULL;
        file->content = text;
        status = output_files_write(file, 1, error);
    }
    free(text);
    return status;
}

enum exit_status record_cases(const struct spec_list *specs, char *const *inputs, int input_count,
                              uint64_t seed, const char *path)
{
    struct recording recording = {.specs = specs, .seed = seed};
    bool found = destination_find(&recording.to, path) == 0, updates = false;
    for (int i = 0; found && i < input_count; i++)
        updates = updates || leads_to(inputs[i], &recording.to);

    struct output_file file = {.path = path, .kind = updates ? NULL : &recorded_cases};
    struct poolc_error error;
    if (output_files_check(&file, 1, inputs, updates ? 0 : input_count, &error) == POOLC_OK &&
        check_specs(&recording, &error) == POOLC_OK && record(&recording, &file, updates, &error) == POOLC_OK)
        return STATUS_DONE;
    return recording.current ? report_spec_error(recording.current, &error) : report_error(&error);
}
