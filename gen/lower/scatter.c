#include "gen/lower/scatter.h"

#include "gen/lower/element.h"

static void clear_run(const struct pass *pass, struct ir_node *offset, struct ir_node *length)
{
    struct ir *ir = pass->ir;
    const struct ir_buffer *buffer = pass->target.buffer;
    struct ir_node *done = ir_index(ir, 0);
    for (int lanes = pass->schedule.lanes;; lanes = 1) {
        struct ir_node *end = ir_binary_int(ir, IR_DIV, length, lanes);
        struct ir_node *vector = ir_begin_loop(ir, "cleared", done, end);
        ir_store(ir, buffer, ir_add(ir, offset, ir_times(ir, vector, lanes)),
                 ir_int(ir, ir_vector(buffer->scalar, lanes), 0), lanes);
        ir_end(ir);
        if (lanes == 1)
            return;
        done = ir_times(ir, end, lanes);
    }
}

static int64_t plane_size(const struct pass *pass)
{
    return pass->target.pitch[SIDE_OUTER] / pass->target.pitch[AXIS_W];
}

static void clear_plane(const struct pass *pass, const struct box *box, struct ir_node *plane)
{
    struct ir *ir = pass->ir;
    struct range channels = box->sides[SIDE_INNER];
    if (channels.end->low == pass->nest->inner && channels.first->high == 0) {
        clear_run(pass, plane, ir_index(ir, pass->target.pitch[SIDE_OUTER]));
        return;
    }
    struct ir_node *position = ir_begin_loop(ir, "position", ir_index(ir, 0), ir_index(ir, plane_size(pass)));
    struct ir_node *pixel = ir_add(ir, plane, ir_times(ir, position, pass->nest->inner));
    clear_run(pass, ir_add(ir, pixel, channels.first), ir_sub(ir, channels.end, channels.first));
    ir_end(ir);
}

/* One comparison without sign rules out both ends. */
static struct ir_node *is_within(struct ir *ir, struct ir_node *index, int64_t size)
{
    enum ir_scalar word = ir_scalar_size(index->type.scalar) == 4 ? IR_U32 : IR_U64;
    return ir_binary_int(ir, IR_LT, ir_bitcast(ir, word, index), size);
}

/* A table from tap numbers to positions in the plane. A number that is no valid tap has -1. */
static const struct ir_buffer *declare_tap_table(const struct pass *pass)
{
    struct ir *ir = pass->ir;
    struct ir_type type = code_type(pass);
    const struct ir_buffer *table = ir_add_buffer(
        ir, (struct ir_buffer){
                .name = "taps", .kind = IR_SCRATCH, .scalar = type.scalar, .elements = TAP_NUMBERS});
    struct ir_node *vector =
        ir_begin_loop(ir, "vector", ir_index(ir, 0), ir_index(ir, TAP_NUMBERS / type.lanes));
    ir_store(ir, table, ir_times(ir, vector, type.lanes), ir_int(ir, type, -1), type.lanes);
    ir_end(ir);
    return table;
}

/* The table's entries for a window, from tap `first` on. */
static struct ir_node *locate_taps(const struct pass *pass, const struct place *window, struct ir_type type,
                                   int64_t first)
{
    struct ir *ir = pass->ir;
    struct ir_node *located = ir_int(ir, type, 0);
    struct ir_node *valid = NULL;
    for (int i = 0; i < AXIS_COUNT; i++) {
        const struct axis *axis = &pass->nest->maps[i].axis;
        int64_t outside = axis->size + axis->before;
        int64_t steps[IR_MAX_LANES];
        for (int lane = 0; lane < type.lanes; lane++) {
            int64_t tap = (first + lane) / pass->nest->codes.weight[i] % axis->kernel;
            steps[lane] = first + lane < problem_taps(pass->nest->problem)
                              ? smaller(tap * axis->dilation, outside)
                              : outside;
        }
        struct ir_node *start = ir_plus(ir, ir_times(ir, window->at[i], axis->stride), -axis->before);
        struct ir_node *position = ir_add(ir, ir_splat(ir, ir_convert(ir, type.scalar, start), type.lanes),
                                          ir_ints(ir, type, steps));
        struct ir_node *inside = is_within(ir, position, axis->size);
        valid = valid ? ir_binary(ir, IR_AND, valid, inside) : inside;
        located = ir_add(ir, ir_times(ir, located, axis->size), position);
    }
    return ir_select(ir, valid, located, ir_int(ir, type, -1));
}

