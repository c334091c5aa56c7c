#include "gen/lower/tap_table.h"

#include "gen/lower/element.h"
#include "gen/lower/position.h"

/* Without its sign a negative index is huge, so one comparison checks both ends. */
struct ir_node *is_within(struct ir *ir, struct ir_node *index, struct ir_node *size)
{
    enum ir_scalar word = ir_scalar_size(index->type.scalar) == 4 ? IR_U32 : IR_U64;
    return ir_binary(ir, IR_LT, ir_bitcast(ir, word, index),
                     ir_splat(ir, ir_convert(ir, word, size), index->type.lanes));
}

const struct ir_buffer *declare_tap_table(const struct stage *stage)
{
    struct ir *ir = stage->ir;
    struct ir_type type = id_type(stage);
    const struct ir_buffer *table = add_scratch(ir, "taps", type.scalar, TAP_NUMBERS);
    struct ir_node *vector =
        ir_begin_loop(ir, "vector", ir_index(ir, 0), ir_index(ir, TAP_NUMBERS / type.lanes));
    ir_store(ir, table, ir_times(ir, vector, type.lanes), ir_int(ir, type, -1), type.lanes);
    ir_end(ir);
    return table;
}

/* The table's entries for a window, from tap `first` on. */
static struct ir_node *locate_taps(const struct stage *stage, const struct place *window, struct ir_type type,
                                   int64_t first)
{
    struct ir *ir = stage->ir;
    struct ir_node *located = ir_int(ir, type, 0);
    struct ir_node *valid = NULL;
    for (int i = 0; i < AXIS_COUNT; i++) {
        const struct axis *axis = &stage->nest->maps[i].axis;
        int64_t outside =
            axis->open && stage->nest->usual.narrow_ids ? NARROW_ID_LIMIT : axis->size + axis->before;
        struct ir_node *size = axis_size(ir, axis);
        int64_t steps[IR_MAX_LANES];
        for (int lane = 0; lane < type.lanes; lane++) {
            int64_t tap = (first + lane) / stage->nest->ids.weight[i] % axis->kernel;
            steps[lane] = first + lane < problem_taps(stage->nest->problem)
                              ? smaller(tap * axis->dilation, outside)
                              : outside;
        }
        struct ir_node *start = window_start(ir, axis, window->at[i]);
        struct ir_node *position = ir_add(ir, ir_splat(ir, ir_convert(ir, type.scalar, start), type.lanes),
                                          ir_ints(ir, type, steps));
        struct ir_node *inside = is_within(ir, position, size);
        valid = valid ? ir_binary(ir, IR_AND, valid, inside) : inside;
        located = ir_add(ir, ir_mul(ir, located, ir_splat(ir, ir_convert(ir, type.scalar, size), type.lanes)),
                         position);
    }
    return ir_select(ir, valid, located, ir_int(ir, type, -1));
}

void fill_tap_table(const struct stage *stage, const struct place *window, const struct ir_buffer *table)
{
    /* Entries are read back at once, and Intel's cores stall on those that come from a wider store. */
    enum { FORWARDED_BYTES = 32 };
    struct ir_type type = id_type(stage);
    type.lanes = (int)smaller(type.lanes, FORWARDED_BYTES / ir_scalar_size(type.scalar));
    for (int first = 0; first < problem_taps(stage->nest->problem); first += type.lanes)
        ir_store(stage->ir, table, ir_index(stage->ir, first), locate_taps(stage, window, type, first),
                 type.lanes);
}
