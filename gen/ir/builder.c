/* The builder's life cycle, and the table that makes equal values one node. */
#include "gen/ir/builder.h"

#include "gen/ir/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A request for a value that exists takes time too, and a budget must bound that. */
enum { REQUESTS_PER_NODE = 150 };

void *ir_allocate(struct ir *ir, size_t count, size_t size)
{
    void *memory = arena_allocate(&ir->arena, count * size);
    if (!memory)
        longjmp(ir->abandon, IR_OUT_OF_MEMORY);
    return memory;
}

static enum ir_outcome attempt(struct ir *ir, void (*build)(struct ir *, const void *), const void *context)
{
    switch (setjmp(ir->abandon)) {
    case IR_OUT_OF_MEMORY:
        return IR_OUT_OF_MEMORY;
    case IR_OVER_BUDGET:
        return IR_OVER_BUDGET;
    default:
        break;
    }
    ir->kernel = ir_allocate(ir, 1, sizeof *ir->kernel);
    ir->kernel->index = ir->target->index_bits == 32 ? IR_I32 : IR_I64;
    ir->block = &ir->kernel->body;
    ir->block->open = true;
    build(ir, context);
    ir_place(ir->kernel);
    ir->kernel->arena = ir->arena;
    return IR_BUILT;
}

struct ir_kernel *ir_build(const struct target *target, int budget, void (*build)(struct ir *, const void *),
                           const void *context, enum ir_outcome *outcome)
{
    struct ir *ir = calloc(1, sizeof *ir);
    if (!ir) {
        *outcome = IR_OUT_OF_MEMORY;
        return NULL;
    }
    ir->target = target;
    ir->nodes_left = budget;
    ir->requests_left = (int64_t)budget * REQUESTS_PER_NODE;
    *outcome = attempt(ir, build, context);

    struct ir_kernel *kernel = *outcome == IR_BUILT ? ir->kernel : NULL;
    if (!kernel)
        arena_free(ir->arena);
    free(ir);
    return kernel;
}

struct ir_kernel *ir_kernel_of(struct ir *ir)
{
    return ir->kernel;
}

const struct target *ir_target(const struct ir *ir)
{
    return ir->target;
}

static const void *keep(struct ir *ir, const void *lanes, int count, size_t size)
{
    return lanes ? memcpy(ir_allocate(ir, count, size), lanes, count * size) : NULL;
}

struct ir_node *ir_fresh(struct ir *ir, struct ir_node wanted)
{
    if (wanted.op != IR_CONSTANT && wanted.op != IR_COMMENT && --ir->nodes_left < 0)
        longjmp(ir->abandon, IR_OVER_BUDGET);
    struct ir_node *node = ir_allocate(ir, 1, sizeof *node);
    *node = wanted;
    node->bits = keep(ir, wanted.bits, wanted.type.lanes, sizeof *wanted.bits);
    node->picks = keep(ir, wanted.picks, wanted.type.lanes, sizeof *wanted.picks);
    node->block = ir->block;
    ir_bound(ir, node);
    return node;
}

void ir_append(struct ir_block *block, struct ir_node *node)
{
    node->next = NULL;
    *(block->last ? &block->last->next : &block->first) = node;
    block->last = node;
}

struct ir_node *ir_statement(struct ir *ir, struct ir_node wanted)
{
    struct ir_node *node = ir_fresh(ir, wanted);
    ir_append(ir->block, node);
    return node;
}

/* Fibonacci hashing: the multiplier is 2^64 over the golden ratio. */
static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 32);
}

static uint64_t hash_node(const struct ir_node *node)
{
    uint64_t hash = mix(mix(mix(node->op, (uintptr_t)node->a), (uintptr_t)node->b), (uintptr_t)node->c);
    for (int lane = 0; node->bits && lane < node->type.lanes; lane++)
        hash = mix(hash, node->bits[lane]);
    return hash;
}

static bool same_value(const struct ir_node *x, const struct ir_node *y)
{
    int lanes = x->type.lanes;
    return x->op == y->op && x->a == y->a && x->b == y->b && x->c == y->c && lanes == y->type.lanes &&
           x->type.scalar == y->type.scalar && x->type.mask == y->type.mask && x->buffer == y->buffer &&
           x->count == y->count && x->version == y->version &&
           (!x->bits || memcmp(x->bits, y->bits, lanes * sizeof *x->bits) == 0) &&
           (!x->picks || memcmp(x->picks, y->picks, lanes * sizeof *x->picks) == 0);
}

static int depth_of(const struct ir_node *node)
{
    return node && node->block ? node->block->depth : 0;
}

/* The outermost block in which a new value may be computed. A load or a division could fault, and so stays
 * inside the tests that guard it. */
static struct ir_block *home_of(const struct ir *ir, const struct ir_node *node)
{
    if (!node->a)
        return NULL;
    bool divides = (node->op == IR_DIV || node->op == IR_REM) && !ir_is_float(node->type.scalar);
    bool by_size = divides && node->b->low > 0 && depth_of(node->b) == 0;
    if (node->buffer || (divides && node->b->op != IR_CONSTANT && !by_size))
        return ir->block;

    struct ir_block *block = ir->block;
    while (!block->conditional && block->depth > depth_of(node->a) && block->depth > depth_of(node->b) &&
           block->depth > depth_of(node->c))
        block = block->parent;
    return block;
}

struct ir_node *ir_intern(struct ir *ir, struct ir_node wanted)
{
    ir_count_request(ir);
    struct ir_node **bucket = &ir->buckets[hash_node(&wanted) % IR_HASH_BUCKETS];
    for (struct ir_node *node = *bucket; node; node = node->same_hash)
        if (same_value(node, &wanted) && ir_is_in_scope(node))
            return node;

    struct ir_node *node = ir_fresh(ir, wanted);
    node->block = home_of(ir, node);
    node->same_hash = *bucket;
    *bucket = node;
    return node;
}

struct ir_node *ir_named(const char *name, struct ir_node *node)
{
    if (!node->name && node->op != IR_CONSTANT)
        node->name = name;
    return node;
}

void ir_comment(struct ir *ir, const char *format, ...)
{
    enum { LONGEST_COMMENT = 160 };
    char *text = ir_allocate(ir, LONGEST_COMMENT, 1);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, LONGEST_COMMENT, format, arguments);
    va_end(arguments);
    ir_statement(ir, (struct ir_node){.op = IR_COMMENT, .text = text});
}
