/* CUDA C++. A vector is a struct of 32-bit words, as it lies in a thread's registers, and each operation on
 * vectors is a small function that works word by word where it can and lane by lane elsewhere. */
#include "gen/emit/c_printer.h"

#include <string.h>

enum { WORD = 4, MOST_WORDS = IR_MAX_LANES * 8 / WORD };

#define FORMAT(...) pool_printf(&printer->pool, __VA_ARGS__)

static int lane_bytes(struct ir_type type)
{
    return ir_scalar_size(type.scalar);
}

static int words_in(struct ir_type type)
{
    return (type.lanes * lane_bytes(type) + WORD - 1) / WORD;
}

static struct ir_type lane_type(struct ir_type type)
{
    type.lanes = 1;
    return type;
}

static const char *listed(struct c_printer *printer, const char *const *items, int count,
                          const char *separator)
{
    struct text list = {0};
    for (int i = 0; i < count; i++)
        text_printf(&list, "%s%s", i ? separator : "", items[i]);
    return pool_take(&printer->pool, &list);
}

/* Between values, their lanes and their words */

static const char *word_of(struct c_printer *printer, struct c_value value, int word)
{
    enum ir_scalar scalar = value.type.scalar;
    if (value.type.lanes > 1)
        return FORMAT("%s.w[%d]", value.text, word);
    if (scalar == IR_F32)
        return FORMAT("__float_as_uint(%s)", value.text);
    if (lane_bytes(value.type) == 8)
        return FORMAT(scalar == IR_F64 ? "(uint32_t)(__double_as_longlong(%s)%s)" : "(uint32_t)(%s%s)",
                      value.text, word ? " >> 32" : "");
    return FORMAT("(uint32_t)%s%s", scalar == IR_I8 ? "(uint8_t)" : (scalar == IR_I16 ? "(uint16_t)" : ""),
                  value.text);
}

static const char *lane_in_words(struct c_printer *printer, enum ir_scalar scalar, const char *const *words,
                                 int lane)
{
    int bytes = ir_scalar_size(scalar);
    const char *const *word = &words[lane * bytes / WORD];
    int shift = 8 * (lane * bytes % WORD);
    if (scalar == IR_F32)
        return FORMAT("__uint_as_float(%s)", *word);
    if (bytes == 8)
        return FORMAT(scalar == IR_F64 ? "__longlong_as_double(%s%s << 32 | %s)"
                                       : "(int64_t)(%s%s << 32 | %s)",
                      "(uint64_t)", word[1], word[0]);
    return shift ? FORMAT("(%s)(%s >> %d)", c_scalar_type(scalar), *word, shift)
                 : FORMAT("(%s)(%s)", c_scalar_type(scalar), *word);
}

/* A scalar is its own every lane. */
static struct c_value lane_of(struct c_printer *printer, struct c_value value, int lane)
{
    if (!value.text || value.type.lanes == 1)
        return value;
    const char *words[MOST_WORDS] = {0};
    int first = lane * lane_bytes(value.type) / WORD;
    words[first] = word_of(printer, value, first);
    words[first + 1] = word_of(printer, value, first + 1);
    const char *text = lane_in_words(printer, value.type.scalar, words, lane);
    if (value.type.scalar == IR_U64)
        text = FORMAT("(uint64_t)%s", text);
    return (struct c_value){value.type.mask ? FORMAT("(%s != 0)", text) : text, BIND_UNARY,
                            lane_type(value.type)};
}

static const char *from_words(struct c_printer *printer, struct ir_type type, const char *const *words)
{
    if (type.lanes > 1)
        return FORMAT("{{%s}}", listed(printer, words, words_in(type), ", "));
    return FORMAT("%s%s", lane_in_words(printer, type.scalar, words, 0), type.mask ? " != 0" : "");
}

/* Joins parts of `bytes` each, with the first in the low bits. */
static const char *packed(struct c_printer *printer, const char *const *parts, int count, int bytes)
{
    const char *shifted[WORD] = {0};
    for (int i = 0; i < count; i++)
        shifted[i] = i ? FORMAT("%s << %d", parts[i], 8 * bytes * i) : parts[i];
    return listed(printer, shifted, count, " | ");
}

