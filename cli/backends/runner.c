/* From a command's flags to a backend and its jobs. */
#include "cli/backends/backend.h"
#include "gen/gpu_kernel.h"
#include "runtime/kernel.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_TIME_LIMIT = 60 };

static const struct backend *const backends[] = {
    &jit_backend, &c_backend, &reference_backend, &exec_backend, &cuda_backend, &cuda_host_backend, NULL};

static enum exit_status choose_backend(struct runner *runner, const struct arguments *arguments)
{
    const char *name = flag_text(arguments, "backend");
    char choices[128];
    int length = 0;
    for (const struct backend *const *backend = backends; *backend; backend++) {
        if (!name || strcmp(name, (*backend)->name) == 0) {
            runner->backend = *backend;
            return STATUS_DONE;
        }
        length +=
            snprintf(choices + length, sizeof choices - length, "%s%s", length ? ", " : "", (*backend)->name);
    }
    return usage_error(arguments, "--backend is \"%s\"; give one of %s", name, choices);
}

static enum exit_status check_flags(const struct runner *runner, const struct arguments *arguments)
{
    const char *schedule = flag_text(arguments, "schedule");
    if ((runner->backend == &exec_backend) != (runner->program[0] != NULL))
        return usage_error(arguments, "\"poolc test --backend exec\" and a command after \"--\" go together");
    if (runner->backend != &exec_backend &&
        (flag_given(arguments, "timeout") || runner->keeps_running || flag_given(arguments, "shrink")))
        return usage_error(arguments, "--timeout, --keep-running and --shrink are only for --backend exec");
    if (!runner->backend->compiles && (schedule || flag_given(arguments, "cpu")))
        return usage_error(arguments, "--cpu and --schedule do not apply to --backend %s",
                           runner->backend->name);
    if (runner->backend->for_gpu && flag_given(arguments, "cpu"))
        return usage_error(arguments, "--cpu does not apply to --backend %s", runner->backend->name);
    if (schedule && strlen(schedule) >= SCHEDULE_TEXT_SIZE)
        return usage_error(arguments, "--schedule is longer than any schedule");
    return STATUS_DONE;
}

/* Always at least one, so that a spec that cannot be planned is still reported. */
static int list_schedules(const struct runner *runner, const struct named_spec *spec, const char *choice,
                          struct schedule_report schedules[MOST_SCHEDULES])
{
    bool all = choice && strcmp(choice, "all") == 0;
    int count = 0;
    if (all && !spec->refusal) {
        struct kernel_request request = {.problem = &spec->problem, .target = runner->target};
        count = runner->backend->for_gpu ? gpu_kernel_candidates(&spec->problem, schedules, MOST_SCHEDULES)
                                         : kernel_candidates(&request, schedules, MOST_SCHEDULES);
    }
    if (count == 0)
        snprintf(schedules[count++].text, SCHEDULE_TEXT_SIZE, "%s", choice && !all ? choice : "");
    return count;
}

static enum exit_status make_jobs(struct runner *runner, const struct spec_list *specs, const char *choice)
{
    int capacity = 0;
    for (const struct named_spec *spec = specs->specs; spec < specs->specs + specs->count; spec++) {
        struct schedule_report schedules[MOST_SCHEDULES];
        int count = list_schedules(runner, spec, choice, schedules);
        if (runner->job_count + count > capacity) {
            capacity = 2 * capacity + MOST_SCHEDULES;
            struct job *jobs = reallocarray(runner->jobs, capacity, sizeof *jobs);
            if (!jobs)
                return failure("out of memory");
            runner->jobs = jobs;
        }
        for (int i = 0; i < count; i++) {
            struct job *job = &runner->jobs[runner->job_count++];
            job->spec = spec;
            memcpy(job->schedule, schedules[i].text, sizeof job->schedule);
        }
    }
    return STATUS_DONE;
}

enum exit_status runner_open(struct runner *runner, const struct arguments *arguments,
                             const struct spec_list *specs)
{
    *runner = (struct runner){.program = arguments->program,
                              .time_limit = DEFAULT_TIME_LIMIT,
                              .keeps_running = flag_given(arguments, "keep-running")};
    if (!flag_number(arguments, "timeout", 0, MOST_SECONDS, &runner->time_limit))
        return STATUS_USAGE;
    enum exit_status status = choose_backend(runner, arguments);
    if (runner->backend)
        status = check_flags(runner, arguments);
    if (!runner->backend || status != STATUS_DONE)
        return status;

    /* Plain C is no CPU that the runtime knows, but any machine runs it. */
    const char *cpu = flag_text(arguments, "cpu");
    bool plain_c = runner->backend == &c_backend && cpu && strcmp(cpu, "c99") == 0;
    struct poolc_options options = {.struct_size = sizeof options, .cpu = plain_c ? NULL : cpu};
    struct poolc_error error;
    runner->runtime = poolc_open(&options, &error);
    if (!runner->runtime)
        return report_error(&error);
    runner->target = target_find(plain_c || !runner->runtime->cpu ? "c99" : runner->runtime->cpu);
    runner->state = calloc(1, runner->backend->state_size + 1);
    if (runner->state && runner->backend->open && runner->backend->open(runner, &error) != POOLC_OK)
        return report_error(&error);
    return runner->state ? make_jobs(runner, specs, flag_text(arguments, "schedule"))
                         : failure("out of memory");
}

static bool kernel_output(const struct runner *runner, const int64_t *input, int64_t *pooled)
{
    const struct tensor *tensors = runner->kernel->signature.tensors;
    int tensor = tensors[0].pooled ? 0 : 1;
    return poolc_sized_shape(runner->kernel, tensor, input, pooled, NULL) == POOLC_OK;
}

static bool kernel_run(const struct runner *runner, const int64_t *input, void *const *tensors)
{
    return poolc_run_sized(runner->kernel, input, (const void *const *)tensors,
                           tensors + runner->kernel->signature.inputs, NULL, NULL) == POOLC_OK;
}

const struct sized_entries runtime_entries = {kernel_output, kernel_run, .takes_any_batch = true};

char *spec_line(const struct named_spec *spec)
{
    json_t *json = spec_with_defaults(spec);
    char *line = json_dumps(json, 0);
    json_decref(json);
    return line;
}

enum poolc_status runner_load(struct runner *runner, const struct job *job, struct poolc_error *error)
{
    runner->job = job;
    runner->kernel = NULL;
    blame_crashes_on(job);
    return runner->backend->load ? runner->backend->load(runner, error) : POOLC_OK;
}

void runner_close(struct runner *runner)
{
    blame_crashes_on(NULL);
    if (runner->state && runner->backend->close)
        runner->backend->close(runner);
    free(runner->state);
    free(runner->jobs);
    if (poolc_count(runner->runtime, POOLC_CACHE_HITS) + poolc_count(runner->runtime, POOLC_CACHE_MISSES) > 0)
        report_unusable_cache(runner->runtime);
    poolc_close(runner->runtime);
}
