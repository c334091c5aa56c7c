/* Writes one operation, type or constant as a dialect spells it. */
#include "gen/emit/c_printer.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const scalar_types[] = {
    [IR_I8] = "int8_t",    [IR_U8] = "uint8_t",   [IR_I16] = "int16_t", [IR_U16] = "uint16_t",
    [IR_I32] = "int32_t",  [IR_U32] = "uint32_t", [IR_I64] = "int64_t", [IR_U64] = "uint64_t",
    [IR_F16] = "uint16_t", [IR_F32] = "float",    [IR_F64] = "double",
};

static const struct {
    const char *word, *symbol;
} operators[] = {
    [IR_ADD] = {"add", "+"}, [IR_SUB] = {"sub", "-"},      [IR_MUL] = {"mul", "*"},
    [IR_DIV] = {"div", "/"}, [IR_REM] = {"rem", "%"},      [IR_MIN] = {"min", "<"},
    [IR_MAX] = {"max", ">"}, [IR_AND] = {"and", "&"},      [IR_OR] = {"or", "|"},
    [IR_XOR] = {"xor", "^"}, [IR_SHL] = {"shl", "<<"},     [IR_SHR] = {"shr", ">>"},
    [IR_LT] = {"lt", "<"},   [IR_LE] = {"le", "<="},       [IR_EQ] = {"eq", "=="},
    [IR_NE] = {"ne", "!="},  [IR_MAXIMUM] = {"max", NULL}, [IR_MINIMUM] = {"min", NULL},
};

/* Types */

const char *c_scalar_type(enum ir_scalar scalar)
{
    return scalar_types[scalar];
}

enum ir_scalar c_integer(int bytes, bool is_signed)
{
    static const enum ir_scalar integers[][2] = {
        [1] = {IR_U8, IR_I8}, [2] = {IR_U16, IR_I16}, [4] = {IR_U32, IR_I32}, [8] = {IR_U64, IR_I64}};
    return integers[bytes][is_signed];
}

int c_padded_bytes(const struct c_printer *printer, struct ir_type type)
{
    int bytes = type.lanes * ir_scalar_size(type.scalar);
    int narrowest = type.lanes > 1 ? printer->dialect->narrowest_vector : 0;
    return bytes < narrowest ? narrowest : bytes;
}

static const char *short_name(struct c_printer *printer, struct ir_type type)
{
    if (type.lanes == 1)
        return type.mask ? "bool" : ir_scalar_name(type.scalar);
    if (type.mask)
        return pool_printf(&printer->pool, "m%dx%d", 8 * ir_scalar_size(type.scalar), type.lanes);
    return pool_printf(&printer->pool, "%sx%d", ir_scalar_name(type.scalar), type.lanes);
}

const char *c_type(struct c_printer *printer, struct ir_type type)
{
    if (type.lanes == 1)
        return type.mask ? "int" : scalar_types[type.scalar];
    if (type.mask && printer->dialect->bit_masks)
        return scalar_types[c_integer((type.lanes + 7) / 8, false)];
    type.mask = false;
    const char *name = short_name(printer, type);
    struct c_operation of_type = {.op = IR_CONSTANT, .type = type};
    if (!c_is_defined(printer, name))
        c_define_type(printer, name, c_expand(printer, printer->dialect->vector_definition, &of_type));
    return name;
}

/* Scalars narrower than int would be promoted to it, and could then overflow. */
static const char *integer_twin(struct c_printer *printer, struct ir_type type, bool is_signed)
{
    int bytes = ir_scalar_size(type.scalar);
    if (type.lanes == 1 && bytes < 4)
        bytes = 4;
    return c_type(printer, (struct ir_type){.scalar = c_integer(bytes, is_signed), .lanes = type.lanes});
}

/* Patterns */

struct ir_type c_subject(const struct c_operation *operation)
{
    uint64_t op = UINT64_C(1) << operation->op;
    if (op & (OP_COMPARISONS | OP(ANY) | OP(CONVERT) | OP(BITCAST) | OP(SHUFFLE)))
        return operation->a.type;
    return op & OP(STORE) ? operation->b.type : operation->type;
}

static const char *placeholder(struct c_printer *printer, const struct c_operation *operation, char letter)
{
    struct ir_type subject = c_subject(operation);
    switch (letter) {
    case 'a':
        return operation->a.text;
    case 'b':
        return operation->b.text;
    case 'c':
        return operation->c.text;
    case 'o':
        return operators[operation->op].symbol;
    case 'w':
        return operators[operation->op].word;
    case 'n':
        return pool_printf(&printer->pool, "%d", operation->count);
    case 'T':
        return c_type(printer, operation->type);
    case 'S':
        return c_type(printer, subject);
    case 't':
        return short_name(printer, operation->type);
    case 's':
        return short_name(printer, subject);
    case 'E':
        return scalar_types[subject.scalar];
    case 'I':
    case 'U':
        return integer_twin(printer, subject, letter == 'I');
    case 'B':
        return pool_printf(&printer->pool, "%d", c_padded_bytes(printer, subject));
    default:
        return printer->dialect->placeholder(printer, operation, letter);
    }
}

