#include "gen/lower/accumulation.h"

#include "gen/lower/ranges.h"

/* The totals that an outer loop adds. With so few, 2^40 terms meet under 150 roundings each. */
enum { TOTALS_PER_LOOP = 8 };

/* The runs that one compensated total takes. After more, what it has lost outweighs the terms of a run. */
enum { RUNS_PER_TOTAL = 1 << 24 };

static int64_t longest_run(const struct nest *nest)
{
    if (!nest_sums_floats(nest))
        return INT64_MAX;
    /* A small window, such as a plane of 7x7, has no other run whose error could add to this one's. */
    return nest_taps(nest) <= 2 * LONGEST_CHAIN ? 2 * LONGEST_CHAIN : LONGEST_CHAIN;
}

/* Adds one sum to another, and leaves it what the addition lost. */
static void move_sum(struct ir *ir, struct ir_variable *from, struct ir_variable *to)
{
    struct ir_node *term = ir_get(ir, from), *before = ir_get(ir, to);
    struct ir_node *total = ir_add(ir, before, term);
    struct ir_node *lost = ir_named("lost", ir_sub(ir, term, ir_sub(ir, total, before)));
    struct ir_node *finite = ir_binary_int(ir, IR_EQ, ir_sub(ir, lost, lost), 0);
    ir_set(ir, to, total);
    ir_set(ir, from, ir_select(ir, finite, lost, ir_int(ir, lost->type, 0)));
}

/* From each sum of a level to that of the level before. */
static void move_up(const struct accumulation *accumulation, int level)
{
    struct ir *ir = accumulation->stage->ir;
    for (int i = 0; i < accumulation->width; i++) {
        struct slot from = accumulation->slots[level * accumulation->width + i];
        struct slot to = accumulation->slots[(level - 1) * accumulation->width + i];
        move_sum(ir, from.value, to.value);
        if (from.companion)
            move_sum(ir, from.companion, to.companion);
    }
}

static struct ir_node *begin_compensated(struct accumulation *accumulation, const char *name,
                                         struct ir_node *turns)
{
    const struct stage *stage = accumulation->stage;
    struct ir *ir = stage->ir;
    int last = accumulation->depth - 1;
    for (int i = 0; i < accumulation->depth * accumulation->width; i++)
        accumulation->slots[i] = slot_declare(stage, i < last * accumulation->width ? "total" : "so_far",
                                              stage->reduction->identity(stage));
    ir_comment(ir, "A sum of any length: short runs, each of which makes up for the rounding of the last");
    struct ir_node *run = ir_begin_loop(ir, "run", ir_index(ir, 0), ir_divide_up(ir, turns, LONGEST_CHAIN));
    ir_begin_if(ir, ir_binary(ir, IR_LT, ir_index(ir, 0), run));
    move_up(accumulation, last);
    if (last > 1) {
        ir_begin_rare(ir, ir_binary_int(ir, IR_EQ, ir_binary_int(ir, IR_REM, run, RUNS_PER_TOTAL), 0));
        move_up(accumulation, last - 1);
        ir_end(ir);
    }
    ir_end(ir);
    struct ir_node *first = ir_times(ir, run, LONGEST_CHAIN);
    return ir_begin_loop(ir, name, first, ir_binary(ir, IR_MIN, ir_plus(ir, first, LONGEST_CHAIN), turns));
}

struct ir_node *accumulation_begin(struct accumulation *accumulation, const struct stage *stage, int width,
                                   const char *name, struct ir_node *turns, int64_t most_turns)
{
    struct ir *ir = stage->ir;
    int64_t run = longest_run(stage->nest);
    int64_t step = 1; /* the turns of the innermost loop that one turn of this loop covers */
    int depth = 1;
    for (int64_t covered = run; covered < most_turns; covered *= TOTALS_PER_LOOP, depth++)
        step = covered;
    bool compensated = depth > 2 && nest_windows_vary(stage->nest) && stage->reduction->combine == add_sums;
    if (compensated)
        depth = most_turns / LONGEST_CHAIN > 4 * RUNS_PER_TOTAL ? 3 : 2;
    *accumulation = (struct accumulation){
        stage, width, depth, ir_allocate(ir, (size_t)depth * width, sizeof(struct slot)), compensated};
    if (compensated)
        return begin_compensated(accumulation, name, turns);

    if (depth > 1)
        ir_comment(ir,
                   "A long sum: short runs, then sums of their totals, which keeps rounding errors small");
    struct ir_node *first = ir_index(ir, 0);
    struct ir_node *end = ir_divide_up(ir, turns, step);
    for (struct slot *slots = accumulation->slots;; slots += width) {
        for (int i = 0; i < width; i++)
            slots[i] = slot_declare(stage, step > 1 ? "total" : "so_far", stage->reduction->identity(stage));
        struct ir_node *counter = ir_begin_loop(ir, step > 1 ? "run" : name, first, end);
        if (step == 1)
            return counter;
        int64_t inner_turns = step == run ? run : TOTALS_PER_LOOP;
        step /= inner_turns;
        first = ir_times(ir, counter, inner_turns);
        end = ir_binary(ir, IR_MIN, ir_plus(ir, first, inner_turns), ir_divide_up(ir, turns, step));
    }
}

void accumulation_end(const struct accumulation *accumulation, struct partial *partials)
{
    const struct stage *stage = accumulation->stage;
    for (int loop = accumulation->depth - 1; loop >= 0; loop--) {
        const struct slot *slots = &accumulation->slots[loop * accumulation->width];
        /* All are read before any is set. A read in between would make each load join a probe on its own. */
        for (int i = 0; i < accumulation->width; i++)
            partials[i] = stage->reduction->combine(stage, slot_get(stage, slots[i]), partials[i], false);
        for (int i = 0; i < accumulation->width; i++)
            slot_set(stage, slots[i], partials[i]);
        if (!accumulation->compensated)
            ir_end(stage->ir);
        else if (loop == accumulation->depth - 1)
            end_loops(stage->ir, 2);
        for (int i = 0; i < accumulation->width; i++)
            partials[i] = slot_get(stage, slots[i]);
    }
}
