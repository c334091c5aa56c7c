#include "gen/lower/tiles.h"

#include "gen/lower/axes.h"
#include "gen/lower/ranges.h"
#include "gen/lower/unguarded.h"

#include <assert.h>
#include <string.h>

struct walk {
    const struct box *box;
    struct tile_item item;
    int slide;         /* the last tiled axis */
    int lines, length; /* a tile has `lines` runs of `length` outputs along it */
};

/* Neighbouring tiles along the sliding axis share taps. Each shared one, already reduced along the other
 * axes, is handed from tile to tile in variables: one set for each line of the tile. */
struct carry {
    struct range reach;
    int64_t advance;
    bool is_tap[MAX_CARRY_REACH];
    struct slot *(*slots)[MAX_CARRY_REACH];
    struct columns *(*known)[MAX_CARRY_REACH];
};

static struct ir_range tiles_along(const struct walk *walk, int axis)
{
    assert(axis < AXIS_COUNT);
    const struct stage *stage = walk->item.stage;
    struct ir_range side = walk->box->sides[axis];
    int length = tile_length(stage->nest, &stage->schedule, axis);
    return (struct ir_range){ir_binary_int(stage->ir, IR_DIV, side.first, length),
                             ir_divide_up(stage->ir, side.end, length)};
}

static void begin_tiles(struct walk *walk, int axis, struct ir_range tiles)
{
    walk->item.tile[axis] = ir_begin_loop(walk->item.stage->ir, axis_names[axis], tiles.first, tiles.end);
}

/* The tile's outputs are numbered in scan order. */
static struct tile_item output_of(const struct walk *walk, const struct carry *carry, int number)
{
    struct tile_item item = walk->item;
    if (carry) {
        item.known = carry->known[number / walk->length];
        item.first_tap = carry->reach.first;
    }
    for (int axis = walk->slide; axis >= 0; axis--) {
        int length = tile_length(item.stage->nest, &item.stage->schedule, axis);
        item.offset[axis] = number % length;
        number /= length;
    }
    return item;
}

static void store_vector(const struct tile_item *item, const struct columns *results, int vector)
{
    struct place output = output_place(item);
    output = strip_output(item->stage, item->strip, &output, vector);
    item->stage->reduction->store(item->stage, &output, results->at[vector]);
}

/* Values are computed in the order of the stores. Outputs share taps within a column, so going column by
 * column keeps the fewest in registers. */
static void compute_tile(const struct walk *walk, const struct carry *carry)
{
    const struct stage *stage = walk->item.stage;
    int count = walk->lines * walk->length;
    struct tile_item *items = ir_allocate(stage->ir, count, sizeof *items);
    struct columns *results = ir_allocate(stage->ir, count, sizeof *results);
    for (int i = 0; i < count; i++) {
        items[i] = output_of(walk, carry, i);
        struct place output = output_place(&items[i]);
        reduce_axes(&items[i], &results[i]);
        strip_finish(stage, walk->item.strip, &output, &results[i]);
    }

    /* An unguarded row runs on into the next, so it is finished before that begins. */
    bool by_rows = walk->item.strip->unguarded;
    for (int vector = 0; vector < results[0].count && !by_rows; vector++)
        for (int i = 0; i < count; i++)
            if (ir_is_true(output_is_inside(&items[i])))
                store_vector(&items[i], &results[i], vector);
    for (int i = 0; i < count; i++) {
        bool inside = ir_is_true(output_is_inside(&items[i]));
        if (inside && !by_rows)
            continue;
        ir_begin_if(stage->ir, output_is_inside(&items[i]));
        if (!inside)
            ir_comment(stage->ir, "Border: the last tile may lack this output");
        for (int vector = 0; vector < results[i].count; vector++)
            store_vector(&items[i], &results[i], vector);
        ir_end(stage->ir);
    }
}

