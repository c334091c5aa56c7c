/* Prints a kernel's statements. A value with one use is written into it, as people would, when that is
 * short and nothing that it reads can change in between. */
#include "gen/emit/c_printer.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

enum { INDENT = 4, LONGEST_INLINE = 44 };

struct note {
    struct c_value value;
    const char *role; /* a word for what a value without a name is used as, or NULL */
    const struct ir_block *block;
    int uses;
    int changes;    /* those that had happened to its inputs when it was made */
    bool must_stay; /* some use is in another block, or after such a change */
    bool is_index;  /* computed from counters and constants alone */
};

struct variable_note {
    const char *name;
    int sets;
};

struct kernel_printer {
    struct c_printer *printer;
    struct text_pool *pool;
    const struct ir_kernel *kernel;
    struct note *notes; /* by node */
    struct variable_note *variables;
    const char *buffers[IR_MAX_BUFFERS];
    bool buffer_used[IR_MAX_BUFFERS], buffer_read[IR_MAX_BUFFERS];
    bool range_used[2];
    int effects, names, depth;
};

/* Counts the statements so far that the value of `node` might not survive. */
static int changes(const struct kernel_printer *k, const struct ir_node *node)
{
    if (node->op == IR_GET)
        return k->variables[node->variable->id].sets;
    return k->notes[node->id].is_index ? 0 : k->effects;
}

static void note_use(struct kernel_printer *k, const struct ir_node *operand, const struct ir_block *block)
{
    if (!operand)
        return;
    struct note *note = &k->notes[operand->id];
    note->uses++;
    note->must_stay |= block != note->block || changes(k, operand) != note->changes;
    if (operand->op == IR_FIRST || operand->op == IR_LAST)
        k->range_used[operand->op == IR_LAST] = true;
}

static bool is_index(const struct kernel_printer *k, const struct ir_node *node)
{
    return !node || node->op <= IR_COUNTER || node->op == IR_THREAD || k->notes[node->id].is_index;
}

/* An offset is a sum, whose first part is the offset of something larger, such as a row or a plane. */
static void note_offset(struct kernel_printer *k, const struct ir_node *offset, const char *role)
{
    for (; offset && !k->notes[offset->id].role; offset = offset->op == IR_ADD ? offset->a : NULL)
        k->notes[offset->id].role = role;
}

static void note_roles(struct kernel_printer *k, const struct ir_node *node)
{
    if (node->buffer)
        note_offset(k, node->a, pool_printf(k->pool, "%s_offset", node->buffer->name));
    else if (node->op == IR_LOOP)
        k->notes[node->b->id].role = pool_printf(k->pool, "%s_end", node->c->name ? node->c->name : "loop");
    else if (node->op == IR_SET)
        k->notes[node->a->id].role = node->variable->name;
}

static void note_access(struct kernel_printer *k, const struct ir_node *access)
{
    const struct ir_buffer *buffer = access->buffer, *first = k->kernel->buffers;
    k->buffer_used[buffer - first] = true;
    if (access->op == IR_LOAD && buffer->kind == IR_SCRATCH)
        k->buffer_read[buffer - first] = true;
    if (ir_may_read_margins(access))
        k->buffer_read[buffer->margins - first] = true;
}

static void survey(struct kernel_printer *k, const struct ir_block *block)
{
    for (const struct ir_node *node = block->first; node; node = node->next) {
        struct note *note = &k->notes[node->id];
        note->is_index = node->op >= IR_ADD && node->op <= IR_MAX && node->type.lanes == 1 &&
                         node->type.scalar == k->kernel->index && is_index(k, node->a) &&
                         is_index(k, node->b);
        note->block = block;
        note->changes = changes(k, node);
        note_use(k, node->a, block);
        note_use(k, node->b, node->op == IR_LOOP ? node->body : block); /* tested on every pass */
        note_use(k, node->c, block);
        note_roles(k, node);
        if (node->buffer)
            note_access(k, node);
        if (node->op == IR_SET)
            k->variables[node->variable->id].sets++;
        k->effects += ir_is_statement(node);
        if (node->body)
            survey(k, node->body);
    }
}

