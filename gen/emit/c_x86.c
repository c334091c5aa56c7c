/* x86's dialects: intrinsics for what GCC does badly or not at all with its own vectors. */
#include "gen/emit/c_gnu.h"

#include <inttypes.h>
#include <string.h>

#define INTRINSIC .header = "immintrin.h"

static const char *prefix(int bytes)
{
    if (bytes == 64)
        return "_mm512";
    return bytes == 32 ? "_mm256" : "_mm";
}

static const char *suffix(struct c_printer *printer, enum ir_scalar scalar, bool with_sign)
{
    if (scalar == IR_F32 || scalar == IR_F64)
        return scalar == IR_F32 ? "ps" : "pd";
    char sign = with_sign && !ir_is_signed(scalar) ? 'u' : 'i';
    return pool_printf(&printer->pool, "ep%c%d", sign, 8 * ir_scalar_size(scalar));
}

static const char *register_type(struct c_printer *printer, struct ir_type type)
{
    static const char *const endings[] = {[IR_F32] = "", [IR_F64] = "d"};
    const char *ending = endings[type.scalar] ? endings[type.scalar] : "i";
    return pool_printf(&printer->pool, "__m%d%s", 8 * c_padded_bytes(printer, type), ending);
}

static const char *low_bits(struct c_printer *printer, int count)
{
    return pool_printf(&printer->pool, "0x%" PRIx64 "u", UINT64_MAX >> (64 - count));
}

static const char *predicate(const struct c_operation *operation)
{
    static const char *const names[][2] = {[IR_LT] = {"_MM_CMPINT_LT", "_CMP_LT_OQ"},
                                           [IR_LE] = {"_MM_CMPINT_LE", "_CMP_LE_OQ"},
                                           [IR_EQ] = {"_MM_CMPINT_EQ", "_CMP_EQ_OQ"},
                                           [IR_NE] = {"_MM_CMPINT_NE", "_CMP_NEQ_UQ"}};
    return names[operation->op][ir_is_float(operation->a.type.scalar)];
}

/* $W an intrinsic's prefix; $X its suffix, and $Y one that tells signs apart; $R its register type; $P a
 * predicate; $K the bits of a mask register; $k, $l and $m a bit for each element moved, lane and byte.
 * $F, $G and $Z are the element, the register and the suffix of floats as wide, and $J a register of
 * integers. */
static const char *placeholder(struct c_printer *printer, const struct c_operation *operation, char letter)
{
    struct ir_type subject = c_subject(operation);
    struct ir_type as_floats = {.scalar = ir_scalar_size(subject.scalar) == 8 ? IR_F64 : IR_F32,
                                .lanes = subject.lanes};
    switch (letter) {
    case 'W':
        return prefix(c_padded_bytes(printer, subject));
    case 'X':
    case 'Y':
        return suffix(printer, subject.scalar, letter == 'Y');
    case 'R':
        return register_type(printer, subject);
    case 'F':
        return c_scalar_type(as_floats.scalar);
    case 'G':
        return register_type(printer, as_floats);
    case 'Z':
        return suffix(printer, as_floats.scalar, false);
    case 'J':
        return register_type(printer,
                             (struct ir_type){.scalar = c_integer(ir_scalar_size(subject.scalar), true),
                                              .lanes = subject.lanes});
    case 'P':
        return predicate(operation);
    case 'K':
        return pool_printf(&printer->pool, "%d", subject.lanes < 8 ? 8 : subject.lanes);
    case 'k':
        return low_bits(printer, operation->count);
    case 'l':
        return low_bits(printer, subject.lanes);
    default:
        return low_bits(printer, subject.lanes * ir_scalar_size(subject.scalar));
    }
}

/* Conversions */

static const char *conversion(struct c_printer *printer, const struct c_operation *operation,
                              const char *name)
{
    int from = c_padded_bytes(printer, operation->a.type);
    int to = c_padded_bytes(printer, operation->type);
    return pool_printf(&printer->pool, "($T)%s_%s(($R)$a%s)", prefix(from > to ? from : to), name,
                       operation->type.scalar == IR_F16 ? ", _MM_FROUND_TO_NEAREST_INT" : "");
}

