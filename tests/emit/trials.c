#include "tests/emit/trials.h"

#include "tests/harness.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum {
    UNITS = 48,
    OPERANDS = 3,
    UNIT_ELEMENTS = OPERANDS * IR_MAX_LANES + 1, /* odd, so that vectors are not aligned */
    SLOT_BYTES = 72,
    MAX_TRIALS = 400,
    POISON = 0xa5,
    SHIFT = 3,
    SMALL = 100, /* fits every integer type */
};

const enum ir_scalar trial_scalars[TRIAL_SCALARS] = {IR_I8,  IR_U8,  IR_I16, IR_U16, IR_I32,
                                                     IR_U32, IR_I64, IR_U64, IR_F32, IR_F64};

/* An operation on vectors a, b and c from the input. Masks show as a choice between a and c. */
struct trial {
    enum ir_op op;
    bool on_masks; /* a < b and b < c */
    int lanes, result_lanes;
    enum ir_scalar from, to;
    int count;
    int picks[IR_MAX_LANES];
};

struct plan {
    enum ir_scalar scalar;
    struct trial trials[MAX_TRIALS];
    int count;
};

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return *state ^ *state >> 29;
}

/* The plan */

static struct trial *add(struct plan *plan, enum ir_op op, int lanes)
{
    ck_assert_int_lt(plan->count, MAX_TRIALS);
    struct trial *trial = &plan->trials[plan->count++];
    *trial = (struct trial){
        .op = op, .lanes = lanes, .result_lanes = lanes, .from = plan->scalar, .to = plan->scalar};
    return trial;
}

static void plan_arithmetic(struct plan *plan, const struct target *target, int lanes)
{
    static const enum ir_op common[] = {IR_ADD, IR_SUB, IR_MUL, IR_MIN, IR_MAX,   IR_LT,
                                        IR_LE,  IR_EQ,  IR_NE,  IR_ANY, IR_SPLAT, IR_CONSTANT};
    static const enum ir_op bitwise[] = {IR_AND, IR_OR, IR_XOR};
    for (int i = 0; i < COUNT_OF(common); i++)
        add(plan, common[i], lanes);
    for (int i = 0; i < COUNT_OF(bitwise); i++) {
        add(plan, bitwise[i], lanes)->on_masks = true;
        if (!ir_is_float(plan->scalar))
            add(plan, bitwise[i], lanes);
    }
    if (ir_is_float(plan->scalar) && target->max_keeps_nan) {
        add(plan, IR_MAXIMUM, lanes);
        add(plan, IR_MINIMUM, lanes);
    }
    add(plan, ir_is_float(plan->scalar) ? IR_DIV : IR_SHL, lanes);
    add(plan, ir_is_float(plan->scalar) ? IR_SQRT : IR_SHR, lanes);
    if (lanes == 1 && !ir_is_float(plan->scalar)) {
        add(plan, IR_DIV, 1);
        add(plan, IR_REM, 1);
    }
}

static void plan_conversions(struct plan *plan, const struct target *target, int lanes)
{
    for (int i = 0; i < TRIAL_SCALARS; i++)
        if (lanes == 1 || lanes * ir_scalar_size(trial_scalars[i]) <= target->vector_bytes)
            add(plan, IR_CONVERT, lanes)->to = trial_scalars[i];
    if (target->f16_conversion && plan->scalar == IR_F32)
        add(plan, IR_CONVERT, lanes)->to = IR_F16;
    if (target->f16_conversion && plan->scalar == IR_U16 && 4 * lanes <= target->vector_bytes) {
        struct trial *trial = add(plan, IR_CONVERT, lanes);
        trial->from = IR_F16;
        trial->to = IR_F32;
    }
}

static void plan_lanes(struct plan *plan, int lanes, int most, uint64_t *seed)
{
    int results[] = {1, lanes / 2, lanes, 2 * lanes};
    for (int i = 0; i < COUNT_OF(results) && results[i] <= most; i++) {
        struct trial *trial = add(plan, IR_SHUFFLE, lanes);
        trial->result_lanes = results[i];
        for (int lane = 0; lane < results[i]; lane++)
            trial->picks[lane] = lane % 7 == 3 ? -1 : (int)(next_random(seed) % (uint64_t)(2 * lanes));
    }
    int counts[] = {lanes - 1, lanes / 2, lanes > 6 ? 6 : 1};
    for (int i = 0; i < COUNT_OF(counts); i++)
        add(plan, IR_LOAD, lanes)->count = counts[i];
}

