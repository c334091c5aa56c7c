#include "gen/lower/cuts.h"

struct ir_node *sample_elements(const struct stage *stage, const struct view *view)
{
    return ir_mul(stage->ir, view->pitch[SIDE_OUTER], side_length(stage->ir, stage->nest, SIDE_OUTER));
}

struct ir_node *tensor_length(const struct stage *stage, const struct view *view)
{
    return ir_mul(stage->ir, ir_parameter(stage->ir, 0), sample_elements(stage, view));
}

struct ir_node *sample_bytes(const struct stage *stage)
{
    struct ir *ir = stage->ir;
    const struct view *views[] = {&stage->source, &stage->output, &stage->per_window, &stage->x};
    struct ir_node *bytes = ir_index(ir, 0);
    for (size_t i = 0; i < sizeof views / sizeof(const struct view *); i++)
        if (views[i]->buffer)
            bytes = ir_add(ir, bytes,
                           ir_times(ir, sample_elements(stage, views[i]), dtype_size(views[i]->dtype)));
    return bytes;
}

/* What cut_for_threads does with fixed sizes. Once a side is cut, those within it stay whole if it has enough
 * units, or if they are small enough. */
static void cut_elastically(const struct stage *stage, struct cuts *cuts)
{
    struct ir *ir = stage->ir;
    struct ir_node *one = ir_index(ir, 1);
    struct ir_node *pieces =
        ir_binary_int(ir, IR_DIV, sample_bytes(stage), (int64_t)stage->schedule.unit_kib * 1024);
    for (int i = 0; i < SIDE_COUNT; i++) {
        int side = sides_outside_in[i];
        int64_t grain = unit_grain(stage->nest, &stage->schedule, side);
        struct ir_node *length = cuts->length[side];
        if (length->high <= grain)
            continue;
        struct ir_node *wanted = ir_quotient_up(ir, length, ir_binary(ir, IR_MAX, pieces, one));
        wanted = ir_binary_int(ir, IR_MAX, wanted, shortest_unit(stage->nest, &stage->schedule, side));
        cuts->size[side] = ir_times(ir, ir_divide_up(ir, wanted, grain), grain);
        cuts->count[side] = ir_binary(ir, IR_MAX, ir_quotient_up(ir, length, cuts->size[side]), one);
        pieces = ir_binary(ir, IR_DIV, pieces, cuts->count[side]);
        /* A plane that no cache holds is cut even so, or a carry would run down its whole length. */
        struct ir_node *enough =
            ir_binary(ir, IR_AND, ir_binary(ir, IR_LE, ir_index(ir, ENOUGH_UNITS), cuts->count[side]),
                      ir_binary_int(ir, IR_LT, ir_index(ir, 0), side != SIDE_OUTER));
        pieces = ir_select(ir, enough, one, pieces);
    }
}

struct cuts cut_sample(const struct stage *stage, const struct units *units)
{
    struct ir *ir = stage->ir;
    struct cuts cuts = {.units = units, .per_sample = ir_index(ir, 1)};
    for (int side = 0; side < SIDE_COUNT; side++) {
        bool whole = units_along(units, side) == 1;
        cuts.length[side] = side_length(ir, stage->nest, side);
        cuts.size[side] =
            whole && side_is_open(stage->nest, side) ? cuts.length[side] : ir_index(ir, units->size[side]);
        cuts.count[side] = whole ? ir_index(ir, 1) : ir_divide_up(ir, cuts.length[side], units->size[side]);
    }
    if (units->elastic)
        cut_elastically(stage, &cuts);
    for (int side = 0; side < SIDE_COUNT; side++)
        cuts.per_sample = ir_mul(ir, cuts.per_sample, cuts.count[side]);
    return cuts;
}

static struct ir_node *first_unit_of(struct ir *ir, const struct cuts *cuts, struct ir_node *share)
{
    struct ir_node *samples = ir_binary_int(ir, IR_DIV, share, SHARES_PER_SAMPLE);
    struct ir_node *part = ir_mul(ir, ir_binary_int(ir, IR_REM, share, SHARES_PER_SAMPLE), cuts->per_sample);
    struct ir_node *unit =
        ir_add(ir, ir_mul(ir, samples, cuts->per_sample), ir_binary_int(ir, IR_DIV, part, SHARES_PER_SAMPLE));
    return ir_binary_int(ir, IR_MAX, unit, 0);
}

struct ir_range called_units(const struct stage *stage, const struct cuts *cuts)
{
    struct ir *ir = stage->ir;
    struct ir_range called = {ir_unit_bound(ir, IR_FIRST), ir_unit_bound(ir, IR_LAST)};
    if (!stage->nest->problem->open)
        return called;
    return (struct ir_range){ir_named("first_unit", first_unit_of(ir, cuts, called.first)),
                             ir_named("last_unit", first_unit_of(ir, cuts, called.end))};
}

struct ir_node *locate_unit(struct ir *ir, const struct cuts *cuts, struct ir_node *unit, struct box *box)
{
    static const char *const names[SIDE_COUNT] = {"first_z", "first_h", "first_w", "first_channel",
                                                  "first_plane"};
    for (int i = SIDE_COUNT - 1; i >= 0; i--) {
        int side = sides_outside_in[i];
        struct ir_node *first = ir_mul(ir, ir_binary(ir, IR_REM, unit, cuts->count[side]), cuts->size[side]);
        first = ir_named(names[side],
                         first->high < INT64_MAX ? first : ir_clamp(ir, first, 0, cuts->length[side]->high));
        box->sides[side] = (struct ir_range){
            first, ir_binary(ir, IR_MIN, ir_add(ir, first, cuts->size[side]), cuts->length[side])};
        if (side < AXIS_COUNT)
            box->most[side] = cuts->units->size[side];
        unit = ir_binary(ir, IR_DIV, unit, cuts->count[side]);
    }
    return ir_named("sample", unit);
}
