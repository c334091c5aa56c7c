#include "gen/plan/work.h"

#include "gen/plan/integer.h"
#include "gen/plan/units.h"

#include <math.h>

enum {
    FIRST_CACHE = 16 << 10, /* the part that reads can count on */
    SECOND_CACHE = 1 << 20,
    CACHE_WAY = 4096,
    SPARE_WAYS = 4,
    FOLLOWED_STREAMS = 8,
    SHORT_LOOP = 300, /* instructions */
    BUSY_CHAINS = 6,
    RESERVED_REGISTERS = 6
};

/* The instructions of each step of a reduction. */
struct prices {
    double load, term, combine, store;
    double parts; /* vectors in a partial */
};

static struct prices prices_of(const struct nest *nest, const struct target *target)
{
    const struct problem *problem = nest->problem;
    double widen = dtype_size(problem->dtype) < ir_scalar_size(nest->scalar);
    double narrow = 4 * widen;
    double probe = nest_can_lose_nan(nest, target);
    double power = problem->p == 1 || problem->p == 2 ? 1 : 45;
    switch (nest->reduction) {
    case REDUCE_MAX:
        return nest->scalar == IR_I16 ? (struct prices){2, 0, 1, 2, 1} : (struct prices){probe, 0, 1, 0, 1};
    case REDUCE_ARGMAX:
        return (struct prices){widen + probe + 1, 0, 4, narrow + 3, 2};
    case REDUCE_AVERAGE:
        return (struct prices){widen, 0, 1, narrow + 1, 1};
    case REDUCE_QUANTISED_AVERAGE:
        return (struct prices){1, 0, 1, 8, 1};
    case REDUCE_AVERAGE_GRADIENT:
        return (struct prices){widen + 1, 0, 1, narrow, 1};
    case REDUCE_NORM:
        return (struct prices){widen + power, 0, 1, narrow + power + 8, 1};
    case REDUCE_NORM_GRADIENT:
        return (struct prices){widen + 20, power + 3, 1, narrow, 2};
    default:
        return (struct prices){widen + 5, 2.5, 1, narrow, 2};
    }
}

/* What a tile takes along one axis, for one position of the others. */
struct axis_work {
    double outputs;
    double terms;    /* taps of one output */
    double taps;     /* that the tile reads */
    double combines; /* that it makes */
    double held;     /* taps that wait in registers for a later output */
    bool looped;
};

static struct axis_work work_along(const struct nest *nest, const struct schedule *schedule, int axis)
{
    const struct axis_map *map = &nest->maps[axis];
    int64_t length = tile_length(nest, schedule, axis);
    double outputs = (double)length;
    double terms = (double)map->most_taps;
    if (map->transposed && !map->axis.adaptive && map->sources > 1)
        terms = (double)map->axis.kernel / (double)map->axis.stride;
    if (schedule->tile[axis] == LOOPED)
        return (struct axis_work){1, terms, terms, terms, 0, true};

    struct axis_work along = {outputs, terms, 0, outputs * fmax(terms - 1, 0), 0, false};
    double overlap = (double)map_overlap(map);
    double advance = outputs / (double)map->period * (double)map->advance;
    along.taps = fmin(fmin(fmax(advance, 1) + overlap, (double)map->sources), terms * outputs);
    if (length > 1 && overlap > 1 && map->step == 1 && !nest_has_terms(nest))
        along.combines = fmin(along.combines, along.taps - 2 + outputs * (2 - 3 / overlap));
    if (length > 1)
        along.held = fmin(overlap, along.taps);
    if (schedule->carry && axis == tiled_axes(schedule) - 1) {
        along.held = overlap;
        along.taps = fmin(along.taps, advance * (1 + overlap / (double)map->sources));
    }
    if (length < map->outputs && map->axis.before > 0 && nest->problem->op != POOLC_MAX)
        along.combines += fmin(along.taps, schedule->carry && axis == tiled_axes(schedule) - 1 ? 1 : overlap);
    return along;
}

/* Each stage of a split has scratch at one end. */
struct ends {
    bool from_tensor, to_tensor;
};

/* One strip of one tile. */
struct tile {
    const struct nest *nest;
    const struct schedule *schedule;
    struct prices prices;
    bool lanes_first;
    bool in_strips;                           /* a unit has one strip */
    int64_t source_elements, output_elements; /* across the strip */
    double sources, outputs, columns;         /* the same in vectors, and the columns that are reduced */
    double source_rows, output_rows;          /* positions along the tiled axes */
    double source_extents[AXIS_COUNT], output_extents[AXIS_COUNT]; /* the same along each */
    double turns;                                                  /* of the loops over taps */
    double registers;
    struct work work;
};

/* From the outermost axis in: each works on every tap of those outside it and every output of those inside.
 */
