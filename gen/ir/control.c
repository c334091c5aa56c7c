/* Variables, the float status, loops and branches. */
#include "gen/ir/builder.h"

#include <assert.h>

struct ir_variable *ir_declare(struct ir *ir, const char *name, struct ir_node *initial)
{
    struct ir_kernel *kernel = ir->kernel;
    struct ir_variable *variable = ir_allocate(ir, 1, sizeof *variable);
    *variable = (struct ir_variable){
        .id = kernel->variable_count++, .name = name, .type = initial->type, .next = kernel->variables};
    kernel->variables = variable;
    ir_set(ir, variable, initial);
    return variable;
}

static struct ir_node reading(struct ir_variable *variable)
{
    return (struct ir_node){.op = IR_GET, .type = variable->type, .variable = variable};
}

static struct ir_node writing(struct ir_variable *variable, struct ir_node *value)
{
    assert(value->type.scalar == variable->type.scalar && value->type.lanes == variable->type.lanes);
    return (struct ir_node){.op = IR_SET, .type = variable->type, .a = value, .variable = variable};
}

struct ir_node *ir_get(struct ir *ir, struct ir_variable *variable)
{
    return ir_statement(ir, reading(variable));
}

void ir_set(struct ir *ir, struct ir_variable *variable, struct ir_node *value)
{
    ir_statement(ir, writing(variable, value));
}

void ir_tally(struct ir *ir, struct ir_variable *total, struct ir_node *value)
{
    if (value->tally)
        return;
    assert(value->block == ir->block);
    value->tally = ir_fresh(ir, writing(total, ir_add(ir, ir_fresh(ir, reading(total)), value)));
    value->tally->a->pinned = true;
}

struct ir_node *ir_get_status(struct ir *ir)
{
    return ir_statement(
        ir, (struct ir_node){.op = IR_GET_STATUS, .type = ir_vector(IR_I32, 1), .name = "status"});
}

void ir_set_status(struct ir *ir, struct ir_node *status)
{
    ir_statement(ir, (struct ir_node){.op = IR_SET_STATUS, .type = status->type, .a = status});
}

void ir_meet_nan(struct ir *ir)
{
    ir_statement(ir, (struct ir_node){.op = IR_MEET_NAN, .type = ir_vector(IR_I32, 1)});
}

/* What follows goes into `block`. */
static void enter(struct ir *ir, struct ir_block *block)
{
    assert(ir->nesting < IR_MAX_DEPTH);
    ir->enclosing[ir->nesting++] = ir->block;
    ir->block = block;
}

static struct ir_block *new_block(struct ir *ir, bool conditional)
{
    struct ir_block *block = ir_allocate(ir, 1, sizeof *block);
    *block = (struct ir_block){
        .parent = ir->block, .depth = ir->block->depth + 1, .open = true, .conditional = conditional};
    return block;
}

struct ir_node *ir_begin_loop(struct ir *ir, const char *name, struct ir_node *first, struct ir_node *end)
{
    struct ir_node *trips = ir_sub(ir, end, first);
    if (trips->high <= 1) {
        ir_begin_if(ir, ir_binary(ir, IR_LT, first, end));
        return first;
    }

    struct ir_node *counter =
        ir_fresh(ir, (struct ir_node){.op = IR_COUNTER, .type = first->type, .name = name});
    counter->block = new_block(ir, false);
    counter->low = first->low;
    counter->high = end->high - 1;
    ir_statement(ir,
                 (struct ir_node){.op = IR_LOOP, .a = first, .b = end, .c = counter, .body = counter->block});
    enter(ir, counter->block);
    return counter;
}

/* The block of a branch that is never taken is built like any other, and belongs to no statement. */
static void begin_branch(struct ir *ir, struct ir_node *condition, enum ir_odds odds)
{
    struct ir_block *body = ir_is_true(condition) ? ir->block : new_block(ir, true);
    if (condition->op != IR_CONSTANT)
        ir_statement(ir, (struct ir_node){.op = IR_IF, .a = condition, .body = body, .odds = odds});
    enter(ir, body);
}

void ir_begin_if(struct ir *ir, struct ir_node *condition)
{
    begin_branch(ir, condition, IR_UNKNOWN_ODDS);
}

void ir_begin_rare(struct ir *ir, struct ir_node *condition)
{
    begin_branch(ir, condition, IR_RARELY);
}

void ir_begin_usual(struct ir *ir, struct ir_node *condition)
{
    begin_branch(ir, condition, IR_USUALLY);
}

void ir_end(struct ir *ir)
{
    struct ir_block *outer = ir->enclosing[--ir->nesting];
    if (ir->block != outer)
        ir->block->open = false;
    ir->block = outer;
}

void ir_keep(struct ir *ir)
{
    ir_statement(ir, (struct ir_node){.op = IR_FENCE, .type = ir_vector(ir->kernel->index, 1)});
}
