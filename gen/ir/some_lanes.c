/* Loads and stores of lanes that are known only at run time, as at the end of a row of any length. */
#include "gen/ir/builder.h"

#include <assert.h>

static struct ir_range within_vector(struct ir *ir, struct ir_range some, int lanes)
{
    return (struct ir_range){ir_clamp(ir, some.first, 0, lanes), ir_clamp(ir, some.end, 0, lanes)};
}

struct ir_node *ir_lanes_between(struct ir *ir, struct ir_type type, struct ir_range some)
{
    int64_t numbers[IR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++)
        numbers[lane] = lane;
    struct ir_node *lanes = ir_ints(ir, type, numbers);
    some = within_vector(ir, some, type.lanes);
    struct ir_node *first = ir_splat(ir, ir_convert(ir, type.scalar, some.first), type.lanes);
    struct ir_node *end = ir_splat(ir, ir_convert(ir, type.scalar, some.end), type.lanes);
    return ir_binary(ir, IR_AND, ir_binary(ir, IR_LE, first, lanes), ir_binary(ir, IR_LT, lanes, end));
}

bool ir_can_mask(const struct ir *ir, const struct ir_buffer *buffer)
{
    return ir->target->masked_memory || (ir->target->masked_words && ir_scalar_size(buffer->scalar) >= 4);
}

/* Where a mask is a vector, it has at least 128 bits. */
static int masked_lanes(const struct ir *ir, const struct ir_buffer *buffer, int lanes)
{
    int least = ir->target->mask_registers ? 1 : 16 / ir_scalar_size(buffer->scalar);
    return lanes < least ? least : lanes;
}

/* A mask register serves lanes of any width, so it may as well be the one that selects among them later. */
static struct ir_node *access_mask(struct ir *ir, const struct ir_buffer *buffer, struct ir_range some,
                                   int lanes)
{
    static const enum ir_scalar by_size[] = {[1] = IR_I8, [2] = IR_I16, [4] = IR_I32, [8] = IR_I64};
    int size = ir_scalar_size(buffer->scalar);
    if (ir->target->mask_registers && size < 4 && lanes * 4 <= ir->target->vector_bytes)
        size = 4;
    return ir_lanes_between(ir, ir_vector(by_size[size], masked_lanes(ir, buffer, lanes)),
                            within_vector(ir, some, lanes));
}

static int widest_vector(const struct ir *ir, const struct ir_buffer *buffer)
{
    return ir->target->vector_bytes / ir_scalar_size(buffer->scalar);
}

static int number_of(const struct ir *ir, const struct ir_buffer *buffer)
{
    return (int)(buffer - ir->kernel->buffers);
}

/* The margins are the input's last vector and then its first, so they continue it in both directions. */
void ir_add_margins(struct ir *ir, const struct ir_buffer *input, struct ir_node *length)
{
    int64_t width = widest_vector(ir, input);
    const struct ir_buffer *margins = ir_add_buffer(
        ir, (struct ir_buffer){
                .name = "margins", .kind = IR_SCRATCH, .scalar = input->scalar, .elements = 2 * width});
    ir->kernel->buffers[number_of(ir, input)].margins = margins;
    ir->lengths[number_of(ir, input)] = length;

    ir_comment(ir, "Both ends of %s, for vectors that would leave it", input->name);
    struct ir_node *i = ir_begin_loop(ir, "element", ir_index(ir, 0), ir_index(ir, width));
    struct ir_node *late = ir_binary_int(ir, IR_MAX, ir_add(ir, ir_plus(ir, length, -width), i), 0);
    struct ir_node *early = ir_binary(ir, IR_MIN, i, ir_plus(ir, length, -1));
    ir_store(ir, margins, i, ir_load(ir, input, late, 1, 1), 1);
    ir_store(ir, margins, ir_plus(ir, i, width), ir_load(ir, input, early, 1, 1), 1);
    ir_end(ir);
}

static struct ir_node *load_with(struct ir *ir, const struct ir_buffer *buffer, struct ir_node *offset,
                                 int lanes, struct ir_node *b, struct ir_node *c)
{
    struct ir_node load = {
        .op = IR_LOAD, .type = ir_vector(buffer->scalar, lanes), .a = offset, .b = b, .c = c};
    load.buffer = buffer;
    load.count = lanes;
    load.version = ir->versions[number_of(ir, buffer)];
    return ir_intern(ir, load);
}

static struct ir_node *load_or_margins(struct ir *ir, const struct ir_buffer *input, struct ir_node *offset,
                                       int lanes)
{
    struct ir_node *length = ir->lengths[number_of(ir, input)];
    struct ir_node *whole_vectors = ir_binary_int(ir, IR_MAX, ir_plus(ir, length, 1 - lanes), 0);
    enum ir_scalar word = ir->kernel->index == IR_I32 ? IR_U32 : IR_U64;
    struct ir_node *leaves =
        ir_binary(ir, IR_LE, ir_bitcast(ir, word, whole_vectors), ir_bitcast(ir, word, offset));
    struct ir_node *passed = ir_select(ir, ir_binary_int(ir, IR_LT, offset, 0), ir_index(ir, 0), length);
    return load_with(ir, input, offset, lanes,
                     ir_plus(ir, ir_sub(ir, offset, passed), widest_vector(ir, input)), leaves);
}

