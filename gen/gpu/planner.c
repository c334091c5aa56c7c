/* The aim is that DRAM sets the pace. That takes 16-byte accesses that a warp makes side by side, several of
 * them in flight for each thread, and few enough repeated reads that the caches, which are only two to ten
 * times as fast, keep up. */
#include "gen/gpu/planner.h"

#include "gen/gpu/boxes.h"
#include "gen/gpu/lengths.h"
#include "gen/plan/integer.h"
#include "problem/cuda_launch.h"

#include <string.h>

enum {
    USUAL_THREADS = POOLC_CUDA_USUAL_THREADS,
    LOADS_PER_MEMBER = POOLC_CUDA_LOADS_PER_MEMBER,
    MOST_TEAM_THREADS = 512,

    LONG_WINDOW = 32,      /* taps, from which threads share one */
    HEAVY_OVERLAP = 36,    /* windows over each source, from which axes are reduced one at a time */
    UNROLLED_TAPS = 16,    /* along one of several axes */
    UNROLLED_WINDOW = 128, /* in all */
    RESULT_REGISTERS = 32, /* that a thread's tile may take */
    TILE_TERMS = 256,      /* taps of all a tile's elements, where little work is shared */
    ROW_ELEMENTS = 20,     /* in the strip of a thread that reads shared memory */

    MUCH_OVERLAP = 4,       /* windows over each source, from which the first cache matters */
    BORDER_OVERLAP = 8,     /* the same, from which the code for borders does */
    DENSE_OVERLAP = 24,     /* the same, in planes of any height */
    SHORT_PERIOD = 4,       /* the longest that is unrolled along an axis */
    LEAST_TILE_OUTPUTS = 8, /* the most that unrolled periods may come to */
    TILE_PER_OVERLAP = 4,   /* a longer tile saves few more loads */
    STRIP_VECTORS = 8,      /* the most in a thread's strip of a row */
    SEPARABLE_TILE = 5,     /* outputs, in each stage of GPU_ROWS */
    SWEPT_ROWS = 16,        /* of a tile of GPU_SWEEP */
    MANY_LINES = 16,        /* of channels */
    OPEN_TILE_OUTPUTS = 4,  /* that make up for the divisions which find a tile among open sizes */
    REGISTER_BYTES = 4,
    FEWEST_REGISTERS = 4, /* that a tile is tried with */
};

struct search {
    const struct nest *real, *nest; /* the second has typical lengths in place of open ones */
    int width;                      /* elements in the widest access */
    int registers;                  /* the most that a thread's results may take */
    struct gpu_choices *choices;
};

static void offer(struct search *search, struct gpu_schedule schedule)
{
    struct gpu_choices *choices = search->choices;
    if (choices->count == MAX_GPU_CHOICES - 1 || gpu_schedule_fault(search->real, &schedule))
        return;
    char text[SCHEDULE_TEXT_SIZE], other[SCHEDULE_TEXT_SIZE];
    gpu_schedule_format(&schedule, text);
    for (int i = 0; i < choices->count; i++) {
        gpu_schedule_format(&choices->schedules[i], other);
        if (strcmp(text, other) == 0)
            return;
    }
    choices->schedules[choices->count++] = schedule;
}

/* The shape */

/* The widest access that every multiple of `elements` is aligned for. */
static int width_at(const struct search *search, int64_t elements)
{
    return (int)common_divisor(elements, search->width);
}

static int channel_lanes(const struct search *search)
{
    const struct nest *nest = search->nest;
    if (side_is_open(nest, SIDE_INNER))
        return 1;
    int64_t pitches = common_divisor(nest->problem->x_channels, nest->problem->y_channels);
    return width_at(search, nest->inner_has_gaps ? common_divisor(nest->inner, pitches) : nest->inner);
}

/* The length of a row of sources in memory. */
static int64_t stored_sources(const struct axis_map *map)
{
    return map->sources - map->axis.filled_before - map->axis.filled_after;
}

/* How many windows hold each element of x, on average. */
static double overlap(const struct nest *nest)
{
    double windows = 1;
    for (int i = 0; i < AXIS_COUNT; i++) {
        const struct axis *axis = &nest->maps[i].axis;
        if (!axis->adaptive)
            windows *= (double)smaller(axis->kernel, axis->size) * (double)axis->out / (double)axis->size;
    }
    return windows;
}