/* The name of a function that makes a vector of its lanes. */
static const char *maker(struct c_printer *printer, struct ir_type type)
{
    type.mask = false;
    int bytes = lane_bytes(type);
    const char *parameters[IR_MAX_LANES] = {0}, *parts[MOST_WORDS] = {0}, *words[MOST_WORDS] = {0};
    int count = 0;
    for (int lane = 0; lane < type.lanes; lane++) {
        struct c_value value = {FORMAT("e%d", lane), BIND_PRIMARY, lane_type(type)};
        parameters[lane] = FORMAT("%s %s", c_scalar_type(type.scalar), value.text);
        for (int word = 0; word * WORD < bytes; word++)
            parts[count++] = word_of(printer, value, word);
    }
    int per_word = bytes < WORD ? WORD / bytes : 1;
    for (int word = 0; word < words_in(type); word++)
        words[word] = packed(printer, &parts[word * per_word], count < per_word ? count : per_word, bytes);
    const char *name = c_type(printer, type);
    return c_define_function(printer, printer->dialect->function_head, FORMAT("make_%s", name),
                             FORMAT("(%s) -> %s { return %s; }",
                                    listed(printer, parameters, type.lanes, ", "), name,
                                    from_words(printer, type, words)));
}

/* Functions */

static const char *returning(struct c_printer *printer, const struct c_operation *operation,
                             const char *result)
{
    const struct c_value *operands[] = {&operation->a, &operation->b, &operation->c};
    const char *parameters[3] = {0};
    int count = 0;
    for (; count < 3 && operands[count]->text; count++)
        parameters[count] = FORMAT("%s %s", c_type(printer, operands[count]->type), operands[count]->text);
    return FORMAT("(%s) -> $T { return %s; }", listed(printer, parameters, count, ", "), result);
}

static const char *by_lane(struct c_printer *printer, const struct c_operation *operation)
{
    const char *lanes[IR_MAX_LANES] = {0};
    for (int lane = 0; lane < operation->type.lanes; lane++) {
        struct c_operation scalar = {.op = operation->op, .type = lane_type(operation->type)};
        scalar.a = lane_of(printer, operation->a, lane);
        scalar.b = lane_of(printer, operation->b, lane);
        scalar.c = lane_of(printer, operation->c, lane);
        lanes[lane] = c_spell(printer, &scalar).text;
        if (scalar.type.mask && !(scalar.op == IR_CONVERT || scalar.op == IR_BITCAST))
            lanes[lane] = FORMAT("-(%s)", lanes[lane]);
    }
    const char *list = listed(printer, lanes, operation->type.lanes, ", ");
    return returning(printer, operation, FORMAT("%s(%s)", maker(printer, operation->type), list));
}

/* What an operation does to one word of each operand. */
static const char *word_pattern(const struct c_operation *operation)
{
    static const char *const extremes[] = {[IR_I8] = "$wimum_bytes($a, $b, 0x80808080)",
                                           [IR_U8] = "$wimum_bytes($a, $b, 0)",
                                           [IR_I16] = "__v$ws2($a, $b)",
                                           [IR_U16] = "__v$wu2($a, $b)"};
    switch (operation->op) {
    case IR_ADD:
    case IR_SUB:
        return lane_bytes(operation->type) == 1 ? "__v$w4($a, $b)" : "__v$w2($a, $b)";
    case IR_MAX:
    case IR_MIN:
        return extremes[operation->type.scalar];
    case IR_MAXIMUM_F16:
        return "maximum_f16_pair($a, $b)";
    case IR_MAXIMUM_BF16:
        return "maximum_bf16_pair($a, $b)";
    case IR_MINIMUM_F16:
        return "minimum_f16_pair($a, $b)";
    case IR_MINIMUM_BF16:
        return "minimum_bf16_pair($a, $b)";
    case IR_SELECT:
        return operation->a.type.lanes == 1 ? "a ? $b : $c" : "($a & $b) | (~$a & $c)";
    case IR_EXCHANGE:
        return "__shfl_xor_sync(0xffffffff, $a, b)";
    case IR_BITCAST:
        return "$a";
    default:
        return "$a $o $b";
    }
}