static void count_axes(struct tile *tile)
{
    const struct schedule *schedule = tile->schedule;
    int count = tiled_axes(schedule);
    struct axis_work axes[AXIS_COUNT];
    for (int depth = 0; depth < count; depth++) {
        int axis = reduced_axis(schedule, depth);
        axes[depth] = work_along(tile->nest, schedule, axis);
        tile->source_extents[axis] = axes[depth].looped ? 1 : axes[depth].taps;
        tile->output_extents[axis] = axes[depth].outputs;
        tile->output_rows *= axes[depth].outputs;
    }
    double inside = tile->output_rows;
    double combines = 0;
    double terms = tile->output_rows * (double)lane_map(tile->nest, schedule).most_taps;
    for (int depth = 0; depth < count; depth++) {
        struct axis_work along = axes[depth];
        inside /= along.outputs;
        double here = tile->source_rows * along.combines * inside;
        combines += here;
        bool out_of_order =
            along.looped || (depth == 0 && schedule->carry && schedule->mode == LANES_CHANNELS);
        if (tile->nest->reduction == REDUCE_ARGMAX && out_of_order)
            tile->work.counts[WORK_TIES] += here * tile->columns;
        double kept = along.held * inside * (depth == 0 && schedule->carry ? tile->columns : 1);
        tile->registers += (along.looped ? inside * tile->columns : kept) * tile->prices.parts;
        if (depth == 0 && schedule->carry)
            tile->work.counts[WORK_MOVES] = kept * tile->prices.parts;
        tile->source_rows *= along.taps;
        tile->turns *= along.looped ? along.taps : 1;
        terms *= along.terms;
    }
    double each = nest_has_terms(tile->nest) ? terms * (tile->prices.term + tile->prices.combine)
                                             : combines * tile->prices.combine;
    tile->work.counts[WORK_ARITHMETIC] += each * tile->columns;
}

/* The shuffles and combinations that bring the taps of one row together, as row.c and taps.c make them. */
static void count_row(const struct tile *tile, double *shuffles, double *combines)
{
    const struct axis_map *map = &tile->nest->maps[AXIS_W];
    if (tile->schedule->mode == LANES_TAPS) {
        *combines = tile->columns + log2(tile->schedule->lanes / tile->columns);
        *shuffles = 2 * *combines;
        return;
    }
    struct block_level levels[MAX_BLOCK_LEVELS];
    int count = block_levels(tile->nest, levels);
    double positions = (double)tile->source_elements / (double)tile->nest->inner;
    double below = tile->sources;
    for (int level = 1; level <= count; level++) {
        int64_t block = levels[level - 1].block;
        double pieces = (double)divide_up(level < count ? levels[level].block : map->most_taps, block);
        double vectors = tile->outputs;
        if (level < count) {
            int64_t reach = tile->output_elements / tile->nest->inner * map->advance + map->most_taps;
            double padded = fmin(positions + (double)map->axis.before * 2, (double)reach);
            double elements = ((padded - (double)levels[level].block) / (double)levels[level].step + 1) *
                              (double)tile->nest->inner;
            vectors = ceil(fmax(elements, 1) / tile->schedule->lanes);
        }
        bool one_in_place =
            below < 1.5 * vectors + 1 && map->period == 1 && map->advance == levels[level - 1].step;
        *shuffles += vectors * (pieces * fmax(below / vectors - 0.7, 1) - one_in_place);
        *combines += vectors * (pieces - 1);
        below = vectors;
    }
}

static void count_lanes(struct tile *tile, const struct target *target)
{
    if (tile->schedule->mode == LANES_CHANNELS)
        return;
    double shuffles = 0;
    double combines = 0;
    count_row(tile, &shuffles, &combines);
    double rows = tile->lanes_first ? tile->source_rows : tile->output_rows;
    bool cheap = ir_scalar_size(tile->nest->scalar) < 4 ? target->byte_permutes : target->cheap_permutes;
    tile->work.counts[cheap ? WORK_SHUFFLES : WORK_SLOW_SHUFFLES] += rows * shuffles * tile->prices.parts;
    if (!nest_has_terms(tile->nest))
        tile->work.counts[WORK_ARITHMETIC] += rows * combines * tile->prices.combine;
    if (tile->nest->reduction == REDUCE_ARGMAX && !tile->lanes_first && tile->source_rows > tile->output_rows)
        tile->work.counts[WORK_TIES] += rows * combines;
    if (tile->schedule->mode == LANES_TAPS)
        tile->work.counts[WORK_ARITHMETIC] +=
            tile->source_rows * (tile->sources - tile->columns) * tile->prices.combine;
    else if (tile->outputs > 1)
        tile->registers += rows * tile->prices.parts * shuffles / tile->outputs / 2;
}

