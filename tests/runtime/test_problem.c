#include <math.h>
#include <stdio.h>

#include "problem/problem.h"
#include "tests/harness.h"

#define PLANE "channels=2 size=8,8 "

static const struct {
    const char *culprit, *key;
} refused[] = {
    {"input", "max channels=-1 size=8 kernel=2"},
    {"input", "max channels=65536 size=65536,257 kernel=2"},
    {"input", "max channels=1 size=2147483647,2147483647,2147483647 kernel=global"},
    {"dtype", "avg i32 " PLANE "kernel=2"},
    {"dtype", "lp i8 " PLANE "kernel=2"},
    {"dtype", "max backward u8 " PLANE "kernel=2"},
    {"pass", "avg unpool " PLANE "kernel=2"},
    {"kernel", "max " PLANE},
    {"kernel", "max " PLANE "kernel=2 adaptive=2"},
    {"kernel", "max " PLANE "kernel=global adaptive=2"},
    {"kernel", "max " PLANE "kernel=11 stride=2 pad=1"},
    {"kernel", "max " PLANE "kernel=3 dilation=4"},
    {"kernel", "max " PLANE "kernel=10 stride=2 ceil_mode=true"},
    {"kernel", "max " PLANE "kernel=1048577 pad=same_upper"},
    {"stride", "max " PLANE "kernel=global stride=2"},
    {"dilation", "max " PLANE "adaptive=2 dilation=1"},
    {"ceil_mode", "max " PLANE "kernel=global ceil_mode=true"},
    {"ceil_mode", "max " PLANE "kernel=3 pad=valid ceil_mode=true"},
    {"pad", "max " PLANE "kernel=2 pad=-1"},
    {"pad", "max " PLANE "adaptive=2 pad=1"},
    {"pad", "max " PLANE "kernel=global pad=valid"},
    {"pad", "avg " PLANE "kernel=2 pad=0,0:2"},
    {"pad", "max channels=1 size=1,224 kernel=3 stride=6 pad=1 dilation=2 ceil_mode=true"},
    {"pad", "max channels=4096 size=1,1 kernel=65536 stride=1 pad=65535"},
    {"adaptive", "max " PLANE "adaptive=2147483647"},
    {"include_pad", "max " PLANE "kernel=2 include_pad=false"},
    {"divisor", "max " PLANE "kernel=2 divisor=2"},
    {"p", "avg " PLANE "kernel=2 p=2"},
    {"p", "lp " PLANE "kernel=2 p=-1"},
    {"p", "lp " PLANE "kernel=2 p=nan"},
    {"indices", "avg " PLANE "kernel=2 indices=i64"},
    {"index_type", "max channels=1 size=65536,32768 kernel=2 indices=i32"},
    {"index_type", "max " PLANE "adaptive=2 indices=tap"},
    {"index_type", "max channels=1 size=257 kernel=global indices=tap"},
    {"clamp", "max " PLANE "kernel=2 clamp=6:0"},
    {"clamp", "max " PLANE "kernel=2 clamp=0:inf"},
    {"clamp", "max backward " PLANE "kernel=2 clamp=0:"},
    {"clamp", "max u8 " PLANE "kernel=2 clamp=0:256"},
    {"clamp", "max i8 " PLANE "kernel=2 clamp=0.5:"},
    {"clamp", "min i32 " PLANE "kernel=2 clamp=:2147483648"},
    {"clamp", "min i64 " PLANE "kernel=2 clamp=:9223372036854775808.0"},
    {"clamp", "min i64 " PLANE "kernel=2 clamp=9007199254740993:9007199254740992"},
    {"quant", "avg " PLANE "kernel=2 x_scale=1"},
    {"quant", "max u8 " PLANE "kernel=2 x_zero=1"},
    {"quant", "avg u8 " PLANE "kernel=2 y_scale=1e-13"},
    {"quant", "avg i8 " PLANE "kernel=2 x_zero=128"},
    {"quant", "avg i8 " PLANE "kernel=2 rounding=tflite"},
    {"quant", "avg i8 " PLANE "kernel=2 rounding=tflite include_pad=false y_zero=1"},
    {"x_channels", "max " PLANE "kernel=2 x_channels=1"},
    {"x_channels", "max channels=1 size=1048576,1048576 kernel=2 x_channels=2147483647"},
    {"y_channels", "avg backward " PLANE "kernel=2 y_channels=4"},
};

START_TEST(a_refusal_names_its_key)
{
    struct poolc_spec spec = {.struct_size = sizeof spec};
    struct poolc_error error;
    struct problem problem;
    ck_assert_int_eq(poolc_parse_key(refused[_i].key, &spec, NULL), POOLC_OK);
    ck_assert_int_eq(problem_from_spec(&spec, &problem, NULL), POOLC_REFUSED);
    ck_assert_int_eq(problem_from_spec(&spec, &problem, &error), POOLC_REFUSED);
    ck_assert_str_eq(error.key, refused[_i].culprit);
    ck_assert_ptr_eq(strstr(error.message, error.key), error.message + 1);
}