static const char *by_word(struct c_printer *printer, const struct c_operation *operation)
{
    const char *words[MOST_WORDS] = {0};
    for (int word = 0; word < words_in(operation->type); word++) {
        struct c_operation part = *operation;
        struct c_value *operands[] = {&part.a, &part.b, &part.c};
        for (int i = 0; i < 3 && operands[i]->text; i++)
            operands[i]->text = word_of(printer, *operands[i], word);
        words[word] = c_expand(printer, word_pattern(operation), &part);
    }
    return returning(printer, operation, from_words(printer, operation->type, words));
}

static const char *round_pairs(struct c_printer *printer, const struct c_operation *operation)
{
    const char *words[MOST_WORDS] = {0};
    for (int word = 0; word < words_in(operation->type); word++)
        words[word] = FORMAT("round_bf16_pair(%s, %s)", lane_of(printer, operation->a, 2 * word).text,
                             lane_of(printer, operation->a, 2 * word + 1).text);
    return returning(printer, operation, from_words(printer, operation->type, words));
}

static const char *any_lane(struct c_printer *printer, const struct c_operation *operation)
{
    const char *lanes[IR_MAX_LANES] = {0};
    for (int lane = 0; lane < operation->a.type.lanes; lane++)
        lanes[lane] = lane_of(printer, operation->a, lane).text;
    return returning(printer, operation, listed(printer, lanes, operation->a.type.lanes, " | "));
}

/* Shuffles, and conversions that only move bytes */

static bool moves_bytes(const struct c_operation *conversion)
{
    enum ir_scalar from = conversion->a.type.scalar, to = conversion->type.scalar;
    return !ir_is_float(from) && !ir_is_float(to) &&
           (!ir_is_signed(from) || ir_scalar_size(to) <= ir_scalar_size(from));
}

/* Where a byte of the result comes from, counting the words of a, those of b, and a word of zeros. */
static int source_byte(const struct c_operation *shuffle, int byte)
{
    int lane = byte / lane_bytes(shuffle->type), part = byte % lane_bytes(shuffle->type);
    int bytes = lane_bytes(shuffle->a.type), lanes = shuffle->a.type.lanes;
    int operand_bytes = words_in(shuffle->a.type) * WORD;
    if (lane >= shuffle->type.lanes)
        return -1;
    if (part >= bytes)
        return 2 * operand_bytes;
    int pick = shuffle->picks ? shuffle->picks[lane] : lane;
    return pick < 0 ? -1 : pick / lanes * operand_bytes + pick % lanes * bytes + part;
}

static const char *source_word(struct c_printer *printer, const struct c_operation *shuffle, int word)
{
    int words = words_in(shuffle->a.type);
    return word == 2 * words ? "0" : word_of(printer, word < words ? shuffle->a : shuffle->b, word % words);
}

/* Begins with the word that the first byte comes from, and brings in one more word with each permute. */
static const char *gather_word(struct c_printer *printer, const struct c_operation *shuffle, int word)
{
    enum { IN_PLACE = 0x3210 };
    int sources[WORD];
    for (int byte = 0; byte < WORD; byte++)
        sources[byte] = source_byte(shuffle, word * WORD + byte);
    const char *text = NULL;
    int selector = IN_PLACE;
    for (int next = 0; next < WORD; next++) {
        if (sources[next] < 0)
            continue;
        int from = sources[next] / WORD;
        for (int byte = next; byte < WORD; byte++) {
            if (sources[byte] < 0 || sources[byte] / WORD != from)
                continue;
            selector = (selector & ~(0xf << 4 * byte)) | (sources[byte] % WORD + (text ? WORD : 0))
                                                             << 4 * byte;
            sources[byte] = -1;
        }
        if (!text) {
            text = source_word(printer, shuffle, from);
            continue;
        }
        text = FORMAT("__byte_perm(%s, %s, 0x%04x)", text, source_word(printer, shuffle, from), selector);
        selector = IN_PLACE;
    }
    if (!text || strcmp(text, "0") == 0)
        return "0";
    return selector == IN_PLACE ? text : FORMAT("__byte_perm(%s, 0, 0x%04x)", text, selector);
}

