/* poolc tune: keeps the fastest schedules for the JIT, and moves them to and from tuning files. */
#include "cli/tune.h"
#include "cli/commands.h"
#include "files/interrupts.h"
#include "runtime/os/cache_advice.h"
#include "timing/timing.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static const struct tune_device *const devices[] = {&tune_cpu, &tune_cuda, NULL};

struct job {
    const struct arguments *arguments;
    struct tuner tuner;
    struct spec_list specs;
    json_t *exported; /* the file of --export, as it will be written */
};

static enum exit_status read_flags(struct job *job)
{
    const struct arguments *arguments = job->arguments;
    struct tuner *tuner = &job->tuner;
    int64_t threads = 1;
    if (!flag_integer(arguments, "threads", 1, MOST_THREADS, &threads) ||
        !flag_number(arguments, "seconds", 0, 3600, &tuner->seconds))
        return STATUS_USAGE;
    tuner->threads = (int)threads;
    if (flag_given(arguments, "import") && (arguments->operand_count > 0 || arguments->flag_count > 1))
        return usage_error(arguments, "--import takes one tuning file, and no spec file or other option");

    const char *name = flag_text(arguments, "device");
    char choices[64] = "";
    for (const struct tune_device *const *device = devices; *device; device++) {
        if (!name || strcmp(name, (*device)->name) == 0) {
            tuner->device = *device;
            return STATUS_DONE;
        }
        snprintf(strchr(choices, '\0'), sizeof choices - strlen(choices), "%s%s", *choices ? " or " : "",
                 (*device)->name);
    }
    return usage_error(arguments, "--device is \"%s\"; give %s", name, choices);
}

static enum exit_status open_runtime(struct job *job, bool to_write)
{
    struct poolc_options options = {.struct_size = sizeof options, .cpu = flag_text(job->arguments, "cpu")};
    struct poolc_error error;
    struct poolc_runtime *runtime = job->tuner.runtime = poolc_open(&options, &error);
    if (!runtime)
        return report_error(&error);
    if (!runtime->tunings.folder || (to_write && runtime->tunings.read_only))
        return failure(
            "tuned schedules are kept in the cache, which is %s; see $POOLC_CACHE and $POOLC_CACHE_DIR",
            runtime->tunings.folder ? "read-only" : "off");
    return STATUS_DONE;
}

/* Tuning */

/* The cache writes a draft and waits for the disk, which an interrupt must not cut short. */
static enum poolc_status store(struct poolc_runtime *runtime, const char *key, const char *target,
                               const char *schedule, struct poolc_error *error)
{
    interrupts_hold();
    enum poolc_status status = tuning_put(runtime, key, target, schedule, error);
    interrupts_release();
    return status;
}

/* The schedule may be NULL. */
static enum poolc_status keep(struct job *job, const char *key, const char *schedule,
                              struct poolc_error *error)
{
    const struct tuner *tuner = &job->tuner;
    enum poolc_status status = store(tuner->runtime, key, tuner->target, schedule, error);
    if (status != POOLC_OK || !job->exported)
        return status;
    return tuning_file_set(job->exported, key, tuner->target, schedule, error);
}

static enum poolc_status tune_spec(struct job *job, const struct named_spec *spec, const char *key,
                                   int name_width, int *faulty, struct poolc_error *error)
{
    char incumbent[TUNING_SIZE], timed[32];
    const char *exported = tuning_file_get(job->exported, key, job->tuner.target);
    if (!tuning_get(job->tuner.runtime, key, job->tuner.target, incumbent) && exported)
        snprintf(incumbent, sizeof incumbent, "%s", exported);

    struct tune_result result;
    enum poolc_status status = tune_search(&job->tuner, spec, incumbent, &result, error);
    if (status == POOLC_OK)
        status = keep(job, key, *result.schedule ? result.schedule : NULL, error);
    if (status != POOLC_OK)
        return status;
    *faulty += result.faulty;
    snprintf(timed, sizeof timed, "%d/%d", result.timed, result.candidates);
    progress_clear();
    printf("%-*s %6s %12.2f %10.2f %5.2fx  %s\n", name_width, spec->name, timed, result.planned_seconds * 1e6,
           result.seconds * 1e6, result.planned_seconds / result.seconds,
           *result.schedule ? result.schedule : "the planner's");
    fflush(stdout);
    return POOLC_OK;
}

