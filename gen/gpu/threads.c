/* Deals the tiles of a box to threads. */
#include "gen/gpu/lower.h"

#include "gen/lower/ranges.h"
#include "gen/lower/walk.h"

struct region whole_sample(const struct stage *stage)
{
    struct units sample = gpu_boxes(stage->nest, &(struct gpu_schedule){0});
    struct region region;
    for (int side = 0; side < SIDE_COUNT; side++) {
        region.size[side] = side_is_open(stage->nest, side) ? ANY_SIZE : sample.length[side];
        region.box.sides[side] = range_up_to(stage->ir, side_length(stage->ir, stage->nest, side));
    }
    return region;
}

static struct ir_node *tiles_along(const struct stage *stage, const struct region *region, int side)
{
    struct ir *ir = stage->ir;
    struct ir_range range = region->box.sides[side];
    struct ir_node *length = region->size[side] == ANY_SIZE
                                 ? ir_binary_int(ir, IR_MAX, ir_sub(ir, range.end, range.first), 1)
                                 : ir_index(ir, region->size[side]);
    return ir_divide_up(ir, length, thread_grain(stage->nest, &stage->schedule, side));
}

struct ir_node *count_tiles(const struct stage *stage, const struct region *region)
{
    struct ir_node *count = ir_index(stage->ir, 1);
    for (int side = 0; side < SIDE_COUNT; side++)
        count = ir_mul(stage->ir, count, tiles_along(stage, region, side));
    return count;
}

static struct ir_node *take_digit(struct ir *ir, struct ir_node **number, struct ir_node *base)
{
    struct ir_node *digit = ir_binary(ir, IR_REM, *number, base);
    *number = ir_binary(ir, IR_DIV, *number, base);
    return digit;
}

static struct ir_node *with_even_rows_first(const struct stage *stage, const struct region *region,
                                            struct ir_node *number)
{
    struct ir *ir = stage->ir;
    int64_t rows = count_tiles(stage, region)->low / tiles_along(stage, region, AXIS_W)->low;
    struct ir_node *place = ir_binary_int(ir, IR_REM, number, rows);
    struct ir_node *even = ir_times(ir, place, 2), *odd = ir_plus(ir, even, 1 - round_up(rows, 2));
    struct ir_node *row =
        ir_select(ir, ir_binary_int(ir, IR_LT, even, rows), even, ir_binary_int(ir, IR_MAX, odd, 0));
    return ir_add(ir, ir_sub(ir, number, place), row);
}

/* A tile may overhang the end of an axis, as in any walk. That leaves its length constant, so no loop is
 * made. */
struct ir_node *locate_tile(const struct stage *stage, const struct region *region, struct tile_order order,
                            struct ir_node *number, struct box *tile)
{
    static const int as_in_memory[] = {SIDE_INNER, AXIS_W, AXIS_H, AXIS_D, SIDE_OUTER};
    static const int in_patches[] = {AXIS_W, AXIS_H, AXIS_D, SIDE_INNER, SIDE_OUTER};
    static const int by_strip[] = {SIDE_INNER, AXIS_H, AXIS_D, SIDE_OUTER, AXIS_W};
    const int *sides = order.across ? in_patches : as_in_memory;
    if (order.strips_apart)
        sides = by_strip;

    struct ir *ir = stage->ir;
    if (order.even_rows_first)
        number = with_even_rows_first(stage, region, number);
    int across = order.across ? order.across : 1;
    struct ir_node *in_patch = take_digit(ir, &number, ir_index(ir, across));
    for (int i = 0; i < SIDE_COUNT; i++) {
        int side = sides[i];
        int64_t grain = thread_grain(stage->nest, &stage->schedule, side);
        struct ir_node *count = tiles_along(stage, region, side);
        struct ir_node *place =
            take_digit(ir, &number, ir_binary_int(ir, IR_DIV, count, side == SIDE_INNER ? across : 1));
        if (side == SIDE_INNER)
            place = ir_add(ir, ir_times(ir, place, across), in_patch);
        place = ir_add(ir, ir_binary_int(ir, IR_DIV, region->box.sides[side].first, grain), place);
        struct ir_node *first = ir_times(ir, place, grain);
        tile->sides[side] = (struct ir_range){first, ir_plus(ir, first, grain)};
    }
    return number;
}

struct ir_node *tile_is_wanted(const struct stage *stage, const struct region *region, struct ir_node *number,
                               const struct box *tile)
{
    struct ir *ir = stage->ir;
    struct ir_node *wanted = ir_binary(ir, IR_LT, number, count_tiles(stage, region));
    for (int side = 0; side < SIDE_COUNT; side++)
        wanted = ir_binary(ir, IR_AND, wanted,
                           ir_binary(ir, IR_LT, tile->sides[side].first, region->box.sides[side].end));
    return wanted;
}

struct box begin_tiles_of_thread(const struct stage *stage, const struct region *region,
                                 struct tile_order order, int threads)
{
    struct ir *ir = stage->ir;
    struct ir_node *turn =
        ir_begin_loop(ir, "turn", ir_index(ir, 0), ir_divide_up(ir, count_tiles(stage, region), threads));
    struct ir_node *number = ir_add(ir, ir_times(ir, turn, threads), ir_thread(ir, threads));
    struct box tile;
    locate_tile(stage, region, order, number, &tile);

    ir_begin_if(ir, tile_is_wanted(stage, region, number, &tile));
    return tile;
}

void end_tiles_of_thread(struct ir *ir)
{
    end_loops(ir, 2);
}

void share_region(const struct stage *stage, const struct region *region, struct tile_order order,
                  int threads)
{
    struct box tile = begin_tiles_of_thread(stage, region, order, threads);
    walk_box(stage, &tile);
    end_tiles_of_thread(stage->ir);
}

const struct ir_buffer *add_shared(struct ir *ir, const char *name, enum ir_scalar scalar, int64_t elements)
{
    int width = WIDEST_ACCESS / ir_scalar_size(scalar);
    return ir_add_buffer(ir, (struct ir_buffer){.name = name,
                                                .kind = IR_SHARED,
                                                .scalar = scalar,
                                                .elements = round_up(elements, width),
                                                .alignment = width,
                                                .readable_run = width});
}
