#include "gen/gpu/schedule.h"

#include "gen/plan/integer.h"

/* A vector is a few registers of one thread, so any shuffle is free and lanes can be left out. It is wide
 * enough for the sums of 16 bytes of any type, and for their indices. */
struct target gpu_target(int index_bits)
{
    return (struct target){.name = "cuda",
                           .architecture = ARCH_CUDA,
                           .vector_bytes = 8 * WIDEST_ACCESS,
                           .vector_registers = 16,
                           .index_bits = index_bits,
                           .masked_memory = true,
                           .cheap_permutes = true,

                           .max_keeps_nan = true,
                           .f16_conversion = true};
}

bool has_elastic_teams(const struct gpu_schedule *schedule)
{
    return schedule->method == GPU_TEAM && schedule->team == 0;
}

bool counts_windows(const struct nest *nest, int side)
{
    return side < AXIS_COUNT && nest_needs_forward(nest) && axis_window_varies(&nest->maps[side].axis);
}

static int64_t side_length(const struct nest *nest, int side)
{
    if (side < AXIS_COUNT)
        return nest->maps[side].outputs;
    return side == SIDE_INNER ? nest->inner : nest->outer;
}

int64_t thread_grain(const struct nest *nest, const struct schedule *thread, int side)
{
    if (side == SIDE_OUTER)
        return 1;
    if (side < tiled_axes(thread))
        return tile_length(nest, thread, side);
    bool along_lanes = side == (thread->mode == LANES_CHANNELS ? SIDE_INNER : AXIS_W);
    return along_lanes ? smaller(thread->strip, side_length(nest, side)) : nest->inner;
}

struct units gpu_boxes(const struct nest *nest, const struct gpu_schedule *schedule)
{
    struct units boxes = {0};
    for (int side = 0; side < SIDE_COUNT; side++) {
        int64_t length = boxes.length[side] = schedule->method == GPU_WINDOWS && counts_windows(nest, side)
                                                  ? nest->maps[side].sources
                                                  : side_length(nest, side);
        boxes.size[side] = schedule->box[side] ? smaller(schedule->box[side], length) : length;
    }
    return boxes;
}

int64_t threads_in_box(const struct nest *nest, const struct schedule *thread, const int64_t size[SIDE_COUNT])
{
    int64_t threads = 1;
    for (int side = 0; side < SIDE_COUNT; side++)
        threads = saturating_product(threads, divide_up(size[side], thread_grain(nest, thread, side)));
    return threads;
}

bool warps_work_alone(const struct gpu_schedule *schedule)
{
    return schedule->method == GPU_DIRECT ||
           (schedule->method == GPU_TEAM && schedule->team && schedule->team * schedule->across <= WARP_SIZE);
}

int64_t most_blocks(const struct nest *nest, const struct gpu_schedule *schedule)
{
    struct units boxes = gpu_boxes(nest, schedule);
    if (schedule->method == GPU_DIRECT || schedule->method == GPU_TEAM) {
        int threads = warps_work_alone(schedule) ? WARP_SIZE : schedule->threads;
        int team = schedule->method == GPU_TEAM ? schedule->team : 1;
        if (has_elastic_teams(schedule))
            team = threads / schedule->across;
        return divide_up(threads_in_box(nest, &schedule->thread, boxes.size), threads / team);
    }
    int64_t blocks = 1;
    for (int side = 0; side < SIDE_COUNT; side++)
        blocks *= units_along(&boxes, side);
    return blocks;
}

void box_sources(const struct nest *nest, const struct units *boxes, int64_t lengths[SIDE_COUNT])
{
    for (int side = 0; side < SIDE_COUNT; side++)
        if (counts_windows(nest, side)) /* the first outputs may also lie in the window before */
            lengths[side] = boxes->size[side] + (units_along(boxes, side) > 1);
        else
            lengths[side] = side < AXIS_COUNT ? unit_sources(nest, boxes, side) : boxes->size[side];
}

bool holds_outputs(const struct nest *nest, const struct tensor *tensor)
{
    return tensor->pooled == (nest->problem->pass == POOLC_FORWARD);
}

int64_t box_extent(const struct nest *nest, const struct units *boxes, bool of_outputs)
{
    int64_t sources[SIDE_COUNT];
    box_sources(nest, boxes, sources);
    int64_t last = 0;
    for (int i = 0; i < SIDE_COUNT; i++) {
        int side = sides_outside_in[i];
        int64_t length = of_outputs || side >= AXIS_COUNT ? boxes->length[side] : nest->maps[side].sources;
        last = last * length + (of_outputs ? boxes->size[side] : sources[side]) - 1;
    }
    return last + 1;
}

