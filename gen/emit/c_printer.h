/* Prints kernel IR in a dialect of C. A dialect is a few tables of spellings. */
#ifndef POOLC_EMIT_C_PRINTER_H
#define POOLC_EMIT_C_PRINTER_H

#include "gen/emit/text.h"
#include "gen/ir/ir.h"
#include "gen/target.h"

struct c_printer;

/* How tightly an expression holds together, which decides where parentheses go. */
enum c_binding { BIND_PRIMARY, BIND_UNARY, BIND_PRODUCT, BIND_SUM, BIND_COMPARISON, BIND_LOOSE };

struct c_value {
    const char *text; /* NULL for an operand that is not there */
    enum c_binding binding;
    struct ir_type type;
};

/* A node with its operands as text. Operand a of a scalar load or store is the element, and of any other
 * access its address. Operand b of a shift is a scalar. A prefetch is of b cache lines, c elements apart. */
struct c_operation {
    enum ir_op op;
    struct ir_type type;
    struct c_value a, b, c;
    const int *picks;
    int count, alignment;
    bool on_indices; /* arithmetic on counters and constants, which cannot overflow */
};

#define OP(name) (UINT64_C(1) << IR_##name)
#define OP_COMPARISONS (OP(LT) | OP(LE) | OP(EQ) | OP(NE))
#define OP_BITWISE (OP(AND) | OP(OR) | OP(XOR))
#define ON(scalar) (1U << IR_##scalar)

enum {
    ON_SIGNED = ON(I8) | ON(I16) | ON(I32) | ON(I64),
    ON_INTEGERS = ON_SIGNED | ON(U8) | ON(U16) | ON(U32) | ON(U64),
    ON_FLOATS = ON(F32) | ON(F64),
    ON_MASKS = 1 << 15,
    ON_NUMBERS = ON_MASKS - 1,
    ON_ALL = ON_NUMBERS | ON_MASKS,
};

/* One way to write some operations. The first row that fits is taken, and a row without `ops` ends a table.
 *
 * An operation's subject is the type that it works on: that of a for comparisons, IR_ANY, conversions,
 * bitcasts and shuffles, that of b for stores, and else the result's. Patterns may hold:
 *
 *   $a $b $c  the operands                     $T $S  the result's and the subject's C type
 *   $o $w     the operator, and a word for it  $t $s  their short names, such as f32x4
 *   $n        the count of a load or store     $E     the subject's element type
 *   $[ ... $] once per lane, between commas    $I $U  the signed and unsigned type of the subject's shape
 *   $i        that lane                        $B     the subject's bytes, with padding
 *
 * and whatever the dialect's `placeholder` knows. */
struct c_spelling {
    uint64_t ops;
    unsigned subjects;
    const char *pattern;
    const char *macro;      /* a pattern for its name; NULL to write the operation in place */
    bool function;          /* with `macro`: a function instead; the pattern is all that follows its name */
    enum c_binding binding; /* when written in place */
    const char *header;     /* that must be included */
    bool (*when)(const struct c_operation *operation);
    /* In place of `pattern`: returns one, or NULL to leave the operation to later rows. */
    const char *(*compose)(struct c_printer *printer, const struct c_operation *operation);
};

enum { C_MAX_TABLES = 6 };

struct c_dialect {
    const struct c_spelling *scalars[C_MAX_TABLES];
    const struct c_spelling *vectors[C_MAX_TABLES]; /* for operations with a vector subject or result */
    const char *(*placeholder)(struct c_printer *printer, const struct c_operation *operation, char letter);

    const char *vector_definition; /* a pattern that defines the type $s */
    const char *vector_literal;    /* a pattern that makes a $T of the list $a */
    int narrowest_vector;          /* in bytes: narrower ones are padded with lanes that mean nothing */
    bool bit_masks;                /* a vector mask is an integer with a bit per lane */

    const char *unlikely;       /* a pattern for a condition $a that rarely holds */
    const char *function_head;  /* a pattern for what precedes a function's name */
    const char *scratch_prefix; /* before the declaration of a scratch array */
};

/* Kernels gather in `code`, and what they need in `definitions`, until c_flush writes both. */
struct c_printer {
    const struct c_dialect *dialect;
    struct text_pool pool;    /* for one kernel: c_print_body empties it */
    struct text_pool lasting; /* for the definitions */
    struct text code;
    struct c_definition *definitions;
};

/* The dialect that suits a CPU: GNU C with its vector types, or plain C99 if it has no vectors. */
const struct c_dialect *c_dialect_for(const struct target *target);

/* Appends the kernel's scratch, variables and statements to `code`, indented for a function's body.
 * Tensors must be in scope under their buffers' names, and the range of units as `first` and `last`. */
void c_print_body(struct c_printer *printer, const struct ir_kernel *kernel);

/* Appends the new definitions and then `code` to `out`. Macros belong to a dialect, so unless this is the
 * `last` part of the file they are undefined again. */
void c_flush(struct c_printer *printer, struct text *out, bool last);

/* Frees the printer. Returns false if it ran out of memory or met an operation that it cannot spell. */
bool c_close(struct c_printer *printer);

/* For dialects */

struct c_value c_spell(struct c_printer *printer, const struct c_operation *operation);
struct c_value c_unary(struct c_printer *printer, enum ir_op op, struct ir_type type, struct c_value a);
struct c_value c_constant(struct c_printer *printer, const struct ir_node *constant);
const char *c_expand(struct c_printer *printer, const char *pattern, const struct c_operation *operation);

struct ir_type c_subject(const struct c_operation *operation);
const char *c_type(struct c_printer *printer, struct ir_type type);
const char *c_scalar_type(enum ir_scalar scalar);
enum ir_scalar c_integer(int bytes, bool is_signed);
int c_padded_bytes(const struct c_printer *printer, struct ir_type type);

/* Each adds a definition unless it is there already. A macro whose name is taken gets another, returned. */
void c_include(struct c_printer *printer, const char *header);
void c_define_type(struct c_printer *printer, const char *name, const char *definition);
const char *c_define_macro(struct c_printer *printer, const char *name, const char *rest);
/* As for a macro. The definition is `head`, the name, then `rest`. */
const char *c_define_function(struct c_printer *printer, const char *head, const char *name,
                              const char *rest);
bool c_is_defined(const struct c_printer *printer, const char *name);

/* CUDA C++, after templates/cuda_prelude.cu.in. */
extern const struct c_dialect c_cuda_dialect;

/* Scalars in standard C, for other dialects to build on. */
extern const struct c_spelling c_standard_scalars[];

#endif
