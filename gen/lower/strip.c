#include "gen/lower/strip.h"

#include "gen/lower/position.h"
#include "gen/lower/ranges.h"
#include "gen/lower/view.h"

#include <inttypes.h>

struct strip strip_of(const struct stage *stage, struct range outputs)
{
    struct strip strip = {.map = lane_map(stage->nest, &stage->schedule), .outputs = outputs};
    struct range reach = map_reach(&strip.map, outputs);
    strip.sources.first = clamped(reach.first, 0, strip.map.sources);
    strip.sources.end = clamped(reach.end, strip.sources.first, strip.map.sources);
    strip.output_shift = strip.source_shift = ir_index(stage->ir, 0);
    return strip;
}

struct ir_range plain_sources(const struct stage *stage, const struct axis_map *map)
{
    struct ir *ir = stage->ir;
    const struct axis *axis = &map->axis;
    if (axis_has_border(axis))
        return within_border(ir, axis);
    if (!map->transposed || axis->adaptive || axis_window_varies(axis) || !nest_divides(stage->nest))
        return range_up_to(ir, map_sources(ir, map));
    struct ir_node *before = axis_before(ir, axis);
    struct ir_node *starts =
        ir_plus(ir, ir_add(ir, axis_size(ir, axis), before), -(axis->kernel - 1) * axis->dilation);
    struct ir_node *inside = ir_divide_up(ir, ir_binary_int(ir, IR_MAX, starts, 0), axis->stride);
    return (struct ir_range){ir_divide_up(ir, before, axis->stride),
                             ir_binary(ir, IR_MIN, inside, axis_out(ir, axis))};
}

/* The numbers of the strips that are full and have only plain sources. */
static struct range inner_strips(const struct stage *stage, const struct axis_map *map)
{
    int64_t length = stage->schedule.strip;
    int64_t full = map->outputs / length;
    if (length >= map->outputs)
        return (struct range){0, 0};
    int64_t advance = map_advance(map, length);
    if (advance == 0)
        return (struct range){0, full};
    struct range reach = map_reach(map, (struct range){0, length});
    struct ir_range sources = plain_sources(stage, map);
    struct range plain = {sources.first->low, sources.end->low};
    int64_t first = clamped(divide_up(plain.first - reach.first, advance), 0, full);
    return (struct range){first, clamped(divide_down(plain.end - reach.end, advance) + 1, first, full)};
}

/* A GPU thread's box has one strip, which takes a test and no loop. */
static struct ir_node *begin_inner_strips(struct ir *ir, struct ir_range strips, struct range inner)
{
    if (ir_sub(ir, strips.end, strips.first) != ir_index(ir, 1))
        return ir_begin_loop(ir, "strip", ir_binary_int(ir, IR_MAX, strips.first, inner.first),
                             ir_binary_int(ir, IR_MIN, strips.end, inner.end));
    ir_begin_if(ir, ir_binary(ir, IR_AND, ir_binary(ir, IR_LE, ir_index(ir, inner.first), strips.first),
                              ir_binary_int(ir, IR_LT, strips.first, inner.end)));
    return strips.first;
}

static void describe_strips(const struct stage *stage, const struct axis_map *map, struct range strips,
                            bool interior)
{
    int64_t length = stage->schedule.strip;
    int64_t first = strips.first * length, last = smaller(strips.end * length, map->outputs) - 1;
    if (stage->schedule.mode == LANES_CHANNELS) {
        if (length < map->outputs)
            ir_comment(stage->ir, "Channels %" PRId64 " to %" PRId64 ", %" PRId64 " at a time", first, last,
                       smaller(length, last + 1 - first));
    } else if (interior) {
        ir_comment(stage->ir, "Interior: outputs %" PRId64 " to %" PRId64 " of a row, %" PRId64 " at a time",
                   first, last, length);
    } else {
        ir_comment(stage->ir, "%s: outputs %" PRId64 " to %" PRId64,
                   length < map->outputs ? "Border of a row" : "A whole row with its borders", first, last);
    }
}