/* A thread's own work */

/* The least tile: taps are unrolled, from the inside out, while they are few and their pattern is short. */
static void unroll_taps(const struct nest *nest, struct schedule *thread)
{
    int64_t taps = thread->mode == LANES_ROW ? nest->maps[AXIS_W].most_taps : 1;
    int64_t outputs = 1;
    for (int axis = tiled_axes(thread) - 1; axis >= 0; axis--) {
        const struct axis_map *map = &nest->maps[axis];
        int64_t period = smaller(map->period, map->outputs);
        bool few = (map->most_taps <= UNROLLED_TAPS || map->most_taps == nest_taps(nest)) &&
                   map->most_taps <= UNROLLED_WINDOW / taps;
        bool shifts = map->transposed ? axis_pad_varies(&map->axis) || (map->axis.open && map->axis.adaptive)
                                      : axis_window_varies(&map->axis);
        if (!few || shifts || period > SHORT_PERIOD || outputs * period > LEAST_TILE_OUTPUTS)
            continue;
        thread->tile[axis] = (int)period;
        taps *= map->most_taps;
        outputs *= period;
    }
}

static bool is_affordable(const struct nest *nest, const struct schedule *thread, int registers)
{
    int64_t elements = 1;
    for (int side = 0; side < SIDE_COUNT; side++)
        elements *= thread_grain(nest, thread, side);
    int64_t size = larger(ir_scalar_size(nest->scalar), 2); /* bytes are compared as 16-bit numbers */
    int64_t bytes = elements * size * (nest_needs_companions(nest) ? 2 : 1);
    bool shares_much = !nest_has_terms(nest) && !nest_needs_companions(nest);
    return bytes <= REGISTER_BYTES * registers && (shares_much || nest_taps(nest) <= TILE_TERMS / elements);
}

/* Doubles the tile along each axis where windows overlap, in turn and up to twice, while the results fit. */
static struct schedule with_tile(const struct nest *nest, struct schedule thread, int registers)
{
    static const int order[] = {AXIS_H, AXIS_W, AXIS_D};
    unroll_taps(nest, &thread);
    for (int turn = 0; turn < 2 * AXIS_COUNT; turn++) {
        int axis = order[turn % AXIS_COUNT];
        const struct axis_map *map = &nest->maps[axis];
        struct schedule larger_tile = thread;
        larger_tile.tile[axis] = (int)smaller(2 * thread.tile[axis], map->outputs);
        bool repeats_much = TILE_PER_OVERLAP * map_overlap(map) > map_advance(map, thread.tile[axis]);
        bool too_small =
            nest->problem->open && thread.lanes == 1 &&
            larger(thread.tile[AXIS_D], 1) * larger(thread.tile[AXIS_H], 1) * larger(thread.tile[AXIS_W], 1) <
                OPEN_TILE_OUTPUTS;
        if ((repeats_much || too_small) && is_affordable(nest, &larger_tile, registers))
            thread = larger_tile;
    }
    return thread;
}

static struct schedule row_schedule(const struct search *search, int64_t strip)
{
    const struct nest *nest = search->nest;
    strip = clamped(strip, 1, smaller(nest->maps[AXIS_W].outputs, MAX_COLUMNS * WIDEST_ACCESS));
    struct schedule thread = general_schedule(search->width);
    thread.mode = LANES_ROW;
    thread.strip = (int)strip;

    /* Along W first, ties fall in scan order by themselves. Otherwise fewer vectors are shuffled the other
     * way. */
    thread.lanes_first = nest->reduction == REDUCE_ARGMAX;
    return thread;
}

/* The shortest strip after which sources and outputs are as well aligned as their rows are. */
static int64_t aligned_strip(const struct search *search)
{
    const struct axis_map *map = &search->nest->maps[AXIS_W];
    int64_t inner = search->nest->inner;
    int64_t strip = map->period;
    while (strip * inner % width_at(search, map->outputs * inner) ||
           map_advance(map, strip) * inner % width_at(search, stored_sources(map) * inner))
        strip *= 2;
    return strip;
}