#define LINE .struct_size = sizeof(struct poolc_spec), .channels = 1, .size = {8, 8}

/* What no shape key can spell. */
static const struct {
    const char *culprit;
    struct poolc_spec spec;
} refused_structs[] = {
    {"op", {LINE, .rank = 1, .kernel = {2}, .op = 4}},
    {"layout", {LINE, .rank = 1, .kernel = {2}, .layout = -1}},
    {"input", {LINE, .rank = 4, .kernel = {2}}},
    {"input", {LINE, .rank = 3, .kernel = {1, 1, 1}}},
    {"kernel", {LINE, .rank = 2, .kernel = {2, 0}}},
    {"adaptive", {LINE, .rank = 2, .adaptive = {2, 0}}},
    {"stride", {LINE, .rank = 1, .kernel = {2}, .stride = {-1}}},
    {"pad", {LINE, .rank = 1, .kernel = {2}, .pad_before = {1}, .pad_mode = POOLC_PAD_SAME_UPPER}},
    {"divisor", {LINE, .rank = 1, .kernel = {2}, .op = POOLC_AVG, .divisor = INT32_MIN}},
    {"clamp", {LINE, .rank = 1, .kernel = {2}, .clamp_high = 6}},
    {"clamp", {LINE, .rank = 1, .kernel = {2}, .has_clamp_high = true, .clamp_high_i64 = 6}},
    {"nan", {LINE, .rank = 1, .kernel = {2}, .nan_unspecified = true, .nan_skip = true}},
    {"border", {LINE, .rank = 1, .kernel = {2}, .border = 5}},
};

START_TEST(a_bad_struct_is_refused)
{
    struct poolc_error error;
    struct problem problem;
    ck_assert_int_eq(problem_from_spec(&refused_structs[_i].spec, &problem, &error), POOLC_REFUSED);
    ck_assert_str_eq(error.key, refused_structs[_i].culprit);
}

/* One axis by the book, with no shortcuts. Returns the key that it is refused for, or "". */
static const char *plain_axis(const struct poolc_spec *spec, struct axis *axis)
{
    int n = spec->size[0], k = spec->kernel[0], s = spec->stride[0], d = spec->dilation[0];
    int before = spec->pad_before[0], after = spec->pad_after[0], extent = d * (k - 1) + 1;
    double steps = (double)(n + before + after - extent) / s;
    int out = (int)(spec->ceil_mode ? ceil(steps) : floor(steps)) + 1;
    out -= spec->ceil_mode && (out - 1) * s >= n + before;
    if (spec->pad_mode != POOLC_PAD_EXPLICIT) {
        out = (n + s - 1) / s;
        int total = (int)fmax(0, (out - 1) * s + extent - n);
        before = (total + (spec->pad_mode == POOLC_PAD_SAME_LOWER)) / 2;
        after = total - before;
    }
    *axis = (struct axis){
        .size = n, .out = out, .kernel = k, .stride = s, .dilation = d, .before = before, .after = after};
    for (int o = 0; o < out; o++) {
        int valid = 0;
        for (int tap = o * s - before; tap < o * s - before + extent; tap += d)
            valid += tap >= 0 && tap < n;
        if (!valid)
            return "pad";
    }
    return out < 1 ? "kernel" : "";
}

static bool is_counted(const struct axis *axis, bool include_pad, int64_t tap)
{
    return include_pad ? tap < axis->size + axis->after : tap >= 0 && tap < axis->size;
}

static bool same_windows(const struct axis *plain, bool include_pad, const struct problem *problem)
{
    const struct axis *axis = &problem->axes[AXIS_W];
    bool same = axis->out == plain->out && axis->kernel == plain->kernel;
    for (int64_t o = 0; same && o < axis->out; o++)
        for (int64_t j = 0; j < axis->kernel; j++) {
            int64_t tap = o * plain->stride - plain->before + j * plain->dilation;
            same = same && tap == o * axis->stride - axis->before + j * axis->dilation &&
                   is_counted(plain, include_pad, tap) == is_counted(axis, problem->include_pad, tap);
        }
    return same;
}

static int next_digit(int *number, int base)
{
    int digit = *number % base;
    *number /= base;
    return digit;
}

