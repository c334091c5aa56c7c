/* A split where the lanes lie along W. Rows go to scratch with their padding, which is the only step that
 * meets a border. There unaligned loads grow each position's tap into its window. */
#include "gen/lower/position.h"
#include "gen/lower/ranges.h"
#include "gen/lower/split.h"

struct rows {
    const struct stage *stage;
    const struct box *box;
    const struct axis_map *map;
    const struct row_plan *plan;
    int64_t group;          /* elements at each position */
    struct ir_node *origin; /* the source position at which a row begins; it may lie in the padding */
    struct ir_node *span, *pitch;
};

/* The taps that are grown at each position. */
static int64_t grown_taps(const struct row_plan *plan)
{
    return plan->growth_count ? plan->growths[plan->growth_count - 1].taps : 0;
}

/* ROW_SPREAD: the last tap of an output, valid or not. */
static struct ir_node *last_tap(const struct rows *rows, struct ir_node *output)
{
    struct ir *ir = rows->stage->ir;
    const struct axis_map *map = rows->map;
    if (map->axis.adaptive)
        return ir_plus(ir, ir_divide_up(ir, ir_times(ir, ir_plus(ir, output, 1), map->advance), map->period),
                       -1);
    return ir_binary_int(ir, IR_DIV, ir_add(ir, output, axis_before(ir, &map->axis)), map->axis.stride);
}

/* No tap of the output lies before this, valid or not. */
static struct ir_node *first_tap(const struct rows *rows, struct ir_node *output)
{
    struct ir *ir = rows->stage->ir;
    const struct axis_map *map = rows->map;
    if (rows->plan->ending == ROW_SPREAD)
        return ir_plus(ir, last_tap(rows, output), -grown_taps(rows->plan));
    return ir_add(ir, ir_binary_int(ir, IR_DIV, ir_times(ir, output, map->advance), map->period),
                  ir_plus(ir, pad_slack(ir, &map->axis), map_taps(map, 0).first));
}

/* Filling */

static struct ir_range valid_sources(const struct rows *rows)
{
    struct ir *ir = rows->stage->ir;
    return rows->stage->sources || rows->map->axis.open ? taken_sources(rows->stage, AXIS_W)
                                                        : range_below(ir, used_sources(rows->map));
}

static void pad_rows(const struct rows *rows)
{
    const struct stage *stage = rows->stage;
    const struct staging *staging = stage->staging;
    struct ir *ir = stage->ir;
    int lanes = stage->schedule.lanes;
    struct ir_range valid = valid_sources(rows);
    struct ir_node *end = ir_add(ir, rows->origin, ir_plus(ir, rows->span, rows->plan->skipped));
    struct ir_range unfilled = {rows->origin, end};
    if (rows->map->axis.open && !axis_has_border(&rows->map->axis) && !rows->plan->skipped) {
        /* A chunk of an open row brings its own padding, so only one that has no element at all lacks it. */
        int64_t chunk = rows->plan->source_chunk;
        struct ir_node *last_chunk =
            ir_times(ir, ir_binary_int(ir, IR_DIV, ir_plus(ir, rows->span, -1), chunk), chunk);
        unfilled = (struct ir_range){ir_plus(ir, rows->origin, chunk - 1),
                                     ir_plus(ir, ir_add(ir, rows->origin, last_chunk), 1)};
    }
    ir_begin_if(ir, ir_binary(ir, IR_OR, ir_binary(ir, IR_LT, unfilled.first, valid.first),
                              ir_binary(ir, IR_LT, valid.end, unfilled.end)));
    ir_comment(ir, "Border: rows begin as padding");
    struct ir_range heights = rows->box->sides[AXIS_H];
    struct ir_node *height = side_is_open(stage->nest, AXIS_H) ? ir_sub(ir, heights.end, heights.first)
                                                               : ir_index(ir, staging->size[AXIS_H]);
    struct ir_node *vectors =
        ir_mul(ir, ir_plus(ir, height, (staging->size[AXIS_D] - 1) * staging->size[AXIS_H]),
               ir_binary_int(ir, IR_DIV, rows->pitch, lanes));
    struct ir_node *vector = ir_begin_loop(ir, "vector", ir_index(ir, 0), vectors);
    store_partial(stage, ir_plus(ir, ir_times(ir, vector, lanes), staging->rows),
                  stage->reduction->identity(stage), lanes);
    ir_end(ir);
    ir_end(ir);
}

