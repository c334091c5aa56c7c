#include "gen/lower/divisor.h"

#include "gen/lower/position.h"

/* The positions whose taps count. */
static struct ir_range counted_positions(const struct stage *stage, const struct axis *axis)
{
    struct ir *ir = stage->ir;
    bool counts_pad = stage->nest->problem->include_pad;
    return (struct ir_range){ir_index(ir, counts_pad ? -axis->before : 0),
                             ir_plus(ir, axis_size(ir, axis), counts_pad ? axis->after : 0)};
}

static struct ir_node *counted_taps(const struct stage *stage, int axis_index, struct ir_node *window)
{
    const struct axis *axis = &stage->nest->maps[axis_index].axis;
    struct axis_map windows = axis_map_of(*axis, false);
    if (axis_window_varies(axis) && !axis->adaptive)
        return global_length(stage->ir, axis);
    return axis->adaptive ? valid_taps(stage->ir, &windows, window).count
                          : window_taps(stage->ir, axis, window, counted_positions(stage, axis)).count;
}

/* The windows of a vector's lanes, as distances from that at `at[AXIS_W]`. */
struct lane_windows {
    struct ir *ir;
    int count;
    int64_t distance[IR_MAX_LANES];
};

/* (start + distance * step + offset) / divisor in each lane, rounded down, for a scalar start >= 0. Vectors
 * have no division, so the two parts are divided apart, and their remainders may carry. */
static struct ir_node *lane_quotients(const struct lane_windows *lanes, struct ir_node *start, int64_t step,
                                      int64_t offset, int64_t divisor)
{
    struct ir *ir = lanes->ir;
    struct ir_type type = ir_vector(IR_I32, lanes->count);
    int64_t quotients[IR_MAX_LANES], room[IR_MAX_LANES];
    for (int lane = 0; lane < lanes->count; lane++) {
        quotients[lane] = divide_down(lanes->distance[lane] * step + offset, divisor);
        room[lane] = divisor - modulo(lanes->distance[lane] * step + offset, divisor);
    }
    struct ir_node *quotient = ir_convert(ir, IR_I32, ir_binary_int(ir, IR_DIV, start, divisor));
    struct ir_node *remainder = ir_convert(ir, IR_I32, ir_binary_int(ir, IR_REM, start, divisor));
    struct ir_node *sum = ir_add(ir, ir_splat(ir, quotient, type.lanes), ir_ints(ir, type, quotients));
    struct ir_node *carries =
        ir_binary(ir, IR_LE, ir_ints(ir, type, room), ir_splat(ir, remainder, type.lanes));
    return ir_select(ir, carries, ir_plus(ir, sum, 1), sum);
}

/* counted_taps in each lane, wherever in the row `window` is. */
static struct ir_node *count_in_lanes(const struct stage *stage, const struct lane_windows *lanes,
                                      struct ir_node *window)
{
    struct ir *ir = stage->ir;
    const struct axis *axis = &stage->nest->maps[AXIS_W].axis;
    if (axis->adaptive) {
        struct ir_node *phase = ir_binary_int(ir, IR_REM, ir_times(ir, window, axis->size), axis->out);
        return ir_sub(ir, lane_quotients(lanes, phase, axis->size, axis->size + axis->out - 1, axis->out),
                      lane_quotients(lanes, phase, axis->size, 0, axis->out));
    }

    /* How far the first lane's window begins too early, and the last lane's ends too late. */
    struct ir_range counted = counted_positions(stage, axis);
    int64_t spread = lanes->distance[lanes->count - 1] * axis->stride;
    struct ir_node *start = window_start(ir, axis, window);
    struct ir_node *early = ir_binary_int(ir, IR_MAX, ir_sub(ir, counted.first, start), 0);
    struct ir_node *late =
        ir_add(ir, start, ir_sub(ir, ir_index(ir, spread + axis_extent(axis)), counted.end));
    late = ir_binary_int(ir, IR_MAX, late, 0);
    struct ir_node *before = lane_quotients(lanes, early, -axis->stride, axis->dilation - 1, axis->dilation);
    struct ir_node *after =
        lane_quotients(lanes, late, axis->stride, axis->dilation - 1 - spread, axis->dilation);
    struct ir_node *uncounted =
        ir_add(ir, ir_binary_int(ir, IR_MAX, before, 0), ir_binary_int(ir, IR_MAX, after, 0));
    return ir_sub(ir, ir_int(ir, uncounted->type, axis->kernel), uncounted);
}

/* Whether the lanes hold different windows of a row, whose divisors may differ. */
static bool differs_by_lane(const struct stage *stage, const struct place *windows)
{
    const struct axis *axis = &stage->nest->maps[AXIS_W].axis;
    return windows->along_row && nest_divisors_vary(stage->nest, AXIS_W) &&
           !(axis->open && (axis_window_varies(axis) || stage->schedule.mode == LANES_TAPS));
}

