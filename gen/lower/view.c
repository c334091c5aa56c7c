#include "gen/lower/element.h"

void set_pitches(struct view *view, const int64_t *lengths, int64_t pixel)
{
    view->pitch[SIDE_INNER] = 1;
    view->pitch[AXIS_W] = pixel;
    view->pitch[AXIS_H] = view->pitch[AXIS_W] * lengths[AXIS_W];
    view->pitch[AXIS_D] = view->pitch[AXIS_H] * lengths[AXIS_H];
    view->pitch[SIDE_OUTER] = view->pitch[AXIS_D] * lengths[AXIS_D];
}

const struct ir_buffer *add_scratch(struct ir *ir, const char *name, enum ir_scalar scalar, int64_t elements)
{
    return ir_add_buffer(
        ir, (struct ir_buffer){.name = name, .kind = IR_SCRATCH, .scalar = scalar, .elements = elements});
}

struct view scratch_view(struct ir *ir, const char *name, enum poolc_dtype dtype, const int64_t *lengths,
                         int64_t channels)
{
    struct view view = {.dtype = dtype};
    set_pitches(&view, lengths, channels);
    view.buffer = add_scratch(ir, name, stored_scalar(dtype), view.pitch[SIDE_OUTER]);
    view.pitch[SIDE_OUTER] = 0;
    return view;
}

void move_view(struct ir *ir, struct view *view, const struct box *box)
{
    view->origin = ir_index(ir, 0);
    for (int side = 0; side < SIDE_OUTER; side++)
        view->origin = ir_sub(ir, view->origin, ir_times(ir, box->sides[side].first, view->pitch[side]));
}

struct ir_node *view_offset(const struct stage *stage, const struct view *view, const struct place *place)
{
    struct ir_node *offset = view->origin;
    for (int i = 0; i < SIDE_COUNT; i++) {
        int side = sides_outside_in[i];
        offset = ir_add(stage->ir, offset, ir_times(stage->ir, place->at[side], view->pitch[side]));
    }
    return offset;
}

/* A cache line may hold several vectors. Only the first of them needs a prefetch. */
static bool begins_line(const struct stage *stage, const struct view *view, struct ir_node *offset)
{
    int64_t constant = 0;
    ir_split_constant(stage->ir, offset, &constant);
    return (constant * dtype_size(view->dtype) & (CACHE_LINE - 1)) < ir_target(stage->ir)->vector_bytes;
}

static struct ir_node *load_at(const struct stage *stage, const struct view *view, struct ir_node *offset,
                               int lanes, int count)
{
    int ahead = stage->schedule.prefetch / dtype_size(view->dtype);
    if (ahead && view->buffer->kind == IR_INPUT && 2 * count > lanes && begins_line(stage, view, offset))
        ir_prefetch(stage->ir, view->buffer, ir_plus(stage->ir, offset, ahead));
    return ir_named(view->buffer->name, ir_load(stage->ir, view->buffer, offset, lanes, count));
}

struct ir_node *load_bits(const struct stage *stage, const struct view *view, const struct place *place)
{
    return load_at(stage, view, view_offset(stage, view, place), stage->schedule.lanes, place->count);
}

void store_bits(const struct stage *stage, const struct view *view, const struct place *place,
                struct ir_node *bits)
{
    ir_store(stage->ir, view->buffer, view_offset(stage, view, place), bits, place->count);
}

/* Whether a vector of the view's elements would be wider than the target's, and goes in two pieces. */
static bool is_double_width(const struct stage *stage, const struct view *view)
{
    int lanes = stage->schedule.lanes;
    return lanes > 1 && lanes * dtype_size(view->dtype) > ir_target(stage->ir)->vector_bytes;
}

/* 64-bit indices as 32-bit ids. */
static struct ir_node *load_long_index(const struct stage *stage, const struct view *view,
                                       const struct place *place)
{
    struct ir *ir = stage->ir;
    struct ir_node *offset = view_offset(stage, view, place);
    int lanes = stage->schedule.lanes;
    int piece = (int)larger(lanes / 2, 1);
    struct ir_node *head = load_at(stage, view, offset, piece, (int)smaller(place->count, piece));
    if (lanes == 1) {
        struct ir_node *fits = ir_binary_int(ir, IR_LE, ir_bitcast(ir, IR_U64, head), INT32_MAX);
        return ir_convert(ir, IR_I32, ir_select(ir, fits, head, ir_int(ir, head->type, -1)));
    }

    struct ir_node *tail = head;
    if (place->count > piece)
        tail = load_at(stage, view, ir_plus(ir, offset, piece), piece, place->count - piece);
    head = ir_bitcast(ir, IR_I32, head);
    tail = ir_bitcast(ir, IR_I32, tail);
    struct ir_node *low_words = ir_slice(ir, head, tail, 0, 2, lanes);
    struct ir_node *fits = ir_binary_int(ir, IR_EQ, ir_slice(ir, head, tail, 1, 2, lanes), 0);
    return ir_select(ir, fits, low_words, ir_int(ir, low_words->type, -1));
}

struct ir_node *load_index(const struct stage *stage, const struct view *view, const struct place *place)
{
    enum ir_scalar id = id_type(stage).scalar;
    if (view->dtype == POOLC_I64 && id == IR_I32)
        return load_long_index(stage, view, place);
    return ir_convert(stage->ir, id, load_bits(stage, view, place));
}

void store_index(const struct stage *stage, const struct view *view, const struct place *place,
                 struct ir_node *index)
{
    struct ir *ir = stage->ir;
    int lanes = stage->schedule.lanes;
    if (!is_double_width(stage, view)) {
        store_bits(stage, view, place, ir_convert(ir, view->buffer->scalar, index));
        return;
    }
    for (int first = 0; first < place->count; first += lanes / 2) {
        /* An index is not negative, so its high word is zero. */
        struct ir_node *words = ir_interleave(ir, index, ir_int(ir, index->type, 0), first, lanes);
        ir_store(ir, view->buffer, ir_plus(ir, view_offset(stage, view, place), first),
                 ir_bitcast(ir, IR_I64, words), (int)smaller(place->count - first, lanes / 2));
    }
}
