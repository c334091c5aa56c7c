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
struct fold {
    double targets;
    double terms;    /* taps of one target */
    double taps;     /* that the tile reads */
    double combines; /* that it makes */
    double held;     /* taps that wait in registers for a later target */
    bool looped;
};

static struct fold fold_along(const struct nest *nest, const struct schedule *schedule, int axis)
{
    const struct axis_map *map = &nest->maps[axis];
    int64_t length = tile_length(nest, schedule, axis);
    double targets = (double)length;
    double terms = (double)map->most_taps;
    if (map->transposed && !map->axis.adaptive && map->sources > 1)
        terms = (double)map->axis.kernel / (double)map->axis.stride;
    if (schedule->tile[axis] == LOOPED)
        return (struct fold){1, terms, terms, terms, 0, true};

    struct fold fold = {targets, terms, 0, targets * fmax(terms - 1, 0), 0, false};
    double overlap = (double)map_overlap(map);
    double advance = targets / (double)map->period * (double)map->advance;
    fold.taps = fmin(fmin(fmax(advance, 1) + overlap, (double)map->sources), terms * targets);
    if (length > 1 && overlap > 1 && map->step == 1 && !nest_has_terms(nest))
        fold.combines = fmin(fold.combines, fold.taps - 2 + targets * (2 - 3 / overlap));
    if (length > 1)
        fold.held = fmin(overlap, fold.taps);
    if (schedule->carry && axis == tiled_axes(schedule) - 1) {
        fold.held = overlap;
        fold.taps = fmin(fold.taps, advance * (1 + overlap / (double)map->sources));
    }
    if (length < map->targets && map->axis.before > 0 && nest->problem->op != POOLC_MAX)
        fold.combines += fmin(fold.taps, schedule->carry && axis == tiled_axes(schedule) - 1 ? 1 : overlap);
    return fold;
}

/* Each half of a split has scratch at one end. */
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
    int64_t source_elements, target_elements; /* across the strip */
    double sources, targets, columns;         /* the same in vectors, and the columns that are folded */
    double source_rows, target_rows;          /* positions along the tiled axes */
    double source_spans[AXIS_COUNT], target_spans[AXIS_COUNT]; /* the same along each */
    double turns;                                              /* of the loops over taps */
    double registers;
    struct work work;
};

/* From the outermost fold in: each works on every tap of those outside it and every target of those inside.
 */