const struct ir_buffer *ir_relay(struct ir *ir, const struct ir_buffer *buffer)
{
    const struct ir_buffer **relay = &ir->relays[buffer->scalar];
    if (!*relay)
        *relay = ir_add_buffer(ir, (struct ir_buffer){.name = "relay",
                                                      .kind = IR_SCRATCH,
                                                      .scalar = buffer->scalar,
                                                      .elements = widest_vector(ir, buffer)});
    return *relay;
}

struct spot {
    const struct ir_buffer *buffer;
    struct ir_node *offset;
};

/* Copies a piece for each bit of the count, the longest first. */
static void copy_some(struct ir *ir, struct spot to, struct spot from, struct ir_range some, int longest)
{
    struct ir_node *count = ir_binary_int(ir, IR_MAX, ir_sub(ir, some.end, some.first), 0);
    for (int piece = longest; piece >= 1; piece /= 2) {
        ir_begin_if(ir, ir_binary_int(ir, IR_NE, ir_binary_int(ir, IR_AND, count, piece), 0));
        struct ir_node *lane = piece == longest
                                   ? some.first
                                   : ir_add(ir, some.first, ir_binary_int(ir, IR_AND, count, -2 * piece));
        ir_store(ir, to.buffer, ir_add(ir, to.offset, lane),
                 ir_load(ir, from.buffer, ir_add(ir, from.offset, lane), piece, piece), piece);
        ir_end(ir);
    }
}

struct ir_node *ir_load_some(struct ir *ir, const struct ir_buffer *buffer, struct ir_node *offset, int lanes,
                             struct ir_range some)
{
    assert(lanes > 1);
    if (ir_can_mask(ir, buffer)) {
        struct ir_node *mask = access_mask(ir, buffer, some, lanes);
        struct ir_node *loaded = load_with(ir, buffer, offset, mask->type.lanes, mask, NULL);
        return ir_slice(ir, loaded, loaded, 0, 1, lanes);
    }
    if (buffer->kind == IR_SCRATCH)
        return ir_load(ir, buffer, offset, lanes, lanes);
    if (buffer->kind == IR_INPUT)
        return load_or_margins(ir, buffer, offset, lanes);

    /* Another thread may be writing the rest of an output's vector. */
    struct spot relay = {ir_relay(ir, buffer), ir_index(ir, 0)};
    ir_store(ir, relay.buffer, relay.offset, ir_int(ir, ir_vector(buffer->scalar, lanes), 0), lanes);
    copy_some(ir, relay, (struct spot){buffer, offset}, within_vector(ir, some, lanes), lanes);
    return ir_get(ir, ir_declare(ir, "relayed", ir_load(ir, relay.buffer, relay.offset, lanes, lanes)));
}

void ir_store_some(struct ir *ir, const struct ir_buffer *buffer, struct ir_node *offset,
                   struct ir_node *value, struct ir_range some)
{
    int lanes = value->type.lanes;
    if (lanes == 1) {
        ir_begin_if(ir, ir_binary(ir, IR_AND, ir_binary_int(ir, IR_LE, some.first, 0),
                                  ir_binary(ir, IR_LT, ir_index(ir, 0), some.end)));
        ir_store(ir, buffer, offset, value, 1);
        ir_end(ir);
        return;
    }
    if (ir_can_mask(ir, buffer)) {
        struct ir_node store = {
            .op = IR_STORE, .a = offset, .c = access_mask(ir, buffer, some, lanes), .buffer = buffer};
        int picks[IR_MAX_LANES];
        for (int lane = 0; lane < store.c->type.lanes; lane++)
            picks[lane] = lane < lanes ? lane : -1;
        store.b = ir_shuffle(ir, value, value, picks, store.c->type.lanes);
        store.type = store.b->type;
        store.count = store.type.lanes;
        ir_statement(ir, store);
        ir->versions[number_of(ir, buffer)]++;
        return;
    }
    some = within_vector(ir, some, lanes);
    struct ir_node *count = ir_sub(ir, some.end, some.first);
    ir_begin_if(ir, ir_binary(ir, IR_LE, ir_index(ir, lanes), count));
    ir_store(ir, buffer, offset, value, lanes);
    ir_end(ir);
    ir_begin_if(ir, ir_binary_int(ir, IR_LT, count, lanes));
    struct spot relay = {ir_relay(ir, buffer), ir_index(ir, 0)};
    ir_store(ir, relay.buffer, relay.offset, value, lanes);
    copy_some(ir, (struct spot){buffer, offset}, relay, some, lanes / 2);
    ir_end(ir);
}
