/* Loads and stores. Where a target cannot mask lanes, part of a vector is two pieces that overlap. */
#include "gen/ir/builder.h"

#include <assert.h>

const struct ir_buffer *ir_add_buffer(struct ir *ir, struct ir_buffer buffer)
{
    struct ir_kernel *kernel = ir->kernel;
    assert(kernel->buffer_count < IR_MAX_BUFFERS);
    kernel->buffers[kernel->buffer_count] = buffer;
    return &kernel->buffers[kernel->buffer_count++];
}

void ir_add_parameters(struct ir *ir, const char *name, int count)
{
    assert(count <= IR_MAX_PARAMETERS && ir->block->depth == 0);
    const struct ir_buffer *buffer = ir->kernel->parameters =
        ir_add_buffer(ir, (struct ir_buffer){.name = name, .kind = IR_INPUT, .scalar = IR_I64});
    for (int i = 0; i < count; i++) {
        struct ir_node *size = ir_convert(ir, ir->kernel->index, ir_load(ir, buffer, ir_index(ir, i), 1, 1));
        size->low = 1;
        size->high = INT32_MAX;
        ir->parameters[i] = size;
    }
}

struct ir_node *ir_parameter(struct ir *ir, int number)
{
    return ir->parameters[number];
}

static int largest_piece(int count)
{
    return 1 << (31 - __builtin_clz((unsigned)count));
}

struct ir_node *ir_load(struct ir *ir, const struct ir_buffer *buffer, struct ir_node *offset, int lanes,
                        int count)
{
    assert(count > 0 && count <= lanes);
    if (buffer->alignment)
        return ir_load_aligned(ir, buffer, offset, lanes, count);
    if (count == lanes || (count > 1 && ir->target->masked_memory)) {
        struct ir_node load = {.op = IR_LOAD, .type = ir_vector(buffer->scalar, lanes), .a = offset};
        load.buffer = buffer;
        load.count = count;
        load.version = ir->versions[buffer - ir->kernel->buffers];
        return ir_intern(ir, load);
    }

    int piece = largest_piece(count);
    struct ir_node *head = ir_load(ir, buffer, offset, piece, piece);
    struct ir_node *tail = ir_load(ir, buffer, ir_plus(ir, offset, count - piece), piece, piece);
    int picks[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = lane >= piece && lane < count ? lane + 2 * piece - count : lane % (2 * piece);
    return ir_shuffle(ir, head, tail, picks, lanes);
}

static void store_lanes(struct ir *ir, const struct ir_buffer *buffer, struct ir_node *offset,
                        struct ir_node *value, int count)
{
    struct ir_node store = {.op = IR_STORE, .type = value->type, .a = offset, .b = value, .buffer = buffer};
    store.count = count;
    store.alignment = ir_alignment(buffer, offset);
    if (buffer->kind == IR_OUTPUT && !ir->streaming_paused &&
        count * ir_scalar_size(buffer->scalar) == CACHE_LINE)
        store.c = ir->streaming;
    ir_statement(ir, store);
}

void ir_store(struct ir *ir, const struct ir_buffer *buffer, struct ir_node *offset, struct ir_node *value,
              int count)
{
    assert(count > 0 && count <= value->type.lanes && value->type.scalar == buffer->scalar);
    int piece = largest_piece(count);
    if (piece < count && ir->target->masked_memory) {
        store_lanes(ir, buffer, offset, ir_slice(ir, value, value, 0, 1, 2 * piece), count);
    } else {
        store_lanes(ir, buffer, offset, ir_slice(ir, value, value, 0, 1, piece), piece);
        int rest = count > piece ? largest_piece(2 * (count - piece) - 1) : 0;
        if (rest)
            store_lanes(ir, buffer, ir_plus(ir, offset, count - rest),
                        ir_slice(ir, value, value, count - rest, 1, rest), rest);
    }
    ir->versions[buffer - ir->kernel->buffers]++;
}

void ir_begin_streaming(struct ir *ir, struct ir_node *wanted)
{
    ir->streaming =
        ir_named("streaming", ir_select(ir, wanted, ir_index(ir, CACHE_LINE - 1), ir_index(ir, -1)));
}

void ir_pause_streaming(struct ir *ir, bool paused)
{
    ir->streaming_paused = paused;
}

void ir_end_streaming(struct ir *ir)
{
    ir_begin_if(ir, ir_binary(ir, IR_LT, ir_index(ir, 0), ir->streaming));
    ir_statement(ir, (struct ir_node){.op = IR_FENCE, .type = ir->streaming->type});
    ir_end(ir);
    ir->streaming = NULL;
}

void ir_prefetch(struct ir *ir, const struct ir_buffer *buffer, struct ir_node *offset)
{
    int64_t unbuilt = ir->nodes_left;
    struct ir_node *hint = ir_intern(ir, (struct ir_node){.op = IR_PREFETCH, .a = offset, .buffer = buffer});
    if (ir->nodes_left < unbuilt)
        ir_append(hint->block, hint);
}
