/* Long windows: the members of a team take the taps in turn, and then combine their results in a fixed order.
 */
#include "gen/gpu/lower.h"
#include "gen/lower/accumulation.h"
#include "gen/lower/lower.h"
#include "gen/lower/position.h"
#include "gen/lower/strip.h"

enum { LOADS_IN_FLIGHT = 8 };

/* A window as a grid of loads, which at a border has fewer than `most` along an axis. */
struct window {
    const struct stage *stage;
    struct place output;
    struct ir_taps taps[AXIS_COUNT];
    int64_t most[AXIS_COUNT], step[AXIS_COUNT];
    int64_t loads;
};

static struct window window_of(const struct stage *stage, const struct box *tile)
{
    bool along_taps = stage->schedule.mode == LANES_TAPS;
    struct window window = {
        .stage = stage, .output = {.count = stage->schedule.lanes, .along_row = along_taps}, .loads = 1};
    for (int side = 0; side < SIDE_COUNT; side++)
        window.output.at[side] = tile->sides[side].first;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const struct axis_map *map = &stage->nest->maps[axis];
        window.taps[axis] = valid_taps(stage->ir, map, window.output.at[axis]);
        window.most[axis] = map_most_valid_taps(map);
        window.step[axis] = map->step;
        if (along_taps && axis == AXIS_W) {
            window.step[axis] = stage->schedule.lanes;
            window.most[axis] /= stage->schedule.lanes;
            window.taps[axis].count = ir_index(stage->ir, window.most[axis]);
        }
        window.loads *= window.most[axis];
    }
    return window;
}

/* A load beyond the window repeats one within it and is then dropped, so that no branch holds up the next. */
static struct partial load_number_of(const struct window *window, struct ir_node *number)
{
    const struct stage *stage = window->stage;
    struct ir *ir = stage->ir;
    struct place source = window->output;
    struct ir_node *valid = ir_binary_int(ir, IR_LT, number, window->loads);
    number = ir_binary_int(ir, IR_MIN, number, window->loads - 1);
    for (int axis = AXIS_W; axis >= 0; axis--) {
        struct ir_taps taps = window->taps[axis];
        struct ir_node *tap = ir_binary_int(ir, IR_REM, number, window->most[axis]);
        number = ir_binary_int(ir, IR_DIV, number, window->most[axis]);
        valid = ir_binary(ir, IR_AND, valid, ir_binary(ir, IR_LT, tap, taps.count));
        tap = ir_binary(ir, IR_MIN, tap, ir_plus(ir, taps.count, -1));
        source.at[axis] = ir_add(ir, taps.first, ir_times(ir, tap, window->step[axis]));
    }
    struct partial taps = stage->reduction->load(stage, &source);
    return stage->reduction->idempotent ? taps : keep_where(stage, valid, taps);
}

static struct partial reduce_share(const struct window *window, struct ir_node *member, int team)
{
    const struct stage *stage = window->stage;
    struct ir *ir = stage->ir;
    int64_t turns = divide_up(window->loads, team);
    int64_t rounds = divide_up(turns, LOADS_IN_FLIGHT);
    int count = (int)divide_up(turns, rounds);

    struct accumulation loop;
    struct ir_node *round = accumulation_begin(&loop, stage, 1, "round", ir_index(ir, rounds), rounds);
    struct ir_node *first = ir_add(ir, ir_times(ir, round, count * team), member);
    struct partial loaded[LOADS_IN_FLIGHT];
    for (int i = 0; i < count; i++)
        loaded[i] = load_number_of(window, ir_plus(ir, first, i * team));
    struct partial share = combine_all(stage, loaded, count, false);
    accumulation_end(&loop, &share);
    return share;
}

/* Leaves the result in the first lane. */
static struct partial combine_lanes(const struct stage *stage, struct partial partial)
{
    struct columns columns = {.at = {partial}, .count = 1};
    reduce_across_lanes(stage, &columns);
    partial = columns.at[0];
    partial.value = ir_slice(stage->ir, partial.value, partial.value, 0, 1, 1);
    if (partial.companion)
        partial.companion = ir_slice(stage->ir, partial.companion, partial.companion, 0, 1, 1);
    return partial;
}

static struct partial combine_in_warp(const struct stage *stage, const struct gpu_schedule *schedule,
                                      struct partial own)
{
    int group = (int)smaller(schedule->team * schedule->across, WARP_SIZE);
    for (int distance = schedule->across; distance < group; distance *= 2) {
        struct partial other = {.value = ir_exchange(stage->ir, own.value, distance)};
        if (own.companion)
            other.companion = ir_exchange(stage->ir, own.companion, distance);
        own = stage->reduction->combine(stage, own, other, false);
    }
    return own;
}

/* Where each warp leaves its results: a vector for each of the block's teams. */
struct meeting {
    const struct ir_buffer *values, *companions;
    int warps;
};

static struct meeting meet(const struct stage *stage, const struct gpu_schedule *schedule, struct partial own)
{
    struct ir *ir = stage->ir;
    int lanes = stage->schedule.lanes;
    struct meeting meeting = {.warps = schedule->threads / WARP_SIZE};
    int64_t elements = (int64_t)meeting.warps * schedule->across * lanes;
    meeting.values = add_shared(ir, "warp_values", own.value->type.scalar, elements);
    if (own.companion)
        meeting.companions = add_shared(ir, "warp_companions", own.companion->type.scalar, elements);

