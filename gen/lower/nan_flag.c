#include "gen/lower/nan_flag.h"

/* An index minds NaN as it loads a tap, which a split does seldom. */
bool may_lose_nan(const struct stage *stage)
{
    bool cheaply_exact =
        stage->schedule.lanes == 1 || (stage->schedule.split && stage->nest->reduction == REDUCE_ARGMAX);
    return nest_can_lose_nan(stage->nest, ir_target(stage->ir)) && !cheaply_exact;
}

/* Every tap must go through a max whose result is stored, and nothing else may. A forward pass within a
 * backward one keeps only ids, and a row that grows in scratch also combines the gaps between rows. */
static bool flag_serves(const struct stage *stage)
{
    const struct target *target = ir_target(stage->ir);
    const struct schedule *schedule = &stage->schedule;
    bool grows_rows = schedule->split && schedule->mode == LANES_ROW;
    return may_lose_nan(stage) && stage->output.buffer && ir_flags_nan(target, value_type(stage)) &&
           !grows_rows;
}

void borrow_nan_flag(struct stage *stage)
{
    if (!flag_serves(stage))
        return;
    struct ir *ir = stage->ir;
    struct nan_flag *flag = &stage->nan_flag;
    ir_comment(ir, "A max that meets a NaN raises a flag. Some emulators lack it, so it is tried first");
    flag->callers = ir_get_status(ir);
    flag->lowered =
        ir_named("lowered", ir_binary_int(ir, IR_OR, ir_binary_int(ir, IR_AND, flag->callers, ~IR_NAN_MET),
                                          IR_NAN_IS_NO_TRAP));
    lower_nan_flag(stage);
    ir_meet_nan(ir);
    flag->lacking = ir_named("lacking", ir_binary_int(ir, IR_XOR, ir_get_status(ir), IR_NAN_MET));
    lower_nan_flag(stage);
}

void return_nan_flag(const struct stage *stage)
{
    if (stage->nan_flag.callers)
        ir_set_status(stage->ir, stage->nan_flag.callers);
}

struct ir_node *nan_flag_is_up(const struct stage *stage)
{
    struct ir *ir = stage->ir;
    struct ir_node *status = ir_binary(ir, IR_OR, ir_get_status(ir), stage->nan_flag.lacking);
    return ir_named("redo", ir_binary_int(ir, IR_NE, ir_binary_int(ir, IR_AND, status, IR_NAN_MET), 0));
}

void lower_nan_flag(const struct stage *stage)
{
    if (stage->nan_flag.lowered)
        ir_set_status(stage->ir, stage->nan_flag.lowered);
}
