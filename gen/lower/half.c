#include "gen/lower/half.h"

#include "gen/ir/gpu.h"

enum {
    F16_SHIFT = 13,                /* the bits of an f32's fraction that f16 lacks */
    F16_REBIAS = (127 - 15) << 23, /* the difference of the exponents' biases */
    F16_INFINITY = 0x7c00,
    F16_SMALLEST_NORMAL = 0x0400,
    F16_NAN = 0x7e00,
    F16_ALL_BUT_SIGN = 0x7fff,
    BF16_INFINITY = 0x7f80,
};

static struct ir_node *f16_to_float_by_bits(struct ir *ir, struct ir_node *bits)
{
    struct ir_node *word = ir_convert(ir, IR_I32, bits);
    struct ir_node *magnitude = ir_binary_int(ir, IR_AND, word, F16_ALL_BUT_SIGN);
    struct ir_node *normal = ir_plus(ir, ir_binary_int(ir, IR_SHL, magnitude, F16_SHIFT), F16_REBIAS);
    struct ir_node *special = ir_plus(ir, normal, F16_REBIAS);
    struct ir_node *subnormal = ir_binary_float(ir, IR_MUL, ir_convert(ir, IR_F32, magnitude), 0x1p-24);

    struct ir_node *result =
        ir_select(ir, ir_binary_int(ir, IR_LT, magnitude, F16_INFINITY), normal, special);
    result = ir_select(ir, ir_binary_int(ir, IR_LT, magnitude, F16_SMALLEST_NORMAL),
                       ir_bitcast(ir, IR_I32, subnormal), result);
    struct ir_node *sign =
        ir_binary_int(ir, IR_SHL, ir_bitcast(ir, IR_U32, ir_binary(ir, IR_XOR, word, magnitude)), 16);
    return ir_bitcast(ir, IR_F32, ir_binary(ir, IR_OR, ir_bitcast(ir, IR_U32, result), sign));
}

/* Rounds to nearest even. The low `bits` of the result are still to be dropped. */
static struct ir_node *round_off(struct ir *ir, struct ir_node *word, int bits)
{
    struct ir_node *down = ir_plus(ir, word, (1 << (bits - 1)) - 1);
    if (!ir_target(ir)->mask_registers)
        return ir_add(ir, down, ir_binary_int(ir, IR_AND, ir_binary_int(ir, IR_SHR, word, bits), 1));
    struct ir_node *odd = ir_binary_int(ir, IR_NE, ir_binary_int(ir, IR_AND, word, 1 << bits), 0);
    return ir_select(ir, odd, ir_plus(ir, word, 1 << (bits - 1)), down);
}

static struct ir_node *f16_from_float_by_bits(struct ir *ir, struct ir_node *number)
{
    struct ir_node *word = ir_bitcast(ir, IR_U32, number);
    struct ir_node *magnitude = ir_binary_int(ir, IR_AND, word, INT32_MAX);
    struct ir_node *size = ir_bitcast(ir, IR_F32, magnitude);
    struct ir_node *finite = ir_bitcast(ir, IR_U32, ir_binary_float(ir, IR_MIN, size, 0x1p16));
    struct ir_node *rebiased = ir_binary_int(ir, IR_SUB, finite, F16_REBIAS);
    struct ir_node *normal = ir_binary_int(ir, IR_SHR, round_off(ir, rebiased, F16_SHIFT), F16_SHIFT);

    /* The last place of 0.5 is that of an f16 subnormal, so the addition does the rounding. */
    struct ir_node *point_five = ir_float(ir, number->type, 0.5);
    struct ir_node *subnormal =
        ir_sub(ir, ir_bitcast(ir, IR_U32, ir_add(ir, size, point_five)), ir_bitcast(ir, IR_U32, point_five));

    struct ir_node *result = ir_select(ir, ir_binary_float(ir, IR_LT, size, 0x1p-14), subnormal, normal);
    result = ir_select(ir, ir_binary(ir, IR_NE, size, size), ir_int(ir, result->type, F16_NAN), result);
    struct ir_node *sign = ir_binary_int(ir, IR_SHR, ir_binary(ir, IR_XOR, word, magnitude), 16);
    return ir_convert(ir, IR_U16, ir_binary(ir, IR_OR, result, sign));
}

static bool shuffles_words(struct ir *ir, const struct ir_node *value)
{
    return ir_target(ir)->byte_permutes && value->type.lanes > 1;
}

