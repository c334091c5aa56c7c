#include "gen/lower/ranges.h"

const char *const axis_names[AXIS_COUNT] = {"z", "h", "w"};

struct ir_range range_up_to(struct ir *ir, struct ir_node *end)
{
    return (struct ir_range){ir_index(ir, 0), end};
}

struct ir_range range_below(struct ir *ir, int64_t end)
{
    return range_up_to(ir, ir_index(ir, end));
}

struct ir_range range_overlap(struct ir *ir, struct ir_range a, struct ir_range b)
{
    return (struct ir_range){ir_binary(ir, IR_MAX, a.first, b.first), ir_binary(ir, IR_MIN, a.end, b.end)};
}

struct ir_range range_at_least(struct ir *ir, struct ir_range range, int64_t length, struct ir_range bounds)
{
    struct ir_node *first = ir_binary(ir, IR_MIN, range.first, ir_plus(ir, bounds.end, -length));
    return (struct ir_range){first, ir_binary(ir, IR_MAX, range.end, ir_plus(ir, first, length))};
}

struct ir_range begin_pieces(struct ir *ir, struct ir_range range, int64_t most, int64_t size, int64_t grain)
{
    if (most <= size) {
        ir_begin_loop(ir, "piece", ir_index(ir, 0), ir_index(ir, 1));
        return range;
    }
    struct ir_node *grains =
        ir_divide_up(ir, ir_clamp(ir, ir_sub(ir, range.end, range.first), 0, most), grain);
    struct ir_node *count = ir_divide_up(ir, grains, size / grain);
    struct ir_node *shortest = ir_binary(ir, IR_DIV, grains, ir_binary_int(ir, IR_MAX, count, 1));
    struct ir_node *longer = ir_sub(ir, grains, ir_mul(ir, shortest, count));
    struct ir_node *piece = ir_begin_loop(ir, "piece", ir_index(ir, 0), count);
    struct ir_node *ends[2];
    for (int i = 0; i < 2; i++) {
        struct ir_node *pieces = ir_plus(ir, piece, i);
        struct ir_node *before =
            ir_add(ir, ir_mul(ir, pieces, shortest), ir_binary(ir, IR_MIN, pieces, longer));
        /* The clamp changes nothing, but tells the builder the bounds. */
        ends[i] =
            ir_add(ir, range.first, ir_times(ir, ir_clamp(ir, before, 0, divide_up(most, grain)), grain));
    }
    return (struct ir_range){ends[0], ir_binary(ir, IR_MIN, ends[1], range.end)};
}

void end_loops(struct ir *ir, int count)
{
    for (int loop = 0; loop < count; loop++)
        ir_end(ir);
}
