#include "gen/lower/sweep.h"

#include "gen/lower/accumulation.h"
#include "gen/lower/position.h"
#include "gen/lower/ranges.h"
#include "gen/lower/shared_runs.h"

struct partial load_partial(const struct stage *stage, struct ir_node *offset, int count)
{
    struct ir *ir = stage->ir;
    int lanes = stage->schedule.lanes;
    struct partial partial = stage->reduction->identity(stage);
    partial.value = ir_named("partial", ir_load(ir, stage->partials.buffer, offset, lanes, count));
    if (partial.companion) {
        offset = ir_plus(ir, offset, stage->staging->elements);
        partial.companion = ir_bitcast(ir, partial.companion->type.scalar,
                                       ir_load(ir, stage->partials.buffer, offset, lanes, count));
    }
    return partial;
}

void store_partial(const struct stage *stage, struct ir_node *offset, struct partial partial, int count)
{
    struct ir *ir = stage->ir;
    const struct ir_buffer *scratch = stage->partials.buffer;
    ir_store(ir, scratch, offset, partial.value, count);
    if (partial.companion)
        ir_store(ir, scratch, ir_plus(ir, offset, stage->staging->elements),
                 ir_bitcast(ir, scratch->scalar, partial.companion), count);
}

static int pixels_of(const struct sweep *sweep)
{
    return sweep->last_pixel ? (int)sweep->stage->staging->pixels : 1;
}

static int vectors_of(const struct sweep *sweep)
{
    return pixels_of(sweep) * (int)divide_up(sweep->place.count, sweep->stage->schedule.lanes);
}

/* How far into a position of scratch a vector lies. */
static int64_t vector_offset(const struct sweep *sweep, int vector)
{
    int each = vectors_of(sweep) / pixels_of(sweep);
    return vector / each * sweep->stage->staging->width +
           (int64_t)(vector % each) * sweep->stage->schedule.lanes;
}

static void read_pixels(const struct sweep *sweep, struct place place, struct columns *columns)
{
    struct ir *ir = sweep->stage->ir;
    read_vectors(sweep->stage, &place, columns);
    for (int pixel = 1; pixel < pixels_of(sweep); pixel++) {
        struct columns more;
        place.at[AXIS_W] =
            ir_binary(ir, IR_MIN, ir_plus(ir, sweep->place.at[AXIS_W], pixel), sweep->last_pixel);
        read_vectors(sweep->stage, &place, &more);
        for (int i = 0; i < more.count; i++)
            columns->at[columns->count++] = more.at[i];
    }
}

static struct ir_node *offset_at(struct ir *ir, const struct line *line, struct ir_node *position)
{
    return ir_add(ir, line->offset, ir_mul(ir, ir_sub(ir, position, line->first), line->pitch));
}

static void read_line(const struct sweep *sweep, const struct line *line, struct ir_node *position,
                      struct columns *columns)
{
    const struct stage *stage = sweep->stage;
    struct ir *ir = stage->ir;
    int lanes = stage->schedule.lanes;
    struct place place = sweep->place;
    place.at[sweep->axis] = position;
    if (line->offset) {
        columns->count = vectors_of(sweep);
        for (int i = 0; i < columns->count; i++)
            columns->at[i] = load_partial(
                stage, ir_plus(ir, offset_at(ir, line, position), vector_offset(sweep, i)), lanes);
    } else if (sweep->wrapped) {
        read_wrapped(stage, &place, *sweep->wrapped, columns);
    } else {
        read_pixels(sweep, place, columns);
    }
}

static void write_vector(const struct sweep *sweep, const struct line *line, struct ir_node *position,
                         int vector, struct partial partial)
{
    const struct stage *stage = sweep->stage;
    struct ir *ir = stage->ir;
    int64_t lanes = stage->schedule.lanes;
    struct place place = sweep->place;
    place.at[sweep->axis] = position;
    if (!line->offset) {
        place = vector_of(stage, place, vector);
        stage->reduction->store(stage, &place, partial);
        return;
    }
    int64_t first = vector_offset(sweep, vector);
    struct range run =
        line->packed ? vector_run(stage, place.count, vector) : (struct range){first, first + lanes};
    store_partial(stage, ir_plus(ir, offset_at(ir, line, position), run.first), partial,
                  (int)(run.end - run.first));
}

static void write_line(const struct sweep *sweep, const struct line *line, struct ir_node *position,
                       const struct columns *columns)
{
    for (int i = 0; i < columns->count; i++)
        write_vector(sweep, line, position, i, columns->at[i]);
}

static void combine_columns(const struct stage *stage, struct columns *columns, const struct columns *more)
{
    for (int i = 0; i < columns->count; i++)
        columns->at[i] = stage->reduction->combine(stage, columns->at[i], more->at[i], false);
}

