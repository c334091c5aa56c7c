#include "gen/lower/walk.h"

#include "gen/lower/fold.h"
#include "gen/lower/split.h"

#include <assert.h>
#include <string.h>

struct walk {
    const struct box *box;
    struct fold fold;
    int slide;         /* the last tiled axis */
    int lines, length; /* a tile has `lines` runs of `length` targets along it */
};

/* The taps along the sliding axis that a tile has, and for each line, those that the tile before had too. */
struct carry {
    struct interval reach;
    int64_t advance;
    bool is_tap[MAX_CARRY_REACH];
    struct slot *(*slots)[MAX_CARRY_REACH];
    struct columns *(*known)[MAX_CARRY_REACH];
};

static struct ir_node *begin_tiles(struct walk *walk, int axis)
{
    static const char *const names[AXIS_COUNT] = {"z", "h", "w"};
    assert(axis < AXIS_COUNT);
    const struct pass *pass = walk->fold.pass;
    struct range side = walk->box->sides[axis];
    int length = tile_length(pass->nest, &pass->schedule, axis);
    return ir_begin_loop(pass->ir, names[axis], ir_binary_int(pass->ir, IR_DIV, side.first, length),
                         ir_divide_up(pass->ir, side.end, length));
}

/* The tile's targets are numbered in scan order. */
static struct fold target_of(const struct walk *walk, const struct carry *carry, int number)
{
    struct fold fold = walk->fold;
    if (carry) {
        fold.known = carry->known[number / walk->length];
        fold.first_tap = carry->reach.first;
    }
    for (int axis = walk->slide; axis >= 0; axis--) {
        int length = tile_length(fold.pass->nest, &fold.pass->schedule, axis);
        fold.offset[axis] = number % length;
        number /= length;
    }
    return fold;
}

static void store_vector(const struct fold *fold, const struct columns *results, int vector)
{
    struct place target = fold_target(fold);
    target = strip_target(fold->pass, fold->strip, &target, vector);
    fold->pass->reduction->store(fold->pass, &target, results->at[vector]);
}

/* Values are computed in the order of the stores. Targets share taps within a column, so going column by
 * column keeps the fewest in registers. */
static void compute_tile(const struct walk *walk, const struct carry *carry)
{
    const struct pass *pass = walk->fold.pass;
    int count = walk->lines * walk->length;
    struct fold *folds = ir_allocate(pass->ir, count, sizeof *folds);
    struct columns *results = ir_allocate(pass->ir, count, sizeof *results);
    for (int i = 0; i < count; i++) {
        folds[i] = target_of(walk, carry, i);
        struct place target = fold_target(&folds[i]);
        fold_all(&folds[i], &results[i]);
        strip_finish(pass, walk->fold.strip, &target, &results[i]);
    }

    for (int vector = 0; vector < results[0].count; vector++)
        for (int i = 0; i < count; i++)
            if (ir_is_true(fold_is_inside(&folds[i])))
                store_vector(&folds[i], &results[i], vector);
    for (int i = 0; i < count; i++) {
        if (ir_is_true(fold_is_inside(&folds[i])))
            continue;
        ir_begin_if(pass->ir, fold_is_inside(&folds[i]));
        for (int vector = 0; vector < results[i].count; vector++)
            store_vector(&folds[i], &results[i], vector);
        ir_end(pass->ir);
    }
}

static struct carry *plan_carry(const struct walk *walk)
{
    const struct pass *pass = walk->fold.pass;
    const struct axis_map *map = &pass->nest->maps[walk->slide];
    struct carry *carry = ir_allocate(pass->ir, 1, sizeof *carry);
    carry->slots = ir_allocate(pass->ir, walk->lines, sizeof *carry->slots);
    carry->known = ir_allocate(pass->ir, walk->lines, sizeof *carry->known);
    carry->reach = map_reach(map, (struct interval){0, walk->length});
    carry->advance = map_advance(map, walk->length);
    for (int target = 0; target < walk->length; target++) {
        struct taps taps = map_taps(map, target);
        for (int64_t j = 0; j < taps.count; j++)
            carry->is_tap[taps.first + j * map->step - carry->reach.first] = true;
    }
    return carry;
}

enum carry_step { DECLARE, FETCH, HAND_ON };

static void carry_tap(const struct walk *walk, struct carry *carry, enum carry_step step, int line,
                      int64_t tap)
{
    const struct pass *pass = walk->fold.pass;
    struct fold fold = target_of(walk, carry, line * walk->length);
    struct slot **slots = &carry->slots[line][tap];
    struct columns columns;
    if (step == FETCH) {
        strip_identity(pass, fold.strip, &columns);
        for (int i = 0; i < columns.count; i++)
            columns.at[i] = slot_get(pass, (*slots)[i]);
        carry->known[line][tap] = ir_allocate(pass->ir, 1, sizeof columns);
        *carry->known[line][tap] = columns;
        return;
    }
    fold_tap(&fold, carry->reach.first + tap + (step == HAND_ON ? carry->advance : 0), &columns);
    if (step == DECLARE)
        *slots = ir_allocate(pass->ir, columns.count, sizeof **slots);
    for (int i = 0; i < columns.count; i++) {
        if (step == DECLARE)
            (*slots)[i] = slot_declare(pass, "carried", columns.at[i]);
        else
            slot_set(pass, (*slots)[i], columns.at[i]);
    }
}

