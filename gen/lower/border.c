#include "gen/lower/border.h"

#include "gen/lower/view.h"

/* The position in x that fills one of the nest, as numpy.pad has it. A mirror repeats after twice the size,
 * which a position that is sure to be `in_nest` reaches only in a border as wide as x. */
static struct ir_node *filled_from(const struct stage *stage, int axis_number, struct ir_node *position,
                                   bool in_nest)
{
    struct ir *ir = stage->ir;
    const struct axis *axis = &stage->nest->maps[axis_number].axis;
    enum poolc_border border = stage->nest->problem->border;
    struct ir_node *size = stored_size(ir, axis), *last = ir_plus(ir, size, -1);
    position = ir_sub(ir, position, within_border(ir, axis).first);
    if (border == POOLC_BORDER_EDGE)
        return ir_binary(ir, IR_MIN, ir_binary_int(ir, IR_MAX, position, 0), last);

    int repeats_edge = border != POOLC_BORDER_REFLECT;
    struct ir_node *distance =
        ir_binary(ir, IR_MAX, position, ir_sub(ir, ir_index(ir, -repeats_edge), position));
    if (border == POOLC_BORDER_WRAP) {
        struct ir_node *rest = ir_binary(ir, IR_REM, distance, size);
        return ir_select(ir, ir_binary_int(ir, IR_LT, position, 0), ir_sub(ir, last, rest), rest);
    }
    struct ir_node *there_and_back = ir_plus(ir, ir_times(ir, last, 2), repeats_edge);
    struct ir_node *period = ir_binary_int(ir, IR_MAX, ir_plus(ir, there_and_back, repeats_edge), 1);
    bool narrow = in_nest && larger(axis->filled_before, axis->filled_after) < last->low;
    struct ir_node *rest = narrow ? distance : ir_binary(ir, IR_REM, distance, period);
    return ir_binary(ir, IR_MIN, rest, ir_sub(ir, there_and_back, rest));
}

bool may_meet_border(const struct stage *stage, const struct view *view, const struct place *place)
{
    return view->has_border && place->along_row && !place->clear_of_border &&
           axis_has_border(&stage->nest->maps[AXIS_W].axis);
}

struct place place_in_tensor(const struct stage *stage, const struct view *view, struct place place)
{
    struct ir *ir = stage->ir;
    for (int i = 0; i < AXIS_COUNT && view->has_border; i++) {
        const struct axis *axis = &stage->nest->maps[i].axis;
        if (i == AXIS_W && place.along_row)
            place.at[i] = ir_sub(ir, place.at[i], within_border(ir, axis).first);
        else if (axis_has_border(axis))
            place.at[i] = ir_named("filled_from", filled_from(stage, i, place.at[i], true));
    }
    return place;
}

/* A vector along a row: element `skipped` + i from position `w` on is in lane i. */
struct vector {
    const struct stage *stage;
    const struct ir_buffer *buffer;
    struct ir_node *row; /* its offset */
    struct ir_node *w;
    int64_t group, skipped;
    int count;
};

/* Puts the element at `offset` + elements[i] into lane i, reading nothing beyond the least and the greatest.
 */
static struct ir_node *load_elements(const struct vector *vector, struct ir_node *offset,
                                     const int64_t *elements)
{
    struct ir *ir = vector->stage->ir;
    int lanes = vector->stage->schedule.lanes;
    struct ir_node *result = NULL;
    for (int64_t done = 0;;) {
        struct range run = {INT64_MAX, 0};
        for (int lane = 0; lane < vector->count; lane++)
            run.first = elements[lane] < done ? run.first : smaller(run.first, elements[lane]);
        if (run.first == INT64_MAX)
            return result;
        int picks[IR_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++) {
            int64_t element = elements[smaller(lane, vector->count - 1)];
            bool taken = element >= run.first && element < run.first + lanes;
            picks[lane] = taken ? lanes + (int)(element - run.first) : element < done ? lane : -1;
            run.end = taken ? larger(run.end, element + 1) : run.end;
        }
        struct ir_node *piece =
            ir_load(ir, vector->buffer, ir_plus(ir, offset, run.first), lanes, (int)(run.end - run.first));
        result = ir_shuffle(ir, result ? result : piece, piece, picks, lanes);
        done = run.end;
    }
}

static struct ir_node *element_of(const struct vector *vector, struct ir_node *lane)
{
    struct ir *ir = vector->stage->ir;
    struct ir_node *element = ir_plus(ir, lane, vector->skipped);
    struct ir_node *w = ir_add(ir, vector->w, ir_binary_int(ir, IR_DIV, element, vector->group));
    return ir_add(ir, ir_times(ir, filled_from(vector->stage, AXIS_W, w, false), vector->group),
                  ir_binary_int(ir, IR_REM, element, vector->group));
}

