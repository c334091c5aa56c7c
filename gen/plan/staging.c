#include "gen/plan/staging.h"

#include "gen/plan/integer.h"
#include "gen/plan/typical.h"

#include <math.h>

enum {
    FEW_READS = 3,       /* of each tap: a group would not read it less often */
    MOST_SUMMED = 512,   /* windows in a group of sums, whose rounding errors add up */
    MOST_PIECES = 7,     /* that one growth combines, besides single taps */
    GROWTH_OVERHEAD = 2, /* its store and its loop, counted in loads */

    /* A load stalls while a store that it overlaps is under way. In a run this long, that is over. */
    BATCH_VECTORS = 32,
    LONGEST_GROWN = 1 << 20, /* taps: more than any scratch holds, and than MAX_GROWTHS need */
};

struct grouping grouping_of(const struct nest *nest, int axis, int64_t outputs)
{
    const struct axis_map *map = &nest->maps[axis];
    const struct axis *window = &map->axis;
    struct grouping alone = {.spacing = 1, .members = 1};
    int64_t common = common_divisor(window->stride, window->dilation);
    if (window->adaptive || (map->transposed && common > 1))
        return alone;

    struct grouping grouping = {window->dilation, window->kernel, 1};
    if (!map->transposed)
        grouping = (struct grouping){window->dilation / common,
                                     window->kernel / (window->stride / common) + 1, window->stride / common};
    int64_t available = divide_up(outputs, grouping.spacing);
    int64_t most = nest_sums_floats(nest) ? smaller(grouping.members, MOST_SUMMED) : grouping.members;
    grouping.members = divide_up(available, divide_up(available, most));
    return grouping.members > 1 && map->most_taps > FEW_READS * grouping.advance ? grouping : alone;
}

int unrolled_windows(const struct nest *nest, const struct schedule *schedule, int axis, int64_t outputs)
{
    const struct axis_map *map = &nest->maps[axis];
    if (schedule->tile[axis] == LOOPED || map->period > 1 || map->step > 1 || map->axis.adaptive ||
        map->most_taps > LONGEST_UNROLLED_SWEEP || map_overlap(map) == 0)
        return 0;
    return (int)divide_up(outputs, divide_up(outputs, smaller(schedule->tile[axis], MOST_UNROLLED_WINDOWS)));
}

bool pools_only_rows(const struct nest *nest)
{
    return axis_is_identity(&nest->maps[AXIS_D].axis) && axis_is_identity(&nest->maps[AXIS_H].axis);
}

int64_t used_sources(const struct axis_map *map)
{
    if (map->transposed || map->axis.adaptive || map->axis.open)
        return map->sources;
    struct taps last = map_taps(map, map->outputs - 1);
    return smaller(last.first + (last.count - 1) * map->step + 1, map->sources);
}

/* Rows */

static struct growth growth_from(const struct nest *nest, int64_t taps, int64_t blocks)
{
    /* Where a tap may count twice, the last block overlaps the one before, and no single taps remain. */
    return (struct growth){nest_finds_largest(nest) ? divide_up(taps, blocks) : taps / blocks, blocks, taps};
}

static int64_t single_taps(struct growth growth)
{
    return larger(growth.taps - growth.block * growth.blocks, 0);
}

static double growth_work(struct growth growth)
{
    return (double)(growth.blocks + single_taps(growth) + GROWTH_OVERHEAD);
}

/* Lists the growths that end in `taps`. Each is the one that multiplies the length most for its work. */
static void add_growths(const struct nest *nest, int64_t taps, struct row_plan *row)
{
    struct growth best = growth_from(nest, taps, taps);
    double least = INFINITY;
    for (int64_t blocks = 3; taps > MOST_PIECES && blocks <= MOST_PIECES; blocks++) {
        struct growth growth = growth_from(nest, taps, blocks);
        double work = growth_work(growth) / log((double)taps / (double)growth.block);
        if (growth.block >= 3 && work < least)
            least = work, best = growth;
    }
    if (best.block > 1)
        add_growths(nest, best.block, row);
    row->growths[row->growth_count++] = best;
}

static enum row_ending ending_of(const struct axis_map *map)
{
    if (map->advance == map->period)
        return ROW_DENSE;
    return map->advance > map->period ? ROW_PICKED : ROW_SPREAD;
}

/* The taps that every output has, valid or not. */
static int64_t least_taps(const struct axis_map *map)
{
    if (map->axis.adaptive)
        return divide_up(map->advance, map->period);
    return map->transposed ? map->axis.kernel / map->axis.stride : map->axis.kernel;
}