static void carry_taps(const struct walk *walk, struct carry *carry, enum carry_step step)
{
    for (int64_t tap = 0; tap + carry->advance < carry->reach.end - carry->reach.first; tap++)
        for (int line = 0; carry->is_tap[tap] && carry->is_tap[tap + carry->advance] && line < walk->lines;
             line++)
            carry_tap(walk, carry, step, line, tap);
}

static void slide_with_carry(void *context, const struct strip *strip)
{
    struct walk *walk = context;
    struct ir *ir = walk->fold.pass->ir;
    struct carry *carry = plan_carry(walk);
    walk->fold.strip = strip;
    walk->fold.tile[walk->slide] =
        ir_binary_int(ir, IR_DIV, walk->box->sides[walk->slide].first, walk->length);
    carry_taps(walk, carry, DECLARE);
    memset(carry->known, 0, walk->lines * sizeof *carry->known);

    walk->fold.tile[walk->slide] = begin_tiles(walk, walk->slide);
    carry_taps(walk, carry, FETCH);
    compute_tile(walk, carry);
    carry_taps(walk, carry, HAND_ON);
    ir_end(ir);
}

static void compute_strip(void *context, const struct strip *strip)
{
    struct walk *walk = context;
    walk->fold.strip = strip;
    compute_tile(walk, NULL);
}

/* Strips are innermost, so that memory is met in order, unless a carry ties each to its own loop. */
static void walk_planes(const struct pass *pass, const struct box *box)
{
    struct ir *ir = pass->ir;
    struct walk walk = {.box = box, .fold.pass = pass, .slide = tiled_axes(&pass->schedule) - 1, .lines = 1};
    walk.length = tile_length(pass->nest, &pass->schedule, walk.slide);
    for (int axis = 0; axis < walk.slide; axis++)
        walk.lines *= tile_length(pass->nest, &pass->schedule, axis);

    int loops = pass->schedule.carry ? walk.slide : walk.slide + 1;
    walk.fold.plane = ir_begin_loop(ir, "plane", box->sides[SIDE_OUTER].first, box->sides[SIDE_OUTER].end);
    for (int axis = 0; axis < loops; axis++)
        walk.fold.tile[axis] = begin_tiles(&walk, axis);
    for_each_strip(pass, box, pass->schedule.carry ? slide_with_carry : compute_strip, &walk);
    for (int axis = 0; axis < loops; axis++)
        ir_end(ir);
    ir_end(ir);
}

static void walk_schedule(const struct pass *pass, const struct box *box)
{
    if (!pass->schedule.split) {
        walk_planes(pass, box);
        return;
    }
    struct half_pass half;
    split_pass(pass, FIRST_HALF, &half);
    walk_planes(&half.pass, &pass->staged);
    split_pass(pass, SECOND_HALF, &half);
    walk_planes(&half.pass, box);
}

/* A max that minds NaN takes three operations instead of one. So the plain one runs, with one addition for
 * each load, and the rare box that held a NaN is done again. So is one in which a sum left the range. */
static void walk_probed(struct pass pass, const struct box *box)
{
    struct ir *ir = pass.ir;
    pass.probe = ir_declare(ir, "probe", zero_sum(&pass).value);
    walk_schedule(&pass, box);

    struct ir_node *total = ir_get(ir, pass.probe);
    ir_begin_rare(ir, ir_named("redo", ir_any(ir, ir_binary(ir, IR_NE, total, total))));
    struct pass exact = pass.whole ? *pass.whole : pass;
    exact.probe = NULL;
    exact.reduction = safe_reduction_of(exact.nest);
    exact.schedule = general_schedule(pass.schedule.mode == LANES_CHANNELS ? pass.schedule.lanes : 1);
    walk_planes(&exact, box);
    ir_end(ir);
}

void walk_box(const struct pass *pass, const struct box *box)
{
    bool may_lose_nan = nest_can_lose_nan(pass->nest, ir_target(pass->ir)) && pass->schedule.lanes > 1;
    if (may_lose_nan || (pass->reduction->rescaled && nest_may_leave_range(pass->nest)))
        walk_probed(*pass, box);
    else
        walk_schedule(pass, box);
}

struct partial reduce_at(const struct pass *pass, const struct place *target)
{
    struct strip strip = strip_of(pass, (struct interval){0, target->count});
    strip.source_shift = strip.target_shift = target->at[SIDE_INNER];
    struct fold fold = {.pass = pass, .strip = &strip, .plane = target->at[SIDE_OUTER]};
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        fold.tile[axis] = target->at[axis];
    struct columns columns;
    fold_all(&fold, &columns);
    return columns.at[0];
}
