/* The tuner's decisions, on a device whose timings, faults and clock the tests make up. */
#include "cli/tune.h"
#include "tests/harness.h"
#include "verify/reference.h"

#include <math.h>
#include <stdio.h>

enum fault { SOUND, WRONG, WRONG_ON_NAN, DOES_NOT_COMPILE, DOES_NOT_FIT };

struct made_up {
    const char *schedule;
    double seconds[3]; /* in the heat, and in each rematch */
    enum fault fault;
};

enum { MOST_MADE_UP = 4 };

struct scenario {
    const char *winner;
    int timed, faulty;
    struct made_up kernels[MOST_MADE_UP]; /* "retired" is no candidate any more */
    const char *incumbent;
    int seconds; /* a compilation takes one; 0: plenty */
};

static const struct scenario *scenario;
static double now;
static int timings, alive;

static double read_clock(void)
{
    return now;
}

static int list(const struct tuner *tuner, const struct problem *problem, struct schedule_report *candidates,
                int capacity)
{
    (void)tuner;
    (void)problem;
    int count = 0;
    for (int i = 0; i < MOST_MADE_UP && i < capacity && scenario->kernels[i].schedule; i++)
        if (strcmp(scenario->kernels[i].schedule, "retired") != 0)
            snprintf(candidates[count++].text, SCHEDULE_TEXT_SIZE, "%s", scenario->kernels[i].schedule);
    return count;
}

static void *compile(struct tuner *tuner, const struct named_spec *spec, const char *schedule,
                     struct poolc_error *error)
{
    (void)tuner;
    (void)spec;
    const struct made_up *kernel = scenario->kernels;
    while (strcmp(kernel->schedule, schedule) != 0)
        kernel++;
    now++;
    if (kernel->fault == DOES_NOT_COMPILE || kernel->fault == DOES_NOT_FIT) {
        error_set(error, kernel->fault == DOES_NOT_FIT ? POOLC_BAD_ARGUMENT : POOLC_FAILED, NULL, "made up");
        return NULL;
    }
    alive++;
    return (void *)kernel;
}

static void free_kernel(void *kernel)
{
    (void)kernel;
    alive--;
}

static enum poolc_status run(struct tuner *tuner, void *kernel, struct operands *operands,
                             struct poolc_error *error)
{
    (void)tuner;
    enum fault fault = ((const struct made_up *)kernel)->fault;
    enum poolc_status status = reference_run(operands, error);
    const struct array *y = &operands->arrays[1];
    if (fault == WRONG)
        array_set(y, y->count - 1, 100);
    for (int64_t i = 0; fault == WRONG_ON_NAN && i < y->count; i++)
        if (isnan(array_get(y, i)))
            array_set(y, i, 0);
    return status;
}

static enum poolc_status time_kernels(struct tuner *tuner, const struct named_spec *spec,
                                      void *const *kernels, int count, double budget, double *seconds,
                                      struct poolc_error *error)
{
    (void)tuner;
    (void)spec;
    (void)error;
    ck_assert_int_lt(timings, 3);
    for (int i = 0; i < count; i++)
        seconds[i] = ((const struct made_up *)kernels[i])->seconds[timings];
    timings++;
    now += budget;
    return POOLC_OK;
}

static const struct tune_device device = {
    .candidates = list, .compile = compile, .free = free_kernel, .run = run, .time = time_kernels};

static enum poolc_status search(const struct scenario *chosen, struct tune_result *result,
                                struct poolc_error *error)
{
    struct named_spec spec = {.name = "layer", .path = "net.json", .batch = 5};
    ck_assert_int_eq(problem_from_key("max f32 nchw channels=3 size=8,8 kernel=2", &spec.problem, NULL),
                     POOLC_OK);
    scenario = chosen;
    struct tuner tuner = {.device = &device, .target = "made-up", .clock = read_clock};
    tuner.seconds = scenario->seconds ? scenario->seconds : 100;
    enum poolc_status status =
        tune_search(&tuner, &spec, scenario->incumbent ? scenario->incumbent : "", result, error);
    ck_assert_int_eq(alive, 0);
    return status;
}

#define STEADY(schedule, seconds, fault) {schedule, {seconds, seconds, seconds}, fault}
#define PLANNED STEADY("planned", 100, SOUND)

