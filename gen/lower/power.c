#include "gen/lower/power.h"

#include <math.h>

enum {
    MOST_SERIES_TERMS = 16,
    SUBNORMAL_SHIFT = 64, /* binary places that make any subnormal normal */
    WHOLE_LOG_BITS = 11,  /* hold the whole part of any logarithm */
    MOST_ROOTED = 5,      /* the highest root that is cheaper by Newton's method */
    MOST_MULTIPLIED = 16, /* the largest exponent that is cheaper by multiplying than by logarithms */
};

struct format {
    int fraction_bits, bias;
    int log_terms, exp_terms; /* of the series, for an error below the last place */
};

static struct format format_of(struct ir_type type)
{
    return type.scalar == IR_F32 ? (struct format){23, 127, 5, 8} : (struct format){52, 1023, 11, 14};
}

static struct ir_node *bits_of(struct ir *ir, struct ir_node *x)
{
    return ir_bitcast(ir, ir_signed_like(x->type.scalar), x);
}

struct ir_node *magnitude_of(struct ir *ir, struct ir_node *x)
{
    int64_t all_but_sign = x->type.scalar == IR_F32 ? INT32_MAX : INT64_MAX;
    return ir_bitcast(ir, x->type.scalar, ir_binary_int(ir, IR_AND, bits_of(ir, x), all_but_sign));
}

struct ir_node *leading_power_of_two(struct ir *ir, struct ir_node *x)
{
    int64_t all_but_fraction = -(INT64_C(1) << format_of(x->type).fraction_bits);
    return ir_bitcast(ir, x->type.scalar, ir_binary_int(ir, IR_AND, bits_of(ir, x), all_but_fraction));
}

struct ir_node *rounding_offset(struct ir *ir, struct ir_type type)
{
    return ir_float(ir, type, ldexp(1.5, format_of(type).fraction_bits));
}

static struct ir_node *polynomial(struct ir *ir, struct ir_node *x, const double *coefficients, int count)
{
    struct ir_node *sum = ir_float(ir, x->type, coefficients[count - 1]);
    for (int i = count - 2; i >= 0; i--)
        sum = ir_binary_float(ir, IR_ADD, ir_mul(ir, sum, x), coefficients[i]);
    return sum;
}

/* A base-2 logarithm in two parts, since their sum would lose the fraction's last bits. */
struct logarithm {
    struct ir_node *whole, *fraction;
};

static struct logarithm logarithm_of(struct ir *ir, struct ir_node *x)
{
    struct ir_type type = x->type;
    struct format format = format_of(type);
    struct ir_node *subnormal = ir_binary_float(ir, IR_LT, x, ldexp(1, 1 - format.bias));
    struct ir_node *bits =
        bits_of(ir, ir_select(ir, subnormal, ir_binary_float(ir, IR_MUL, x, ldexp(1, SUBNORMAL_SHIFT)), x));

    /* x = m * 2^e, with m between the square roots of 1/2 and 2. */
    struct ir_node *above = ir_sub(ir, bits, bits_of(ir, ir_float(ir, type, M_SQRT1_2)));
    struct ir_node *e = ir_binary_int(ir, IR_SHR, above, format.fraction_bits);
    struct ir_node *e_bits = ir_binary_int(ir, IR_AND, above, -(INT64_C(1) << format.fraction_bits));
    struct ir_node *m = ir_bitcast(ir, type.scalar, ir_sub(ir, bits, e_bits));
    struct ir_node *whole = ir_convert(ir, type.scalar, ir_convert(ir, IR_I32, e));

    /* log2(m) is a series in the odd powers of s = (m - 1) / (m + 1). */
    double odd_terms[MOST_SERIES_TERMS];
    for (int i = 0; i < format.log_terms; i++)
        odd_terms[i] = 2 * M_LOG2E / (2 * i + 1);
    struct ir_node *s = ir_binary(ir, IR_DIV, ir_plus(ir, m, -1), ir_plus(ir, m, 1));
    return (struct logarithm){ir_select(ir, subnormal, ir_plus(ir, whole, -SUBNORMAL_SHIFT), whole),
                              ir_mul(ir, s, polynomial(ir, ir_mul(ir, s, s), odd_terms, format.log_terms))};
}

