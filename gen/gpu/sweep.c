/* Long windows that overlap. A block reduces along D and H into shared memory, and from there along W. In
 * that order, neighbouring threads read neighbouring elements of x, and no row is held for a window's height.
 *
 * The windows of a thread's tile have most of their taps in common. It reduces those once, and adds to each
 * window a suffix of the taps before them and a prefix of those after, as in van Herk's method. Nothing is
 * subtracted. */
#include "gen/gpu/lower.h"
#include "gen/lower/accumulation.h"
#include "gen/lower/position.h"
#include "gen/lower/ranges.h"
#include "gen/lower/view.h"

enum { TAPS_PER_TURN = 4 };

/* One stage's work along one axis. `place` gives the positions along the others. */
struct line {
    const struct stage *stage;
    int axis;
    struct place place;
    struct ir_range sources, outputs; /* those that exist */
    struct view values, companions;   /* in shared memory */
    struct partial (*read)(const struct line *line, const struct place *source);
    void (*write)(const struct line *line, const struct place *output, struct partial result);
};

static struct place place_on(const struct line *line, struct ir_node *position)
{
    struct place place = line->place;
    place.at[line->axis] = position;
    return place;
}

static struct partial read_at(const struct line *line, struct ir_node *position)
{
    struct place source = place_on(line, position);
    return line->read(line, &source);
}

/* Either may be absent. */
static struct partial join(const struct line *line, struct partial a, struct partial b)
{
    if (!a.value || !b.value)
        return a.value ? a : b;
    return line->stage->reduction->combine(line->stage, a, b, false);
}

static struct partial reduce_turns(const struct line *line, struct ir_node *first, struct ir_node *turns,
                                   int taps_per_turn, int64_t most_turns)
{
    struct ir *ir = line->stage->ir;
    int64_t step = line->stage->nest->maps[line->axis].step;
    struct accumulation loop;
    struct ir_node *turn = accumulation_begin(&loop, line->stage, 1, "turn", turns, most_turns);
    first = ir_add(ir, first, ir_times(ir, turn, taps_per_turn * step));
    struct partial taps[TAPS_PER_TURN];
    for (int i = 0; i < taps_per_turn; i++)
        taps[i] = read_at(line, ir_plus(ir, first, i * step));
    struct partial total = combine_all(line->stage, taps, taps_per_turn, false);
    accumulation_end(&loop, &total);
    return total;
}

/* Valid taps, of which there may be none, and never more than `most`. */
static struct partial reduce_taps(const struct line *line, struct ir_taps taps, int64_t most)
{
    struct ir *ir = line->stage->ir;
    if (taps.count == ir_index(ir, 1))
        return read_at(line, taps.first);
    taps.count = ir_binary_int(ir, IR_MAX, taps.count, 0);
    if (most < 4 * TAPS_PER_TURN || line->axis == AXIS_D)
        return reduce_turns(line, taps.first, taps.count, 1, most);
    struct ir_node *turns = ir_binary_int(ir, IR_DIV, taps.count, TAPS_PER_TURN);
    struct partial whole = reduce_turns(line, taps.first, turns, TAPS_PER_TURN, most / TAPS_PER_TURN);
    int64_t pace = TAPS_PER_TURN * line->stage->nest->maps[line->axis].step;
    struct partial rest =
        reduce_turns(line, ir_add(ir, taps.first, ir_times(ir, turns, pace)),
                     ir_binary_int(ir, IR_REM, taps.count, TAPS_PER_TURN), 1, TAPS_PER_TURN);
    return join(line, whole, rest);
}

static struct partial reduce_window(const struct line *line, struct ir_node *output)
{
    const struct axis_map *map = &line->stage->nest->maps[line->axis];
    return reduce_taps(line, valid_taps(line->stage->ir, map, output), map_most_valid_taps(map));
}

/* The valid ones of the taps at `origin` + `run`. Where a tap may count twice, one in the padding reads the
 * edge, which every window that has that tap holds too. */
static struct partial reduce_run(const struct line *line, struct ir_node *origin, struct range run)
{
    const struct stage *stage = line->stage;
    struct ir *ir = stage->ir;
    if (run.end - run.first > TAPS_PER_TURN) {
        struct ir_range valid =
            range_overlap(ir, (struct ir_range){ir_plus(ir, origin, run.first), ir_plus(ir, origin, run.end)},
                          line->sources);
        return reduce_taps(line, (struct ir_taps){valid.first, ir_sub(ir, valid.end, valid.first)},
                           run.end - run.first);
    }
    struct partial total = {0};
    for (int64_t tap = run.first; tap < run.end; tap++) {
        struct ir_node *position = ir_plus(ir, origin, tap);
        struct ir_node *nearest = ir_binary(ir, IR_MIN, ir_binary(ir, IR_MAX, position, line->sources.first),
                                            ir_plus(ir, line->sources.end, -1));
        struct partial read = read_at(line, nearest);
        if (!stage->reduction->idempotent)
            read = keep_where(stage, ir_named("not_padding", ir_binary(ir, IR_EQ, nearest, position)), read);
        total = join(line, total, read);
    }
    return total;
}