static const struct scenario scenarios[] = {
    /* A clear gain is kept, and one within the noise is not. */
    {"b", 4, .kernels = {PLANNED, STEADY("a", 90, SOUND), STEADY("b", 80, SOUND), STEADY("c", 200, SOUND)}},
    {"a", 2, .kernels = {PLANNED, STEADY("a", 95, SOUND)}},
    {"", 2, .kernels = {PLANNED, STEADY("a", 96, SOUND)}},
    {"", 1, .kernels = {PLANNED}},

    /* Luck in the heat, or in one rematch. */
    {"", 2, .kernels = {PLANNED, {"a", {50, 99, 50}, SOUND}}},
    {"", 2, .kernels = {PLANNED, {"a", {50, 50, 99}, SOUND}}},

    /* Fast and wrong. */
    {"b", 2, 1, .kernels = {PLANNED, STEADY("a", 1, WRONG), STEADY("b", 80, SOUND)}},
    {"", 1, 2, .kernels = {PLANNED, STEADY("a", 1, WRONG), STEADY("b", 1, WRONG)}},
    {"", 2, 1, .kernels = {PLANNED, STEADY("a", 1, WRONG_ON_NAN)}},
    {"b", 2, 1, .kernels = {PLANNED, STEADY("a", 1, DOES_NOT_COMPILE), STEADY("b", 80, SOUND)}},

    /* The budget ends the search, but not before an earlier winner has had its turn. */
    {"a", 2, .kernels = {PLANNED, STEADY("a", 90, SOUND), STEADY("b", 10, SOUND)}, .seconds = 3},
    {"b", 2, 0, {PLANNED, STEADY("a", 10, SOUND), STEADY("b", 90, SOUND)}, "b", 1},
    {"a", 3, 0, {PLANNED, STEADY("a", 10, SOUND), STEADY("b", 90, SOUND)}, "b", 0},
    {"retired", 3, 0, {PLANNED, STEADY("a", 90, SOUND), STEADY("retired", 50, SOUND)}, "retired", 0},
    {"", 2, 0, {PLANNED, STEADY("a", 100, SOUND)}, "a", 0},
    {"", 2, 0, {PLANNED, STEADY("a", 100, SOUND)}, "planned", 0},
    {"a", 2, 0, {PLANNED, STEADY("a", 90, SOUND), STEADY("retired", 1, DOES_NOT_FIT)}, "retired", 0},
};

START_TEST(keeps_only_a_clear_and_correct_winner)
{
    struct tune_result result;
    struct poolc_error error;
    ck_assert_int_eq(search(&scenarios[_i], &result, &error), POOLC_OK);
    ck_assert_str_eq(result.schedule, scenario->winner);
    ck_assert_int_eq(result.timed, scenario->timed);
    ck_assert_int_eq(result.faulty, scenario->faulty);
    ck_assert_double_eq(result.planned_seconds, 100);
    ck_assert((result.seconds < 100) == (*scenario->winner != '\0'));
}
END_TEST

START_TEST(spends_its_budget_and_no_more)
{
    static const struct scenario fills_it = {
        .kernels = {PLANNED, STEADY("a", 90, SOUND), STEADY("b", 80, SOUND), STEADY("c", 70, SOUND)},
        .seconds = 5};
    struct tune_result result;
    struct poolc_error error;
    ck_assert_int_eq(search(&fills_it, &result, &error), POOLC_OK);
    ck_assert_double_eq_tol(now, 5, 1e-9);
    ck_assert_int_eq(result.candidates, 4);
    ck_assert_double_eq(result.seconds, 80);
}
END_TEST

START_TEST(fails_if_the_planners_own_kernel_is_wrong)
{
    static const struct scenario broken = {.kernels = {STEADY("planned", 100, WRONG), STEADY("a", 1, SOUND)}};
    struct tune_result result;
    struct poolc_error error;
    ck_assert_int_eq(search(&broken, &result, &error), POOLC_FAILED);
    assert_contains(error.message, "y[1, 2, 3, 3]: got 100");
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, keeps_only_a_clear_and_correct_winner, scenarios);
    tcase_add_test(tests, spends_its_budget_and_no_more);
    tcase_add_test(tests, fails_if_the_planners_own_kernel_is_wrong);
}
