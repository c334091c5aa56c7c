#include "gen/lower/position.h"

static struct ir_node *at_least_zero(struct ir *ir, struct ir_node *a)
{
    return ir_binary_int(ir, IR_MAX, a, 0);
}

static struct ir_node *quotient(struct ir *ir, struct ir_node *a, int64_t b)
{
    return ir_binary_int(ir, IR_DIV, a, b);
}

static struct ir_node *residue(struct ir *ir, struct ir_node *a, int64_t b)
{
    return ir_binary_int(ir, IR_REM, a, b);
}

/* The taps of a window that lie within `bounds`. */
static struct span window_span(struct ir *ir, const struct axis *axis, struct ir_node *window,
                               struct interval bounds)
{
    struct ir_node *start = ir_plus(ir, ir_times(ir, window, axis->stride), -axis->before);
    struct ir_node *lead = at_least_zero(ir, ir_sub(ir, ir_index(ir, bounds.first), start));
    struct ir_node *room = ir_sub(ir, ir_index(ir, bounds.end), start);
    struct ir_node *skipped = ir_divide_up(ir, lead, axis->dilation);
    struct ir_node *end = ir_binary_int(ir, IR_MIN, ir_divide_up(ir, room, axis->dilation), axis->kernel);
    return (struct span){ir_add(ir, start, ir_times(ir, skipped, axis->dilation)), ir_sub(ir, end, skipped)};
}

/* From the first source that may be a tap of `first` to the last that may be one of `last`. */
static struct range sources_between(struct ir *ir, const struct axis_map *map, struct ir_node *first,
                                    struct ir_node *last)
{
    const struct axis *axis = &map->axis;
    if (axis->adaptive)
        return (struct range){
            quotient(ir, ir_times(ir, first, map->advance), map->period),
            ir_divide_up(ir, ir_times(ir, ir_plus(ir, last, 1), map->advance), map->period)};
    int64_t reach = (axis->kernel - 1) * axis->dilation;
    if (!map->transposed) {
        struct ir_node *end = ir_plus(ir, ir_times(ir, last, axis->stride), reach + 1 - axis->before);
        return (struct range){
            at_least_zero(ir, ir_plus(ir, ir_times(ir, first, axis->stride), -axis->before)),
            ir_binary_int(ir, IR_MIN, end, axis->size)};
    }
    struct ir_node *earliest = ir_plus(ir, first, axis->before - reach);
    struct ir_node *latest = quotient(ir, ir_plus(ir, last, axis->before), axis->stride);
    return (struct range){ir_divide_up(ir, at_least_zero(ir, earliest), axis->stride),
                          ir_binary_int(ir, IR_MIN, ir_plus(ir, latest, 1), axis->out)};
}

struct span valid_span(struct ir *ir, const struct axis_map *map, struct ir_node *target)
{
    const struct axis *axis = &map->axis;
    if (!axis->adaptive && !map->transposed)
        return window_span(ir, axis, target, (struct interval){0, axis->size});
    struct range near = sources_between(ir, map, target, target);
    if (axis->dilation == 1)
        return (struct span){near.first, ir_sub(ir, near.end, near.first)};

    /* Of the windows that lie across a position, only every step-th has a tap on it, or none. */
    int64_t common = axis->dilation / map->step;
    struct ir_node *padded = ir_plus(ir, target, axis->before);
    struct ir_node *phase = ir_times(ir, residue(ir, quotient(ir, padded, common), map->step), map->inverse);
    struct ir_node *gap = ir_sub(ir, ir_plus(ir, phase, map->step), residue(ir, near.first, map->step));
    struct ir_node *first = ir_add(ir, near.first, residue(ir, gap, map->step));
    struct ir_node *count = ir_divide_up(ir, at_least_zero(ir, ir_sub(ir, near.end, first)), map->step);
    struct ir_node *on_grid = ir_binary_int(ir, IR_EQ, residue(ir, padded, common), 0);
    return (struct span){first, ir_select(ir, on_grid, count, ir_index(ir, 0))};
}

struct range sources_reached(struct ir *ir, const struct axis_map *map, struct range targets)
{
    struct range near = sources_between(ir, map, targets.first, ir_plus(ir, targets.end, -1));
    struct ir_node *first = ir_binary_int(ir, IR_MIN, near.first, map->sources - 1);
    return (struct range){first, ir_binary(ir, IR_MAX, near.end, ir_plus(ir, first, 1))};
}

