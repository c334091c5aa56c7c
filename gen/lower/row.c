/* Reduces along a row whose elements lie in lanes, by shuffles that are fixed while generating. */
#include "gen/lower/accumulation.h"
#include "gen/lower/gather.h"
#include "gen/lower/position.h"
#include "gen/lower/ranges.h"
#include "gen/lower/strip.h"

#include <assert.h>

enum { LEVEL_VECTORS = 3 * MAX_COLUMNS };

struct row {
    const struct stage *stage;
    const struct strip *strip;
    int lanes;
    int64_t group;
    struct range reach; /* of the strip, padding included; the levels begin where it does */
    bool in_order;
    struct block_level levels[MAX_BLOCK_LEVELS];
    int level_count;
    struct partial vectors[MAX_BLOCK_LEVELS][LEVEL_VECTORS]; /* made when first needed */
};

/* What one vector is to hold: in each lane that is used, a channel at a position. */
struct wanted {
    bool used[IR_MAX_LANES];
    int64_t position[IR_MAX_LANES];
    int64_t channel[IR_MAX_LANES];
};

static void make_vector(struct row *row, int level, int vector);

/* `least` is the first of all that are wanted. */
static struct lane_address locate_element(const struct row *row, int level, int64_t element, int64_t least)
{
    if (level > 0)
        return (struct lane_address){(int)(element / row->lanes), (int)(element % row->lanes)};
    return locate_in_run(row->stage, (row->strip->sources.end - row->strip->sources.first) * row->group,
                         element, least);
}

/* Brings elements of a level into their lanes. */
static struct partial gather(struct row *row, int level, const int64_t *elements)
{
    int64_t least = INT64_MAX;
    for (int lane = 0; lane < row->lanes; lane++)
        if (elements[lane] != UNUSED)
            least = smaller(least, elements[lane]);
    struct lane_address addresses[IR_MAX_LANES];
    for (int lane = 0; lane < row->lanes; lane++) {
        addresses[lane] = elements[lane] == UNUSED ? (struct lane_address){UNUSED, 0}
                                                   : locate_element(row, level, elements[lane], least);
        if (elements[lane] != UNUSED)
            make_vector(row, level, addresses[lane].vector);
    }
    return gather_lanes(row->stage, row->vectors[level], addresses);
}

/* In an edge strip: whether each wanted position may be read. */
static struct ir_node *are_present(const struct row *row, const struct wanted *wanted)
{
    struct ir *ir = row->stage->ir;
    const struct strip *strip = row->strip;
    struct ir_type type = id_type(row->stage);
    int64_t distances[IR_MAX_LANES];
    for (int lane = 0; lane < row->lanes; lane++)
        distances[lane] = larger(wanted->position[lane] - strip->sources.first, 0);
    struct ir_node *ends[] = {strip->read.first, strip->read.end};
    for (int i = 0; i < 2; i++) {
        struct ir_node *distance =
            ir_plus(ir, ir_sub(ir, ends[i], strip->source_shift), -strip->sources.first);
        distance = ir_clamp(ir, distance, 0, strip->sources.end - strip->sources.first);
        ends[i] = ir_splat(ir, ir_convert(ir, type.scalar, distance), type.lanes);
    }
    struct ir_node *lanes = ir_ints(ir, type, distances);
    return ir_binary(ir, IR_AND, ir_binary(ir, IR_LE, ends[0], lanes), ir_binary(ir, IR_LT, lanes, ends[1]));
}

/* The wanted elements of the row itself. Padding is the identity or, where that is as good, the nearest
 * element. */
static struct partial read_row(struct row *row, const struct wanted *wanted, const struct place *output)
{
    const struct stage *stage = row->stage;
    struct range valid = row->strip->sources;
    bool repeats_edges = stage->reduction->idempotent && row->strip->map.step == 1;
    int64_t elements[IR_MAX_LANES] = {0};
    bool keep[IR_MAX_LANES];
    bool any = false;
    for (int lane = 0; lane < row->lanes; lane++) {
        int64_t position = clamped(wanted->position[lane], valid.first, valid.end - 1);
        bool read = wanted->used[lane] && valid.first < valid.end &&
                    (repeats_edges || position == wanted->position[lane]);
        elements[lane] = read ? (position - valid.first) * row->group + wanted->channel[lane] : UNUSED;
        keep[lane] = read || !wanted->used[lane];
        any = any || read;
    }
    if (!any)
        return stage->reduction->identity(stage);
    struct partial taps = gather(row, 0, elements);
    if (!stage->reduction->term)
        return keep_lanes(stage, keep, taps);
    struct partial terms = keep_lanes(stage, keep, stage->reduction->term(stage, taps, output));
    return row->strip->read.first ? keep_where(stage, are_present(row, wanted), terms) : terms;
}

