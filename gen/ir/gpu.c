/* Threads, and accesses that must be aligned to their own size. */
#include "gen/ir/gpu.h"

#include "gen/ir/builder.h"

#include <assert.h>

struct ir_node *ir_thread(struct ir *ir, int threads)
{
    struct ir_node *count = ir_index(ir, threads);
    struct ir_node *thread =
        ir_intern(ir, (struct ir_node){.op = IR_THREAD, .type = count->type, .a = count});
    thread->low = 0;
    thread->high = threads - 1;
    return ir_named("thread", thread);
}

void ir_barrier(struct ir *ir)
{
    ir_statement(ir, (struct ir_node){.op = IR_BARRIER, .type = ir_vector(ir->kernel->index, 1)});
}

/* The name keeps a printer from moving it into an expression that some threads skip. */
struct ir_node *ir_exchange(struct ir *ir, struct ir_node *value, int distance)
{
    struct ir_node *mask = ir_int(ir, ir_vector(IR_I32, 1), distance);
    return ir_statement(
        ir,
        (struct ir_node){.op = IR_EXCHANGE, .type = value->type, .a = value, .b = mask, .name = "partner"});
}

struct ir_node *ir_maximum(struct ir *ir, enum ir_op op, struct ir_node *a, struct ir_node *b)
{
    return a == b ? a : ir_intern(ir, (struct ir_node){.op = op, .type = a->type, .a = a, .b = b});
}

struct ir_node *ir_round_bf16(struct ir *ir, struct ir_node *number)
{
    struct ir_type type = ir_vector(IR_U16, number->type.lanes);
    return ir_intern(ir, (struct ir_node){.op = IR_ROUND_BF16, .type = type, .a = number});
}

static int least(int a, int b)
{
    return a < b ? a : b;
}

/* The largest power of two, up to `limit`, that is sure to divide an index. */
static int known_factor(const struct ir_node *index, int limit)
{
    switch (index->op) {
    case IR_CONSTANT: {
        uint64_t bits = (uint64_t)index->low | (uint64_t)limit;
        return (int)(bits & -bits);
    }
    case IR_MUL:
        return least(known_factor(index->a, limit) * known_factor(index->b, limit), limit);
    case IR_ADD:
    case IR_SUB:
    case IR_MIN:
    case IR_MAX:
        return known_factor(index->a, known_factor(index->b, limit));
    default:
        return 1;
    }
}

int ir_alignment(const struct ir_buffer *buffer, const struct ir_node *offset)
{
    return buffer->alignment ? known_factor(offset, buffer->alignment) : 0;
}

static struct ir_node *load_run(struct ir *ir, const struct ir_buffer *buffer, struct ir_node *offset,
                                int lanes, int count)
{
    struct ir_node load = {.op = IR_LOAD, .type = ir_vector(buffer->scalar, lanes), .a = offset};
    load.buffer = buffer;
    load.count = count;
    load.alignment = ir_alignment(buffer, offset);
    load.version = ir->versions[buffer - ir->kernel->buffers];
    return ir_intern(ir, load);
}

/* A run that begins or ends between two aligned places is cut out of the aligned runs that cover it. Runs
 * that are neighbours then share their loads. */
struct ir_node *ir_load_aligned(struct ir *ir, const struct ir_buffer *buffer, struct ir_node *offset,
                                int lanes, int count)
{
    int64_t constant = 0;
    int readable_run =
        known_factor(ir_split_constant(ir, offset, &constant), least(buffer->readable_run, lanes));
    assert(readable_run > 0);
    int skipped = (int)(constant & (readable_run - 1));
    int covered = (skipped + count + readable_run - 1) / readable_run * readable_run;
    struct ir_node *head = load_run(ir, buffer, ir_plus(ir, offset, -skipped), lanes, least(covered, lanes));
    struct ir_node *tail = head;
    if (covered > lanes)
        tail = load_run(ir, buffer, ir_plus(ir, offset, lanes - skipped), lanes, covered - lanes);

    int picks[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = skipped + least(lane, count - 1);
    return ir_shuffle(ir, head, tail, picks, lanes);
}
