/* The kernel IR, as back ends read it: typed values in nested blocks. build.h makes it.
 *
 * A value is used only later in its own block or in blocks nested there. What crosses the end of a block
 * or a loop's back edge goes through a variable. */
#ifndef POOLC_IR_H
#define POOLC_IR_H

#include "gen/target.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { IR_MAX_LANES = 64, IR_MAX_BUFFERS = 16, IR_MUL_HIGH_LANES = 8 /* the fewest */ };

/* IR_F16 is only converted to and from IR_F32 and bitcast, and only if the target has f16_conversion. */
enum ir_scalar { IR_I8, IR_U8, IR_I16, IR_U16, IR_I32, IR_U32, IR_I64, IR_U64, IR_F16, IR_F32, IR_F64 };

/* No vector is wider than the target's. One lane is a scalar; other counts are powers of two. */
struct ir_type {
    enum ir_scalar scalar;
    int lanes;
    bool mask; /* one truth value per lane; `scalar` is the signed integer as wide as what was compared */
};

enum ir_op {
    /* Leaves. Only these and IR_COUNTER stand in no block. */
    IR_CONSTANT, /* `bits` */
    IR_FIRST,    /* the range of work units, of the index type */
    IR_LAST,
    IR_COUNTER, /* of the loop that names it */

    /* Lane by lane, on operands of the result's type. Narrow integers wrap; no operation is fused. */
    IR_ADD,
    IR_SUB,
    IR_MUL,
    IR_DIV, /* integers: scalars, a >= 0 and b > 0 */
    IR_REM,
    IR_MIN,     /* exactly a < b ? a : b, so a NaN on either side gives b */
    IR_MAX,     /* exactly a > b ? a : b */
    IR_MAXIMUM, /* floats: the larger, or a NaN if either is one; only if the target has max_keeps_nan */
    IR_MINIMUM, /* the same for the smaller */
    IR_AND,     /* integers or masks */
    IR_OR,
    IR_XOR,
    IR_SHL, /* b is a constant, equal in all lanes */
    IR_SHR, /* arithmetic if the type is signed */
    IR_SQRT,
    IR_MUL_HIGH, /* high 16 bits of products of IR_U16; only if the target has high_products */

    /* Masks. A NaN makes IR_NE true and the others false. */
    IR_LT,
    IR_LE,
    IR_EQ,
    IR_NE,
    IR_ANY,    /* a scalar mask: whether any lane of a is true */
    IR_SELECT, /* a ? b : c; a is a scalar mask, or has the lanes and the width of b */

    IR_CONVERT, /* same lanes, as a C cast; floats round to nearest even and are in range for an integer */
    IR_BITCAST, /* same total size; the lanes may differ */
    IR_SPLAT,   /* scalar a in every lane */
    IR_SHUFFLE, /* `picks` from the lanes of vectors a then b, which have one type; the result may be a scalar
                 */

    /* Memory, at element a of `buffer`, aligned only as one element. The value has the buffer's scalar.
     * `count` is below its lanes only if the target has masked_memory: the other lanes then load as zero,
     * and their memory is not touched. Such a target, or one with masked_words, may name the lanes by a mask,
     * which is b of a load and c of a store. */
    IR_LOAD,     /* if there is a scalar mask c and it is true, from element b of the buffer's margins */
    IR_STORE,    /* of b; it bypasses the caches if there is an index c, and the address has no bit of it */
    IR_FENCE,    /* orders such stores before any that follow */
    IR_PREFETCH, /* a hint; a may lie outside the buffer */

    /* The thread's float status, an IR_I32; only if the target has nan_flag. They keep their order among
     * loads and stores. */
    IR_GET_STATUS,
    IR_SET_STATUS, /* to a */
    IR_MEET_NAN,   /* takes the max of a NaN, only for what that does to the status */

    IR_GET,     /* `variable` */
    IR_SET,     /* `variable` = a */
    IR_LOOP,    /* runs `body` for counter c = a, a + 1, ... below b; not to be unrolled or vectorised */
    IR_IF,      /* runs `body` if scalar mask a is true */
    IR_COMMENT, /* `text`, for readers of the output */

    /* GPUs only. There a block of threads runs the kernel, and IR_FIRST is the block's first unit. */
    IR_THREAD,      /* its number in the block, below constant a */
    IR_BARRIER,     /* waits for the whole block, whose stores to shared buffers can then be read */
    IR_EXCHANGE,    /* a of the thread whose number is this one's xor constant b; the whole warp takes part */
    IR_MAXIMUM_F16, /* IR_MAXIMUM of IR_U16 that hold such numbers */
    IR_MAXIMUM_BF16,
    IR_MINIMUM_F16,
    IR_MINIMUM_BF16,
    IR_ROUND_BF16, /* from IR_F32 to IR_U16; a NaN stays one, whatever its bits */
};