/* `first_names` gains the name of the first spec of each key. */
static enum exit_status tune_specs(struct job *job, json_t *first_names)
{
    const struct spec_list *specs = &job->specs;
    int name_width = (int)strlen("spec"), faulty = 0;
    for (int i = 0; i < specs->count; i++)
        name_width = MAX(name_width, (int)strlen(specs->specs[i].name));
    printf("%-*s %6s %12s %10s %6s  schedule for %s\n", name_width, "spec", "timed", "planned (us)",
           "kept (us)", "gain", job->tuner.target);

    for (int i = 0; i < specs->count; i++) {
        const struct named_spec *spec = &specs->specs[i];
        char key[POOLC_KEY_SIZE];
        problem_key(&spec->problem, key);
        const char *first = json_string_value(json_object_get(first_names, key));
        if (first) {
            printf("%-*s %37s  that of %s\n", name_width, spec->name, "", first);
            continue;
        }
        json_object_set_new(first_names, key, json_string(spec->name));
        progress_show("tuning", spec->name, i, specs->count);
        struct poolc_error error;
        if (tune_spec(job, spec, key, name_width, &faulty, &error) != POOLC_OK)
            return report_spec_error(spec, &error);
    }
    return faulty ? STATUS_FAILED : STATUS_DONE;
}

static enum exit_status forget_specs(struct job *job)
{
    int forgotten = 0;
    for (int i = 0; i < job->specs.count; i++) {
        char key[POOLC_KEY_SIZE], schedule[TUNING_SIZE];
        struct poolc_error error;
        problem_key(&job->specs.specs[i].problem, key);
        forgotten += tuning_get(job->tuner.runtime, key, job->tuner.target, schedule);
        if (keep(job, key, NULL, &error) != POOLC_OK)
            return report_error(&error);
    }
    printf("forgot %d schedule%s for %s\n", forgotten, forgotten == 1 ? "" : "s", job->tuner.target);
    return STATUS_DONE;
}

static enum exit_status work_on_device(struct job *job)
{
    struct tuner *tuner = &job->tuner;
    tuner->state = calloc(1, tuner->device->state_size);
    if (!tuner->state)
        return failure("out of memory");
    struct poolc_error error;
    json_t *first_names = json_object();
    enum exit_status status = tuner->device->open(tuner, &error) != POOLC_OK ? report_error(&error)
                              : flag_given(job->arguments, "forget")         ? forget_specs(job)
                                                                             : tune_specs(job, first_names);
    json_decref(first_names);
    tuner->device->close(tuner);
    free(tuner->state);
    return status;
}

/* Tuning files */

struct collection {
    json_t *schedules;
    struct poolc_error error;
};

static void collect_item(void *context, const struct cache_item *item)
{
    struct collection *collection = context;
    struct image_label label;
    if (item->fault || !tuning_describe(&item->entry, &label))
        failure("the tuned schedule in %s cannot be read and is left out; see \"poolc cache verify\"",
                item->file);
    else
        tuning_file_set(collection->schedules, label.key, label.target, label.schedule, &collection->error);
}

static enum exit_status collect_all(struct job *job)
{
    const struct cache *tunings = &job->tuner.runtime->tunings;
    struct collection collection = {.schedules = job->exported};
    int fault = cache_visit(tunings, collect_item, &collection);
    if (fault)
        return failure("%s", cache_explain(tunings, fault, (char[CACHE_ADVICE_SIZE]){0}));
    return collection.error.status == POOLC_OK ? STATUS_DONE : report_error(&collection.error);
}

