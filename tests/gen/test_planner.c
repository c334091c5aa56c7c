/* What the planner must achieve, whatever its cost model prefers. */
#include "files/spec_file.h"
#include "gen/plan/planner.h"
#include "tests/gen/extremes.h"
#include "tests/gen/support.h"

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
        if (strstr(list.specs[i].path, "/wide.json"))
            continue; /* the longest windows have no vector schedule */
        struct kernel_request request = {&list.specs[i].problem, target_find(x86_cpus[_i]), NULL, 0};
        ck_assert_msg(chosen_schedule(&request).lanes > 1, "%s on %s", list.specs[i].name, x86_cpus[_i]);
    }
    spec_list_free(&list);
}
END_TEST

static int64_t scratch_of(const struct ir_kernel *kernel)
{
    const struct ir_buffer *last = &kernel->buffers[kernel->buffer_count - 1];
    return last->kind == IR_SCRATCH ? last->elements * ir_scalar_size(last->scalar) : 0;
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
            ck_assert_int_le(kernel->node_count, 7000); /* the budget, and constants */
            ck_assert_int_le(scratch_of(kernel), limits[j]);
            ir_kernel_free(kernel);
        }
    }
}
END_TEST

static const struct {
    const char *key;
    int64_t max_scratch;
    int most_repeats;
} staged_passes[] = {
    {"max backward f32 nchw channels=2 size=30000,30000 kernel=global", DEFAULT_MAX_SCRATCH, 1},
    {"max backward f32 nhwc channels=64 size=300,300 kernel=global", 1, 1},
    {"max backward f32 nhwc channels=16 size=1000000,1024 kernel=1000000,1", DEFAULT_MAX_SCRATCH, 1},
    {"lp backward f32 nhwc channels=64 size=300,300 kernel=31 stride=1 pad=15", DEFAULT_MAX_SCRATCH, 8},
    {"max backward f32 nwc channels=64 size=1000000 kernel=10000 stride=1", DEFAULT_MAX_SCRATCH, 8},
};

/* Without a stage, each tap works out its whole window again. */
START_TEST(a_backward_pass_finds_each_window_a_few_times)
{
    struct problem problem = problem_of(staged_passes[_i].key);
    struct kernel_request request = {&problem, target_find("znver4"), NULL, staged_passes[_i].max_scratch};
    struct plan plan = {.nest = nest_of(&problem), .schedule = chosen_schedule(&request)};
    ck_assert_ptr_null(plan_complete(&plan, request.target, request.max_scratch));
    ck_assert(plan.units.staged);
    int64_t windows = 1;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        windows *= units_along(&plan.units, axis) * unit_sources(&plan.nest, &plan.units, axis);
    ck_assert_int_le(windows, staged_passes[_i].most_repeats * problem_plane(&problem, true));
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
    add_table_test(tests, a_backward_pass_finds_each_window_a_few_times, staged_passes);
    tcase_add_test(tests, ordinary_specs_keep_narrow_indices);
}