/* For a vector whose pixels lie `step` apart in x, of which `least` is the first there. */
static struct ir_node *load_run(const struct vector *vector, struct ir_node *least, int64_t pixels, int step)
{
    struct ir *ir = vector->stage->ir;
    int64_t elements[IR_MAX_LANES] = {0};
    for (int lane = 0; lane < vector->count; lane++) {
        int64_t element = vector->skipped + lane, pixel = element / vector->group;
        elements[lane] =
            (step < 0 ? pixels - 1 - pixel : pixel * step) * vector->group + element % vector->group;
    }
    return load_elements(vector, ir_add(ir, vector->row, ir_times(ir, least, vector->group)), elements);
}

static struct ir_node *load_singly(const struct vector *vector)
{
    struct ir *ir = vector->stage->ir;
    const struct ir_buffer *relay = ir_relay(ir, vector->buffer);
    struct ir_node *lane = ir_begin_loop(ir, "lane", ir_index(ir, 0), ir_index(ir, vector->count));
    ir_store(ir, relay, lane,
             ir_load(ir, vector->buffer, ir_add(ir, vector->row, element_of(vector, lane)), 1, 1), 1);
    ir_end(ir);
    return ir_load(ir, relay, ir_index(ir, 0), vector->stage->schedule.lanes, vector->count);
}

/* Most vectors are one run of x: in order, mirrored, or its edge repeated. Their ends tell which. */
static struct ir_node *load_anywhere(const struct vector *vector)
{
    const struct stage *stage = vector->stage;
    struct ir *ir = stage->ir;
    enum poolc_border border = stage->nest->problem->border;
    int64_t pixels = divide_up(vector->skipped + vector->count, vector->group);
    struct ir_node *first = filled_from(stage, AXIS_W, vector->w, false);
    struct ir_node *last = filled_from(stage, AXIS_W, ir_plus(ir, vector->w, pixels - 1), false);
    const int steps[] = {1, border == POOLC_BORDER_EDGE ? 0 : -1};
    struct ir_node *is_run[2];
    for (int i = 0; i < 2; i++)
        is_run[i] = ir_binary_int(ir, IR_EQ, ir_sub(ir, last, first),
                                  border == POOLC_BORDER_WRAP ? pixels - 1 : steps[i] * (pixels - 1));
    struct ir_node *is_mixed = ir_binary_int(ir, IR_XOR, ir_binary(ir, IR_OR, is_run[0], is_run[1]), -1);

    struct ir_type type = ir_vector(vector->buffer->scalar, stage->schedule.lanes);
    struct ir_variable *loaded = ir_declare(ir, vector->buffer->name, ir_int(ir, type, 0));
    for (int i = 0; i < (border == POOLC_BORDER_WRAP ? 1 : 2); i++) {
        ir_begin_if(ir, is_run[i]);
        ir_set(ir, loaded, load_run(vector, i ? last : first, pixels, steps[i]));
        ir_end(ir);
    }
    ir_begin_if(ir, is_mixed);
    ir_set(ir, loaded, load_singly(vector));
    ir_end(ir);
    return ir_get(ir, loaded);
}

struct ir_node *load_with_border(const struct stage *stage, const struct view *view,
                                 const struct place *place)
{
    struct ir *ir = stage->ir;
    int64_t group = stage->nest->inner, skipped = ir_lane_int(place->at[SIDE_INNER], 0);
    struct place row = place_in_tensor(stage, view, *place);
    row.at[AXIS_W] = row.at[SIDE_INNER] = ir_index(ir, 0);
    struct vector vector = {.stage = stage,
                            .buffer = view->buffer,
                            .row = view_offset(stage, view, &row),
                            .w = ir_plus(ir, place->at[AXIS_W], skipped / group),
                            .group = group,
                            .skipped = skipped % group,
                            .count = place->count};
    if (vector.w->op == IR_CONSTANT && !stage->nest->maps[AXIS_W].axis.open) {
        int64_t elements[IR_MAX_LANES] = {0};
        for (int lane = 0; lane < vector.count; lane++)
            elements[lane] = element_of(&vector, ir_index(ir, lane))->low;
        return load_elements(&vector, vector.row, elements);
    }

    /* Outputs share a tap by asking for the same load, but statements are not shared as values are. So a load
     * that never runs, and is another for each row and position, remembers them. */
    struct ir_node *key =
        ir_binary(ir, IR_XOR, vector.row, ir_plus(ir, ir_times(ir, place->at[AXIS_W], group), skipped));
    struct ir_node *plain = ir_load(ir, view->buffer, key, stage->schedule.lanes, place->count);
    if (!plain->stand_in)
        plain->stand_in = load_anywhere(&vector);
    return plain->stand_in;
}
