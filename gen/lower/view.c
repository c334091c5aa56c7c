#include "gen/lower/border.h"
#include "gen/lower/element.h"
#include "gen/lower/ranges.h"

void set_pitches(struct ir *ir, struct view *view, struct ir_node *const *lengths, struct ir_node *pixel)
{
    view->pitch[SIDE_INNER] = ir_index(ir, 1);
    view->pitch[AXIS_W] = pixel;
    view->pitch[AXIS_H] = ir_named("row_pitch", ir_mul(ir, view->pitch[AXIS_W], lengths[AXIS_W]));
    view->pitch[AXIS_D] = ir_mul(ir, view->pitch[AXIS_H], lengths[AXIS_H]);
    view->pitch[SIDE_OUTER] = ir_named("plane_pitch", ir_mul(ir, view->pitch[AXIS_D], lengths[AXIS_D]));
}

const struct ir_buffer *add_scratch(struct ir *ir, const char *name, enum ir_scalar scalar, int64_t elements)
{
    return ir_add_buffer(
        ir, (struct ir_buffer){.name = name, .kind = IR_SCRATCH, .scalar = scalar, .elements = elements});
}

struct view scratch_view(const struct stage *stage, const char *name, enum poolc_dtype dtype,
                         const int64_t *lengths, int64_t channels)
{
    struct ir *ir = stage->ir;
    struct view view = {.dtype = dtype,
                        .spare =
                            stage->nest->problem->open ? ir_target(ir)->vector_bytes / dtype_size(dtype) : 0};
    struct ir_node *sides[] = {ir_index(ir, lengths[AXIS_D]), ir_index(ir, lengths[AXIS_H]),
                               ir_index(ir, lengths[AXIS_W])};
    set_pitches(ir, &view, sides, ir_index(ir, channels));
    view.buffer = add_scratch(ir, name, stored_scalar(dtype), view.pitch[SIDE_OUTER]->low + 2 * view.spare);
    view.pitch[SIDE_OUTER] = ir_index(ir, 0);
    return view;
}

void move_view(struct ir *ir, struct view *view, const struct box *box)
{
    view->origin = ir_index(ir, view->spare);
    for (int side = 0; side < SIDE_OUTER; side++)
        view->origin = ir_sub(ir, view->origin, ir_mul(ir, box->sides[side].first, view->pitch[side]));
}

struct ir_node *view_offset(const struct stage *stage, const struct view *view, const struct place *place)
{
    struct ir_node *offset = view->origin;
    for (int i = 0; i < SIDE_COUNT; i++) {
        int side = sides_outside_in[i];
        offset = ir_add(stage->ir, offset, ir_mul(stage->ir, place->at[side], view->pitch[side]));
    }
    return offset;
}

void prefetch_box(const struct stage *stage, const struct view *view, const struct box *box)
{
    struct ir *ir = stage->ir;
    struct ir_range row = box->sides[AXIS_W];
    struct place place = {.at = {[AXIS_W] = row.first, [SIDE_INNER] = ir_index(ir, 0)}};
    int line = CACHE_LINE / dtype_size(view->dtype);
    struct ir_node *lines =
        ir_divide_up(ir, ir_mul(ir, ir_sub(ir, row.end, row.first), view->pitch[AXIS_W]), line);
    for (int i = 0; sides_outside_in[i] != AXIS_W; i++) {
        struct ir_range side = box->sides[sides_outside_in[i]];
        place.at[sides_outside_in[i]] =
            ir_begin_loop(ir, i ? axis_names[sides_outside_in[i]] : "plane", side.first, side.end);
    }
    struct ir_node *offset = view_offset(stage, view, &place);
    offset = ir_add(ir, offset, ir_times(ir, ir_begin_loop(ir, "line", ir_index(ir, 0), lines), line));
    if (view->buffer->kind == IR_INPUT)
        ir_prefetch(ir, view->buffer, offset);
    else
        ir_store(ir, view->buffer, offset, ir_int(ir, ir_vector(view->buffer->scalar, 1), 0), 1);
    end_loops(ir, AXIS_COUNT + 1);
}

/* A cache line may hold several vectors. Only the first of them needs a prefetch. */
static bool begins_line(const struct stage *stage, const struct view *view, struct ir_node *offset)
{
    int64_t constant = 0;
    ir_split_constant(stage->ir, offset, &constant);
    return (constant * dtype_size(view->dtype) & (CACHE_LINE - 1)) < ir_target(stage->ir)->vector_bytes;
}

struct place place_after(struct ir *ir, struct place place, int64_t elements, int count)
{
    place.at[SIDE_INNER] = ir_plus(ir, place.at[SIDE_INNER], elements);
    place.count = count;
    if (place.present.first)
        place.present = (struct ir_range){ir_plus(ir, place.present.first, -elements),
                                          ir_plus(ir, place.present.end, -elements)};
    return place;
}

static bool is_all_present(const struct place *place)
{
    return !place->present.first ||
           (place->present.first->high <= 0 && place->present.end->low >= place->count);
}

static struct ir_range present_lanes(struct ir *ir, const struct place *place)
{
    return (struct ir_range){place->present.first,
                             ir_binary_int(ir, IR_MIN, place->present.end, place->count)};
}

/* The offset of a vector at an edge. What is the same for all rows of a strip is added up first. Without
 * masks, a vector that has nothing present also moves up to where the elements are. */