static const char *convert_floats(struct c_printer *printer, const struct c_operation *operation)
{
    static const struct {
        enum ir_scalar from, to;
        const char *name;
    } conversions[] = {
        {IR_F32, IR_F64, "cvtps_pd"},     {IR_F64, IR_F32, "cvtpd_ps"}, {IR_I32, IR_F64, "cvtepi32_pd"},
        {IR_F64, IR_I32, "cvttpd_epi32"}, {IR_F16, IR_F32, "cvtph_ps"}, {IR_F32, IR_F16, "cvtps_ph"},
    };
    for (size_t i = 0; i < sizeof conversions / sizeof *conversions; i++)
        if (conversions[i].from == operation->a.type.scalar && conversions[i].to == operation->type.scalar)
            return conversion(printer, operation, conversions[i].name);
    return NULL;
}

static int growth(const struct c_operation *operation)
{
    if (ir_is_float(operation->type.scalar))
        return 0;
    return ir_scalar_size(operation->type.scalar) - ir_scalar_size(operation->a.type.scalar);
}

static bool widens(const struct c_operation *operation)
{
    return growth(operation) > 0;
}

static bool narrows(const struct c_operation *operation)
{
    return growth(operation) < 0;
}

static const char *convert_integers(struct c_printer *printer, const struct c_operation *operation)
{
    const char *from = suffix(printer, operation->a.type.scalar, widens(operation));
    const char *to = suffix(printer, operation->type.scalar, false);
    return conversion(printer, operation, pool_printf(&printer->pool, "cvt%s_%s", from, to));
}

static bool is_to_f16(const struct c_operation *operation)
{
    return operation->type.scalar == IR_F16;
}

/* Shuffles */

static struct c_value in_wider_register(struct c_printer *printer, struct c_value value, struct ir_type type)
{
    int from = 8 * c_padded_bytes(printer, value.type);
    int bytes = c_padded_bytes(printer, type);
    if (value.text)
        value.text = pool_printf(&printer->pool, "(%s)%s_castsi%d_si%d((__m%di)%s)", c_type(printer, type),
                                 prefix(bytes), from, 8 * bytes, from, value.text);
    return (struct c_value){value.text, BIND_UNARY, type};
}

/* GCC builds a result that is wider than the operands in memory. */
static const char *shuffle_outward(struct c_printer *printer, const struct c_operation *operation)
{
    if (c_padded_bytes(printer, operation->type) <= c_padded_bytes(printer, operation->a.type))
        return NULL;
    int from = operation->a.type.lanes;
    int to = operation->type.lanes;
    int picks[IR_MAX_LANES] = {0};
    for (int i = 0; i < to; i++)
        picks[i] = operation->picks[i] < from ? operation->picks[i] : operation->picks[i] - from + to;
    struct c_operation wide = {.op = IR_SHUFFLE, .type = operation->type, .picks = picks};
    wide.a = in_wider_register(printer, operation->a, operation->type);
    wide.b = in_wider_register(printer, operation->b, operation->type);
    return c_spell(printer, &wide).text;
}

/* Mask registers */

static struct c_value as_lanes(struct c_printer *printer, struct c_value mask)
{
    struct ir_type lanes = {.scalar = mask.type.scalar, .lanes = mask.type.lanes};
    return mask.text && mask.type.mask ? c_unary(printer, IR_CONVERT, lanes, mask) : mask;
}

/* Moves the lanes of masks by way of vectors. */
static const char *through_vectors(struct c_printer *printer, const struct c_operation *operation)
{
    if (!operation->type.mask && !operation->a.type.mask)
        return NULL;
    struct c_operation moved = *operation;
    moved.type.mask = false;
    moved.a = as_lanes(printer, operation->a);
    moved.b = as_lanes(printer, operation->b);
    struct c_operation result = {.op = IR_CONVERT, .type = operation->type, .a = c_spell(printer, &moved)};
    if (!operation->type.mask)
        return result.a.text;
    return c_expand(printer, operation->type.lanes == 1 ? "$a != 0" : "$W_move$X_mask(($R)$a)", &result);
}

static const char *convert_mask(struct c_printer *printer, const struct c_operation *operation)
{
    struct c_operation of_result = {.op = IR_CONSTANT, .type = operation->type, .a = operation->a};
    return operation->type.mask ? "$a" : c_expand(printer, "($T)$W_movm_$X($a)", &of_result);
}

static bool may_stream(const struct c_operation *operation)
{
    return operation->c.text != NULL;
}