/* Rows cut evenly into strips of a few vectors. With much work for each element, a whole row is better if it
 * fits, since all threads then run the same code. */
static int64_t even_strip(const struct search *search)
{
    const struct axis_map *map = &search->nest->maps[AXIS_W];
    struct schedule whole = row_schedule(search, map->outputs);
    if (overlap(search->nest) >= DENSE_OVERLAP && is_affordable(search->nest, &whole, RESULT_REGISTERS))
        return round_up(map->outputs, map->period);
    int64_t elements = ROW_ELEMENTS * map->period / larger(map->period, map->advance / 2);
    int64_t strips = divide_up(map->outputs, larger(elements / search->nest->inner, 1));
    return round_up(divide_up(map->outputs, strips), map->period);
}

static bool rows_suit_lanes(const struct nest *nest)
{
    const struct axis_map *map = &nest->maps[AXIS_W];
    return !map->axis.open && !side_is_open(nest, SIDE_INNER) && !nest->inner_has_gaps &&
           nest->inner < WARP_SIZE && map->most_taps <= 2 * UNROLLED_TAPS &&
           smaller(map->period, map->outputs) <= 2 * ROW_ELEMENTS;
}

/* Whether the longer of the two rows takes the widest accesses, and the other at least half as wide. */
static bool rows_are_aligned(const struct search *search)
{
    const struct axis_map *map = &search->nest->maps[AXIS_W];
    int64_t inner = search->nest->inner;
    int64_t shorter = smaller(stored_sources(map), map->outputs);
    return width_at(search, larger(stored_sources(map), map->outputs) * inner) == search->width &&
           (shorter == 1 || 2 * width_at(search, shorter * inner) >= search->width) &&
           larger(aligned_strip(search), map_advance(map, aligned_strip(search))) * inner <=
               STRIP_VECTORS * search->width;
}

/* The strips at the ends of a row have code of their own, and a warp runs each kind in turn while its other
 * threads wait. That wastes most in small planes with much work for each element. */
static bool is_mostly_border(const struct search *search)
{
    const struct nest *nest = search->nest;
    return overlap(nest) >= BORDER_OVERLAP &&
           nest->maps[AXIS_W].outputs * nest->inner <= STRIP_VECTORS * search->width &&
           (overlap(nest) >= DENSE_OVERLAP ||
            nest->maps[AXIS_D].outputs * nest->maps[AXIS_H].outputs <= 2 * WARP_SIZE);
}

/* Methods */

/* Where windows overlap much, a block takes a patch of pixels and one cache line of each, so that L1 serves
 * what is read again. */
static int patch_width(const struct search *search, const struct schedule *thread)
{
    const struct nest *nest = search->nest;
    if (thread->mode != LANES_CHANNELS || side_is_open(nest, SIDE_INNER) || overlap(nest) < MUCH_OVERLAP)
        return 0;
    int line = LINE_BYTES / dtype_size(nest->problem->dtype) / thread->lanes;
    for (int across = line; 2 * across >= line; across--)
        if (nest->inner / thread->lanes % across == 0 && across % 2 == 0)
            return across;
    return 0;
}

static void offer_direct(struct search *search, struct schedule thread)
{
    for (int registers = search->registers; registers >= FEWEST_REGISTERS; registers /= 2) {
        struct gpu_schedule schedule = {.thread = with_tile(search->nest, thread, registers)};
        schedule.across = patch_width(search, &schedule.thread);
        schedule.threads = schedule.across ? MANY_THREADS : USUAL_THREADS;
        offer(search, schedule);
        schedule.threads = schedule.across ? USUAL_THREADS : MANY_THREADS;
        schedule.across = 0;
        offer(search, schedule);
    }
}