/* The sweep of the chunk of sources from position `w` on. */
static struct sweep chunk_sweep(const struct rows *rows, struct ir_node *w)
{
    struct place place = {.count = (int)(rows->plan->source_chunk * rows->group), .along_row = true};
    place.at[SIDE_OUTER] = rows->box->sides[SIDE_OUTER].first;
    place.at[AXIS_W] = w;
    place.at[SIDE_INNER] = ir_index(rows->stage->ir, 0);
    return (struct sweep){.stage = rows->stage, .place = place};
}

/* An open row may be shorter than a chunk, so its chunks have only the elements within `positions`. */
static struct ir_range present_from(const struct rows *rows, struct ir_node *w, struct ir_range positions)
{
    struct ir *ir = rows->stage->ir;
    if (!rows->map->axis.open)
        return (struct ir_range){0};
    return (struct ir_range){ir_times(ir, ir_sub(ir, positions.first, w), rows->group),
                             ir_times(ir, ir_sub(ir, positions.end, w), rows->group)};
}

/* Fills the positions `part` of the rows, with the sources that lie `origin` further on. Chunks are aligned
 * in scratch, but for one that would leave a fixed row: it moves inside, and overlaps its neighbour. */
static void fill_from_row(const struct rows *rows, struct ir_range part, struct ir_node *origin)
{
    struct ir *ir = rows->stage->ir;
    int64_t chunk = rows->plan->source_chunk;
    struct ir_range valid =
        axis_has_border(&rows->map->axis) ? within_border(ir, &rows->map->axis) : valid_sources(rows);
    struct ir_range needed = range_overlap(
        ir, valid, (struct ir_range){ir_add(ir, origin, part.first), ir_add(ir, origin, part.end)});
    struct ir_range chunks = {ir_binary_int(ir, IR_DIV, ir_sub(ir, needed.first, origin), chunk),
                              ir_divide_up(ir, ir_sub(ir, needed.end, origin), chunk)};
    if (chunk == used_sources(rows->map) && !axis_has_border(&rows->map->axis))
        chunks = (struct ir_range){ir_index(ir, 0), ir_index(ir, 1)};

    ir_begin_if(ir, ir_binary(ir, IR_LT, needed.first, needed.end));
    struct ir_node *number = ir_begin_loop(ir, "chunk", chunks.first, chunks.end);
    struct ir_node *w = ir_add(ir, origin, ir_times(ir, number, chunk));
    if (!rows->map->axis.open)
        w = ir_binary(ir, IR_MAX, ir_binary(ir, IR_MIN, w, ir_plus(ir, needed.end, -chunk)), valid.first);
    struct sweep sweep = chunk_sweep(rows, ir_named("w", w));
    sweep.place.present = present_from(rows, w, valid);
    sweep.place.clear_of_border = true;
    reduce_into_rows(sweep, rows->box, ir_times(ir, ir_sub(ir, w, origin), rows->group));
    ir_end(ir);
    ir_end(ir);
}

/* The same for the borders. Their chunks are counted outwards from the ends of x, so each is one run of it.
 */
static void fill_from_borders(const struct rows *rows, struct ir_range part, struct ir_node *origin)
{
    struct ir *ir = rows->stage->ir;
    int64_t chunk = rows->plan->source_chunk;
    struct ir_range valid = valid_sources(rows), row = within_border(ir, &rows->map->axis);
    struct ir_range needed = range_overlap(
        ir, valid, (struct ir_range){ir_add(ir, origin, part.first), ir_add(ir, origin, part.end)});
    ir_comment(ir, "Border: the columns on either side of x");
    struct ir_node *left =
        ir_binary_int(ir, IR_EQ, ir_begin_loop(ir, "side", ir_index(ir, 0), ir_index(ir, 2)), 0);
    struct ir_node *near =
        ir_select(ir, left, ir_sub(ir, row.first, needed.end), ir_sub(ir, needed.first, row.end));
    struct ir_node *far =
        ir_select(ir, left, ir_sub(ir, row.first, needed.first), ir_sub(ir, needed.end, row.end));
    near = ir_binary_int(ir, IR_MAX, near, 0);
    ir_begin_if(ir, ir_binary(ir, IR_LT, near, far));
    struct ir_node *distance = ir_times(
        ir, ir_begin_loop(ir, "chunk", ir_binary_int(ir, IR_DIV, near, chunk), ir_divide_up(ir, far, chunk)),
        chunk);
    struct ir_node *w =
        ir_named("w", ir_select(ir, left, ir_plus(ir, ir_sub(ir, row.first, distance), -chunk),
                                ir_add(ir, row.end, distance)));
    struct sweep sweep = chunk_sweep(rows, w);
    sweep.place.present =
        (struct ir_range){ir_index(ir, 0), ir_times(ir, ir_sub(ir, valid.end, w), rows->group)};
    reduce_into_rows(sweep, rows->box, ir_times(ir, ir_sub(ir, w, origin), rows->group));
    end_loops(ir, 3);
}

