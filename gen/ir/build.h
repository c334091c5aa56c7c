/* Builds kernel IR.
 *
 * Asking twice for a value gives the same node, constants fold, and a comparison that the bounds of its
 * indices decide is a constant. So a lowering states each output on its own, with every guard, and what is
 * shared or certain costs nothing. A value is placed where it is first needed, outside the loops that it does
 * not depend on. Only statements keep the order in which they were built: stores, prefetches, ir_get, ir_set,
 * uses of the status, loops and branches. Values may therefore be built in nested calls. */
#ifndef POOLC_IR_BUILD_H
#define POOLC_IR_BUILD_H

#include "gen/ir/ir.h"
#include "gen/target.h"

#include <stddef.h>

struct ir;

enum ir_outcome { IR_BUILT, IR_OUT_OF_MEMORY, IR_OVER_BUDGET };

/* Runs `build` and returns what it built, or NULL. No builder call fails: want of memory, or more than about
 * `budget` nodes, abandons `build` at once, so it must own nothing but what ir_allocate gave it. */
struct ir_kernel *ir_build(const struct target *target, int budget, void (*build)(struct ir *, const void *),
                           const void *context, enum ir_outcome *outcome);

struct ir_kernel *ir_kernel_of(struct ir *ir);
const struct target *ir_target(const struct ir *ir);

/* Zeroed memory that lives as long as the kernel. */
void *ir_allocate(struct ir *ir, size_t count, size_t size);

/* Types and constants */

struct ir_type ir_vector(enum ir_scalar scalar, int lanes);
enum ir_scalar ir_signed_like(enum ir_scalar scalar);

struct ir_node *ir_ints(struct ir *ir, struct ir_type type, const int64_t *lanes);
struct ir_node *ir_floats(struct ir *ir, struct ir_type type, const double *lanes);
struct ir_node *ir_int(struct ir *ir, struct ir_type type, int64_t value); /* of a float type too */
struct ir_node *ir_float(struct ir *ir, struct ir_type type, double value);
struct ir_node *ir_index(struct ir *ir, int64_t value);

/* IR_FIRST or IR_LAST. */
struct ir_node *ir_unit_bound(struct ir *ir, enum ir_op op);

/* Sizes that are known only at run time. They come in a buffer of 64-bit integers, which must be added after
 * the tensors and outside any block. Each is from 1 to INT32_MAX. */
void ir_add_parameters(struct ir *ir, const char *name, int count);
struct ir_node *ir_parameter(struct ir *ir, int number);

bool ir_is_true(const struct ir_node *mask);
bool ir_is_false(const struct ir_node *mask);

/* Arithmetic */

struct ir_node *ir_binary(struct ir *ir, enum ir_op op, struct ir_node *a, struct ir_node *b);
struct ir_node *ir_binary_int(struct ir *ir, enum ir_op op, struct ir_node *a, int64_t b);
struct ir_node *ir_binary_float(struct ir *ir, enum ir_op op, struct ir_node *a, double b);
struct ir_node *ir_sqrt(struct ir *ir, struct ir_node *a);
struct ir_node *ir_any(struct ir *ir, struct ir_node *mask);
struct ir_node *ir_select(struct ir *ir, struct ir_node *mask, struct ir_node *a, struct ir_node *b);
struct ir_node *ir_convert(struct ir *ir, enum ir_scalar to, struct ir_node *a);
struct ir_node *ir_bitcast(struct ir *ir, enum ir_scalar to, struct ir_node *a);

static inline struct ir_node *ir_add(struct ir *ir, struct ir_node *a, struct ir_node *b)
{
    return ir_binary(ir, IR_ADD, a, b);
}

static inline struct ir_node *ir_sub(struct ir *ir, struct ir_node *a, struct ir_node *b)
{
    return ir_binary(ir, IR_SUB, a, b);
}

static inline struct ir_node *ir_mul(struct ir *ir, struct ir_node *a, struct ir_node *b)
{
    return ir_binary(ir, IR_MUL, a, b);
}

static inline struct ir_node *ir_plus(struct ir *ir, struct ir_node *a, int64_t b)
{
    return ir_binary_int(ir, IR_ADD, a, b);
}

static inline struct ir_node *ir_times(struct ir *ir, struct ir_node *a, int64_t b)
{
    return ir_binary_int(ir, IR_MUL, a, b);
}

/* For indices: a / b rounded up, with a >= 0 and b a number or a value; and a held within [low, high]. */
struct ir_node *ir_divide_up(struct ir *ir, struct ir_node *a, int64_t b);
struct ir_node *ir_quotient_up(struct ir *ir, struct ir_node *a, struct ir_node *b);
struct ir_node *ir_clamp(struct ir *ir, struct ir_node *a, int64_t low, int64_t high);