static struct plan *make_plan(const struct target *target, enum ir_scalar scalar)
{
    struct plan *plan = calloc(1, sizeof *plan);
    ck_assert_ptr_nonnull(plan);
    plan->scalar = scalar;
    uint64_t seed = 1;
    int most = target->vector_bytes ? target->vector_bytes / ir_scalar_size(scalar) : 1;
    for (int lanes = 1; lanes <= most; lanes *= 2) {
        if (lanes <= 2 || lanes == most)
            plan_arithmetic(plan, target, lanes);
        plan_conversions(plan, target, lanes);
        if (lanes > 1)
            plan_lanes(plan, lanes, most, &seed);
    }
    return plan;
}

/* The kernel */

static struct ir_node *build_conversion(struct ir *ir, const struct trial *trial, struct ir_node *a)
{
    if (ir_is_float(trial->from) && trial->from != IR_F16 && !ir_is_float(trial->to) && trial->to != IR_F16)
        a = ir_binary_int(ir, IR_MAX, ir_binary_int(ir, IR_MIN, a, SMALL),
                          ir_is_signed(trial->to) ? -SMALL : 0);
    return ir_convert(ir, trial->to, ir_bitcast(ir, trial->from, a));
}

static struct ir_node *build_constant(struct ir *ir, struct ir_type type)
{
    static const double floats[] = {0.1, -INFINITY, 1e-40, 16777215, INFINITY, -1.0 / 3};
    double values[IR_MAX_LANES];
    int64_t integers[IR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++) {
        values[lane] = floats[lane % COUNT_OF(floats)];
        integers[lane] = (int64_t)((UINT64_C(1) << (8 * ir_scalar_size(type.scalar) - 1)) - lane);
    }
    return ir_is_float(type.scalar) ? ir_floats(ir, type, values) : ir_ints(ir, type, integers);
}

/* Lanes that may hold anything are then cleared, which must leave nothing of them. */
static struct ir_node *build_shuffle(struct ir *ir, const struct trial *trial, struct ir_node *const *v)
{
    enum ir_scalar bits = ir_signed_like(trial->from);
    int64_t kept[IR_MAX_LANES];
    for (int lane = 0; lane < trial->result_lanes; lane++)
        kept[lane] = trial->picks[lane] < 0 ? 0 : -1;
    struct ir_node *lanes =
        ir_bitcast(ir, bits, ir_shuffle(ir, v[0], v[1], trial->picks, trial->result_lanes));
    return ir_binary(ir, IR_AND, lanes, ir_ints(ir, lanes->type, kept));
}

static struct ir_node *build_trial(struct ir *ir, const struct trial *trial, struct ir_node *const *v)
{
    if (trial->on_masks) {
        struct ir_node *mask =
            ir_binary(ir, trial->op, ir_binary(ir, IR_LT, v[0], v[1]), ir_binary(ir, IR_LT, v[1], v[2]));
        return ir_select(ir, mask, v[0], v[2]);
    }
    switch (trial->op) {
    case IR_CONSTANT:
        return build_constant(ir, v[0]->type);
    case IR_MUL: /* with a sum that must not be fused into it */
        return ir_add(ir, ir_mul(ir, v[0], v[1]), v[2]);
    case IR_DIV:
    case IR_REM:
        if (ir_is_float(trial->from))
            return ir_binary(ir, IR_DIV, v[0], v[1]);
        return ir_binary_int(ir, trial->op, ir_binary_int(ir, IR_MAX, v[0], 0), 7);
    case IR_SHL:
    case IR_SHR:
        return ir_binary_int(ir, trial->op, v[0], SHIFT);
    case IR_SQRT:
        return ir_sqrt(ir, v[0]);
    case IR_LT:
    case IR_LE:
    case IR_EQ:
    case IR_NE:
        return ir_select(ir, ir_binary(ir, trial->op, v[0], v[1]), v[0], v[2]);
    case IR_ANY:
        return ir_select(ir, ir_any(ir, ir_binary(ir, IR_EQ, v[0], v[1])), v[0], v[2]);
    case IR_CONVERT:
        return build_conversion(ir, trial, v[0]);
    case IR_SPLAT:
        return ir_splat(ir, ir_slice(ir, v[1], v[1], 0, 1, 1), trial->lanes);
    case IR_SHUFFLE:
        return build_shuffle(ir, trial, v);
    case IR_LOAD:
        return v[0];
    default:
        return ir_binary(ir, trial->op, v[0], v[1]);
    }
}

