#include "verify/data.h"

#include "verify/random.h"
#include "verify/reference.h"

#include <math.h>
#include <string.h>

const char *data_kind_name(enum data_kind kind)
{
    static const char *const names[DATA_KIND_COUNT] = {
        [DATA_PLAIN] = "plain data",
        [DATA_NEGATIVE] = "negative data",
        [DATA_TIED] = "tied data",
        [DATA_EXTREME] = "extreme values",
        [DATA_FLAT] = "flat data",
        [DATA_OFFSET] = "offset data",
        [DATA_STRAY_INDICES] = "stray indices",
        [DATA_MINUS_INFINITY] = "mostly -Inf",
        [DATA_INFINITIES] = "infinities",
        [DATA_ONE_NAN] = "one NaN",
        [DATA_NANS] = "NaNs",
        [DATA_SUBNORMAL] = "subnormals",
        [DATA_HUGE_BESIDE_SMALL] = "huge beside small",
        [DATA_LARGE] = "large values",
        [DATA_SMALL] = "small values",
        [DATA_PLUS_INFINITY] = "mostly +Inf",
        [DATA_MOSTLY_NAN] = "mostly NaN",
    };
    return names[kind];
}

static bool reads_indices(const struct problem *problem)
{
    return problem->indices && problem->pass != POOLC_FORWARD;
}

bool data_kind_applies(enum data_kind kind, const struct problem *problem)
{
    if (kind == DATA_STRAY_INDICES)
        return reads_indices(problem);
    if (kind == DATA_MOSTLY_NAN)
        return problem->nan_skip;
    if (kind == DATA_PLUS_INFINITY && problem->op != POOLC_MIN)
        return false;
    return kind < DATA_STRAY_INDICES || dtype_is_float(problem->dtype);
}

static double with_either_sign(struct random *random, double value)
{
    return random_percent(random, 50) ? -value : value;
}

/* For a range whose length is a power of two, up to the whole of i64. */
static int64_t draw_between(struct random *random, int64_t low, int64_t high)
{
    return (int64_t)((uint64_t)low + (random_bits(random) & ((uint64_t)high - (uint64_t)low)));
}

static int64_t draw_integer(struct random *random, enum poolc_dtype dtype, enum data_kind kind, int rate)
{
    int64_t low = dtype_least(dtype), high = dtype_most(dtype), middle = low < 0 ? 0 : high / 2 + 1;
    switch (kind) {
    case DATA_NEGATIVE:
        return random_percent(random, 100 - rate) ? low : draw_between(random, low, middle - 1);
    case DATA_TIED:
        return random_between(random, middle - 1, middle + 1);
    case DATA_EXTREME:
        return random_percent(random, rate) ? low : high;
    case DATA_FLAT:
    case DATA_OFFSET:
        return random_between(random, high - 50, high);
    default:
        return draw_between(random, low, high);
    }
}

static double smallest_subnormal(enum poolc_dtype dtype)
{
    static const double smallest[] = {0x1p-149, 0x1p-1074, 0x1p-24, 0x1p-133};
    return smallest[dtype];
}

static double draw_extreme(struct random *random, enum poolc_dtype dtype)
{
    double highest = dtypes[dtype].highest;
    const double magnitudes[] = {highest, highest, highest / 2, highest / 64, smallest_subnormal(dtype), 0};
    return with_either_sign(random, random_pick(random, magnitudes));
}

/* Its square overflows, though a sum of many does not. */
static double large_value(enum poolc_dtype dtype)
{
    return pow(dtypes[dtype].highest, 0.6);
}

/* `rate` is the percentage of values that are special. */
static double draw_float(struct random *random, enum poolc_dtype dtype, enum data_kind kind, int rate)
{
    static const double ties[] = {-1, -1, -0.0, 0.0, -0.0, 0.0, 1};
    double plain = 8 * random_fraction(random) - 4;
    bool special = random_percent(random, rate);
    switch (kind) {
    case DATA_NEGATIVE:
        return -0.125 - fabs(plain);
    case DATA_TIED:
        return random_pick(random, ties);
    case DATA_EXTREME:
        return special ? draw_extreme(random, dtype) : plain;
    case DATA_FLAT:
    case DATA_OFFSET:
        return 100 + plain;
    case DATA_LARGE:
        return plain * large_value(dtype);
    case DATA_SMALL:
        return plain / large_value(dtype);
    case DATA_MINUS_INFINITY:
        return special ? plain : -INFINITY;
    case DATA_PLUS_INFINITY:
        return special ? plain : INFINITY;
    case DATA_INFINITIES:
        return special ? with_either_sign(random, INFINITY) : plain;
    case DATA_SUBNORMAL:
        return round(plain * 30) * smallest_subnormal(dtype);
    case DATA_HUGE_BESIDE_SMALL:
        return special ? plain * (dtype == POOLC_F16 ? 1e4 : dtype == POOLC_F64 ? 1e24 : 1e12) : plain / 256;
    default:
        return plain;
    }
}

/* Any NaN: of either sign, quiet or signalling, and often with the least or the most that a payload can be.
 */