/* The largest power of two that divides a distance in bytes, up to where the sets of the cache repeat. */
static double set_stride(int64_t pitch)
{
    return (double)clamped(pitch & -pitch, CACHE_LINE, CACHE_WAY);
}

static int64_t length_of(const struct axis_map *map, bool of_output)
{
    return of_output ? map->outputs : map->sources;
}

/* How many of a tile's rows compete for one set of the cache. */
static double crowding(const struct tile *tile, bool of_output, int64_t pitch)
{
    int64_t pitches[AXIS_COUNT] = {0};
    for (int axis = tiled_axes(tile->schedule) - 1; axis >= 0; axis--) {
        pitches[axis] = pitch;
        pitch *= length_of(&tile->nest->maps[axis], of_output);
    }
    double rows = 1;
    double sets = 1;
    for (int axis = 0; axis < tiled_axes(tile->schedule); axis++) {
        double extent = of_output ? tile->output_extents[axis] : tile->source_extents[axis];
        rows *= extent;
        sets = fmin(sets * extent, CACHE_WAY / set_stride(pitches[axis]));
    }
    return rows / sets;
}

/* The bytes between two reads of an element by windows that overlap. */
static int64_t reuse_distance(const struct nest *nest, const struct schedule *schedule)
{
    int64_t distance = 0;
    int64_t pitch = nest->inner * dtype_size(nest->problem->dtype);
    for (int axis = AXIS_W; axis >= 0; axis--) {
        const struct axis_map *map = &nest->maps[axis];
        if (map_overlap(map) && axis < tiled_axes(schedule))
            distance = pitch * smaller(map_overlap(map) + 1, map->sources);
        pitch *= map->sources;
    }
    return distance;
}

static void count_memory(struct tile *tile, bool of_output)
{
    const struct schedule *schedule = tile->schedule;
    struct axis_map map = lane_map(tile->nest, schedule);
    int64_t size = dtype_size(tile->nest->problem->dtype);
    int64_t elements = of_output ? tile->output_elements : tile->source_elements;
    int64_t pitch = length_of(&map, of_output) * lane_group(tile->nest, schedule) * size;
    double rows = of_output ? tile->output_rows : tile->source_rows;
    double lines = rows * (double)divide_up(elements * size, CACHE_LINE);
    double streams = of_output ? rows : rows / tile->turns;

    double *counts = tile->work.counts;
    counts[WORK_LINES] += lines;
    if (!of_output && reuse_distance(tile->nest, schedule) > FIRST_CACHE)
        counts[WORK_FAR_LINES] += lines;
    counts[WORK_RAGGED] += elements % schedule->lanes ? rows : 0;
    counts[WORK_CROWDING] += lines * fmax(log2(crowding(tile, of_output, pitch) / SPARE_WAYS), 0);
    if (pitch > 2 * CACHE_LINE)
        counts[WORK_STREAMS] += lines * fmax(log2(streams / FOLLOWED_STREAMS), 0);
    if (elements * size < pitch && (schedule->carry || tile->in_strips || tile->turns > FOLLOWED_STREAMS)) {
        counts[tile->in_strips ? WORK_BARE_JUMPS : WORK_JUMPS] += rows;
        counts[WORK_CONFLICTS] += rows * log2(set_stride(pitch) / CACHE_LINE);
    }
}

