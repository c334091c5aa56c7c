/* The way from a spec to its kernel: memory, tables, the disk cache, the generator. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "problem/table.h"
#include "tests/runtime/support.h"

START_TEST(every_spelling_gives_one_kernel)
{
    struct poolc_runtime *runtime = must_open(NULL);
    const struct poolc_kernel *kernel = must_copy(runtime, 5);
    ck_assert_str_eq(poolc_kernel_key(kernel), copy_key(5));
    ck_assert_ptr_eq(poolc_find_key(runtime, copy_key(5), NULL), kernel);
    ck_assert_ptr_eq(poolc_find_key(runtime, "max size=5 channels=1 adaptive=5", NULL), kernel);
    for (int unused = 0; unused < 1000; unused++) {
        struct poolc_spec spec = copy_spec(5);
        spec.size[2] = unused;
        ck_assert_ptr_eq(poolc_find(runtime, &spec, NULL), kernel);
    }
    ck_assert_uint_lt(runtime->cpu_kernels.known.count, 32);
    ck_assert_ptr_ne(must_copy(runtime, 6), kernel);
    ck_assert_int_eq(poolc_count(runtime, POOLC_KERNELS), 2);
    ck_assert_int_eq(poolc_count(runtime, POOLC_CACHE_MISSES), 2);
    ck_assert_int_eq(poolc_count(runtime, POOLC_COMPILES), 2);
    poolc_close(runtime);
}

START_TEST(a_warm_start_does_not_open_the_generator)
{
    pid_t child = fork();
    if (child == 0)
        _exit(!try_copy(poolc_open(NULL, NULL), 5, NULL));
    ck_assert_int_eq(wait_for(child), 0);
    ck_assert_int_eq(count_after_copy(NULL, 5, POOLC_CACHE_HITS), 1);
    ck_assert_ptr_null(dlopen(STAND_IN, RTLD_NOW | RTLD_NOLOAD));
    ck_assert_int_eq(count_after_copy(NULL, 6, POOLC_CACHE_HITS), 0);
    ck_assert_ptr_nonnull(dlopen(STAND_IN, RTLD_NOW | RTLD_NOLOAD));
}

static enum poolc_status fail_to_compile(const struct generator_request *request)
{
    (void)request;
    return POOLC_FAILED;
}

START_TEST(a_failed_compile_is_reported_and_not_remembered)
{
    struct poolc_runtime *runtime = must_open(NULL);
    struct poolc_error error;
    set_compile_hook(fail_to_compile);
    ck_assert_ptr_null(try_copy(runtime, 5, &error));
    ck_assert_int_eq(error.status, POOLC_FAILED);
    ck_assert_str_eq(error.message, "the hook said no");
    set_compile_hook(NULL);
    must_copy(runtime, 5);
    poolc_close(runtime);
}

static const struct {
    const char *generator, *cause;
} absent_generators[] = {
    {"none", "turned off"},
    {"missing.so", "missing.so"},
    {OTHER_BUILD_STAND_IN, "not the generator of this build"},
};

START_TEST(a_missing_shape_prints_the_spec_to_add)
{
    struct poolc_runtime *runtime = must_open(OPTIONS(.generator = absent_generators[_i].generator));
    struct poolc_error error;
    ck_assert_ptr_null(
        poolc_find_key(runtime, "avg nhwc channels=3 size=8,9 kernel=3 stride=1 pad=1", &error));
    ck_assert_int_eq(error.status, POOLC_UNAVAILABLE);
    assert_contains(error.message, absent_generators[_i].cause);
    assert_contains(error.message,
                    "{\"op\": \"avg\", \"dtype\": \"f32\", \"layout\": \"nhwc\", \"input\": [1, 8, 9, 3], "
                    "\"kernel\": [3, 3], \"stride\": [1, 1], \"pad\": [[1, 1], [1, 1]]}");
    poolc_close(runtime);
}

static const char *const generator_places[] = {"tree/lib", "tree/lib/gen", "tree/gen"};

START_TEST(the_generator_is_found_near_the_library)
{
    shell_expectf(0, "mkdir -p tree/lib %s && cp '%s' tree/lib/libpoolc.so && cp '%s' %s/libpoolc_gen.so",
                  generator_places[_i], SHARED_RUNTIME, STAND_IN, generator_places[_i]);
    unsetenv("POOLC_GENERATOR");
    void *library = dlopen("tree/lib/libpoolc.so", RTLD_NOW);
    ck_assert_ptr_nonnull(library);

    __typeof__(poolc_open) *open_copy = dlsym(library, "poolc_open");
    __typeof__(poolc_find_key) *find_in_copy = dlsym(library, "poolc_find_key");
    __typeof__(poolc_close) *close_copy = dlsym(library, "poolc_close");
    struct poolc_runtime *runtime = open_copy(NULL, NULL);
    struct poolc_error error = {0};
    const struct poolc_kernel *kernel = find_in_copy(runtime, copy_key(5), &error);
    ck_assert_msg(kernel, "%s", error.message);
    assert_contains(made_for(kernel), "planned");
    close_copy(runtime);
}

static void right_row(void *const *tensors, int64_t first, int64_t last)
{
    memcpy((float *)tensors[1] + first, (float *)tensors[0] + first, (last - first) * sizeof(float));
}

static void wrong_row(void *const *tensors, int64_t first, int64_t last)
{
    (void)tensors, (void)first, (void)last;
}

START_TEST(a_table_serves_without_cache_or_generator)
{
    const struct table_row rows[] = {{5, "max channels=1 size=5 kernel=1", "a-later-cpu", wrong_row},
                                     {5, "max channels=1 size=5 kernel=1", "", right_row},
                                     {5, "median channels=1 size=5 kernel=1", "", wrong_row}};
    struct poolc_runtime *runtime = must_open(OPTIONS(.generator = "none"));
    struct poolc_error error;
    ck_assert_int_eq(poolc_register(runtime, &(struct poolc_table){2, 3, rows}, &error), POOLC_BAD_ARGUMENT);
    assert_contains(error.message, "version 2");
    ck_assert_ptr_null(try_copy(runtime, 5, NULL));

    ck_assert_int_eq(poolc_register(runtime, &(struct poolc_table){1, 3, rows}, NULL), POOLC_OK);
    must_copy(runtime, 5);
    ck_assert_int_eq(poolc_count(runtime, POOLC_TABLE_HITS), 1);
    ck_assert_int_eq(count_files("cache"), 0);
    poolc_close(runtime);
}

#ifdef __x86_64__
START_TEST(the_best_row_that_the_cpu_runs_is_taken)
{
    const char *key = copy_key(5);
    const struct table_row rows[] = {{5, key, "x86-64", wrong_row},
                                     {5, key, "x86-64-v2", right_row},
                                     {5, key, "x86-64-v3", wrong_row},
                                     {5, key, "aarch64", wrong_row},
                                     {5, key, "", wrong_row}};
    struct poolc_runtime *runtime = must_open(OPTIONS(.cpu = "x86-64-v2"));
    ck_assert_int_eq(poolc_register(runtime, &(struct poolc_table){1, COUNT_OF(rows), rows}, NULL), POOLC_OK);
    must_copy(runtime, 5);
    ck_assert_int_eq(poolc_count(runtime, POOLC_COMPILES), 0);
    poolc_close(runtime);
}

START_TEST(without_a_generator_the_best_entry_that_runs_is_taken)
{
    static const char *const warmed[] = {"x86-64", "x86-64-v2", "znver4", "aarch64"};
    struct poolc_runtime *runtime = must_open(NULL);
    struct problem problem;
    ck_assert_int_eq(problem_from_key(copy_key(5), &problem, NULL), POOLC_OK);
    for (int i = 0; i < COUNT_OF(warmed); i++) {
        struct kernel_image image;
        ck_assert_int_eq(store_obtain(runtime, &problem, copy_key(5), warmed[i], &image, NULL, NULL),
                         POOLC_OK);
        free(image.bytes);
    }
    poolc_close(runtime);

    for (int compiles = 0; compiles < 2; compiles++) {
        runtime = must_open(OPTIONS(.generator = compiles ? NULL : "none"));
        runtime->features = cpu_needs("x86-64-v3"); /* the stand-in's code runs anywhere */
        runtime->cpu = "x86-64-v3";
        ck_assert_str_eq(made_for(must_copy(runtime, 5)),
                         compiles ? "x86-64-v3 planned" : "x86-64-v2 planned");
        poolc_close(runtime);
    }
}
#endif

