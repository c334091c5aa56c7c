/* What the builder's files share. */
#ifndef POOLC_IR_BUILDER_H
#define POOLC_IR_BUILDER_H

#include "gen/ir/build.h"

#include <setjmp.h>

enum { IR_HASH_BUCKETS = 4096, IR_MAX_DEPTH = 64, IR_RECENT = 1024, IR_MAX_PARAMETERS = 8 };

/* A lowering asks for the same few indices again and again. This spares simplifying them each time. */
struct ir_recent {
    enum ir_op op;
    struct ir_node *a, *b, *result;
};

struct ir {
    struct ir_kernel *kernel;
    struct arena *arena;
    const struct target *target;
    struct ir_block *block;                   /* where statements go */
    struct ir_block *enclosing[IR_MAX_DEPTH]; /* where they go after each ir_end */
    int nesting;
    struct ir_node *buckets[IR_HASH_BUCKETS];
    struct ir_recent recent[IR_RECENT];
    struct ir_node *recent_indices[IR_RECENT]; /* constants, by their value */
    int versions[IR_MAX_BUFFERS];
    struct ir_node *lengths[IR_MAX_BUFFERS];    /* of inputs that have margins */
    const struct ir_buffer *relays[IR_F64 + 1]; /* by scalar: a vector of scratch, made when needed */
    struct ir_node *parameters[IR_MAX_PARAMETERS];
    struct ir_node *streaming; /* the bits of an address that rule out a store past the caches, or NULL */
    bool streaming_paused;
    int64_t nodes_left, requests_left;
    jmp_buf abandon;
};

static inline void ir_count_request(struct ir *ir)
{
    if (--ir->requests_left < 0)
        longjmp(ir->abandon, IR_OVER_BUDGET);
}

static inline bool ir_is_in_scope(const struct ir_node *node)
{
    return !node->block || node->block->open;
}

/* Returns the value that equals `wanted`, making it if none is in scope. */
struct ir_node *ir_intern(struct ir *ir, struct ir_node wanted);

/* Makes a node that is equal to no other, in the current block; ir_statement also fixes its place there. */
struct ir_node *ir_fresh(struct ir *ir, struct ir_node wanted);
struct ir_node *ir_statement(struct ir *ir, struct ir_node wanted);

/* Truncates each lane to the type's width. */
struct ir_node *ir_bits(struct ir *ir, struct ir_type type, const uint64_t *lanes);

/* Folds an operation on constants. */
struct ir_node *ir_fold_binary(struct ir *ir, enum ir_op op, struct ir_type type, const struct ir_node *a,
                               const struct ir_node *b);
struct ir_node *ir_fold_convert(struct ir *ir, struct ir_type type, const struct ir_node *a);

bool ir_is_index(const struct ir *ir, const struct ir_node *node);

/* Sets a new node's `low` and `high`. */
void ir_bound(const struct ir *ir, struct ir_node *node);

/* Returns a simpler form of an operation on indices, or NULL. */
struct ir_node *ir_simplify_index(struct ir *ir, enum ir_op op, struct ir_node *a, struct ir_node *b);

/* For a buffer with an alignment: a load in aligned pieces, and that of the address at `offset`. */
struct ir_node *ir_load_aligned(struct ir *ir, const struct ir_buffer *buffer, struct ir_node *offset,
                                int lanes, int count);
int ir_alignment(const struct ir_buffer *buffer, const struct ir_node *offset);

/* Drops what no store needs, and puts the rest in order. */
void ir_place(struct ir_kernel *kernel);

void ir_append(struct ir_block *block, struct ir_node *node);

#endif
