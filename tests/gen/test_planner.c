/* What the planner must achieve, whatever its cost model prefers. */
#include "files/spec_file.h"
#include "gen/choose.h"
#include "tests/gen/extremes.h"
#include "tests/gen/support.h"

#include <stdio.h>

static const char *const x86_cpus[] = {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4", "znver4"};

static struct schedule chosen_schedule(const struct kernel_request *request)
{
    struct schedule_report report;
    struct schedule schedule;
    ir_kernel_free(kernel_of(request, &report));
    ck_assert(schedule_parse(report.text, &schedule));
    return schedule;
}

START_TEST(no_workload_gets_a_scalar_schedule)
{
    struct spec_list list = {0};
    ck_assert_int_eq(spec_list_read_tree(&list, SOURCE_DIR "/specs/workloads", NULL), POOLC_OK);
    ck_assert_int_gt(list.count, 50);
    for (int i = 0; i < list.count; i++) {
        struct kernel_request request = {&list.specs[i].problem, target_find(x86_cpus[_i]), NULL, 0};
        ck_assert_msg(chosen_schedule(&request).lanes > 1, "%s on %s", list.specs[i].name, x86_cpus[_i]);
    }
    spec_list_free(&list);
}
END_TEST

static int64_t scratch_of(const struct ir_kernel *kernel)
{
    int64_t bytes = 0;
    for (int i = 0; i < kernel->buffer_count; i++)
        bytes += kernel->buffers[i].elements * ir_scalar_size(kernel->buffers[i].scalar);
    return bytes;
}

START_TEST(extreme_specs_give_bounded_code_and_scratch)
{
    static const char *const cpus[] = {"x86-64",  "x86-64-v3",  "znver4",
                                       "aarch64", "cortex-m4f", "wasm-simd128"};
    static const int64_t limits[] = {DEFAULT_MAX_SCRATCH, 1024};
    struct problem problem = problem_of(extreme_keys[_i]);
    for (int i = 0; i < COUNT_OF(cpus); i++) {
        for (int j = 0; j < COUNT_OF(limits); j++) {
            struct kernel_request request = {&problem, target_find(cpus[i]), NULL, limits[j]};
            struct ir_kernel *kernel = kernel_of(&request, NULL);
            ck_assert_int_le(kernel->node_count, 9000); /* the budget, and constants */
            ck_assert_int_le(scratch_of(kernel), limits[j]);
            ir_kernel_free(kernel);
        }
    }
}
END_TEST

/* The work of the planner's kernel, for each element of x. */
static struct work work_for_each_element(const char *key, const char *cpu, int64_t max_scratch)
{
    struct problem problem = problem_of(key);
    struct kernel_request request = {&problem, target_find(cpu), NULL, max_scratch};
    struct plan plan = {.nest = nest_of(&problem), .schedule = chosen_schedule(&request)};
    struct work work;
    const char *fault = NULL;
    ck_assert(count_schedule(&request, &plan, &work, &fault));
    for (int kind = 0; kind < WORK_KINDS; kind++)
        work.counts[kind] /= (double)(problem.channels * problem_plane(&problem, false));
    return work;
}

static double loads_for_each_element(const char *key, const char *cpu, int64_t max_scratch)
{
    return work_for_each_element(key, cpu, max_scratch).counts[WORK_LOADS];
}

static double operations_for_each_element(const char *key)
{
    struct work work = work_for_each_element(key, "x86-64-v3", 0);
    return work.counts[WORK_LOADS] + work.counts[WORK_STORES] + work.counts[WORK_ARITHMETIC] +
           work.counts[WORK_SHUFFLES] + work.counts[WORK_SLOW_SHUFFLES];
}

/* LLVM took seconds to order the thousand accesses in a block of the schedules that count as cheapest here.
 */
START_TEST(no_block_has_many_accesses)
{
    static const char *const keys[] = {
        "avg backward f64 ncdhw channels=6 size=8,31,33 kernel=10,18,29 stride=5 dilation=2 pad=same_upper",
        "avg f32 ncdhw channels=4 size=31,12,24 kernel=29,22,15 stride=5 pad=same_upper"};
    for (int i = 0; i < COUNT_OF(keys); i++)
        ck_assert_int_le(work_for_each_element(keys[i], x86_cpus[_i], 0).most_accesses, 400);
}
END_TEST

START_TEST(the_loads_of_a_plain_kernel_are_counted)
{
    double loads = loads_for_each_element("avg f32 nhwc channels=64 size=64,64 kernel=2", "x86-64-v3", 0);
    ck_assert_double_eq_tol(loads, 1.0 / 8, 1e-9);
}
END_TEST

static const struct {
    const char *key;
    int64_t max_scratch;
} long_windows_from_x[] = {
    {"max backward f32 nchw channels=2 size=30000,30000 kernel=global", 0},
    {"max backward f32 nhwc channels=64 size=300,300 kernel=global", 1},
    {"max backward f32 nhwc channels=16 size=1000000,1024 kernel=1000000,1", 0},
    {"lp backward f32 nhwc channels=64 size=300,300 kernel=31 stride=1 pad=15", 0},
    {"max backward f32 nwc channels=64 size=1000000 kernel=10000 stride=1", 0},
    {"max backward f32 nchw channels=1 size=128,128 kernel=109 stride=1 pad=54", 0},
    {"max backward bf16 nchw channels=1 size=128,128 kernel=109 stride=1 pad=54", 0},
    {"max backward f32 ncdhw channels=1 size=32,32,32 kernel=21 stride=1 pad=10", 0},
    {"lp backward f32 nchw channels=1 size=128,128 kernel=111 stride=1 pad=55", 0},
    {"lp backward f16 nchw channels=1 size=128,128 kernel=111 stride=1 pad=55", 0},
};

/* Each of these windows has about a thousand taps or more. */
START_TEST(a_backward_pass_does_not_work_out_a_window_for_each_tap)
{
    ck_assert_double_le(
        loads_for_each_element(long_windows_from_x[_i].key, "znver4", long_windows_from_x[_i].max_scratch),
        60);
}
END_TEST

static const char *const growing_windows[] = {
    "max f32 ncw channels=1 size=200000",          "avg f32 nwc channels=2 size=200000",
    "avg backward f32 ncw channels=1 size=200000", "max backward f32 ncw channels=1 size=200000",
    "lp backward f32 ncw channels=1 size=200000",
};

START_TEST(ten_times_the_window_takes_little_more_work)
{
    char key[POOLC_KEY_SIZE], longer[POOLC_KEY_SIZE];
    snprintf(key, sizeof key, "%s kernel=101 stride=1 pad=50", growing_windows[_i]);
    snprintf(longer, sizeof longer, "%s kernel=1001 stride=1 pad=500", growing_windows[_i]);
    ck_assert_double_lt(operations_for_each_element(longer), 3 * operations_for_each_element(key));
}
END_TEST

START_TEST(ordinary_specs_keep_narrow_indices)
{
    struct problem problem =
        problem_of("max backward f32 nchw channels=64 size=112,112 kernel=3 stride=2 pad=1");
    struct ir_kernel *kernel =
        kernel_of(&(struct kernel_request){&problem, target_find("armv7"), NULL, 0}, NULL);
    ck_assert_int_eq(kernel->index, IR_I32);
    ir_kernel_free(kernel);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, no_workload_gets_a_scalar_schedule, x86_cpus);
    add_table_test(tests, extreme_specs_give_bounded_code_and_scratch, extreme_keys);
    add_table_test(tests, no_block_has_many_accesses, x86_cpus);
    tcase_add_test(tests, the_loads_of_a_plain_kernel_are_counted);
    add_table_test(tests, a_backward_pass_does_not_work_out_a_window_for_each_tap, long_windows_from_x);
    add_table_test(tests, ten_times_the_window_takes_little_more_work, growing_windows);
    tcase_add_test(tests, ordinary_specs_keep_narrow_indices);
}