static int64_t mapped_pages(void)
{
    char text[256];
    load_file("/proc/self/statm", text, sizeof text);
    return strtoll(text, NULL, 10);
}

START_TEST(ten_thousand_shapes_take_a_page_each_until_closed)
{
    enum { SHAPES = 10000 };
    struct poolc_runtime *runtime = must_open(OPTIONS(.cache_limit = 1 << 20));
    static const struct poolc_kernel *kernels[SHAPES + 1];
    int64_t at_start = mapped_pages();
    for (int size = 1; size <= SHAPES; size++)
        kernels[size] = try_copy(runtime, size, NULL);
    for (int size = 1; size <= SHAPES; size++)
        ck_assert(kernels[size] && kernels[size] == poolc_find_key(runtime, copy_key(size), NULL));
    ck_assert_int_eq(poolc_count(runtime, POOLC_COMPILES), SHAPES);
    ck_assert_int_lt(count_files("cache/*"), SHAPES / 2);

    int64_t when_full = mapped_pages();
    poolc_close(runtime);
    ck_assert_int_ge(when_full - mapped_pages(), SHAPES);
    if (!SANITIZED) /* a sanitizer keeps what is freed */
        ck_assert_int_le(when_full - at_start, SHAPES + SHAPES * 2048 / getpagesize());
}

void add_tests(TCase *tests)
{
    use_stand_in(tests);
    tcase_add_test(tests, every_spelling_gives_one_kernel);
    tcase_add_test(tests, a_warm_start_does_not_open_the_generator);
    tcase_add_test(tests, a_failed_compile_is_reported_and_not_remembered);
    add_table_test(tests, a_missing_shape_prints_the_spec_to_add, absent_generators);
    add_table_test(tests, the_generator_is_found_near_the_library, generator_places);
    tcase_add_test(tests, a_table_serves_without_cache_or_generator);
#ifdef __x86_64__
    tcase_add_test(tests, the_best_row_that_the_cpu_runs_is_taken);
    tcase_add_test(tests, without_a_generator_the_best_entry_that_runs_is_taken);
#else
    skip_tests(2, "the choice among CPUs needs x86-64");
#endif
    tcase_add_test(tests, ten_thousand_shapes_take_a_page_each_until_closed);
}
