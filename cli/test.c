/* poolc test: judges a backend on stored cases and on seeded data. */
#include "cli/backends/backend.h"
#include "cli/commands.h"
#include "cli/record.h"
#include "cli/refusals.h"
#include "cli/trials.h"
#include "files/cases.h"
#include "timing/timing.h"
#include "verify/random_open_spec.h"
#include "verify/random_spec.h"
#include "verify/reference.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_RANDOM_SPECS = 1000000 };

/* Gathered in memory, so that an interrupted run leaves no file behind. */
struct report {
    const char *path; /* NULL if it is not asked for */
    FILE *stream;
    char *text;
    size_t size;
};

/* Every file that was read, whether or not --name keeps a spec of it. */
struct inputs {
    char **paths;
    int count;
};

struct test_run {
    struct runner runner;
    uint64_t seed;
    bool verbose;
    int counts[OUTCOME_COUNT];
    bool met_refusal;

    struct report junit, saved;
    int saved_count;
};

static void save_failure(struct test_run *test, const struct named_spec *spec, struct trial *trial)
{
    FILE *stream = test->saved.stream;
    if (!stream || reference_run(&trial->operands, NULL) != POOLC_OK)
        return;
    case_file_begin_spec(stream, spec, test->saved_count++ == 0);
    case_write(stream, spec, 0, 1, trial->name, &trial->operands);
    fputc('}', stream);
}

/* Stops at the first failure. A spec is skipped only if all its trials are. */
static enum outcome run_trials(struct test_run *test, struct trial *trial, struct poolc_error *error)
{
    enum outcome overall = OUTCOME_SKIPPED;
    for (int i = 0; i < trial->count; i++) {
        struct poolc_error fault;
        if (trial_load(trial, i, true, error) != POOLC_OK)
            return OUTCOME_FAILED;
        enum outcome outcome = test->runner.backend->run(&test->runner, &trial->operands, &fault);
        if (outcome == OUTCOME_PASSED && trial_judge(trial, &fault) != POOLC_OK)
            outcome = OUTCOME_FAILED;
        if (outcome == OUTCOME_PASSED)
            overall = OUTCOME_PASSED;
        else
            error_set(error, POOLC_FAILED, NULL, "%s: %s", trial_title(trial, (char[TRIAL_TITLE_SIZE]){0}), fault.message);
        if (outcome == OUTCOME_FAILED) {
            save_failure(test, trial->spec, trial);
            return OUTCOME_FAILED;
        }
    }
    return overall;
}

static enum outcome run_job(struct test_run *test, const struct job *job, struct poolc_error *error)
{
    const char *key = spec_expected_error(job->spec);
    if (key)
        return check_refusal(job->spec, key, error);
    if (spec_check_cases(job->spec, true, error) != POOLC_OK) {
        test->met_refusal |= report_spec_error(job->spec, error) == STATUS_USAGE;
        return OUTCOME_FAILED;
    }
    if (runner_load(&test->runner, job, error) != POOLC_OK)
        return OUTCOME_FAILED;
    struct trial trial;
    enum outcome outcome = OUTCOME_FAILED;
    if (trial_open(&trial, job->spec, test->seed, error) == POOLC_OK)
        outcome = run_trials(test, &trial, error);
    if (outcome == OUTCOME_PASSED && trial.drawn.count)
        outcome = check_shape_limits(&test->runner, trial.drawn.shapes[0], test->seed, error);
    trial_close(&trial);
    return outcome;
}

static void print_outcome(const struct job *job, enum outcome outcome, const char *message)
{
    static const char *const labels[OUTCOME_COUNT] = {"ok  ", "FAIL", "skip"};
    const struct named_spec *spec = job->spec;
    progress_clear();
    printf("%s %s: spec \"%s\"%s%s\n", labels[outcome], spec->path, spec->name, outcome ? ": " : "",
           outcome ? message : "");
    if (job->schedule[0])
        printf("     schedule: %s\n", job->schedule);
    char *line = outcome == OUTCOME_FAILED && !spec->place ? spec_line(spec) : NULL;
    if (line)
        printf("     %s\n", line);
    free(line);
    fflush(stdout);
}