static void set_nan(const struct array *array, int64_t place, struct random *random)
{
    static const uint64_t infinity_bits[] = {0x7f800000, 0x7ff0000000000000, 0x7c00, 0x7f80};
    int size = dtype_size(array->dtype);
    uint64_t infinity = infinity_bits[array->dtype], fraction = (infinity & -infinity) - 1;
    const uint64_t payloads[] = {1, fraction, fraction / 2 + 1, (random_bits(random) & fraction) | 2};
    uint64_t bits = infinity | random_pick(random, payloads);
    bits |= (uint64_t)random_percent(random, 50) << (8 * size - 1);
    if (size == 2)
        ((uint16_t *)array->data)[place] = (uint16_t)bits;
    else if (size == 4)
        memcpy((float *)array->data + place, &(uint32_t){(uint32_t)bits}, size);
    else
        memcpy((double *)array->data + place, &bits, size);
}

static void fill_array(const struct array *array, enum data_kind kind, struct random *random)
{
    static const int rates[] = {1, 3, 10, 30};
    int rate = random_pick(random, rates), size = dtype_size(array->dtype);
    int nan_rate = kind == DATA_NANS ? rate : kind == DATA_MOSTLY_NAN ? 100 - rate : 0;
    for (int64_t i = 0; i < array->count; i++) {
        if (kind == DATA_FLAT && i > 0)
            memcpy((char *)array->data + i * size, array->data, size);
        else if (!dtype_is_float(array->dtype))
            array_set_integer(array, i, draw_integer(random, array->dtype, kind, rate));
        else if (nan_rate && random_percent(random, nan_rate))
            set_nan(array, i, random);
        else
            array_set(array, i, draw_float(random, array->dtype, kind, rate));
    }
    if (kind == DATA_ONE_NAN || kind == DATA_NANS) {
        const int64_t places[] = {0, array->count - 1, random_between(random, 0, array->count - 1)};
        set_nan(array, places[random_percent(random, 70) ? 2 : random_percent(random, 50)], random);
    }
}

static enum poolc_status fill_winners(struct operands *operands, enum data_kind kind, struct random *random,
                                      struct poolc_error *error)
{
    struct problem problem = *operands->problem;
    problem.pass = POOLC_FORWARD;
    struct operands forward;
    enum poolc_status status = operands_create(&forward, &problem, operands->batch, error);
    if (status == POOLC_OK) {
        fill_array(&forward.arrays[0], kind, random);
        status = reference_run(&forward, error);
    }
    if (status == POOLC_OK)
        memcpy(operands->arrays[1].data, forward.arrays[2].data, array_bytes(&forward.arrays[2]));
    operands_free(&forward);
    return status;
}

/* Most of these look like the winner to a kernel that drops the upper bits. */
static int64_t stray_index(struct random *random, const struct problem *problem, int64_t winner)
{
    int64_t plane = problem_plane(problem, false);
    if (problem->indices == POOLC_INDICES_TAP)
        return random_between(random, 0, random_percent(random, 50) ? problem_taps(problem) : UINT8_MAX);
    if (random_percent(random, 10))
        return random_between(random, 0, plane - 1);
    int bits = 8 * (problem->indices == POOLC_INDICES_I32 ? 4 : 8);
    int64_t highest = (int64_t)(UINT64_MAX >> (65 - bits)), lowest = -highest - 1;
    int64_t wraps = (int64_t)1 << (bits / 2), any_bit = (int64_t)1 << random_between(random, 8, bits - 2);
    const int64_t strays[] = {
        -1,      plane,  winner + plane,  winner - plane, winner + wraps,   winner - wraps,
        highest, lowest, winner + lowest, winner + 65536, winner + any_bit,
    };
    return random_pick(random, strays);
}

static void scatter_strays(const struct operands *operands, struct random *random)
{
    const struct array *indices = &operands->arrays[1];
    for (int64_t i = 0; i < indices->count; i++)
        if (random_percent(random, 30))
            array_set_integer(indices, i,
                              stray_index(random, operands->problem, array_get_integer(indices, i)));
}

enum poolc_status data_fill(struct operands *operands, enum data_kind kind, uint64_t seed,
                            struct poolc_error *error)
{
    const struct problem *problem = operands->problem;
    struct random random = random_stream(seed, operands->arrays[0].count * DATA_KIND_COUNT + kind);
    bool reads_x = operands->signature.inputs == 2 && !reads_indices(problem);

    /* Beside a hard x, a plain dy shows best which window's gradient went where. */
    bool plain_dy =
        reads_x && kind != DATA_FLAT &&
        (kind == DATA_MINUS_INFINITY || kind == DATA_PLUS_INFINITY || random_percent(&random, 75));
    fill_array(&operands->arrays[0], plain_dy ? DATA_PLAIN : kind, &random);

    /* The long sums of a max gradient are at peaks, which a flat x lacks. */
    if (kind == DATA_FLAT && problem_has_winners(problem))
        kind = DATA_PLAIN;
    if (reads_x)
        fill_array(&operands->arrays[1], kind, &random);
    if (!reads_indices(problem))
        return POOLC_OK;
    enum poolc_status status = fill_winners(operands, kind, &random, error);
    if (status == POOLC_OK && kind == DATA_STRAY_INDICES)
        scatter_strays(operands, &random);
    return status;
}