static void write_at(const struct line *line, struct ir_node *position, struct partial result)
{
    struct ir *ir = line->stage->ir;
    struct place output = place_on(line, position);
    ir_begin_if(ir, ir_binary(ir, IR_LT, position, line->outputs.end));
    line->write(line, &output, result);
    ir_end(ir);
}

static struct range taps_of(const struct axis_map *map, int64_t output)
{
    return map_reach(map, (struct range){output, output + 1});
}

/* Computes the tile that begins at the line's place. */
static void sweep_tile(const struct line *line)
{
    const struct stage *stage = line->stage;
    struct ir *ir = stage->ir;
    const struct axis_map *map = &stage->nest->maps[line->axis];
    struct ir_node *first = line->place.at[line->axis];
    int length = tile_length(stage->nest, &stage->schedule, line->axis);
    if (length == 1) {
        write_at(line, first, reduce_window(line, first));
        return;
    }

    struct ir_node *origin = ir_times(ir, ir_binary_int(ir, IR_DIV, first, length), map_advance(map, length));
    if (!map->transposed)
        origin = ir_add(ir, origin, pad_slack(ir, &map->axis));
    struct partial suffixes[MAX_TILE_OUTPUTS], prefix = {0};
    ir_comment(ir, "The taps that %d outputs have in common", length);
    suffixes[length - 1] =
        reduce_run(line, origin, (struct range){taps_of(map, length - 1).first, taps_of(map, 0).end});
    for (int i = length - 2; i >= 0; i--) {
        struct range own = {taps_of(map, i).first, taps_of(map, i + 1).first};
        suffixes[i] = join(line, reduce_run(line, origin, own), suffixes[i + 1]);
    }
    for (int i = 0; i < length; i++) {
        if (i > 0)
            prefix =
                join(line, prefix,
                     reduce_run(line, origin, (struct range){taps_of(map, i - 1).end, taps_of(map, i).end}));
        /* A value that is first needed in a branch would be worked out there, and again in each later one. */
        struct slot result = slot_declare(stage, "window", join(line, suffixes[i], prefix));
        write_at(line, ir_plus(ir, first, i), slot_get(stage, result));
    }
}

/* What the stages read and write */

static struct partial read_tap(const struct line *line, const struct place *source)
{
    return line->stage->reduction->load(line->stage, source);
}

static struct partial read_along_depth(const struct line *line, const struct place *source)
{
    struct line depth = {.stage = line->stage, .axis = AXIS_D, .place = *source, .read = read_tap};
    return reduce_window(&depth, source->at[AXIS_D]);
}

static void write_shared(const struct line *line, const struct place *output, struct partial column)
{
    store_bits(line->stage, &line->values, output, column.value);
    if (column.companion)
        store_bits(line->stage, &line->companions, output, column.companion);
}

static struct partial read_shared(const struct line *line, const struct place *source)
{
    return (struct partial){load_bits(line->stage, &line->values, source),
                            line->companions.buffer ? load_bits(line->stage, &line->companions, source)
                                                    : NULL};
}

static void write_result(const struct line *line, const struct place *output, struct partial result)
{
    line->stage->reduction->store(line->stage, output, result);
}

static void sweep_region(struct line line, const struct region *region, int threads)
{
    struct stage along_one_axis = *line.stage;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        if (axis != line.axis)
            along_one_axis.schedule.tile[axis] = 1;
    struct box tile = begin_tiles_of_thread(&along_one_axis, region, (struct tile_order){0}, threads);
    line.place.count = line.stage->schedule.lanes;
    for (int side = 0; side < SIDE_COUNT; side++)
        line.place.at[side] = tile.sides[side].first;
    line.outputs = region->box.sides[line.axis];
    sweep_tile(&line);
    end_tiles_of_thread(line.stage->ir);
}

void lower_sweep(const struct block *block)
{
    struct stage stage = *block->stage;
    struct ir *ir = stage.ir;
    stage.reduction = without_second_try(&stage);
    struct region columns = block->outputs;
    columns.box.sides[AXIS_W] = block->sources.box.sides[AXIS_W];
    columns.size[AXIS_W] = block->sources.size[AXIS_W];

    struct line line = {.stage = &stage,
                        .axis = AXIS_H,
                        .sources = range_up_to(ir, map_sources(ir, &stage.nest->maps[AXIS_H])),
                        .read = read_along_depth,
                        .write = write_shared};
    struct partial model = stage.reduction->identity(&stage);
    hold_region(ir, &line.values, "columns", model.value->type.scalar, &columns);
    if (model.companion)
        hold_region(ir, &line.companions, "companions", model.companion->type.scalar, &columns);
    ir_comment(ir, "Reduce along D and H, into shared memory");
    sweep_region(line, &columns, block->threads);
    ir_barrier(ir);

    line.axis = AXIS_W;
    line.sources = columns.box.sides[AXIS_W];
    line.read = read_shared;
    line.write = write_result;
    ir_comment(ir, "Reduce along W, from there");
    sweep_region(line, &block->outputs, block->threads);
}
