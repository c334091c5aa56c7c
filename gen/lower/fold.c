#include "gen/lower/fold.h"

#include "gen/lower/accumulation.h"
#include "gen/lower/position.h"

/* A fold under way. `depth` counts the axes whose tap is chosen. */
struct descent {
    const struct fold *fold;
    struct place source, target;
    int depth;
};

static struct ir_node *position_on(const struct fold *fold, int axis)
{
    const struct pass *pass = fold->pass;
    int length = tile_length(pass->nest, &pass->schedule, axis);
    return ir_plus(pass->ir, ir_times(pass->ir, fold->tile[axis], length), fold->offset[axis]);
}

struct place fold_target(const struct fold *fold)
{
    const struct pass *pass = fold->pass;
    struct place place = {.at[SIDE_OUTER] = fold->plane};
    for (int axis = 0; axis < tiled_axes(&pass->schedule); axis++)
        place.at[axis] =
            ir_binary_int(pass->ir, IR_MIN, position_on(fold, axis), pass->nest->maps[axis].targets - 1);
    return place;
}

struct ir_node *fold_is_inside(const struct fold *fold)
{
    const struct pass *pass = fold->pass;
    struct ir_node *inside = NULL;
    for (int axis = 0; axis < tiled_axes(&pass->schedule); axis++) {
        struct ir_node *here =
            ir_binary_int(pass->ir, IR_LT, position_on(fold, axis), pass->nest->maps[axis].targets);
        inside = inside ? ir_binary(pass->ir, IR_AND, inside, here) : here;
    }
    return inside;
}

static int axis_at(const struct descent *descent)
{
    return folded_axis(&descent->fold->pass->schedule, descent->depth);
}

/* Padding may read the nearest element instead, if that is a tap of the same window and may count twice. */
static bool repeats_edges(const struct pass *pass, int axis)
{
    return pass->reduction->idempotent && pass->nest->maps[axis].step == 1;
}

static bool is_in_order(const struct descent *descent)
{
    const struct pass *pass = descent->fold->pass;
    int axis = axis_at(descent);
    for (int earlier = 0; pass->schedule.carry && descent->depth == 0 && earlier < axis; earlier++)
        if (pass->nest->maps[earlier].most_taps > 1)
            return false;
    return repeats_edges(pass, axis);
}

static void fold_axis(const struct descent *descent, struct columns *columns);

static void descend(struct descent descent, struct ir_node *position, struct columns *columns)
{
    descent.source.at[axis_at(&descent)] = position;
    descent.depth++;
    const struct fold *fold = descent.fold;
    if (descent.depth < tiled_axes(&fold->pass->schedule))
        fold_axis(&descent, columns);
    else
        strip_read(fold->pass, fold->strip, &descent.source, &descent.target, columns);
}

static void compute_tap(const struct descent *descent, int64_t tap, struct columns *columns)
{
    const struct fold *fold = descent->fold;
    const struct pass *pass = fold->pass;
    struct ir *ir = pass->ir;
    int axis = axis_at(descent);
    const struct axis_map *map = &pass->nest->maps[axis];
    int64_t advance = map_advance(map, tile_length(pass->nest, &pass->schedule, axis));
    struct ir_node *position = ir_plus(ir, ir_times(ir, fold->tile[axis], advance), tap);
    descend(*descent, ir_clamp(ir, position, 0, map->sources - 1), columns);
    if (repeats_edges(pass, axis))
        return;

    struct ir_node *valid = ir_binary(ir, IR_AND, ir_binary(ir, IR_LE, ir_index(ir, 0), position),
                                      ir_binary_int(ir, IR_LT, position, map->sources));
    for (int i = 0; i < columns->count; i++)
        columns->at[i] = keep_where(pass, valid, columns->at[i]);
}

static void read_tap(const struct descent *descent, int64_t tap, struct columns *columns)
{
    const struct fold *fold = descent->fold;
    if (descent->depth > 0 || !fold->known) {
        compute_tap(descent, tap, columns);
        return;
    }
    struct columns **known = &fold->known[tap - fold->first_tap];
    if (!*known) {
        *known = ir_allocate(fold->pass->ir, 1, sizeof **known);
        compute_tap(descent, tap, *known);
    }
    *columns = **known;
}