/* The blocks of a level that begin `offset` after the wanted positions. */
static struct partial read_blocks(struct row *row, int level, struct wanted wanted, int64_t offset)
{
    int64_t elements[IR_MAX_LANES] = {0};
    for (int lane = 0; lane < row->lanes; lane++) {
        wanted.position[lane] += offset;
        int64_t block = (wanted.position[lane] - row->reach.first) / row->levels[level].step;
        elements[lane] = wanted.used[lane] ? block * row->group + wanted.channel[lane] : UNUSED;
    }
    return level ? gather(row, level, elements) : read_row(row, &wanted, NULL);
}

/* Reduces `length` positions from each wanted one on, from the largest blocks that fit, up to level `top`. */
static struct partial reduce_runs(struct row *row, int top, const struct wanted *wanted, int64_t length)
{
    const struct stage *stage = row->stage;
    struct partial result = {0};
    int64_t done = 0;
    for (int level = top; done < length; level--) {
        const struct block_level *blocks = &row->levels[level];
        struct partial *pieces = ir_allocate(stage->ir, (length - done) / blocks->block + 1, sizeof *pieces);
        int count = 0;
        for (; done + blocks->block <= length; done += blocks->block)
            pieces[count++] = read_blocks(row, level, *wanted, done);
        if (done < length && stage->reduction->idempotent && length % blocks->step == 0) {
            pieces[count++] = read_blocks(row, level, *wanted, length - blocks->block);
            done = length;
        }
        if (count) {
            struct partial more = combine_all(stage, pieces, count, row->in_order);
            result = result.value ? stage->reduction->combine(stage, result, more, row->in_order) : more;
        }
    }
    return result;
}

static void make_vector(struct row *row, int level, int vector)
{
    const struct block_level *blocks = &row->levels[level];
    if (row->vectors[level][vector].value)
        return;
    assert(level > 0);
    struct wanted wanted;
    for (int lane = 0; lane < row->lanes; lane++) {
        int64_t element = (int64_t)vector * row->lanes + lane;
        wanted.position[lane] = row->reach.first + element / row->group * blocks->step;
        wanted.channel[lane] = element % row->group;
        wanted.used[lane] = wanted.position[lane] + blocks->block <= row->reach.end;
    }
    row->vectors[level][vector] = reduce_runs(row, level - 1, &wanted, blocks->block);
}

/* For any map: each lane's first tap, then each lane's second, and so on. */
static struct partial reduce_taps(struct row *row, struct wanted wanted, const struct taps *taps,
                                  const struct place *output)
{
    const struct stage *stage = row->stage;
    const struct axis_map *map = &row->strip->map;
    struct partial *pieces = ir_allocate(stage->ir, map->most_taps, sizeof *pieces);
    for (int64_t j = 0; j < map->most_taps; j++) {
        for (int lane = 0; lane < row->lanes; lane++) {
            int64_t tap = stage->reduction->idempotent ? smaller(j, taps[lane].count - 1) : j;
            wanted.position[lane] = tap < taps[lane].count ? taps[lane].first + tap * map->step : -1;
        }
        pieces[j] = read_row(row, &wanted, output);
    }
    return combine_all(stage, pieces, (int)map->most_taps, row->in_order);
}

static struct partial output_vector(struct row *row, const struct place *output)
{
    const struct axis_map *map = &row->strip->map;
    struct wanted wanted;
    struct taps taps[IR_MAX_LANES] = {0};
    for (int lane = 0; lane < row->lanes; lane++) {
        int64_t element = lane_element(output, lane);
        taps[lane] = map_taps(map, element / row->group);
        wanted.used[lane] = lane < output->count;
        wanted.position[lane] = taps[lane].first;
        wanted.channel[lane] = element % row->group;
    }
    if (row->level_count > 1)
        return reduce_runs(row, row->level_count - 1, &wanted, map->most_taps);
    return reduce_taps(row, wanted, taps, output);
}