/* Returns an index less its constant term, and writes that to `constant`. */
struct ir_node *ir_split_constant(struct ir *ir, struct ir_node *index, int64_t *constant);

/* Gives `node` a name for readers of the output, unless it has one. */
struct ir_node *ir_named(const char *name, struct ir_node *node);

/* Tells those readers what the statements that follow do. It changes no code. */
__attribute__((format(printf, 2, 3))) void ir_comment(struct ir *ir, const char *format, ...);

/* Lanes */

struct ir_node *ir_splat(struct ir *ir, struct ir_node *scalar, int lanes);

/* `picks` number the lanes of a, then those of b; -1 is any value. */
struct ir_node *ir_shuffle(struct ir *ir, struct ir_node *a, struct ir_node *b, const int *picks, int lanes);

/* Lanes first, first + step, ... of a then b. */
struct ir_node *ir_slice(struct ir *ir, struct ir_node *a, struct ir_node *b, int first, int step, int lanes);

/* Lane `first` of a, the same of b, the next of a, and so on. */
struct ir_node *ir_interleave(struct ir *ir, struct ir_node *a, struct ir_node *b, int first, int lanes);

/* Memory */

const struct ir_buffer *ir_add_buffer(struct ir *ir, struct ir_buffer buffer);

/* Reads `count` elements. The other lanes hold zeros or copies of them. A statement must use the value before
 * the buffer is stored to again. */
struct ir_node *ir_load(struct ir *ir, const struct ir_buffer *buffer, struct ir_node *offset, int lanes,
                        int count);
void ir_store(struct ir *ir, const struct ir_buffer *buffer, struct ir_node *offset, struct ir_node *value,
              int count);

/* Accesses to the lanes from `first` to before `end`, which may be any indices. No other element is written,
 * and none outside the buffer is read. The other lanes of a load hold anything.
 *
 * Where ir_can_mask is false, it loads whole vectors where it can. So for it the vector must overlap or
 * adjoin what the lanes may hold, scratch needs a vector to spare at each end, and an input needs its
 * margins. */
struct ir_range {
    struct ir_node *first, *end;
};
struct ir_node *ir_load_some(struct ir *ir, const struct ir_buffer *buffer, struct ir_node *offset, int lanes,
                             struct ir_range some);
void ir_store_some(struct ir *ir, const struct ir_buffer *buffer, struct ir_node *offset,
                   struct ir_node *value, struct ir_range some);

bool ir_can_mask(const struct ir *ir, const struct ir_buffer *buffer);

/* Copies the ends of an input of `length` elements, for vectors that would leave it. */
void ir_add_margins(struct ir *ir, const struct ir_buffer *input, struct ir_node *length);

/* Scratch for one vector of the buffer's elements, through which single lanes can be moved. */
const struct ir_buffer *ir_relay(struct ir *ir, const struct ir_buffer *buffer);

/* A mask of those lanes, for a type of signed integers. */
struct ir_node *ir_lanes_between(struct ir *ir, struct ir_type type, struct ir_range some);

/* Makes the stores to outputs that follow bypass the caches while `wanted` holds, wherever they fill a cache
 * line. Only for a target with streaming_stores. */
void ir_begin_streaming(struct ir *ir, struct ir_node *wanted);
void ir_end_streaming(struct ir *ir);

/* Exempts the stores that are built meanwhile. */
void ir_pause_streaming(struct ir *ir, bool paused);

void ir_prefetch(struct ir *ir, const struct ir_buffer *buffer, struct ir_node *offset);

/* The float status */

struct ir_node *ir_get_status(struct ir *ir);
void ir_set_status(struct ir *ir, struct ir_node *status);
void ir_meet_nan(struct ir *ir);

/* Variables and control */

struct ir_variable *ir_declare(struct ir *ir, const char *name, struct ir_node *initial);
struct ir_node *ir_get(struct ir *ir, struct ir_variable *variable);
void ir_set(struct ir *ir, struct ir_variable *variable, struct ir_node *value);

/* Adds `value` to `total` at the place where it is computed, so that it is not kept in a register for that.
 * A value counts once, and only if it is used. A kernel has one such total. */
void ir_tally(struct ir *ir, struct ir_variable *total, struct ir_node *value);

/* Each of these opens a block that ir_end closes. A loop returns its counter. */
struct ir_node *ir_begin_loop(struct ir *ir, const char *name, struct ir_node *first, struct ir_node *end);
void ir_begin_if(struct ir *ir, struct ir_node *condition);
void ir_begin_rare(struct ir *ir, struct ir_node *condition);
void ir_begin_usual(struct ir *ir, struct ir_node *condition);
void ir_end(struct ir *ir);

/* A statement of no use, which keeps its block and what that depends on from being dropped. */
void ir_keep(struct ir *ir);

#endif
