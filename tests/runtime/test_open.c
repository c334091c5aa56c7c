/* Kernels with open sizes: running them, and the fixed specs that their table rows serve. */
#include <stdio.h>
#include <stdlib.h>

#include "problem/table.h"
#include "tests/runtime/support.h"
#include "verify/random.h"
#include "verify/random_spec.h"

enum { SHARES = 16 };

#define OPEN_COPY "max f32 ncw channels=2 size=? kernel=1"

static struct poolc_runtime *runtime;

/* Adds x to y, so that a unit which runs twice shows. */
static void add_shares(void *const *tensors, int64_t first, int64_t last)
{
    const int64_t *input = tensors[2];
    int64_t sample = input[1] * input[2];
    for (int64_t i = first * sample / SHARES; i < last * sample / SHARES; i++)
        ((float *)tensors[1])[i] += ((const float *)tensors[0])[i];
}

static const struct poolc_kernel *must_find(const char *key)
{
    struct poolc_error error = {0};
    const struct poolc_kernel *kernel = poolc_find_key(runtime, key, &error);
    ck_assert_msg(kernel, "%s", error.message);
    return kernel;
}

static void open_with_rows(const struct table_row *rows, int count)
{
    runtime = must_open(OPTIONS(.generator = "none"));
    ck_assert_int_eq(poolc_register(runtime, &(struct poolc_table){1, count, rows}, NULL), POOLC_OK);
}

static const struct table_row copy_row = {SHARES, OPEN_COPY, "", add_shares};

static void count_tasks(void *context, int64_t count, void (*task)(void *data, int64_t i), void *data)
{
    *(int64_t *)context = count;
    while (count-- > 0)
        task(data, count);
}

static const struct {
    int batch, size, tasks; /* of 8 threads; 0: the caller's does it all */
} runs[] = {{1, 1, 0}, {3, 1001, 0}, {0, 500003, 0}, {1, 125003, 3}, {1, 500003, 8}, {1999, 501, 8}};

/* As an open kernel, as a fixed one given the shape, and as a fixed one given the batch. */
START_TEST(a_run_covers_its_own_sizes_and_is_shared_by_them)
{
    open_with_rows(&copy_row, 1);
    char fixed_key[POOLC_KEY_SIZE];
    snprintf(fixed_key, sizeof fixed_key, "max channels=2 size=%d kernel=1", runs[_i].size);
    const int64_t input[] = {runs[_i].batch, 2, runs[_i].size}, count = input[0] * input[1] * input[2];
    float *x = calloc(2 * (count + 1), sizeof *x), *y = x + count + 1;
    for (int i = 0; i <= count; i++)
        x[i] = (float)(i % 100);

    const void *inputs[] = {x};
    void *outputs[] = {y};
    for (int way = 0; way < 3; way++) {
        int64_t tasks = 0;
        const struct poolc_kernel *kernel = must_find(way ? fixed_key : OPEN_COPY);
        const struct poolc_run_options *options =
            RUN_OPTIONS(.threads = 8, .parallel_for = count_tasks, .parallel_context = &tasks);
        enum poolc_status status = way < 2 ? poolc_run_sized(kernel, input, inputs, outputs, options, NULL)
                                           : poolc_run(kernel, input[0], inputs, outputs, options, NULL);
        ck_assert_int_eq(status, POOLC_OK);
        ck_assert_int_eq(tasks, runs[_i].tasks);
    }
    int wrong = 0;
    for (int i = 0; i <= count; i++)
        wrong += y[i] != (i < count ? 3 * x[i] : 0);
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_eq(poolc_count(runtime, POOLC_TABLE_HITS), 2);
    free(x);
    poolc_close(runtime);
}

static const struct {
    const char *size;
    int64_t input[3];
    const char *key, *message;
} refusals[] = {
    {"?", {1, 3, 8}, "input", "has 3 along axis 1, where the spec has 2"},
    {"8", {1, 2, 9}, "input", "has 9 along axis 2, where the spec has 8"},
    {"?", {1, 2, 2}, "kernel", "no output"},
    {"?", {0, 2, 0}, "input", "size of 0"},
    {"?", {1, 2, INT64_MIN}, "input", "from 1 to 2^31-1"},
    {"?", {1, 2, (1LL << 32) + 8}, "input", "from 1 to 2^31-1"},
    {"?", {-1, 2, 8}, "input", "batch of -1"},
    {"8", {-1, 2, 8}, "input", "batch of -1"},
    {"?", {INT64_MAX, 2, 8}, "input", "above 2^31-1"},
    {"8", {1LL << 31, 2, 8}, "input", "above 2^31-1"},
    {"?", {1 << 20, 2, 1 << 20}, "input", "over 2^40 elements"},
};

