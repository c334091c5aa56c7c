/* Turns the builder's statements, and the graph of values under them, into ordered blocks. */
#include "gen/ir/builder.h"

/* Values that are summed before they join a tally's total. */
enum { TALLY_RUN = 8 };

static void use(struct ir_node *node);

static void use_operands(struct ir_node *node)
{
    use(node->a);
    use(node->b);
    use(node->c);
}

static void use(struct ir_node *node)
{
    if (!node || node->uses++)
        return;
    if (node->op == IR_GET)
        node->variable->live = true;
    use_operands(node);
    use(node->tally);
}

/* Marks the statements that a store depends on, as far as is known yet, and returns their number. */
static int mark_needed(struct ir_block *block)
{
    int needed = 0;
    for (struct ir_node *node = block->first; node; node = node->next) {
        int nested = node->body ? mark_needed(node->body) : 0;
        bool matters = node->op == IR_SET ? node->variable->live
                                          : node->op != IR_GET && !node->text && (!node->body || nested);
        if (matters && !node->uses)
            use(node);
        needed += nested + (node->uses > 0);
    }
    return needed;
}

static void place_block(struct ir_kernel *kernel, struct ir_block *block);
static void place(struct ir_kernel *kernel, struct ir_node *node);

static void close_tally(struct ir_kernel *kernel, struct ir_block *block)
{
    struct ir_node *tally = block->open_tally;
    block->open_tally = NULL;
    block->tallied = 0;
    place(kernel, tally);
}

/* Each tallied value comes with the statement total = total + value. Left so, they would form one long chain.
 * Instead a run of them is rewired to total = total + ((a + b) + c), reusing the nodes of their additions. */
static void add_to_tally(struct ir_kernel *kernel, struct ir_node *value)
{
    struct ir_block *block = value->block;
    if (block->open_tally) {
        struct ir_node **run = &block->open_tally->a->b;
        value->tally->a->a = *run;
        *run = value->tally->a;
        place(kernel, *run);
    } else {
        block->open_tally = value->tally;
    }
    if (++block->tallied == TALLY_RUN)
        close_tally(kernel, block);
}

/* A value of an outer block lands before the loop or branch that needs it, since that is appended last. */
static void place(struct ir_kernel *kernel, struct ir_node *node)
{
    if (!node || node->placed)
        return;
    place(kernel, node->a);
    place(kernel, node->b);
    place(kernel, node->c);
    if (node->body)
        place_block(kernel, node->body);
    if (node->body || node->op == IR_GET)
        close_tally(kernel, node->block);
    node->placed = true;
    node->id = kernel->node_count++;
    if (!node->block)
        return;
    if (node->op != IR_COUNTER)
        ir_append(node->block, node);
    if (node->tally)
        add_to_tally(kernel, node);
}

static void place_block(struct ir_kernel *kernel, struct ir_block *block)
{
    struct ir_node *statement = block->first;
    block->first = block->last = NULL;
    while (statement) {
        struct ir_node *next = statement->next;
        if (statement->uses || statement->text)
            place(kernel, statement);
        statement = next;
    }
    close_tally(kernel, block);
}

void ir_place(struct ir_kernel *kernel)
{
    int needed = 0;
    for (int before = -1; needed != before;) {
        before = needed;
        needed = mark_needed(&kernel->body);
    }
    place_block(kernel, &kernel->body);
}