/* Columns that live across the turns of a loop. */
struct running {
    struct slot slots[MAX_COLUMNS];
    int count;
};

static void running_declare(const struct stage *stage, struct running *running, const char *name,
                            const struct columns *initial)
{
    running->count = initial->count;
    for (int i = 0; i < running->count; i++)
        running->slots[i] = slot_declare(stage, name, initial->at[i]);
}

static void running_get(const struct stage *stage, const struct running *running, struct columns *columns)
{
    columns->count = running->count;
    for (int i = 0; i < running->count; i++)
        columns->at[i] = slot_get(stage, running->slots[i]);
}

static void running_add(const struct stage *stage, const struct running *running, const struct columns *more)
{
    struct columns columns;
    running_get(stage, running, &columns);
    combine_columns(stage, &columns, more);
    for (int i = 0; i < running->count; i++)
        slot_set(stage, running->slots[i], columns.at[i]);
}

static const struct axis_map *map_of(const struct sweep *sweep)
{
    return &sweep->stage->nest->maps[sweep->axis];
}

static void reduce_in_turn(const struct sweep *sweep, struct ir_node *first, struct ir_node *turns,
                           int64_t most_turns, int taps_in_turn, struct columns *columns)
{
    const struct stage *stage = sweep->stage;
    struct ir *ir = stage->ir;
    int64_t step = map_of(sweep)->step;
    struct accumulation loop;
    struct ir_node *turn = accumulation_begin(&loop, stage, vectors_of(sweep), "tap", turns, most_turns);
    struct columns taps[BUSY_VECTORS];
    for (int i = 0; i < taps_in_turn; i++)
        read_line(sweep, &sweep->from,
                  ir_add(ir, first, ir_times(ir, ir_plus(ir, ir_times(ir, turn, taps_in_turn), i), step)),
                  &taps[i]);
    for (int apart = 1; apart < taps_in_turn; apart *= 2)
        for (int i = 0; i < taps_in_turn; i += 2 * apart)
            combine_columns(stage, &taps[i], &taps[i + apart]);
    *columns = taps[0];
    accumulation_end(&loop, columns->at);
}

/* With few vectors side by side, each turn of a loop would wait for the one before. So it takes several taps.
 */
static void reduce_taps(const struct sweep *sweep, struct ir_range taps, int64_t most,
                        struct columns *columns)
{
    enum { MANY_TAPS = 8 };
    struct ir *ir = sweep->stage->ir;
    int64_t step = map_of(sweep)->step;
    struct ir_node *count =
        ir_clamp(ir, ir_binary_int(ir, IR_DIV, ir_sub(ir, taps.end, taps.first), step), 0, most);
    int at_once = most < MANY_TAPS || sweep->wrapped
                      ? 1
                      : (int)power_of_two_below(larger(BUSY_VECTORS / vectors_of(sweep), 1));
    struct ir_node *turns = ir_binary_int(ir, IR_DIV, count, at_once);
    reduce_in_turn(sweep, taps.first, turns, most / at_once, at_once, columns);
    if (at_once == 1)
        return;
    struct columns rest;
    reduce_in_turn(sweep, ir_add(ir, taps.first, ir_times(ir, turns, at_once * step)),
                   ir_binary_int(ir, IR_REM, count, at_once), at_once - 1, 1, &rest);
    combine_columns(sweep->stage, columns, &rest);
}

static struct ir_range taps_of(const struct sweep *sweep, struct ir_node *output)
{
    return tap_range(sweep->stage, sweep->axis, output);
}

struct group {
    const struct sweep *sweep;
    struct grouping grouping;
    struct ir_node *first, *count; /* of its outputs */
};

static struct ir_node *member_output(const struct group *group, struct ir_node *member)
{
    struct ir *ir = group->sweep->stage->ir;
    return ir_add(ir, group->first, ir_times(ir, member, group->grouping.spacing));
}

enum direction { SUFFIXES, PREFIXES };

/* Adds the taps by which a member differs from the one that was scanned before it. The taps that all have end
 * at `edge`, and those so far at `reached`. At a border there may be none. */
