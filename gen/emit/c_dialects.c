/* Standard C99, and GNU C's vectors as any processor can have them. All of it is C++ too. */
#include "gen/emit/c_gnu.h"
#include "gen/emit/picks.h"

#include <string.h>

/* Standard C */

static bool is_on_indices(const struct c_operation *operation)
{
    return operation->on_indices;
}

/* Only a volatile keeps every compiler from fusing a product with a sum. */
#define VOLATILE_PRODUCT                                                                                     \
    {OP(MUL), ON_FLOATS, "($T a, $T b) { volatile $T product = a * b; return product; }",                    \
     .macro = "poolc_mul_$t", .function = true}

const struct c_spelling c_standard_scalars[] = {
    {OP(ADD) | OP(SUB), ON_INTEGERS, "$a $o $b", .binding = BIND_SUM, .when = is_on_indices},
    {OP(MUL), ON_INTEGERS, "$a * $b", .binding = BIND_PRODUCT, .when = is_on_indices},
    {OP(ADD) | OP(SUB) | OP(MUL) | OP(SHL), ON_INTEGERS, "($T)(($U)$a $o ($U)$b)", .macro = "$w_$t"},
    {OP(ADD) | OP(SUB), ON_FLOATS, "$a $o $b", .binding = BIND_SUM},
    VOLATILE_PRODUCT,
    {OP(DIV) | OP(REM), ON_NUMBERS, "$a $o $b", .binding = BIND_PRODUCT},
    {OP(MIN) | OP(MAX), ON_NUMBERS, "($T)($a $o $b ? $a : $b)", .macro = "$w_$t"},
    {OP_BITWISE | OP(SHR), ON_ALL, "$a $o $b", .binding = BIND_LOOSE},
    {OP(SQRT), ON(F32), "sqrtf($a)", .header = "math.h"},
    {OP(SQRT), ON(F64), "sqrt($a)", .header = "math.h"},
    {OP_COMPARISONS, ON_ALL, "$a $o $b", .binding = BIND_COMPARISON},
    {OP(ANY) | OP(SPLAT) | OP(LOAD), ON_ALL, "$a", .binding = BIND_PRIMARY},
    {OP(SELECT), ON_ALL, "($T)($a ? $b : $c)", .macro = "select_$t"},
    {OP(CONVERT) | OP(BITCAST), ON_MASKS, "($T)-$a", .macro = "$s_to_$t"},
    {OP(CONVERT), ON_NUMBERS, "($T)$a", .binding = BIND_UNARY},
    {OP(BITCAST), ON_NUMBERS, "($S a) { union { $S from; $T to; } both = {a}; return both.to; }",
     .macro = "poolc_$s_as_$t", .function = true},
    {OP(STORE), ON_NUMBERS, "$a = $b", .binding = BIND_LOOSE},
    {OP(PREFETCH), ON_ALL, "(void)$a", .binding = BIND_UNARY},
    {0},
};

static const struct c_dialect standard = {.scalars = {c_standard_scalars},
                                          .unlikely = "$a",
                                          .function_head = "static inline $T",
                                          .scratch_prefix = ""};

/* GNU C */

static bool is_several_lines(const struct c_operation *operation)
{
    return operation->count > 1;
}

const struct c_spelling c_gnu_scalars[] = {
    {OP(SQRT), ON(F32), "__builtin_sqrtf($a)", .binding = BIND_PRIMARY},
    {OP(SQRT), ON(F64), "__builtin_sqrt($a)", .binding = BIND_PRIMARY},
    {OP(PREFETCH), ON_ALL,
     "__extension__({ _Pragma(\"GCC unroll 256\") for (int poolc_i = 0; poolc_i < $b; poolc_i++) "
     "__builtin_prefetch($a + "
     "poolc_i * $c); })",
     "prefetch_lines", .when = is_several_lines},
    {OP(PREFETCH), ON_ALL, "__builtin_prefetch($a)", .binding = BIND_UNARY},
    {0},
};

bool c_has_vector_a(const struct c_operation *operation)
{
    return operation->a.type.lanes > 1;
}

static bool has_scalar_result(const struct c_operation *operation)
{
    return operation->type.lanes == 1;
}

static int bytes_of(struct ir_type type)
{
    return type.lanes * ir_scalar_size(type.scalar);
}

static bool is_padded(const struct c_operation *operation)
{
    return bytes_of(c_subject(operation)) < GNU_NARROWEST_VECTOR;
}

static struct ir_type reshaped(struct ir_type type, enum ir_scalar scalar)
{
    return (struct ir_type){.scalar = scalar, .lanes = bytes_of(type) / ir_scalar_size(scalar)};
}