static int64_t copied_bytes(const struct nest *nest, const struct units *boxes)
{
    struct signature signature = problem_signature(nest->problem);
    int64_t bytes = 0;
    for (int i = 0; i < signature.inputs + signature.outputs; i++) {
        const struct tensor *tensor = &signature.tensors[i];
        bytes += box_extent(nest, boxes, holds_outputs(nest, tensor)) * dtype_size(tensor->dtype);
        bytes += 2 * WIDEST_ACCESS;
    }
    return bytes;
}

int64_t gpu_shared_bytes(const struct nest *nest, const struct gpu_schedule *schedule)
{
    struct units boxes = gpu_boxes(nest, schedule);
    int scalar = ir_scalar_size(nest->scalar);
    if (schedule->method == GPU_DIRECT)
        return 0;
    if (schedule->method == GPU_TEAM)
        return 2 * scalar * schedule->thread.lanes * schedule->across * (schedule->threads / WARP_SIZE);
    if (schedule->method == GPU_COPY)
        return copied_bytes(nest, &boxes);

    int64_t lengths[SIDE_COUNT];
    box_sources(nest, &boxes, lengths);
    if (schedule->method == GPU_ROWS)
        lengths[AXIS_W] = boxes.size[AXIS_W];
    int64_t bytes = scalar;
    if (schedule->method == GPU_SWEEP) {
        lengths[AXIS_D] = boxes.size[AXIS_D];
        lengths[AXIS_H] = boxes.size[AXIS_H];
        bytes *= nest_has_companions(nest) ? 2 : 1;
    }
    for (int side = 0; side < SIDE_COUNT; side++)
        bytes = saturating_product(bytes, lengths[side]);
    return bytes;
}

static bool is_power_of_two(int number)
{
    return number > 0 && number == power_of_two_below(number);
}

static bool takes_one_vector(const struct nest *nest, const struct schedule *thread)
{
    return thread->mode == LANES_CHANNELS && thread->strip == thread->lanes &&
           nest->inner % thread->lanes == 0;
}

static const char *team_fault(const struct nest *nest, const struct gpu_schedule *schedule)
{
    const struct schedule *thread = &schedule->thread;
    int64_t group = (int64_t)schedule->team * schedule->across;
    if (nest->maps[AXIS_W].transposed)
        return "only a forward pass has teams";
    if (has_elastic_teams(schedule) && (!nest_windows_vary(nest) || !is_power_of_two(schedule->threads)))
        return "only windows of open length leave the members to the launch, in a block of 2^n threads";
    if (!is_power_of_two((int)larger(schedule->team, 1)) || schedule->team < 0 ||
        !is_power_of_two(schedule->across) || schedule->across > WARP_SIZE)
        return "a team and its spacing are powers of two, the spacing within a warp";
    if (group > WARP_SIZE && group != schedule->threads)
        return "teams beyond a warp must fill the block";
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        if (thread->tile[axis] != LOOPED)
            return "a team has no tile";
    if (thread->mode == LANES_TAPS)
        return thread->strip > 1 || has_elastic_teams(schedule) || has_lone_windows(nest, thread) ||
                       nest->maps[AXIS_W].most_taps % thread->lanes
                   ? "a team takes one window, in whole vectors"
                   : NULL;
    return takes_one_vector(nest, thread) ? NULL : "a team takes one whole vector of channels";
}

/* Whether a box's outputs are one run of memory. */
static bool is_contiguous(const struct units *boxes)
{
    bool begun = false;
    for (int i = 0; i < SIDE_COUNT; i++) {
        int side = sides_outside_in[i];
        if (begun && units_along(boxes, side) > 1)
            return false;
        begun = begun || boxes->size[side] > 1;
    }
    return true;
}

/* The second stage of GPU_ROWS runs the same code for all strips, and so one divisor for each lane. */
static bool divisors_vary_along_row(const struct nest *nest)
{
    const struct problem *problem = nest->problem;
    const struct axis *axis = &nest->maps[AXIS_W].axis;
    if (!nest_divides(nest) || problem->pass != POOLC_FORWARD || problem->divisor)
        return false;
    int64_t end = (axis->out - 1) * axis->stride + axis_extent(axis) - axis->before;
    return problem->include_pad ? end > axis->size + axis->after
                                : axis->adaptive || axis->before || end > axis->size;
}

