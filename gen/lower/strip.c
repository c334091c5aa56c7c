#include "gen/lower/strip.h"

struct strip strip_of(const struct pass *pass, struct interval targets)
{
    struct strip strip = {.map = lane_map(pass->nest, &pass->schedule), .targets = targets};
    struct interval reach = map_reach(&strip.map, targets);
    strip.sources.first = clamped(reach.first, 0, strip.map.sources);
    strip.sources.end = clamped(reach.end, strip.sources.first, strip.map.sources);
    strip.target_shift = strip.source_shift = ir_index(pass->ir, 0);
    return strip;
}

/* The sources that are all alike: valid, and for the gradient of an average, with one divisor. */
static struct interval plain_sources(const struct pass *pass, const struct axis_map *map)
{
    const struct axis *axis = &map->axis;
    if (!map->transposed || axis->adaptive || pass->nest->reduction != REDUCE_AVERAGE_GRADIENT)
        return (struct interval){0, map->sources};
    int64_t last_start = axis->size + axis->before - (axis->kernel - 1) * axis->dilation - 1;
    return (struct interval){divide_up(axis->before, axis->stride),
                             smaller(divide_down(last_start, axis->stride) + 1, axis->out)};
}

/* The numbers of the strips that are full and have only plain sources. */
static struct interval inner_strips(const struct pass *pass, const struct axis_map *map)
{
    int64_t length = pass->schedule.strip;
    int64_t full = map->targets / length;
    if (length >= map->targets)
        return (struct interval){0, 0};
    int64_t advance = map_advance(map, length);
    if (advance == 0)
        return (struct interval){0, full};
    struct interval reach = map_reach(map, (struct interval){0, length});
    struct interval plain = plain_sources(pass, map);
    int64_t first = clamped(divide_up(plain.first - reach.first, advance), 0, full);
    return (struct interval){first, clamped(divide_down(plain.end - reach.end, advance) + 1, first, full)};
}

/* A GPU thread's box has one strip, which takes a test and no loop. */
static struct ir_node *begin_inner_strips(struct ir *ir, struct range strips, struct interval inner)
{
    if (ir_sub(ir, strips.end, strips.first) != ir_index(ir, 1))
        return ir_begin_loop(ir, "strip", ir_binary_int(ir, IR_MAX, strips.first, inner.first),
                             ir_binary_int(ir, IR_MIN, strips.end, inner.end));
    ir_begin_if(ir, ir_binary(ir, IR_AND, ir_binary(ir, IR_LE, ir_index(ir, inner.first), strips.first),
                              ir_binary_int(ir, IR_LT, strips.first, inner.end)));
    return strips.first;
}

void for_each_strip(const struct pass *pass, const struct box *box,
                    void (*visit)(void *context, const struct strip *), void *context)
{
    struct ir *ir = pass->ir;
    struct axis_map map = lane_map(pass->nest, &pass->schedule);
    int64_t length = pass->schedule.strip;
    struct range side = box->sides[pass->schedule.mode == LANES_CHANNELS ? SIDE_INNER : AXIS_W];
    struct ir_node *first = ir_binary_int(ir, IR_DIV, side.first, length);
    struct ir_node *end = ir_divide_up(ir, side.end, length);
    struct interval inner = inner_strips(pass, &map);

    for (int64_t i = 0; i * length < map.targets; i++) {
        struct strip strip =
            strip_of(pass, (struct interval){i * length, smaller((i + 1) * length, map.targets)});
        if (i == inner.first && inner.first < inner.end) {
            struct ir_node *number = begin_inner_strips(ir, (struct range){first, end}, inner);
            strip.target_shift = ir_times(ir, ir_plus(ir, number, -i), length);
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

struct interval vector_run(const struct pass *pass, int64_t length, int vector)
{
    int lanes = pass->schedule.lanes;
    int64_t first = (int64_t)vector * lanes;
    if (length >= lanes && !ir_target(pass->ir)->masked_memory)
        first = smaller(first, length - lanes);
    return (struct interval){first, smaller(first + lanes, length)};
}

static int64_t elements_in(const struct pass *pass, struct interval positions)
{
    return (positions.end - positions.first) * lane_group(pass->nest, &pass->schedule);
}

static int vectors_in(const struct pass *pass, struct interval positions)
{
    return (int)divide_up(elements_in(pass, positions), pass->schedule.lanes);
}

static struct place vector_place(const struct pass *pass, struct place place, struct interval positions,
                                 struct ir_node *shift, int vector)
{
    struct interval run = vector_run(pass, elements_in(pass, positions), vector);
    int64_t first = elements_in(pass, (struct interval){0, positions.first}) + run.first;
    place.count = (int)(run.end - run.first);
    place.along_row = pass->schedule.mode != LANES_CHANNELS;
    place.at[SIDE_INNER] = place.along_row ? ir_index(pass->ir, first) : ir_plus(pass->ir, shift, first);
    if (place.along_row)
        place.at[AXIS_W] = shift;
    return place;
}

struct place strip_target(const struct pass *pass, const struct strip *strip, const struct place *target,
                          int vector)
{
    return vector_place(pass, *target, strip->targets, strip->target_shift, vector);
}

/* A term needs its target, so it is taken while lanes are brought together. */
static bool reduces_lanes_first(const struct pass *pass)
{
    return pass->schedule.lanes_first || pass->reduction->term;
}

void strip_identity(const struct pass *pass, const struct strip *strip, struct columns *columns)
{
    if (pass->schedule.mode == LANES_TAPS)
        columns->count = (int)(strip->targets.end - strip->targets.first);
    else
        columns->count = vectors_in(pass, reduces_lanes_first(pass) ? strip->targets : strip->sources);
    for (int i = 0; i < columns->count; i++)
        columns->at[i] = pass->reduction->identity(pass);
}

void strip_read(const struct pass *pass, const struct strip *strip, const struct place *source,
                const struct place *target, struct columns *columns)
{
    const struct reduction *reduction = pass->reduction;
    if (pass->schedule.mode == LANES_TAPS) {
        read_windows(pass, strip, source, columns);
        return;
    }
    columns->count = vectors_in(pass, strip->sources);
    for (int i = 0; i < columns->count; i++) {
        struct place place = vector_place(pass, *source, strip->sources, strip->source_shift, i);
        columns->at[i] = reduction->load(pass, &place);
        if (pass->schedule.mode == LANES_CHANNELS && reduction->term) {
            place = strip_target(pass, strip, target, i);
            columns->at[i] = reduction->term(pass, columns->at[i], &place);
        }
    }
    if (pass->schedule.mode == LANES_ROW && reduces_lanes_first(pass))
        reduce_along_row(pass, strip, target, columns);
}

void strip_finish(const struct pass *pass, const struct strip *strip, const struct place *target,
                  struct columns *columns)
{
    if (pass->schedule.mode == LANES_TAPS)
        reduce_across_lanes(pass, columns);
    else if (pass->schedule.mode == LANES_ROW && !reduces_lanes_first(pass))
        reduce_along_row(pass, strip, target, columns);
}
