#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#include "problem/problem.h"
#include "tests/shell.h"

#define PLANE "channels=2 size=8,8 "

/* Keys are stored in tables and tuned schedules, so the canonical ones here must never change. */
static const struct {
    const char *canonical, *other;
} keys[] = {
    {"max f32 nchw " PLANE "kernel=3,3 stride=2,2 pad=1:0,1:0",
     " pad=1 stride=2\tkernel=3 size=8,8 channels=2 op=max\r\n"},
    {"max f32 nchw " PLANE "kernel=3,3 stride=2,2 pad=1:0,1:0",
     "max " PLANE "kernel=3 stride=2 pad=same_lower"},
    {"max f32 nchw " PLANE "kernel=3,3 stride=2,2 pad=0:1,0:1",
     "max " PLANE "kernel=3 stride=2 ceil_mode=true"},
    {"avg f32 nhwc " PLANE "kernel=8,8", "avg nhwc " PLANE "kernel=global include_pad=false"},
    {"avg f32 nhwc " PLANE "kernel=8,8", "avg nhwc " PLANE "adaptive=1"},
    {"avg f32 nhwc " PLANE "kernel=8,8", "avg nhwc " PLANE "kernel=8 stride=1 pad=valid"},
    {"avg f64 nchw " PLANE "kernel=2,4 divisor=-3",
     "avg f64 " PLANE "adaptive=4,2 divisor=-3 include_pad=false"},
    {"avg f32 nchw " PLANE "kernel=3,3 stride=2,2 pad=1:1,1:1 ceil_mode=true",
     "avg " PLANE "kernel=3 stride=2 pad=1 ceil_mode=true"},
    {"avg f32 nchw " PLANE "kernel=3,3 stride=2,2 pad=0:1,0:1 include_pad=false",
     "avg " PLANE "kernel=3 stride=2 ceil_mode=true"},
    {"lp backward bf16 ndhwc channels=1 size=4,5,6 adaptive=2,2,9",
     "lp bf16 backward ndhwc channels=1 size=4,5,6 adaptive=2,2,9 p=2"},
    {"lp f32 ncw channels=1 size=4 kernel=1 p=0.1 nan=unspecified",
     "lp channels=1 size=4 kernel=1 dilation=9 p=1e-1 nan=unspecified"},
    {"max unpool f32 nchw " PLANE "kernel=2,2 indices=i64", "max unpool " PLANE "kernel=2"},
    {"max u8 nchw " PLANE "kernel=2,2 clamp=:6 y_channels=9",
     "max u8 " PLANE "kernel=2 clamp=0:6 nan=unspecified x_channels=2 y_channels=9"},
    {"max f16 nchw " PLANE "kernel=2,2 clamp=0:0.0999755859375", "max f16 " PLANE "kernel=2 clamp=-0:0.1"},
    {"max f16 nchw " PLANE "kernel=2,2 clamp=1.7976931348623157e+308:",
     "max f16 " PLANE "kernel=2 clamp=1e5:1e6"},
    {"avg i8 nchw " PLANE
     "kernel=2,2 include_pad=false rounding=tflite x_scale=0.5 x_zero=-3 y_scale=0.5 y_zero=-3",
     "avg i8 " PLANE "kernel=2 x_zero=-3 y_zero=-3 x_scale=.5 y_scale=.5 rounding=tflite include_pad=false"},
    {"max f32 ncw channels=1 size=9 kernel=5 stride=1 pad=same_upper dilation=2147483647",
     "max channels=1 size=9 kernel=5 stride=1 pad=same_lower dilation=2147483647 ceil_mode=true"},
    {"max f32 nchw channels=? size=?,8 kernel=3,3 stride=2,2 pad=same_upper",
     "max channels=? size=?,8 kernel=3 stride=2 pad=same_upper ceil_mode=true"},
    {"avg f32 nwc channels=3 size=? kernel=3 stride=2 ceil_mode=true",
     "avg nwc channels=3 size=? kernel=3 stride=2 ceil_mode=true include_pad=false dilation=1"},
    {"avg f32 nhwc channels=3 size=?,? kernel=global", "avg nhwc channels=3 size=?,? adaptive=1"},
    {"avg f32 nhwc channels=? size=8,8 kernel=8,8", "avg nhwc channels=? size=8,8 kernel=global"},
    {"avg f32 nchw " PLANE "kernel=2,2 nan=skip", "avg " PLANE "kernel=2 border=wrap nan=skip"},
    {"avg u16 nchw " PLANE "kernel=2,2 pad=4:4,4:4 border=edge",
     "avg u16 " PLANE "kernel=2 pad=4 border=edge include_pad=false"},
    {"min i16 nchw " PLANE "kernel=3,3 stride=1,1 pad=1:1,1:1",
     "min i16 " PLANE "kernel=3 stride=1 pad=1 border=reflect"},
    {"lp f32 nchw " PLANE "kernel=3,3 pad=0:0,0:8 ceil_mode=true border=wrap p=inf",
     "lp " PLANE "kernel=3 pad=0,0:9 ceil_mode=true border=wrap p=inf"},
    {"lp f32 nchw " PLANE "kernel=2,2 p=3 mean=true", "lp " PLANE "kernel=2 mean=true p=3 include_pad=false"},
    {"max i64 nchw " PLANE "kernel=2,2 clamp=-9007199254740993:",
     "max i64 " PLANE "kernel=2 clamp=-9007199254740993:9223372036854775807"},
};