static void run_jobs(struct test_run *test)
{
    for (int i = 0; i < test->runner.job_count; i++) {
        const struct job *job = &test->runner.jobs[i];
        progress_show("testing", job->spec->name, i, test->runner.job_count);
        struct poolc_error error = {0};
        double start = clock_seconds();
        enum outcome outcome = run_job(test, job, &error);
        test->counts[outcome]++;
        if (outcome == OUTCOME_FAILED || test->verbose)
            print_outcome(job, outcome, error.message);
        if (test->junit.stream)
            junit_write_case(test->junit.stream, job->spec->path, job->spec->name, outcome, error.message,
                             clock_seconds() - start);
    }
    progress_clear();
    if (!test->counts[OUTCOME_PASSED] && !test->counts[OUTCOME_FAILED])
        failure("nothing was tested: every spec was skipped");
    if (test->counts[OUTCOME_SKIPPED])
        printf("%d skipped\n", test->counts[OUTCOME_SKIPPED]);
    printf("%d passed, %d failed\n", test->counts[OUTCOME_PASSED], test->counts[OUTCOME_FAILED]);
}

static enum exit_status open_report(struct report *report, const char *path)
{
    report->path = path;
    report->stream = path ? open_memstream(&report->text, &report->size) : NULL;
    return report->stream || !path ? STATUS_DONE : failure("out of memory");
}

static bool report_is_whole(const struct report *report)
{
    return !report->stream || (fflush(report->stream) == 0 && !ferror(report->stream));
}

static void print_junit(FILE *stream, const void *content)
{
    const struct test_run *test = content;
    junit_write_suite(stream, test->runner.backend->name, test->counts, test->junit.text);
}

static void print_saved(FILE *stream, const void *content)
{
    const struct test_run *test = content;
    fputs(test->saved.text, stream);
    case_file_end(stream);
}

/* Returns how many there are. */
static int list_reports(const struct test_run *test, bool with_failures, struct output_file files[2])
{
    int count = 0;
    if (test->junit.path)
        files[count++] = (struct output_file){test->junit.path, &junit_report, print_junit, .content = test};
    if (test->saved.path && with_failures)
        files[count++] =
            (struct output_file){test->saved.path, &saved_failures, print_saved, .content = test};
    return count;
}

static enum exit_status write_reports(const struct test_run *test)
{
    if (!report_is_whole(&test->junit) || !report_is_whole(&test->saved))
        return failure("out of memory");
    struct output_file files[2];
    int count = list_reports(test, test->saved_count > 0, files);
    struct poolc_error error;
    return output_files_write(files, count, &error) == POOLC_OK ? STATUS_DONE : report_error(&error);
}

static void close_report(struct report *report)
{
    if (report->stream)
        fclose(report->stream);
    free(report->text);
}

static enum exit_status run_and_report(struct test_run *test)
{
    run_jobs(test);
    enum exit_status status = write_reports(test);
    if (test->met_refusal)
        return STATUS_USAGE;
    return test->counts[OUTCOME_FAILED] || !test->counts[OUTCOME_PASSED] ? STATUS_FAILED : status;
}

static enum exit_status test_specs(const struct arguments *arguments, const struct spec_list *specs,
                                   const struct inputs *inputs, uint64_t seed)
{
    struct test_run test = {.seed = seed, .verbose = flag_given(arguments, "verbose")};
    enum exit_status status = runner_open(&test.runner, arguments, specs);
    if (status == STATUS_DONE)
        status = open_report(&test.junit, flag_text(arguments, "junit"));
    if (status == STATUS_DONE)
        status = open_report(&test.saved, flag_text(arguments, "save"));
    struct output_file files[2];
    if (status == STATUS_DONE)
        status = check_outputs(files, list_reports(&test, true, files), inputs->paths, inputs->count);
    if (status == STATUS_DONE)
        status = run_and_report(&test);
    close_report(&test.junit);
    close_report(&test.saved);
    runner_close(&test.runner);
    return status;
}