static const char *words_type(struct c_printer *printer, int bytes)
{
    return c_type(printer, (struct ir_type){c_integer(bytes, false), GNU_NARROWEST_VECTOR / bytes, false});
}

/* A struct through whose member `lanes` a `type` can be read and written at any address. */
static const char *unaligned(struct c_printer *printer, const char *type)
{
    const char *name = pool_printf(&printer->pool, "poolc_unaligned_%s", type);
    c_define_type(printer, name,
                  pool_printf(&printer->pool,
                              "typedef struct { %s lanes; } __attribute__((packed, may_alias)) %s;", type,
                              name));
    return name;
}

static const char *move_whole(struct c_printer *printer, const struct c_operation *operation)
{
    return pool_printf(&printer->pool,
                       operation->op == IR_LOAD ? "((const %s *)$a)->lanes" : "((%s *)$a)->lanes = $b",
                       unaligned(printer, c_type(printer, c_subject(operation))));
}

/* A padded vector moves to and from memory and scalars as one integer in its first lane. */
static const char *move_padded(struct c_printer *printer, const struct c_operation *operation)
{
    int bytes = bytes_of(c_subject(operation));
    const char *word = unaligned(printer, c_scalar_type(c_integer(bytes, false)));
    if (operation->op == IR_LOAD)
        return pool_printf(&printer->pool, "($T)(%s){((const %s *)$a)->lanes}", words_type(printer, bytes),
                           word);
    return pool_printf(&printer->pool, "((%s *)$a)->lanes = ((%s)$b)[0]", word, words_type(printer, bytes));
}

static const char *bitcast_scalar(struct c_printer *printer, const struct c_operation *operation)
{
    struct ir_type from = operation->a.type;
    struct ir_type scalar = from.lanes == 1 ? from : operation->type;
    if (scalar.lanes > 1)
        return NULL;
    scalar.lanes = GNU_NARROWEST_VECTOR / ir_scalar_size(scalar.scalar);
    return pool_printf(&printer->pool, from.lanes == 1 ? "($T)(%s){($S)$a}" : "((%s)$a)[0]",
                       c_type(printer, scalar));
}

static const char *any_word(struct c_printer *printer, const struct c_operation *operation)
{
    int bytes = bytes_of(operation->a.type);
    const char *words = words_type(printer, bytes < 8 ? bytes : 8);
    if (bytes <= 8)
        return pool_printf(&printer->pool, "((%s)$a)[0] != 0", words);
    return pool_printf(&printer->pool, "(((%s)$a)[0] | ((%s)$a)[1]) != 0", words, words);
}

static const char *one_lane(struct c_printer *printer, const struct c_operation *operation)
{
    int lanes = operation->a.type.lanes;
    int pick = operation->picks[0] < 0 ? 0 : operation->picks[0];
    return pool_printf(&printer->pool, "%s[%d]%s", pick < lanes || !operation->b.text ? "$a" : "$b",
                       pick % lanes, operation->type.mask ? " != 0" : "");
}

static const char *shuffle(struct c_printer *printer, const struct c_operation *operation)
{
    int size = ir_scalar_size(operation->type.scalar);
    int lanes = operation->a.type.lanes;
    int padding = c_padded_bytes(printer, operation->a.type) / size - lanes;
    int count = c_padded_bytes(printer, operation->type) / size;
    int picks[IR_MAX_LANES] = {0};
    for (int i = 0; i < count; i++) {
        int pick = i < operation->type.lanes ? operation->picks[i] : -1;
        picks[i] = pick < lanes ? pick : pick + padding;
    }
    settle_picks(picks, count, lanes + padding);

    struct text text = {0};
    text_printf(&text, "__builtin_shufflevector($a, %s", operation->b.text ? "$b" : "$a");
    for (int i = 0; i < count; i++)
        text_printf(&text, ", %d", picks[i]);
    text_printf(&text, ")");
    return pool_take(&printer->pool, &text);
}

/* GCC converts vectors lane by lane unless their sizes are equal, so the next four do without. */

bool c_is_direct_conversion(const struct c_operation *operation)
{
    enum ir_scalar from = operation->a.type.scalar;
    enum ir_scalar to = operation->type.scalar;
    return ir_is_float(from) == ir_is_float(to) || ir_scalar_size(ir_is_float(from) ? to : from) >= 4;
}

static const char *convert_through_i32(struct c_printer *printer, const struct c_operation *operation)
{
    if (c_is_direct_conversion(operation))
        return NULL;
    struct ir_type between = {.scalar = IR_I32, .lanes = operation->type.lanes};
    return c_unary(printer, IR_CONVERT, operation->type, c_unary(printer, IR_CONVERT, between, operation->a))
        .text;
}

