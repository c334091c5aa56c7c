/* The table of element types, and rounding to them. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "problem/problem.h"

enum { DOUBLE_FRACTION_BITS = 52, DOUBLE_EXPONENT_MASK = 0x7ff, DOUBLE_BIAS = 1023, HALF_SIGN = 0x8000 };

/* NumPy has no bfloat16, so its bits travel as uint16. */
const struct dtype_facts dtypes[DTYPE_COUNT] = {
    [POOLC_F32] = {"f32", "float32", "float", "f4", 4, 9, DTYPE_FLOAT | DTYPE_AVERAGED, -FLT_MAX, FLT_MAX},
    [POOLC_F64] = {"f64", "float64", "double", "f8", 8, 17, DTYPE_FLOAT | DTYPE_AVERAGED, -DBL_MAX, DBL_MAX},
    [POOLC_F16] = {"f16", "float16", "uint16_t", "f2", 2, 5, DTYPE_FLOAT | DTYPE_AVERAGED, -65504, 65504},
    [POOLC_BF16] = {"bf16", "bfloat16", "uint16_t", "u2", 2, 4, DTYPE_FLOAT | DTYPE_AVERAGED, -0x1.fep127,
                    0x1.fep127},
    [POOLC_I8] = {"i8", "int8", "int8_t", "i1", 1, 3, DTYPE_AVERAGED, INT8_MIN, INT8_MAX},
    [POOLC_U8] = {"u8", "uint8", "uint8_t", "u1", 1, 3, DTYPE_AVERAGED, 0, UINT8_MAX},
    [POOLC_I32] = {"i32", "int32", "int32_t", "i4", 4, 10, 0, INT32_MIN, INT32_MAX},
    [POOLC_I64] = {"i64", "int64", "int64_t", "i8", 8, 19, 0, -0x1p63, 0x1p63},
    [POOLC_I16] = {"i16", "int16", "int16_t", "i2", 2, 5, DTYPE_AVERAGED, INT16_MIN, INT16_MAX},
    [POOLC_U16] = {"u16", "uint16", "uint16_t", "u2", 2, 5, DTYPE_AVERAGED, 0, UINT16_MAX},
};

int dtype_size(enum poolc_dtype dtype)
{
    return dtypes[dtype].size;
}

bool dtype_is_float(enum poolc_dtype dtype)
{
    return dtypes[dtype].flags & DTYPE_FLOAT;
}

bool dtype_is_half(enum poolc_dtype dtype)
{
    return dtype == POOLC_F16 || dtype == POOLC_BF16;
}

const char *dtype_name(enum poolc_dtype dtype)
{
    return dtypes[dtype].name;
}

int64_t dtype_least(enum poolc_dtype dtype)
{
    return (int64_t)dtypes[dtype].lowest;
}

int64_t dtype_most(enum poolc_dtype dtype)
{
    return dtype == POOLC_I64 ? INT64_MAX : (int64_t)dtypes[dtype].highest;
}

double dtype_round(enum poolc_dtype dtype, double value)
{
    if (dtype == POOLC_F64)
        return value;
    return dtype == POOLC_F32 ? (float)value : half_to_double(dtype, half_from_double(dtype, value));
}

struct half_format {
    int fraction_bits;
    int bias;
    unsigned infinity;
};

static struct half_format half_format(enum poolc_dtype dtype)
{
    return dtype == POOLC_F16 ? (struct half_format){10, 15, 0x7c00} : (struct half_format){7, 127, 0x7f80};
}

static uint64_t shift_to_nearest_even(uint64_t value, int shift)
{
    if (shift > DOUBLE_FRACTION_BITS + 1)
        return 0;
    uint64_t below_half = ((uint64_t)1 << (shift - 1)) - 1;
    return (value + below_half + (value >> shift & 1)) >> shift;
}

uint16_t half_from_double(enum poolc_dtype dtype, double value)
{
    struct half_format format = half_format(dtype);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    unsigned sign = bits >> 48 & HALF_SIGN;
    if (isnan(value))
        return (uint16_t)(sign | format.infinity | 1U << (format.fraction_bits - 1));

    const uint64_t leading_one = (uint64_t)1 << DOUBLE_FRACTION_BITS;
    uint64_t significand = leading_one | (bits & (leading_one - 1));
    int exponent = (int)(bits >> DOUBLE_FRACTION_BITS & DOUBLE_EXPONENT_MASK) - DOUBLE_BIAS + format.bias;
    int subnormal_shift = exponent < 1 ? 1 - exponent : 0;

    /* The leading one, and any carry out of the rounding, add themselves to the exponent field. */
    uint64_t magnitude = (uint64_t)(exponent + subnormal_shift - 1) << format.fraction_bits;
    magnitude +=
        shift_to_nearest_even(significand, DOUBLE_FRACTION_BITS - format.fraction_bits + subnormal_shift);
    return (uint16_t)(sign | (magnitude < format.infinity ? magnitude : format.infinity));
}

static double power_of_two(int exponent)
{
    uint64_t bits = (uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION_BITS;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

double half_to_double(enum poolc_dtype dtype, uint16_t bits)
{
    struct half_format format = half_format(dtype);
    double sign = bits & HALF_SIGN ? -1 : 1;
    unsigned magnitude = bits & (HALF_SIGN - 1);
    if (magnitude >= format.infinity)
        return magnitude == format.infinity ? sign * INFINITY : NAN;

    int exponent = (int)(magnitude >> format.fraction_bits);
    if (exponent == 0)
        exponent = 1;
    unsigned significand = magnitude - ((unsigned)(exponent - 1) << format.fraction_bits);
    return sign * significand * power_of_two(exponent - format.bias - format.fraction_bits);
}