static void offer_team(struct search *search, struct schedule thread)
{
    const struct nest *nest = search->nest;
    int64_t loads = nest_taps(nest) / (thread.mode == LANES_TAPS ? thread.lanes : 1);
    int64_t strips = thread.mode == LANES_TAPS ? 1 : nest->inner / thread.lanes;
    int64_t line = LINE_BYTES / dtype_size(nest->problem->dtype) / thread.lanes;

    /* With few channels, half a line of them gives twice the blocks. */
    int across = (int)smaller(smaller(strips < MANY_LINES * line ? line / 2 : line, WARP_SIZE),
                              power_of_two_above(strips));
    /* So does a sector, the least that is read at all, where the blocks are full and still too few. */
    struct gpu_schedule full = {GPU_TEAM, MOST_TEAM_THREADS, across, MOST_TEAM_THREADS / across,
                                .thread = thread};
    if (loads / LOADS_PER_MEMBER >= 2 * full.team && leaves_gpu_idle(nest, &full))
        across = (int)smaller(across, line * SECTOR_BYTES / LINE_BYTES);
    if (nest_windows_vary(nest))
        offer(search, (struct gpu_schedule){GPU_TEAM, MOST_TEAM_THREADS, across, .thread = thread});
    int64_t team = power_of_two_below(clamped(loads / LOADS_PER_MEMBER, 2, MOST_TEAM_THREADS / across));
    /* Two warps would need shared memory and a barrier, for little gain over one. */
    if (team * across == 2 * WARP_SIZE)
        team /= 2;
    const int64_t teams[] = {team, team / 2, team / 4, 2 * team};
    for (size_t i = 0; i < sizeof teams / sizeof *teams; i++) {
        int group = (int)teams[i] * across;
        if (group == 0)
            continue;
        offer(search, (struct gpu_schedule){.method = GPU_TEAM,
                                            .threads = group > WARP_SIZE ? group : USUAL_THREADS,
                                            .across = across,
                                            .team = (int)teams[i],
                                            .thread = thread});
    }
}

static void offer_teams(struct search *search)
{
    const struct nest *nest = search->nest;
    const struct axis_map *row = &nest->maps[AXIS_W];
    struct schedule along_taps = general_schedule(
        width_at(search, common_divisor(common_divisor(row->most_taps, row->advance), row->sources)));
    along_taps.mode = LANES_TAPS;
    along_taps.strip = 1;
    offer_team(search, along_taps);
    offer_team(search, general_schedule(channel_lanes(search)));
}

static void offer_boxes(struct search *search, enum gpu_method method, struct schedule thread)
{
    static const int goals[] = {USUAL_BOX_BYTES, USUAL_BOX_BYTES / 2, 3 * USUAL_BOX_BYTES};
    for (size_t i = 0; i < sizeof goals / sizeof *goals; i++) {
        struct gpu_schedule schedule = {.method = method, .thread = thread};
        fit_box(search->nest, &schedule, goals[i]);
        offer(search, schedule);
    }
}

/* Each of the two stages reduces along its own axes, so it takes the tile of only those. */
static struct schedule separable(const struct nest *nest, struct schedule thread)
{
    for (int axis = 0; axis < tiled_axes(&thread); axis++) {
        const struct axis_map *map = &nest->maps[axis];
        int64_t tiles = divide_up(map->outputs, axis == AXIS_D ? 1 : SEPARABLE_TILE);
        if (map->period == 1 && map->most_taps <= 2 * UNROLLED_TAPS)
            thread.tile[axis] = (int)divide_up(map->outputs, tiles);
    }
    return thread;
}

/* The most outputs, up to `most`, whose windows have half their taps in common. */
static int swept_tile(const struct axis_map *map, int64_t most)
{
    if (map->axis.adaptive || map->axis.dilation > 1 || map->advance == 0 ||
        (map->transposed && axis_pad_varies(&map->axis)))
        return LOOPED;
    int64_t periods = smaller(most / map->period, map->most_taps / 2 / map->advance + 1);
    /* Taps between windows that are far apart take loops, and so more code. */
    return (int)(map->period * (map->advance > 1 ? smaller(periods, SEPARABLE_TILE) : periods));
}

