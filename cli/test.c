/* poolc test: judges a backend on stored cases and on seeded data. */
#include "cli/backends/backend.h"
#include "cli/commands.h"
#include "cli/record.h"
#include "cli/refusals.h"
#include "cli/shrink.h"
#include "cli/support.h"
#include "cli/test_reports.h"
#include "cli/trials.h"
#include "files/cases.h"
#include "timing/timing.h"
#include "verify/random_open_spec.h"
#include "verify/random_spec.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANDOM_SPECS = 1000000, DEFAULT_SHRINK_SECONDS = 20 };

/* Every file that was read, whether or not --name keeps a spec of it. */
struct inputs {
    char **paths;
    int count;
};

struct test_run {
    struct runner runner;
    uint64_t seed;
    json_t *support;       /* NULL: every spec is tested */
    uint64_t skipped_data; /* a bit for each kind */
    double shrink_seconds; /* that are left for the whole run */
    bool command_works;    /* it has given results, or --shrink says to assume so */
    bool verbose, met_refusal;
    struct reports reports;

    /* The current job's failure, if it was shrunk. */
    struct failing_case *shrunk;
    char shrunk_name[CASE_NAME_SIZE];
};

/* A command that cannot be run is broken whatever the case, and so is most likely one that has only ever
 * reported errors. One that was slow to fail leaves no time. */
static bool is_worth_shrinking(const struct test_run *test, const struct poolc_error *fault, double seconds)
{
    return test->runner.backend == &exec_backend && fault->status != POOLC_UNAVAILABLE &&
           (fault->status != POOLC_REFUSED || test->command_works) && seconds < test->shrink_seconds;
}

static void keep_failure(struct test_run *test, struct trial *trial, bool wrong_result,
                         const struct poolc_error *fault, double seconds)
{
    if (is_worth_shrinking(test, fault, seconds)) {
        struct shrinking shrinking = {&test->runner, test->support, clock_seconds() + test->shrink_seconds};
        test->shrunk = shrink(&shrinking, trial, wrong_result, fault);
        test->shrink_seconds = shrinking.deadline - clock_seconds();
        memcpy(test->shrunk_name, trial->name, CASE_NAME_SIZE);
    }
    if (test->shrunk)
        reports_save_case(&test->reports, &test->shrunk->spec, trial->name, &test->shrunk->operands);
    else
        reports_save_case(&test->reports, trial->spec, trial->name, &trial->operands);
}

static enum outcome run_set(struct test_run *test, struct trial *trial, struct poolc_error *fault)
{
    const char *excluded_by = trial_is_of(trial, test->skipped_data)         ? "--skip-data"
                              : !support_takes(test->support, &trial->fixed) ? "--supports"
                                                                             : NULL;
    if (excluded_by) {
        error_set(fault, POOLC_FAILED, NULL, "left out by %s", excluded_by);
        return OUTCOME_SKIPPED;
    }
    double start = clock_seconds();
    enum outcome outcome = test->runner.backend->run(&test->runner, &trial->operands, fault);
    double seconds = clock_seconds() - start;
    test->command_works |= outcome == OUTCOME_PASSED;
    bool wrong_result = outcome == OUTCOME_PASSED && trial_judge(trial, fault) != POOLC_OK;
    if (outcome != OUTCOME_FAILED && !wrong_result)
        return outcome;
    keep_failure(test, trial, wrong_result, fault, seconds);
    return OUTCOME_FAILED;
}