void for_each_strip(const struct stage *stage, const struct box *box, strip_visitor *visit, void *context)
{
    if (has_open_strips(stage->nest, &stage->schedule)) {
        for_each_open_strip(stage, box, visit, context);
        return;
    }
    struct ir *ir = stage->ir;
    struct axis_map map = lane_map(stage->nest, &stage->schedule);
    int64_t length = stage->schedule.strip;
    struct ir_range side = box->sides[stage->schedule.mode == LANES_CHANNELS ? SIDE_INNER : AXIS_W];
    struct ir_node *first = ir_binary_int(ir, IR_DIV, side.first, length);
    struct ir_node *end = ir_divide_up(ir, side.end, length);
    struct range inner = inner_strips(stage, &map);

    for (int64_t i = 0; i * length < map.outputs; i++) {
        struct strip strip =
            strip_of(stage, (struct range){i * length, smaller((i + 1) * length, map.outputs)});
        bool interior = i == inner.first && inner.first < inner.end;
        describe_strips(stage, &map, (struct range){i, interior ? inner.end : i + 1}, interior);
        if (interior) {
            struct ir_node *number = begin_inner_strips(ir, (struct ir_range){first, end}, inner);
            strip.output_shift = ir_times(ir, ir_plus(ir, number, -i), length);
            strip.source_shift = ir_times(ir, ir_plus(ir, number, -i), map_advance(&map, length));
            strip.interior = true;
            i = inner.end - 1;
        } else {
            ir_begin_if(ir, ir_binary(ir, IR_AND, ir_binary_int(ir, IR_LE, first, i),
                                      ir_binary(ir, IR_LT, ir_index(ir, i), end)));
        }
        visit(context, &strip);
        ir_end(ir);
    }
}

struct range vector_run(const struct stage *stage, int64_t length, int vector)
{
    int lanes = stage->schedule.lanes;
    int64_t first = (int64_t)vector * lanes;
    if (length >= lanes && !ir_target(stage->ir)->masked_memory)
        first = smaller(first, length - lanes);
    return (struct range){first, smaller(first + lanes, length)};
}

struct place vector_of(const struct stage *stage, struct place place, int vector)
{
    struct ir *ir = stage->ir;
    struct range run = vector_run(stage, place.count, vector);
    struct ir_node *covered = ir_index(ir, (int64_t)vector * stage->schedule.lanes);
    place.repeated =
        ir_plus(ir, place.repeated ? ir_binary(ir, IR_MAX, place.repeated, covered) : covered, -run.first);
    return place_after(ir, place, run.first, (int)(run.end - run.first));
}

struct partial keep_present(const struct stage *stage, const struct place *source, struct partial partial)
{
    if (!source->along_row || !source->present.first)
        return partial;
    return keep_where(stage, lanes_between(stage, source->present.first, source->present.end), partial);
}

void read_vectors(const struct stage *stage, const struct place *source, struct columns *columns)
{
    columns->count = (int)divide_up(source->count, stage->schedule.lanes);
    for (int i = 0; i < columns->count; i++) {
        struct place place = vector_of(stage, *source, i);
        columns->at[i] = keep_present(stage, &place, stage->reduction->load(stage, &place));
    }
}

void write_vectors(const struct stage *stage, const struct place *output, const struct columns *columns)
{
    for (int i = 0; i < columns->count; i++) {
        struct place place = vector_of(stage, *output, i);
        stage->reduction->store(stage, &place, columns->at[i]);
    }
}

static int64_t elements_in(const struct stage *stage, struct range positions)
{
    return (positions.end - positions.first) * lane_group(stage->nest, &stage->schedule);
}

static int vectors_in(const struct stage *stage, struct range positions)
{
    return (int)divide_up(elements_in(stage, positions), stage->schedule.lanes);
}