static struct ir_node *into_high_bits(struct ir *ir, struct ir_node *bits)
{
    if (!shuffles_words(ir, bits))
        return ir_binary_int(ir, IR_SHL, ir_convert(ir, IR_U32, bits), 16);
    return ir_interleave(ir, ir_int(ir, bits->type, 0), bits, 0, 2 * bits->type.lanes);
}

static struct ir_node *high_bits(struct ir *ir, struct ir_node *words)
{
    if (!shuffles_words(ir, words))
        return ir_convert(ir, IR_U16, ir_binary_int(ir, IR_SHR, words, 16));
    struct ir_node *pieces = ir_bitcast(ir, IR_U16, words);
    return ir_slice(ir, pieces, pieces, 1, 2, words->type.lanes);
}

struct ir_node *half_to_float(struct ir *ir, enum poolc_dtype dtype, struct ir_node *bits)
{
    if (dtype == POOLC_BF16)
        return ir_bitcast(ir, IR_F32, into_high_bits(ir, bits));
    if (ir_target(ir)->f16_conversion)
        return ir_convert(ir, IR_F32, ir_bitcast(ir, IR_F16, bits));
    return f16_to_float_by_bits(ir, bits);
}

struct ir_node *half_from_float(struct ir *ir, enum poolc_dtype dtype, struct ir_node *number)
{
    if (dtype == POOLC_BF16 && ir_target(ir)->architecture == ARCH_CUDA)
        return ir_round_bf16(ir, number);
    /* The low 16 bits of such a NaN are zero, so rounding cannot carry it into another value. */
    if (dtype == POOLC_BF16)
        return high_bits(ir, round_off(ir, ir_bitcast(ir, IR_U32, number), 16));
    if (ir_target(ir)->f16_conversion)
        return ir_bitcast(ir, IR_U16, ir_convert(ir, IR_F16, number));
    return f16_from_float_by_bits(ir, number);
}

struct ir_node *bf16_of_pairs(struct ir *ir, struct ir_node *bits, bool odd)
{
    struct ir_node *words = ir_bitcast(ir, IR_I32, bits);
    return ir_bitcast(ir, IR_F32,
                      odd ? ir_binary_int(ir, IR_AND, words, ~UINT16_MAX)
                          : ir_binary_int(ir, IR_SHL, words, 16));
}

struct ir_node *bf16_pairs(struct ir *ir, struct ir_node *even, struct ir_node *odd)
{
    struct ir_node *low = ir_binary_int(ir, IR_SHR, round_off(ir, ir_bitcast(ir, IR_U32, even), 16), 16);
    struct ir_node *high = round_off(ir, ir_bitcast(ir, IR_U32, odd), 16);
    int lanes = 2 * even->type.lanes, picks[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = lane + lane % 2 * lanes;
    return ir_shuffle(ir, ir_bitcast(ir, IR_U16, low), ir_bitcast(ir, IR_U16, high), picks, lanes);
}

/* For rising keys, a positive number is its own key. A negative one gets the bits of +Inf less its own: -Inf
 * becomes the lowest key, -0 lies just below +0, and a negative NaN, one step past -Inf, wraps round to the
 * top. Falling keys do that to the positive numbers. Doing it again gives the number back, or some NaN. */
static struct ir_node *flip_one_sign(struct ir *ir, enum poolc_dtype dtype, bool rising, struct ir_node *bits)
{
    struct ir_node *infinity =
        ir_int(ir, ir_vector(IR_U16, bits->type.lanes), dtype == POOLC_BF16 ? BF16_INFINITY : F16_INFINITY);
    struct ir_node *negative = ir_binary_int(ir, IR_LT, ir_bitcast(ir, IR_I16, bits), 0);
    struct ir_node *word = ir_bitcast(ir, IR_U16, bits);
    struct ir_node *flipped = ir_sub(ir, infinity, word);
    return rising ? ir_select(ir, negative, flipped, word) : ir_select(ir, negative, word, flipped);
}

struct ir_node *half_to_key(struct ir *ir, enum poolc_dtype dtype, enum ir_scalar key, struct ir_node *bits)
{
    return ir_bitcast(ir, key, flip_one_sign(ir, dtype, key == IR_I16, bits));
}

struct ir_node *half_from_key(struct ir *ir, enum poolc_dtype dtype, struct ir_node *key)
{
    return flip_one_sign(ir, dtype, key->type.scalar == IR_I16, key);
}

struct ir_node *half_magnitude(struct ir *ir, struct ir_node *bits)
{
    return ir_binary_int(ir, IR_AND, bits, F16_ALL_BUT_SIGN);
}