static void fill_part(const struct rows *rows, struct ir_range part, struct ir_node *origin)
{
    fill_from_row(rows, part, origin);
    if (axis_has_border(&rows->map->axis))
        fill_from_borders(rows, part, origin);
}

static void fill_rows(const struct rows *rows)
{
    struct ir *ir = rows->stage->ir;
    const struct row_plan *plan = rows->plan;
    struct ir_node *span = rows->span;
    pad_rows(rows);
    ir_comment(ir, pools_only_rows(rows->stage->nest) ? "Copy the row into scratch"
                                                      : "Reduce each column into scratch");
    if (!plan->skipped) {
        fill_part(rows, (struct ir_range){ir_index(ir, 0), span}, rows->origin);
        return;
    }
    int64_t after_core = plan->core + plan->source_chunk;
    struct ir_node *side = ir_begin_loop(ir, "side", ir_index(ir, 0), ir_index(ir, 2));
    struct ir_node *end = ir_select(ir, ir_binary_int(ir, IR_EQ, side, 0), ir_index(ir, plan->core), span);
    fill_part(rows, (struct ir_range){ir_times(ir, side, after_core), end},
              ir_add(ir, rows->origin, ir_times(ir, side, plan->skipped)));
    ir_end(ir);

    ir_comment(ir, "The taps that all these windows share, wrapped onto one chunk");
    struct ir_range core = {ir_plus(ir, rows->origin, plan->core),
                            ir_plus(ir, rows->origin, after_core + plan->skipped)};
    core = range_overlap(ir, core, valid_sources(rows));
    struct sweep sweep = chunk_sweep(rows, core.first);
    sweep.wrapped = &core;
    reduce_into_rows(sweep, rows->box, ir_index(ir, plan->core * rows->group));
}

/* Growing */

/* An element's place in scratch, among the single taps and among the blocks that have grown from them. */
struct element {
    struct ir_node *taps, *blocks;
};

static struct element element_after(struct ir *ir, struct element element, struct ir_node *distance)
{
    return (struct element){ir_add(ir, element.taps, distance), ir_add(ir, element.blocks, distance)};
}

/* The result of a growth, for the vector at `element`. */
static struct partial grow(const struct rows *rows, const struct stage *stage, int number,
                           struct element element)
{
    struct ir *ir = stage->ir;
    struct growth growth = rows->plan->growths[number];
    int64_t spacing = rows->map->step * rows->group;
    int lanes = stage->schedule.lanes;
    struct partial *pieces = ir_allocate(ir, 2 * growth.blocks, sizeof *pieces);
    int count = 0;
    for (int64_t i = 0; i < growth.blocks; i++) {
        int64_t tap = smaller(i * growth.block, growth.taps - growth.block);
        pieces[count++] =
            load_partial(stage, ir_plus(ir, number ? element.blocks : element.taps, tap * spacing), lanes);
    }
    for (int64_t tap = growth.blocks * growth.block; tap < growth.taps; tap++)
        pieces[count++] = load_partial(stage, ir_plus(ir, element.taps, tap * spacing), lanes);
    return combine_all(stage, pieces, count, false);
}

/* Several rows grow as one. What grows across the gap between two of them is never used. */
static void grow_batch(const struct rows *rows, struct element first, struct ir_node *row_count)
{
    const struct stage *stage = rows->stage;
    struct ir *ir = stage->ir;
    int lanes = stage->schedule.lanes;
    for (int number = 0; number + 1 < rows->plan->growth_count; number++) {
        struct growth growth = rows->plan->growths[number];
        ir_comment(ir, "Blocks of %d taps", (int)growth.taps);
        struct ir_node *last_row =
            ir_times(ir, ir_plus(ir, rows->span, -(growth.taps - 1) * rows->map->step), rows->group);
        struct ir_node *end =
            ir_add(ir, ir_mul(ir, ir_plus(ir, row_count, -1), ir_binary_int(ir, IR_DIV, rows->pitch, lanes)),
                   ir_divide_up(ir, last_row, lanes));
        struct ir_node *vector = ir_begin_loop(ir, "vector", ir_index(ir, 0), end);
        struct element element = element_after(ir, first, ir_times(ir, vector, lanes));
        store_partial(stage, element.blocks, grow(rows, stage, number, element), lanes);
        ir_end(ir);
    }
}