/* Backward at a stride of 2, the even outputs all find their windows alike, and so do the odd ones. Taken
 * apart, they need no shuffle for each tap, but only one to join them. */
static bool parts_even_from_odd(const struct row *row)
{
    const struct axis_map *map = &row->strip->map;
    return row->stage->reduction->term && nest_has_winners(row->stage->nest) && map->period == 2 &&
           map->advance == 1 && map->most_taps > 1 && row->group == 1 && !row->strip->read.first;
}

/* Two whole vectors of outputs from `output` on. */
static void output_pair(struct row *row, struct place output, struct partial pair[2])
{
    struct partial parts[2];
    output.count *= 2;
    for (int odd = 0; odd < 2; odd++) {
        output.parity = odd ? ODD_ELEMENTS : EVEN_ELEMENTS;
        parts[odd] = output_vector(row, &output);
    }
    for (int vector = 0; vector < 2; vector++) {
        struct lane_address addresses[IR_MAX_LANES];
        for (int lane = 0; lane < row->lanes; lane++)
            addresses[lane] = (struct lane_address){lane % 2, (vector * row->lanes + lane) / 2};
        pair[vector] = gather_lanes(row->stage, parts, addresses);
    }
}

void reduce_along_row(const struct stage *stage, const struct strip *strip, const struct place *output,
                      struct columns *columns)
{
    const struct axis_map *maps = stage->nest->maps;
    bool taps_are_single =
        stage->schedule.lanes_first || maps[AXIS_D].most_taps * maps[AXIS_H].most_taps == 1;
    struct row row = {
        .stage = stage,
        .strip = strip,
        .lanes = stage->schedule.lanes,
        .group = stage->nest->inner,
        .reach = map_reach(&strip->map, strip->outputs),
        .in_order = taps_are_single && strip->map.step == 1 && !strip->read.first,
    };
    row.level_count = block_levels(stage->nest, row.levels);
    for (int i = 0; i < columns->count; i++)
        row.vectors[0][i] = columns->at[i];

    int64_t elements = (strip->outputs.end - strip->outputs.first) * row.group;
    columns->count = (int)divide_up(elements, row.lanes);
    int paired = parts_even_from_odd(&row) ? (int)(elements / row.lanes / 2 * 2) : 0;
    for (int i = 0; i < paired; i += 2)
        output_pair(&row, strip_output(stage, strip, output, i), &columns->at[i]);
    for (int i = paired; i < columns->count; i++) {
        struct place place = strip_output(stage, strip, output, i);
        columns->at[i] = output_vector(&row, &place);
    }
}

/* Each window is in every lane, and is kept in those that it holds. */
struct partial loop_along_row(const struct stage *stage, const struct place *source,
                              const struct place *output)
{
    struct ir *ir = stage->ir;
    const struct axis_map *map = &stage->nest->maps[AXIS_W];
    struct axis_map forward = axis_map_of(map->axis, false);
    struct ir_node *first = output->at[AXIS_W];
    struct ir_node *count = output->present.first
                                ? ir_binary_int(ir, IR_MIN, output->present.end, output->count)
                                : ir_index(ir, output->count);
    struct ir_range windows = sources_reached(ir, map, (struct ir_range){first, ir_add(ir, first, count)});

    struct accumulation loop;
    struct place window = *source;
    window.count = 1;
    window.at[SIDE_INNER] = ir_index(ir, 0);
    window.at[AXIS_W] = ir_add(
        ir, windows.first,
        accumulation_begin(&loop, stage, 1, "window", ir_sub(ir, windows.end, windows.first), map->sources));
    struct partial partial = stage->reduction->load(stage, &window);
    if (stage->reduction->term)
        partial = stage->reduction->term(stage, partial, output);
    struct ir_taps held = valid_taps(ir, &forward, window.at[AXIS_W]);
    struct ir_node *lane = ir_sub(ir, held.first, first);
    partial = keep_where(stage, lanes_between(stage, lane, ir_add(ir, lane, held.count)), partial);
    accumulation_end(&loop, &partial);
    return partial;
}
