#include "gen/lower/half.h"

enum {
    F16_SHIFT = 13,                /* the bits of an f32's fraction that f16 lacks */
    F16_REBIAS = (127 - 15) << 23, /* the difference of the exponents' biases */
    F16_INFINITY = 0x7c00,
    F16_SMALLEST_NORMAL = 0x0400,
    F16_NAN = 0x7e00,
};

static struct ir_node *f16_to_float_by_bits(struct ir *ir, struct ir_node *bits)
{
    struct ir_node *word = ir_convert(ir, IR_I32, bits);
    struct ir_node *magnitude = ir_binary_int(ir, IR_AND, word, 0x7fff);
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

/* Shifts right, rounding to nearest even. */
static struct ir_node *round_off(struct ir *ir, struct ir_node *word, int bits)
{
    struct ir_node *odd = ir_binary_int(ir, IR_AND, ir_binary_int(ir, IR_SHR, word, bits), 1);
    return ir_binary_int(ir, IR_SHR, ir_add(ir, ir_plus(ir, word, (1 << (bits - 1)) - 1), odd), bits);
}

static struct ir_node *f16_from_float_by_bits(struct ir *ir, struct ir_node *number)
{
    struct ir_node *word = ir_bitcast(ir, IR_U32, number);
    struct ir_node *magnitude = ir_binary_int(ir, IR_AND, word, INT32_MAX);
    struct ir_node *size = ir_bitcast(ir, IR_F32, magnitude);
    struct ir_node *finite = ir_bitcast(ir, IR_U32, ir_binary_float(ir, IR_MIN, size, 0x1p16));
    struct ir_node *normal = round_off(ir, ir_binary_int(ir, IR_SUB, finite, F16_REBIAS), F16_SHIFT);

    /* The last place of 0.5 is that of an f16 subnormal, so the addition does the rounding. */
    struct ir_node *point_five = ir_float(ir, number->type, 0.5);
    struct ir_node *subnormal =
        ir_sub(ir, ir_bitcast(ir, IR_U32, ir_add(ir, size, point_five)), ir_bitcast(ir, IR_U32, point_five));

    struct ir_node *result = ir_select(ir, ir_binary_float(ir, IR_LT, size, 0x1p-14), subnormal, normal);
    result = ir_select(ir, ir_binary(ir, IR_NE, size, size), ir_int(ir, result->type, F16_NAN), result);
    struct ir_node *sign = ir_binary_int(ir, IR_SHR, ir_binary(ir, IR_XOR, word, magnitude), 16);
    return ir_convert(ir, IR_U16, ir_binary(ir, IR_OR, result, sign));
}

struct ir_node *half_to_float(struct ir *ir, enum poolc_dtype dtype, struct ir_node *bits)
{
    if (dtype == POOLC_BF16)
        return ir_bitcast(ir, IR_F32, ir_binary_int(ir, IR_SHL, ir_convert(ir, IR_U32, bits), 16));
    if (ir_target(ir)->f16_conversion)
        return ir_convert(ir, IR_F32, ir_bitcast(ir, IR_F16, bits));
    return f16_to_float_by_bits(ir, bits);
}

struct ir_node *half_from_float(struct ir *ir, enum poolc_dtype dtype, struct ir_node *number)
{
    /* The low half of such a NaN is zero, so rounding cannot carry it into another value. */
    if (dtype == POOLC_BF16)
        return ir_convert(ir, IR_U16, round_off(ir, ir_bitcast(ir, IR_U32, number), 16));
    if (ir_target(ir)->f16_conversion)
        return ir_bitcast(ir, IR_U16, ir_convert(ir, IR_F16, number));
    return f16_from_float_by_bits(ir, number);
}

/* Turns sign and magnitude into two's complement order, and back. */
static struct ir_node *mirror_negatives(struct ir *ir, struct ir_node *bits)
{
    struct ir_node *negative =
        ir_bitcast(ir, IR_U16, ir_binary_int(ir, IR_SHR, ir_bitcast(ir, IR_I16, bits), 15));
    return ir_binary(ir, IR_XOR, bits, ir_binary_int(ir, IR_AND, negative, 0x7fff));
}

/* The NaNs of each sign. Taking their number away wraps the negative ones round to the top. */
static int nan_count(enum poolc_dtype dtype)
{
    return dtype == POOLC_BF16 ? 0x7f : 0x3ff;
}

struct ir_node *half_to_key(struct ir *ir, enum poolc_dtype dtype, struct ir_node *bits)
{
    return ir_bitcast(ir, IR_I16, ir_binary_int(ir, IR_SUB, mirror_negatives(ir, bits), nan_count(dtype)));
}

struct ir_node *half_from_key(struct ir *ir, enum poolc_dtype dtype, struct ir_node *key)
{
    return mirror_negatives(ir, ir_plus(ir, ir_bitcast(ir, IR_U16, key), nan_count(dtype)));
}