/* Stops at the first failure. A spec is skipped only if all its sets of data are, and the first says why. */
static enum outcome run_trials(struct test_run *test, struct trial *trial, struct poolc_error *error)
{
    enum outcome overall = OUTCOME_SKIPPED;
    for (int i = 0; i < trial->count && overall != OUTCOME_FAILED; i++) {
        if (trial_load(trial, i, true, error) != POOLC_OK)
            return OUTCOME_FAILED;
        struct poolc_error fault;
        char title[TRIAL_TITLE_SIZE];
        enum outcome outcome = run_set(test, trial, &fault);
        if (outcome == OUTCOME_FAILED || (outcome == OUTCOME_SKIPPED && i == 0))
            error_set(error, POOLC_FAILED, NULL, "%s: %s", trial_title(trial, title), fault.message);
        overall = outcome == OUTCOME_SKIPPED ? overall : outcome;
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

static void print_shrunk(struct failing_case *shrunk, const char *name)
{
    enum { MOST_PRINTED_ELEMENTS = 200 };
    int64_t elements = 0;
    for (int i = 0; i < shrunk->operands.count; i++)
        elements += shrunk->operands.arrays[i].count;
    printf("     shrunk: %s\n     to run again: ", shrunk->fault.message);
    if (elements <= MOST_PRINTED_ELEMENTS)
        print_case(&shrunk->spec, name, &shrunk->operands);
    else
        printf("--save writes this case, which has %" PRId64 " numbers\n", elements);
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
        reports_add_outcome(&test->reports, job->spec, outcome, error.message, clock_seconds() - start);
        if (outcome == OUTCOME_FAILED || test->verbose)
            print_outcome(job, outcome, error.message);
        if (test->shrunk)
            print_shrunk(test->shrunk, test->shrunk_name);
        failing_case_free(test->shrunk);
        test->shrunk = NULL;
    }
    progress_clear();
    const int *counts = test->reports.counts;
    if (!counts[OUTCOME_PASSED] && !counts[OUTCOME_FAILED])
        failure("nothing was tested: every spec was skipped");
    if (counts[OUTCOME_SKIPPED])
        printf("%d skipped\n", counts[OUTCOME_SKIPPED]);
    printf("%d passed, %d failed\n", counts[OUTCOME_PASSED], counts[OUTCOME_FAILED]);
}

static enum exit_status run_and_report(struct test_run *test)
{
    run_jobs(test);
    enum exit_status status = reports_write(&test->reports);
    if (test->met_refusal)
        return STATUS_USAGE;
    const int *counts = test->reports.counts;
    return counts[OUTCOME_FAILED] || !counts[OUTCOME_PASSED] ? STATUS_FAILED : status;
}

static enum exit_status test_specs(struct test_run *test, const struct arguments *arguments,
                                   const struct spec_list *specs, const struct inputs *inputs)
{
    enum exit_status status = runner_open(&test->runner, arguments, specs);
    if (status == STATUS_DONE)
        status =
            reports_open(&test->reports, arguments, test->runner.backend->name, inputs->paths, inputs->count);
    if (status == STATUS_DONE)
        status = run_and_report(test);
    reports_close(&test->reports);
    runner_close(&test->runner);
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

static enum exit_status draw_specs(const struct test_run *test, const struct arguments *arguments,
                                   int64_t count, struct spec_list *specs)
{
    for (int64_t i = 0; i < count; i++) {
        struct poolc_spec spec;
        int64_t batch;
        struct poolc_error error;
        if (!test->support) {
            spec = random_spec(test->seed, i, &batch);
        } else if (support_draw(test->support, test->seed, i, &spec, &batch, &error) != POOLC_OK) {
            failure("%s: %s", flag_text(arguments, "supports"), error.message);
            return STATUS_USAGE;
        }
        if (flag_given(arguments, "open"))
            open_random_sizes(test->seed, i, &spec, &batch);
        if (spec_list_add(specs, "random", &spec, batch, &error) != POOLC_OK)
            return report_error(&error);
    }
    return STATUS_DONE;
}

static enum exit_status gather_specs(const struct test_run *test, const struct arguments *arguments,
                                     int64_t random_count, struct spec_list *specs, struct inputs *inputs)
{
    struct poolc_error error;
    for (int i = 0; i < arguments->operand_count; i++)
        if (spec_list_read_tree(specs, arguments->operands[i], &error) != POOLC_OK)
            return report_error(&error);
    if (!list_inputs(inputs, specs))
        return failure("out of memory");
    enum exit_status status = draw_specs(test, arguments, random_count, specs);
    if (status == STATUS_DONE)
        status =
            specs->count ? select_specs(arguments, specs) : usage_error(arguments, "no spec file is given");
    return status == STATUS_DONE ? size_specs(arguments, specs, false) : status;
}

static enum exit_status read_flags(struct test_run *test, const struct arguments *arguments,
                                   int64_t *random_count)
{
    int64_t seed = 0;
    if (!flag_integer(arguments, "seed", 0, INT64_MAX, &seed) ||
        !flag_integer(arguments, "random", 1, MOST_RANDOM_SPECS, random_count) ||
        !flag_number(arguments, "shrink", 0, MOST_SECONDS, &test->shrink_seconds) ||
        !flag_skipped_data(arguments, &test->skipped_data))
        return STATUS_USAGE;
    test->seed = seed;
    test->command_works = flag_given(arguments, "shrink");
    test->verbose = flag_given(arguments, "verbose");
    if (flag_given(arguments, "open") && !*random_count)
        return usage_error(arguments, "--open is only for --random");
    if (flag_given(arguments, "record") &&
        (flag_given(arguments, "backend") || flag_given(arguments, "junit") ||
         flag_given(arguments, "save") || test->skipped_data))
        return usage_error(
            arguments,
            "--record runs no test, so --backend, --junit and --save do not apply, nor does --skip-data");

    const char *path = flag_text(arguments, "supports");
    struct poolc_error error;
    test->support = path ? support_read(path, &error) : NULL;
    return test->support || !path ? STATUS_DONE : report_error(&error);
}

static enum exit_status run(const struct arguments *arguments)
{
    struct test_run test = {.shrink_seconds = DEFAULT_SHRINK_SECONDS};
    int64_t random_count = 0;
    struct spec_list specs = {0};
    struct inputs inputs = {0};
    const char *record = flag_text(arguments, "record");
    enum exit_status status = read_flags(&test, arguments, &random_count);
    if (status == STATUS_DONE)
        status = gather_specs(&test, arguments, random_count, &specs, &inputs);
    if (status == STATUS_DONE)
        status = record ? record_cases(&specs, inputs.paths, inputs.count, test.seed, record)
                        : test_specs(&test, arguments, &specs, &inputs);
    for (int i = 0; i < inputs.count; i++)
        free(inputs.paths[i]);
    free((void *)inputs.paths);
    spec_list_free(&specs);
    json_decref(test.support);
    return status;
}

static const struct flag flags[] = {
    {"backend", 0, "NAME", "jit (the default), c, reference, exec, cuda or cuda-host"},
    {"seed", 0, "N", "the seed of random data and specs (default 0)"},
    {"random", 0, "N", "also check N random specs"},
    {"open", 0, NULL, "leave some sizes of each random spec open"},
    RUNNER_FLAGS,
    {"supports", 0, "FILE", "draw and test only specs with the keys and values that this file lists"},
    {"skip-data", 0, "KINDS", "leave out these kinds of data, such as nan,inf,subnormal"},
    {"timeout", 0, "S", "exec: stop a run after this long (default 60; 0: never)"},
    {"keep-running", 0, NULL, "exec: start the command once, and give it each run as a line of input"},
    {"shrink", 0, "S", "exec: spend up to this long in all on making failures small (default 20)"},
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