/* The row has no function, so a run would crash. */
START_TEST(a_bad_shape_is_refused_before_the_kernel_runs)
{
    open_with_rows(&(struct table_row){1, "max channels=2 size=? kernel=3", "", NULL}, 1);
    char key[POOLC_KEY_SIZE];
    snprintf(key, sizeof key, "max channels=2 size=%s kernel=3", refusals[_i].size);
    const struct poolc_kernel *kernel = must_find(key);
    float x, y;
    struct poolc_error error;
    ck_assert_int_eq(
        poolc_run_sized(kernel, refusals[_i].input, (const void *[]){&x}, (void *[]){&y}, NULL, &error),
        POOLC_REFUSED);
    ck_assert_str_eq(error.key, refusals[_i].key);
    assert_contains(error.message, refusals[_i].message);
    int64_t shape[POOLC_MAX_RANK + 2] = {0};
    ck_assert_int_eq(poolc_sized_shape(kernel, 1, refusals[_i].input, shape, NULL), POOLC_REFUSED);
    ck_assert_int_eq(shape[1], 0);
    poolc_close(runtime);
}

START_TEST(shapes_come_from_the_input_and_the_old_calls_say_so)
{
    const char *key = "max backward nhwc channels=? size=?,9 kernel=3 stride=2 pad=same_upper";
    open_with_rows(&(struct table_row){1, key, "", NULL}, 1);
    const struct poolc_kernel *kernel = must_find(key);
    const int64_t input[] = {5, 12, 9, 7}, pooled[] = {5, 6, 5, 7};
    int64_t shape[POOLC_MAX_RANK + 2];
    for (int tensor = 0; tensor < 3; tensor++) {
        ck_assert_int_eq(poolc_sized_shape(kernel, tensor, input, shape, NULL), POOLC_OK);
        ck_assert_mem_eq(shape, tensor ? input : pooled, sizeof input);
    }
    ck_assert_int_eq(poolc_sized_shape(kernel, 3, input, shape, NULL), POOLC_BAD_ARGUMENT);
    ck_assert_int_eq(poolc_sized_shape(kernel, 0, NULL, shape, NULL), POOLC_BAD_ARGUMENT);
    ck_assert_int_eq(poolc_sized_shape(kernel, 0, input, NULL, NULL), POOLC_BAD_ARGUMENT);
    ck_assert_int_eq(poolc_run_sized(NULL, input, NULL, NULL, NULL, NULL), POOLC_BAD_ARGUMENT);
    ck_assert_int_eq(poolc_run_sized(kernel, input, NULL, NULL, NULL, NULL), POOLC_BAD_ARGUMENT);

    struct poolc_error error;
    ck_assert_int_eq(poolc_run(kernel, 1, NULL, NULL, NULL, &error), POOLC_BAD_ARGUMENT);
    assert_contains(error.message, "poolc_run_sized");
    ck_assert_int_eq(poolc_tensor_shape(kernel, 0, 1, shape), -1);
    ck_assert_int_eq(poolc_tensor_bytes(kernel, 0, 1), -1);
    ck_assert_str_eq(poolc_tensor_name(kernel, 0), "dy");
    poolc_close(runtime);
}

/* Here a row's units only tell which one it is. Returns 0 if none serves the key. */
static int64_t serving_row(const char *key)
{
    const struct cpu_kernel *kernel = (const struct cpu_kernel *)poolc_find_key(runtime, key, NULL);
    return kernel ? kernel->units_per_sample : 0;
}

static const struct table_row assorted_rows[] = {
    {1, "max channels=? size=?,? kernel=3 stride=2 pad=same_upper", "", NULL},
    {2, "max channels=8 size=?,? kernel=3 stride=2 pad=same_upper", "", NULL},
    {3, "max channels=8 size=10,10 kernel=3 stride=2 pad=same_upper", "", NULL},
    {4, "avg channels=8 size=? kernel=global", "", NULL},
    {5, "avg channels=8 size=? adaptive=4", "", NULL},
    {6, "avg channels=8 size=? kernel=5 stride=2 ceil_mode=true", "", NULL},
    {7, "max channels=? size=?,? kernel=3 stride=1", "a-later-cpu", NULL},
};

static const struct {
    const char *key;
    int row;
} servings[] = {
    {"max channels=4 size=12,11 kernel=3 stride=2 pad=0:1,1:1", 1},
    {"max channels=4 size=12,12 kernel=3 stride=2 ceil_mode=true", 1},
    {"max channels=4 size=11,11 kernel=3 stride=2 pad=same_lower", 1},
    {"max channels=4 size=?,11 kernel=3 stride=2 pad=same_upper", 1},
    {"max channels=4 size=12,12 kernel=3 stride=2 pad=same_lower", 0},
    {"max channels=4 size=12,12 kernel=3 stride=2 pad=same_upper x_channels=5", 0},
    {"max channels=4 size=12,12 kernel=3 stride=2 pad=same_upper clamp=0:", 0},
    {"max channels=8 size=12,12 kernel=3 stride=2 pad=same_upper", 2},
    {"max channels=8 size=10,10 kernel=3 stride=2 pad=0:1", 3},
    {"avg channels=8 size=77 kernel=77 stride=1", 4},
    {"avg channels=8 size=77 adaptive=1", 4},
    {"avg channels=9 size=77 adaptive=1", 0},
    {"avg channels=? size=77 adaptive=1", 0},
    {"avg channels=8 size=77 adaptive=4", 5},
    {"avg channels=8 size=12 kernel=3", 5},
    {"avg channels=8 size=13 kernel=3", 0},
    {"avg channels=8 size=13 kernel=5 stride=2", 6},
    {"avg channels=8 size=14 kernel=5 stride=2", 0},
    {"avg channels=8 size=14 kernel=5 stride=2 pad=0:1 include_pad=false", 6},
    {"avg channels=8 size=14 kernel=5 stride=2 pad=0:1", 0},
    {"max channels=4 size=12,12 kernel=3 stride=1", 0},
};

