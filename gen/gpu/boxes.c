/* A box starts as the whole sample and is halved, one side at a time. */
#include "gen/gpu/boxes.h"

#include "gen/plan/integer.h"
#include "problem/cuda_image.h"

#include <math.h>

enum {
    LARGE_SAMPLE_BYTES = 1000 * 1000, /* a smaller one takes less time to move than to launch */
    LARGE_SAMPLE_TAPS = 4 << 20,      /* the same for the arithmetic of long windows */
    LARGE_BOX_BYTES = 24 * 1024,
    FEWEST_BLOCKS = 16,
    NO_SIDE = -1,
};

/* By how much a cut may multiply what all boxes read: freely, to save shared memory, and to fill the GPU. */
static const double slight_growth = 1.2, much_growth = 1.4, useless_growth = 1.9;

bool leaves_gpu_idle(const struct nest *nest, const struct gpu_schedule *schedule)
{
    struct traffic traffic = nest_traffic(nest);
    int64_t taps = saturating_product(traffic.written / dtype_size(nest->problem->dtype), nest_taps(nest));
    if (schedule->method == GPU_SWEEP) /* it shares so many that the bytes alone count */
        taps = 0;
    bool large = traffic.read >= LARGE_SAMPLE_BYTES - traffic.written || taps >= LARGE_SAMPLE_TAPS;
    return large && most_blocks(nest, schedule) < POOLC_CUDA_MULTIPROCESSORS;
}

/* Shared memory holds no longer side of outputs. A box of windows holds only those, and must not cut long
 * ones. */
static int64_t longest_box(const struct gpu_schedule *schedule, int64_t grain)
{
    return schedule->method == GPU_WINDOWS ? LONGEST_BOX / grain * grain : round_up(MOST_SHARED_BYTES, grain);
}

static struct gpu_schedule halved(const struct nest *nest, struct gpu_schedule schedule, int side)
{
    int64_t grain = thread_grain(nest, &schedule.thread, side);
    int64_t shorter = round_up(divide_up(gpu_boxes(nest, &schedule).size[side], 2), grain);
    schedule.box[side] = (int)smaller(shorter, longest_box(&schedule, grain));
    return schedule;
}

/* Neighbouring boxes both read the sources that their windows share. */
static double growth(const struct nest *nest, const struct gpu_schedule *schedule, int side)
{
    if (side >= AXIS_COUNT)
        return 1;
    struct gpu_schedule smaller_box = halved(nest, *schedule, side);
    struct units before = gpu_boxes(nest, schedule), after = gpu_boxes(nest, &smaller_box);
    return (double)unit_sources(nest, &after, side) / (double)after.size[side] /
           ((double)unit_sources(nest, &before, side) / (double)before.size[side]);
}

/* A copy must stay one run of memory, and other boxes repeat least if they are square. Where that is still
 * much, shorter runs are the lesser evil: fewer channels repeat nothing, and the shorter rows of GPU_ROWS
 * repeat loads but no arithmetic. */
static int side_to_cut(const struct nest *nest, const struct gpu_schedule *schedule)
{
    struct units boxes = gpu_boxes(nest, schedule);
    int chosen = NO_SIDE;
    for (int i = 0; i < SIDE_COUNT - 1; i++) {
        int side = sides_outside_in[i];
        if (boxes.size[side] <= thread_grain(nest, &schedule->thread, side))
            continue;
        if (side == SIDE_OUTER || schedule->method == GPU_COPY)
            return side;
        if (chosen == NO_SIDE || boxes.size[side] > boxes.size[chosen])
            chosen = side;
    }
    double repeats = chosen == NO_SIDE ? INFINITY : growth(nest, schedule, chosen);
    int64_t pixel = boxes.size[SIDE_INNER] * dtype_size(nest->problem->dtype), width = boxes.size[AXIS_W];
    if (repeats > slight_growth && schedule->box[SIDE_INNER] && pixel >= 2 * SECTOR_BYTES)
        return SIDE_INNER;
    bool can_shorten = schedule->method == GPU_ROWS &&
                       width > thread_grain(nest, &schedule->thread, AXIS_W) &&
                       (pixel >= SECTOR_BYTES || width * pixel >= 2 * LINE_BYTES);
    return repeats > much_growth && can_shorten ? AXIS_W : chosen;
}

static int64_t busy_threads(const struct nest *nest, const struct gpu_schedule *schedule)
{
    struct schedule thread = schedule->thread;
    if (schedule->method == GPU_ROWS) /* the second stage has no tile along W */
        thread.tile[AXIS_W] = 1;
    return threads_in_box(nest, &thread, gpu_boxes(nest, schedule).size);
}

/* Parts of a plane repeat their borders, and a small box leaves threads idle, so either may take more than
 * the goal. */
static bool should_cut(const struct nest *nest, const struct gpu_schedule *schedule, int side, int64_t goal)
{
    double repeats = growth(nest, schedule, side);
    bool redoes_all = schedule->method == GPU_WINDOWS && repeats > useless_growth;
    /* Two blocks that each find a whole window still halve the gathering, which moves twice as much. */
    bool worth_redoing = most_blocks(nest, schedule) < FEWEST_BLOCKS && !schedule->box[side];
    if ((!redoes_all || worth_redoing) && goal <= USUAL_BOX_BYTES && leaves_gpu_idle(nest, schedule))
        return true;
    if (busy_threads(nest, schedule) <= 2 * WARP_SIZE ||
        (side < AXIS_COUNT && map_overlap(&nest->maps[side])))
        goal = larger(goal, LARGE_BOX_BYTES);
    return gpu_shared_bytes(nest, schedule) > (repeats > much_growth ? MOST_SHARED_BYTES : goal);
}