static struct carry *plan_carry(const struct walk *walk)
{
    const struct stage *stage = walk->item.stage;
    const struct axis_map *map = &stage->nest->maps[walk->slide];
    struct carry *carry = ir_allocate(stage->ir, 1, sizeof *carry);
    carry->slots = ir_allocate(stage->ir, walk->lines, sizeof *carry->slots);
    carry->known = ir_allocate(stage->ir, walk->lines, sizeof *carry->known);
    carry->reach = map_reach(map, (struct range){0, walk->length});
    carry->advance = map_advance(map, walk->length);
    for (int output = 0; output < walk->length; output++) {
        struct taps taps = map_taps(map, output);
        for (int64_t j = 0; j < taps.count; j++)
            carry->is_tap[taps.first + j * map->step - carry->reach.first] = true;
    }
    return carry;
}

enum carry_step { DECLARE, FETCH, HAND_ON };

static void carry_tap(const struct walk *walk, struct carry *carry, enum carry_step step, int line,
                      int64_t tap)
{
    const struct stage *stage = walk->item.stage;
    struct tile_item item = output_of(walk, carry, line * walk->length);
    struct slot **slots = &carry->slots[line][tap];
    struct columns columns;
    if (step == FETCH) {
        strip_identity(stage, item.strip, &columns);
        for (int i = 0; i < columns.count; i++)
            columns.at[i] = slot_get(stage, (*slots)[i]);
        carry->known[line][tap] = ir_allocate(stage->ir, 1, sizeof columns);
        *carry->known[line][tap] = columns;
        return;
    }
    reduce_tap(&item, carry->reach.first + tap + (step == HAND_ON ? carry->advance : 0), &columns);
    if (step == DECLARE)
        *slots = ir_allocate(stage->ir, columns.count, sizeof **slots);
    for (int i = 0; i < columns.count; i++) {
        if (step == DECLARE)
            (*slots)[i] = slot_declare(stage, "carried", columns.at[i]);
        else
            slot_set(stage, (*slots)[i], columns.at[i]);
    }
}

static void carry_taps(const struct walk *walk, struct carry *carry, enum carry_step step)
{
    for (int64_t tap = 0; tap + carry->advance < carry->reach.end - carry->reach.first; tap++)
        for (int line = 0; carry->is_tap[tap] && carry->is_tap[tap + carry->advance] && line < walk->lines;
             line++)
            carry_tap(walk, carry, step, line, tap);
}

static void slide_over(struct walk *walk, struct carry *carry, struct ir_range tiles)
{
    struct ir *ir = walk->item.stage->ir;
    begin_tiles(walk, walk->slide, tiles);
    if (carry) {
        memset(carry->known, 0, walk->lines * sizeof *carry->known);
        carry_taps(walk, carry, FETCH);
    }
    compute_tile(walk, carry);
    if (carry) {
        ir_comment(ir, "Hand the shared taps on");
        carry_taps(walk, carry, HAND_ON);
    }
    ir_end(ir);
}

/* An edge strip is so narrow that holding its taps to an open axis takes as long as reducing them. So the
 * tiles that cannot reach its end get a loop of their own. */
static struct ir_range slide_clear_of_end(struct walk *walk, struct carry *carry, struct ir_range tiles)
{
    const struct stage *stage = walk->item.stage;
    struct ir *ir = stage->ir;
    const struct axis_map *map = &stage->nest->maps[walk->slide];
    const struct strip *guarded = walk->item.strip;
    struct strip strip = *guarded;
    strip.unguarded = edges_come_first(stage);
    bool meets_end =
        map->axis.open && (walk->length > 1 || map->transposed || axis_most_overhang(&map->axis));
    if (!strip.read.first || stage->seldom_run || stage->schedule.mode != LANES_ROW ||
        map->outputs <= walk->length || !(meets_end || strip.unguarded))
        return tiles;