/* Each trial stores to a slot of its own, in units of the input's type, or of bytes if it converts. */
static void build_kernel(struct ir *ir, const void *context)
{
    const struct plan *plan = context;
    const struct ir_buffer *x =
        ir_add_buffer(ir, (struct ir_buffer){"x", IR_INPUT, plan->scalar, .elements = 0});
    const struct ir_buffer *same =
        ir_add_buffer(ir, (struct ir_buffer){"same", IR_OUTPUT, plan->scalar, .elements = 0});
    const struct ir_buffer *by_size[9] = {0};
    static const char *const names[] = {[1] = "bytes", [2] = "shorts", [4] = "words", [8] = "longs"};
    static const enum ir_scalar types[] = {[1] = IR_U8, [2] = IR_U16, [4] = IR_U32, [8] = IR_U64};
    for (int size = 1; size <= 8; size *= 2)
        by_size[size] =
            ir_add_buffer(ir, (struct ir_buffer){names[size], IR_OUTPUT, types[size], .elements = 0});

    struct ir_node *unit = ir_begin_loop(ir, "unit", ir_unit_bound(ir, IR_FIRST), ir_unit_bound(ir, IR_LAST));
    for (int i = 0; i < plan->count; i++) {
        const struct trial *trial = &plan->trials[i];
        struct ir_node *v[OPERANDS];
        for (int k = 0; k < OPERANDS; k++)
            v[k] = ir_load(ir, x, ir_plus(ir, ir_times(ir, unit, UNIT_ELEMENTS), k * IR_MAX_LANES),
                           trial->lanes, trial->count ? trial->count : trial->lanes);
        int size = ir_scalar_size(trial->to);
        const struct ir_buffer *y = trial->to == plan->scalar ? same : by_size[size];
        struct ir_node *slot =
            ir_times(ir, ir_plus(ir, ir_times(ir, unit, plan->count), i), SLOT_BYTES / size);
        ir_store(ir, y, slot, ir_bitcast(ir, y->scalar, build_trial(ir, trial, v)),
                 trial->count ? trial->count : trial->result_lanes);
    }
    ir_end(ir);
}

struct ir_kernel *trials_build(const struct target *target, enum ir_scalar scalar)
{
    struct plan *plan = make_plan(target, scalar);
    enum ir_outcome outcome = IR_BUILT;
    struct ir_kernel *kernel = ir_build(target, 100000, build_kernel, plan, &outcome);
    ck_assert_ptr_nonnull(kernel);
    free(plan);
    return kernel;
}

/* The expected values. A lane is its bits, and a long double holds the number of any. */

static uint64_t truncated(enum ir_scalar scalar, uint64_t bits)
{
    return bits & UINT64_MAX >> (64 - 8 * ir_scalar_size(scalar));
}

static uint64_t lane_at(const void *memory, enum ir_scalar scalar, int64_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)memory + index * ir_scalar_size(scalar), ir_scalar_size(scalar));
    return bits;
}

union lane {
    uint64_t bits;
    float f32;
    double f64;
};

static long double number(enum ir_scalar scalar, uint64_t bits)
{
    int spare = 64 - 8 * ir_scalar_size(scalar);
    if (scalar == IR_F16)
        return half_to_double(POOLC_F16, (uint16_t)bits);
    if (ir_is_float(scalar))
        return scalar == IR_F32 ? (union lane){bits}.f32 : (union lane){bits}.f64;
    return ir_is_signed(scalar) ? (long double)((int64_t)(bits << spare) >> spare) : (long double)bits;
}