static void print_line(struct kernel_printer *k, const char *line)
{
    text_wrap(&k->printer->code, INDENT * k->depth, line, "");
}

static const char *fresh_name(struct kernel_printer *k, const char *word, const char *otherwise)
{
    word = word && word[0] ? word : otherwise;
    const char *gap = isdigit((unsigned char)word[strlen(word) - 1]) ? "_" : "";
    return pool_printf(k->pool, "%s%s%d", word, gap, ++k->names);
}

static struct c_value named(const char *name, struct ir_type type)
{
    return (struct c_value){name, BIND_PRIMARY, type};
}

static struct c_value declare(struct kernel_printer *k, const char *word, struct c_value value)
{
    const char *name = fresh_name(k, word, "value");
    print_line(k,
               pool_printf(k->pool, "const %s %s = %s;", c_type(k->printer, value.type), name, value.text));
    return named(name, value.type);
}

/* Vectors that list their lanes would bury the arithmetic, so they get names at the top. */
static void declare_constants(struct kernel_printer *k, const struct ir_block *block)
{
    for (const struct ir_node *node = block->first; node; node = node->next) {
        const struct ir_node *operands[] = {node->a, node->b, node->c};
        for (int i = 0; i < 3; i++) {
            const struct ir_node *constant = operands[i];
            if (constant && constant->op == IR_CONSTANT && !ir_is_uniform(constant) &&
                !k->notes[constant->id].value.text)
                k->notes[constant->id].value = declare(k, "lanes", c_constant(k->printer, constant));
        }
        if (node->body)
            declare_constants(k, node->body);
    }
}

static struct c_value operand(struct kernel_printer *k, const struct ir_node *node)
{
    if (!node)
        return (struct c_value){0};
    if (node->op == IR_FIRST || node->op == IR_LAST)
        return named(node->op == IR_FIRST ? "first" : "last", node->type);
    struct note *note = &k->notes[node->id];
    if (!note->value.text)
        note->value = c_constant(k->printer, node);
    return note->value;
}

static struct c_value number(struct kernel_printer *k, int64_t value, enum ir_scalar scalar)
{
    return named(pool_printf(k->pool, "%" PRId64, value), (struct ir_type){.scalar = scalar, .lanes = 1});
}

static struct c_value place(struct kernel_printer *k, const struct ir_node *access)
{
    const struct ir_node *value = access->op == IR_STORE ? access->b : access;
    bool element = access->op != IR_PREFETCH && value->type.lanes == 1;
    const char *text =
        pool_printf(k->pool, "%s%s[%s]", element ? "" : "&", k->buffers[access->buffer - k->kernel->buffers],
                    operand(k, access->a).text);
    if (ir_may_read_margins(access))
        return (struct c_value){pool_printf(k->pool, "((%s) ? &%s[%s] : %s)", operand(k, access->c).text,
                                            k->buffers[access->buffer->margins - k->kernel->buffers],
                                            operand(k, access->b).text, text),
                                BIND_PRIMARY, access->a->type};
    return (struct c_value){text, element ? BIND_PRIMARY : BIND_UNARY, access->a->type};
}

static struct c_value expression(struct kernel_printer *k, const struct ir_node *node)
{
    if (node->op == IR_GET)
        return named(k->variables[node->variable->id].name, node->type);

    bool shifts = node->op == IR_SHL || node->op == IR_SHR;
    struct c_operation operation = {.op = node->op,
                                    .type = node->type,
                                    .picks = node->picks,
                                    .count = node->count,
                                    .alignment = node->alignment,
                                    .on_indices = k->notes[node->id].is_index};
    operation.a = node->buffer ? place(k, node) : operand(k, node->a);
    if (ir_may_read_margins(node))
        return c_spell(k->printer, &operation);
    operation.b = shifts ? number(k, ir_lane_int(node->b, 0), node->type.scalar) : operand(k, node->b);
    operation.c = operand(k, node->c);
    if (operation.on_indices && node->op == IR_ADD && operation.b.text[0] == '-' &&
        node->b->op == IR_CONSTANT) {
        operation.op = IR_SUB;
        operation.b.text++;
    }
    return c_spell(k->printer, &operation);
}

