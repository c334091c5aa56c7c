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
    const struct pass *pass;
    struct place target;
    struct span spans[AXIS_COUNT];
    int64_t most[AXIS_COUNT], step[AXIS_COUNT];
    int64_t loads;
};

static struct window window_of(const struct pass *pass, const struct box *tile)
{
    bool along_taps = pass->schedule.mode == LANES_TAPS;
    struct window window = {
        .pass = pass, .target = {.count = pass->schedule.lanes, .along_row = along_taps}, .loads = 1};
    for (int side = 0; side < SIDE_COUNT; side++)
        window.target.at[side] = tile->sides[side].first;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        const struct axis_map *map = &pass->nest->maps[axis];
        window.spans[axis] = valid_span(pass->ir, map, window.target.at[axis]);
        window.most[axis] = map_most_valid_taps(map);
        window.step[axis] = map->step;
        if (along_taps && axis == AXIS_W) {
            window.step[axis] = pass->schedule.lanes;
            window.most[axis] /= pass->schedule.lanes;
            window.spans[axis].count = ir_index(pass->ir, window.most[axis]);
        }
        window.loads *= window.most[axis];
    }
    return window;
}

/* A load beyond the window repeats one within it and is then dropped, so that no branch holds up the next. */
static struct partial load_number_of(const struct window *window, struct ir_node *number)
{
    const struct pass *pass = window->pass;
    struct ir *ir = pass->ir;
    struct place source = window->target;
    struct ir_node *valid = ir_binary_int(ir, IR_LT, number, window->loads);
    number = ir_binary_int(ir, IR_MIN, number, window->loads - 1);
    for (int axis = AXIS_W; axis >= 0; axis--) {
        struct span span = window->spans[axis];
        struct ir_node *tap = ir_binary_int(ir, IR_REM, number, window->most[axis]);
        number = ir_binary_int(ir, IR_DIV, number, window->most[axis]);
        valid = ir_binary(ir, IR_AND, valid, ir_binary(ir, IR_LT, tap, span.count));
        tap = ir_binary(ir, IR_MIN, tap, ir_plus(ir, span.count, -1));
        source.at[axis] = ir_add(ir, span.first, ir_times(ir, tap, window->step[axis]));
    }
    struct partial taps = pass->reduction->load(pass, &source);
    return pass->reduction->idempotent ? taps : keep_where(pass, valid, taps);
}

static struct partial reduce_share(const struct window *window, struct ir_node *member, int team)
{
    const struct pass *pass = window->pass;
    struct ir *ir = pass->ir;
    int64_t turns = divide_up(window->loads, team);
    int64_t rounds = divide_up(turns, LOADS_IN_FLIGHT);
    int count = (int)divide_up(turns, rounds);

    struct accumulation loop;
    struct ir_node *round = accumulation_begin(&loop, pass, 1, "round", ir_index(ir, rounds), rounds);
    struct ir_node *first = ir_add(ir, ir_times(ir, round, count * team), member);
    struct partial loaded[LOADS_IN_FLIGHT];
    for (int i = 0; i < count; i++)
        loaded[i] = load_number_of(window, ir_plus(ir, first, i * team));
    struct partial share = combine_all(pass, loaded, count, false);
    accumulation_end(&loop, &share);
    return share;
}

/* Leaves the result in the first lane. */
static struct partial combine_lanes(const struct pass *pass, struct partial partial)
{
    struct columns columns = {.at = {partial}, .count = 1};
    reduce_across_lanes(pass, &columns);
    partial = columns.at[0];
    partial.value = ir_slice(pass->ir, partial.value, partial.value, 0, 1, 1);
    if (partial.aside)
        partial.aside = ir_slice(pass->ir, partial.aside, partial.aside, 0, 1, 1);
    return partial;
}

static struct partial combine_in_warp(const struct pass *pass, const struct gpu_schedule *schedule,
                                      struct partial own)
{
    int group = (int)smaller(schedule->team * schedule->across, WARP_SIZE);
    for (int distance = schedule->across; distance < group; distance *= 2) {
        struct partial other = {.value = ir_exchange(pass->ir, own.value, distance)};
        if (own.aside)
            other.aside = ir_exchange(pass->ir, own.aside, distance);
        own = pass->reduction->combine(pass, own, other, false);
    }
    return own;
}

/* Where each warp leaves its results: a vector for each of the block's teams. */
struct meeting {
    const struct ir_buffer *values, *asides;
    int warps;
};

