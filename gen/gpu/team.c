/* Long windows: the members of a team take the taps in turn, and then combine their results in a fixed order.
 */
#include "gen/gpu/lower.h"
#include "gen/lower/accumulation.h"
#include "gen/lower/lower.h"
#include "gen/lower/position.h"
#include "gen/lower/ranges.h"
#include "gen/lower/strip.h"

enum { LOADS_IN_FLIGHT = 8 };

/* The threads that share a window are `across` apart, so that many teams make a *group* of neighbouring
 * threads. */
struct teams {
    const struct gpu_schedule *schedule;
    struct ir_node *members, *group;
    struct ir_node *team, *member; /* this thread's numbers in the block and in its team */
};

static struct teams form_teams(struct ir *ir, const struct gpu_schedule *schedule)
{
    struct teams teams = {.schedule = schedule, .members = ir_index(ir, schedule->team)};
    if (has_elastic_teams(schedule))
        teams.members = ir_named(
            "members", ir_binary_int(ir, IR_MIN, ir_parameter(ir, 0), schedule->threads / schedule->across));
    teams.group = ir_times(ir, teams.members, schedule->across);
    struct ir_node *thread = ir_thread(ir, schedule->threads);
    teams.member = ir_named(
        "member", ir_binary_int(ir, IR_DIV, ir_binary(ir, IR_REM, thread, teams.group), schedule->across));
    struct ir_node *first = ir_times(ir, ir_binary(ir, IR_DIV, thread, teams.group), schedule->across);
    teams.team = ir_add(ir, first, ir_binary_int(ir, IR_REM, thread, schedule->across));
    return teams;
}

/* A window as a grid of loads, which at a border has fewer than `most` along an axis. */
struct window {
    const struct stage *stage;
    struct place output;
    struct ir_taps taps[AXIS_COUNT];
    struct ir_node *most[AXIS_COUNT], *loads;
    int64_t step[AXIS_COUNT];
};

static struct window window_of(const struct stage *stage, const struct box *tile)
{
    struct ir *ir = stage->ir;
    bool along_taps = stage->schedule.mode == LANES_TAPS;
    struct window window = {.stage = stage,
                            .output = {.count = stage->schedule.lanes, .along_row = along_taps},
                            .loads = ir_index(ir, 1)};
    for (int side = 0; side < SIDE_COUNT; side++)
        window.output.at[side] = tile->sides[side].first;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const struct axis_map *map = &stage->nest->maps[axis];
        window.taps[axis] = valid_taps(ir, map, window.output.at[axis]);
        window.most[axis] =
            axis_window_varies(&map->axis) ? window.taps[axis].count : ir_index(ir, map_most_valid_taps(map));
        window.step[axis] = map->step;
        if (along_taps && axis == AXIS_W) {
            window.step[axis] = stage->schedule.lanes;
            window.taps[axis].count = window.most[axis] =
                ir_binary_int(ir, IR_DIV, window.most[axis], stage->schedule.lanes);
        }
        window.loads = ir_mul(ir, window.loads, window.most[axis]);
    }
    return window;
}

/* A load beyond the window repeats one within it and is then dropped, so that no branch holds up the next. */
static struct partial load_number_of(const struct window *window, struct ir_node *number)
{
    const struct stage *stage = window->stage;
    struct ir *ir = stage->ir;
    struct place source = window->output;
    struct ir_node *valid = ir_binary(ir, IR_LT, number, window->loads);
    number = ir_binary(ir, IR_MIN, number, ir_plus(ir, window->loads, -1));
    int outermost = 0;
    while (outermost < AXIS_W && window->most[outermost] == ir_index(ir, 1))
        outermost++;
    for (int axis = AXIS_W; axis >= 0; axis--) {
        struct ir_taps taps = window->taps[axis];
        struct ir_node *tap = axis == outermost ? number : ir_binary(ir, IR_REM, number, window->most[axis]);
        number = ir_binary(ir, IR_DIV, number, window->most[axis]);
        if (taps.count != window->most[axis]) {
            valid = ir_binary(ir, IR_AND, valid, ir_binary(ir, IR_LT, tap, taps.count));
            tap = ir_binary(ir, IR_MIN, tap, ir_plus(ir, taps.count, -1));
        }
        source.at[axis] = ir_add(ir, taps.first, ir_times(ir, tap, window->step[axis]));
    }
    struct partial taps = stage->reduction->load(stage, &source);
    return stage->reduction->idempotent ? taps : keep_where(stage, valid, taps);
}