static bool has_mask(const struct c_operation *operation)
{
    return (operation->op == IR_LOAD ? operation->b : operation->c).type.mask;
}

static bool is_partial(const struct c_operation *operation)
{
    return operation->count < c_subject(operation).lanes;
}

static bool fills_a_mask_register(const struct c_operation *operation)
{
    return operation->a.type.lanes >= 8;
}

/* The empty asm statements hide the mask and the stored value from GCC, which would merge such an access into
 * a blend or an extraction that faults on the lanes left out. All masks have one width, or Clang would take
 * the asm of a narrow one for that of a wide one. */
#define HIDDEN(mask) "__mmask64 lanes = " mask "; __asm__(\"\" : \"+Yk\"(lanes));"
#define MASKED_LOAD(mask) "__extension__({ " HIDDEN(mask) " ($T)$W_maskz_loadu_$X((__mmask$K)lanes, $a); })"
#define MASKED_STORE(mask)                                                                                   \
    "__extension__({ $R stored = ($R)$b; __asm__(\"\" : \"+v\"(stored)); " HIDDEN(                           \
        mask) " $W_mask_storeu_$X($a, (__mmask$K)lanes, stored); })"

/* The tables, each level on top of the one before */

static const struct c_spelling x86_scalars[] = {
    {OP(FENCE), ON_ALL, "_mm_sfence()", INTRINSIC},
    {OP(GET_STATUS), ON_ALL,
     "__extension__({ int32_t word; __asm__ volatile(\"stmxcsr %0\" : \"=m\"(word) : : \"memory\"); word; })",
     .macro = "get_status"},
    {OP(SET_STATUS), ON_ALL,
     "__extension__({ int32_t word = $a; __asm__ volatile(\"ldmxcsr %0\" : : \"m\"(word) : \"memory\"); })",
     .macro = "set_status"},
    {OP(MEET_NAN), ON_ALL,
     "__extension__({ __m128 ones = (__m128)_mm_set1_epi32(-1), zero = _mm_setzero_ps(); "
     "__asm__ volatile(\"\" : \"+x\"(ones), \"+x\"(zero)); __asm__ volatile(\"\" : : \"x\"(_mm_max_ps(ones, "
     "zero))); })",
     .macro = "meet_nan", INTRINSIC},
    GNU_ROUNDED_PRODUCT("v"),
    {OP(CONVERT), ON(F16), "_cvtsh_ss($a)", .macro = "$s_to_$t", INTRINSIC},
    {OP(CONVERT), ON(F32), "_cvtss_sh($a, _MM_FROUND_TO_NEAREST_INT)", .macro = "$s_to_$t", INTRINSIC,
     .when = is_to_f16},
    {0},
};

#define EXTREME "($T)$W_$w_$Y(($R)$a, ($R)$b)", .macro = "$w_$t", INTRINSIC

static const struct c_spelling sse2[] = {
    GNU_ROUNDED_PRODUCT("v"),
    {OP(MIN) | OP(MAX), ON_FLOATS, "$W_$w_$X($a, $b)", .macro = "$w_$t", INTRINSIC},
    {OP(MIN) | OP(MAX), ON(U8) | ON(I16), EXTREME},
    {OP(MUL_HIGH), ON(U16), "($T)$W_mulhi_epu16(($R)$a, ($R)$b)", .macro = "mul_high_$t", INTRINSIC},
    {OP(SQRT), ON_FLOATS, "$W_sqrt_$X($a)", .macro = "sqrt_$t", INTRINSIC},
    {OP(ANY), ON_MASKS, "($W_movemask_epi8(($R)$a) & $m) != 0", .macro = "any_$s", INTRINSIC},
    {OP(CONVERT), ON_NUMBERS, .compose = convert_floats, .macro = "$s_to_$t", INTRINSIC},
    {OP(SHUFFLE), ON_ALL, .compose = shuffle_outward, .macro = "spread_$s", INTRINSIC},
    {0},
};

static const struct c_spelling sse4[] = {
    {OP(MIN) | OP(MAX), ON(I8) | ON(U16) | ON(I32) | ON(U32), EXTREME},
    {OP(SELECT), ON_FLOATS, "$W_blendv_$X($c, $b, ($R)$a)", .macro = "select_$t", INTRINSIC,
     .when = c_has_vector_a},
    {OP(CONVERT), ON_INTEGERS | ON_MASKS, .compose = convert_integers, .macro = "$s_to_$t", INTRINSIC,
     .when = widens},
    {0},
};