static struct ir_node *within(struct ir *ir, struct ir_node *x, double limit)
{
    return ir_binary_float(ir, IR_MIN, ir_binary_float(ir, IR_MAX, x, -limit), limit);
}

static struct ir_node *two_to_fraction(struct ir *ir, struct ir_node *x)
{
    int count = format_of(x->type).exp_terms;
    double terms[MOST_SERIES_TERMS] = {1};
    for (int i = 1; i < count; i++)
        terms[i] = terms[i - 1] * M_LN2 / i;
    return polynomial(ir, x, terms, count);
}

static struct ir_node *two_to_integer(struct ir *ir, struct ir_type type, struct ir_node *n)
{
    struct format format = format_of(type);
    return ir_bitcast(ir, type.scalar,
                      ir_binary_int(ir, IR_SHL, ir_plus(ir, n, format.bias), format.fraction_bits));
}

/* So few bits of `exponent` that their product with a logarithm's whole part is exact. */
static double leading_bits(double exponent, struct format format)
{
    int scale = 0;
    double fraction = frexp(exponent, &scale);
    int kept = format.fraction_bits - WHOLE_LOG_BITS;
    return ldexp(trunc(ldexp(fraction, kept)), scale - kept);
}

struct ir_node *scaled_powers(struct ir *ir, struct ir_node *scale, const struct factor *factors, int count)
{
    struct ir_type type = scale->type;
    struct format format = format_of(type);
    struct ir_node *exact = ir_int(ir, type, 0);
    struct ir_node *rest = exact;

    /* Beyond an exponent of 2^80 every power is 0, 1 or infinite anyway. */
    double shrink = fmin(0x1p80 / fabs(factors[0].exponent), 1);
    for (int i = 0; i < count; i++) {
        double exponent = factors[i].exponent * shrink;
        double leading = leading_bits(exponent, format);
        struct logarithm log = logarithm_of(ir, factors[i].base);
        exact = ir_add(ir, exact, ir_binary_float(ir, IR_MUL, log.whole, leading));
        rest = ir_add(ir, rest,
                      ir_add(ir, ir_binary_float(ir, IR_MUL, log.whole, exponent - leading),
                             ir_binary_float(ir, IR_MUL, log.fraction, exponent)));
    }

    /* Beyond three times the bias, no `scale` can bring the result back into range. */
    struct ir_node *offset = rounding_offset(ir, type);
    struct ir_node *rounded = ir_add(ir, within(ir, ir_add(ir, exact, rest), 3 * format.bias), offset);
    struct ir_node *fraction =
        within(ir, ir_add(ir, ir_sub(ir, exact, ir_sub(ir, rounded, offset)), rest), 1);

    /* 2^n goes in by quarters, as it may lie far outside the type's range where the result does not. */
    struct ir_node *n = ir_sub(ir, bits_of(ir, rounded), bits_of(ir, offset));
    struct ir_node *quarter = ir_binary_int(ir, IR_SHR, n, 2);
    struct ir_node *step = two_to_integer(ir, type, quarter);
    /* The steps are exact, and come first so that a subnormal `scale` is not rounded while it has few bits.
     */
    struct ir_node *result = ir_mul(ir, ir_mul(ir, ir_mul(ir, scale, step), step), step);
    result = ir_mul(ir, result, two_to_fraction(ir, fraction));
    struct ir_node *three_quarters = ir_add(ir, ir_add(ir, quarter, quarter), quarter);
    return ir_mul(ir, result, two_to_integer(ir, type, ir_sub(ir, n, three_quarters)));
}

bool is_multiplied(double exponent)
{
    return 2 * exponent == floor(2 * exponent) && exponent >= 0 && exponent <= MOST_MULTIPLIED;
}