/* Padding included, since the row holds it. */
static int64_t row_span(const struct axis_map *map, int64_t outputs, int64_t taps, bool uneven)
{
    int64_t last_start = divide_up((outputs - 1) * larger(map->advance, 1), map->period);
    return last_start + larger(taps - 1, 0) * map->step + 1 + uneven;
}

/* Fills in what depends on the box's length along W alone. */
static void plan_row(const struct nest *nest, const struct schedule *schedule, struct staging *staging)
{
    const struct axis_map *map = &nest->maps[AXIS_W];
    int64_t outputs = staging->size[AXIS_W];
    int64_t taps = least_taps(map);
    struct row_plan *row = &staging->row;
    *row =
        (struct row_plan){.ending = ending_of(map),
                          .source_chunk = smaller(schedule->strip, axis_has_border(&map->axis)
                                                                       ? axis_without_border(map->axis).size
                                                                       : used_sources(map)),
                          .output_chunk = smaller(schedule->strip, map->outputs)};
    row->uneven = map->axis.adaptive || row->ending == ROW_SPREAD;

    int64_t core = round_up(larger((outputs - 1) * map->advance, 1), row->source_chunk);
    if (!row->uneven && map->step == 1 && taps > 2 * (core + row->source_chunk)) {
        row->core = core;
        row->skipped = taps - core - row->source_chunk;
        taps -= row->skipped;
    }
    staging->span[AXIS_W] = row_span(map, outputs, taps, row->uneven);

    /* The last growth is made only where an output is taken: for vectors of them, or for each on its own. */
    bool few_outputs =
        row->ending == ROW_PICKED && map->advance / map->period * nest->inner >= schedule->lanes;
    if (taps > 0 && taps < LONGEST_GROWN)
        add_growths(nest, taps, row);
    if (taps > 1 && row->ending != ROW_DENSE && !few_outputs)
        row->growths[row->growth_count++] = (struct growth){taps, 1, taps};
}

static bool grows_in_place(const struct row_plan *row)
{
    bool needs_taps = row->uneven;
    for (int i = 0; i < row->growth_count; i++)
        needs_taps = needs_taps || single_taps(row->growths[i]);
    return !needs_taps || row->growth_count <= 1;
}

/* Scratch */

/* Takes room for so many elements, and one vector more, which a last load may run into. */
static int64_t take(struct staging *staging, const struct schedule *schedule, int64_t elements)
{
    int64_t first = staging->elements;
    staging->elements += elements ? round_up(elements, schedule->lanes) + schedule->lanes : 0;
    return first;
}

/* A loop down a column of few vectors would spend its time on turning, and on waiting for one line at a time.
 */
static int64_t pixels_side_by_side(const struct nest *nest, const struct schedule *schedule, int64_t span)
{
    enum { WANTED_VECTORS = 8 };
    if (schedule->mode == LANES_ROW || pools_only_rows(nest) || schedule->lanes == 1 ||
        unrolled_windows(nest, schedule, AXIS_D, 1) || unrolled_windows(nest, schedule, AXIS_H, 1))
        return 1;
    int64_t vectors = divide_up(smaller(schedule->strip, nest->inner), schedule->lanes) *
                      (nest_has_companions(nest) ? 2 : 1);
    int64_t most = larger(WANTED_VECTORS / vectors, 1);
    return divide_up(span, divide_up(span, most));
}

