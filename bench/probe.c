/* The measuring half of scripts/survey. Prints "ready", and then a line of JSON for each spec or pair of
 * specs: why it is refused, or a list of labelled times. */
#include "files/spec_file.h"
#include "gen/kernel.h"
#include "gen/plan/planner.h"
#include "problem/operands.h"
#include "runtime/runtime.h"
#include "timing/limit.h"
#include "verify/random.h"

#include <jansson.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

enum { ARGUMENT_MEASURE = 1, ARGUMENT_SPECS, ARGUMENT_SECONDS, ARGUMENT_COUNT };
enum { LEAST_ROUNDS = 3, MOST_BUFFERS = 3, RARITY = 2000, MASKED_PERCENT = 10 };

/* In seconds. A call that takes longer is abandoned, and a compilation ends the program. */
static const double call_patience = 0.5, winners_patience = 10, compile_patience = 30;

/* A candidate whose first call takes this many times that of the planner's choice is timed no further. */
static const double hopeless = 4;

struct call {
    const char *label;
    struct poolc_kernel *kernel;
    const struct timing_buffers *buffers;
    int64_t batch;
    int threads;
    double seconds;
    bool cut_off;
};

/* The calls that take turns, and all that they own. */
struct heat {
    struct poolc_runtime *runtime;
    double seconds;
    struct poolc_kernel *kernels[MAX_CHOICES + MOST_BUFFERS];
    struct timing_buffers buffers[MOST_BUFFERS];
    struct schedule_report candidates[MAX_CHOICES];
    struct call calls[MAX_CHOICES];
    int kernel_count, buffer_count, call_count;
    json_t *results;
};

static void require(bool success, const struct poolc_error *error)
{
    if (success)
        return;
    fprintf(stderr, "probe: %s\n", error->message);
    exit(EXIT_FAILURE);
}

static void set_alarm(double seconds, void (*handler)(int))
{
    struct itimerval timer = {.it_value = {(time_t)seconds, (suseconds_t)(1e6 * fmod(seconds, 1))}};
    setitimer(ITIMER_VIRTUAL, &timer, NULL);
    signal(SIGVTALRM, handler);
}

static void run_call(void *context)
{
    const struct call *call = context;
    struct poolc_run_options options = {.struct_size = sizeof options, .threads = call->threads};
    void *const *tensors = call->buffers->tensors;
    poolc_run(call->kernel, call->batch, (const void *const *)tensors, tensors + call->buffers->inputs,
              &options, NULL);
}

static sigjmp_buf abandoned;

static void abandon(int signal_number)
{
    siglongjmp(abandoned, signal_number);
}

/* Lowers the call's `seconds` to its time, or cuts it off after as long. A kernel on one thread holds no lock
 * and no memory, so it can be left at any point. */
static void try_call(struct call *call)
{
    const double start = clock_seconds();
    if (sigsetjmp(abandoned, true)) {
        call->cut_off = true;
    } else {
        set_alarm(call->seconds, abandon);
        run_call(call);
        set_alarm(0, SIG_DFL);
        call->seconds = clock_seconds() - start;
    }
}

static struct poolc_kernel *compile(struct heat *heat, const struct problem *problem, const char *schedule)
{
    struct poolc_error error;
    set_alarm(compile_patience, SIG_DFL);
    struct poolc_kernel *kernel = runtime_compile(heat->runtime, problem, schedule, &error);
    set_alarm(0, SIG_DFL);
    require(kernel, &error);
    return heat->kernels[heat->kernel_count++] = kernel;
}

/* The reference takes minutes to find the winners of long windows. So a pass that reads indices gets the
 * tensors that a forward kernel leaves: x, y and indices become y, indices and x. */
static struct timing_buffers *add_buffers(struct heat *heat, const struct named_spec *spec)
{
    struct timing_buffers *buffers = &heat->buffers[heat->buffer_count++];
    struct problem problem = spec->problem;
    struct poolc_error error;
    if (problem.indices)
        problem.pass = POOLC_FORWARD;
    require(timing_buffers_create(buffers, &problem, spec->batch, &error) == POOLC_OK, &error);
    if (problem.pass == spec->problem.pass)
        return buffers;