static struct ir_node *edge_offset(const struct stage *stage, const struct view *view, struct place place,
                                   int lanes)
{
    struct ir *ir = stage->ir;
    struct ir_node *along = place.at[SIDE_INNER];
    if (!ir_can_mask(ir, view->buffer) || lanes == 1)
        along = ir_add(
            ir, along,
            ir_add(ir,
                   ir_binary_int(ir, IR_MAX, ir_plus(ir, place.present.first, lanes == 1 ? 0 : -lanes), 0),
                   ir_binary_int(ir, IR_MIN, ir_plus(ir, place.present.end, lanes == 1 ? -1 : 0), 0)));
    if (place.along_row) {
        along = ir_add(ir, ir_mul(ir, place.at[AXIS_W], view->pitch[AXIS_W]), along);
        place.at[AXIS_W] = ir_index(ir, 0);
    }
    place.at[SIDE_INNER] = along;
    return view_offset(stage, view, &place);
}

static struct ir_node *load_lanes(const struct stage *stage, const struct view *view,
                                  const struct place *place, int lanes)
{
    struct ir *ir = stage->ir;
    bool whole = is_all_present(place);
    struct ir_node *offset =
        whole ? view_offset(stage, view, place) : edge_offset(stage, view, *place, lanes);
    int ahead = stage->schedule.prefetch / dtype_size(view->dtype);
    if (ahead && view->buffer->kind == IR_INPUT && 2 * place->count > lanes &&
        begins_line(stage, view, offset))
        ir_prefetch(ir, view->buffer, ir_plus(ir, offset, ahead));
    if (whole || lanes == 1 || (place->unguarded && !ir_can_mask(ir, view->buffer)))
        return ir_named(view->buffer->name, ir_load(ir, view->buffer, offset, lanes, place->count));
    return ir_named(view->buffer->name,
                    ir_load_some(ir, view->buffer, offset, lanes, present_lanes(ir, place)));
}

struct ir_node *load_bits(const struct stage *stage, const struct view *view, const struct place *place)
{
    if (may_meet_border(stage, view, place))
        return ir_named(view->buffer->name, load_with_border(stage, view, place));
    struct place stored = place_in_tensor(stage, view, *place);
    return load_lanes(stage, view, &stored, stage->schedule.lanes);
}

void store_bits(const struct stage *stage, const struct view *view, const struct place *place,
                struct ir_node *bits)
{
    struct ir *ir = stage->ir;
    struct ir_node *offset = view_offset(stage, view, place);
    if (is_all_present(place) || (place->unguarded && view->buffer->kind == IR_OUTPUT))
        ir_store(ir, view->buffer, offset, bits, place->count);
    else
        ir_store_some(ir, view->buffer, offset, bits, present_lanes(ir, place));
}

/* Whether a vector of the view's elements would be wider than the target's, and goes in two pieces. */
static bool is_double_width(const struct stage *stage, const struct view *view)
{
    int lanes = stage->schedule.lanes;
    return lanes > 1 && lanes * dtype_size(view->dtype) > ir_target(stage->ir)->vector_bytes;
}

/* AVX2 packs two vectors into one cheaply only within subvectors, which swaps the two middle quarters. */
static int cheap_order(struct ir *ir, int lanes, int lane)
{
    enum { WORDS = 8 };
    static const int swapped[WORDS] = {0, 1, 4, 5, 2, 3, 6, 7};
    return ir_target(ir)->has_subvectors && lanes == WORDS ? swapped[lane] : lane;
}

/* 64-bit indices as 32-bit ids. */
static struct ir_node *load_long_index(const struct stage *stage, const struct view *view,
                                       const struct place *place)
{
    struct ir *ir = stage->ir;
    int lanes = stage->schedule.lanes;
    int piece = (int)larger(lanes / 2, 1);
    struct place part = place_after(ir, *place, 0, (int)smaller(place->count, piece));
    struct ir_node *head = load_lanes(stage, view, &part, piece);
    if (lanes == 1) {
        struct ir_node *fits = ir_binary_int(ir, IR_LE, ir_bitcast(ir, IR_U64, head), INT32_MAX);
        return ir_convert(ir, IR_I32, ir_select(ir, fits, head, ir_int(ir, head->type, -1)));
    }

    struct ir_node *tail = head;
    if (place->count > piece) {
        part = place_after(ir, *place, piece, place->count - piece);
        tail = load_lanes(stage, view, &part, piece);
    }
    head = ir_bitcast(ir, IR_I32, head);
    tail = ir_bitcast(ir, IR_I32, tail);
    int order[IR_MAX_LANES], low[IR_MAX_LANES], high[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++) {
        order[lane] = cheap_order(ir, lanes, lane);
        low[lane] = 2 * order[lane];
        high[lane] = low[lane] + 1;
    }
    struct ir_node *fits = ir_binary_int(ir, IR_EQ, ir_shuffle(ir, head, tail, high, lanes), 0);
    struct ir_node *ids =
        ir_select(ir, fits, ir_shuffle(ir, head, tail, low, lanes), ir_int(ir, head->type, -1));
    return ir_shuffle(ir, ids, ids, order, lanes);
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
        struct place part = place_after(ir, *place, first, (int)smaller(place->count - first, lanes / 2));
        store_bits(stage, view, &part, ir_bitcast(ir, IR_I64, words));
    }
}
