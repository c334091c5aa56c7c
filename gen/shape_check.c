#include "gen/shape_check.h"

#include "gen/lower/sizes.h"
#include "problem/min_max.h"
#include "problem/open.h"

#include <assert.h>

enum { NODE_BUDGET = 8192 };

struct request {
    const struct problem *problem;
    int64_t batch;
    bool for_32_bits;
};

struct check {
    struct ir *ir;
    const struct problem *problem;
    struct ir_node *x[MOST_AXES], *y[MOST_AXES]; /* the two shapes */
    int blocks;                                  /* that `require` has opened */
};

/* What follows runs only if the condition holds, and so may rely on it. */
static void require(struct check *check, struct ir_node *condition)
{
    ir_begin_if(check->ir, condition);
    check->blocks++;
}

static struct ir_node *both(struct ir *ir, struct ir_node *a, struct ir_node *b)
{
    return ir_binary(ir, IR_AND, a, b);
}

static struct ir_node *at_most(struct ir *ir, struct ir_node *value, int64_t limit)
{
    return ir_binary_int(ir, IR_LE, value, limit);
}

/* The entries of the shape */

/* The least size that gives an output. */
static int64_t least_size(const struct axis *axis)
{
    if (axis->rule != RULE_FLOOR && axis->rule != RULE_CEIL)
        return 1;
    int64_t overhang = axis->rule == RULE_CEIL ? axis->stride - 1 : 0;
    return MAX(1, axis_extent(axis) - axis->before - axis->after - overhang);
}

static void read_shape(struct check *check, const struct ir_buffer *input, int64_t batch)
{
    struct ir *ir = check->ir;
    const struct problem *problem = check->problem;
    int64_t shape[MOST_AXES], least[MOST_AXES] = {0, 1, 1, 1, 1};
    int entries = input_shape(problem, batch, shape);
    assert(entries > 2);
    for (int axis = AXIS_COUNT - problem->rank; axis < AXIS_COUNT; axis++)
        least[problem_entry(problem, axis)] = least_size(&problem->axes[axis]);

    struct ir_node *in_range = NULL;
    for (int i = 0; i < entries; i++) {
        struct ir_node *given = ir_load(ir, input, ir_index(ir, i), 1, 1);
        int64_t most = i == 0 ? MAX_OPEN_BATCH : INT32_MAX;
        bool open = shape[i] == POOLC_OPEN;
        struct ir_node *fits =
            open ? both(ir, ir_binary(ir, IR_LE, ir_index(ir, least[i]), given), at_most(ir, given, most))
                 : ir_binary_int(ir, IR_EQ, given, shape[i]);
        in_range = in_range ? both(ir, in_range, fits) : fits;
        check->x[i] = open ? given : ir_index(ir, shape[i]);
    }
    require(check, in_range);
    for (int i = 0; i < entries; i++)
        if (shape[i] == POOLC_OPEN)
            check->x[i] = ir_clamp(ir, check->x[i], least[i], INT32_MAX);
}

static void find_output_shape(struct check *check)
{
    struct ir *ir = check->ir;
    const struct problem *problem = check->problem;
    for (int i = 0; i < MOST_AXES; i++)
        check->y[i] = check->x[i];
    for (int i = AXIS_COUNT - problem->rank; i < AXIS_COUNT; i++) {
        const struct axis *axis = &problem->axes[i];
        int entry = problem_entry(problem, i);
        check->y[entry] = axis->open ? ir_named("windows", windows_along(ir, axis, check->x[entry]))
                                     : ir_index(ir, axis->out);
    }
}

/* The limits on elements */

/* Exact up to MAX_ELEMENTS, and else just above it. No factor is negative or more than that. Two factors
 * above the limit's root are too much anyway, so the lesser is cut there, and nothing overflows. */
static struct ir_node *capped_product(struct ir *ir, struct ir_node *a, struct ir_node *b)
{
    const int64_t root = 1 << 20;
    int64_t most = saturating_product(a->high, b->high);
    struct ir_node *lesser = ir_binary_int(ir, IR_MIN, ir_binary(ir, IR_MIN, a, b), root + 1);
    struct ir_node *product =
        most < INT64_MAX ? ir_mul(ir, a, b) : ir_mul(ir, lesser, ir_binary(ir, IR_MAX, a, b));
    return ir_binary_int(ir, IR_MIN, product, MIN(most, MAX_ELEMENTS + 1));
}

static struct ir_node *plane_of(const struct check *check, struct ir_node *const *shape)
{
    struct ir_node *plane = ir_index(check->ir, 1);
    for (int axis = AXIS_COUNT - check->problem->rank; axis < AXIS_COUNT; axis++)
        plane = capped_product(check->ir, plane, shape[problem_entry(check->problem, axis)]);
    return plane;
}

static int64_t most_elements(const struct problem *problem, bool pooled, bool for_32_bits)
{
    struct signature signature = problem_signature(problem);
    int64_t most = MAX_ELEMENTS;
    for (int i = 0; for_32_bits && i < signature.inputs + signature.outputs; i++)
        if (signature.tensors[i].pooled == pooled)
            most = MIN(most, INT32_MAX / dtype_size(signature.tensors[i].dtype));
    return most;
}

/* One sample has to be within the limit even if the batch is empty. */
static struct ir_node *elements_fit(const struct check *check, bool pooled, bool for_32_bits)
{
    struct ir *ir = check->ir;
    struct ir_node *const *shape = pooled ? check->y : check->x;
    struct ir_node *channels = shape[problem_entry(check->problem, AXIS_COUNT)];
    struct ir_node *sample = ir_named("sample", capped_product(ir, plane_of(check, shape), channels));
    struct ir_node *all = ir_named("elements", capped_product(ir, sample, shape[0]));
    return both(ir, at_most(ir, sample, MAX_ELEMENTS),
                at_most(ir, all, most_elements(check->problem, pooled, for_32_bits)));
}