static uint64_t bits_of(enum ir_scalar scalar, long double value)
{
    union lane lane = {0};
    if (scalar == IR_F16)
        lane.bits = half_from_double(POOLC_F16, (double)value);
    else if (scalar == IR_F32)
        lane.f32 = (float)value;
    else if (scalar == IR_F64)
        lane.f64 = (double)value;
    else
        lane.bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    return truncated(scalar, lane.bits);
}

/* A double rounds the sum, product, quotient or root of floats to what a float would. */
static uint64_t float_result(enum ir_op op, enum ir_scalar scalar, const uint64_t *v)
{
    double a = (double)number(scalar, v[0]);
    double b = (double)number(scalar, v[1]);
    if (op == IR_MUL)
        return float_result(IR_ADD, scalar, (uint64_t[]){bits_of(scalar, a * b), v[2]});
    if (op == IR_ADD || op == IR_SUB)
        return bits_of(scalar, op == IR_ADD ? a + b : a - b);
    return bits_of(scalar, op == IR_DIV ? a / b : sqrt(a));
}

static uint64_t integer_result(enum ir_op op, enum ir_scalar scalar, const uint64_t *v)
{
    uint64_t positive = number(scalar, v[0]) > 0 ? v[0] : 0;
    const uint64_t results[] = {
        [IR_ADD] = v[0] + v[1],   [IR_SUB] = v[0] - v[1],
        [IR_DIV] = positive / 7,  [IR_MUL] = v[0] * v[1] + v[2],
        [IR_REM] = positive % 7,  [IR_AND] = v[0] & v[1],
        [IR_OR] = v[0] | v[1],    [IR_XOR] = v[0] ^ v[1],
        [IR_SHL] = v[0] << SHIFT, [IR_SHR] = bits_of(scalar, floorl(number(scalar, v[0]) / (1 << SHIFT))),
    };
    return truncated(scalar, results[op]);
}

static uint64_t converted(const struct trial *trial, uint64_t bits)
{
    long double value = number(trial->from, bits);
    if (ir_is_float(trial->from) && trial->from != IR_F16 && !ir_is_float(trial->to) && trial->to != IR_F16)
        value = fmaxl(fminl(value, SMALL), ir_is_signed(trial->to) ? -SMALL : 0);
    return bits_of(trial->to, value);
}

static uint64_t constant_lane(enum ir_scalar scalar, int lane)
{
    static const uint64_t f32[] = {0x3dcccccd, 0xff800000, 0x000116c2, 0x4b7fffff, 0x7f800000, 0xbeaaaaab};
    static const uint64_t f64[] = {0x3fb999999999999a, 0xfff0000000000000, 0x37a16c262777579c,
                                   0x416fffffe0000000, 0x7ff0000000000000, 0xbfd5555555555555};
    if (ir_is_float(scalar))
        return (scalar == IR_F32 ? f32 : f64)[lane % COUNT_OF(f32)];
    return (UINT64_C(1) << (8 * ir_scalar_size(scalar) - 1)) - lane;
}

static bool any_equal(const struct trial *trial, const void *x)
{
    for (int lane = 0; lane < trial->lanes; lane++)
        if (number(trial->from, lane_at(x, trial->from, lane)) ==
            number(trial->from, lane_at(x, trial->from, IR_MAX_LANES + lane)))
            return true;
    return false;
}

