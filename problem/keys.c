#include "problem/keys.h"

#include <math.h>

/* Where a key applies. key_misfit says what each means. */
enum condition {
    HAS_WINNER = 1 << 0,
    DIVIDES = 1 << 1,
    LP_OP = 1 << 2,
    INTEGER_AVG = 1 << 3,
    FORWARD = 1 << 4,
    NOT_ADAPTIVE = 1 << 5,
    NOT_GLOBAL = 1 << 6,
    FINITE_P = 1 << 7,
    NO_INDICES = 1 << 8,
    NO_SKIP = 1 << 9,
    SLIDING = NOT_ADAPTIVE | NOT_GLOBAL,
};

enum { NAN_SKIP = 2 }; /* its place among the words of "nan" */

#define MEMBER(member)                                                                                       \
    .size = sizeof((struct poolc_spec *)0)->member, .offset = offsetof(struct poolc_spec, member)
#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})

const char *const op_names[] = {"max", "avg", "lp", "min", NULL};
const char *const pass_names[] = {"forward", "backward", "unpool", NULL};
static const char *const layout_names[] = {"ncw", "nchw", "ncdhw", "nwc", "nhwc", "ndhwc", NULL};
static const char *const index_names[] = {"", "i64", "i32", "tap", NULL};

/* Shape keys are stored, so rows keep their order and their spelling. */
const struct spec_key spec_keys[] = {
    {"op", KEY_WORD, MEMBER(op), .flags = KEY_BARE | KEY_REQUIRED, .words = op_names},
    {"pass", KEY_WORD, MEMBER(pass), .flags = KEY_BARE, .words = pass_names},
    {"dtype", KEY_DTYPE, MEMBER(dtype), .flags = KEY_BARE | KEY_ALWAYS_PRINTED},
    {"layout", KEY_LAYOUT, MEMBER(layout), .flags = KEY_BARE | KEY_ALWAYS_PRINTED, .words = layout_names},
    {"channels", KEY_COUNT, MEMBER(channels), .flags = KEY_REQUIRED | KEY_NOT_IN_FILES | KEY_IS_SIZE},
    {"size", KEY_SIZE, MEMBER(size[0]), .flags = KEY_REQUIRED | KEY_NOT_IN_FILES | KEY_IS_SIZE},
    {"input", KEY_INPUT, MEMBER(size[0]), .flags = KEY_REQUIRED | KEY_ONLY_IN_FILES | KEY_IS_SIZE},
    {"adaptive", KEY_AXES, MEMBER(adaptive[0]), .flags = KEY_ALL_OR_NONE},
    {"kernel", KEY_KERNEL, MEMBER(kernel[0]), NOT_ADAPTIVE, KEY_ALL_OR_NONE},
    {"stride", KEY_AXES, MEMBER(stride[0]), SLIDING},
    {"pad", KEY_PAD, MEMBER(pad_mode), SLIDING, WORDS("", "same_upper", "same_lower", "valid")},
    {"dilation", KEY_AXES, MEMBER(dilation[0]), SLIDING, .fallback = 1},
    {"ceil_mode", KEY_BOOLEAN, MEMBER(ceil_mode), SLIDING, WORDS("false", "true")},
    {"border", KEY_WORD, MEMBER(border), FORWARD | NO_INDICES | SLIDING,
     WORDS("none", "edge", "reflect", "symmetric", "wrap")},
    {"include_pad", KEY_BOOLEAN, MEMBER(exclude_pad), DIVIDES | NO_SKIP, WORDS("true", "false")},
    {"divisor", KEY_NONZERO, MEMBER(divisor), DIVIDES | NO_SKIP},
    {"p", KEY_POWER, MEMBER(p), LP_OP, .fallback = 2},
    {"mean", KEY_BOOLEAN, MEMBER(mean), LP_OP | FINITE_P, WORDS("false", "true")},
    {"indices", KEY_INDICES, MEMBER(indices), HAS_WINNER, .words = index_names},
    {"index_type", KEY_WORD, MEMBER(indices), .flags = KEY_ONLY_IN_FILES, .words = index_names},
    {"nan", KEY_NAN, MEMBER(nan_unspecified), WORDS("propagate", "unspecified", "skip")},
    {"clamp", KEY_CLAMP, MEMBER(has_clamp_low), FORWARD},
    {"rounding", KEY_WORD, MEMBER(rounding), INTEGER_AVG, KEY_IN_QUANT, WORDS("even", "tflite")},
    {"x_scale", KEY_REAL, MEMBER(x_scale), INTEGER_AVG, KEY_IN_QUANT, .fallback = 1},
    {"x_zero", KEY_INTEGER, MEMBER(x_zero), INTEGER_AVG, KEY_IN_QUANT},
    {"y_scale", KEY_REAL, MEMBER(y_scale), INTEGER_AVG, KEY_IN_QUANT, .fallback = 1},
    {"y_zero", KEY_INTEGER, MEMBER(y_zero), INTEGER_AVG, KEY_IN_QUANT},
    {"x_channels", KEY_COUNT, MEMBER(x_channels), FORWARD},
    {"y_channels", KEY_COUNT, MEMBER(y_channels), FORWARD},
    {.name = ""},
};
_Static_assert(sizeof spec_keys / sizeof *spec_keys <= MOST_SPEC_KEYS, "a set of keys is a uint64_t");