static int64_t alignment(int64_t n)
{
    return n ? n & -n : INT64_MAX;
}

/* Where to split a run of taps so that overlapping runs share most of their parts, as in a segment tree:
 * however long the windows, a tile then takes about three operations for each. */
static int64_t split_point(struct interval run)
{
    int64_t length = run.end - run.first;
    int64_t block = power_of_two_below(length);
    if (block == length && alignment(run.first) >= length)
        return run.first + length / 2;
    int64_t middle = divide_down(run.end, 2 * block) * 2 * block;
    if (middle < run.first)
        middle = divide_down(run.end, block) * block;
    if (middle == run.end)
        return run.first + alignment(run.first);
    return middle == run.first ? run.end - alignment(run.end) : middle;
}

/* Reduces the taps at origin + i * step, for each i of the run. */
static void fold_run(const struct descent *descent, int64_t origin, struct interval run,
                     struct columns *columns)
{
    const struct pass *pass = descent->fold->pass;
    if (run.end - run.first == 1) {
        read_tap(descent, origin + run.first * pass->nest->maps[axis_at(descent)].step, columns);
        return;
    }

    /* A few terms form a chain, one tap after another; the rest is two halves. */
    bool chain = pass->reduction->term && run.end - run.first <= LONGEST_CHAIN;
    struct interval part = {run.first, chain ? run.first + 1 : split_point(run)};
    fold_run(descent, origin, part, columns);
    while (part.end < run.end) {
        part = (struct interval){part.end, chain ? part.end + 1 : run.end};
        struct columns later;
        fold_run(descent, origin, part, &later);
        for (int i = 0; i < columns->count; i++)
            columns->at[i] =
                pass->reduction->combine(pass, columns->at[i], later.at[i], is_in_order(descent));
    }
}

static void fold_unrolled(const struct descent *descent, struct columns *columns)
{
    const struct fold *fold = descent->fold;
    const struct pass *pass = fold->pass;
    int axis = axis_at(descent);
    const struct axis_map *map = &pass->nest->maps[axis];
    bool only_tile = pass->schedule.tile[axis] >= map->targets;
    struct taps taps =
        only_tile ? map_valid_taps(map, fold->offset[axis]) : map_taps(map, fold->offset[axis]);
    if (taps.count == 0) {
        strip_identity(pass, fold->strip, columns);
        return;
    }

    /* With an odd number of taps, the first two targets share all but their outer ones. */
    int64_t anchor = map_taps(map, 0).first + map->most_taps % 2 * map->step;
    int64_t first = divide_down(taps.first - anchor, map->step);
    fold_run(descent, taps.first - first * map->step, (struct interval){first, first + taps.count}, columns);
}

static void fold_looped(const struct descent *descent, struct columns *columns)
{
    const struct pass *pass = descent->fold->pass;
    struct ir *ir = pass->ir;
    int axis = axis_at(descent);
    const struct axis_map *map = &pass->nest->maps[axis];
    struct span span = valid_span(ir, map, descent->target.at[axis]);
    if (span.count == ir_index(ir, 1)) {
        descend(*descent, span.first, columns);
        return;
    }

    strip_identity(pass, descent->fold->strip, columns);
    struct accumulation loop;
    struct ir_node *tap =
        accumulation_begin(&loop, pass, columns->count, "tap", span.count, map_most_valid_taps(map));
    descend(*descent, ir_add(ir, span.first, ir_times(ir, tap, map->step)), columns);
    accumulation_end(&loop, columns->at);
}

static void fold_axis(const struct descent *descent, struct columns *columns)
{
    if (descent->fold->pass->schedule.tile[axis_at(descent)] == LOOPED)
        fold_looped(descent, columns);
    else
        fold_unrolled(descent, columns);
}

static struct descent begin(const struct fold *fold)
{
    return (struct descent){.fold = fold, .source.at[SIDE_OUTER] = fold->plane, .target = fold_target(fold)};
}

void fold_all(const struct fold *fold, struct columns *columns)
{
    struct descent descent = begin(fold);
    fold_axis(&descent, columns);
}

void fold_tap(const struct fold *fold, int64_t tap, struct columns *columns)
{
    struct descent descent = begin(fold);
    read_tap(&descent, tap, columns);
}
