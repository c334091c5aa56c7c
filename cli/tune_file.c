/* Tuning files, whose format docs/tuning.md gives. People check them in, so every release must read them. */
#include "cli/tune.h"
#include "files/destination.h"
#include "files/file.h"
#include "files/json_text.h"
#include "gen/bundle.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { FORMAT_VERSION = 1, TUNING_FILE_MAX_BYTES = 16 << 20 };

const char *tuning_file_get(const json_t *schedules, const char *key, const char *target)
{
    return json_string_value(json_object_get(json_object_get(schedules, key), target));
}

enum poolc_status tuning_file_set(json_t *schedules, const char *key, const char *target,
                                  const char *schedule, struct poolc_error *error)
{
    if (!json_object_get(schedules, key))
        json_object_set_new(schedules, key, json_object());
    json_t *by_target = json_object_get(schedules, key);
    if (schedule)
        return json_object_set_new(by_target, target, json_string(schedule)) ? error_no_memory(error)
                                                                             : POOLC_OK;
    json_object_del(by_target, target);
    if (json_object_size(by_target) == 0)
        json_object_del(schedules, key);
    return POOLC_OK;
}

static bool is_short_line(const char *text, size_t size)
{
    size_t length = 0;
    while (text && isprint((unsigned char)text[length]))
        length++;
    return length > 0 && length < size && !text[length];
}

/* Files its schedules under the key's canonical spelling. Any target is let in, as a later release may know
 * it. */
static enum poolc_status read_shape(json_t *schedules, const char *spelling, json_t *by_target,
                                    struct poolc_error *error)
{
    struct problem problem;
    char key[POOLC_KEY_SIZE];
    if (problem_from_key(spelling, &problem, error) != POOLC_OK)
        return POOLC_REFUSED;
    problem_key(&problem, key);
    if (!json_is_object(by_target))
        return error_set(error, POOLC_REFUSED, NULL, "give an object with a schedule for each target");

    const char *target;
    json_t *value;
    json_object_foreach(by_target, target, value)
    {
        if (!is_short_line(target, TARGET_NAME_SIZE))
            return error_set(error, POOLC_REFUSED, NULL, "a target's name has 1 to %d printable characters",
                             TARGET_NAME_SIZE - 1);
        if (!is_short_line(json_string_value(value), TUNING_SIZE))
            return error_refuse(error, target,
                                "must have a schedule: a string of 1 to %d printable characters",
                                TUNING_SIZE - 1);
        if (tuning_file_get(schedules, key, target))
            return error_refuse(error, target, "has a schedule already, under another spelling of this key");
        if (tuning_file_set(schedules, key, target, json_string_value(value), error) != POOLC_OK)
            return POOLC_NO_MEMORY;
    }
    return POOLC_OK;
}

static enum poolc_status read_document(json_t *schedules, const char *path, const json_t *document,
                                       struct poolc_error *error)
{
    const json_t *version = json_object_get(document, "poolc_tuning");
    json_t *shapes = json_object_get(document, "schedules"), *by_target;
    char quoted[POOLC_KEY_SIZE];
    if (version && json_number_value(version) != FORMAT_VERSION)
        return error_set(error, POOLC_REFUSED, NULL,
                         "%s: \"poolc_tuning\" is %s; this release reads version %d", path,
                         json_quote(version, quoted), FORMAT_VERSION);
    if (!version || !json_is_object(shapes) || json_object_size(document) != 2)
        return error_set(error, POOLC_REFUSED, NULL,
                         "%s: not a tuning file, which is an object of \"poolc_tuning\" and \"schedules\"",
                         path);

    const char *key;
    json_object_foreach(shapes, key, by_target)
    {
        struct poolc_error fault;
        enum poolc_status status = read_shape(schedules, key, by_target, &fault);
        if (status != POOLC_OK) {
            copy_printable(quoted, sizeof quoted, key);
            return error_set(error, status, NULL, "%s: \"%s\": %s", path, quoted, fault.message);
        }
    }
    return POOLC_OK;
}

static json_t *start(struct poolc_error *error)
{
    json_t *schedules = json_object();
    if (!schedules)
        error_no_memory(error);
    return schedules;
}

json_t *tuning_file_read(const char *path, struct poolc_error *error)
{
    size_t size;
    char *text = file_read(path, TUNING_FILE_MAX_BYTES, &size, error);
    json_t *document = text ? json_parse_text(path, text, size, error) : NULL;
    json_t *schedules = document ? start(error) : NULL;
    if (schedules && read_document(schedules, path, document, error) != POOLC_OK) {
        json_decref(schedules);
        schedules = NULL;
    }
    json_decref(document);
    free(text);
    return schedules;
}

json_t *tuning_file_read_or_start(const char *path, struct poolc_error *error)
{
    struct destination file;
    bool has_content =
        destination_find(&file, path) == 0 && file.kind == DESTINATION_FILE && file.status.st_size > 0;
    return has_content ? tuning_file_read(path, error) : start(error);
}

static void print_line(FILE *stream, const void *text)
{
    fprintf(stream, "%s\n", (const char *)text);
}

enum poolc_status tuning_file_write(const char *path, json_t *schedules, struct poolc_error *error)
{
    json_t *document = json_pack("{si sO}", "poolc_tuning", FORMAT_VERSION, "schedules", schedules);
    char *text = json_dumps(document, JSON_INDENT(2) | JSON_SORT_KEYS);
    json_decref(document);
    if (!text)
        return error_no_memory(error);
    struct output_file file = {path, .print = print_line, .content = text};
    enum poolc_status status = output_files_write(&file, 1, error);
    free(text);
    return status;
}

bool tuning_fits(const struct kernel_request *request, struct poolc_error *error)
{
    struct ir_kernel *kernel = kernel_build(request, NULL, error);
    bool fits = kernel != NULL;
    ir_kernel_free(kernel);
    return fits;
}

static void apply_to_function(json_t *by_target, const char *path, const struct bundle *bundle,
                              struct bundle_function *function)
{
    bool tuned_for_a_variant = false;
    for (int v = 0; v < bundle->variant_count; v++) {
        const struct target *target = bundle->variants[v];
        struct kernel_request request = bundle_request(bundle, function, v);
        request.schedule = json_string_value(json_object_get(by_target, target->name));
        struct poolc_error error;
        if (!request.schedule)
            continue;
        tuned_for_a_variant = true;
        if (tuning_fits(&request, &error))
            function->schedules[v] = request.schedule;
        else
            report_misfit(path, function->name, target->name, error.message);
    }
    if (by_target && !tuned_for_a_variant)
        report_misfit(path, function->name, json_object_iter_key(json_object_iter(by_target)),
                      "this output has no kernel for it (tune and compile with the same --cpu)");
}

void tuning_file_apply(json_t *schedules, const char *path, struct bundle *bundle)
{
    for (int i = 0; i < bundle->count; i++) {
        char key[POOLC_KEY_SIZE];
        problem_key(bundle->functions[i].problem, key);
        apply_to_function(json_object_get(schedules, key), path, bundle, &bundle->functions[i]);
    }
}