static void take_taps(const struct group *group, enum direction direction, struct ir_node *output,
                      struct ir_node *edge, struct ir_variable *reached, const struct running *so_far)
{
    const struct sweep *sweep = group->sweep;
    const struct axis_map *map = map_of(sweep);
    struct ir *ir = sweep->stage->ir;
    struct columns columns;
    if (group->grouping.advance == 1 && map->period == 1) {
        /* The usual case takes less to find: the member's own first or last tap. */
        int64_t offset =
            map_taps(map, 0).first + (direction == SUFFIXES ? 0 : (map->most_taps - 1) * map->step);
        struct ir_node *tap = tap_position(ir, map, ir_times(ir, output, map->advance), offset);
        struct ir_range valid = taken_sources(sweep->stage, sweep->axis);
        ir_begin_if(ir, ir_binary(ir, IR_LE, direction == SUFFIXES ? valid.first : edge, tap));
        ir_begin_if(ir, ir_binary(ir, IR_LT, tap, direction == SUFFIXES ? edge : valid.end));
        read_line(sweep, &sweep->from, tap, &columns);
        running_add(sweep->stage, so_far, &columns);
        end_loops(ir, 2);
        return;
    }
    struct ir_range taps = taps_of(sweep, output);
    *(direction == SUFFIXES ? &taps.end : &taps.first) = ir_get(ir, reached);
    ir_set(ir, reached, direction == SUFFIXES ? taps.first : taps.end);
    ir_begin_if(ir, ir_binary(ir, IR_LT, taps.first, taps.end));
    if (group->grouping.advance == 1)
        read_line(sweep, &sweep->from, taps.first, &columns);
    else
        reduce_taps(sweep, taps, group->grouping.advance, &columns);
    running_add(sweep->stage, so_far, &columns);
    ir_end(ir);
}

/* Goes through the members, outwards from the taps that they have in common, which end at `edge`. The
 * suffixes, from the last member to the first, wait in scratch for the prefixes. */
static void scan(const struct group *group, enum direction direction, struct ir_node *edge,
                 const struct columns *initial, const struct columns *nothing)
{
    const struct sweep *sweep = group->sweep;
    const struct stage *stage = sweep->stage;
    struct ir *ir = stage->ir;
    struct line suffixes = {ir_index(ir, stage->staging->suffixes), ir_index(ir, 0),
                            ir_index(ir, stage->staging->width * pixels_of(sweep)), false};
    struct ir_variable *reached = ir_declare(ir, "reached", edge);

    /* A long sum goes in runs, as in accumulation.h. */
    bool in_runs = nest_sums_floats(stage->nest) && map_of(sweep)->most_taps > LONGEST_CHAIN;
    int64_t run_length = in_runs ? LONGEST_CHAIN : group->grouping.members;
    struct running total = {0}, so_far;
    if (in_runs)
        running_declare(stage, &total, "total", initial);
    struct ir_node *run =
        ir_begin_loop(ir, "run", ir_index(ir, 0), ir_divide_up(ir, group->count, run_length));
    running_declare(stage, &so_far, direction == SUFFIXES ? "suffix" : "prefix", in_runs ? nothing : initial);
    struct ir_node *first = ir_times(ir, run, run_length);
    struct ir_node *turn = ir_begin_loop(ir, "member", first,
                                         ir_binary(ir, IR_MIN, ir_plus(ir, first, run_length), group->count));

    struct ir_node *member = direction == SUFFIXES ? ir_sub(ir, ir_plus(ir, group->count, -1), turn) : turn;
    take_taps(group, direction, member_output(group, member), edge, reached, &so_far);

    struct columns result, more;
    running_get(stage, &so_far, &result);
    if (in_runs) {
        running_get(stage, &total, &more);
        combine_columns(stage, &result, &more);
    }
    if (direction == PREFIXES) {
        read_line(sweep, &suffixes, member, &more);
        combine_columns(stage, &result, &more);
        write_line(sweep, &sweep->to, member_output(group, member), &result);
    } else {
        write_line(sweep, &suffixes, member, &result);
    }
    ir_end(ir);
    running_get(stage, &so_far, &more);
    running_add(stage, &total, &more);
    ir_end(ir);
}

static void reduce_group(const struct group *group)
{
    const struct sweep *sweep = group->sweep;
    const struct stage *stage = sweep->stage;
    struct ir *ir = stage->ir;
    struct ir_range common = {taps_of(sweep, member_output(group, ir_plus(ir, group->count, -1))).first,
                              taps_of(sweep, group->first).end};
    struct columns core, nothing = {.count = vectors_of(sweep)};
    for (int i = 0; i < nothing.count; i++)
        nothing.at[i] = stage->reduction->identity(stage);
    ir_comment(ir, "The taps that up to %d windows have in common", (int)group->grouping.members);
    reduce_taps(sweep, common, map_most_valid_taps(map_of(sweep)), &core);
    ir_comment(ir, "With those that each window has before them");
    scan(group, SUFFIXES, common.first, &core, &nothing);
    ir_comment(ir, "With those after them");
    scan(group, PREFIXES, common.end, &nothing, &nothing);
}