/* What to call a value: its name, else what it is used as, else how it is made. */
static const char *word_for(const struct kernel_printer *k, const struct ir_node *node)
{
    static const char *const by_op[] = {
        [IR_ADD] = "sum",       [IR_SUB] = "difference",   [IR_MUL] = "product",   [IR_DIV] = "quotient",
        [IR_REM] = "remainder", [IR_MIN] = "lesser",       [IR_MAX] = "greater",   [IR_MAXIMUM] = "greater",
        [IR_SQRT] = "root",     [IR_MUL_HIGH] = "product", [IR_SELECT] = "chosen", [IR_CONVERT] = "converted",
        [IR_SPLAT] = "splat",   [IR_SHUFFLE] = "shuffled", [IR_LOAD] = "loaded",   [IR_MINIMUM] = "lesser"};
    const struct note *note = &k->notes[node->id];
    if (node->name || note->role)
        return node->name ? node->name : note->role;
    if (node->type.mask)
        return node->type.lanes == 1 ? "test" : "mask";
    if (note->is_index || node->pinned)
        return node->pinned ? "probed" : "index";
    const char *word = node->op < sizeof by_op / sizeof *by_op ? by_op[node->op] : NULL;
    return word ? word : ir_is_float(node->type.scalar) ? "number" : "bits";
}

static void print_value(struct kernel_printer *k, const struct ir_node *node)
{
    struct note *note = &k->notes[node->id];
    struct c_value value = expression(k, node);
    bool brief =
        node->op == IR_GET || (note->uses == 1 && !node->name && strlen(value.text) <= LONGEST_INLINE);
    note->value = brief && !note->must_stay ? value : declare(k, word_for(k, node), value);
}

static void print_assignment(struct kernel_printer *k, const struct ir_node *node)
{
    /* An update can fold to nothing, as where no window covers a vector, and Clang warns of `a = a`. */
    const struct ir_node *value = node->a;
    if (value->op == IR_GET && value->variable == node->variable && !k->notes[value->id].must_stay)
        return;
    print_line(
        k, pool_printf(k->pool, "%s = %s;", k->variables[node->variable->id].name, operand(k, value).text));
}

static void print_block(struct kernel_printer *k, const struct ir_block *block);

static void print_compound(struct kernel_printer *k, const char *head, const struct ir_block *body)
{
    print_line(k, pool_printf(k->pool, "%s {", head));
    k->depth++;
    print_block(k, body);
    k->depth--;
    print_line(k, "}");
}

static void print_loop(struct kernel_printer *k, const struct ir_node *node)
{
    const char *start = operand(k, node->a).text;
    const char *end = operand(k, node->b).text;
    const char *counter = fresh_name(k, node->c->name, "i");
    k->notes[node->c->id].value = named(counter, node->c->type);
    print_compound(k,
                   pool_printf(k->pool, "for (%s %s = %s; %s < %s; %s++)", c_type(k->printer, node->c->type),
                               counter, start, counter, end, counter),
                   node->body);
}

static void print_branch(struct kernel_printer *k, const struct ir_node *node)
{
    struct c_operation test = {.op = IR_IF, .type = node->a->type, .a = operand(k, node->a)};
    const char *condition =
        c_expand(k->printer, node->odds == IR_RARELY ? k->printer->dialect->unlikely : "$a", &test);
    print_compound(k, pool_printf(k->pool, "if (%s)", condition), node->body);
}

/* Whether `offset` is `first` plus that many elements. */
static bool lies_after(const struct ir_node *offset, const struct ir_node *first, int64_t elements)
{
    return offset->op == IR_ADD && first->op == IR_ADD && offset->a == first->a &&
           offset->b->op == IR_CONSTANT && first->b->op == IR_CONSTANT &&
           ir_lane_int(offset->b, 0) - ir_lane_int(first->b, 0) == elements;
}