    struct ir_node *rows =
        strip.unguarded ? unguarded_rows(stage, walk->box, walk->item.plane) : walk->box->sides[AXIS_H].end;
    struct ir_node *end = ir_binary_int(ir, IR_DIV, rows, walk->length);
    int64_t advance = map_advance(map, walk->length);
    walk->item.clear_of_end = stage->schedule.tile[AXIS_H] != LOOPED && advance > 0;
    if (walk->item.clear_of_end) {
        struct ir_node *reach =
            ir_plus(ir, pad_slack(ir, &map->axis), map_reach(map, (struct range){0, walk->length}).end);
        struct ir_node *room =
            ir_binary_int(ir, IR_MAX, ir_plus(ir, ir_sub(ir, map_sources(ir, map), reach), 1), 0);
        end = ir_binary(ir, IR_MIN, end, ir_divide_up(ir, room, advance));
    }
    end = ir_binary(ir, IR_MAX, end, tiles.first);
    walk->item.strip = &strip;
    slide_over(walk, carry, (struct ir_range){tiles.first, end});
    walk->item.strip = guarded;
    walk->item.clear_of_end = false;
    ir_comment(ir, "The last tiles");
    return (struct ir_range){end, tiles.end};
}

/* Takes a strip along the sliding axis. */
static void slide_strip(void *context, const struct strip *strip)
{
    struct walk *walk = context;
    struct ir_range tiles = tiles_along(walk, walk->slide);
    struct carry *carry = walk->item.stage->schedule.carry ? plan_carry(walk) : NULL;
    walk->item.strip = strip;
    if (carry) {
        walk->item.tile[walk->slide] = tiles.first;
        ir_comment(walk->item.stage->ir,
                   "Taps that each tile hands on to the next, as the first tile needs them");
        carry_taps(walk, carry, DECLARE);
    }
    slide_over(walk, carry, slide_clear_of_end(walk, carry, tiles));
}

static void compute_strip(void *context, const struct strip *strip)
{
    struct walk *walk = context;
    walk->item.strip = strip;
    compute_tile(walk, NULL);
}

/* Opens the loop over planes, and those over tiles along the first so many axes. */
static void begin_planes(struct walk *walk, int axes)
{
    struct ir_range planes = walk->box->sides[SIDE_OUTER];
    walk->item.plane = ir_begin_loop(walk->item.stage->ir, "plane", planes.first, planes.end);
    for (int axis = 0; axis < axes; axis++)
        begin_tiles(walk, axis, tiles_along(walk, axis));
}

static void walk_edge(void *context, const struct strip *strip)
{
    struct walk *walk = context;
    begin_planes(walk, walk->slide);
    slide_strip(walk, strip);
    end_loops(walk->item.stage->ir, 1 + walk->slide);
}

/* Strips are innermost, so that memory is met in order, unless a carry ties each to its own loop. */
void walk_tiles(const struct stage *stage, const struct box *box)
{
    struct ir *ir = stage->ir;
    struct walk walk = {
        .box = box, .item.stage = stage, .slide = tiled_axes(&stage->schedule) - 1, .lines = 1};
    walk.length = tile_length(stage->nest, &stage->schedule, walk.slide);
    for (int axis = 0; axis < walk.slide; axis++)
        walk.lines *= tile_length(stage->nest, &stage->schedule, axis);

    if (walk.lines * walk.length > 1)
        ir_comment(ir, "Tiles of %d %s, which share their taps", walk.lines * walk.length,
                   stage->schedule.mode == LANES_CHANNELS ? "pixels" : "rows");
    if (edges_come_first(stage))
        for_each_edge_strip(stage, box, walk_edge, &walk);
    begin_if_interior(stage, box);
    int axes = stage->schedule.carry ? walk.slide : walk.slide + 1;
    begin_planes(&walk, axes);
    for_each_strip(stage, box, stage->schedule.carry ? slide_strip : compute_strip, &walk);
    end_loops(ir, 2 + axes);
    if (!edges_come_first(stage))
        for_each_edge_strip(stage, box, walk_edge, &walk);
}

struct partial reduce_at(const struct stage *stage, const struct place *output)
{
    struct strip strip = strip_of(stage, (struct range){0, output->count});
    strip.source_shift = strip.output_shift = output->at[SIDE_INNER];
    if (output->present.first)
        strip.read = strip.written =
            (struct ir_range){ir_add(stage->ir, strip.source_shift, output->present.first),
                              ir_add(stage->ir, strip.source_shift, output->present.end)};
    struct tile_item item = {.stage = stage, .strip = &strip, .plane = output->at[SIDE_OUTER]};
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        item.tile[axis] = output->at[axis];
    struct columns columns;
    reduce_axes(&item, &columns);
    return columns.at[0];
}