    struct call call = {NULL, compile(heat, &problem, NULL), buffers, spec->batch,
                        .seconds = winners_patience};
    try_call(&call);
    require(!call.cut_off, &(struct poolc_error){.message = "the forward pass is too slow to give indices"});
    const struct timing_buffers forward = *buffers;
    buffers->inputs = 2;
    for (int i = 0; i < buffers->count; i++) {
        buffers->tensors[i] = forward.tensors[(i + 1) % forward.count];
        buffers->bytes[i] = forward.bytes[(i + 1) % forward.count];
    }
    return buffers;
}

static struct call *add_call(struct heat *heat, const char *label, struct poolc_kernel *kernel,
                             const struct timing_buffers *buffers, int64_t batch, double patience)
{
    struct call *call = &heat->calls[heat->call_count++];
    *call = (struct call){label, kernel, buffers, batch, .threads = 1, .seconds = patience};
    try_call(call);
    return call;
}

static struct call *add_spec(struct heat *heat, const char *label, const struct named_spec *spec)
{
    struct poolc_kernel *kernel = compile(heat, &spec->problem, NULL);
    return add_call(heat, label, kernel, add_buffers(heat, spec), spec->batch, call_patience);
}

static void add_result(struct heat *heat, const char *label, double seconds, bool cut_off)
{
    json_array_append_new(heat->results,
                          json_pack("{ss sf sb}", "label", label, "seconds", seconds, "cut_off", cut_off));
}

/* A call that outlasts the whole budget keeps the time of its first try. `limit` may be NULL. */
static void time_heat(struct heat *heat, struct limit *limit)
{
    struct contender contenders[MAX_CHOICES + 1];
    int count = 0;
    for (struct call *call = heat->calls; call < heat->calls + heat->call_count; call++)
        if (!call->cut_off && call->seconds < heat->seconds)
            contenders[count++] = (struct contender){.run = run_call, .context = call};
    contenders[count] = (struct contender){.run = limit_run, .context = limit};
    time_contenders(contenders, count + (limit != NULL), count ? heat->seconds : 0, LEAST_ROUNDS);
    for (int i = 0; i < count; i++)
        ((struct call *)contenders[i].context)->seconds = contenders[i].seconds;
    for (const struct call *call = heat->calls; call < heat->calls + heat->call_count; call++)
        add_result(heat, call->label, call->seconds, call->cut_off);
    if (limit)
        add_result(heat, "limit", contenders[count].seconds, false);
}

static void measure_limit(struct heat *heat, const struct named_spec *spec)
{
    struct limit limit = limit_choose(add_spec(heat, "poolc", spec)->buffers, 1, heat->seconds / 4);
    time_heat(heat, &limit);
}

static void measure_pair(struct heat *heat, const struct named_spec *specs)
{
    add_spec(heat, "first", &specs[0]);
    add_spec(heat, "second", &specs[1]);
    time_heat(heat, NULL);
}

/* Sets one element in RARITY to `rare`, and some percent to the lowest finite value, as a mask does. */
static struct timing_buffers *add_special_buffers(struct heat *heat, const struct named_spec *spec,
                                                  double rare, int masked_percent)
{
    struct timing_buffers *buffers = add_buffers(heat, spec);
    int tensor = spec->problem.indices ? 0 : buffers->inputs - 1;
    enum poolc_dtype dtype = spec->problem.dtype;
    struct array array = {dtype, (int64_t)buffers->bytes[tensor] / dtype_size(dtype),
                          buffers->tensors[tensor]};
    struct random random = {0};
    for (int64_t i = 0; i < array.count; i++) {
        if (random_between(&random, 1, RARITY) == 1)
            array_set(&array, i, rare);
        else if (random_percent(&random, masked_percent))
            array_set(&array, i, dtypes[dtype].lowest);
    }
    return buffers;
}