static void lay_out(const struct nest *nest, const struct schedule *schedule, struct staging *staging)
{
    bool along_row = schedule->mode == LANES_ROW;
    struct row_plan *row = &staging->row;
    int64_t group = lane_group(nest, schedule);
    int64_t chunk = along_row ? row->source_chunk : smaller(schedule->strip, nest->inner);
    staging->width = round_up(chunk * group, schedule->lanes);
    int64_t members = 1;
    for (int axis = 0; axis < tiled_axes(schedule); axis++) {
        staging->span[axis] = map_most_sources(&nest->maps[axis], staging->size[axis]);
        members = larger(members, grouping_of(nest, axis, staging->size[axis]).members);
    }

    int64_t swept = staging->width * staging->pixels;

    /* Where a box has part of a row, or that has a border, a chunk may overhang either end. */
    const struct axis_map *map = &nest->maps[AXIS_W];
    bool overhangs = staging->size[AXIS_W] < map->outputs || axis_has_border(&map->axis);
    int64_t overhang = along_row && overhangs ? staging->width : 0;
    staging->pitch = along_row ? round_up(staging->span[AXIS_W] * group + overhang, schedule->lanes)
                               : round_up(staging->span[AXIS_W], staging->pixels) * staging->width *
                                     !pools_only_rows(nest);
    bool has_column = !axis_is_identity(&nest->maps[AXIS_D].axis);

    staging->elements = 0;
    staging->suffixes = take(staging, schedule, members > 1 ? members * swept : 0);
    staging->column =
        take(staging, schedule, has_column * staging->size[AXIS_D] * staging->span[AXIS_H] * swept);
    int64_t rows = staging->size[AXIS_D] * staging->size[AXIS_H];
    staging->grown = staging->rows = take(staging, schedule, overhang + rows * staging->pitch) + overhang;
    if (along_row) {
        row->batch =
            smaller(divide_up(BATCH_VECTORS * schedule->lanes, staging->pitch), staging->size[AXIS_H]);
        if (!grows_in_place(row))
            staging->grown = take(staging, schedule, row->batch * staging->pitch);
        staging->picked =
            take(staging, schedule, row->ending == ROW_DENSE ? 0 : staging->size[AXIS_W] * group);
    }
    staging->all_elements = staging->elements * (nest_has_companions(nest) ? 2 : 1);
}

/* The choice of a box */

/* Loads and stores for each output along an axis that is swept. */
static double sweep_work(const struct nest *nest, const struct schedule *schedule, int axis, int64_t outputs)
{
    struct grouping grouping = grouping_of(nest, axis, outputs);
    double taps = (double)map_most_valid_taps(&nest->maps[axis]);
    int tile = unrolled_windows(nest, schedule, axis, outputs);
    if (tile)
        return (taps + (tile - 1) * (double)nest->maps[axis].advance) / tile + 1;
    if (grouping.members == 1)
        return taps + 1;
    double members = (double)grouping.members;
    return (taps + (members - 1) * (double)grouping.advance) / members + 3;
}

/* The same for each output of the sample, whose last boxes may be short. */
static double box_work(const struct nest *nest, const struct schedule *schedule,
                       const struct staging *staging)
{
    const struct row_plan *row = &staging->row;
    double work = pools_only_rows(nest) ? 1 : sweep_work(nest, schedule, AXIS_H, staging->size[AXIS_H]);
    if (!axis_is_identity(&nest->maps[AXIS_D].axis))
        work += sweep_work(nest, schedule, AXIS_D, staging->size[AXIS_D]) * (double)staging->span[AXIS_H] /
                (double)staging->size[AXIS_H];
    const struct axis_map *map = &nest->maps[AXIS_W];
    int64_t outputs = typical_length(nest, AXIS_W, !map->transposed);
    int64_t sources = typical_length(nest, AXIS_W, map->transposed);
    double boxes = (double)divide_up(outputs, staging->size[AXIS_W]);
    int64_t read = smaller(staging->span[AXIS_W] + row->skipped, sources) + row->source_chunk / 2;
    work *= (double)read;
    for (int i = 0; i + 1 < row->growth_count; i++)
        work += growth_work(row->growths[i]) * (double)staging->pitch / (double)nest->inner;
    work *= boxes / (double)outputs;
    return schedule->mode == LANES_ROW ? work
                                       : work + sweep_work(nest, schedule, AXIS_W, staging->size[AXIS_W]);
}

/* The next size to try below `size`: about a fifth less, and cutting `length` evenly. 0 after 1. */
static int64_t next_size(int64_t length, int64_t size)
{
    int64_t wanted = size - divide_up(size, 5);
    return wanted ? divide_up(length, divide_up(length, wanted)) : 0;
}

/* More outputs share no more taps, and would only take the box further from the order of memory. */
static int64_t useful_size(const struct nest *nest, const struct schedule *schedule, int axis, int64_t limit,
                           int64_t least)
{
    least = larger(least, unrolled_windows(nest, schedule, axis, limit));
    struct grouping grouping = grouping_of(nest, axis, limit);
    int64_t size = clamped(grouping.spacing * grouping.members, least, limit);
    return divide_up(limit, divide_up(limit, size));
}

/* Along a row, every box has at least a chunk of outputs, however a range is cut into boxes. */
static int64_t whole_chunks(const struct nest *nest, const struct schedule *schedule, int64_t size)
{
    int64_t outputs = nest->maps[AXIS_W].outputs;
    if (schedule->mode != LANES_ROW || size >= outputs)
        return size;
    if (side_is_open(nest, AXIS_W))
        return round_up(size, schedule->strip);
    size = round_up(larger(size, 2 * (int64_t)schedule->strip), schedule->strip);
    while (size < outputs && outputs % size > 0 && outputs % size < schedule->strip)
        size += schedule->strip;
    return smaller(size, outputs);
}