static bool list_inputs(struct inputs *inputs, const struct spec_list *specs)
{
    inputs->paths = (char **)calloc(specs->count + 1, sizeof *inputs->paths);
    for (int i = 0; inputs->paths && i < specs->count; i++) {
        if (i > 0 && strcmp(specs->specs[i].path, specs->specs[i - 1].path) == 0)
            continue;
        inputs->paths[inputs->count] = strdup(specs->specs[i].path);
        if (!inputs->paths[inputs->count++])
            return false;
    }
    return inputs->paths != NULL;
}

static enum exit_status gather_specs(const struct arguments *arguments, uint64_t seed, int64_t random_count,
                                     struct spec_list *specs, struct inputs *inputs)
{
    struct poolc_error error;
    for (int i = 0; i < arguments->operand_count; i++)
        if (spec_list_read_tree(specs, arguments->operands[i], &error) != POOLC_OK)
            return report_error(&error);
    if (!list_inputs(inputs, specs))
        return failure("out of memory");
    for (int64_t i = 0; i < random_count; i++) {
        int64_t batch;
        struct poolc_spec spec = random_spec(seed, i, &batch);
        if (flag_given(arguments, "open"))
            open_random_sizes(seed, i, &spec, &batch);
        if (spec_list_add(specs, "random", &spec, batch, &error) != POOLC_OK)
            return report_error(&error);
    }
    return specs->count ? select_specs(arguments, specs) : usage_error(arguments, "no spec file is given");
}

static enum exit_status run(const struct arguments *arguments)
{
    int64_t seed = 0, random_count = 0;
    if (!flag_integer(arguments, "seed", 0, INT64_MAX, &seed) ||
        !flag_integer(arguments, "random", 1, MOST_RANDOM_SPECS, &random_count))
        return STATUS_USAGE;
    if (flag_given(arguments, "open") && !random_count)
        return usage_error(arguments, "--open is only for --random");
    const char *record = flag_text(arguments, "record");
    if (record &&
        (flag_given(arguments, "backend") || flag_given(arguments, "junit") || flag_given(arguments, "save")))
        return usage_error(arguments, "--record runs no test, so --backend, --junit and --save do not apply");

    struct spec_list specs = {0};
    struct inputs inputs = {0};
    enum exit_status status = gather_specs(arguments, seed, random_count, &specs, &inputs);
    if (status == STATUS_DONE)
        status = size_specs(arguments, &specs, false);
    if (status == STATUS_DONE)
        status = record ? record_cases(&specs, inputs.paths, inputs.count, seed, record)
                        : test_specs(arguments, &specs, &inputs, seed);
    for (int i = 0; i < inputs.count; i++)
        free(inputs.paths[i]);
    free((void *)inputs.paths);
    spec_list_free(&specs);
    return status;
}

static const struct flag flags[] = {
    {"backend", 0, "NAME", "jit (the default), c, reference, exec, cuda or cuda-host"},
    {"seed", 0, "N", "the seed of random data and specs (default 0)"},
    {"random", 0, "N", "also check N random specs"},
    {"open", 0, NULL, "leave some sizes of each random spec open"},
    RUNNER_FLAGS,
    {"junit", 0, "FILE", "write the results as JUnit XML"},
    {"save", 0, "FILE", "write the data of each failure as a case"},
    {"record", 0, "FILE", "in place of testing, write the specs with cases from the reference"},
    {"verbose", 'v', NULL, "also list the specs that pass or are skipped"},
    {0},
};

const struct command test_command = {
    .name = "test",
    .usage = "FILE_OR_DIR... [OPTIONS] [-- COMMAND...]",
    .summary = "Check kernels, or your own pooling code, against cases and the reference",
    .details =
        "A spec without cases is checked on seeded data: plain, negative, tied, infinite, NaN and more.\n"
        "One with open sizes is checked at many shapes, good and bad, unless --input gives one.\n"
        "The c backend builds the emitted C with $CC and $CFLAGS. The exec backend runs\n"
        "COMMAND SPEC.json IN.npy... OUT.npy...; exit status 77 skips. The cuda-host backend\n"
        "builds the GPU's kernels with $CXX and $CXXFLAGS, and runs them on the CPU.",
    .flags = flags,
    .takes_program = true,
    .run = run,
};
