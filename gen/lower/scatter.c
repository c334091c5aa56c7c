#include "gen/lower/scatter.h"

#include "gen/lower/element.h"
#include "gen/lower/forward.h"
#include "gen/lower/position.h"
#include "gen/lower/ranges.h"
#include "gen/lower/tap_table.h"
#include "gen/lower/walk.h"

void clear_run(const struct stage *stage, const struct ir_buffer *buffer, struct ir_node *offset,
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

/* The positions in a plane of the output, along the axes from `first` on. */
static struct ir_node *positions_from(const struct stage *stage, int first)
{
    struct ir_node *positions = ir_index(stage->ir, 1);
    for (int axis = AXIS_W; axis >= first; axis--)
        positions = ir_mul(stage->ir, positions, side_length(stage->ir, stage->nest, axis));
    return ir_clamp(stage->ir, positions, 1,
                    ir_kernel_of(stage->ir)->index == IR_I32 ? INT32_MAX : MAX_ELEMENTS);
}

static struct ir_node *plane_size(const struct stage *stage)
{
    return positions_from(stage, AXIS_D);
}

static void clear_plane(const struct stage *stage, const struct box *box, struct ir_node *plane)
{
    struct ir *ir = stage->ir;
    struct ir_range channels = box->sides[SIDE_INNER];
    if (channels.end->low == stage->nest->inner && channels.first->high == 0) {
        clear_run(stage, stage->output.buffer, plane, stage->output.pitch[SIDE_OUTER]);
        return;
    }
    struct ir_node *position = ir_begin_loop(ir, "position", ir_index(ir, 0), plane_size(stage));
    struct ir_node *pixel = ir_add(ir, plane, ir_mul(ir, position, stage->output.pitch[AXIS_W]));
    clear_run(stage, stage->output.buffer, ir_add(ir, pixel, channels.first),
              ir_sub(ir, channels.end, channels.first));
    ir_end(ir);
}

static struct ir_node *plane_offset(const struct stage *stage, struct ir_node *plane)
{
    return ir_add(stage->ir, stage->output.origin, ir_mul(stage->ir, plane, stage->output.pitch[SIDE_OUTER]));
}

void clear_planes(const struct stage *stage, const struct box *box)
{
    struct ir *ir = stage->ir;
    ir_comment(ir, "Clear the output");
    struct ir_node *plane =
        ir_begin_loop(ir, "plane", box->sides[SIDE_OUTER].first, box->sides[SIDE_OUTER].end);
    clear_plane(stage, box, plane_offset(stage, plane));
    ir_end(ir);
}

struct scatter {
    struct stage stage;
    const struct units *units;
    struct box box; /* the planes and channels at hand */
    const struct ir_buffer *taps;

    /* Scratch, as `units` describes it; each may be NULL. An entry of `owners` is the position whose error is
     * kept. A band has an entry for each of `channels` at each position. */
    const struct ir_buffer *errors, *owners, *sums;
    struct ir_node *band_first;
    int64_t channels;
};

/* The position in the plane that a window names, which may be any number. */
static struct ir_node *winner_of(const struct scatter *scatter, const struct place *window)
{
    const struct stage *stage = &scatter->stage;
    struct ir *ir = stage->ir;
    struct ir_node *index =
        ir_load(ir, stage->per_window.buffer, view_offset(stage, &stage->per_window, window), 1, 1);
    if (scatter->taps)
        index = ir_load(ir, scatter->taps, ir_convert(ir, ir_kernel_of(ir)->index, index), 1, 1);
    return ir_named("winner", ir_convert(ir, IR_I64, index));
}

static struct ir_node *element_at(const struct stage *stage, const struct place *window,
                                  struct ir_node *position)
{
    struct ir *ir = stage->ir;
    return ir_add(ir, ir_add(ir, plane_offset(stage, window->at[SIDE_OUTER]), window->at[SIDE_INNER]),
                  ir_mul(ir, position, stage->output.pitch[AXIS_W]));
}

/* Opens a branch for a winner that lies in the plane, and returns its position. */
static struct ir_node *begin_winner(const struct stage *stage, struct ir_node *winner)
{
    ir_begin_usual(stage->ir, is_within(stage->ir, winner, plane_size(stage)));
    return ir_convert(stage->ir, ir_kernel_of(stage->ir)->index, winner);
}

static void begin_side(struct ir *ir, const struct box *box, int side, struct place *window)
{
    const char *name = side < AXIS_COUNT ? "window" : side == SIDE_OUTER ? "plane" : "channel";
    window->at[side] = ir_begin_loop(ir, name, box->sides[side].first, box->sides[side].end);
}

static void write_to_winner(const struct scatter *scatter, const struct place *window)
{
    const struct stage *stage = &scatter->stage;
    struct ir *ir = stage->ir;
    struct ir_node *element = element_at(stage, window, begin_winner(stage, winner_of(scatter, window)));
    struct ir_node *value =
        ir_load(ir, stage->source.buffer, view_offset(stage, &stage->source, window), 1, 1);
    if (stage->nest->reduction == REDUCE_MAX_GRADIENT)
        value = ir_add(ir, ir_load(ir, stage->output.buffer, element, 1, 1),
                       winners_share(stage, value, element));
    ir_store(ir, stage->output.buffer, element, value, 1);
    ir_end(ir);
}

/* Turning a loop would cost as much as a window does. So a turn takes several, if every unit has a multiple
 * of that. */
static int64_t unrolled_along(const struct scatter *scatter, int side)
{
    enum { MOST_UNROLLED = 8 };
    const struct units *units = scatter->units;
    if (side_is_open(scatter->stage.nest, side) || ir_target(scatter->stage.ir)->small_code)
        return 1;
    return common_divisor(MOST_UNROLLED, common_divisor(units->size[side], units->length[side]));
}

/* Neighbouring windows often name one element, and would wait for each other. Planes and channels never do,
 * so they are the inner loops. */
static void scatter_singly(const struct scatter *scatter, const struct box *windows)
{
    const struct stage *stage = &scatter->stage;
    struct ir *ir = stage->ir;
    struct place window = {.count = 1};
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        begin_side(ir, windows, axis, &window);
    if (scatter->taps)
        fill_tap_table(stage, &window, scatter->taps);
    int side = stage->nest->inner > 1 ? SIDE_INNER : SIDE_OUTER;
    begin_side(ir, windows, side == SIDE_INNER ? SIDE_OUTER : SIDE_INNER, &window);

    int64_t unrolled = unrolled_along(scatter, side);
    struct ir_range range = windows->sides[side];
    struct ir_node *turn = ir_begin_loop(ir, side == SIDE_INNER ? "channel" : "plane",
                                         ir_binary_int(ir, IR_DIV, range.first, unrolled),
                                         ir_binary_int(ir, IR_DIV, range.end, unrolled));
    for (int i = 0; i < unrolled; i++) {
        window.at[side] = ir_plus(ir, ir_times(ir, turn, unrolled), i);
        write_to_winner(scatter, &window);
    }
    end_loops(ir, SIDE_COUNT);
}

static struct ir_node *band_entry(const struct scatter *scatter, const struct place *window,
                                  struct ir_node *position)
{
    struct ir *ir = scatter->stage.ir;
    return ir_add(ir, ir_times(ir, ir_sub(ir, position, scatter->band_first), scatter->channels),
                  ir_sub(ir, window->at[SIDE_INNER], scatter->box.sides[SIDE_INNER].first));
}

/* Kahan's summation: what rounding took from an element's sum last time joins its next term. */
static void add_compensated(const struct scatter *scatter, const struct place *window, struct ir_node *winner,
                            struct ir_node *term)
{
    const struct stage *stage = &scatter->stage;
    struct ir *ir = stage->ir;
    struct ir_node *position = begin_winner(stage, winner);
    struct ir_node *zero = ir_int(ir, term->type, 0);
    struct ir_node *entry = NULL, *error = NULL;
    if (scatter->owners) {
        struct ir_node *column = ir_binary(ir, IR_REM, position, side_length(ir, stage->nest, AXIS_W));
        struct ir_node *owner = ir_convert(ir, scatter->owners->scalar, position);
        entry = ir_binary_int(ir, IR_REM, column, scatter->units->recent);
        error = ir_select(ir, ir_binary(ir, IR_EQ, ir_load(ir, scatter->owners, entry, 1, 1), owner),
                          ir_load(ir, scatter->errors, entry, 1, 1), zero);
    } else {
        ir_begin_if(
            ir, is_within(ir, ir_sub(ir, position, scatter->band_first), ir_index(ir, scatter->units->band)));
        entry = band_entry(scatter, window, position);
        error = ir_load(ir, scatter->errors, entry, 1, 1);
    }

    const struct ir_buffer *sums = scatter->sums ? scatter->sums : stage->output.buffer;
    struct ir_node *element = scatter->sums ? entry : element_at(stage, window, position);
    struct ir_node *sum = ir_load(ir, sums, element, 1, 1);
    term = ir_add(ir, winners_share(stage, term, element_at(stage, window, position)), error);
    struct ir_node *total = ir_add(ir, sum, term);
    error = ir_named("error", ir_sub(ir, term, ir_sub(ir, total, sum)));
    struct ir_node *finite = ir_binary_int(ir, IR_EQ, ir_sub(ir, error, error), 0);
    ir_store(ir, scatter->errors, entry, ir_select(ir, finite, error, zero), 1);
    ir_store(ir, sums, element, total, 1);
    if (scatter->owners)
        ir_store(ir, scatter->owners, entry, ir_convert(ir, scatter->owners->scalar, position), 1);
    end_loops(ir, scatter->owners ? 1 : 2);
}

/* A winner has a run of windows along a row, which are summed first. */
static void scatter_runs(const struct scatter *scatter, const struct box *windows)
{
    struct stage stage = scatter->stage;
    stage.schedule.lanes = 1;
    struct ir *ir = stage.ir;
    struct place window = {.count = 1};
    begin_side(ir, windows, SIDE_OUTER, &window);
    begin_side(ir, windows, SIDE_INNER, &window);
    if (scatter->owners && scatter->channels > 1)
        clear_run(&scatter->stage, scatter->errors, ir_index(ir, 0), ir_index(ir, scatter->errors->elements));
    begin_side(ir, windows, AXIS_D, &window);
    begin_side(ir, windows, AXIS_H, &window);
    struct ir_range row = windows->sides[AXIS_W];
    struct ir_node *stretch = ir_begin_loop(ir, "stretch", ir_index(ir, 0),
                                            ir_divide_up(ir, ir_sub(ir, row.end, row.first), LONGEST_CHAIN));
    struct ir_node *first = ir_add(ir, row.first, ir_times(ir, stretch, LONGEST_CHAIN));
    struct ir_variable *last = ir_declare(ir, "last_winner", ir_int(ir, ir_vector(IR_I64, 1), -1));
    struct ir_variable *run = ir_declare(ir, "run", zero_sum(&stage).value);

    window.at[AXIS_W] =
        ir_begin_loop(ir, "window", first, ir_binary(ir, IR_MIN, ir_plus(ir, first, LONGEST_CHAIN), row.end));
    if (scatter->taps)
        fill_tap_table(&scatter->stage, &window, scatter->taps);
    struct ir_node *winner = winner_of(scatter, &window);
    struct ir_node *last_winner = ir_get(ir, last);
    ir_begin_if(ir, ir_binary(ir, IR_NE, winner, last_winner));
    add_compensated(scatter, &window, last_winner, ir_get(ir, run));
    ir_set(ir, last, winner);
    ir_set(ir, run, zero_sum(&stage).value);
    ir_end(ir);
    ir_set(ir, run, ir_add(ir, ir_get(ir, run), load_number(&stage, &stage.source, &window)));
    ir_end(ir);

    last_winner = ir_get(ir, last);
    add_compensated(scatter, &window, last_winner, ir_get(ir, run));
    end_loops(ir, SIDE_COUNT);
}

static void scatter_windows(struct scatter *scatter, const struct box *windows)
{
    struct ir *ir = scatter->stage.ir;
    bool from_x = nest_needs_forward(scatter->stage.nest);
    struct box tile = *windows;
    if (from_x) {
        struct nest nest = nest_forward(scatter->stage.nest);
        struct stage forward = begin_window_tiles(&scatter->stage, &nest, scatter->units, windows, &tile);
        ir_comment(ir, "Forward: the winner of each window of a tile, into scratch");
        walk_box(&forward, &tile);
    }
    ir_comment(ir, "Each window writes to its winner");
    (scatter->errors ? scatter_runs : scatter_singly)(scatter, &tile);
    end_loops(ir, from_x ? AXIS_COUNT : 0);
}

/* The windows that may hold a position of the band. Only the outermost axis that has several positions rules
 * some out. */
static struct box windows_over(const struct scatter *scatter)
{
    const struct stage *stage = &scatter->stage;
    struct ir *ir = stage->ir;
    struct box windows = scatter->box;
    int64_t band = scatter->units->band;
    bool outermost = band && band < plane_size(stage)->high;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const struct axis_map *map = &stage->nest->maps[axis];
        windows.sides[axis] = range_up_to(ir, map_sources(ir, map));
        if (outermost) {
            struct ir_node *pitch = positions_from(stage, axis + 1);
            struct ir_node *end = ir_quotient_up(ir, ir_plus(ir, scatter->band_first, band), pitch);
            struct ir_range rows = {ir_binary(ir, IR_DIV, scatter->band_first, pitch),
                                    ir_binary(ir, IR_MIN, end, map_outputs(ir, map))};
            windows.sides[axis] = sources_reached(ir, map, rows);
        }
        outermost = outermost && map->outputs == 1;
    }
    return windows;
}