static void assert_canonical(const char *key, const char *canonical)
{
    struct poolc_spec spec = {.struct_size = sizeof spec};
    struct poolc_error error = {0};
    char text[POOLC_KEY_SIZE];
    ck_assert_msg(poolc_parse_key(key, &spec, &error) == POOLC_OK, "%s", error.message);
    ck_assert_msg(poolc_format_key(&spec, text, &error) == POOLC_OK, "%s", error.message);
    ck_assert_str_eq(text, canonical);
}

START_TEST(specs_that_mean_the_same_share_a_key)
{
    assert_canonical(keys[_i].other, keys[_i].canonical);
    assert_canonical(keys[_i].canonical, keys[_i].canonical);
}

static const struct {
    const char *culprit, *key;
} malformed[] = {
    {"op", ""},
    {"size", "max channels=1 kernel=2"},
    {"median", "median " PLANE "kernel=2"},
    {"strides", "max " PLANE "kernel=2 strides=2"},
    {"op", "max avg " PLANE "kernel=2"},
    {"layout", "max ncw " PLANE "kernel=2"},
    {"size", "max channels=1 size=2,2,2,2 kernel=2"},
    {"kernel", "max " PLANE "kernel=2,2,2"},
    {"kernel", "max " PLANE "kernel=2.5"},
    {"kernel", "max " PLANE "kernel=4294967298"},
    {"kernel", "max " PLANE "kernel=2,"},
    {"stride", "max " PLANE "kernel=2 stride=0"},
    {"pad", "max " PLANE "kernel=2 pad="},
    {"pad", "max " PLANE "kernel=2 pad=1:"},
    {"divisor", "avg " PLANE "kernel=2 divisor=0"},
    {"p", "lp " PLANE "kernel=2 p=0"},
    {"ceil_mode", "max " PLANE "kernel=2 ceil_mode=1"},
    {"clamp", "max " PLANE "kernel=2 clamp=0"},
};

START_TEST(a_malformed_key_names_its_word)
{
    struct poolc_spec spec = {.struct_size = sizeof spec};
    struct poolc_error error;
    ck_assert_int_eq(poolc_parse_key(malformed[_i].key, &spec, &error), POOLC_REFUSED);
    ck_assert_str_eq(error.key, malformed[_i].culprit);
}

START_TEST(an_endless_key_is_refused)
{
    char key[POOLC_KEY_SIZE + 1];
    struct problem problem;
    snprintf(key, sizeof key, "%*s", POOLC_KEY_SIZE, "max " PLANE "kernel=2");
    ck_assert_int_eq(problem_from_key(key, &problem, NULL), POOLC_REFUSED);
    ck_assert_int_eq(problem_from_key(key + 1, &problem, NULL), POOLC_OK);
}

START_TEST(a_decimal_comma_in_the_locale_changes_nothing)
{
    shell("localedef -i de_DE -f ISO-8859-1 ./comma");
    setenv("LOCPATH", ".", 1);
    ck_assert_ptr_nonnull(setlocale(LC_NUMERIC, "comma"));
    assert_canonical("lp channels=1 size=4 kernel=2 p=1.5", "lp f32 ncw channels=1 size=4 kernel=2 p=1.5");
    ck_assert_str_eq(localeconv()->decimal_point, ",");
}

void add_tests(TCase *tests)
{
    add_table_test(tests, specs_that_mean_the_same_share_a_key, keys);
    add_table_test(tests, a_malformed_key_names_its_word, malformed);
    tcase_add_test(tests, an_endless_key_is_refused);
    tcase_add_test(tests, a_decimal_comma_in_the_locale_changes_nothing);
}
