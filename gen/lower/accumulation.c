#include "gen/lower/accumulation.h"

/* The totals that an outer loop adds. With so few, 2^40 terms meet under 150 roundings each. */
enum { TOTALS_PER_LOOP = 8 };

static int64_t longest_run(const struct nest *nest)
{
    if (!nest_sums_floats(nest))
        return INT64_MAX;
    /* A small window, such as a plane of 7x7, has no other run whose error could add to this one's. */
    return nest_taps(nest) <= 2 * LONGEST_CHAIN ? 2 * LONGEST_CHAIN : LONGEST_CHAIN;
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
    *accumulation = (struct accumulation){stage, width, depth,
                                          ir_allocate(ir, (size_t)depth * width, sizeof(struct slot))};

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
        ir_end(stage->ir);
        for (int i = 0; i < accumulation->width; i++)
            partials[i] = slot_get(stage, slots[i]);
    }
}