/* Doubles each lane, and shifts one copy out. */
static struct c_value widen_once(struct c_printer *printer, struct c_value a)
{
    int picks[IR_MAX_LANES] = {0};
    for (int i = 0; i < 2 * a.type.lanes; i++)
        picks[i] = i / 2;
    int size = ir_scalar_size(a.type.scalar);
    struct c_operation doubling = {
        .op = IR_SHUFFLE, .type = {a.type.scalar, 2 * a.type.lanes, false}, .a = a, .picks = picks};
    struct c_operation shift = {.op = IR_SHR};
    shift.type = reshaped(doubling.type, c_integer(2 * size, ir_is_signed(a.type.scalar)));
    shift.a = c_unary(printer, IR_BITCAST, shift.type, c_spell(printer, &doubling));
    shift.b.text = pool_printf(&printer->pool, "%d", 8 * size);
    return c_spell(printer, &shift);
}

/* Keeps the low half of each lane. */
static struct c_value narrow_once(struct c_printer *printer, struct c_value a)
{
    int picks[IR_MAX_LANES] = {0};
    for (int i = 0; i < a.type.lanes; i++)
        picks[i] = 2 * i;
    enum ir_scalar half = c_integer(ir_scalar_size(a.type.scalar) / 2, false);
    struct c_operation evens = {.op = IR_SHUFFLE, .type = {half, a.type.lanes, false}, .picks = picks};
    evens.a = c_unary(printer, IR_BITCAST, reshaped(a.type, half), a);
    return c_spell(printer, &evens);
}

static const char *convert(struct c_printer *printer, const struct c_operation *operation)
{
    int size = ir_scalar_size(operation->type.scalar);
    struct c_value value = operation->a;
    if (ir_is_float(value.type.scalar) || ir_is_float(operation->type.scalar))
        return ir_scalar_size(value.type.scalar) == size ? "__builtin_convertvector($a, $T)"
                                                         : pool_printf(&printer->pool, "($T){$[(%s)$a[$i]$]}",
                                                                       c_scalar_type(operation->type.scalar));
    value.type.mask = false;
    while (ir_scalar_size(value.type.scalar) < size)
        value = widen_once(printer, value);
    while (ir_scalar_size(value.type.scalar) > size)
        value = narrow_once(printer, value);
    return c_unary(printer, IR_BITCAST, operation->type, value).text;
}

const struct c_spelling c_gnu_vectors[] = {
    {OP(ADD) | OP(SUB) | OP(MUL), ON_SIGNED, "($T)(($U)$a $o ($U)$b)", .macro = "$w_$t"},
    {OP(SHL), ON_SIGNED, "($T)(($U)$a << $b)", .macro = "shl_$t"},
    {OP(ADD) | OP(SUB), ON_NUMBERS, "$a $o $b", .binding = BIND_SUM},
    {OP(MUL) | OP(DIV), ON_NUMBERS, "$a $o $b", .binding = BIND_PRODUCT},
    {OP(MIN) | OP(MAX), ON_NUMBERS, "($T)((($I)$a & ($a $o $b)) | (($I)$b & ~($a $o $b)))", .macro = "$w_$t"},
    {OP_BITWISE | OP(SHL) | OP(SHR), ON_ALL, "$a $o $b", .binding = BIND_LOOSE},
    {OP(SQRT), ON(F32), "($T){$[__builtin_sqrtf($a[$i])$]}", .macro = "sqrt_$t"},
    {OP(SQRT), ON(F64), "($T){$[__builtin_sqrt($a[$i])$]}", .macro = "sqrt_$t"},
    {OP_COMPARISONS, ON_ALL, "($T)($a $o $b)", .macro = "$w_$s"},
    {OP(ANY), ON_MASKS, .compose = any_word, .macro = "any_$s"},
    {OP(SELECT), ON_ALL, "($T)((($I)$b & $a) | (($I)$c & ~$a))", .macro = "select_$t",
     .when = c_has_vector_a},
    {OP(SELECT), ON_ALL, "$a ? $b : $c", .binding = BIND_LOOSE},
    {OP(CONVERT), ON_NUMBERS, .compose = convert_through_i32, .macro = "$s_to_$t"},
    {OP(CONVERT), ON_ALL, .compose = convert, .macro = "$s_to_$t"},
    {OP(BITCAST), ON_ALL, .compose = bitcast_scalar, .macro = "$s_as_$t"},
    {OP(BITCAST), ON_ALL, "($T)$a", .binding = BIND_UNARY},
    {OP(SPLAT), ON_MASKS, "($T){$[($E)-$a$]}", .macro = "splat_$t"},
    {OP(SPLAT), ON_NUMBERS, "($T){$[($E)$a$]}", .macro = "splat_$t"},
    {OP(SHUFFLE), ON_ALL, .compose = one_lane, .macro = "lane_of_$s", .when = has_scalar_result},
    {OP(SHUFFLE), ON_ALL, .compose = shuffle, .macro = "shuffle_$t"},
    {OP(LOAD), ON_NUMBERS, .compose = move_padded, .macro = "load_$s", .when = is_padded},
    {OP(STORE), ON_NUMBERS, .compose = move_padded, .macro = "store_$s", .when = is_padded},
    {OP(LOAD), ON_NUMBERS, .compose = move_whole, .macro = "load_$s"},
    {OP(STORE), ON_NUMBERS, .compose = move_whole, .macro = "store_$s"},
    {0},
};