/* The most elements in a plane of x that indices can tell apart. */
static int64_t most_in_plane(const struct problem *problem)
{
    if (problem->indices == POOLC_INDICES_TAP && problem->spec.global)
        return MAX_TAP_INDICES;
    return problem->indices == POOLC_INDICES_I32 ? INT32_MAX : INT64_MAX;
}

/* Windows with no tap inside the input, which only a border allows */

/* floor_sum of problem/axis.c. The slope and the divisor are constants, so Euclid's steps are taken here and
 * the code has no loop. The first slope is below its divisor, which keeps the sum under count^2. */
static struct ir_node *floor_sum(struct ir *ir, struct ir_node *count, int64_t slope, struct ir_node *offset,
                                 int64_t divisor)
{
    struct ir_node *pairs = ir_binary_int(ir, IR_DIV, ir_sub(ir, ir_mul(ir, count, count), count), 2);
    struct ir_node *whole = ir_add(ir, ir_times(ir, pairs, slope / divisor),
                                   ir_mul(ir, count, ir_binary_int(ir, IR_DIV, offset, divisor)));
    int64_t rest = slope % divisor;
    if (rest == 0)
        return whole;
    struct ir_node *top = ir_add(ir, ir_times(ir, count, rest), ir_binary_int(ir, IR_REM, offset, divisor));
    return ir_add(ir, whole,
                  floor_sum(ir, ir_binary_int(ir, IR_DIV, top, divisor), divisor,
                            ir_binary_int(ir, IR_REM, top, divisor), rest));
}

/* As some_window_steps_over does. A window that starts inside the axis counts for nothing, so it does no harm
 * that `axis->before` may be more than this size's pad. */
static struct ir_node *no_window_steps_over(const struct check *check, int index)
{
    struct ir *ir = check->ir;
    const struct axis *axis = &check->problem->axes[index];
    int entry = problem_entry(check->problem, index);
    int64_t dilation = axis->dilation, slope = axis->stride % dilation;
    struct ir_node *windows =
        ir_binary_int(ir, IR_MIN, check->y[entry], (axis->before + axis->stride - 1) / axis->stride);
    struct ir_node *landing =
        ir_sub(ir, ir_index(ir, dilation),
               ir_binary_int(ir, IR_REM, pad_before(ir, axis, check->x[entry]), dilation));
    struct ir_node *gap = ir_binary_int(ir, IR_MAX, ir_sub(ir, ir_index(ir, dilation), check->x[entry]), 0);
    struct ir_node *plain = floor_sum(ir, windows, slope, landing, dilation);
    return ir_binary(ir, IR_EQ, plain, floor_sum(ir, windows, slope, ir_add(ir, landing, gap), dilation));
}

static void require_taps(struct check *check, int index)
{
    struct ir *ir = check->ir;
    const struct axis *axis = &check->problem->axes[index];
    int entry = problem_entry(check->problem, index);
    struct ir_node *last_start = ir_sub(ir, ir_times(ir, ir_plus(ir, check->y[entry], -1), axis->stride),
                                        pad_before(ir, axis, check->x[entry]));
    if (axis->after >= axis_extent(axis))
        require(check, ir_binary(ir, IR_LT, last_start, check->x[entry]));
    if (axis->before > 0 && axis->dilation > least_size(axis))
        require(check, no_window_steps_over(check, index));
}

static void build(struct ir *ir, const void *context)
{
    const struct request *request = context;
    const struct problem *problem = request->problem;
    const struct ir_buffer *input =
        ir_add_buffer(ir, (struct ir_buffer){"input", IR_INPUT, .scalar = IR_I64});
    const struct ir_buffer *output =
        ir_add_buffer(ir, (struct ir_buffer){"output", IR_OUTPUT, .scalar = IR_I64});
    const struct ir_buffer *batch =
        ir_add_buffer(ir, (struct ir_buffer){"batch", IR_OUTPUT, .scalar = IR_I64});
    struct check check = {.ir = ir, .problem = problem};
    ir_store(ir, batch, ir_index(ir, 0), ir_index(ir, -1), 1);

    read_shape(&check, input, request->batch);
    find_output_shape(&check);
    struct ir_node *x_fits = elements_fit(&check, false, request->for_32_bits);
    struct ir_node *y_fits = elements_fit(&check, true, request->for_32_bits);
    require(&check, both(ir, both(ir, x_fits, y_fits),
                         at_most(ir, plane_of(&check, check.x), most_in_plane(problem))));
    for (int axis = 0; axis < AXIS_COUNT && !problem->spec.border; axis++)
        if (problem->axes[axis].open && problem->axes[axis].rule < RULE_GLOBAL)
            require_taps(&check, axis);

    ir_store(ir, batch, ir_index(ir, 0), check.x[0], 1);
    for (int i = 0; i < problem->rank + 2; i++)
        ir_store(ir, output, ir_index(ir, i), check.y[i], 1);
    while (check.blocks-- > 0)
        ir_end(ir);
}

struct ir_kernel *shape_check_build(const struct problem *problem, int64_t batch, bool for_32_bits)
{
    enum ir_outcome outcome;
    return ir_build(target_find("c99"), NODE_BUDGET, build, &(struct request){problem, batch, for_32_bits},
                    &outcome);
}