static void round_band(const struct scatter *scatter)
{
    struct stage stage = scatter->stage;
    stage.schedule.lanes = 1;
    struct ir *ir = stage.ir;
    struct place place = {.at[AXIS_D] = ir_index(ir, 0), .at[AXIS_H] = ir_index(ir, 0), .count = 1};
    struct ir_node *end =
        ir_binary(ir, IR_MIN, ir_plus(ir, scatter->band_first, scatter->units->band), plane_size(&stage));
    ir_comment(ir, "Round the band's sums");
    place.at[SIDE_OUTER] = scatter->box.sides[SIDE_OUTER].first;
    place.at[AXIS_W] = ir_begin_loop(ir, "position", scatter->band_first, end);
    begin_side(ir, &scatter->box, SIDE_INNER, &place);
    store_number(&stage, &stage.output, &place,
                 ir_load(ir, scatter->sums, band_entry(scatter, &place, place.at[AXIS_W]), 1, 1));
    end_loops(ir, 2);
}

static void scatter_bands(struct scatter *scatter)
{
    const struct stage *stage = &scatter->stage;
    struct ir *ir = stage->ir;
    int64_t band = scatter->units->band;
    struct ir_node *entries =
        ir_times(ir, ir_binary_int(ir, IR_MIN, plane_size(stage), band), scatter->channels);
    scatter->errors = add_scratch(ir, "errors", stage->nest->scalar, entries->high);
    if (!sums_in_place(stage->nest))
        scatter->sums = add_scratch(ir, "sums", stage->nest->scalar, entries->high);

    struct ir_range *planes = &scatter->box.sides[SIDE_OUTER], *channels = &scatter->box.sides[SIDE_INNER];
    *planes = begin_pieces(ir, *planes, scatter->units->size[SIDE_OUTER], 1, 1);
    *channels = begin_pieces(ir, *channels, scatter->units->size[SIDE_INNER], scatter->channels, 1);
    struct ir_node *number =
        ir_begin_loop(ir, "band", ir_index(ir, 0), ir_divide_up(ir, plane_size(stage), band));
    scatter->band_first = ir_times(ir, number, band);
    clear_run(stage, scatter->errors, ir_index(ir, 0), entries);
    if (scatter->sums)
        clear_run(stage, scatter->sums, ir_index(ir, 0), entries);
    struct box windows = windows_over(scatter);
    scatter_windows(scatter, &windows);
    if (scatter->sums)
        round_band(scatter);
    end_loops(ir, 3);
}

void scatter_box(const struct stage *stage, const struct units *units, const struct box *box)
{
    struct ir *ir = stage->ir;
    struct scatter scatter = {.stage = *stage, .units = units, .box = *box, .channels = 1};
    if (sums_in_place(stage->nest))
        clear_planes(stage, box);
    if (stage->nest->ids.relative)
        scatter.taps = declare_tap_table(stage);
    if (units->staged) {
        declare_tile(&scatter.stage, units);
        scatter.channels = units->size[SIDE_INNER];
    }
    if (units->recent) {
        scatter.errors = add_scratch(ir, "errors", stage->nest->scalar, units->recent);
        scatter.owners = add_scratch(ir, "owners", id_type(stage).scalar, units->recent);
        clear_run(stage, scatter.errors, ir_index(ir, 0), ir_index(ir, units->recent));
        clear_run(stage, scatter.owners, ir_index(ir, 0), ir_index(ir, units->recent));
    }
    if (units->band) {
        scatter_bands(&scatter);
        return;
    }
    struct box windows = windows_over(&scatter);
    scatter_windows(&scatter, &windows);
}