static void measure_specials(struct heat *heat, const struct named_spec *spec)
{
    struct poolc_kernel *kernel = add_spec(heat, "plain", spec)->kernel;
    add_call(heat, "NaN", kernel, add_special_buffers(heat, spec, NAN, 0), spec->batch, call_patience);
    add_call(heat, "lowest and Inf", kernel, add_special_buffers(heat, spec, INFINITY, MASKED_PERCENT),
             spec->batch, call_patience);
    time_heat(heat, NULL);
}

static void measure_candidates(struct heat *heat, const struct named_spec *spec)
{
    struct kernel_request request = {.problem = &spec->problem, .target = target_find(heat->runtime->cpu)};
    int count = kernel_candidates(&request, heat->candidates, MAX_CHOICES);
    const struct call *chosen = add_spec(heat, heat->candidates[0].text, spec);

    /* The timer is no finer than the system's tick. */
    double patience = fmin(call_patience, fmax(hopeless * chosen->seconds, 0.001));
    for (int i = 1; i < count; i++) {
        const char *schedule = heat->candidates[i].text;
        add_call(heat, schedule, compile(heat, &spec->problem, schedule), chosen->buffers, spec->batch,
                 patience);
    }
    time_heat(heat, NULL);
}

static void measure_threads(struct heat *heat, const struct named_spec *spec)
{
    struct call *two = &heat->calls[1];
    *two = *add_spec(heat, "one", spec);
    heat->call_count++;
    two->label = "two";
    two->threads = 2;
    if (!two->cut_off && two->seconds >= heat->seconds) {
        double start = clock_seconds();
        run_call(two);
        two->seconds = clock_seconds() - start;
    }
    time_heat(heat, NULL);
}

/* In processor time, which other programs hardly change. */
static void measure_compile(struct heat *heat, const struct named_spec *spec)
{
    double start = thread_seconds();
    compile(heat, &spec->problem, NULL);
    add_result(heat, "compile", thread_seconds() - start, false);
}

static const struct measure {
    const char *name;
    void (*run)(struct heat *heat, const struct named_spec *specs);
    int specs;
} measures[] = {
    {"limit", measure_limit, 1},
    {"pair", measure_pair, 2},
    {"specials", measure_specials, 1},
    {"candidates", measure_candidates, 1},
    {"threads", measure_threads, 1},
    {"compile", measure_compile, 1},
    {0},
};

static void run_measure(const struct measure *measure, struct heat *heat, const struct named_spec *specs)
{
    const struct named_spec *refused = specs->refusal ? specs : &specs[measure->specs - 1];
    if (refused->refusal) {
        heat->results = json_string(refused->refusal->message);
    } else {
        heat->results = json_array();
        measure->run(heat, specs);
    }
    json_dumpf(heat->results, stdout, JSON_REAL_PRECISION(5) | JSON_ENCODE_ANY);
    putchar('\n');
    fflush(stdout);
    json_decref(heat->results);
    while (heat->kernel_count)
        kernel_free(heat->kernels[--heat->kernel_count]);
    while (heat->buffer_count)
        timing_buffers_free(&heat->buffers[--heat->buffer_count]);
    heat->call_count = 0;
}

int main(int argc, char **argv)
{
    struct poolc_error error = {.message = "give a measure, a spec file and seconds, as scripts/survey does"};
    require(argc == ARGUMENT_COUNT, &error);
    const struct measure *measure = measures;
    while (measure->name && strcmp(measure->name, argv[ARGUMENT_MEASURE]) != 0)
        measure++;
    require(measure->name, &error);

    struct spec_list list = {0};
    require(spec_list_read(&list, argv[ARGUMENT_SPECS], &error) == POOLC_OK, &error);
    struct heat heat = {.runtime = poolc_open(NULL, &error), .seconds = strtod(argv[ARGUMENT_SECONDS], NULL)};
    require(heat.runtime, &error);
    require(heat.runtime->cpu, &(struct poolc_error){.message = "there is no JIT for this CPU"});
    puts("ready");
    fflush(stdout);
    for (int i = 0; i + measure->specs <= list.count; i += measure->specs)
        run_measure(measure, &heat, &list.specs[i]);
    poolc_close(heat.runtime);
    spec_list_free(&list);
    return EXIT_SUCCESS;
}