/* The reduction of the grown taps, for the vector at `element`. */
static struct partial grown(const struct rows *rows, const struct stage *stage, struct element element)
{
    int count = rows->plan->growth_count;
    return count ? grow(rows, stage, count - 1, element) : stage->reduction->identity(stage);
}

/* Endings */

/* The stage with as few lanes as hold a pixel. */
static struct stage pixel_stage(const struct rows *rows)
{
    struct stage stage = *rows->stage;
    stage.schedule.lanes = (int)power_of_two_above(rows->group);
    return stage;
}

static struct element position_in(const struct rows *rows, struct element row, struct ir_node *position)
{
    struct ir *ir = rows->stage->ir;
    return element_after(ir, row, ir_times(ir, ir_sub(ir, position, rows->origin), rows->group));
}

static struct ir_node *picked_offset(const struct rows *rows, struct ir_node *output)
{
    struct ir *ir = rows->stage->ir;
    struct ir_node *position = ir_sub(ir, output, rows->box->sides[AXIS_W].first);
    return ir_plus(ir, ir_times(ir, position, rows->group), rows->stage->staging->picked);
}

/* Stores go from left to right, so what one writes beyond its pixel is overwritten by the next. */
static void pick_outputs(const struct rows *rows, struct element row)
{
    struct stage pixel = pixel_stage(rows);
    struct ir *ir = pixel.ir;
    struct ir_range outputs = rows->box->sides[AXIS_W];
    struct ir_node *w = ir_begin_loop(ir, "w", outputs.first, outputs.end);
    struct element element = position_in(rows, row, first_tap(rows, w));
    struct partial result = grown(rows, &pixel, element);
    if (rows->plan->uneven) {
        int64_t taps = grown_taps(rows->plan);
        struct partial one_more =
            load_partial(&pixel, ir_plus(ir, element.taps, taps * rows->group), pixel.schedule.lanes);
        struct ir_node *has_more =
            ir_binary(ir, IR_LT, ir_index(ir, taps), valid_taps(ir, rows->map, w).count);
        result = pixel.reduction->combine(&pixel, result, keep_where(&pixel, has_more, one_more), false);
    }
    store_partial(&pixel, picked_offset(rows, w), result, pixel.schedule.lanes);
    ir_end(ir);
}

