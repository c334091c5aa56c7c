/* GPU schedules as text, and problems too large to run here. */
#include "gen/gpu/schedule.h"
#include "gen/gpu_kernel.h"
#include "tests/harness.h"
#include "verify/random.h"
#include "verify/random_open_spec.h"
#include "verify/random_spec.h"

#include <stdio.h>

#define STEM "max f32 nchw channels=64 size=112,112 kernel=3 stride=2 pad=1"

static struct problem problem;
static struct poolc_error error;

static enum poolc_status build(const char *key, const char *schedule, int64_t batch,
                               struct gpu_kernel *kernel)
{
    ck_assert_msg(problem_from_key(key, &problem, &error) == POOLC_OK, "%s", error.message);
    return gpu_kernel_build(&(struct gpu_request){&problem, schedule, batch}, kernel, &error);
}

/* As the first release wrote them. */
static const struct {
    const char *key, *schedule;
} kept[] = {
    {STEM, "direct=128 across=0 row=4 strip=4 tile=1,2,0 lanes_first=1"},
    {STEM, "team=64 across=2 members=4 channels=1 strip=1 tile=0,0,0"},
    {STEM, "copy=96 box=1,0,8,0,0 row=4 strip=14 tile=1,1,0"},
    {STEM, "rows=256 box=1,0,16,28,0 channels=1 strip=1 tile=1,2,2"},
    {"max backward f32 nhwc channels=8 size=9,9 kernel=3",
     "windows=64 box=0,0,3,0,4 channels=4 strip=4 tile=1,3,3"},
};

START_TEST(a_kept_schedule_is_followed_to_the_letter)
{
    struct gpu_kernel kernel;
    ck_assert_msg(build(kept[_i].key, kept[_i].schedule, 0, &kernel) == POOLC_OK, "%s", error.message);
    ck_assert_str_eq(kernel.report.text, kept[_i].schedule);
    gpu_kernel_free(&kernel);
}

static const struct {
    const char *schedule, *cause;
} misfits[] = {
    {"row=4 strip=4", "cannot read"},
    {"direct=100 across=0", "whole warps"},
    {"direct=128 across=3", "no multiple of `across`"},
    {"direct=128 across=0 row=4 strip=4 tile=1,2,0 carry=1", "neither carries"},
    {"direct=128 across=0 split=1", "only for a CPU"},
    {"direct=128 across=0 scatter=1", "only for a CPU"},
    {"rows=128 box=1,0,2,0,0 stream=1", "only for a CPU"},
    {"team=128 across=1 members=4 unit_kib=8", "only for a CPU"},
    {"team=128 across=0 members=4", "powers of two"},
    {"team=128 across=1 members=64", "fill the block"},
    {"copy=128 box=0,0,0,0,0", "too much shared memory"},
    {"copy=128 box=1,0,2,8,0", "one run of memory"},
    {"copy=128 box=1,0,3,0,0 tile=1,2,1", "no multiple of a thread's tile"},
    {"windows=128 box=1,0,2,0,0", "backward pass"},
};

START_TEST(a_schedule_that_does_not_fit_says_why)
{
    struct gpu_kernel kernel;
    ck_assert_int_eq(build(STEM, misfits[_i].schedule, 0, &kernel), POOLC_BAD_ARGUMENT);
    assert_contains(error.message, misfits[_i].cause);
}

static int odd_number(struct random *random)
{
    static const int numbers[] = {0, 0, 1, 1, 2, 3, 4, 7, 8, 16, 32, 33, 64, 1024, 1 << 20};
    return random_pick(random, numbers);
}

/* One of the planner's schedules with a few numbers changed gets much further than random words would. */
static void draw_schedule(struct random *random, char text[2 * SCHEDULE_TEXT_SIZE])
{
    static const char *const words[] = {"carry",    "lanes_first", "split",    "scatter", "stream",
                                        "prefetch", "unit_kib",    "channels", "row",     "taps",
                                        "strip",    "strip",       "flat"};
    struct schedule_report candidates[4];
    int count = gpu_kernel_candidates(&problem, candidates, COUNT_OF(candidates));
    struct gpu_schedule drawn;
    ck_assert(gpu_schedule_parse(candidates[random_between(random, 0, count - 1)].text, &drawn));
    int *numbers[] = {&drawn.threads,        &drawn.across,         &drawn.team,          &drawn.box[0],
                      &drawn.box[1],         &drawn.box[2],         &drawn.box[3],        &drawn.box[4],
                      &drawn.thread.tile[0], &drawn.thread.tile[1], &drawn.thread.tile[2]};
    while (random_percent(random, 70)) {
        int *number = random_pick(random, numbers);
        *number = odd_number(random);
    }
    if (random_percent(random, 40))
        drawn.method = random_between(random, GPU_DIRECT, GPU_METHOD_COUNT - 1);
    gpu_schedule_format(&drawn, text);
    const char *word = random_pick(random, words);
    if (random_percent(random, 40))
        snprintf(text + strlen(text), SCHEDULE_TEXT_SIZE, " %s=%d", word, odd_number(random));
}