/* Prints the prefetches of neighbouring cache lines as one, and returns the last of them. */
static const struct ir_node *print_prefetches(struct kernel_printer *k, const struct ir_node *first)
{
    int line = CACHE_LINE / ir_scalar_size(first->buffer->scalar);
    struct c_operation run = {.op = IR_PREFETCH, .type = first->type, .a = place(k, first), .count = 1};
    const struct ir_node *last = first;
    for (;; run.count++) {
        /* Each prefetch follows the addition that gives its offset. */
        const struct ir_node *offset = last->next, *next = offset ? offset->next : NULL;
        if (!next || next->op != IR_PREFETCH || next->buffer != first->buffer || next->a != offset ||
            k->notes[offset->id].uses > 1 || !lies_after(offset, first->a, (int64_t)run.count * line))
            break;
        last = next;
    }
    run.b = number(k, run.count, IR_I32);
    run.c = number(k, line, IR_I32);
    print_line(k, pool_printf(k->pool, "%s;", c_spell(k->printer, &run).text));
    return last;
}

static void print_block(struct kernel_printer *k, const struct ir_block *block)
{
    for (const struct ir_node *node = block->first; node; node = node->next) {
        if (node->op == IR_COMMENT)
            print_line(k, pool_printf(k->pool, "/* %s */", node->text));
        else if (node->op == IR_PREFETCH)
            node = print_prefetches(k, node);
        else if (node->op == IR_LOOP)
            print_loop(k, node);
        else if (node->op == IR_IF)
            print_branch(k, node);
        else if (node->op == IR_SET)
            print_assignment(k, node);
        else if (ir_is_statement(node))
            print_line(k, pool_printf(k->pool, "%s;", expression(k, node).text));
        else
            print_value(k, node);
    }
}

static void declare_buffers(struct kernel_printer *k)
{
    for (int i = 0; i < k->kernel->buffer_count; i++) {
        const struct ir_buffer *buffer = &k->kernel->buffers[i];
        bool scratch = buffer->kind == IR_SCRATCH;
        k->buffers[i] = scratch ? fresh_name(k, buffer->name, "scratch") : buffer->name;
        if (scratch && k->buffer_used[i])
            print_line(k, pool_printf(k->pool, "%s%s %s[%" PRId64 "];", k->printer->dialect->scratch_prefix,
                                      c_scalar_type(buffer->scalar), k->buffers[i], buffer->elements));
        if (scratch ? k->buffer_used[i] && !k->buffer_read[i] : !k->buffer_used[i])
            print_line(k, pool_printf(k->pool, "(void)%s;", k->buffers[i]));
    }
    if (!k->range_used[0] || !k->range_used[1])
        print_line(k, "(void)first, (void)last;");
}

/* The zeros are never read. They keep compilers from guessing otherwise. */
static void declare_variables(struct kernel_printer *k)
{
    for (const struct ir_variable *variable = k->kernel->variables; variable; variable = variable->next) {
        if (!variable->live)
            continue;
        struct ir_type type = variable->type;
        bool scalar = type.lanes == 1 || (type.mask && k->printer->dialect->bit_masks);
        k->variables[variable->id].name = fresh_name(k, variable->name, "state");
        print_line(k, pool_printf(k->pool, "%s %s = %s;", c_type(k->printer, type),
                                  k->variables[variable->id].name, scalar ? "0" : "{0}"));
    }
}

void c_print_body(struct c_printer *printer, const struct ir_kernel *kernel)
{
    struct kernel_printer k = {
        .printer = printer,
        .pool = &printer->pool,
        .kernel = kernel,
        .notes = pool_allocate(&printer->pool, kernel->node_count * sizeof *k.notes),
        .variables = pool_allocate(&printer->pool, kernel->variable_count * sizeof *k.variables),
        .depth = 1,
    };
    if (!k.notes || !k.variables)
        return;
    survey(&k, &kernel->body);
    declare_buffers(&k);
    declare_variables(&k);
    declare_constants(&k, &kernel->body);
    print_block(&k, &kernel->body);
    pool_free(&printer->pool);
}