static struct work strip_work(const struct nest *nest, const struct target *target,
                              const struct schedule *schedule, int64_t strip, struct ends ends)
{
    struct axis_map map = lane_map(nest, schedule);
    int64_t group = lane_group(nest, schedule);
    struct tile tile = {
        .nest = nest,
        .schedule = schedule,
        .prices = prices_of(nest, target),
        .lanes_first = schedule->lanes_first || nest_has_terms(nest),
        .source_elements = map_most_sources(&map, strip) * group,
        .output_elements = strip * group,
        .in_strips = !ends.from_tensor || !ends.to_tensor,
        .source_rows = 1,
        .output_rows = 1,
        .turns = 1,
    };
    tile.sources = (double)divide_up(tile.source_elements, schedule->lanes);
    tile.outputs = (double)divide_up(tile.output_elements, schedule->lanes);
    tile.columns = tile.lanes_first ? tile.outputs : tile.sources;
    if (schedule->mode == LANES_TAPS) {
        tile.columns = (double)strip;
        tile.sources = (double)(strip * divide_up(map.most_taps, schedule->lanes));
    }
    count_axes(&tile);
    count_lanes(&tile, target);
    if (ends.from_tensor)
        count_memory(&tile, false);
    if (ends.to_tensor)
        count_memory(&tile, true);

    double *counts = tile.work.counts;
    counts[WORK_LOADS] = tile.source_rows * tile.sources;
    if (schedule->mode != LANES_CHANNELS && schedule->lanes == widest_lanes(nest, target))
        counts[WORK_ROW_LOADS] = counts[WORK_LOADS];
    counts[WORK_STORES] = tile.output_rows * tile.outputs;
    counts[WORK_ARITHMETIC] += ends.from_tensor * counts[WORK_LOADS] * tile.prices.load +
                               ends.to_tensor * counts[WORK_STORES] * tile.prices.store;
    for (int axis = 0; axis < tiled_axes(schedule); axis++)
        if (nest->maps[axis].outputs % tile_length(nest, schedule, axis))
            counts[WORK_GUARDS] += tile.output_rows;
    counts[WORK_TILES] = tile.turns;
    if (tile.turns > 1)
        counts[WORK_STALLS] = tile.turns * fmax(BUSY_CHAINS - counts[WORK_LOADS] / tile.turns, 0);
    double operations = counts[WORK_ARITHMETIC] + counts[WORK_SHUFFLES] + 2 * counts[WORK_SLOW_SHUFFLES];
    double lacking = fmax(tile.registers + RESERVED_REGISTERS - target->vector_registers, 0);
    counts[WORK_SPILLS] = (operations + 2 * counts[WORK_MOVES]) * lacking / (tile.registers + 1);
    tile.work.code =
        (operations + counts[WORK_SPILLS] + counts[WORK_LOADS]) / tile.turns + counts[WORK_STORES];
    counts[WORK_LONG_CODE] = tile.work.code * tile.turns * fmax(log2(tile.work.code / SHORT_LOOP), 0);
    if (schedule->mode == LANES_TAPS)
        tile.work.code *= fmin(8 * tile.columns / tile.sources, 1);
    return tile.work;
}

static double least_lines(const struct nest *nest)
{
    double sources = 1;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        sources *= fmin((double)nest->maps[axis].sources / (double)nest->maps[axis].outputs,
                        (double)nest->maps[axis].most_taps);
    struct traffic sample = nest_traffic(nest);
    double slowness = sample.read + sample.written > SECOND_CACHE ? 2 : 1;
    return slowness * (1 + sources) * dtype_size(nest->problem->dtype) / CACHE_LINE;
}

static struct work stage_work(const struct nest *nest, const struct target *target,
                              const struct schedule *schedule, struct ends ends)
{
    struct axis_map map = lane_map(nest, schedule);
    int64_t strip = smaller(schedule->strip, map.outputs);
    int64_t full_strips = map.outputs / strip;
    struct work full = strip_work(nest, target, schedule, strip, ends);
    struct work rest = map.outputs % strip ? strip_work(nest, target, schedule, map.outputs % strip, ends)
                                           : (struct work){0};

    double tiles = 1 / (double)(map.outputs * lane_group(nest, schedule));
    for (int axis = 0; axis < tiled_axes(schedule); axis++)
        tiles *= (double)divide_up(nest->maps[axis].outputs, tile_length(nest, schedule, axis)) /
                 (double)nest->maps[axis].outputs;
    int64_t borders = map.transposed ? map_overlap(&map) > 0
                                     : divide_up(map.axis.before, larger(map_advance(&map, strip), 1));
    struct work work = {.code = full.code * (double)smaller(full_strips, 1 + 2 * borders) + rest.code};
    for (int kind = 0; kind < WORK_KINDS; kind++)
        work.counts[kind] = (full.counts[kind] * (double)full_strips + rest.counts[kind]) * tiles;
    return work;
}

static struct work scatter_work(const struct nest *nest, const struct schedule *schedule)
{
    double windows = 1;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        windows *= (double)nest->maps[axis].sources / (double)nest->maps[axis].outputs;
    struct work work = {0};
    work.counts[WORK_STORES] = windows + 2.0 / schedule->lanes;
    work.counts[WORK_CLEARED] = (double)dtype_size(nest->problem->dtype) / CACHE_LINE;
    work.counts[WORK_LOADS] = 3 * windows;
    work.counts[WORK_ARITHMETIC] = 3 * windows;
    if (nest->ids.relative) {
        int64_t sharing = smaller(nest->outer, SCATTERED_PLANES) * smaller(nest->inner, schedule->strip);
        double vectors = (double)divide_up(problem_taps(nest->problem), schedule->lanes);
        work.counts[WORK_ARITHMETIC] += (1 + 10 * vectors / (double)sharing) * windows;
    }
    return work;
}

struct work schedule_work(const struct nest *nest, const struct target *target,
                          const struct schedule *schedule)
{
    struct work work;
    if (schedule->scatter)
        work = scatter_work(nest, schedule);
    else if (schedule->split)
        work = (struct work){.counts = {1e9}};
    else
        work = stage_work(nest, target, schedule, (struct ends){true, true});
    work.least_lines = least_lines(nest);
    return work;
}