/* A box cannot hold the whole of an open side, so it holds a typical length. */
static void bound_open_sides(const struct nest *nest, struct gpu_schedule *schedule)
{
    for (int side = 0; side < SIDE_COUNT; side++) {
        int64_t grain = thread_grain(nest, &schedule->thread, side);
        if (side_is_open(nest, side) && !schedule->box[side])
            schedule->box[side] = (int)smaller(round_up(gpu_boxes(nest, schedule).size[side], grain),
                                               longest_box(schedule, grain));
    }
}

static int threads_for(int64_t tiles)
{
    return (int)larger(round_up(divide_up(tiles, divide_up(tiles, MANY_THREADS)), WARP_SIZE), 2 * WARP_SIZE);
}

void fit_box(const struct nest *nest, struct gpu_schedule *schedule, int64_t goal)
{
    if (schedule->method != GPU_COPY && schedule->thread.mode == LANES_CHANNELS)
        schedule->box[SIDE_INNER] = LINE_BYTES / 2 / dtype_size(nest->problem->dtype);
    for (int side; (side = side_to_cut(nest, schedule)) != NO_SIDE && should_cut(nest, schedule, side, goal);)
        *schedule = halved(nest, *schedule, side);

    bound_open_sides(nest, schedule);

    schedule->threads = threads_for(busy_threads(nest, schedule));
    if (schedule->method == GPU_WINDOWS) /* it may form teams */
        schedule->threads = (int)power_of_two_above(schedule->threads);
}

/* The tiles of a sweep's second stage, which has the fewer. */
static int64_t tiles_along_rows(const struct nest *nest, struct gpu_schedule schedule)
{
    schedule.thread.tile[AXIS_H] = 1;
    return busy_threads(nest, &schedule);
}

static bool wants_smaller_sweep(const struct nest *nest, const struct gpu_schedule *schedule, int64_t goal)
{
    if (goal <= USUAL_BOX_BYTES && leaves_gpu_idle(nest, schedule))
        return true;
    bool dear = growth(nest, schedule, AXIS_W) > slight_growth ||
                tiles_along_rows(nest, *schedule) <= MANY_THREADS / 2;
    return gpu_shared_bytes(nest, schedule) > (dear ? MOST_SHARED_BYTES : larger(goal, LARGE_BOX_BYTES));
}

/* Shorter rows repeat the first stage's work, and a shorter tile along H shares less of it. */
void fit_sweep(const struct nest *nest, struct gpu_schedule *schedule, int64_t goal)
{
    int *tile = schedule->thread.tile;
    int64_t period = nest->maps[AXIS_H].period;
    schedule->box[SIDE_OUTER] = schedule->box[AXIS_D] = 1;
    schedule->box[AXIS_H] = tile_length(nest, &schedule->thread, AXIS_H);
    schedule->box[SIDE_INNER] =
        (int)larger(SECTOR_BYTES / ir_scalar_size(nest->scalar), schedule->thread.lanes);
    while (wants_smaller_sweep(nest, schedule, goal)) {
        bool can_shorten =
            gpu_boxes(nest, schedule).size[AXIS_W] > thread_grain(nest, &schedule->thread, AXIS_W);
        bool can_lower = tile[AXIS_H] >= 2 * period;
        if (can_lower && (!can_shorten || growth(nest, schedule, AXIS_W) > much_growth))
            schedule->box[AXIS_H] = tile[AXIS_H] = (int)(tile[AXIS_H] / 2 / period * period);
        else if (can_shorten)
            *schedule = halved(nest, *schedule, AXIS_W);
        else
            break;
    }
    bound_open_sides(nest, schedule);
    /* Blocks of another size would leave each thread too few registers for its tile. */
    schedule->threads = (int)power_of_two_above(threads_for(tiles_along_rows(nest, *schedule)));
}

/* Networks have many channels where their planes are small, so a block then takes several. Along the axes, a
 * cut repeats windows, and is made only to save shared memory. */
void fit_open_windows(const struct nest *nest, struct gpu_schedule *schedule)
{
    enum { PLANES_FOR_GPU = 128, MOST_PLANES = 16, OF_OPEN_PLANES = 8 };
    int64_t bytes = nest->inner >= PLANES_FOR_GPU ? LINE_BYTES / 2 : SECTOR_BYTES;
    schedule->threads = MANY_THREADS;
    schedule->box[SIDE_INNER] = (int)(bytes / dtype_size(nest->problem->dtype));
    schedule->box[SIDE_OUTER] =
        (int)power_of_two_below(clamped(nest->outer / PLANES_FOR_GPU, 1, MOST_PLANES));
    if (side_is_open(nest, SIDE_OUTER))
        schedule->box[SIDE_OUTER] = OF_OPEN_PLANES;
    while (gpu_shared_bytes(nest, schedule) > USUAL_BOX_BYTES) {
        struct units boxes = gpu_boxes(nest, schedule);
        int longest = SIDE_OUTER;
        for (int axis = 0; axis < AXIS_COUNT && boxes.size[SIDE_OUTER] == 1; axis++)
            longest = boxes.size[axis] > boxes.size[longest] ? axis : longest;
        if (boxes.size[longest] == 1)
            return;
        schedule->box[longest] = (int)divide_up(boxes.size[longest], 2);
    }
}