/* The position along W of a lane of a row, not counting `at[AXIS_W]`. Spare lanes repeat the last. */
static int64_t lane_position(const struct pass *pass, const struct place *place, int lane)
{
    return (ir_lane_int(place->at[SIDE_INNER], 0) + smaller(lane, place->count - 1)) / pass->nest->inner;
}

static struct ir_node *counted_taps(const struct pass *pass, int axis_index, struct ir_node *window)
{
    const struct axis *axis = &pass->nest->maps[axis_index].axis;
    if (pass->nest->problem->include_pad && !axis->adaptive) {
        struct interval padded = {-axis->before, axis->size + axis->after};
        return window_span(pass->ir, axis, window, padded).count;
    }
    struct axis_map windows = axis_map_of(*axis, false);
    return valid_span(pass->ir, &windows, window).count;
}

struct ir_node *over_divisor(const struct pass *pass, const struct place *windows, double factor,
                             struct ir_type type)
{
    struct ir *ir = pass->ir;
    int64_t divisor = pass->nest->problem->divisor;
    if (divisor)
        return ir_float(ir, type, factor / (double)divisor);

    struct ir_node *one = ir_int(ir, ir_vector(type.scalar, 1), 1);
    struct ir_node *varying = one;
    for (int axis = 0; axis < (windows->along_row ? AXIS_W : AXIS_COUNT); axis++) {
        struct ir_node *count = counted_taps(pass, axis, windows->at[axis]);
        if (count->op == IR_CONSTANT)
            factor /= (double)count->low;
        else
            varying = ir_mul(ir, varying, ir_binary(ir, IR_DIV, one, ir_convert(ir, type.scalar, count)));
    }
    if (!windows->along_row)
        return ir_named("scale", ir_splat(ir, ir_binary_float(ir, IR_MUL, varying, factor), type.lanes));

    /* Strips that share code have the same divisors, so the shift along W does not matter. */
    double factors[IR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++) {
        struct ir_node *window =
            ir_index(ir, lane_position(pass, windows, lane * pass->schedule.lanes / type.lanes));
        factors[lane] = factor / (double)counted_taps(pass, AXIS_W, window)->low;
    }
    return ir_named("scale", ir_mul(ir, ir_splat(ir, varying, type.lanes), ir_floats(ir, type, factors)));
}

/* The code of the positions place * stride + before on each axis. */
static struct ir_node *code_at(const struct pass *pass, const struct place *place, bool of_windows)
{
    struct ir *ir = pass->ir;
    const struct nest *nest = pass->nest;
    struct ir_node *code = ir_index(ir, 0);
    for (int i = 0; i < AXIS_COUNT; i++) {
        const struct axis *axis = &nest->maps[i].axis;
        struct ir_node *position = place->at[i];
        if (nest->codes.relative) {
            position =
                of_windows ? ir_times(ir, position, axis->stride) : ir_plus(ir, position, axis->before);
            position = quotient(ir, position, axis->dilation);
        }
        code = ir_add(ir, code, ir_times(ir, position, nest->codes.weight[i]));
    }

    /* The constant part joins the lanes' own, so that a tile broadcasts once. */
    struct ir_type type = code_type(pass);
    int64_t shared = 0;
    code = ir_split_constant(ir, code, &shared);
    int64_t lane_stride = of_windows ? nest->maps[AXIS_W].axis.stride : 1;
    int64_t offsets[IR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++)
        offsets[lane] = shared + (place->along_row ? lane_position(pass, place, lane) * lane_stride : 0);
    struct ir_node *base = ir_splat(ir, ir_convert(ir, type.scalar, code), type.lanes);
    return ir_named("code", ir_add(ir, base, ir_ints(ir, type, offsets)));
}

struct ir_node *tap_code(const struct pass *pass, const struct place *taps)
{
    return code_at(pass, taps, false);
}

struct ir_node *window_code(const struct pass *pass, const struct place *windows)
{
    return pass->nest->codes.relative ? code_at(pass, windows, true) : ir_int(pass->ir, code_type(pass), 0);
}