static const char *shuffle_words(struct c_printer *printer, const struct c_operation *operation)
{
    const char *words[MOST_WORDS] = {0};
    for (int word = 0; word < words_in(operation->type); word++)
        words[word] = gather_word(printer, operation, word);
    return returning(printer, operation, from_words(printer, operation->type, words));
}

/* Memory */

/* The widest access that the address allows and that moves no more than is left. */
static int piece_bytes(const struct c_operation *access, int done)
{
    int size = lane_bytes(c_subject(access));
    int bytes = access->alignment * size;
    while (bytes > access->count * size - done)
        bytes /= 2;
    return bytes;
}

/* CUDA's own vector types, whose alignment tells the compiler to use one instruction. */
static const char *piece_type(int bytes)
{
    static const char *const types[] = {
        [1] = "uchar1", [2] = "ushort1", [4] = "uint1", [8] = "uint2", [16] = "uint4"};
    return types[bytes];
}

static const char *load_pieces(struct c_printer *printer, const struct c_operation *operation)
{
    int size = lane_bytes(operation->type);
    struct text body = {0};
    const char *words[MOST_WORDS] = {0};
    for (int word = 0; word < words_in(operation->type); word++)
        words[word] = "0";
    for (int done = 0, bytes = 0; done < operation->count * size; done += bytes) {
        bytes = piece_bytes(operation, done);
        const char *type = piece_type(bytes);
        text_printf(&body, " const %s p%d = *(const %s *)(a + %d);", type, done, type, done / size);
        for (int part = 0; part * WORD < bytes; part++) {
            const char **word = &words[done / WORD + part];
            *word = done % WORD ? FORMAT("%s | (uint32_t)p%d.x << %d", *word, done, 8 * (done % WORD))
                                : FORMAT("%sp%d.%c", bytes < WORD ? "(uint32_t)" : "", done, "xyzw"[part]);
        }
    }
    return FORMAT("(const $E *a) -> $T {%s return %s; }", pool_take(&printer->pool, &body),
                  from_words(printer, operation->type, words));
}

static const char *store_pieces(struct c_printer *printer, const struct c_operation *operation)
{
    int size = lane_bytes(operation->b.type);
    struct text body = {0};
    for (int done = 0, bytes = 0; done < operation->count * size; done += bytes) {
        bytes = piece_bytes(operation, done);
        const char *parts[WORD] = {0};
        int count = 0;
        for (; count * WORD < bytes; count++)
            parts[count] = word_of(printer, operation->b, done / WORD + count);
        if (done % WORD)
            parts[0] = FORMAT("%s >> %d", parts[0], 8 * (done % WORD));
        const char *type = piece_type(bytes);
        text_printf(&body, " *(%s *)(a + %d) = make_%s(%s);", type, done / size, type,
                    listed(printer, parts, count, ", "));
    }
    return FORMAT("($E *a, $S b) -> void {%s }", pool_take(&printer->pool, &body));
}

/* The tables */

static const char *placeholder(struct c_printer *printer, const struct c_operation *operation, char letter)
{
    if (letter == 'M')
        return maker(printer, operation->type);
    if (letter == 'A') /* the bytes of the first piece */
        return FORMAT("%d", piece_bytes(operation, 0));
    return FORMAT("%d", words_in(operation->type)); /* W */
}

static bool is_to_f16(const struct c_operation *operation)
{
    return operation->type.scalar == IR_F16;
}

static bool selects_words(const struct c_operation *operation)
{
    return operation->a.type.lanes == 1 || lane_bytes(operation->type) < WORD;
}

#define FUNCTION(name, how) .macro = (name), .function = true, .compose = (how)

enum { ON_NARROW = ON(I8) | ON(U8) | ON(I16) | ON(U16) };

static const struct c_spelling scalars_and_vectors[] = {
    {OP(MAXIMUM_F16), ON_NUMBERS, FUNCTION("maximum_f16_of_$t", by_word)},
    {OP(MAXIMUM_BF16), ON_NUMBERS, FUNCTION("maximum_bf16_of_$t", by_word)},
    {OP(MINIMUM_F16), ON_NUMBERS, FUNCTION("minimum_f16_of_$t", by_word)},
    {OP(MINIMUM_BF16), ON_NUMBERS, FUNCTION("minimum_bf16_of_$t", by_word)},
    {OP(ROUND_BF16), ON_NUMBERS, FUNCTION("round_to_bf16_$t", round_pairs)},
    {OP(EXCHANGE), ON_NUMBERS, FUNCTION("exchange_$t", by_word)},
    {OP(BITCAST), ON_NUMBERS, FUNCTION("$s_as_$t", by_word)},
    {0},
};