static void count_folds(struct tile *tile)
{
    const struct schedule *schedule = tile->schedule;
    int count = tiled_axes(schedule);
    struct fold folds[AXIS_COUNT];
    for (int depth = 0; depth < count; depth++) {
        int axis = folded_axis(schedule, depth);
        folds[depth] = fold_along(tile->nest, schedule, axis);
        tile->source_spans[axis] = folds[depth].looped ? 1 : folds[depth].taps;
        tile->target_spans[axis] = folds[depth].targets;
        tile->target_rows *= folds[depth].targets;
    }
    double inside = tile->target_rows;
    double combines = 0;
    double terms = tile->target_rows * (double)lane_map(tile->nest, schedule).most_taps;
    for (int depth = 0; depth < count; depth++) {
        struct fold fold = folds[depth];
        inside /= fold.targets;
        double here = tile->source_rows * fold.combines * inside;
        combines += here;
        bool out_of_order =
            fold.looped || (depth == 0 && schedule->carry && schedule->mode == LANES_CHANNELS);
        if (tile->nest->reduction == REDUCE_ARGMAX && out_of_order)
            tile->work.counts[WORK_TIES] += here * tile->columns;
        double kept = fold.held * inside * (depth == 0 && schedule->carry ? tile->columns : 1);
        tile->registers += (fold.looped ? inside * tile->columns : kept) * tile->prices.parts;
        if (depth == 0 && schedule->carry)
            tile->work.counts[WORK_MOVES] = kept * tile->prices.parts;
        tile->source_rows *= fold.taps;
        tile->turns *= fold.looped ? fold.taps : 1;
        terms *= fold.terms;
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
        double vectors = tile->targets;
        if (level < count) {
            int64_t reach = tile->target_elements / tile->nest->inner * map->advance + map->most_taps;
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
    double rows = tile->lanes_first ? tile->source_rows : tile->target_rows;
    bool cheap = ir_scalar_size(tile->nest->scalar) < 4 ? target->byte_permutes : target->cheap_permutes;
    tile->work.counts[cheap ? WORK_SHUFFLES : WORK_SLOW_SHUFFLES] += rows * shuffles * tile->prices.parts;
    if (!nest_has_terms(tile->nest))
        tile->work.counts[WORK_ARITHMETIC] += rows * combines * tile->prices.combine;
    if (tile->nest->reduction == REDUCE_ARGMAX && !tile->lanes_first && tile->source_rows > tile->target_rows)
        tile->work.counts[WORK_TIES] += rows * combines;
    if (tile->schedule->mode == LANES_TAPS)
        tile->work.counts[WORK_ARITHMETIC] +=
            tile->source_rows * (tile->sources - tile->columns) * tile->prices.combine;
    else if (tile->targets > 1)
        tile->registers += rows * tile->prices.parts * shuffles / tile->targets / 2;
}

/* The largest power of two that divides a distance in bytes, up to where the sets of the cache repeat. */
static double set_stride(int64_t pitch)
{
    return (double)clamped(pitch & -pitch, CACHE_LINE, CACHE_WAY);
}

static int64_t length_of(const struct axis_map *map, bool of_target)
{
    return of_target ? map->targets : map->sources;
}

/* How many of a tile's rows compete for one set of the cache. */
static double crowding(const struct tile *tile, bool of_target, int64_t pitch)
{
    int64_t pitches[AXIS_COUNT] = {0};
    for (int axis = tiled_axes(tile->schedule) - 1; axis >= 0; axis--) {
        pitches[axis] = pitch;
        pitch *= length_of(&tile->nest->maps[axis], of_target);
    }
    double rows = 1;
    double sets = 1;
    for (int axis = 0; axis < tiled_axes(tile->schedule); axis++) {
        double span = of_target ? tile->target_spans[axis] : tile->source_spans[axis];
        rows *= span;
        sets = fmin(sets * span, CACHE_WAY / set_stride(pitches[axis]));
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

static void count_memory(struct tile *tile, bool of_target)
{
    const struct schedule *schedule = tile->schedule;
    struct axis_map map = lane_map(tile->nest, schedule);
    int64_t size = dtype_size(tile->nest->problem->dtype);
    int64_t elements = of_target ? tile->target_elements : tile->source_elements;
    int64_t pitch = length_of(&map, of_target) * lane_group(tile->nest, schedule) * size;
    double rows = of_target ? tile->target_rows : tile->source_rows;
    double lines = rows * (double)divide_up(elements * size, CACHE_LINE);
    double streams = of_target ? rows : rows / tile->turns;

    double *counts = tile->work.counts;
    counts[WORK_LINES] += lines;
    if (!of_target && reuse_distance(tile->nest, schedule) > FIRST_CACHE)
        counts[WORK_FAR_LINES] += lines;
    counts[WORK_RAGGED] += elements % schedule->lanes ? rows : 0;
    counts[WORK_CROWDING] += lines * fmax(log2(crowding(tile, of_target, pitch) / SPARE_WAYS), 0);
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
        .target_elements = strip * group,
        .in_strips = !ends.from_tensor || !ends.to_tensor,
        .source_rows = 1,
        .target_rows = 1,
        .turns = 1,
    };
    tile.sources = (double)divide_up(tile.source_elements, schedule->lanes);
    tile.targets = (double)divide_up(tile.target_elements, schedule->lanes);
    tile.columns = tile.lanes_first ? tile.targets : tile.sources;
    if (schedule->mode == LANES_TAPS) {
        tile.columns = (double)strip;
        tile.sources = (double)(strip * divide_up(map.most_taps, schedule->lanes));
    }
    count_folds(&tile);
    count_lanes(&tile, target);
    if (ends.from_tensor)
        count_memory(&tile, false);
    if (ends.to_tensor)
        count_memory(&tile, true);

    double *counts = tile.work.counts;
    counts[WORK_LOADS] = tile.source_rows * tile.sources;
    if (schedule->mode != LANES_CHANNELS && schedule->lanes == widest_lanes(nest, target))
        counts[WORK_ROW_LOADS] = counts[WORK_LOADS];
    counts[WORK_STORES] = tile.target_rows * tile.targets;
    counts[WORK_ARITHMETIC] += ends.from_tensor * counts[WORK_LOADS] * tile.prices.load +
                               ends.to_tensor * counts[WORK_STORES] * tile.prices.store;
    for (int axis = 0; axis < tiled_axes(schedule); axis++)
        if (nest->maps[axis].targets % tile_length(nest, schedule, axis))
            counts[WORK_GUARDS] += tile.target_rows;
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
        sources *= fmin((double)nest->maps[axis].sources / (double)nest->maps[axis].targets,
                        (double)nest->maps[axis].most_taps);
    struct traffic sample = nest_traffic(nest);
    double slowness = sample.read + sample.written > SECOND_CACHE ? 2 : 1;
    return slowness * (1 + sources) * dtype_size(nest->problem->dtype) / CACHE_LINE;
}

static struct work pass_work(const struct nest *nest, const struct target *target,
                             const struct schedule *schedule, struct ends ends)
{
    struct axis_map map = lane_map(nest, schedule);
    int64_t strip = smaller(schedule->strip, map.targets);
    int64_t full_strips = map.targets / strip;
    struct work full = strip_work(nest, target, schedule, strip, ends);
    struct work rest = map.targets % strip ? strip_work(nest, target, schedule, map.targets % strip, ends)
                                           : (struct work){0};

    double tiles = 1 / (double)(map.targets * lane_group(nest, schedule));
    for (int axis = 0; axis < tiled_axes(schedule); axis++)
        tiles *= (double)divide_up(nest->maps[axis].targets, tile_length(nest, schedule, axis)) /
                 (double)nest->maps[axis].targets;
    int64_t borders = map.transposed ? map_overlap(&map) > 0
                                     : divide_up(map.axis.before, larger(map_advance(&map, strip), 1));
    struct work work = {.code = full.code * (double)smaller(full_strips, 1 + 2 * borders) + rest.code};
    for (int kind = 0; kind < WORK_KINDS; kind++)
        work.counts[kind] = (full.counts[kind] * (double)full_strips + rest.counts[kind]) * tiles;
    return work;
}

static struct work split_work(const struct nest *nest, const struct target *target,
                              const struct schedule *schedule)
{
    struct half first = half_of(nest, schedule, FIRST_HALF);
    struct half second = half_of(nest, schedule, SECOND_HALF);
    struct work early = pass_work(&first.nest, target, &first.schedule, (struct ends){.from_tensor = true});
    struct work work = pass_work(&second.nest, target, &second.schedule, (struct ends){.to_tensor = true});
    double staged = (double)nest->maps[AXIS_W].sources / (double)nest->maps[AXIS_W].targets;
    for (int kind = 0; kind < WORK_KINDS; kind++)
        work.counts[kind] += staged * early.counts[kind];
    work.counts[WORK_STAGED] = staged / schedule->lanes;
    work.code += early.code;
    return work;
}

static struct work scatter_work(const struct nest *nest, const struct schedule *schedule)
{
    double windows = 1;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        windows *= (double)nest->maps[axis].sources / (double)nest->maps[axis].targets;
    struct work work = {0};
    work.counts[WORK_STORES] = windows + 2.0 / schedule->lanes;
    work.counts[WORK_CLEARED] = (double)dtype_size(nest->problem->dtype) / CACHE_LINE;
    work.counts[WORK_LOADS] = 3 * windows;
    work.counts[WORK_ARITHMETIC] = 3 * windows;
    if (nest->codes.relative) {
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
        work = split_work(nest, target, schedule);
    else
        work = pass_work(nest, target, schedule, (struct ends){true, true});
    work.least_lines = least_lines(nest);
    return work;
}
