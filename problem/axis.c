#include "problem/axis.h"
#include "problem/min_max.h"

#include <inttypes.h>

static int64_t floor_divide(int64_t a, int64_t positive)
{
    return a / positive - (a % positive < 0);
}

static int64_t ceil_divide(int64_t a, int64_t positive)
{
    return -floor_divide(-a, positive);
}

static int64_t last_start(const struct axis *axis)
{
    return (axis->out - 1) * axis->stride - axis->before;
}

int64_t axis_reach(const struct axis *axis)
{
    return axis->adaptive ? 0 : MAX(0, last_start(axis) + axis_extent(axis) - axis->size);
}

bool axis_ends_in_padding(const struct axis *axis)
{
    return last_start(axis) >= axis->size;
}

/* A pad shows the elements next to it: one for an edge, and for a mirror as many as it is wide, beyond the
 * one that `reflect` leaves out. The window that goes furthest into the pad must hold them too. */
bool axis_border_only_repeats(const struct axis *axis, enum poolc_border border)
{
    if (!axis->before && !axis->after)
        return true;
    if (border == POOLC_BORDER_WRAP || axis->dilation > 1)
        return false;
    if (border == POOLC_BORDER_EDGE)
        return MAX(axis->before, axis->after) < axis->kernel;
    int64_t reach =
        axis->open ? axis->after + (axis->rule == RULE_CEIL ? axis->stride - 1 : 0) : axis_reach(axis);
    int64_t room = axis->kernel - (border == POOLC_BORDER_REFLECT);
    return 2 * axis->before <= room && (!axis->after || reach + axis->after <= room);
}

/* The sum of floor((slope*i + offset) / divisor) for i below `count`, modulo 2^64. It counts the lattice
 * points under a line, and swapping the axes shrinks the numbers as in Euclid's algorithm. */
static uint64_t floor_sum(uint64_t count, uint64_t slope, uint64_t offset, uint64_t divisor)
{
    uint64_t whole = count * (count - 1) / 2 * (slope / divisor) + count * (offset / divisor);
    uint64_t rest = slope % divisor;
    uint64_t top = rest * count + offset % divisor;
    return top < divisor ? whole : whole + floor_sum(top / divisor, divisor, top % divisor, rest);
}

/* A window that starts in the padding first lands at its start modulo the dilation. That is past the axis
 * exactly if adding dilation - size to the start raises the quotient, so two sums count such windows. */
static bool some_window_steps_over(const struct axis *axis)
{
    if (axis->dilation <= axis->size)
        return false;
    int64_t windows = MIN(axis->out, ceil_divide(axis->before, axis->stride));
    int64_t landing = axis->dilation - axis->before % axis->dilation;
    return floor_sum(windows, axis->stride, landing + axis->dilation - axis->size, axis->dilation) !=
           floor_sum(windows, axis->stride, landing, axis->dilation);
}

static bool has_empty_window(const struct axis *axis)
{
    return axis_extent(axis) <= axis->before || axis_ends_in_padding(axis) || some_window_steps_over(axis);
}

static void split_pad(struct axis *axis, int64_t total, enum poolc_pad_mode mode)
{
    axis->before = mode == POOLC_PAD_SAME_UPPER ? total / 2 : total - total / 2;
    axis->after = total - axis->before;
}

static void pad_to_same(struct axis *axis, enum poolc_pad_mode mode)
{
    axis->out = ceil_divide(axis->size, axis->stride);
    split_pad(axis, axis_reach(axis), mode);
}

static void count_windows(struct axis *axis, bool ceil_mode)
{
    int64_t room = axis->size + axis->before + axis->after - axis_extent(axis);
    axis->out = 1 + (ceil_mode ? ceil_divide(room, axis->stride) : floor_divide(room, axis->stride));
    if (ceil_mode && axis_ends_in_padding(axis))
        axis->out--;
}

static struct axis adaptive_axis(int64_t size, int64_t out, bool open)
{
    bool uneven = open ? out > 1 : size % out != 0;
    int64_t kernel = uneven ? 1 : size / out;
    struct axis axis = {
        .size = size, .out = out, .kernel = kernel, .stride = kernel, .dilation = 1, .adaptive = uneven};
    if (open)
        axis.rule = uneven ? RULE_ADAPTIVE : RULE_GLOBAL;
    return axis;
}

static void drop_what_cannot_matter(struct axis *axis)
{
    axis->after = MIN(axis->after, axis_reach(axis));
    if (axis->out == 1)
        axis->stride = MIN(INT32_MAX, MAX(axis->size + axis->before, axis_extent(axis)));
}

/* The pads of a same mode are at their largest where the last window begins on the last element. */
static void leave_open(struct axis *axis, const struct poolc_spec *spec)
{
    axis->rule = spec->ceil_mode ? RULE_CEIL : RULE_FLOOR;
    if (spec->pad_mode != POOLC_PAD_SAME_UPPER && spec->pad_mode != POOLC_PAD_SAME_LOWER)
        return;
    axis->rule = spec->pad_mode == POOLC_PAD_SAME_UPPER ? RULE_SAME_UPPER : RULE_SAME_LOWER;
    split_pad(axis, axis_extent(axis) - 1, spec->pad_mode);
}

enum poolc_status axis_from_spec(const struct poolc_spec *spec, int i, struct axis *axis,
                                 struct poolc_error *error)
{
    bool open = spec->size[i] == POOLC_OPEN;
    int64_t size = open ? INT32_MAX : spec->size[i];
    if (spec->global || spec->adaptive[i]) {
        *axis = adaptive_axis(size, spec->global ? 1 : spec->adaptive[i], open);
        return POOLC_OK;
    }

    *axis = (struct axis){.size = size,
                          .kernel = spec->kernel[i],
                          .stride = spec->stride[i] ? spec->stride[i] : spec->kernel[i],
                          .dilation = spec->dilation[i] ? spec->dilation[i] : 1,
                          .before = spec->pad_before[i],
                          .after = spec->pad_after[i]};
    if (spec->pad_mode == POOLC_PAD_SAME_UPPER || spec->pad_mode == POOLC_PAD_SAME_LOWER)
        pad_to_same(axis, spec->pad_mode);
    else
        count_windows(axis, spec->ceil_mode);

    char name = "DHW"[AXIS_COUNT - spec->rank + i];
    if (axis->out < 1)
        return error_refuse(error, "kernel",
                            "spans %" PRId64 " along %c, where the padded input has %" PRId64
                            ", so there is no output",
                            axis_extent(axis), name, axis->size + axis->before + axis->after);
    if (open)
        leave_open(axis, spec);
    if (!spec->border && (open ? axis_extent(axis) <= axis->before : has_empty_window(axis)))
        return error_refuse(
            error, "pad", "[%" PRId64 ", %" PRId64 "] leaves a window along %c with no tap inside the input",
            axis->before, axis->after, name);
    if (axis->kernel == 1)
        axis->dilation = 1;
    if (!open)
        drop_what_cannot_matter(axis);
    return POOLC_OK;
}
