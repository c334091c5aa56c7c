#include "gen/lower/scatter.h"

#include "gen/lower/element.h"
#include "gen/lower/position.h"

/* The run of a plane's positions that windows are written to. */
struct band {
    struct ir_node *first;
    int64_t length;
    const struct ir_buffer *errors; /* for each position, what its sum has lost to rounding; or NULL */
};

static void clear_run(const struct stage *stage, const struct ir_buffer *buffer, struct ir_node *offset,
                      struct ir_node *length)
{
    struct ir *ir = stage->ir;
    struct ir_node *done = ir_index(ir, 0);
    for (int lanes = stage->schedule.lanes;; lanes = 1) {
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

static int64_t plane_size(const struct stage *stage)
{
    return stage->output.pitch[SIDE_OUTER] / stage->output.pitch[AXIS_W];
}

static void clear_plane(const struct stage *stage, const struct box *box, struct ir_node *plane)
{
    struct ir *ir = stage->ir;
    struct ir_range channels = box->sides[SIDE_INNER];
    if (channels.end->low == stage->nest->inner && channels.first->high == 0) {
        clear_run(stage, stage->output.buffer, plane, ir_index(ir, stage->output.pitch[SIDE_OUTER]));
        return;
    }
    struct ir_node *position =
        ir_begin_loop(ir, "position", ir_index(ir, 0), ir_index(ir, plane_size(stage)));
    struct ir_node *pixel = ir_add(ir, plane, ir_times(ir, position, stage->nest->inner));
    clear_run(stage, stage->output.buffer, ir_add(ir, pixel, channels.first),
              ir_sub(ir, channels.end, channels.first));
    ir_end(ir);
}

/* Without its sign a negative index is huge, so one comparison checks both ends. */
static struct ir_node *is_within(struct ir *ir, struct ir_node *index, int64_t size)
{
    enum ir_scalar word = ir_scalar_size(index->type.scalar) == 4 ? IR_U32 : IR_U64;
    return ir_binary_int(ir, IR_LT, ir_bitcast(ir, word, index), size);
}

/* A table from tap numbers to positions in the plane. A number that is no valid tap has -1. */
static const struct ir_buffer *declare_tap_table(const struct stage *stage)
{
    struct ir *ir = stage->ir;
    struct ir_type type = id_type(stage);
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
static struct ir_node *locate_taps(const struct stage *stage, const struct place *window, struct ir_type type,
                                   int64_t first)
{
    struct ir *ir = stage->ir;
    struct ir_node *located = ir_int(ir, type, 0);
    struct ir_node *valid = NULL;
    for (int i = 0; i < AXIS_COUNT; i++) {
        const struct axis *axis = &stage->nest->maps[i].axis;
        int64_t outside = axis->size + axis->before;
        int64_t steps[IR_MAX_LANES];
        for (int lane = 0; lane < type.lanes; lane++) {
            int64_t tap = (first + lane) / stage->nest->ids.weight[i] % axis->kernel;
            steps[lane] = first + lane < problem_taps(stage->nest->problem)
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

static void fill_tap_table(const struct stage *stage, const struct place *window,
                           const struct ir_buffer *table)
{
    /* Entries are read back at once, and Intel's cores stall on those that come from a wider store. */
    enum { FORWARDED_BYTES = 32 };
    struct ir_type type = id_type(stage);
    type.lanes = (int)smaller(type.lanes, FORWARDED_BYTES / ir_scalar_size(type.scalar));
    for (int first = 0; first < problem_taps(stage->nest->problem); first += type.lanes)
        ir_store(stage->ir, table, ir_index(stage->ir, first), locate_taps(stage, window, type, first),
                 type.lanes);
}

/* Kahan's summation: what rounding took from the sum last time joins the next term. */
static struct ir_node *add_compensated(struct ir *ir, struct ir_node *sum, struct ir_node *term,
                                       const struct ir_buffer *errors, struct ir_node *place)
{
    term = ir_add(ir, term, ir_load(ir, errors, place, 1, 1));
    struct ir_node *total = ir_add(ir, sum, term);
    struct ir_node *error = ir_named("error", ir_sub(ir, term, ir_sub(ir, total, sum)));
    struct ir_node *finite = ir_binary_int(ir, IR_EQ, ir_sub(ir, error, error), 0);
    ir_store(ir, errors, place, ir_select(ir, finite, error, ir_int(ir, error->type, 0)), 1);
    return total;
}

static void scatter_window(const struct stage *stage, const struct place *window, const struct band *band,
                           const struct ir_buffer *taps)
{
    struct ir *ir = stage->ir;
    enum ir_scalar offsets = ir_kernel_of(ir)->index;
    struct ir_node *index =
        ir_load(ir, stage->per_window.buffer, view_offset(stage, &stage->per_window, window), 1, 1);
    if (taps)
        index = ir_load(ir, taps, ir_convert(ir, offsets, index), 1, 1);
    ir_begin_if(ir, is_within(ir, ir_named("winner", ir_convert(ir, IR_I64, index)), plane_size(stage)));
    struct ir_node *position = ir_convert(ir, offsets, index);
    struct ir_node *in_band = ir_sub(ir, position, band->first);
    if (band->errors)
        ir_begin_if(ir, is_within(ir, in_band, band->length));

    struct ir_node *plane = ir_add(ir, stage->output.origin,
                                   ir_times(ir, window->at[SIDE_OUTER], stage->output.pitch[SIDE_OUTER]));
    struct ir_node *offset =
        ir_add(ir, ir_add(ir, plane, window->at[SIDE_INNER]), ir_times(ir, position, stage->nest->inner));
    struct ir_node *value =
        ir_load(ir, stage->source.buffer, view_offset(stage, &stage->source, window), 1, 1);
    if (stage->nest->reduction == REDUCE_MAX_GRADIENT) {
        struct ir_node *sum = ir_load(ir, stage->output.buffer, offset, 1, 1);
        value =
            band->errors ? add_compensated(ir, sum, value, band->errors, in_band) : ir_add(ir, sum, value);
    }
    ir_store(ir, stage->output.buffer, offset, value, 1);
    if (band->errors)
        ir_end(ir);
    ir_end(ir);
}

/* Opens the loops over the windows that may hold a position of the band. Only the outermost axis that has
 * several positions rules some out. */
static void begin_windows(const struct stage *stage, const struct band *band, struct place *window)
{
    struct ir *ir = stage->ir;
    int64_t pitch = plane_size(stage);
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const struct axis_map *map = &stage->nest->maps[axis];
        struct ir_range windows = {ir_index(ir, 0), ir_index(ir, map->sources)};
        bool outermost = pitch == plane_size(stage);
        pitch /= map->outputs;
        if (outermost && band->length < plane_size(stage)) {
            struct ir_node *end = ir_divide_up(ir, ir_plus(ir, band->first, band->length), pitch);
            struct ir_range rows = {ir_binary_int(ir, IR_DIV, band->first, pitch),
                                    ir_binary_int(ir, IR_MIN, end, map->outputs)};
            windows = sources_reached(ir, map, rows);
        }
        window->at[axis] = ir_begin_loop(ir, "window", windows.first, windows.end);
    }
}

static void begin_planes(struct ir *ir, const struct box *box, struct place *window)
{
    window->at[SIDE_OUTER] =
        ir_begin_loop(ir, "plane", box->sides[SIDE_OUTER].first, box->sides[SIDE_OUTER].end);
    window->at[SIDE_INNER] =
        ir_begin_loop(ir, "channel", box->sides[SIDE_INNER].first, box->sides[SIDE_INNER].end);
}

/* Opens the loop over a plane's bands. */
static struct band begin_bands(const struct stage *stage, int64_t length)
{
    struct ir *ir = stage->ir;
    struct band band = {.length = length};
    band.errors = ir_add_buffer(ir, (struct ir_buffer){.name = "errors",
                                                       .kind = IR_SCRATCH,
                                                       .scalar = stage->output.buffer->scalar,
                                                       .elements = length});
    struct ir_node *count = ir_index(ir, divide_up(plane_size(stage), length));
    band.first = ir_times(ir, ir_begin_loop(ir, "band", ir_index(ir, 0), count), length);
    clear_run(stage, band.errors, ir_index(ir, 0), ir_index(ir, length));
    return band;
}

void scatter_box(const struct stage *stage, const struct box *box, int64_t band_length)
{
    struct ir *ir = stage->ir;
    struct ir_range planes = box->sides[SIDE_OUTER];
    ir_comment(ir, "Clear the output");
    struct ir_node *plane = ir_begin_loop(ir, "plane", planes.first, planes.end);
    clear_plane(stage, box,
                ir_add(ir, stage->output.origin, ir_times(ir, plane, stage->output.pitch[SIDE_OUTER])));
    ir_end(ir);

    /* Neighbouring windows often name one element, and would wait for each other. Planes and channels never
     * do, so they are the inner loops, unless each needs the scratch for its errors. */
    const struct ir_buffer *taps = stage->nest->ids.relative ? declare_tap_table(stage) : NULL;
    ir_comment(ir, "Each window writes to its winner");
    struct place window = {.count = 1};
    struct band band = {ir_index(ir, 0), plane_size(stage), NULL};
    if (band_length) {
        begin_planes(ir, box, &window);
        band = begin_bands(stage, band_length);
    }
    begin_windows(stage, &band, &window);
    if (taps)
        fill_tap_table(stage, &window, taps);
    if (!band_length)
        begin_planes(ir, box, &window);
    scatter_window(stage, &window, &band, taps);
    for (int loop = 0; loop < SIDE_COUNT + (band_length > 0); loop++)
        ir_end(ir);
}