struct box_search {
    const struct nest *nest;
    const struct schedule *schedule;
    const int64_t *limits;
    int64_t capacity; /* in elements */
    int reserved;
    double least_work;
    struct staging *best;
};

static bool fits(const struct box_search *search, struct staging *staging)
{
    const struct schedule *schedule = search->schedule;
    lay_out(search->nest, schedule, staging);
    int64_t channels = search->nest->inner;
    int64_t outputs = staging->size[AXIS_D] * staging->size[AXIS_H] * staging->size[AXIS_W] *
                      (schedule->mode == LANES_ROW ? channels : smaller(schedule->strip, channels));
    return staging->all_elements + search->reserved * outputs <= search->capacity;
}

/* Tries each depth, with the greatest height that fits. */
static void try_boxes(struct box_search *search, struct staging staging)
{
    const struct nest *nest = search->nest;
    const int64_t *limits = search->limits;
    staging.size[AXIS_D] = staging.size[AXIS_H] = 1;
    if (staging.span[AXIS_W] > search->capacity)
        return;
    int64_t span = map_most_sources(&nest->maps[AXIS_W], staging.size[AXIS_W]);
    staging.pixels = pixels_side_by_side(nest, search->schedule, span);
    if (!fits(search, &staging)) {
        staging.pixels = 1;
        if (!fits(search, &staging))
            return;
    }
    int64_t batch = divide_up(BATCH_VECTORS * search->schedule->lanes, larger(staging.pitch, 1));
    int64_t tallest =
        useful_size(nest, search->schedule, AXIS_H, limits[AXIS_H], smaller(4 * batch, limits[AXIS_H]));
    int64_t deepest = useful_size(nest, search->schedule, AXIS_D, limits[AXIS_D], 1);
    for (int64_t depth = smaller(deepest, search->capacity); depth;
         depth = next_size(limits[AXIS_D], depth)) {
        staging.size[AXIS_D] = depth;
        staging.size[AXIS_H] = smaller(tallest, search->capacity / larger(depth * staging.pitch, 1));
        while (staging.size[AXIS_H] && !fits(search, &staging))
            staging.size[AXIS_H] = next_size(limits[AXIS_H], staging.size[AXIS_H]);
        double work = staging.size[AXIS_H] ? box_work(nest, search->schedule, &staging) : INFINITY;
        if (work < search->least_work)
            search->least_work = work, *search->best = staging;
    }
}

bool plan_staging(const struct nest *nest, const struct schedule *schedule, const int64_t limits[AXIS_COUNT],
                  int64_t bytes, int reserved, struct staging *staging)
{
    struct box_search search = {.nest = nest,
                                .schedule = schedule,
                                .limits = limits,
                                .capacity = bytes / ir_scalar_size(nest->scalar),
                                .reserved = reserved,
                                .least_work = INFINITY,
                                .best = staging};
    int64_t length =
        side_is_open(nest, AXIS_W) ? whole_chunks(nest, schedule, limits[AXIS_W]) : limits[AXIS_W];
    int64_t last = 0;
    for (int64_t size = smaller(length, search.capacity); size > 0; size = next_size(length, size)) {
        struct staging tried = {.size[AXIS_W] = smaller(whole_chunks(nest, schedule, size), length)};
        if (tried.size[AXIS_W] == last)
            continue;
        last = tried.size[AXIS_W];
        if (schedule->mode == LANES_ROW)
            plan_row(nest, schedule, &tried);
        try_boxes(&search, tried);
    }
    return search.least_work < INFINITY;
}

const char *staging_fault(const struct nest *nest, const struct schedule *schedule)
{
    const struct axis_map *map = &nest->maps[AXIS_W];
    if (schedule->mode == LANES_TAPS || nest_has_terms(nest))
        return "only plain reductions of channels or of rows can be split";
    if (nest_windows_vary(nest))
        return "scratch cannot hold windows of an open size";
    if (schedule->mode == LANES_CHANNELS)
        return NULL;
    if (nest->inner > schedule->lanes)
        return "a vector does not hold a pixel";
    if (map->transposed && map->axis.dilation > 1 && map->axis.stride > 1)
        return "the outputs of a row do not follow one pattern";
    return is_countable_row(&map->axis) ? NULL : "the row is too long";
}
