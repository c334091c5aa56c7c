/* Random specs and data hold what they promise, so that a passing property test means something. */
#include "tests/verify/support.h"
#include "verify/data.h"
#include "verify/random_spec.h"

#include <float.h>
#include <math.h>

enum { SPECS = 2000 };

/* Parts of a shape key. */
static const char *const features[] = {
    "max f32",
    "max f64",
    "max f16",
    "max bf16",
    "max i8",
    "max u8",
    "max i16",
    "max i64",
    "min f32",
    "min bf16",
    "min u16",
    "min i32",
    "min backward",
    "min unpool",
    "avg i16",
    "avg u16",
    "avg f32",
    "avg f16",
    "avg i8",
    "avg u8",
    "lp f32",
    "lp bf16",
    "max backward",
    "avg backward",
    "lp backward",
    "max unpool",
    " ncw ",
    " nchw ",
    " ncdhw ",
    " nwc ",
    " nhwc ",
    " ndhwc ",
    "adaptive=",
    "stride=",
    "pad=",
    "dilation=",
    "ceil_mode=true",
    "include_pad=false",
    "divisor=",
    "divisor=-",
    " p=1",
    " p=0.5",
    " p=inf",
    "mean=true",
    "border=edge",
    "border=reflect",
    "border=symmetric",
    "border=wrap",
    "nan=skip",
    "indices=i64",
    "indices=i32",
    "indices=tap",
    "nan=unspecified",
    "clamp=",
    "clamp=:",
    "x_scale=",
    "y_zero=",
    "rounding=tflite",
    "x_channels=",
    "y_channels=",
};

START_TEST(specs_are_valid_and_draw_every_key)
{
    bool drawn[COUNT_OF(features)] = {0}, pad_modes[POOLC_PAD_VALID + 1] = {0}, global = false,
         batched = false;
    for (int i = 0; i < SPECS; i++) {
        int64_t batch;
        struct poolc_spec spec = random_spec(1, i, &batch);
        char key[POOLC_KEY_SIZE];
        ck_assert_int_eq(poolc_format_key(&spec, key, NULL), POOLC_OK);
        for (int feature = 0; feature < COUNT_OF(features); feature++)
            drawn[feature] |= strstr(key, features[feature]) != NULL;
        pad_modes[spec.pad_mode] = true;
        global |= spec.global;
        batched |= batch > 1;
    }
    for (int feature = 0; feature < COUNT_OF(features); feature++)
        ck_assert_msg(drawn[feature], "no spec has \"%s\"", features[feature]);
    ck_assert(global && batched && !memchr(pad_modes, false, sizeof pad_modes));
}
END_TEST

static bool same_key(uint64_t seed, int number, uint64_t other_seed, int other_number)
{
    int64_t batch;
    struct poolc_spec spec = random_spec(seed, number, &batch),
                      other = random_spec(other_seed, other_number, &batch);
    char key[POOLC_KEY_SIZE], other_key[POOLC_KEY_SIZE];
    poolc_format_key(&spec, key, NULL);
    poolc_format_key(&other, other_key, NULL);
    return strcmp(key, other_key) == 0;
}

START_TEST(seeds_repeat_and_do_not_overlap)
{
    ck_assert(same_key(5, 9, 5, 9));
    ck_assert(!same_key(5, 9, 6, 9) && !same_key(5, 9, 6, 8) && !same_key(5, 9, 5, 8));
}
END_TEST

struct census {
    int nans, negative_nans, infinities, negatives, subnormals;
};

static struct census take_census(enum data_kind kind)
{
    struct operands operands = operands_for("max f32 ncw channels=1 size=5000 kernel=2");
    ck_assert_int_eq(data_fill(&operands, kind, 1, NULL), POOLC_OK);
    struct census census = {0};
    for (const float *x = operands.arrays[0].data, *end = x + 5000; x < end; x++) {
        census.nans += isnan(*x) != 0;
        census.negative_nans += isnan(*x) && signbit(*x);
        census.infinities += isinf(*x) != 0;
        census.negatives += *x < 0;
        census.subnormals += *x != 0 && fabsf(*x) < FLT_MIN;
    }
    operands_free(&operands);
    return census;
}

START_TEST(each_kind_of_data_is_what_it_says)
{
    ck_assert_int_eq(take_census(DATA_PLAIN).nans + take_census(DATA_PLAIN).infinities, 0);
    ck_assert_int_eq(take_census(DATA_NEGATIVE).negatives, 5000);
    ck_assert_int_eq(take_census(DATA_ONE_NAN).nans, 1);
    ck_assert_int_gt(take_census(DATA_NANS).negative_nans, 0);
    ck_assert_int_gt(take_census(DATA_NANS).nans, take_census(DATA_NANS).negative_nans);
    ck_assert_int_gt(take_census(DATA_INFINITIES).infinities, 0);
    ck_assert_int_gt(take_census(DATA_MINUS_INFINITY).infinities, 2500);
    ck_assert_int_gt(take_census(DATA_SUBNORMAL).subnormals, 4500);
    ck_assert_int_gt(take_census(DATA_PLUS_INFINITY).infinities, 2500);
    ck_assert_int_lt(take_census(DATA_PLUS_INFINITY).negatives, 2500);
    ck_assert_int_gt(take_census(DATA_MOSTLY_NAN).nans, 2500);
}
END_TEST

START_TEST(indices_are_winners_unless_they_stray)
{
    struct operands operands = operands_for("max unpool f32 ncw channels=1 size=2000 kernel=2");
    const int64_t *indices = operands.arrays[1].data;
    ck_assert_int_eq(data_fill(&operands, DATA_PLAIN, 1, NULL), POOLC_OK);
    for (int i = 0; i < 1000; i++)
        ck_assert_int_eq(indices[i] / 2, i);

    ck_assert_int_eq(data_fill(&operands, DATA_STRAY_INDICES, 1, NULL), POOLC_OK);
    int right_in_low_bits_only = 0;
    for (int i = 0; i < 1000; i++)
        right_in_low_bits_only += indices[i] / 2 != i && (indices[i] & UINT32_MAX) / 2 == i;
    ck_assert_int_gt(right_in_low_bits_only, 20);
    operands_free(&operands);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, specs_are_valid_and_draw_every_key);
    tcase_add_test(tests, seeds_repeat_and_do_not_overlap);
    tcase_add_test(tests, each_kind_of_data_is_what_it_says);
    tcase_add_test(tests, indices_are_winners_unless_they_stray);
}