const char *key_misfit(const struct spec_key *key, const struct poolc_spec *spec)
{
    const struct {
        enum condition condition;
        bool holds;
        const char *otherwise;
    } conditions[] = {
        {HAS_WINNER, op_has_winner(spec->op), "is only for max and min"},
        {DIVIDES, spec->op == POOLC_AVG || spec->mean, "is only for avg, and for lp with a mean"},
        {LP_OP, spec->op == POOLC_LP, "is only for lp"},
        {INTEGER_AVG, spec->op == POOLC_AVG && !dtype_is_float(spec->dtype), "is only for avg on integers"},
        {FORWARD, spec->pass == POOLC_FORWARD, "is only for the forward pass"},
        {NOT_ADAPTIVE, !axes_are_set(spec, spec->adaptive), "cannot go with \"adaptive\""},
        {NOT_GLOBAL, !spec->global, "cannot go with a global kernel"},
        {FINITE_P, spec->p != INFINITY, "needs a finite p"},
        {NO_INDICES, !spec->indices, "cannot go with indices"},
        {NO_SKIP, !spec->nan_skip, "cannot go with skipping NaN, which divides by the taps that remain"},
    };
    for (size_t i = 0; i < sizeof conditions / sizeof *conditions; i++)
        if (key->needs & conditions[i].condition && !conditions[i].holds)
            return conditions[i].otherwise;
    return NULL;
}

static bool has_pad_numbers(const struct poolc_spec *spec)
{
    return axes_are_set(spec, spec->pad_before) || axes_are_set(spec, spec->pad_after);
}

static const char *skip_misfit(const struct poolc_spec *spec)
{
    if (spec->nan_unspecified)
        return "cannot go with unspecified";
    if (spec->op == POOLC_LP || spec->pass != POOLC_FORWARD || spec->indices)
        return "is only for the forward pass of max, min and avg, without indices";
    return dtype_is_float(spec->dtype) ? NULL : "is only for floating-point types";
}