START_TEST(every_small_axis_is_as_the_book_says)
{
    int accepted = 0;
    for (int index = 0; index < 7 * 4 * 7 * 8 * 14 * 10; index++) {
        int digits = index;
        struct poolc_spec spec = {.struct_size = sizeof spec,
                                  .op = POOLC_AVG,
                                  .rank = 1,
                                  .channels = 1,
                                  .exclude_pad = _i & 1,
                                  .ceil_mode = _i & 2};
        spec.size[0] = 1 + next_digit(&digits, 7);
        spec.kernel[0] = 1 + next_digit(&digits, 4);
        spec.stride[0] = 1 + next_digit(&digits, 7);
        spec.dilation[0] = 1 + next_digit(&digits, 8);
        int before = next_digit(&digits, 14);
        spec.pad_mode = before < 12 ? POOLC_PAD_EXPLICIT : POOLC_PAD_SAME_UPPER + before - 12;
        spec.pad_before[0] = spec.pad_mode ? 0 : before;
        spec.pad_after[0] = spec.pad_mode ? 0 : digits;

        struct axis plain;
        struct problem problem, again;
        struct poolc_error error = {0};
        const char *culprit = plain_axis(&spec, &plain);
        problem_from_spec(&spec, &problem, &error);
        if (strcmp(error.key, culprit) != 0)
            ck_abort_msg("axis %d is refused for \"%s\", not \"%s\"", index, error.key, culprit);
        if (*culprit)
            continue;
        accepted++;
        struct poolc_spec canonical = problem_to_spec(&problem);
        if (!same_windows(&plain, !spec.exclude_pad, &problem) ||
            problem_from_spec(&canonical, &again, NULL) || !same_windows(&plain, !spec.exclude_pad, &again))
            ck_abort_msg("axis %d changed its windows", index);
    }
    ck_assert_int_gt(accepted, 20000);
}

/* Of about 2^31 windows, those whose first landing is past the end are the only empty ones. */
START_TEST(a_single_empty_window_among_billions_is_found)
{
    struct problem problem;
    struct poolc_error error;
    const char *one_empty =
        "max channels=1 size=2147483645 kernel=2 stride=1 dilation=2147483646 pad=2147483646:1";
    const char *none_empty =
        "max channels=1 size=2147483645 kernel=2 stride=2 dilation=2147483646 pad=2147483646:1";
    ck_assert_int_eq(problem_from_key(one_empty, &problem, &error), POOLC_REFUSED);
    ck_assert_str_eq(error.key, "pad");
    ck_assert_int_eq(problem_from_key(none_empty, &problem, &error), POOLC_OK);
    ck_assert_int_eq(problem.axes[AXIS_W].out, 1073741823);
}

START_TEST(the_batch_counts_toward_the_limit)
{
    struct problem problem;
    struct poolc_error error;
    ck_assert_int_eq(problem_from_key("max channels=1024 size=1024 adaptive=2048", &problem, NULL), POOLC_OK);
    ck_assert_int_eq(problem_check_batch(&problem, 1 << 19, NULL), POOLC_OK);
    ck_assert_int_eq(problem_check_batch(&problem, (1 << 19) + 1, &error), POOLC_REFUSED);
    ck_assert_str_eq(error.key, "adaptive");
    ck_assert_int_eq(problem_check_batch(&problem, INT64_MAX, &error), POOLC_REFUSED);
    ck_assert_str_eq(error.key, "input");
}

static const struct {
    const char *key, *tensors; /* name:bytes at batch 2 */
} signatures[] = {
    {"max " PLANE "kernel=2", "x:1024 > y:256 "},
    {"max f16 " PLANE "kernel=2 indices=i64", "x:512 > y:128 indices:512 "},
    {"avg backward f64 " PLANE "kernel=2", "dy:512 > dx:2048 "},
    {"max backward " PLANE "kernel=2 indices=tap", "dy:256 indices:64 > dx:1024 "},
    {"max backward " PLANE "kernel=2", "dy:256 x:1024 > dx:1024 "},
    {"lp backward " PLANE "kernel=2", "dy:256 x:1024 > dx:1024 "},
    {"max unpool u8 " PLANE "kernel=2 indices=i32", "y:64 indices:256 > x:256 "},
    {"max u8 nchw " PLANE "kernel=2 x_channels=5 y_channels=3 indices=tap", "x:448 > y:80 indices:64 "},
    {"max u8 nhwc " PLANE "kernel=2 x_channels=5 y_channels=3", "x:637 > y:95 "},
};

START_TEST(each_pass_has_its_tensors)
{
    struct problem problem;
    ck_assert_int_eq(problem_from_key(signatures[_i].key, &problem, NULL), POOLC_OK);
    struct signature signature = problem_signature(&problem);
    char text[128] = "";
    for (int i = 0; i < signature.inputs + signature.outputs; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%s:%d ",
                 i == signature.inputs ? "> " : "", signature.tensors[i].name,
                 (int)tensor_bytes(&problem, &signature.tensors[i], 2));
    ck_assert_str_eq(text, signatures[_i].tensors);
}

void add_tests(TCase *tests)
{
    add_table_test(tests, a_refusal_names_its_key, refused);
    add_table_test(tests, a_bad_struct_is_refused, refused_structs);
    tcase_add_loop_test(tests, every_small_axis_is_as_the_book_says, 0, 4);
    tcase_add_test(tests, a_single_empty_window_among_billions_is_found);
    tcase_add_test(tests, the_batch_counts_toward_the_limit);
    add_table_test(tests, each_pass_has_its_tensors, signatures);
}