static struct place vector_place(const struct stage *stage, struct place place, struct range positions,
                                 struct ir_node *shift, struct ir_range present, int vector)
{
    struct ir *ir = stage->ir;
    struct range run = vector_run(stage, elements_in(stage, positions), vector);
    int64_t first = elements_in(stage, (struct range){0, positions.first}) + run.first;
    place.count = (int)(run.end - run.first);
    place.along_row = stage->schedule.mode != LANES_CHANNELS;
    place.at[SIDE_INNER] = place.along_row ? ir_index(stage->ir, first) : ir_plus(stage->ir, shift, first);
    if (place.along_row)
        place.at[AXIS_W] = shift;
    int64_t group = lane_group(stage->nest, &stage->schedule);
    place.present = present;
    if (present.first)
        place.present =
            (struct ir_range){ir_plus(ir, ir_times(ir, ir_sub(ir, present.first, shift), group), -first),
                              ir_plus(ir, ir_times(ir, ir_sub(ir, present.end, shift), group), -first)};
    return place;
}

struct place strip_output(const struct stage *stage, const struct strip *strip, const struct place *output,
                          int vector)
{
    struct place place =
        vector_place(stage, *output, strip->outputs, strip->output_shift, strip->written, vector);
    place.unguarded = strip->unguarded;
    return place;
}

static struct place strip_source(const struct stage *stage, const struct strip *strip,
                                 const struct place *source, int vector)
{
    struct place place =
        vector_place(stage, *source, strip->sources, strip->source_shift, strip->read, vector);
    place.clear_of_border = strip->interior;
    place.unguarded = strip->unguarded;
    return place;
}

/* Lanes have not met so far, so an edge strip drops those that are not present only now, once for all rows.
 */
static void finish_row(const struct stage *stage, const struct strip *strip, const struct place *output,
                       struct columns *columns)
{
    for (int i = 0; i < columns->count && !stage->reduction->term; i++) {
        struct place source = strip_source(stage, strip, output, i);
        columns->at[i] = keep_present(stage, &source, columns->at[i]);
    }
    reduce_along_row(stage, strip, output, columns);
}

/* A term needs its output, so it is taken while lanes are brought together. */
static bool reduces_lanes_first(const struct stage *stage)
{
    return stage->schedule.lanes_first || stage->reduction->term ||
           loops_along_row(stage->nest, &stage->schedule);
}

void strip_identity(const struct stage *stage, const struct strip *strip, struct columns *columns)
{
    if (stage->schedule.mode == LANES_TAPS)
        columns->count = window_columns(stage, strip);
    else
        columns->count = vectors_in(stage, reduces_lanes_first(stage) ? strip->outputs : strip->sources);
    for (int i = 0; i < columns->count; i++)
        columns->at[i] = stage->reduction->identity(stage);
}

void strip_read(const struct stage *stage, const struct strip *strip, const struct place *source,
                const struct place *output, struct columns *columns)
{
    const struct reduction *reduction = stage->reduction;
    if (stage->schedule.mode == LANES_TAPS) {
        read_windows(stage, strip, source, columns);
        return;
    }
    if (loops_along_row(stage->nest, &stage->schedule)) {
        struct place vector = strip_output(stage, strip, output, 0);
        *columns = (struct columns){.at = {loop_along_row(stage, source, &vector)}, .count = 1};
        return;
    }
    columns->count = vectors_in(stage, strip->sources);
    for (int i = 0; i < columns->count; i++) {
        struct place place = strip_source(stage, strip, source, i);
        columns->at[i] = reduction->load(stage, &place);
        if (stage->schedule.mode == LANES_CHANNELS && reduction->term) {
            place = strip_output(stage, strip, output, i);
            columns->at[i] = reduction->term(stage, columns->at[i], &place);
        }
    }
    if (stage->schedule.mode == LANES_ROW && reduces_lanes_first(stage))
        finish_row(stage, strip, output, columns);
}

void strip_finish(const struct stage *stage, const struct strip *strip, const struct place *output,
                  struct columns *columns)
{
    if (has_lone_windows(stage->nest, &stage->schedule))
        halve_chunk(stage, columns);
    else if (stage->schedule.mode == LANES_TAPS)
        reduce_across_lanes(stage, columns);
    else if (stage->schedule.mode == LANES_ROW && !reduces_lanes_first(stage))
        finish_row(stage, strip, output, columns);
}
