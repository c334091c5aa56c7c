#include "gen/lower/strip.h"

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

/* The sources that one piece of code can serve: they are valid and, for the gradient of a mean, have the
 * same divisor. */
static struct range plain_sources(const struct stage *stage, const struct axis_map *map)
{
    const struct axis *axis = &map->axis;
    if (!map->transposed || axis->adaptive || !nest_divides(stage->nest))
        return (struct range){0, map->sources};
    int64_t last_start = axis->size + axis->before - (axis->kernel - 1) * axis->dilation - 1;
    return (struct range){divide_up(axis->before, axis->stride),
                          smaller(divide_down(last_start, axis->stride) + 1, axis->out)};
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
    struct range plain = plain_sources(stage, map);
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

void for_each_strip(const struct stage *stage, const struct box *box,
                    void (*visit)(void *context, const struct strip *), void *context)
{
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

static struct place vector_of(const struct stage *stage, struct place place, int vector)
{
    struct ir *ir = stage->ir;
    struct range run = vector_run(stage, place.count, vector);
    struct ir_node *covered = ir_index(ir, (int64_t)vector * stage->schedule.lanes);
    place.repeated =
        ir_plus(ir, place.repeated ? ir_binary(ir, IR_MAX, place.repeated, covered) : covered, -run.first);
    place.at[SIDE_INNER] = ir_plus(ir, place.at[SIDE_INNER], run.first);
    place.count = (int)(run.end - run.first);
    return place;
}

void read_vectors(const struct stage *stage, const struct place *source, struct columns *columns)
{
    columns->count = (int)divide_up(source->count, stage->schedule.lanes);
    for (int i = 0; i < columns->count; i++) {
        struct place place = vector_of(stage, *source, i);
        columns->at[i] = stage->reduction->load(stage, &place);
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
                                 struct ir_node *shift, int vector)
{
    struct range run = vector_run(stage, elements_in(stage, positions), vector);
    int64_t first = elements_in(stage, (struct range){0, positions.first}) + run.first;
    place.count = (int)(run.end - run.first);
    place.along_row = stage->schedule.mode != LANES_CHANNELS;
    place.at[SIDE_INNER] = place.along_row ? ir_index(stage->ir, first) : ir_plus(stage->ir, shift, first);
    if (place.along_row)
        place.at[AXIS_W] = shift;
    return place;
}

struct place strip_output(const struct stage *stage, const struct strip *strip, const struct place *output,
                          int vector)
{
    return vector_place(stage, *output, strip->outputs, strip->output_shift, vector);
}

/* A term needs its output, so it is taken while lanes are brought together. */
static bool reduces_lanes_first(const struct stage *stage)
{
    return stage->schedule.lanes_first || stage->reduction->term;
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
    columns->count = vectors_in(stage, strip->sources);
    for (int i = 0; i < columns->count; i++) {
        struct place place = vector_place(stage, *source, strip->sources, strip->source_shift, i);
        columns->at[i] = reduction->load(stage, &place);
        if (stage->schedule.mode == LANES_CHANNELS && reduction->term) {
            place = strip_output(stage, strip, output, i);
            columns->at[i] = reduction->term(stage, columns->at[i], &place);
        }
    }
    if (stage->schedule.mode == LANES_ROW && reduces_lanes_first(stage))
        reduce_along_row(stage, strip, output, columns);
}

void strip_finish(const struct stage *stage, const struct strip *strip, const struct place *output,
                  struct columns *columns)
{
    if (has_lone_windows(stage->nest, &stage->schedule))
        halve_chunk(stage, columns);
    else if (stage->schedule.mode == LANES_TAPS)
        reduce_across_lanes(stage, columns);
    else if (stage->schedule.mode == LANES_ROW && !reduces_lanes_first(stage))
        reduce_along_row(stage, strip, output, columns);
}