static void sweep_singly(const struct sweep *sweep, struct ir_range outputs)
{
    const struct axis_map *map = map_of(sweep);
    struct ir_node *output =
        ir_begin_loop(sweep->stage->ir, axis_names[sweep->axis], outputs.first, outputs.end);
    struct columns columns;
    if (axis_is_identity(&map->axis) && !sweep->stage->sources)
        read_line(sweep, &sweep->from, output, &columns);
    else
        reduce_taps(sweep, taps_of(sweep, output), map_most_valid_taps(map), &columns);
    write_line(sweep, &sweep->to, output, &columns);
    ir_end(sweep->stage->ir);
}

struct tile {
    const struct sweep *sweep;
    struct ir_node *first;  /* output */
    struct ir_range within; /* the sources that may be read */
};

static void read_tile_tap(const void *context, int64_t tap, struct columns *columns)
{
    const struct tile *tile = context;
    const struct stage *stage = tile->sweep->stage;
    const struct axis_map *map = map_of(tile->sweep);
    struct ir *ir = stage->ir;
    struct ir_node *position = tap_position(ir, map, ir_times(ir, tile->first, map->advance), tap);
    struct ir_node *nearest = ir_binary(ir, IR_MIN, ir_binary(ir, IR_MAX, position, tile->within.first),
                                        ir_plus(ir, tile->within.end, -1));
    read_line(tile->sweep, &tile->sweep->from, nearest, columns);
    struct ir_node *valid = is_source(ir, map, position);
    for (int i = 0; i < columns->count && !stage->reduction->idempotent; i++)
        columns->at[i] = keep_where(stage, valid, columns->at[i]);
}

/* The last tile moves back to end with the outputs. If it then begins before them, its surplus goes to the
 * first output, whose own result comes later. */
static void sweep_in_tiles(const struct sweep *sweep, struct ir_range outputs, int length)
{
    const struct stage *stage = sweep->stage;
    struct ir *ir = stage->ir;
    struct tile tile = {.sweep = sweep, .within = sources_within(stage, sweep->axis, outputs)};
    struct ir_node *count =
        ir_clamp(ir, ir_sub(ir, outputs.end, outputs.first), 0, stage->staging->size[sweep->axis]);
    struct ir_node *number = ir_begin_loop(ir, "tile", ir_index(ir, 0), ir_divide_up(ir, count, length));
    tile.first = ir_binary(ir, IR_MIN, ir_add(ir, outputs.first, ir_times(ir, number, length)),
                           ir_plus(ir, outputs.end, -length));

    struct tap_reader reader = {stage, map_of(sweep), false, read_tile_tap, &tile};
    struct columns *results = ir_allocate(ir, length, sizeof *results);
    for (int i = 0; i < length; i++)
        reduce_shared_run(&reader, map_taps(reader.map, i), &results[i]);
    for (int vector = 0; vector < vectors_of(sweep); vector++)
        for (int i = 0; i < length; i++)
            write_vector(sweep, &sweep->to, ir_binary(ir, IR_MAX, ir_plus(ir, tile.first, i), outputs.first),
                         vector, results[i].at[vector]);
    ir_end(ir);
}

void sweep_axis(const struct sweep *sweep, struct ir_range outputs)
{
    const struct stage *stage = sweep->stage;
    struct ir *ir = stage->ir;
    int64_t size = stage->staging->size[sweep->axis];
    struct group group = {sweep, grouping_of(stage->nest, sweep->axis, size), NULL, NULL};
    int64_t spacing = group.grouping.spacing, members = group.grouping.members;
    int tile = unrolled_windows(stage->nest, &stage->schedule, sweep->axis, size);
    if (tile && !sweep->wrapped && !stage->sources) {
        sweep_in_tiles(sweep, outputs, tile);
        return;
    }
    if (members == 1) {
        sweep_singly(sweep, outputs);
        return;
    }
    struct ir_node *length = ir_clamp(ir, ir_sub(ir, outputs.end, outputs.first), 0, size);
    struct ir_node *phase =
        ir_begin_loop(ir, "phase", ir_index(ir, 0), ir_binary_int(ir, IR_MIN, length, spacing));
    struct ir_node *count = ir_divide_up(ir, ir_sub(ir, length, phase), spacing);
    struct ir_node *done =
        ir_times(ir, ir_begin_loop(ir, "group", ir_index(ir, 0), ir_divide_up(ir, count, members)), members);
    group.first = ir_add(ir, ir_add(ir, outputs.first, phase), ir_times(ir, done, spacing));
    group.count = ir_binary_int(ir, IR_MIN, ir_sub(ir, count, done), members);
    reduce_group(&group);
    ir_end(ir);
    ir_end(ir);
}