struct ir_node *times_power(struct ir *ir, struct ir_node *scale, struct ir_node *base, double exponent)
{
    if (!is_multiplied(exponent))
        return scaled_powers(ir, scale, &(struct factor){base, exponent}, 1);
    for (int i = 0; i < (int)exponent; i++)
        scale = ir_mul(ir, scale, base);
    return exponent == floor(exponent) ? scale : ir_mul(ir, scale, ir_sqrt(ir, base));
}

/* x^(-1/n) for a finite x > 0, by Newton's method, which needs no division for it. A float's bits are roughly
 * its logarithm, so dividing them gives a first guess, which is within 6%. */
static struct ir_node *inverse_root(struct ir *ir, struct ir_node *x, int n)
{
    struct ir_type type = x->type;
    struct format format = format_of(type);
    struct ir_node *subnormal = ir_binary_float(ir, IR_LT, x, ldexp(1, 1 - format.bias));
    int shift = SUBNORMAL_SHIFT / n;
    x = ir_select(ir, subnormal, ir_binary_float(ir, IR_MUL, x, ldexp(1, shift * n)), x);

    /* The top 31 bits fit a 32-bit integer, which every vector unit converts. */
    int dropped = 8 * ir_scalar_size(type.scalar) - 32;
    double one = ldexp(format.bias - 0.045, format.fraction_bits - dropped);
    struct ir_node *top = ir_convert(ir, IR_I32, ir_binary_int(ir, IR_SHR, bits_of(ir, x), dropped));
    struct ir_node *guess = ir_binary_float(
        ir, IR_ADD, ir_binary_float(ir, IR_MUL, ir_convert(ir, type.scalar, top), -1.0 / n), one + one / n);
    guess = ir_convert(ir, ir_signed_like(type.scalar), ir_convert(ir, IR_I32, guess));
    struct ir_node *root = ir_bitcast(ir, type.scalar, ir_binary_int(ir, IR_SHL, guess, dropped));

    double error = 0.06;
    while (error > ldexp(1, -format.fraction_bits)) {
        struct ir_node *product = times_power(ir, x, root, n);
        struct ir_node *factor =
            ir_binary_float(ir, IR_ADD, ir_binary_float(ir, IR_MUL, product, -1.0 / n), 1 + 1.0 / n);
        root = ir_mul(ir, root, factor);
        error *= error * (n + 1) / 2;
    }
    return ir_select(ir, subnormal, ir_binary_float(ir, IR_MUL, root, ldexp(1, shift)), root);
}

/* x^(k/n) for k < n, as x * x^(-(n-k)/n); or NULL if the exponent is no such fraction with a small n. */
static struct ir_node *power_by_root(struct ir *ir, struct ir_node *x, double exponent)
{
    for (int n = 3; n <= MOST_ROOTED && exponent < 1; n++)
        for (int k = 1; k < n; k++)
            if (exponent == (double)k / n)
                return times_power(ir, x, inverse_root(ir, x, n), n - k);
    return NULL;
}

struct ir_node *power_of(struct ir *ir, struct ir_node *x, double exponent)
{
    if (exponent == 1)
        return x;
    if (exponent == 0.5 || exponent == 0.25 || exponent == 0.125 || exponent == 1.0 / 6)
        return ir_sqrt(ir, power_of(ir, x, 2 * exponent));
    if (is_multiplied(exponent))
        return ir_mul(ir, power_of(ir, x, ceil(floor(exponent) / 2)),
                      power_of(ir, x, exponent - ceil(floor(exponent) / 2)));

    struct ir_node *power = power_by_root(ir, x, exponent);
    if (!power)
        power = times_power(ir, ir_int(ir, x->type, 1), x, exponent);
    struct ir_node *ordinary = ir_binary(ir, IR_AND, ir_binary(ir, IR_LT, ir_int(ir, x->type, 0), x),
                                         ir_binary_float(ir, IR_LT, x, INFINITY));
    return ir_select(ir, ordinary, power, x);
}