static const char *sweep_fault(const struct nest *nest, const struct schedule *thread)
{
    if (nest_has_terms(nest))
        return "this reduction cannot be split by axis";
    if (!takes_one_vector(nest, thread) || thread->tile[AXIS_D] > 1)
        return "a sweep takes one whole vector of channels, and has no tile along D";
    for (int axis = AXIS_H; axis < AXIS_COUNT; axis++) {
        const struct axis_map *map = &nest->maps[axis];
        int length = tile_length(nest, thread, axis);
        struct taps first = map_taps(map, 0), last = map_taps(map, length - 1);
        if (length > 1 && (map->step > 1 || map->axis.dilation > 1 || last.count == 0 ||
                           last.first >= first.first + first.count))
            return "the windows of a tile have no run of taps in common";
    }
    return NULL;
}

static const char *box_fault(const struct nest *nest, const struct gpu_schedule *schedule)
{
    struct units boxes = gpu_boxes(nest, schedule);
    for (int side = 0; side < SIDE_COUNT; side++) {
        if (side_is_open(nest, side) && !counts_windows(nest, side) &&
            (!schedule->box[side] || schedule->box[side] > LONGEST_BOX))
            return "a box needs a length along each open side";
        if (units_along(&boxes, side) > 1 && boxes.size[side] % thread_grain(nest, &schedule->thread, side))
            return "a box is no multiple of a thread's tile";
    }
    if (nest_windows_vary(nest) && (schedule->method != GPU_WINDOWS || !is_power_of_two(schedule->threads)))
        return "windows of open length fit no box but that of their own results, in a block of 2^n threads";
    if (nest_windows_vary(nest) && schedule->thread.mode != LANES_CHANNELS)
        return "windows of open length are not read along a row";
    if ((schedule->method == GPU_WINDOWS) != nest_needs_forward(nest))
        return "shared windows are for a backward pass that must find them, and for no other";
    if (schedule->method == GPU_COPY && (nest->inner_has_gaps || !is_contiguous(&boxes)))
        return "only one run of memory can be copied";
    if (schedule->method == GPU_COPY && nest->problem->border)
        return "a border is filled from outside the run that is copied";
    if (schedule->method == GPU_ROWS && (nest_has_terms(nest) || nest_needs_companions(nest)))
        return "this reduction cannot be split by axis";
    if (schedule->method == GPU_ROWS && schedule->thread.mode == LANES_ROW && divisors_vary_along_row(nest))
        return "strips at the borders have other divisors";
    return schedule->method == GPU_SWEEP ? sweep_fault(nest, &schedule->thread) : NULL;
}

static const char *method_fault(const struct nest *nest, const struct gpu_schedule *schedule)
{
    bool along_row = schedule->thread.mode != LANES_CHANNELS;
    if (along_row ? nest->maps[AXIS_W].axis.open
                  : side_is_open(nest, SIDE_INNER) && schedule->thread.strip > 1)
        return "no vector along an open side is aligned";
    if (schedule->method == GPU_TEAM)
        return team_fault(nest, schedule);
    if (schedule->thread.mode == LANES_TAPS)
        return "only a team reads along a window";
    if (schedule->method != GPU_DIRECT)
        return box_fault(nest, schedule);
    int64_t strips = divide_up(nest->inner, thread_grain(nest, &schedule->thread, SIDE_INNER));
    if (schedule->across && side_is_open(nest, SIDE_INNER))
        return "open channels are no multiple of `across`";
    return schedule->across && strips % schedule->across ? "the channels are no multiple of `across`" : NULL;
}

const char *gpu_schedule_fault(const struct nest *nest, const struct gpu_schedule *schedule)
{
    struct target target = gpu_target(64);
    if (schedule->threads < 1 || schedule->threads % WARP_SIZE || schedule->threads > MOST_BLOCK_THREADS)
        return "a block is 1 to 32 whole warps";
    if (schedule->thread.carry || schedule->thread.prefetch || schedule->thread.lanes > WIDEST_ACCESS)
        return "a thread neither carries nor prefetches, and has at most 16 lanes";
    const struct schedule *thread = &schedule->thread;
    if (thread->flat || thread->split || thread->scatter || thread->stream ||
        thread->unit_kib != general_schedule(1).unit_kib)
        return "`flat`, `split`, `scatter`, `stream` and `unit_kib` are only for a CPU";
    const char *fault = schedule_fault(nest, &target, thread);
    if (!fault)
        fault = method_fault(nest, schedule);
    if (!fault && gpu_shared_bytes(nest, schedule) > MOST_SHARED_BYTES)
        fault = "it takes too much shared memory";
    return fault;
}