const char *c_expand(struct c_printer *printer, const char *pattern, const struct c_operation *operation)
{
    struct text text = {0};
    const char *repeat = pattern;
    int lane = 0;
    for (const char *at = NULL; (at = strchr(pattern, '$'));) {
        text_append(&text, pattern, at - pattern);
        pattern = at + 2;
        if (at[1] == '[') {
            repeat = pattern;
            lane = 0;
        } else if (at[1] == 'i') {
            text_printf(&text, "%d", lane);
        } else if (at[1] != ']') {
            text_printf(&text, "%s", placeholder(printer, operation, at[1]));
        } else if (++lane < operation->type.lanes) {
            text_printf(&text, ", ");
            pattern = repeat;
        }
    }
    text_printf(&text, "%s", pattern);
    return pool_take(&printer->pool, &text);
}

/* Operations */

static const char *instantiate(struct c_printer *printer, const struct c_spelling *row,
                               const struct c_operation *operation)
{
    const char *pattern = row->compose ? row->compose(printer, operation) : row->pattern;
    if (pattern && row->header)
        c_include(printer, row->header);
    return pattern ? c_expand(printer, pattern, operation) : NULL;
}

static void parenthesise(struct c_printer *printer, struct c_value *operand, enum c_binding loosest)
{
    if (operand->text && operand->binding > loosest) {
        operand->text = pool_printf(&printer->pool, "(%s)", operand->text);
        operand->binding = BIND_PRIMARY;
    }
}

static const char *spell_in_place(struct c_printer *printer, const struct c_spelling *row,
                                  struct c_operation operation)
{
    /* Compilers warn of most operators under a loose one, even where precedence is on their side. */
    static const enum c_binding loosest[][2] = {
        [BIND_PRIMARY] = {BIND_PRIMARY, BIND_PRIMARY}, [BIND_UNARY] = {BIND_UNARY, BIND_UNARY},
        [BIND_PRODUCT] = {BIND_PRODUCT, BIND_UNARY},   [BIND_SUM] = {BIND_SUM, BIND_PRODUCT},
        [BIND_COMPARISON] = {BIND_SUM, BIND_SUM},      [BIND_LOOSE] = {BIND_UNARY, BIND_UNARY},
    };
    parenthesise(printer, &operation.a, loosest[row->binding][0]);
    parenthesise(printer, &operation.b, operation.op == IR_STORE ? BIND_LOOSE : loosest[row->binding][1]);
    parenthesise(printer, &operation.c, loosest[row->binding][1]);
    return instantiate(printer, row, &operation);
}

static const char *operand_list(struct c_printer *printer, const struct c_operation *operation)
{
    if (!operation->a.text)
        return "()";
    const char *pattern = operation->b.text ? "($a, $b)" : "($a)";
    return c_expand(printer, operation->c.text ? "($a, $b, $c)" : pattern, operation);
}

static struct c_operation with_operands(struct c_operation operation, const char *a, const char *b,
                                        const char *c)
{
    operation.a = (struct c_value){operation.a.text ? a : NULL, BIND_PRIMARY, operation.a.type};
    operation.b = (struct c_value){operation.b.text ? b : NULL, BIND_PRIMARY, operation.b.type};
    operation.c = (struct c_value){operation.c.text ? c : NULL, BIND_PRIMARY, operation.c.type};
    return operation;
}

static const char *spell_as_macro(struct c_printer *printer, const struct c_spelling *row,
                                  const struct c_operation *operation)
{
    struct c_operation parameters = with_operands(*operation, "a", "b", "c");
    struct c_operation general = with_operands(*operation, "(a)", "(b)", "(c)");
    const char *body = instantiate(printer, row, row->function ? &parameters : &general);
    if (!body)
        return NULL;
    const char *rest = pool_printf(&printer->pool, "%s (%s)", operand_list(printer, &parameters), body);
    const char *name = c_expand(printer, row->macro, operation);
    name = row->function
               ? c_define_function(printer, c_expand(printer, printer->dialect->function_head, operation),
                                   name, body)
               : c_define_macro(printer, name, rest);
    return pool_printf(&printer->pool, "%s%s", name, operand_list(printer, operation));
}

static bool fits(const struct c_spelling *row, const struct c_operation *operation)
{
    struct ir_type subject = c_subject(operation);
    return (row->ops >> operation->op & 1) &&
           (row->subjects & (subject.mask ? ON_MASKS : 1U << subject.scalar)) &&
           (!row->when || row->when(operation));
}

struct c_value c_spell(struct c_printer *printer, const struct c_operation *operation)
{
    bool vector = operation->type.lanes > 1 || c_subject(operation).lanes > 1;
    const struct c_spelling *const *tables = vector ? printer->dialect->vectors : printer->dialect->scalars;
    for (int i = 0; i < C_MAX_TABLES && tables[i]; i++) {
        for (const struct c_spelling *row = tables[i]; row->ops; row++) {
            if (!fits(row, operation))
                continue;
            const char *text = row->macro ? spell_as_macro(printer, row, operation)
                                          : spell_in_place(printer, row, *operation);
            if (text)
                return (struct c_value){text, row->binding, operation->type};
        }
    }
    printer->pool.failed = true;
    return (struct c_value){"", BIND_PRIMARY, operation->type};
}