static const struct c_spelling avx2[] = {
    {OP(LOAD), ON_NUMBERS, "($T)$W_maskload_$Z((const $F *)$a, ($J)$b)", .macro = "load_some_of_$s",
     INTRINSIC, .when = has_mask},
    {OP(STORE), ON_NUMBERS, "$W_maskstore_$Z(($F *)$a, ($J)$c, ($G)$b)", .macro = "store_some_of_$s",
     INTRINSIC, .when = has_mask},
    {0},
};

static const struct c_spelling avx512[] = {
    {OP(MIN) | OP(MAX), ON(I64) | ON(U64), EXTREME},
    {OP_BITWISE, ON_MASKS, "_k$w_mask$K($a, $b)", .macro = "$w_$t", INTRINSIC},
    {OP_COMPARISONS, ON_NUMBERS, "$W_cmp_$Y_mask(($R)$a, ($R)$b, $P)", .macro = "$w_$s", INTRINSIC},
    {OP(ANY), ON_MASKS, "!_kortestz_mask$K_u8($a, $a)", .macro = "any_$s", INTRINSIC,
     .when = fills_a_mask_register},
    {OP(ANY), ON_MASKS, "($a & $l) != 0", .macro = "any_$s"},
    {OP(SELECT), ON_MASKS, "($T)(($a & $b) | (~$a & $c))", .macro = "select_$t", .when = c_has_vector_a},
    {OP(SELECT), ON_NUMBERS, "($T)$W_mask_blend_$X($a, ($R)$c, ($R)$b)", .macro = "select_$t", INTRINSIC,
     .when = c_has_vector_a},
    {OP(CONVERT), ON_MASKS, .compose = convert_mask, .macro = "$s_to_$t", INTRINSIC},
    {OP(CONVERT), ON_INTEGERS, .compose = convert_integers, .macro = "$s_to_$t", INTRINSIC, .when = narrows},
    {OP(BITCAST), ON_ALL, .compose = through_vectors, .macro = "$s_as_$t", INTRINSIC},
    {OP(SPLAT), ON_MASKS, "($T)-$a", .macro = "splat_$t"},
    {OP(SHUFFLE), ON_MASKS, .compose = through_vectors, .macro = "shuffle_$t", INTRINSIC},
    {OP(LOAD), ON_NUMBERS, MASKED_LOAD("$b & $l"), .macro = "load_some_of_$s", INTRINSIC, .when = has_mask},
    {OP(STORE), ON_NUMBERS, MASKED_STORE("$c & $l"), .macro = "store_some_of_$s", INTRINSIC,
     .when = has_mask},
    {OP(LOAD), ON_NUMBERS, MASKED_LOAD("$k"), .macro = "load_$n_of_$s", INTRINSIC, .when = is_partial},
    {OP(STORE), ON_NUMBERS, MASKED_STORE("$k"), .macro = "store_$n_of_$s", INTRINSIC, .when = is_partial},
    {OP(STORE), ON_NUMBERS,
     "(uintptr_t)$a & (uintptr_t)$c ? _mm512_storeu_si512($a, (__m512i)$b) : _mm512_stream_si512((__m512i "
     "*)$a, (__m512i)$b)",
     .macro = "store_or_stream_$s", INTRINSIC, .when = may_stream},
    {0},
};

#define X86_DIALECT                                                                                          \
    GNU_DIALECT, .scalars = {x86_scalars, c_gnu_scalars, c_standard_scalars}, .placeholder = placeholder

const struct c_dialect *c_x86_dialect(const struct target *target)
{
    static const struct c_dialect baseline = {X86_DIALECT, .vectors = {sse2, c_gnu_vectors}};
    static const struct c_dialect with_sse4 = {X86_DIALECT, .vectors = {sse4, sse2, c_gnu_vectors}};
    static const struct c_dialect with_avx512 = {X86_DIALECT, .vectors = {avx512, sse4, sse2, c_gnu_vectors},
                                                 .bit_masks = true};
    static const struct c_dialect with_avx2 = {X86_DIALECT, .vectors = {avx2, sse4, sse2, c_gnu_vectors}};
    if (target->mask_registers)
        return &with_avx512;
    if (target->masked_words)
        return &with_avx2;
    return target->features[0] ? &with_sse4 : &baseline;
}