/* Adds those that it kept to `count`. A target that the generator does not know is taken on trust. */
static enum poolc_status import_shape(struct poolc_runtime *runtime, const char *path, const char *key,
                                      json_t *by_target, int *count, struct poolc_error *error)
{
    struct problem problem;
    if (problem_from_key(key, &problem, error) != POOLC_OK)
        return POOLC_REFUSED;
    const char *target;
    json_t *value;
    json_object_foreach(by_target, target, value)
    {
        struct kernel_request request = {
            .problem = &problem, .target = target_find(target), .schedule = json_string_value(value)};
        bool fits = !request.target || tuning_fits(&request, error);
        if (!fits)
            report_misfit(path, key, target, error->message);
        if (store(runtime, key, target, fits ? request.schedule : NULL, error) != POOLC_OK)
            return (enum poolc_status)error->status;
        *count += fits;
    }
    return POOLC_OK;
}

static enum exit_status import(struct poolc_runtime *runtime, const char *path)
{
    struct poolc_error error;
    json_t *schedules = tuning_file_read(path, &error), *by_target;
    bool failed = !schedules;
    int count = 0;
    const char *key;
    json_object_foreach(schedules, key, by_target)
    {
        failed = failed || import_shape(runtime, path, key, by_target, &count, &error) != POOLC_OK;
    }
    json_decref(schedules);
    if (failed)
        return report_error(&error);
    printf("imported %d schedule%s\n", count, count == 1 ? "" : "s");
    return STATUS_DONE;
}

static enum exit_status work(struct job *job)
{
    const struct arguments *arguments = job->arguments;
    const char *imported = flag_text(arguments, "import"), *exported = flag_text(arguments, "export");
    bool only_exports = exported && arguments->operand_count == 0 && arguments->flag_count == 1;
    enum exit_status status = read_flags(job);
    if (status == STATUS_DONE && !imported && !only_exports)
        status = load_specs(arguments, arguments->operands, arguments->operand_count, &job->specs);
    if (status == STATUS_DONE)
        status = size_specs(arguments, &job->specs, !flag_given(arguments, "forget"));
    if (status == STATUS_DONE)
        status = open_runtime(job, !only_exports);
    if (status != STATUS_DONE)
        return status;
    if (imported)
        return import(job->tuner.runtime, imported);
    if (!exported)
        return work_on_device(job);

    /* Read before the work, so that a wrong path costs none, and written even after a failure of some. */
    struct poolc_error error;
    job->exported = tuning_file_read_or_start(exported, &error);
    if (!job->exported)
        return report_error(&error);
    status = check_outputs(&(struct output_file){.path = exported}, 1, arguments->operands,
                           arguments->operand_count);
    if (status != STATUS_DONE)
        return status;
    status = only_exports ? collect_all(job) : work_on_device(job);
    if (status != STATUS_DONE && json_object_size(job->exported) == 0)
        return status;
    return tuning_file_write(exported, job->exported, &error) == POOLC_OK ? status : report_error(&error);
}

static enum exit_status run(const struct arguments *arguments)
{
    struct job job = {.arguments = arguments, .tuner = {.seconds = 2, .clock = clock_seconds}};
    enum exit_status status = work(&job);
    json_decref(job.exported);
    if (status == STATUS_DONE)
        report_unusable_cache(job.tuner.runtime);
    poolc_close(job.tuner.runtime);
    spec_list_free(&job.specs);
    return status;
}

static const struct flag flags[] = {
    {"seconds", 0, "S", "spend about this long on each spec (default 2)"},
    {"name", 0, "PATTERN", "only the specs whose names match, as in a shell"},
    INPUT_FLAG,
    {"device", 0, "NAME", "where kernels run: cpu (the default) or cuda"},
    {"cpu", 0, "NAME", "tune for this CPU rather than the best that the machine runs"},
    {"threads", 0, "N", "time with up to N threads (default 1)"},
    {"forget", 0, NULL, "go back to the planner's schedules for these specs"},
    {"export", 0, "TUNING", "also record the outcome in this file; alone, all that is kept"},
    {"import", 0, "TUNING", "keep this file's schedules for the JIT, and time nothing"},
    {0},
};

const struct command tune_command = {
    .name = "tune",
    .usage = "FILE... [OPTIONS] | --export TUNING | --import TUNING",
    .summary = "Time candidate schedules and keep the winners for the JIT",
    .details =
        "Every candidate is checked against the reference. One is kept only if it beats the planner's\n"
        "by 5% in two rematches. \"poolc compile --tuning\" reads an exported file.",
    .flags = flags,
    .run = run,
};
