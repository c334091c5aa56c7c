#include "problem/keys.h"

/* Where a key applies. key_misfit says what each means. */
enum condition {
    MAX_OP = 1 << 0,
    AVG_OP = 1 << 1,
    LP_OP = 1 << 2,
    INTEGER_AVG = 1 << 3,
    FORWARD = 1 << 4,
    NOT_ADAPTIVE = 1 << 5,
    NOT_GLOBAL = 1 << 6,
    SLIDING = NOT_ADAPTIVE | NOT_GLOBAL,
};

#define MEMBER(member)                                                                                       \
    .size = sizeof((struct poolc_spec *)0)->member, .offset = offsetof(struct poolc_spec, member)
#define WORDS(...) .words = ((const char *const[]){__VA_ARGS__, NULL})

const char *const op_names[] = {"max", "avg", "lp", NULL};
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
    {"include_pad", KEY_BOOLEAN, MEMBER(exclude_pad), AVG_OP, WORDS("true", "false")},
    {"divisor", KEY_NONZERO, MEMBER(divisor), AVG_OP},
    {"p", KEY_REAL, MEMBER(p), LP_OP, .fallback = 2},
    {"indices", KEY_INDICES, MEMBER(indices), MAX_OP, .words = index_names},
    {"index_type", KEY_WORD, MEMBER(indices), .flags = KEY_ONLY_IN_FILES, .words = index_names},
    {"nan", KEY_WORD, MEMBER(nan_unspecified), WORDS("propagate", "unspecified")},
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
        {MAX_OP, spec->op == POOLC_MAX, "is only for max"},
        {AVG_OP, spec->op == POOLC_AVG, "is only for avg"},
        {LP_OP, spec->op == POOLC_LP, "is only for lp"},
        {INTEGER_AVG, spec->op == POOLC_AVG && !dtype_is_float(spec->dtype), "is only for avg on i8 or u8"},
        {FORWARD, spec->pass == POOLC_FORWARD, "is only for the forward pass"},
        {NOT_ADAPTIVE, !axes_are_set(spec, spec->adaptive), "cannot go with \"adaptive\""},
        {NOT_GLOBAL, !spec->global, "cannot go with a global kernel"},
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

enum poolc_status keys_check_fit(const struct poolc_spec *spec, uint64_t written, struct poolc_error *error)
{
    if (spec->pass == POOLC_UNPOOL && spec->op != POOLC_MAX)
        return error_refuse(error, "pass", "is unpool, which only max has");
    if (!dtype_is_float(spec->dtype) && (spec->op == POOLC_LP || spec->pass == POOLC_BACKWARD))
        return error_refuse(error, "dtype", "must be a floating-point type for %s",
                            spec->op == POOLC_LP ? "lp" : "a backward pass");
    EACH_KEY (key)
        if ((written >> (key - spec_keys) & 1 || key_is_set(key, spec)) && key_misfit(key, spec))
            return error_refuse(error, key_culprit(key), "%s; leave it out", key_misfit(key, spec));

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

bool key_takes_word(const struct spec_key *key, int value)
{
    return key_word(key, value) && (key->kind != KEY_DTYPE || dtypes[value].flags & DTYPE_POOLED);
}

double key_get(const struct spec_key *key, const struct poolc_spec *spec, int axis)
{
    const void *member = (const char *)spec + key->offset;
    if (key->size == sizeof(double))
        return *(const double *)member;
    return key->size == sizeof(int32_t) ? ((const int32_t *)member)[axis] : *(const uint8_t *)member;
}

void key_set(const struct spec_key *key, struct poolc_spec *spec, int axis, double value)
{
    void *member = (char *)spec + key->offset;
    if (key->size == sizeof(double))
        *(double *)member = value;
    else if (key->size == sizeof(int32_t))
        ((int32_t *)member)[axis] = (int32_t)value;
    else
        *(uint8_t *)member = (uint8_t)value;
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