static struct meeting meet(const struct pass *pass, const struct gpu_schedule *schedule, struct partial own)
{
    struct ir *ir = pass->ir;
    int lanes = pass->schedule.lanes;
    struct meeting meeting = {.warps = schedule->threads / WARP_SIZE};
    int64_t elements = (int64_t)meeting.warps * schedule->across * lanes;
    meeting.values = add_shared(ir, "warp_values", own.value->type.scalar, elements);
    if (own.aside)
        meeting.asides = add_shared(ir, "warp_codes", own.aside->type.scalar, elements);

    struct ir_node *thread = ir_thread(ir, schedule->threads);
    struct ir_node *lane = ir_binary_int(ir, IR_REM, thread, WARP_SIZE);
    struct ir_node *warp = ir_binary_int(ir, IR_DIV, thread, WARP_SIZE);
    ir_begin_if(ir, ir_binary_int(ir, IR_LT, lane, schedule->across));
    struct ir_node *offset = ir_times(ir, ir_add(ir, ir_times(ir, warp, schedule->across), lane), lanes);
    ir_store(ir, meeting.values, offset, own.value, lanes);
    if (own.aside)
        ir_store(ir, meeting.asides, offset, own.aside, lanes);
    ir_end(ir);
    ir_barrier(ir);
    return meeting;
}

static struct partial combine_warps(const struct pass *pass, const struct gpu_schedule *schedule,
                                    const struct meeting *meeting)
{
    struct ir *ir = pass->ir;
    int lanes = pass->schedule.lanes;
    struct partial partials[MOST_BLOCK_THREADS / WARP_SIZE] = {0};
    for (int warp = 0; warp < meeting->warps; warp++) {
        struct ir_node *seat = ir_plus(ir, ir_thread(ir, schedule->threads), warp * schedule->across);
        partials[warp].value = ir_load(ir, meeting->values, ir_times(ir, seat, lanes), lanes, lanes);
        if (meeting->asides)
            partials[warp].aside = ir_load(ir, meeting->asides, ir_times(ir, seat, lanes), lanes, lanes);
    }
    return combine_all(pass, partials, meeting->warps, false);
}

/* Teams beyond the last unit repeat it, because every thread must take part in shuffles and barriers. */
void lower_team(struct pass *pass, const struct gpu_schedule *schedule)
{
    struct ir *ir = pass->ir;
    /* A second try would need the whole block to agree on it, because of the barrier. */
    if (nest_may_leave_range(pass->nest))
        pass->reduction = pass->reduction->rescaled;
    struct region sample = whole_sample(pass);
    ir_kernel_of(ir)->units_per_sample = threads_in_box(pass->nest, &pass->schedule, sample.size);

    int group = schedule->team * schedule->across;
    struct ir_node *thread = ir_thread(ir, schedule->threads);
    struct ir_node *member = ir_named(
        "member", ir_binary_int(ir, IR_DIV, ir_binary_int(ir, IR_REM, thread, group), schedule->across));
    struct ir_node *team =
        ir_add(ir, ir_times(ir, ir_binary_int(ir, IR_DIV, thread, group), schedule->across),
               ir_binary_int(ir, IR_REM, thread, schedule->across));
    struct ir_node *unit = ir_named("unit", ir_add(ir, ir_unit_bound(ir, IR_FIRST), team));
    struct ir_node *last = ir_unit_bound(ir, IR_LAST);
    struct box tile;
    struct ir_node *nearest = ir_binary(ir, IR_MIN, unit, ir_plus(ir, last, -1));
    select_sample(pass,
                  ir_named("sample", locate_tile(pass, &sample, (struct tile_order){0}, nearest, &tile)));

    struct window window = window_of(pass, &tile);
    struct partial result = reduce_share(&window, member, schedule->team);
    if (pass->schedule.mode == LANES_TAPS) {
        result = combine_lanes(pass, result);
        pass->schedule.lanes = window.target.count = 1;
    }
    result = combine_in_warp(pass, schedule, result);
    struct meeting meeting = group > WARP_SIZE ? meet(pass, schedule, result) : (struct meeting){0};

    ir_begin_if(ir,
                ir_binary(ir, IR_AND, ir_binary_int(ir, IR_LE, member, 0), ir_binary(ir, IR_LT, unit, last)));
    pass->reduction->store(pass, &window.target,
                           meeting.warps ? combine_warps(pass, schedule, &meeting) : result);
    ir_end(ir);
}