static void offer_sweeps(struct search *search)
{
    const struct nest *nest = search->nest;
    struct schedule thread =
        general_schedule((int)smaller(channel_lanes(search), WIDEST_ACCESS / ir_scalar_size(nest->scalar)));
    int64_t bytes = larger(thread.lanes * ir_scalar_size(nest->scalar), REGISTER_BYTES) *
                    (nest_has_companions(nest) ? 2 : 1);
    for (int registers = RESULT_REGISTERS; registers >= FEWEST_REGISTERS; registers /= 2) {
        int64_t most = REGISTER_BYTES * registers / bytes;
        thread.tile[AXIS_H] = swept_tile(&nest->maps[AXIS_H], smaller(most, SWEPT_ROWS));
        int64_t room = MAX_TILE_OUTPUTS / larger(thread.tile[AXIS_H], 1);
        thread.tile[AXIS_W] = swept_tile(&nest->maps[AXIS_W], smaller(most, room));
        /* Neighbouring threads then read different banks. */
        if (nest->maps[AXIS_W].period == 1 && thread.tile[AXIS_W] > 2 && thread.tile[AXIS_W] % 2 == 0)
            thread.tile[AXIS_W]--;
        for (int goal = USUAL_BOX_BYTES; goal <= 3 * USUAL_BOX_BYTES; goal *= 3) {
            struct gpu_schedule schedule = {.method = GPU_SWEEP, .thread = thread};
            fit_sweep(nest, &schedule, goal);
            offer(search, schedule);
        }
    }
}

/* GPU_ROWS unrolls a window's taps along each axis, and has no room for companions. */
static bool outgrows_rows(const struct nest *nest)
{
    int64_t longest = larger(nest->maps[AXIS_H].most_taps, nest->maps[AXIS_W].most_taps);
    return overlap(nest) >= HEAVY_OVERLAP &&
           (longest > 2 * UNROLLED_TAPS ||
            (nest_needs_companions(nest) && overlap(nest) >= 2 * HEAVY_OVERLAP));
}

/* What threads can do on tensors in global memory. */
static void offer_in_place(struct search *search, struct schedule thread)
{
    const struct nest *nest = search->nest;
    if (nest_needs_forward(nest) && nest_windows_vary(nest)) {
        struct gpu_schedule schedule = {.method = GPU_WINDOWS, .thread = thread};
        fit_open_windows(nest, &schedule);
        offer(search, schedule);
        return;
    }
    if (nest_needs_forward(nest))
        offer_boxes(search, GPU_WINDOWS, with_tile(nest, thread, search->registers / 2));
    if (overlap(nest) >= HEAVY_OVERLAP && nest->maps[AXIS_W].most_taps < nest_taps(nest))
        offer_boxes(search, GPU_ROWS, separable(nest, thread));
    if (!nest_needs_forward(nest))
        offer_direct(search, thread);
}

static void offer_copies(struct search *search)
{
    const struct nest *nest = search->nest;
    if (nest->maps[AXIS_W].axis.open || side_is_open(nest, SIDE_INNER) || nest_windows_vary(nest))
        return;
    if (rows_suit_lanes(nest) && nest->maps[AXIS_W].advance <= UNROLLED_TAPS)
        offer_boxes(search, GPU_COPY,
                    with_tile(nest, row_schedule(search, even_strip(search)), RESULT_REGISTERS));
    if (nest->inner < WARP_SIZE)
        offer_boxes(search, GPU_COPY,
                    with_tile(nest, general_schedule(channel_lanes(search)), FEWEST_REGISTERS));
}

/* Boxes and teams are sized to fill the GPU. If a thread's tile is too large for that, a later choice leads.
 */
static void prefer_more_threads(struct search *search)
{
    struct gpu_schedule *schedules = search->choices->schedules;
    for (int i = 0; i < search->choices->count && schedules[0].method == GPU_DIRECT; i++) {
        struct gpu_schedule chosen = schedules[i];
        if (!leaves_gpu_idle(search->nest, &chosen)) {
            memmove(schedules + 1, schedules, i * sizeof *schedules);
            schedules[0] = chosen;
            return;
        }
    }
}