START_TEST(the_nearest_row_that_means_the_same_serves)
{
    open_with_rows(assorted_rows, COUNT_OF(assorted_rows));
    ck_assert_int_eq(serving_row(servings[_i].key), servings[_i].row);
    poolc_close(runtime);
}

#ifdef __x86_64__
START_TEST(an_open_row_is_the_best_of_its_key_and_comes_before_the_generator)
{
    const struct table_row rows[] = {
        {1, OPEN_COPY, "x86-64", NULL}, {2, OPEN_COPY, "x86-64-v2", NULL}, {3, OPEN_COPY, "x86-64-v3", NULL}};
    runtime = must_open(OPTIONS(.cpu = "x86-64-v2"));
    ck_assert_int_eq(poolc_register(runtime, &(struct poolc_table){1, COUNT_OF(rows), rows}, NULL), POOLC_OK);
    ck_assert_int_eq(serving_row("max channels=2 size=9 kernel=1"), 2);
    ck_assert_int_eq(poolc_count(runtime, POOLC_CACHE_MISSES), 0);
    poolc_close(runtime);
}
#endif

/* One table holds them all, so a row that served the wrong spec would be seen too. */
START_TEST(each_of_many_open_rows_serves_the_spec_that_it_came_from)
{
    enum { SPECS = 4000 };
    static char open_keys[SPECS][POOLC_KEY_SIZE], fixed_keys[SPECS][POOLC_KEY_SIZE];
    static struct table_row rows[SPECS];
    for (int i = 0; i < SPECS; i++) {
        int64_t batch;
        struct poolc_spec spec = random_spec(1, i, &batch);
        spec.x_channels = spec.y_channels = 0;
        ck_assert_int_eq(poolc_format_key(&spec, fixed_keys[i], NULL), POOLC_OK);
        struct random random = random_stream(2, i);
        int64_t open = random_between(&random, 1, (2 << spec.rank) - 1);
        for (int entry = 0; entry <= spec.rank; entry++)
            if (open >> entry & 1)
                *(entry ? &spec.size[entry - 1] : &spec.channels) = POOLC_OPEN;
        ck_assert_int_eq(poolc_format_key(&spec, open_keys[i], NULL), POOLC_OK);
        rows[i] = (struct table_row){i + 1, open_keys[i], "", NULL};
    }

    open_with_rows(rows, SPECS);
    for (int i = 0; i < SPECS; i++) {
        int64_t row = serving_row(fixed_keys[i]), input[POOLC_MAX_RANK + 2];
        ck_assert_msg(row, "%s does not serve %s", open_keys[i], fixed_keys[i]);
        struct problem open, fixed;
        char key[POOLC_KEY_SIZE];
        memcpy(input, must_find(fixed_keys[i])->input, sizeof input);
        ck_assert_int_eq(problem_from_key(open_keys[row - 1], &open, NULL), POOLC_OK);
        ck_assert_int_eq(problem_bind(&open, input, &fixed, NULL), POOLC_OK);
        problem_key(&fixed, key);
        ck_assert_str_eq(key, fixed_keys[i]);
    }
    poolc_close(runtime);
}

START_TEST(the_cache_tunings_and_the_log_take_open_specs)
{
    for (int warm = 0; warm < 2; warm++) {
        runtime = must_open(OPTIONS(.spec_log = "log.json"));
        if (!warm)
            ck_assert_int_eq(tuning_put(runtime, OPEN_COPY, runtime->cpu, "tuned", NULL), POOLC_OK);
        assert_contains(made_for(must_find("max size=? channels=2 kernel=1 stride=1")), "tuned");
        ck_assert_int_eq(poolc_count(runtime, POOLC_CACHE_HITS), warm);
        poolc_close(runtime);
    }
    assert_prints("grep -c '\"input\": .null, 2, null.' log.json", "1\n");
}

void add_tests(TCase *tests)
{
    use_stand_in(tests);
    add_table_test(tests, a_run_covers_its_own_sizes_and_is_shared_by_them, runs);
    add_table_test(tests, a_bad_shape_is_refused_before_the_kernel_runs, refusals);
    tcase_add_test(tests, shapes_come_from_the_input_and_the_old_calls_say_so);
    add_table_test(tests, the_nearest_row_that_means_the_same_serves, servings);
#ifdef __x86_64__
    tcase_add_test(tests, an_open_row_is_the_best_of_its_key_and_comes_before_the_generator);
#else
    skip_tests(1, "the choice among CPUs needs x86-64");
#endif
    tcase_add_test(tests, each_of_many_open_rows_serves_the_spec_that_it_came_from);
    tcase_add_test(tests, the_cache_tunings_and_the_log_take_open_specs);
}
