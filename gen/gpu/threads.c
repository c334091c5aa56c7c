/* Deals the tiles of a box to threads. */
#include "gen/gpu/lower.h"

#include "gen/lower/walk.h"

struct region whole_sample(const struct stage *stage)
{
    struct units sample = gpu_boxes(stage->nest, &(struct gpu_schedule){0});
    struct region region;
    for (int side = 0; side < SIDE_COUNT; side++) {
        region.size[side] = sample.length[side];
        region.box.sides[side] =
            (struct ir_range){ir_index(stage->ir, 0), ir_index(stage->ir, sample.length[side])};
    }
    return region;
}

static struct ir_node *take_digit(struct ir *ir, struct ir_node **number, int64_t base)
{
    struct ir_node *digit = ir_binary_int(ir, IR_REM, *number, base);
    *number = ir_binary_int(ir, IR_DIV, *number, base);
    return digit;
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
    int across = order.across ? order.across : 1;
    struct ir_node *in_patch = take_digit(ir, &number, across);
    for (int i = 0; i < SIDE_COUNT; i++) {
        int side = sides[i];
        int64_t grain = thread_grain(stage->nest, &stage->schedule, side);
        int64_t count = divide_up(region->size[side], grain);
        struct ir_node *place = take_digit(ir, &number, side == SIDE_INNER ? count / across : count);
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
    struct ir_node *wanted =
        ir_binary_int(ir, IR_LT, number, threads_in_box(stage->nest, &stage->schedule, region->size));
    for (int side = 0; side < SIDE_COUNT; side++)
        wanted = ir_binary(ir, IR_AND, wanted,
                           ir_binary(ir, IR_LT, tile->sides[side].first, region->box.sides[side].end));
    return wanted;
}

void share_region(const struct stage *stage, const struct region *region, struct tile_order order,
                  int threads)
{
    struct ir *ir = stage->ir;
    int64_t tiles = threads_in_box(stage->nest, &stage->schedule, region->size);
    struct ir_node *turn =
        ir_begin_loop(ir, "turn", ir_index(ir, 0), ir_index(ir, divide_up(tiles, threads)));
    struct ir_node *number = ir_add(ir, ir_times(ir, turn, threads), ir_thread(ir, threads));
    struct box tile;
    locate_tile(stage, region, order, number, &tile);

    ir_begin_if(ir, tile_is_wanted(stage, region, number, &tile));
    walk_box(stage, &tile);
    ir_end(ir);
    ir_end(ir);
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
