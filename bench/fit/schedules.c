/* The measurements that the planner's costs are fitted to, as lines of tab-separated fields.
 *
 *     schedules time SPECS.json CPU >TIMINGS     name, schedule and seconds of sampled schedules
 *     schedules count SPECS.json CPU <TIMINGS    the same, and the work that the planner counts
 */
#include "files/spec_file.h"
#include "gen/choose.h"
#include "gen/plan/cost.h"
#include "runtime/runtime.h"
#include "timing/timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FAVOURITES = 16, SAMPLES = 24, LEAST_ROUNDS = 5 };

/* A schedule that counts this many times the planner's choice is not worth the wait. */
static const double hopeless = 5;
static const double seconds_for_each_spec = 0.2;

struct sample {
    char schedule[SCHEDULE_TEXT_SIZE];
    struct poolc_kernel *kernel;
    const struct named_spec *spec;
    const struct timing_buffers *buffers;
};

struct samples {
    struct poolc_runtime *runtime;
    const struct named_spec *spec;
    struct timing_buffers buffers;
    struct sample at[SAMPLES];
    int count;
};

static void require(bool success, const struct poolc_error *error)
{
    if (success)
        return;
    fprintf(stderr, "schedules: %s\n", error->message);
    exit(EXIT_FAILURE);
}

static void add_sample(struct samples *samples, const struct schedule *schedule)
{
    struct sample sample = {.spec = samples->spec, .buffers = &samples->buffers};
    schedule_format(schedule, sample.schedule);
    for (int i = 0; i < samples->count; i++)
        if (strcmp(samples->at[i].schedule, sample.schedule) == 0)
            return;
    struct poolc_error error;
    sample.kernel = runtime_compile(samples->runtime, &samples->spec->problem, sample.schedule, &error);
    if (sample.kernel)
        samples->at[samples->count++] = sample;
}

/* The planner's favourites, and then some of the rest, so that its blind spots show. */
static void choose_samples(struct samples *samples)
{
    struct kernel_request request = {&samples->spec->problem, target_find(samples->runtime->cpu), NULL, 0};
    struct nest nest = nest_of(request.problem);
    struct choices choices;
    require(rank_schedules(&request, &nest, true, &choices),
            &(struct poolc_error){.message = "out of memory"});
    struct plan plan = {.nest = nest};
    double least = 0;
    for (int i = 0; i < choices.count && samples->count < SAMPLES; i += i < FAVOURITES ? 1 : 4) {
        struct work work;
        const char *fault = NULL;
        plan.schedule = choices.schedules[i];
        double cost = count_schedule(&request, &plan, &work, &fault) ? work_cost(request.target, &work) : 0;
        least = i ? least : cost;
        if (cost < hopeless * least)
            add_sample(samples, &plan.schedule);
    }
}

static void run_sample(void *context)
{
    const struct sample *sample = context;
    void *const *tensors = sample->buffers->tensors;
    poolc_run(sample->kernel, sample->spec->batch, (const void *const *)tensors,
              tensors + sample->buffers->inputs, NULL, NULL);
}

static void time_spec(struct poolc_runtime *runtime, const struct named_spec *spec)
{
    struct samples samples = {.runtime = runtime, .spec = spec};
    struct poolc_error error;
    choose_samples(&samples);
    require(timing_buffers_create(&samples.buffers, &spec->problem, spec->batch, &error) == POOLC_OK, &error);
    struct contender contenders[SAMPLES];
    for (int i = 0; i < samples.count; i++)
        contenders[i] = (struct contender){.run = run_sample, .context = &samples.at[i]};
    time_contenders(contenders, samples.count, seconds_for_each_spec, LEAST_ROUNDS);
    for (int i = 0; i < samples.count; i++) {
        printf("%s\t%s\t%.3g\n", spec->name, samples.at[i].schedule, contenders[i].seconds);
        kernel_free(samples.at[i].kernel);
    }
    fflush(stdout);
    timing_buffers_free(&samples.buffers);
}

static const struct named_spec *spec_named(const struct spec_list *list, const char *name)
{
    for (int i = 0; i < list->count; i++)
        if (strcmp(list->specs[i].name, name) == 0)
            return &list->specs[i];
    return NULL;
}

/* Leaves out the timings of other specs, and of schedules that no longer fit. */
static void print_work(const struct target *target, const struct spec_list *list)
{
    char name[SPEC_NAME_SIZE], text[SCHEDULE_TEXT_SIZE], seconds[32];
    while (scanf(" %127[^\t]\t%255[^\t]\t%31s", name, text, seconds) == 3) {
        const struct named_spec *spec = spec_named(list, name);
        struct plan plan = {0};
        if (!spec || !schedule_parse(text, &plan.schedule))
            continue;
        plan.nest = nest_of(&spec->problem);
        struct kernel_request request = {&spec->problem, target, NULL, 0};
        struct work work;
        const char *fault = NULL;
        if (!count_schedule(&request, &plan, &work, &fault))
            continue;
        printf("%s\t%s\t%s\t%g", name, text, seconds, code_penalty(request.target, work.code));
        for (int kind = 0; kind < WORK_KINDS; kind++)
            printf("\t%g", work.counts[kind] * (double)spec->batch);
        printf("\n");
    }
}

int main(int argc, char **argv)
{
    struct poolc_error error = {.message = "give \"time\" or \"count\", a spec file and a CPU"};
    struct spec_list list = {0};
    require(argc == 4 && (strcmp(argv[1], "time") == 0 || strcmp(argv[1], "count") == 0) &&
                target_find(argv[3]),
            &error);
    require(spec_list_read(&list, argv[2], &error) == POOLC_OK, &error);
    for (int i = 0; i < list.count; i++)
        require(!list.specs[i].refusal, list.specs[i].refusal);

    if (strcmp(argv[1], "count") == 0) {
        print_work(target_find(argv[3]), &list);
    } else {
        struct poolc_runtime *runtime = poolc_open(
            &(struct poolc_options){.struct_size = sizeof(struct poolc_options), .cpu = argv[3]}, &error);
        require(runtime, &error);
        for (int i = 0; i < list.count; i++)
            time_spec(runtime, &list.specs[i]);
        poolc_close(runtime);
    }
    spec_list_free(&list);
    return EXIT_SUCCESS;
}
