#include "gen/plan/dry_run.h"

#include <math.h>

enum { EVERY_TURN = -1 };

/* How often two numbers of the data are taken to differ: they are compared where they mostly agree. */
static const double share_that_differ = 0.125;

static int64_t value_of(const struct dry_run *run, const struct ir_node *node)
{
    return node->op == IR_CONSTANT ? ir_lane_int(node, 0) : run->values[node->id];
}

static int64_t arithmetic(enum ir_op op, int64_t a, int64_t b)
{
    switch (op) {
    case IR_ADD:
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case IR_SUB:
        return (int64_t)((uint64_t)a - (uint64_t)b);
    case IR_MUL:
        return (int64_t)((uint64_t)a * (uint64_t)b);
    case IR_DIV:
        return b > 0 ? a / b : DRY_UNKNOWN;
    case IR_REM:
        return b > 0 ? a % b : DRY_UNKNOWN;
    case IR_MIN:
        return a < b ? a : b;
    case IR_MAX:
        return a > b ? a : b;
    case IR_AND:
        return a & b;
    case IR_OR:
        return a | b;
    case IR_LT:
        return -(a < b);
    case IR_LE:
        return -(a <= b);
    case IR_EQ:
        return -(a == b);
    case IR_NE:
        return -(a != b);
    default:
        return DRY_UNKNOWN;
    }
}

static int64_t evaluate(const struct dry_run *run, const struct ir_node *node)
{
    if (node->op == IR_GET)
        return run->values[run->kernel->node_count + node->variable->id];
    if (node->type.lanes > 1 || ir_is_float(node->type.scalar) || !node->b ||
        ir_is_float(node->a->type.scalar))
        return DRY_UNKNOWN;
    int64_t a = value_of(run, node->a), b = value_of(run, node->b);
    if (a == DRY_UNKNOWN || b == DRY_UNKNOWN)
        return DRY_UNKNOWN;
    return node->op == IR_SELECT ? (a ? b : value_of(run, node->c)) : arithmetic(node->op, a, b);
}

static void run_block(struct dry_run *run, const struct ir_block *block, double times, int depth);

/* Multiples of irrational numbers, one for each depth of loops, spread samples evenly and independently. */
static double sample_fraction(int sample, int depth)
{
    static const int primes[] = {5, 2, 3, 7, 11, 13, 19, 23, 29, 31};
    double turns = sample * (sqrt(primes[depth % (sizeof primes / sizeof *primes)]) + 1) / 2 + 0.5;
    return turns - floor(turns);
}

static void run_loop(struct dry_run *run, const struct ir_node *loop, double times, int depth)
{
    int64_t first = value_of(run, loop->a), end = value_of(run, loop->b);
    if (first == DRY_UNKNOWN || end <= first)
        return;
    if (run->sample != EVERY_TURN) {
        times *= (double)(end - first);
        first += (int64_t)((double)(end - first) * sample_fraction(run->sample, depth));
        end = first + 1;
    }
    if (!run->visit(run, loop, times))
        return;
    for (int64_t turn = first; turn < end && !run->stopped; turn++) {
        run->values[loop->c->id] = turn;
        run_block(run, loop->body, times, depth + 1);
    }
}

static void run_branch(struct dry_run *run, const struct ir_node *branch, double times, int depth)
{
    int64_t condition = value_of(run, branch->a);
    if (condition == DRY_UNKNOWN && branch->a->op == IR_NE)
        times *= share_that_differ;
    if (condition && branch->odds != IR_RARELY && run->visit(run, branch, times))
        run_block(run, branch->body, times, depth);
}

static void run_block(struct dry_run *run, const struct ir_block *block, double times, int depth)
{
    for (const struct ir_node *node = block->first; node && !run->stopped; node = node->next) {
        if (node->op == IR_LOOP) {
            run_loop(run, node, times, depth);
        } else if (node->op == IR_IF) {
            run_branch(run, node, times, depth);
        } else if (node->op == IR_SET) {
            /* What data decides only ever leads to a rare branch, so it leaves the variable as it was. */
            int64_t *variable = &run->values[run->kernel->node_count + node->variable->id];
            int64_t value = node->type.scalar == run->kernel->index ? value_of(run, node->a) : DRY_UNKNOWN;
            *variable = value == DRY_UNKNOWN && node->type.scalar == run->kernel->index ? *variable : value;
        } else if (node->buffer && node->buffer == run->kernel->parameters) {
            run->values[node->id] = run->parameters[value_of(run, node->a)];
        } else if (node->buffer) {
            run->values[node->id] = DRY_UNKNOWN;
            run->visit(run, node, times);
        } else {
            run->values[node->id] = evaluate(run, node);
        }
    }
}

/* The bounds of the units stand in no block, so they are found as operands of the outermost. */
static void set_bound(struct dry_run *run, const struct ir_node *node, int64_t first, int64_t last)
{
    if (node && (node->op == IR_FIRST || node->op == IR_LAST))
        run->values[node->id] = node->op == IR_FIRST ? first : last;
}

static void run_kernel(struct dry_run *run, int64_t first, int64_t last)
{
    for (const struct ir_node *node = run->kernel->body.first; node; node = node->next) {
        set_bound(run, node->a, first, last);
        set_bound(run, node->b, first, last);
    }
    run->stopped = false;
    run_block(run, &run->kernel->body, 1, 0);
}

void dry_run_units(struct dry_run *run, int64_t first, int64_t last)
{
    run->sample = EVERY_TURN;
    run_kernel(run, first, last);
}

void dry_run_sample(struct dry_run *run, int sample, int count)
{
    int64_t units = run->kernel->units_per_sample;
    /* Evenly spaced units could all fall on the same side of a plane. */
    int64_t unit =
        units <= count ? sample * units / count : (int64_t)((double)units * sample_fraction(sample, 9));
    run->sample = sample;
    if (run->kernel->parameters)
        run_kernel(run, 0, units);
    else
        run_kernel(run, unit, unit + 1);
}
