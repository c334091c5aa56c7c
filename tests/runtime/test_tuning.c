#include "tests/runtime/support.h"

static void tune(int size, const char *schedule)
{
    struct poolc_runtime *runtime = must_open(NULL);
    ck_assert_int_eq(tuning_put(runtime, copy_key(size), runtime->cpu, schedule, NULL), POOLC_OK);
    poolc_close(runtime);
}

static void assert_schedule(const struct poolc_options *options, int size, const char *schedule, int compiles)
{
    struct poolc_runtime *runtime = must_open(options);
    assert_contains(made_for(must_copy(runtime, size)), schedule);
    ck_assert_int_eq(poolc_count(runtime, POOLC_COMPILES), compiles);
    poolc_close(runtime);
}

START_TEST(a_tuned_schedule_is_part_of_the_cache_key)
{
    assert_schedule(NULL, 5, "planned", 1);
    tune(5, "tile=4");
    assert_schedule(OPTIONS(.generator = "none"), 5, "planned", 0);
    assert_schedule(NULL, 5, "tile=4", 1);
    assert_schedule(NULL, 5, "tile=4", 0);
    assert_schedule(NULL, 6, "planned", 1);
    tune(5, "tile=8");
    assert_schedule(NULL, 5, "tile=8", 1);
    tune(5, NULL);
    assert_schedule(NULL, 5, "planned", 0);
}

START_TEST(a_schedule_is_for_one_cpu)
{
    struct poolc_runtime *runtime = must_open(NULL);
    ck_assert_int_eq(tuning_put(runtime, copy_key(5), "sm_90", "tile=4", NULL), POOLC_OK);
    assert_contains(made_for(must_copy(runtime, 5)), "planned");
    poolc_close(runtime);
}

START_TEST(a_stale_schedule_costs_one_compile)
{
    tune(5, STALE_SCHEDULE);
    assert_schedule(NULL, 5, "planned", 1);
    assert_schedule(NULL, 5, "planned", 0);
}

START_TEST(schedules_outlive_clearing_and_eviction)
{
    tune(5, "tile=4");
    assert_schedule(OPTIONS(.cache_limit = 1), 5, "tile=4", 1);
    assert_schedule(NULL, 5, "tile=4", 1);
    struct poolc_runtime *runtime = must_open(NULL);
    int64_t removed;
    ck_assert_int_eq(cache_clear(&runtime->images, &removed), 0);
    ck_assert_int_eq(removed, 1);
    poolc_close(runtime);
    assert_schedule(NULL, 5, "tile=4", 1);
}

START_TEST(a_schedule_stored_by_the_first_release_is_read)
{
    shell("mkdir cache && cp -R \"$SOURCE/tests/runtime/first_release\" cache/tuned");
    struct poolc_runtime *runtime = must_open(NULL);
    char schedule[TUNING_SIZE];
    ck_assert(tuning_get(runtime, copy_key(5), "x86-64-v3", schedule));
    ck_assert_str_eq(schedule, "tile=4");
    poolc_close(runtime);
}

START_TEST(a_schedule_that_cannot_be_kept_is_an_error)
{
    struct poolc_runtime *runtime = must_open(OPTIONS(.cache_mode = _i));
    struct poolc_error error;
    ck_assert_int_eq(tuning_put(runtime, copy_key(5), "x86-64", "a\nb", NULL), POOLC_BAD_ARGUMENT);
    ck_assert_int_eq(tuning_put(runtime, copy_key(5), "x86-64", "tile=4", &error), POOLC_FAILED);
    assert_contains(error.message, _i == POOLC_CACHE_OFF ? "off" : "Read-only");
    poolc_close(runtime);
}

START_TEST(a_candidate_is_compiled_apart_from_the_cache)
{
    struct poolc_runtime *runtime = must_open(NULL);
    struct problem problem;
    ck_assert_int_eq(problem_from_key(copy_key(1), &problem, NULL), POOLC_OK);
    ck_assert_ptr_null(runtime_compile(runtime, &problem, STALE_SCHEDULE, NULL));
    struct poolc_kernel *kernel = runtime_compile(runtime, &problem, "tile=2", NULL);
    assert_contains(made_for(kernel), "tile=2");

    float x = 3, y = 0;
    ck_assert_int_eq(poolc_run(kernel, 1, (const void *[]){&x}, (void *[]){&y}, NULL, NULL), POOLC_OK);
    ck_assert_float_eq(y, 3);
    ck_assert_int_eq(count_files("cache"), 0);
    kernel_free(kernel);
    poolc_close(runtime);
}

void add_tests(TCase *tests)
{
    use_stand_in(tests);
    tcase_add_test(tests, a_tuned_schedule_is_part_of_the_cache_key);
    tcase_add_test(tests, a_schedule_is_for_one_cpu);
    tcase_add_test(tests, a_stale_schedule_costs_one_compile);
    tcase_add_test(tests, schedules_outlive_clearing_and_eviction);
    tcase_add_test(tests, a_schedule_stored_by_the_first_release_is_read);
    tcase_add_loop_test(tests, a_schedule_that_cannot_be_kept_is_an_error, POOLC_CACHE_READ_ONLY,
                        POOLC_CACHE_OFF + 1);
    tcase_add_test(tests, a_candidate_is_compiled_apart_from_the_cache);
}