static uint64_t expected(const struct trial *trial, const void *x, int lane)
{
    enum ir_scalar scalar = trial->from;
    uint64_t v[OPERANDS];
    for (int k = 0; k < OPERANDS; k++)
        v[k] = lane_at(x, scalar, k * IR_MAX_LANES + lane);
    long double a = number(scalar, v[0]);
    long double b = number(scalar, v[1]);
    long double c = number(scalar, v[2]);
    const bool truth[] = {[IR_AND] = a < b && b < c,
                          [IR_OR] = a < b || b < c,
                          [IR_XOR] = (a < b) != (b < c),
                          [IR_LT] = a < b,
                          [IR_LE] = a <= b,
                          [IR_EQ] = a == b,
                          [IR_NE] = a != b,
                          [IR_ANY] = trial->op == IR_ANY && any_equal(trial, x)};
    if (trial->on_masks || (trial->op >= IR_LT && trial->op <= IR_ANY))
        return truth[trial->op] ? v[0] : v[2];
    int pick = trial->picks[lane];
    switch (trial->op) {
    case IR_CONSTANT:
        return constant_lane(scalar, lane);
    case IR_MIN:
        return a < b ? v[0] : v[1];
    case IR_MAX:
        return a > b ? v[0] : v[1];
    case IR_MAXIMUM: /* +0 is above -0 */
        return a > b || isnan(a) || (a == b && signbit(b)) ? v[0] : v[1];
    case IR_MINIMUM:
        return a < b || isnan(a) || (a == b && signbit(a)) ? v[0] : v[1];
    case IR_CONVERT:
        return converted(trial, v[0]);
    case IR_SPLAT:
        return lane_at(x, scalar, IR_MAX_LANES);
    case IR_SHUFFLE:
        return pick < 0 ? 0 : lane_at(x, scalar, pick / trial->lanes * IR_MAX_LANES + pick % trial->lanes);
    case IR_LOAD:
        return v[0];
    default:
        return ir_is_float(scalar) ? float_result(trial->op, scalar, v)
                                   : integer_result(trial->op, scalar, v);
    }
}

/* Corners, numbers of ordinary size, and any bits at all. */
static uint64_t draw(enum ir_scalar scalar, uint64_t *seed)
{
    static const double corners[] = {0, -0.0, 1, -1, INFINITY, -INFINITY, NAN, 1e-40, 65520, 2049};
    uint64_t kind = next_random(seed) % 4;
    uint64_t bits = next_random(seed);
    if (kind == 0 && ir_is_float(scalar))
        return bits_of(scalar, corners[bits % COUNT_OF(corners)]);
    if (kind == 0)
        return (bits & 1) << (8 * ir_scalar_size(scalar) - 1) ^ -(bits >> 1 & 1);
    return kind == 3 || !ir_is_float(scalar) ? bits : bits_of(scalar, (long double)(int16_t)bits / 300);
}

static void check_slot(const struct trial *trial, const void *x, const unsigned char *slot)
{
    int stored = trial->count ? trial->count : trial->result_lanes;
    for (int lane = 0; lane < stored; lane++) {
        uint64_t got = lane_at(slot, trial->to, lane);
        uint64_t wanted = expected(trial, x, lane);
        if (got != wanted && !(isnan(number(trial->to, got)) && isnan(number(trial->to, wanted))))
            ck_abort_msg("op %d from type %d to %d, lane %d of %d: got %#" PRIx64 ", expected %#" PRIx64,
                         trial->op, trial->from, trial->to, lane, trial->lanes, got, wanted);
    }
    for (int byte = stored * ir_scalar_size(trial->to); byte < SLOT_BYTES; byte++)
        if (slot[byte] != POISON)
            ck_abort_msg("op %d on %d lanes of type %d wrote byte %d", trial->op, trial->lanes, trial->to,
                         byte);
}

void trials_check(const struct target *target, enum ir_scalar scalar, kernel_function *function)
{
    struct plan *plan = make_plan(target, scalar);
    size_t size = ir_scalar_size(scalar);
    size_t unit_bytes = (size_t)plan->count * SLOT_BYTES;
    char *x = malloc(size * UNITS * UNIT_ELEMENTS);
    unsigned char *y = malloc(UNITS * unit_bytes);
    ck_assert(x && y);
    uint64_t seed = 2;
    for (int i = 0; i < UNITS * UNIT_ELEMENTS; i++)
        memcpy(x + i * size, (uint64_t[]){draw(scalar, &seed)}, size);
    memset(y, POISON, UNITS * unit_bytes);

    function((void *[]){x, y, y, y, y, y}, 0, UNITS);
    for (int unit = 0; unit < UNITS; unit++)
        for (int i = 0; i < plan->count; i++)
            check_slot(&plan->trials[i], x + size * unit * UNIT_ELEMENTS,
                       y + unit * unit_bytes + i * SLOT_BYTES);
    free(x);
    free(y);
    free(plan);
}
