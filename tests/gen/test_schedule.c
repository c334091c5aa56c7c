/* Schedules as text, and the refusal of those that cannot be read or followed. */
#include "gen/plan/planner.h"
#include "tests/gen/support.h"

#define PLANES "max f32 nchw channels=8 size=40,1000 kernel=3 stride=1 pad=1"
#define PIXELS "max f32 nhwc channels=64 size=40,40 kernel=7 stride=1 pad=3"
#define GRADIENT "max backward f32 nhwc channels=4096 size=9,9 kernel=3 stride=2"

static const char *const keys[] = {PLANES, PIXELS, GRADIENT,
                                   "avg f32 nchw channels=64 size=7,7 kernel=global"};

static void assert_same(const struct schedule *a, const struct schedule *b)
{
    ck_assert(a->mode == b->mode && a->lanes == b->lanes && a->strip == b->strip);
    ck_assert_mem_eq(a->tile, b->tile, sizeof a->tile);
    ck_assert(a->carry == b->carry && a->lanes_first == b->lanes_first && a->split == b->split);
    ck_assert(a->flat == b->flat && a->scatter == b->scatter && a->stream == b->stream);
    ck_assert(a->prefetch == b->prefetch && a->unit_kib == b->unit_kib);
}

START_TEST(every_choice_reads_back)
{
    struct problem problem = problem_of(keys[_i]);
    struct nest nest = nest_of(&problem);
    struct choices choices;
    plan_choices(&nest, target_find("znver4"), DEFAULT_MAX_SCRATCH, &choices);
    ck_assert_int_gt(choices.count, 1);
    for (int i = 0; i < choices.count; i++) {
        char text[SCHEDULE_TEXT_SIZE];
        struct schedule read;
        schedule_format(&choices.schedules[i], text);
        ck_assert_msg(schedule_parse(text, &read), "%s", text);
        assert_same(&read, &choices.schedules[i]);
    }
}
END_TEST

START_TEST(words_come_in_any_order_and_have_defaults)
{
    struct schedule read;
    ck_assert(schedule_parse("  stream=1 tile=1,2,3  row=8 ", &read));
    struct schedule expected = general_schedule(1);
    expected.mode = LANES_ROW;
    expected.lanes = 8;
    expected.stream = true;
    memcpy(expected.tile, (int[]){1, 2, 3}, sizeof expected.tile);
    assert_same(&read, &expected);
}
END_TEST

static const struct {
    const char *key, *schedule, *reason;
} refusals[] = {
    {PLANES, "rows=16", "cannot read"},
    {PLANES, "row=", "cannot read"},
    {PLANES, "row=16 strip=-16", "cannot read"},
    {PLANES, "row=16 strip=99999999999999999999", "cannot read"},
    {PLANES, "row=16 tile=1,2", "cannot read"},
    {PLANES, "row=0", "no such vector"},
    {PLANES, "row=12", "no such vector"},
    {PLANES, "row=32", "no such vector"},
    {PLANES, "row=16 strip=0", "empty"},
    {PLANES, "row=16 unit_kib=0", "empty"},
    {PLANES, "row=1", "whole rows"},
    {PLANES, "row=16 strip=1000", "too wide"},
    {PIXELS, "taps=16", "not runs"},
    {PLANES, "taps=16 strip=2", "too wide"},
    {PLANES, "row=16 carry=1", "nothing to carry"},
    {"max f32 nchw channels=9 size=7,7 kernel=3 stride=2", "row=16 flat=1", "one at each position"},
    {PIXELS, "channels=16 flat=1", "can be flat"},
    {"max f32 nchw channels=9 size=7,7 kernel=3 stride=1 pad=1", "row=16 flat=2", "cannot be joined"},
    {"max f32 nchw channels=9 size=70,70 kernel=3 stride=1 pad=1", "row=16 flat=1", "too large to unroll"},
    {GRADIENT, "channels=16 strip=16 split=1", "can be split"},
    {PIXELS, "row=16 split=1", "does not hold a pixel"},
    {PLANES, "row=16 strip=512 split=1 unit_kib=1", "does not fit the stack"},
    {PIXELS, "channels=16 strip=24", "whole number of vectors"},
    {PIXELS, "channels=16 strip=16 tile=1,40,40", "too large"},
    {PIXELS, "channels=16 strip=64 tile=1,16,16", "unrolls too much"},
    {PIXELS, "channels=16 scatter=1", "can scatter"},
    {GRADIENT, "channels=16 strip=16 tile=1,3,2", "period"},
    {GRADIENT, "channels=16 strip=24 scatter=1", "whole number of vectors"},
    {"max backward f32 nwc channels=4096 size=9 kernel=9", "channels=16 strip=4096 scatter=1", "too wide"},
    {"max f32 nwc channels=1 size=999 kernel=200 stride=1", "tile=1,1,1 carry=1", "too much to carry"},
    {"max backward f32 ncw channels=1 size=99999 kernel=2", "row=16 strip=32", "does not fit the stack"},
    {"max backward f32 ncw channels=1 size=9 kernel=2147483647 stride=1 pad=same_upper indices=i32",
     "tile=1,1,1", "unrolls too much"},
    {"avg f32 ncw channels=1 size=9 kernel=2147483647 stride=1 pad=same_upper", "tile=1,1,1",
     "unrolls too much"},
};

START_TEST(a_refusal_gives_its_reason)
{
    struct problem problem = problem_of(refusals[_i].key);
    struct kernel_request request = {&problem, target_find("znver4"), refusals[_i].schedule, 0};
    struct poolc_error error;
    ck_assert_ptr_null(kernel_build(&request, NULL, &error));
    ck_assert_int_eq(error.status, POOLC_BAD_ARGUMENT);
    assert_contains(error.message, refusals[_i].reason);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, every_choice_reads_back, keys);
    tcase_add_test(tests, words_come_in_any_order_and_have_defaults);
    add_table_test(tests, a_refusal_gives_its_reason, refusals);
}
