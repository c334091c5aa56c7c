/* Which axes a nest keeps, and the type that it works in. */
#include "gen/plan/nest.h"
#include "tests/gen/support.h"

static const struct {
    const char *key;
    int64_t sizes[AXIS_COUNT + 2]; /* outer, the axes of x, inner */
} shapes[] = {
    {"max f32 nchw channels=5 size=8,9 kernel=3", {5, 1, 8, 9, 1}},
    {"max f32 nhwc channels=5 size=8,9 kernel=3", {1, 1, 8, 9, 5}},
    {"max f32 ncdhw channels=5 size=7,1,9 kernel=3,1,3", {5, 1, 7, 9, 1}},

    /* Axes that are not pooled join their neighbours, unless indices count them or a slice has gaps. */
    {"max f32 nchw channels=5 size=8,9 kernel=1,2 stride=1", {40, 1, 1, 9, 1}},
    {"max f32 nchw channels=5 size=8,9 kernel=2,1 stride=1", {5, 1, 1, 8, 9}},
    {"max f32 nchw channels=5 size=8,9 kernel=2,1 stride=1 indices=tap", {5, 1, 1, 8, 9}},
    {"max f32 nchw channels=5 size=8,9 kernel=2,1 stride=1 indices=i64", {5, 1, 8, 9, 1}},
    {"max f32 nhwc channels=5 size=8,9 kernel=2,1 stride=1 y_channels=6", {1, 1, 8, 9, 5}},

    /* Forward, planes of windows that lie end to end are one row. */
    {"avg f32 nchw channels=5 size=7,7 kernel=global", {1, 1, 1, 245, 1}},
    {"avg backward f32 nchw channels=5 size=7,7 kernel=global", {5, 1, 1, 49, 1}},
    {"max f32 ncw channels=5 size=8 kernel=2", {1, 1, 1, 40, 1}},
    {"max f32 ncw channels=5 size=9 kernel=2", {5, 1, 1, 9, 1}},
    {"max f32 ncw channels=5 size=8 kernel=2 indices=i32", {5, 1, 1, 8, 1}},
};

START_TEST(axes_are_dropped_and_joined)
{
    struct problem problem = problem_of(shapes[_i].key);
    struct nest nest = nest_of(&problem);
    ck_assert_int_eq(nest.outer, shapes[_i].sizes[0]);
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        ck_assert_int_eq(nest.maps[axis].axis.size, shapes[_i].sizes[1 + axis]);
    ck_assert_int_eq(nest.inner, shapes[_i].sizes[1 + AXIS_COUNT]);
}
END_TEST

static const struct {
    const char *key;
    enum ir_scalar scalar;
} scalars[] = {
    {"max bf16 ncw channels=1 size=8 kernel=2", IR_I16},
    {"avg bf16 ncw channels=1 size=8 kernel=2", IR_F32},
    {"max u8 ncw channels=1 size=8 kernel=2", IR_U8},
    {"max u8 nchw channels=1 size=20000,20000 kernel=2 indices=i64", IR_F32},
    {"max u8 nchw channels=1 size=50000,50000 kernel=2 indices=i64", IR_F64},
    {"avg u8 ncw channels=1 size=128 kernel=global", IR_I16},
    {"avg u8 ncw channels=1 size=129 kernel=global", IR_I32},
    {"avg u8 ncw channels=1 size=8355967 kernel=global", IR_I32},
    {"avg u8 ncw channels=1 size=8355968 kernel=global", IR_I64},
    {"avg i16 ncw channels=1 size=2 kernel=global", IR_I32},
    {"avg u16 ncw channels=1 size=32768 kernel=global", IR_I64},
    {"min u16 ncw channels=1 size=8 kernel=2 indices=i64", IR_F32},
    {"min i32 ncw channels=1 size=8 kernel=2 indices=i64", IR_I32},
    {"min i32 nchw channels=1 size=50000,50000 kernel=2 indices=i64", IR_I64},
    {"avg u8 ncw channels=1 size=1025 kernel=global include_pad=false rounding=tflite", IR_I64},
};

START_TEST(lanes_are_wide_enough_for_sums_and_indices)
{
    struct problem problem = problem_of(scalars[_i].key);
    ck_assert_int_eq(nest_of(&problem).scalar, scalars[_i].scalar);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, axes_are_dropped_and_joined, shapes);
    add_table_test(tests, lanes_are_wide_enough_for_sums_and_indices, scalars);
}