static void fill_tap_table(const struct pass *pass, const struct place *window, const struct ir_buffer *table)
{
    /* Entries are read back at once, and Intel's cores stall on those that come from a wider store. */
    enum { FORWARDED_BYTES = 32 };
    struct ir_type type = code_type(pass);
    type.lanes = (int)smaller(type.lanes, FORWARDED_BYTES / ir_scalar_size(type.scalar));
    for (int first = 0; first < problem_taps(pass->nest->problem); first += type.lanes)
        ir_store(pass->ir, table, ir_index(pass->ir, first), locate_taps(pass, window, type, first),
                 type.lanes);
}

static void scatter_window(const struct pass *pass, const struct place *window, struct ir_node *plane,
                           const struct ir_buffer *taps)
{
    struct ir *ir = pass->ir;
    enum ir_scalar offsets = ir_kernel_of(ir)->index;
    struct ir_node *index = ir_load(ir, pass->aside.buffer, view_offset(pass, &pass->aside, window), 1, 1);
    if (taps)
        index = ir_load(ir, taps, ir_convert(ir, offsets, index), 1, 1);
    ir_begin_if(ir, is_within(ir, ir_named("winner", ir_convert(ir, IR_I64, index)), plane_size(pass)));
    struct ir_node *pixel = ir_times(ir, ir_convert(ir, offsets, index), pass->nest->inner);
    struct ir_node *offset = ir_add(ir, ir_add(ir, plane, window->at[SIDE_INNER]), pixel);
    struct ir_node *value = ir_load(ir, pass->source.buffer, view_offset(pass, &pass->source, window), 1, 1);
    if (pass->nest->reduction == REDUCE_MAX_GRADIENT)
        value = ir_add(ir, ir_load(ir, pass->target.buffer, offset, 1, 1), value);
    ir_store(ir, pass->target.buffer, offset, value, 1);
    ir_end(ir);
}

void scatter_box(const struct pass *pass, const struct box *box)
{
    struct ir *ir = pass->ir;
    struct range planes = box->sides[SIDE_OUTER];
    int64_t plane_pitch = pass->target.pitch[SIDE_OUTER];
    struct ir_node *plane = ir_begin_loop(ir, "plane", planes.first, planes.end);
    clear_plane(pass, box, ir_add(ir, pass->target.origin, ir_times(ir, plane, plane_pitch)));
    ir_end(ir);

    /* Neighbouring windows often name one element, and would wait for each other. Planes and channels never
     * do, so they are the inner loops. */
    const struct ir_buffer *taps = pass->nest->codes.relative ? declare_tap_table(pass) : NULL;
    struct place window = {.count = 1};
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        window.at[axis] =
            ir_begin_loop(ir, "window", ir_index(ir, 0), ir_index(ir, pass->nest->maps[axis].sources));
    if (taps)
        fill_tap_table(pass, &window, taps);
    window.at[SIDE_OUTER] = ir_begin_loop(ir, "plane", planes.first, planes.end);
    window.at[SIDE_INNER] =
        ir_begin_loop(ir, "channel", box->sides[SIDE_INNER].first, box->sides[SIDE_INNER].end);
    scatter_window(pass, &window,
                   ir_add(ir, pass->target.origin, ir_times(ir, window.at[SIDE_OUTER], plane_pitch)), taps);
    for (int side = 0; side < SIDE_COUNT; side++)
        ir_end(ir);
}