START_TEST(any_schedule_is_lowered_or_refused)
{
    int lowered = 0, count = (int)setting("POOLC_TEST_SCHEDULES", 2000);
    for (int i = 0; i < count; i++) {
        int64_t batch;
        struct poolc_spec spec = random_spec(7, i, &batch);
        if (i % 4 == 0)
            open_random_sizes(7, i, &spec, &batch);
        ck_assert_int_eq(problem_from_spec(&spec, &problem, NULL), POOLC_OK);
        struct random random = random_stream(8, i);
        char text[2 * SCHEDULE_TEXT_SIZE];
        draw_schedule(&random, text);
        struct gpu_kernel kernel;
        enum poolc_status status =
            gpu_kernel_build(&(struct gpu_request){&problem, text, 0}, &kernel, &error);
        ck_assert_msg(status == POOLC_OK || status == POOLC_BAD_ARGUMENT, "%s: %s", text, error.message);
        lowered += status == POOLC_OK;
        gpu_kernel_free(&kernel);
    }
    ck_assert_int_gt(lowered, count / 10);
}

static const struct {
    const char *key;
    int64_t batch;
    enum ir_scalar index;
} sizes[] = {
    {STEM, 0, IR_I32},
    {STEM, 1024, IR_I32},
    {STEM, 4096, IR_I64},
    {"max f32 nchw channels=1 size=70000,70000 kernel=2", 0, IR_I64},
    {"avg f32 ncw channels=1 size=100003 adaptive=50000", 0, IR_I64},
    {"avg f32 nchw channels=1 size=1000000,1000000 kernel=global", 0, IR_I64},
    {"max u8 nhwc channels=4 size=1000,1000 kernel=2 x_channels=4000", 0, IR_I64},
    {"lp backward f16 ncdhw channels=3 size=300,300,300 kernel=100 stride=1 p=3", 0, IR_I32},
};

START_TEST(indices_are_32_bits_only_where_that_is_enough)
{
    struct gpu_kernel kernel;
    ck_assert_msg(build(sizes[_i].key, NULL, sizes[_i].batch, &kernel) == POOLC_OK, "%s", error.message);
    ck_assert_int_eq(kernel.variants[POOLC_CUDA_NARROW]->index, sizes[_i].index);
    ck_assert_int_ge(kernel.rules.usual.most_samples, sizes[_i].batch ? sizes[_i].batch : 1);
    gpu_kernel_free(&kernel);
}

START_TEST(a_tensor_that_no_grid_covers_is_refused)
{
    struct gpu_kernel kernel;
    ck_assert_int_eq(build("max f64 nchw channels=1 size=1000000,1000000 kernel=1 stride=1",
                           "direct=32 across=0", 0, &kernel),
                     POOLC_BAD_ARGUMENT);
    assert_contains(error.message, "more blocks than a grid has");
}

#define OPEN_STEM "max f32 nhwc channels=64 size=?,? kernel=3 stride=2 pad=1"
#define OPEN_HEAD "avg f32 nchw channels=8 size=?,? kernel=global"

static const struct {
    const char *key;
    int64_t input[POOLC_MAX_RANK + 2];
    enum poolc_cuda_variant variant;
    int64_t samples, members; /* of the first launch */
} launches[] = {
    {OPEN_STEM, {2, 112, 112, 64}, POOLC_CUDA_WIDE, 2, 1},
    {OPEN_STEM, {100, 3000, 3000, 64}, POOLC_CUDA_WIDE, 1, 1},
    {OPEN_STEM, {3, 4096, 4096, 64}, POOLC_CUDA_HUGE, 3, 1},
    {OPEN_HEAD, {1, 8, 1, 1}, POOLC_CUDA_WIDE, 1, 1},
    {OPEN_HEAD, {1, 8, 7, 7}, POOLC_CUDA_WIDE, 1, 8},
    {OPEN_HEAD, {1, 8, 999, 999}, POOLC_CUDA_WIDE, 1, 512},
    {"avg f32 ncw channels=1 size=? adaptive=50000", {1, 1, 100003}, POOLC_CUDA_HUGE, 1, 1},
    {"avg u8 nchw channels=1 size=?,? kernel=global", {1, 1, 4000, 4000}, POOLC_CUDA_HUGE, 1, 512},
    {"max u8 nchw channels=1 size=?,? kernel=1 stride=1", {1, 1, 1 << 20, 1 << 20}, POOLC_CUDA_HUGE, 0, 1},
};

START_TEST(a_launch_of_open_sizes_suits_them)
{
    struct gpu_kernel kernel;
    struct problem fixed;
    struct poolc_cuda_launch launch;
    ck_assert_msg(build(launches[_i].key, NULL, 0, &kernel) == POOLC_OK, "%s", error.message);
    ck_assert_msg(problem_bind(&problem, launches[_i].input, &fixed, &error) == POOLC_OK, "%s",
                  error.message);
    ck_assert_int_eq(cuda_plan_launch(&fixed, &kernel.rules, NULL, 0, launches[_i].input[0], &launch),
                     launches[_i].samples);
    ck_assert_int_eq(launch.variant, launches[_i].variant);
    ck_assert_int_eq(kernel.variants[launch.variant]->index,
                     launch.variant == POOLC_CUDA_HUGE ? IR_I64 : IR_I32);
    ck_assert_int_eq(launch.sizes[0], launches[_i].members);
    gpu_kernel_free(&kernel);
}

void add_tests(TCase *tests)
{
    add_table_test(tests, a_kept_schedule_is_followed_to_the_letter, kept);
    add_table_test(tests, a_schedule_that_does_not_fit_says_why, misfits);
    tcase_add_test(tests, any_schedule_is_lowered_or_refused);
    add_table_test(tests, indices_are_32_bits_only_where_that_is_enough, sizes);
    add_table_test(tests, a_launch_of_open_sizes_suits_them, launches);
    tcase_add_test(tests, a_tensor_that_no_grid_covers_is_refused);
}