/* Gives one pixel to those of the outputs that the box has, which are at most `most`. */
static void spread_pixel(const struct rows *rows, struct partial pixel, struct ir_range outputs, int64_t most)
{
    const struct stage *stage = rows->stage;
    struct ir *ir = stage->ir;
    int lanes = stage->schedule.lanes;
    int64_t at_once = lanes / rows->group;
    int picks[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = (int)(lane % rows->group);
    struct partial repeated = shuffle_partials(stage, pixel, pixel, picks);

    outputs = range_overlap(ir, outputs, rows->box->sides[AXIS_W]);
    struct ir_node *length = ir_clamp(ir, ir_sub(ir, outputs.end, outputs.first), 0, most);
    struct ir_node *vector = ir_begin_loop(ir, "vector", ir_index(ir, 0), ir_divide_up(ir, length, at_once));
    store_partial(stage, picked_offset(rows, ir_add(ir, outputs.first, ir_times(ir, vector, at_once))),
                  repeated, lanes);
    ir_end(ir);
}

/* The first output whose last tap is `source`. */
static struct ir_node *first_ending_in(const struct rows *rows, struct ir_node *source)
{
    struct ir *ir = rows->stage->ir;
    const struct axis_map *map = rows->map;
    return map->axis.adaptive
               ? ir_binary_int(ir, IR_DIV, ir_times(ir, source, map->period), map->advance)
               : ir_sub(ir, ir_times(ir, source, map->axis.stride), axis_before(ir, &map->axis));
}

/* Of the outputs that end in the same source, the first few have one tap more than the rest. */
static void spread_outputs(const struct rows *rows, struct element row)
{
    struct stage pixel = pixel_stage(rows);
    struct ir *ir = pixel.ir;
    const struct axis_map *map = rows->map;
    struct ir_range outputs = rows->box->sides[AXIS_W];
    struct ir_node *source = ir_begin_loop(ir, "source", last_tap(rows, outputs.first),
                                           ir_plus(ir, last_tap(rows, ir_plus(ir, outputs.end, -1)), 1));
    struct element earliest = position_in(rows, row, ir_plus(ir, source, -grown_taps(rows->plan)));
    struct partial rest = grown(rows, &pixel, element_after(ir, earliest, ir_index(ir, rows->group)));
    struct partial more = pixel.reduction->combine(
        &pixel, load_partial(&pixel, earliest.taps, pixel.schedule.lanes), rest, false);

    struct ir_node *first = first_ending_in(rows, source);
    int64_t most_with_more = map->axis.adaptive ? 1 : map->axis.kernel % map->axis.stride;
    struct ir_node *middle = map->axis.adaptive
                                 ? ir_divide_up(ir, ir_times(ir, source, map->period), map->advance)
                                 : ir_plus(ir, first, most_with_more);
    spread_pixel(rows, more, (struct ir_range){first, middle}, most_with_more);
    spread_pixel(rows, rest, (struct ir_range){middle, first_ending_in(rows, ir_plus(ir, source, 1))},
                 map->axis.adaptive ? divide_up(map->period, map->advance) : map->axis.stride);
    ir_end(ir);
}

static void store_row(const struct rows *rows, struct element row, struct place place)
{
    const struct stage *stage = rows->stage;
    struct ir *ir = stage->ir;
    if (rows->plan->ending != ROW_DENSE)
        (rows->plan->ending == ROW_PICKED ? pick_outputs : spread_outputs)(rows, row);

    /* In a fixed row, the last chunk overlaps the one before. */
    int64_t chunk = rows->plan->output_chunk;
    struct ir_range outputs = rows->box->sides[AXIS_W];
    struct ir_node *length = ir_sub(ir, outputs.end, outputs.first);
    struct ir_node *done =
        ir_times(ir, ir_begin_loop(ir, "chunk", ir_index(ir, 0), ir_divide_up(ir, length, chunk)), chunk);
    struct ir_node *first =
        rows->map->axis.open ? done : ir_binary(ir, IR_MIN, done, ir_plus(ir, length, -chunk));
    place.at[AXIS_W] = ir_named("w", ir_add(ir, outputs.first, first));
    place.count = (int)(chunk * rows->group);
    place.repeated = ir_times(ir, ir_sub(ir, done, first), rows->group);
    place.present = present_from(rows, place.at[AXIS_W], (struct ir_range){place.at[AXIS_W], outputs.end});

    struct columns columns = {.count = (int)divide_up(place.count, stage->schedule.lanes)};
    for (int i = 0; i < columns.count; i++) {
        struct ir_node *element =
            ir_plus(ir, ir_times(ir, first, rows->group), vector_run(stage, place.count, i).first);
        columns.at[i] =
            rows->plan->ending == ROW_DENSE
                ? grown(rows, stage, element_after(ir, row, element))
                : load_partial(stage, ir_plus(ir, element, stage->staging->picked), stage->schedule.lanes);
    }
    write_vectors(stage, &place, &columns);
    ir_end(ir);
}

void grow_rows(const struct stage *stage, const struct box *box)
{
    struct ir *ir = stage->ir;
    const struct staging *staging = stage->staging;
    struct rows rows = {stage,
                        box,
                        &stage->nest->maps[AXIS_W],
                        &staging->row,
                        stage->nest->inner,
                        NULL,
                        row_span(stage, box),
                        row_pitch(stage, box)};
    rows.origin = ir_named("origin", first_tap(&rows, box->sides[AXIS_W].first));
    fill_rows(&rows);

    struct place place = chunk_sweep(&rows, NULL).place;
    struct ir_range heights = box->sides[AXIS_H];
    struct ir_node *z = ir_begin_loop(ir, "z", box->sides[AXIS_D].first, box->sides[AXIS_D].end);
    /* Rows that grow in place need no room of their own, and open ones may be so short as to need company. */
    bool all_at_once = staging->grown == staging->rows && rows.pitch->op != IR_CONSTANT;
    struct ir_range batch = begin_pieces(ir, heights, staging->size[AXIS_H],
                                         all_at_once ? staging->size[AXIS_H] : rows.plan->batch, 1);
    struct element first = {row_offset(stage, box, z, batch.first), ir_index(ir, staging->grown)};
    if (staging->grown == staging->rows)
        first.blocks = first.taps;
    grow_batch(&rows, first, ir_sub(ir, batch.end, batch.first));

    ir_comment(ir, "Whole windows, and their outputs");
    place.at[AXIS_D] = z;
    place.at[AXIS_H] = ir_begin_loop(ir, "h", batch.first, batch.end);
    store_row(&rows,
              element_after(ir, first, ir_mul(ir, ir_sub(ir, place.at[AXIS_H], batch.first), rows.pitch)),
              place);
    end_loops(ir, 3);
}