struct c_value c_unary(struct c_printer *printer, enum ir_op op, struct ir_type type, struct c_value a)
{
    return c_spell(printer, &(struct c_operation){.op = op, .type = type, .a = a});
}

/* Constants */

static const char *integer_text(struct c_printer *printer, enum ir_scalar scalar, int64_t value)
{
    bool wide = ir_scalar_size(scalar) >= 4;
    if (!ir_is_signed(scalar))
        return pool_printf(&printer->pool, (uint64_t)value < 1024 ? "%" PRIu64 "%s" : "0x%" PRIx64 "%s",
                           (uint64_t)value, wide ? "u" : "");
    /* The magnitude of the lowest value is not of its type. */
    if (value == (scalar == IR_I64 ? INT64_MIN : INT32_MIN))
        return pool_printf(&printer->pool, "(%" PRId64 " - 1)", value + 1);
    return pool_printf(&printer->pool, "%" PRId64, value);
}

/* The fewest digits that read back as `value`, whatever locale the host program has set. */
static const char *finite_text(struct c_printer *printer, enum ir_scalar scalar, double value)
{
    enum { USUAL_DIGITS = 6, MOST_DIGITS = 17 };
    locale_t neutral = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t before = uselocale(neutral);
    char text[32];
    for (int digits = USUAL_DIGITS; digits <= MOST_DIGITS; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((scalar == IR_F32 ? strtof(text, NULL) : strtod(text, NULL)) == value)
            break;
    }
    uselocale(before);
    freelocale(neutral);
    return pool_printf(&printer->pool, "%s%s%s", text, strpbrk(text, ".e") ? "" : ".0",
                       scalar == IR_F32 ? "f" : "");
}

/* Made of bits, because <math.h> is not everywhere and a NaN's bits may be a mask. */
static const char *non_finite_text(struct c_printer *printer, const struct ir_node *constant, int lane)
{
    struct ir_type type = {.scalar = constant->type.scalar, .lanes = 1};
    struct ir_type bits_type = {.scalar = c_integer(ir_scalar_size(type.scalar), false), .lanes = 1};
    struct c_value bits = {integer_text(printer, bits_type.scalar, (int64_t)constant->bits[lane]),
                           BIND_PRIMARY, bits_type};
    const char *text = c_unary(printer, IR_BITCAST, type, bits).text;
    double value = ir_lane_float(constant, lane);
    if (isnan(value))
        return text;
    const char *name =
        pool_printf(&printer->pool, "%sinfinity_%s", value < 0 ? "minus_" : "", ir_scalar_name(type.scalar));
    return c_define_macro(printer, name, pool_printf(&printer->pool, " %s", text));
}

static struct c_value lane_value(struct c_printer *printer, const struct ir_node *constant, int lane)
{
    enum ir_scalar scalar = constant->type.scalar;
    const char *text = NULL;
    if (scalar == IR_F16)
        text = integer_text(printer, IR_U16, (int64_t)constant->bits[lane]);
    else if (!ir_is_float(scalar))
        text = integer_text(printer, scalar, ir_lane_int(constant, lane));
    else if (isfinite(ir_lane_float(constant, lane)))
        text = finite_text(printer, scalar, ir_lane_float(constant, lane));
    else
        text = non_finite_text(printer, constant, lane);
    return (struct c_value){text, text[0] == '-' ? BIND_UNARY : BIND_PRIMARY, {.scalar = scalar, .lanes = 1}};
}

static const char *mask_bits(struct c_printer *printer, const struct ir_node *constant)
{
    uint64_t bits = 0;
    for (int lane = 0; lane < constant->type.lanes; lane++)
        bits |= (constant->bits[lane] & 1) << lane;
    return pool_printf(&printer->pool, constant->type.lanes == 1 ? "%" PRIu64 : "0x%" PRIx64, bits);
}

struct c_value c_constant(struct c_printer *printer, const struct ir_node *constant)
{
    struct ir_type type = constant->type;
    if (type.mask && (type.lanes == 1 || printer->dialect->bit_masks))
        return (struct c_value){mask_bits(printer, constant), BIND_PRIMARY, type};
    if (type.lanes == 1)
        return lane_value(printer, constant, 0);
    if (ir_is_uniform(constant) && !type.mask)
        return c_unary(printer, IR_SPLAT, type, lane_value(printer, constant, 0));

    struct text lanes = {0};
    for (int lane = 0; lane < type.lanes; lane++)
        text_printf(&lanes, "%s%s", lane ? ", " : "", lane_value(printer, constant, lane).text);
    struct c_operation literal = {
        .op = IR_CONSTANT, .type = type, .a.text = pool_take(&printer->pool, &lanes)};
    return (struct c_value){c_expand(printer, printer->dialect->vector_literal, &literal), BIND_UNARY, type};
}