/* The loads that a member makes in each round. Adaptive windows are often short. */
static int loads_per_round(const struct window *window, const struct teams *teams)
{
    if (window->loads->op != IR_CONSTANT)
        return problem_is_adaptive(window->stage->nest->problem) || window->stage->schedule.lanes > 4
                   ? LOADS_IN_FLIGHT / 2
                   : LOADS_IN_FLIGHT;
    int64_t turns = divide_up(window->loads->low, teams->members->high);
    return (int)divide_up(turns, divide_up(turns, LOADS_IN_FLIGHT));
}

static struct partial reduce_share(const struct window *window, const struct teams *teams)
{
    const struct stage *stage = window->stage;
    struct ir *ir = stage->ir;
    int count = loads_per_round(window, teams);
    struct ir_node *each_round = ir_times(ir, teams->members, count);
    struct ir_node *rounds = ir_quotient_up(ir, window->loads, each_round);
    int64_t most_loads = window->loads->op == IR_CONSTANT
                             ? window->loads->low
                             : smaller(nest_taps(stage->nest),
                                       ir_target(ir)->index_bits == 32 ? NARROW_INDEX_LIMIT : MAX_ELEMENTS);

    struct accumulation loop;
    struct ir_node *round =
        accumulation_begin(&loop, stage, 1, "round", rounds, divide_up(most_loads, each_round->high));
    struct ir_node *first = ir_add(ir, ir_mul(ir, round, each_round), teams->member);
    struct partial loaded[LOADS_IN_FLIGHT];
    for (int i = 0; i < count; i++)
        loaded[i] = load_number_of(window, ir_add(ir, first, ir_times(ir, teams->members, i)));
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

static struct partial combine_with_partner(const struct stage *stage, struct partial own, int distance)
{
    struct partial other = {.value = ir_exchange(stage->ir, own.value, distance)};
    if (own.companion)
        other.companion = ir_exchange(stage->ir, own.companion, distance);
    return stage->reduction->combine(stage, own, other, false);
}

static struct partial combine_in_warp(const struct stage *stage, const struct teams *teams,
                                      struct partial own)
{
    struct ir *ir = stage->ir;
    for (int distance = teams->schedule->across; distance < smaller(teams->group->high, WARP_SIZE);
         distance *= 2) {
        if (!has_elastic_teams(teams->schedule)) {
            own = combine_with_partner(stage, own, distance);
            continue;
        }
        struct slot so_far = slot_declare(stage, "so_far", own);
        ir_begin_if(ir, ir_binary(ir, IR_LT, ir_index(ir, distance), teams->group));
        slot_set(stage, so_far, combine_with_partner(stage, own, distance));
        ir_end(ir);
        own = slot_get(stage, so_far);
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

static struct partial load_entry(const struct stage *stage, const struct meeting *meeting,
                                 struct ir_node *entry)
{
    struct ir *ir = stage->ir;
    int lanes = stage->schedule.lanes;
    struct partial partial = {.value =
                                  ir_load(ir, meeting->values, ir_times(ir, entry, lanes), lanes, lanes)};
    if (meeting->companions)
        partial.companion = ir_load(ir, meeting->companions, ir_times(ir, entry, lanes), lanes, lanes);
    return partial;
}

static struct partial combine_warps(const struct stage *stage, const struct gpu_schedule *schedule,
                                    const struct meeting *meeting)
{
    struct ir *ir = stage->ir;
    struct partial partials[MOST_BLOCK_THREADS / WARP_SIZE] = {0};
    for (int warp = 0; warp < meeting->warps; warp++)
        partials[warp] = load_entry(stage, meeting,
                                    ir_plus(ir, ir_thread(ir, schedule->threads), warp * schedule->across));
    return combine_all(stage, partials, meeting->warps, false);
}

/* Leaves each elastic team's result with its first member. The last barrier frees the meeting for another
 * turn. */
static struct partial meet_if_apart(const struct stage *stage, const struct teams *teams, struct partial own)
{
    struct ir *ir = stage->ir;
    const struct gpu_schedule *schedule = teams->schedule;
    struct slot result = slot_declare(stage, "result", own);
    ir_begin_if(ir, ir_binary(ir, IR_LT, ir_index(ir, WARP_SIZE), teams->group));
    struct meeting meeting = meet(stage, schedule, own);
    struct ir_node *thread = ir_thread(ir, schedule->threads);
    struct ir_node *first =
        ir_add(ir, ir_times(ir, ir_binary_int(ir, IR_DIV, thread, WARP_SIZE), schedule->across),
               ir_binary_int(ir, IR_REM, thread, schedule->across));
    ir_begin_if(ir, ir_binary_int(ir, IR_LE, teams->member, 0));
    struct ir_node *warp =
        ir_begin_loop(ir, "warp", ir_index(ir, 1), ir_binary_int(ir, IR_DIV, teams->group, WARP_SIZE));
    struct partial later =
        load_entry(stage, &meeting, ir_add(ir, first, ir_times(ir, warp, schedule->across)));
    slot_set(stage, result, stage->reduction->combine(stage, slot_get(stage, result), later, false));
    end_loops(ir, 2);
    ir_barrier(ir);
    ir_end(ir);
    return slot_get(stage, result);
}

/* Every thread of the block must come here. */
static void reduce_as_team(struct stage stage, const struct teams *teams, const struct box *tile,
                           struct ir_node *wanted)
{
    struct ir *ir = stage.ir;
    stage.reduction = without_second_try(&stage);
    const struct gpu_schedule *schedule = teams->schedule;
    struct window window = window_of(&stage, tile);
    ir_comment(ir, "This member's share of the window");
    struct partial result = reduce_share(&window, teams);
    ir_comment(ir, "Combine the shares of the team");
    if (stage.schedule.mode == LANES_TAPS) {
        result = combine_lanes(&stage, result);
        stage.schedule.lanes = window.output.count = 1;
    }
    result = combine_in_warp(&stage, teams, result);
    struct meeting meeting = {0};
    if (has_elastic_teams(schedule))
        result = meet_if_apart(&stage, teams, result);
    else if (!warps_work_alone(schedule))
        meeting = meet(&stage, schedule, result);

    ir_begin_if(ir, ir_binary(ir, IR_AND, ir_binary_int(ir, IR_LE, teams->member, 0), wanted));
    stage.reduction->store(&stage, &window.output,
                           meeting.warps ? combine_warps(&stage, schedule, &meeting) : result);
    ir_end(ir);
}

/* Teams beyond the last unit repeat it, because every thread must take part in shuffles and barriers. */
void lower_team(struct stage *stage, const struct gpu_schedule *schedule)
{
    struct ir *ir = stage->ir;
    struct region sample = whole_sample(stage);
    struct teams teams = form_teams(ir, schedule);
    struct ir_node *unit = ir_named("unit", ir_add(ir, ir_unit_bound(ir, IR_FIRST), teams.team));
    struct ir_node *last = ir_unit_bound(ir, IR_LAST);
    struct box tile;
    struct ir_node *nearest = ir_binary(ir, IR_MIN, unit, ir_plus(ir, last, -1));
    select_sample(stage,
                  ir_named("sample", locate_tile(stage, &sample, (struct tile_order){0}, nearest, &tile)));
    reduce_as_team(*stage, &teams, &tile, ir_binary(ir, IR_LT, unit, last));
}

void share_among_teams(const struct stage *stage, const struct region *region,
                       const struct gpu_schedule *schedule)
{
    struct ir *ir = stage->ir;
    struct teams teams = form_teams(ir, schedule);
    struct ir_node *in_block = ir_binary(ir, IR_DIV, ir_index(ir, schedule->threads), teams.members);
    struct ir_node *turns = ir_quotient_up(ir, count_tiles(stage, region), in_block);
    struct ir_node *turn = ir_begin_loop(ir, "turn", ir_index(ir, 0), turns);
    struct ir_node *team = ir_add(ir, ir_mul(ir, turn, in_block), teams.team);
    struct box tile;
    locate_tile(stage, region, (struct tile_order){0}, team, &tile);
    struct ir_node *wanted = tile_is_wanted(stage, region, team, &tile);
    for (int side = 0; side < SIDE_COUNT; side++) {
        int64_t grain = thread_grain(stage->nest, &stage->schedule, side);
        struct ir_range *range = &tile.sides[side];
        range->end = ir_binary(ir, IR_MIN, range->end, region->box.sides[side].end);
        range->first = ir_plus(ir, range->end, -grain);
    }
    reduce_as_team(*stage, &teams, &tile, wanted);
    ir_end(ir);
}