/* The intrinsics round once and are never fused, whatever the compiler's flags. */
static const struct c_spelling scalars[] = {
    {OP(MUL) | OP(DIV), ON(F32), "__f$w_rn($a, $b)", .binding = BIND_PRIMARY},
    {OP(MUL) | OP(DIV), ON(F64), "__d$w_rn($a, $b)", .binding = BIND_PRIMARY},
    {OP(SQRT), ON(F32), "__fsqrt_rn($a)", .binding = BIND_PRIMARY},
    {OP(SQRT), ON(F64), "__dsqrt_rn($a)", .binding = BIND_PRIMARY},
    {OP(DIV) | OP(REM), ON_INTEGERS, "($T)(($U)$a $o ($U)$b)", .macro = "$w_$t"}, /* shorter than signed */
    {OP(CONVERT), ON(F16), "widen_f16($a)", .binding = BIND_PRIMARY},
    {OP(CONVERT), ON(F32), "round_f16($a)", .binding = BIND_PRIMARY, .when = is_to_f16},
    {OP(MAXIMUM) | OP(MINIMUM), ON_FLOATS, "$wimum_$t($a, $b)", .binding = BIND_PRIMARY},
    {OP(THREAD), ON_INTEGERS, "($T)threadIdx.x", .binding = BIND_UNARY},
    {OP(BARRIER), ON_ALL, "__syncthreads()", .binding = BIND_PRIMARY},
    {0},
};

static const struct c_spelling vectors[] = {
    {OP(ADD) | OP(SUB) | OP(MIN) | OP(MAX), ON_NARROW, FUNCTION("$w_$t", by_word)},
    {OP_BITWISE, ON_ALL, FUNCTION("$w_$t", by_word)},
    {OP(ADD) | OP(SUB) | OP(MUL) | OP(DIV) | OP(MIN) | OP(MAX) | OP(SHL) | OP(SHR) | OP_COMPARISONS, ON_ALL,
     FUNCTION("$w_$s", by_lane)},
    {OP(MAXIMUM) | OP(MINIMUM), ON_FLOATS, FUNCTION("$wimum_$t", by_lane)},
    {OP(SQRT), ON_FLOATS, FUNCTION("sqrt_$t", by_lane)},
    {OP(ANY), ON_MASKS, FUNCTION("any_$s", any_lane)},
    {OP(SELECT), ON_ALL, FUNCTION("select_$t", by_word), .when = selects_words},
    {OP(SELECT), ON_NUMBERS, FUNCTION("select_$t", by_lane)},
    {OP(SELECT), ON_MASKS, FUNCTION("select_$t", by_word)},
    {OP(CONVERT), ON_INTEGERS, FUNCTION("$s_to_$t", shuffle_words), .when = moves_bytes},
    {OP(CONVERT), ON_ALL, FUNCTION("$s_to_$t", by_lane)},
    {OP(BITCAST), ON_MASKS, FUNCTION("$s_as_$t", by_word)},
    {OP(SPLAT), ON_ALL, FUNCTION("splat_$t", by_lane)},
    {OP(SHUFFLE), ON_ALL, FUNCTION("shuffle_$t", shuffle_words)},
    {OP(LOAD), ON_NUMBERS, FUNCTION("load$A_$s", load_pieces)},
    {OP(STORE), ON_NUMBERS, FUNCTION("store$A_$s", store_pieces)},
    {0},
};

const struct c_dialect c_cuda_dialect = {
    .scalars = {scalars_and_vectors, scalars, c_standard_scalars},
    .vectors = {scalars_and_vectors, vectors},
    .placeholder = placeholder,
    .vector_definition = "struct $s { uint32_t w[$W]; };",
    .vector_literal = "$M($a)",
    .unlikely = "$a",
    .function_head = "POOLC_INLINE auto",
};