enum poolc_status keys_check_fit(const struct poolc_spec *spec, uint64_t written, struct poolc_error *error)
{
    if (spec->pass == POOLC_UNPOOL && !op_has_winner(spec->op))
        return error_refuse(error, "pass", "is unpool, which only max and min have");
    if (!dtype_is_float(spec->dtype) && (spec->op == POOLC_LP || spec->pass == POOLC_BACKWARD))
        return error_refuse(error, "dtype", "must be a floating-point type for %s",
                            spec->op == POOLC_LP ? "lp" : "a backward pass");
    if (spec->op == POOLC_AVG && !(dtypes[spec->dtype].flags & DTYPE_AVERAGED))
        return error_refuse(error, "dtype", "is %s, which only max and min take", dtype_name(spec->dtype));
    if (spec->nan_skip && skip_misfit(spec))
        return error_refuse(error, "nan", "is skip, which %s", skip_misfit(spec));
    EACH_KEY (key)
        if ((written >> (key - spec_keys) & 1 || key_is_set(key, spec)) && key_misfit(key, spec))
            return error_refuse(error, key_culprit(key), "%s; leave it out", key_misfit(key, spec));

    if (spec->mean && spec->divisor < 0)
        return error_refuse(error, "divisor", "is negative, and a root needs a mean that is not");
    bool has_taps = axes_are_set(spec, spec->kernel);
    if (spec->global && has_taps)
        return error_refuse(error, "kernel", "has numbers but is also global");
    if (!spec->global && !has_taps && !axes_are_set(spec, spec->adaptive))
        return error_refuse(error, "kernel", "is missing or 0; give a size of at least 1");
    if (spec->pad_mode != POOLC_PAD_EXPLICIT && has_pad_numbers(spec))
        return error_refuse(error, "pad", "has both numbers and a mode");
    if (spec->pad_mode == POOLC_PAD_VALID && spec->ceil_mode)
        return error_refuse(
            error, "ceil_mode",
            "cannot go with valid padding, where other systems disagree on its meaning; give a pad of 0");
    return POOLC_OK;
}

const char *layout_name(enum poolc_layout layout, int rank)
{
    return layout_names[(int)layout * POOLC_MAX_RANK + rank - 1];
}

const char *key_word(const struct spec_key *key, int value)
{
    if (key->kind == KEY_DTYPE)
        return value >= 0 && value < DTYPE_COUNT ? dtypes[value].name : NULL;
    for (int i = 0; key->words && key->words[i]; i++)
        if (i == value)
            return key->words[i];
    return NULL;
}

double key_get(const struct spec_key *key, const struct poolc_spec *spec, int axis)
{
    const void *member = (const char *)spec + key->offset;
    if (key->kind == KEY_NAN && spec->nan_skip)
        return NAN_SKIP;
    if (key->size == sizeof(double))
        return *(const double *)member;
    return key->size == sizeof(int32_t) ? ((const int32_t *)member)[axis] : *(const uint8_t *)member;
}

void key_set(const struct spec_key *key, struct poolc_spec *spec, int axis, double value)
{
    void *member = (char *)spec + key->offset;
    if (key->kind == KEY_NAN)
        spec->nan_skip = value == NAN_SKIP;
    if (key->size == sizeof(double))
        *(double *)member = value;
    else if (key->size == sizeof(int32_t))
        ((int32_t *)member)[axis] = (int32_t)value;
    else
        *(uint8_t *)member = value == 1;
}

bool axes_are_set(const struct poolc_spec *spec, const int32_t values[POOLC_MAX_RANK])
{
    for (int i = 0; i < spec->rank; i++)
        if (values[i])
            return true;
    return false;
}

bool key_is_set(const struct spec_key *key, const struct poolc_spec *spec)
{
    if (key->kind == KEY_AXES || key->kind == KEY_KERNEL)
        return axes_are_set(spec, (const int32_t *)((const char *)spec + key->offset)) ||
               (key->kind == KEY_KERNEL && spec->global);
    return key_get(key, spec, 0) != 0 || (key->kind == KEY_PAD && has_pad_numbers(spec)) ||
           (key->kind == KEY_CLAMP && spec->has_clamp_high);
}

const char *key_culprit(const struct spec_key *key)
{
    return key->flags & KEY_IN_QUANT ? "quant" : key->name;
}