/* NEON: what GCC does not find in the general forms */

static const char *neon_placeholder(struct c_printer *printer, const struct c_operation *operation,
                                    char letter)
{
    enum ir_scalar scalar = c_subject(operation).scalar;
    int bits = 8 * ir_scalar_size(scalar);
    const char *kind = ir_is_signed(scalar) ? "sint" : "uint";
    if (letter == 'X') /* an intrinsic's suffix */
        return pool_printf(&printer->pool, "%c%d", ir_is_float(scalar) ? 'f' : kind[0], bits);
    return pool_printf(&printer->pool, "%s%dx%d_t", kind + ir_is_signed(scalar), bits, 128 / bits);
}

static bool is_to_f16(const struct c_operation *operation)
{
    return operation->type.scalar == IR_F16;
}

#define NEON .header = "arm_neon.h"

static const struct c_spelling neon_scalars[] = {
    GNU_ROUNDED_PRODUCT("w"),
    {OP(MAXIMUM) | OP(MINIMUM), ON_FLOATS, "vgetq_lane_$X(v$wq_$X(vdupq_n_$X($a), vdupq_n_$X($b)), 0)",
     .macro = "$wimum_$t", NEON},
    {OP(CONVERT), ON(F16), "($S a) { union { $S bits; __fp16 half; } both = {a}; return both.half; }",
     .macro = "poolc_$s_to_$t", .function = true},
    {OP(CONVERT), ON(F32), "($S a) { union { __fp16 half; $T bits; } both = {(__fp16)a}; return both.bits; }",
     .macro = "poolc_$s_to_$t", .function = true, .when = is_to_f16},
    {0},
};

static const struct c_spelling neon_vectors[] = {
    GNU_ROUNDED_PRODUCT("w"),
    {OP(MIN) | OP(MAX), ON_INTEGERS & ~(ON(I64) | ON(U64)), "($T)v$wq_$X(($R)$a, ($R)$b)", .macro = "$w_$t",
     NEON},
    {OP(MAXIMUM) | OP(MINIMUM), ON_FLOATS, "v$wq_$X($a, $b)", .macro = "$wimum_$t", NEON},
    {OP(SQRT), ON_FLOATS, "vsqrtq_$X($a)", .macro = "sqrt_$t", NEON},
    {OP(CONVERT), ON(F16), "vcvt_f32_f16(vget_low_f16((float16x8_t)$a))", .macro = "$s_to_$t", NEON},
    {OP(CONVERT), ON(F32), "($T)vcombine_f16(vcvt_f16_f32($a), vcreate_f16(0))", .macro = "$s_to_$t", NEON,
     .when = is_to_f16},
    {0},
};

static const struct c_dialect neon = {
    GNU_DIALECT,
    .scalars = {neon_scalars, c_gnu_scalars, c_standard_scalars},
    .vectors = {neon_vectors, c_gnu_vectors},
    .placeholder = neon_placeholder,
};

/* WebAssembly has no fused multiply-add to guard against. */

static const struct c_spelling unfused_scalars[] = {
    {OP(MUL), ON_FLOATS, "$a * $b", .binding = BIND_PRODUCT},
    {0},
};

static const struct c_dialect webassembly = {
    GNU_DIALECT,
    .scalars = {unfused_scalars, c_gnu_scalars, c_standard_scalars},
    .vectors = {c_gnu_vectors},
};

/* Any other processor, whose registers have no known name */

static const struct c_spelling guarded_vectors[] = {VOLATILE_PRODUCT, {0}};

static const struct c_dialect generic = {
    GNU_DIALECT,
    .scalars = {c_gnu_scalars, c_standard_scalars},
    .vectors = {guarded_vectors, c_gnu_vectors},
};

const struct c_dialect *c_dialect_for(const struct target *target)
{
    if (target->vector_bytes == 0)
        return &standard;
    if (target->architecture == ARCH_X86_64)
        return c_x86_dialect(target);
    if (target->architecture == ARCH_AARCH64)
        return &neon;
    return target->architecture == ARCH_WASM32 ? &webassembly : &generic;
}