/* The same for the strips of an open row. Only those at its edges have windows that are cut short, but a
 * split has no such strips. */
static struct ir_node *over_open_row(const struct stage *stage, const struct place *windows,
                                     const struct lane_windows *lanes, struct ir_node *scale)
{
    struct ir *ir = stage->ir;
    if (!windows->present.first && !stage->schedule.split)
        return ir_binary_float(ir, IR_MUL, scale, 1 / (double)stage->nest->maps[AXIS_W].axis.kernel);
    struct ir_node *count =
        ir_convert(ir, scale->type.scalar, count_in_lanes(stage, lanes, windows->at[AXIS_W]));
    return ir_mul(ir, scale, ir_binary(ir, IR_DIV, ir_int(ir, count->type, 1), count));
}

/* The same where the lanes run on through rows and planes. */
static struct ir_node *over_flat_run(const struct stage *stage, const struct place *windows, double factor,
                                     struct ir_type type)
{
    struct ir *ir = stage->ir;
    double factors[IR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++) {
        int64_t position = lane_position(stage, windows, lane * stage->schedule.lanes / type.lanes);
        factors[lane] = factor;
        for (int axis = AXIS_W; axis >= 0; axis--) {
            int64_t length = stage->nest->maps[axis].outputs;
            factors[lane] /= (double)counted_taps(stage, axis, ir_index(ir, position % length))->low;
            position /= length;
        }
    }
    return ir_floats(ir, type, factors);
}

struct ir_node *over_divisor(const struct stage *stage, const struct place *windows, double factor,
                             struct ir_type type)
{
    struct ir *ir = stage->ir;
    int64_t divisor = stage->nest->problem->divisor;
    if (divisor)
        return ir_float(ir, type, factor / (double)divisor);
    if (stage->schedule.flat)
        return over_flat_run(stage, windows, factor, type);

    struct ir_node *one = ir_int(ir, ir_vector(type.scalar, 1), 1);
    struct ir_node *varying = one;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        if (!nest_divisors_vary(stage->nest, axis)) {
            factor /= (double)stage->nest->maps[axis].axis.kernel;
        } else if (axis != AXIS_W || !differs_by_lane(stage, windows)) {
            struct ir_node *window = windows->at[axis];
            if (axis == AXIS_W && windows->along_row)
                window = ir_plus(ir, window, lane_position(stage, windows, 0));
            struct ir_node *count = counted_taps(stage, axis, window);
            if (count->op == IR_CONSTANT)
                factor /= (double)count->low;
            else
                varying = ir_mul(ir, varying, ir_binary(ir, IR_DIV, one, ir_convert(ir, type.scalar, count)));
        }
    }
    struct ir_node *scale = ir_splat(ir, ir_binary_float(ir, IR_MUL, varying, factor), type.lanes);
    if (!differs_by_lane(stage, windows))
        return ir_named("scale", scale);

    struct lane_windows lanes = {.ir = ir, .count = type.lanes};
    for (int lane = 0; lane < type.lanes; lane++)
        lanes.distance[lane] = lane_position(stage, windows, lane * stage->schedule.lanes / type.lanes);
    if (stage->nest->maps[AXIS_W].axis.open)
        return ir_named("scale", over_open_row(stage, windows, &lanes, scale));
    if (stage->schedule.split || has_lone_windows(stage->nest, &stage->schedule)) {
        struct ir_node *count =
            ir_convert(ir, type.scalar, count_in_lanes(stage, &lanes, windows->at[AXIS_W]));
        return ir_named("scale", ir_binary(ir, IR_DIV, scale, count));
    }

    /* Strips that share code have the same divisors, so the shift along W does not matter. */
    double factors[IR_MAX_LANES];
    for (int lane = 0; lane < type.lanes; lane++)
        factors[lane] = factor / (double)counted_taps(stage, AXIS_W, ir_index(ir, lanes.distance[lane]))->low;
    return ir_named("scale", ir_mul(ir, ir_splat(ir, varying, type.lanes), ir_floats(ir, type, factors)));
}

struct ir_node *varying_divisor(const struct stage *stage, const struct place *window, enum ir_scalar scalar)
{
    struct ir *ir = stage->ir;
    struct ir_node *product = ir_int(ir, ir_vector(scalar, 1), 1);
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        if (nest_divisors_vary(stage->nest, axis))
            product =
                ir_mul(ir, ir_convert(ir, scalar, counted_taps(stage, axis, window->at[axis])), product);
    return product;
}

int64_t fixed_divisor(const struct nest *nest)
{
    int64_t product = 1;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        product *= nest_divisors_vary(nest, axis) ? 1 : nest->maps[axis].axis.kernel;
    return nest->problem->divisor ? nest->problem->divisor : product;
}