/* Bits of the status. An IR_MIN or IR_MAX that is given a NaN sets the first, if ir_flags_nan, and traps
 * unless the second is set. */
enum { IR_NAN_MET = 1 << 0, IR_NAN_IS_NO_TRAP = 1 << 7 };

enum ir_buffer_kind { IR_INPUT, IR_OUTPUT, IR_SCRATCH, IR_SHARED };

/* Tensors come first, in the order of the kernel's argument, and no two share an element. */
struct ir_buffer {
    const char *name;
    enum ir_buffer_kind kind;
    enum ir_scalar scalar;
    int64_t elements; /* scratch only: its size on the stack, where it is aligned to 64 bytes */

    const struct ir_buffer *margins; /* scratch with a copy of both ends of an input, or NULL */

    /* On a GPU, in elements: the start is a multiple of `alignment`, and an aligned run of `readable_run`
     * that holds an element may be read whole. An IR_SHARED buffer belongs to a block, and has `elements`
     * too. */
    int alignment, readable_run;
};

enum ir_odds { IR_UNKNOWN_ODDS, IR_RARELY, IR_USUALLY };

struct ir_variable {
    int id; /* dense from 0 */
    const char *name;
    struct ir_type type;
    struct ir_variable *next;
    bool live;
};

struct ir_block {
    struct ir_node *first, *last;
    struct ir_block *parent;

    /* The builder's own. */
    int depth;
    bool open;        /* still being built */
    bool conditional; /* nothing is hoisted out of it */
    struct ir_node
        *open_tally; /* an IR_SET, not yet placed, that adds the last `tallied` values to their total */
    int tallied;
};

struct ir_node {
    int id; /* below the kernel's node_count */
    enum ir_op op;
    struct ir_type type;
    struct ir_node *a, *b, *c;
    const char *name; /* a word for readers of the output, or NULL; not unique */
    int uses;

    const uint64_t *bits; /* per lane, zero-extended; a true mask lane is all ones */
    const int *picks;     /* per lane of the result; -1 where any value will do */
    const struct ir_buffer *buffer;
    int count;
    int alignment; /* of an access to a buffer that has one: elements that its address is a multiple of */
    const char *text;
    struct ir_variable *variable;
    struct ir_block *body;
    enum ir_odds odds; /* IR_IF: that the body runs */
    bool pinned; /* a back end must not move it later, since that would keep its operands in registers */

    struct ir_node *next; /* in its block */

    /* The builder's own. */
    struct ir_block *block;
    struct ir_node *same_hash;
    struct ir_node *tally;    /* an IR_SET that adds this node to a total */
    struct ir_node *stand_in; /* a lowering's: what it uses in place of this load */
    int64_t low, high;        /* bounds of a scalar of the index type */
    int version;              /* IR_LOAD: the stores to its buffer before it */
    bool placed;
};

struct ir_kernel {
    struct ir_block body;
    struct ir_buffer buffers[IR_MAX_BUFFERS];
    int buffer_count;
    struct ir_variable *variables;
    int variable_count;
    int node_count;
    enum ir_scalar index; /* IR_I64 or IR_I32: the type of counters and element offsets */
    int64_t units_per_sample;
    const struct ir_buffer *parameters; /* the input, after the tensors, that holds sizes; or NULL */
    struct arena *arena;
};

void ir_kernel_free(struct ir_kernel *kernel);

/* Whether the node has an effect and no value. */
bool ir_is_statement(const struct ir_node *node);

/* The mask that names the lanes of a load or a store, or NULL. */
static inline const struct ir_node *ir_access_mask(const struct ir_node *access)
{
    const struct ir_node *mask = access->op == IR_LOAD ? access->b : access->c;
    return mask && mask->type.mask ? mask : NULL;
}

static inline bool ir_may_read_margins(const struct ir_node *node)
{
    return node->op == IR_LOAD && node->c;
}

const char *ir_scalar_name(enum ir_scalar scalar); /* such as f32 */
int ir_scalar_size(enum ir_scalar scalar);
bool ir_is_float(enum ir_scalar scalar);
bool ir_is_signed(enum ir_scalar scalar); /* false for floats */

/* Whether an IR_MIN or IR_MAX of the type tells the status of a NaN. */
bool ir_flags_nan(const struct target *target, struct ir_type type);

/* A constant's lane, as a number. */
int64_t ir_lane_int(const struct ir_node *constant, int lane);
double ir_lane_float(const struct ir_node *constant, int lane);

/* Whether `node` is a constant with equal lanes. */
bool ir_is_uniform(const struct ir_node *node);

#endif
