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
    return ir_binary_int(ir, IR_LT, ir_bitcast(ir, IR_U64, ir_convert(ir, IR_I64, index)), size);
}

/* Turns a tap's number into its position in the plane, and says whether it has one. */
static struct ir_node *locate_tap(const struct pass *pass, const struct place *window, struct ir_node **index)
{
    struct ir *ir = pass->ir;
    struct ir_node *number = ir_convert(ir, ir_kernel_of(ir)->index, *index);
    struct ir_node *valid = is_within(ir, number, problem_taps(pass->nest->problem));
    *index = ir_index(ir, 0);
    for (int i = 0; i < AXIS_COUNT; i++) {
        const struct axis *axis = &pass->nest->maps[i].axis;
        struct ir_node *tap = ir_binary_int(ir, IR_DIV, number, pass->nest->codes.weight[i]);
        tap = i > 0 && pass->nest->codes.weight[i - 1] < problem_taps(pass->nest->problem)
                  ? ir_binary_int(ir, IR_REM, tap, axis->kernel)
                  : tap;
        struct ir_node *position = ir_plus(ir, ir_times(ir, window->at[i], axis->stride), -axis->before);
        position =
            ir_add(ir, position, ir_times(ir, axis->kernel > 1 ? tap : ir_index(ir, 0), axis->dilation));
        valid = ir_binary(ir, IR_AND, valid, is_within(ir, position, axis->size));
        *index = ir_add(ir, ir_times(ir, *index, axis->size), position);
    }
    return valid;
}

static void scatter_window(const struct pass *pass, const struct place *window, struct ir_node *plane)
{
    struct ir *ir = pass->ir;
    struct ir_node *index =
        ir_named("winner", ir_load(ir, pass->aside.buffer, view_offset(pass, &pass->aside, window), 1, 1));
    ir_begin_if(ir, pass->nest->codes.relative ? locate_tap(pass, window, &index)
                                               : is_within(ir, index, plane_size(pass)));
    struct ir_node *pixel = ir_times(ir, ir_convert(ir, ir_kernel_of(ir)->index, index), pass->nest->inner);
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
    struct place window = {.count = 1};
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        window.at[axis] =
            ir_begin_loop(ir, "window", ir_index(ir, 0), ir_index(ir, pass->nest->maps[axis].sources));
    window.at[SIDE_OUTER] = ir_begin_loop(ir, "plane", planes.first, planes.end);
    window.at[SIDE_INNER] =
        ir_begin_loop(ir, "channel", box->sides[SIDE_INNER].first, box->sides[SIDE_INNER].end);
    scatter_window(pass, &window,
                   ir_add(ir, pass->target.origin, ir_times(ir, window.at[SIDE_OUTER], plane_pitch)));
    for (int side = 0; side < SIDE_COUNT; side++)
        ir_end(ir);
}