    struct ir_node *thread = ir_thread(ir, schedule->threads);
    struct ir_node *lane = ir_binary_int(ir, IR_REM, thread, WARP_SIZE);
    struct ir_node *warp = ir_binary_int(ir, IR_DIV, thread, WARP_SIZE);
    ir_begin_if(ir, ir_binary_int(ir, IR_LT, lane, schedule->across));
    struct ir_node *offset = ir_times(ir, ir_add(ir, ir_times(ir, warp, schedule->across), lane), lanes);
    ir_store(ir, meeting.values, offset, own.value, lanes);
    if (own.companion)
        ir_store(ir, meeting.companions, offset, own.companion, lanes);
    ir_end(ir);
    ir_barrier(ir);
    return meeting;
}

static struct partial combine_warps(const struct stage *stage, const struct gpu_schedule *schedule,
                                    const struct meeting *meeting)
{
    struct ir *ir = stage->ir;
    int lanes = stage->schedule.lanes;
    struct partial partials[MOST_BLOCK_THREADS / WARP_SIZE] = {0};
    for (int warp = 0; warp < meeting->warps; warp++) {
        struct ir_node *entry = ir_plus(ir, ir_thread(ir, schedule->threads), warp * schedule->across);
        partials[warp].value = ir_load(ir, meeting->values, ir_times(ir, entry, lanes), lanes, lanes);
        if (meeting->companions)
            partials[warp].companion =
                ir_load(ir, meeting->companions, ir_times(ir, entry, lanes), lanes, lanes);
    }
    return combine_all(stage, partials, meeting->warps, false);
}

struct team_place {
    struct ir_node *team, *member; /* their numbers in the block and in the team */
};

static struct team_place place_in_team(struct ir *ir, const struct gpu_schedule *schedule)
{
    int group = schedule->team * schedule->across;
    struct ir_node *thread = ir_thread(ir, schedule->threads);
    struct ir_node *member = ir_named(
        "member", ir_binary_int(ir, IR_DIV, ir_binary_int(ir, IR_REM, thread, group), schedule->across));
    struct ir_node *first = ir_times(ir, ir_binary_int(ir, IR_DIV, thread, group), schedule->across);
    return (struct team_place){ir_add(ir, first, ir_binary_int(ir, IR_REM, thread, schedule->across)),
                               member};
}

/* Every thread of the block must come here. */
static void reduce_as_team(struct stage stage, const struct gpu_schedule *schedule, const struct box *tile,
                           struct ir_node *wanted)
{
    struct ir *ir = stage.ir;
    /* A second try would need the whole block to agree on it, because of the barrier. */
    if (nest_may_leave_range(stage.nest))
        stage.reduction = stage.reduction->rescaled;
    struct ir_node *member = place_in_team(ir, schedule).member;
    struct window window = window_of(&stage, tile);
    ir_comment(ir, "This member's share of the window");
    struct partial result = reduce_share(&window, member, schedule->team);
    ir_comment(ir, "Combine the shares of the team");
    if (stage.schedule.mode == LANES_TAPS) {
        result = combine_lanes(&stage, result);
        stage.schedule.lanes = window.output.count = 1;
    }
    result = combine_in_warp(&stage, schedule, result);
    struct meeting meeting =
        warps_work_alone(schedule) ? (struct meeting){0} : meet(&stage, schedule, result);

    ir_begin_if(ir, ir_binary(ir, IR_AND, ir_binary_int(ir, IR_LE, member, 0), wanted));
    stage.reduction->store(&stage, &window.output,
                           meeting.warps ? combine_warps(&stage, schedule, &meeting) : result);
    ir_end(ir);
}

/* Teams beyond the last unit repeat it, because every thread must take part in shuffles and barriers. */
void lower_team(struct stage *stage, const struct gpu_schedule *schedule)
{
    struct ir *ir = stage->ir;
    struct region sample = whole_sample(stage);
    ir_kernel_of(ir)->units_per_sample = threads_in_box(stage->nest, &stage->schedule, sample.size);

    struct ir_node *team = place_in_team(ir, schedule).team;
    struct ir_node *unit = ir_named("unit", ir_add(ir, ir_unit_bound(ir, IR_FIRST), team));
    struct ir_node *last = ir_unit_bound(ir, IR_LAST);
    struct box tile;
    struct ir_node *nearest = ir_binary(ir, IR_MIN, unit, ir_plus(ir, last, -1));
    select_sample(stage,
                  ir_named("sample", locate_tile(stage, &sample, (struct tile_order){0}, nearest, &tile)));
    reduce_as_team(*stage, schedule, &tile, ir_binary(ir, IR_LT, unit, last));
}

void share_among_teams(const struct stage *stage, const struct region *region,
                       const struct gpu_schedule *schedule)
{
    struct ir *ir = stage->ir;
    struct ir_node *team = place_in_team(ir, schedule).team;
    struct box tile;
    locate_tile(stage, region, (struct tile_order){0}, team, &tile);
    struct ir_node *wanted = tile_is_wanted(stage, region, team, &tile);
    for (int side = 0; side < SIDE_COUNT; side++) {
        int64_t grain = thread_grain(stage->nest, &stage->schedule, side);
        struct ir_range *range = &tile.sides[side];
        range->end = ir_binary(ir, IR_MIN, range->end, region->box.sides[side].end);
        range->first = ir_plus(ir, range->end, -grain);
    }
    reduce_as_team(*stage, schedule, &tile, wanted);
}