static void list_choices(const struct nest *real, int width, int registers, struct gpu_choices *choices)
{
    struct nest typical = nest_at_typical_sizes(real);
    const struct nest *nest = &typical;
    struct search search = {real, nest, width, registers, choices};
    choices->count = 0;
    bool wide_channels = channel_lanes(&search) == search.width || nest->inner >= WARP_SIZE;
    bool wide_rows = width > 1 && rows_suit_lanes(nest) && rows_are_aligned(&search);
    /* Long frames are so few that a thread for each would leave a block idle. */
    bool frames = nest->maps[AXIS_W].advance > UNROLLED_TAPS &&
                  (overlap(nest) < HEAVY_OVERLAP || nest->maps[AXIS_W].most_taps == nest_taps(nest));
    bool long_windows = nest_taps(nest) >= LONG_WINDOW && (overlap(nest) <= MUCH_OVERLAP || frames);
    bool wide_windows = width_at(&search, nest->maps[AXIS_W].most_taps) == search.width;

    if (nest_windows_vary(nest) ||
        (long_windows && (wide_channels || wide_windows || nest_taps(nest) > UNROLLED_WINDOW)))
        offer_teams(&search);
    if (outgrows_rows(nest))
        offer_sweeps(&search);
    if (wide_channels)
        offer_in_place(&search, general_schedule(channel_lanes(&search)));
    if (wide_rows && is_mostly_border(&search))
        offer_copies(&search);
    if (wide_rows)
        offer_in_place(&search, row_schedule(&search, aligned_strip(&search)));
    offer_copies(&search);
    if (long_windows)
        offer_teams(&search);
    offer_in_place(&search, general_schedule(channel_lanes(&search)));
    if (nest_needs_forward(nest) && !nest_windows_vary(nest))
        offer_boxes(&search, GPU_WINDOWS, general_schedule(channel_lanes(&search)));
    prefer_more_threads(&search);
    choices->schedules[choices->count++] =
        (struct gpu_schedule){.threads = USUAL_THREADS, .thread = general_schedule(1)};
}

void gpu_plan_choices(const struct nest *nest, struct gpu_choices *choices)
{
    list_choices(nest, WIDEST_ACCESS / dtype_size(nest->problem->dtype), RESULT_REGISTERS, choices);
}

void gpu_plan_huge(const struct nest *nest, struct gpu_choices *choices)
{
    list_choices(nest, 1, FEWEST_REGISTERS, choices);
}

/* The windows of a box begin anywhere, so there are no tiles, and lanes are the channels that the box has. */
struct gpu_schedule gpu_plan_forward(const struct nest *forward, const struct schedule *backward,
                                     const int64_t windows[SIDE_COUNT], int threads)
{
    struct schedule thread = general_schedule(backward->mode == LANES_CHANNELS ? backward->lanes : 1);
    if (nest_windows_vary(forward)) {
        int64_t across = smaller(power_of_two_above(divide_up(windows[SIDE_INNER], thread.lanes)), WARP_SIZE);
        struct gpu_schedule team = {GPU_TEAM, threads, (int)across, .thread = thread};
        if (!gpu_schedule_fault(forward, &team))
            return team;
    }
    int64_t teams = power_of_two_above(threads_in_box(forward, &thread, windows));
    if (nest_taps(forward) > UNROLLED_WINDOW && teams <= WARP_SIZE) {
        struct gpu_schedule team = {GPU_TEAM, threads, (int)teams, threads / (int)teams, .thread = thread};
        if (!gpu_schedule_fault(forward, &team))
            return team;
    }
    unroll_taps(forward, &thread);
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        if (forward->maps[axis].period > 1)
            thread.tile[axis] = LOOPED;
    return (struct gpu_schedule){.threads = threads, .thread = thread};
}

const char *gpu_plan_reason(const struct gpu_schedule *schedule)
{
    static const char *const reasons[GPU_METHOD_COUNT] = {
        [GPU_TEAM] =
            "Windows are long, so threads share each one's taps and combine their results by shuffles.",
        [GPU_COPY] =
            "Rows are not aligned, so a block moves runs of them through shared memory in aligned vectors.",
        [GPU_ROWS] = "Windows overlap heavily, so a block reduces along W first, into shared memory.",
        [GPU_SWEEP] = "Long windows overlap, so a thread reduces what several share once, axis by axis.",
        [GPU_WINDOWS] =
            "A block runs the forward pass into shared memory, and then gathers each gradient from it.",
    };
    if (schedule->method != GPU_DIRECT)
        return reasons[schedule->method];
    if (schedule->thread.mode == LANES_ROW)
        return "Rows are aligned, so each thread takes a few vectors of a few of them.";
    return schedule->thread.lanes > 1
               ? "Each thread takes a vector of channels over a small tile."
               : "No axis gives aligned vectors, so threads read single elements side by side.";
}
