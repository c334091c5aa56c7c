#include "gen/emit/ir_text.h"

#include <inttypes.h>

enum { INDENT = 4 };

static const char *const op_words[] = {[IR_FIRST] = "first",
                                       [IR_LAST] = "last",
                                       [IR_ADD] = "add",
                                       [IR_SUB] = "sub",
                                       [IR_MUL] = "mul",
                                       [IR_DIV] = "div",
                                       [IR_REM] = "rem",
                                       [IR_MIN] = "min",
                                       [IR_MAX] = "max",
                                       [IR_MAXIMUM] = "maximum",
                                       [IR_MINIMUM] = "minimum",
                                       [IR_AND] = "and",
                                       [IR_OR] = "or",
                                       [IR_XOR] = "xor",
                                       [IR_SHL] = "shl",
                                       [IR_SHR] = "shr",
                                       [IR_SQRT] = "sqrt",
                                       [IR_MUL_HIGH] = "mul_high",
                                       [IR_LT] = "lt",
                                       [IR_LE] = "le",
                                       [IR_EQ] = "eq",
                                       [IR_NE] = "ne",
                                       [IR_ANY] = "any",
                                       [IR_SELECT] = "select",
                                       [IR_CONVERT] = "convert",
                                       [IR_BITCAST] = "bitcast",
                                       [IR_SPLAT] = "splat",
                                       [IR_SHUFFLE] = "shuffle",
                                       [IR_LOAD] = "load",
                                       [IR_STORE] = "store",
                                       [IR_FENCE] = "fence",
                                       [IR_PREFETCH] = "prefetch",
                                       [IR_GET_STATUS] = "get_status",
                                       [IR_SET_STATUS] = "set_status",
                                       [IR_MEET_NAN] = "meet_nan",
                                       [IR_GET] = "get",
                                       [IR_SET] = "set",
                                       [IR_LOOP] = "loop",
                                       [IR_IF] = "if",
                                       [IR_THREAD] = "thread",
                                       [IR_BARRIER] = "barrier",
                                       [IR_EXCHANGE] = "exchange",
                                       [IR_MAXIMUM_F16] = "maximum_f16",
                                       [IR_MAXIMUM_BF16] = "maximum_bf16",
                                       [IR_MINIMUM_F16] = "minimum_f16",
                                       [IR_MINIMUM_BF16] = "minimum_bf16",
                                       [IR_ROUND_BF16] = "round_bf16"};

static void print_type(struct text *out, struct ir_type type)
{
    if (type.mask)
        text_printf(out, "mask%d", 8 * ir_scalar_size(type.scalar));
    else
        text_printf(out, "%s", ir_scalar_name(type.scalar));
    if (type.lanes > 1)
        text_printf(out, "x%d", type.lanes);
}

static void print_lane(struct text *out, const struct ir_node *constant, int lane)
{
    if (constant->type.scalar == IR_F32 || constant->type.scalar == IR_F64)
        text_printf(out, constant->type.scalar == IR_F32 ? "%.9g" : "%.17g", ir_lane_float(constant, lane));
    else
        text_printf(out, "%" PRId64, ir_lane_int(constant, lane));
}

/* A constant with equal lanes is written as one of them. */
static void print_value(struct text *out, const struct ir_node *node)
{
    if (node->op == IR_FIRST || node->op == IR_LAST) {
        text_printf(out, "%s", op_words[node->op]);
    } else if (node->op != IR_CONSTANT) {
        text_printf(out, "%%%s%s%d", node->name ? node->name : "", node->name ? "." : "", node->id);
    } else if (ir_is_uniform(node)) {
        print_lane(out, node, 0);
    } else {
        for (int lane = 0; lane < node->type.lanes; lane++) {
            text_printf(out, lane ? " " : "<");
            print_lane(out, node, lane);
        }
        text_printf(out, ">");
    }
}

static void print_operands(struct text *out, const struct ir_node *node)
{
    const struct ir_node *operands[] = {node->a, node->b, node->c};
    if (node->variable)
        text_printf(out, " $%s.%d%s", node->variable->name, node->variable->id, node->a ? "," : "");
    for (int i = 0; i < 3 && operands[i]; i++) {
        bool is_offset = i == 0 && node->buffer;
        text_printf(out, "%s %s%s", i ? "," : "", is_offset ? node->buffer->name : "", is_offset ? "[" : "");
        print_value(out, operands[i]);
        text_printf(out, "%s", is_offset ? "]" : "");
    }
    for (int lane = 0; node->picks && lane < node->type.lanes; lane++)
        text_printf(out, "%s%d%s", lane ? " " : ", picks <", node->picks[lane],
                    lane == node->type.lanes - 1 ? ">" : "");
    if (node->count && node->count < node->type.lanes)
        text_printf(out, ", count %d", node->count);
    if (node->alignment)
        text_printf(out, ", alignment %d", node->alignment);
}

static void print_head(struct text *out, const struct ir_node *node)
{
    if (node->op == IR_COMMENT) {
        text_printf(out, "; %s", node->text);
        return;
    }
    if (node->op == IR_LOOP) {
        text_printf(out, "loop ");
        print_value(out, node->c);
        text_printf(out, " from ");
        print_value(out, node->a);
        text_printf(out, " below ");
        print_value(out, node->b);
        return;
    }
    if (ir_is_statement(node)) {
        static const char *const odds[] = {
            [IR_UNKNOWN_ODDS] = "", [IR_RARELY] = " rarely", [IR_USUALLY] = " usually"};
        text_printf(out, "%s%s", op_words[node->op], odds[node->odds]);
    } else {
        print_value(out, node);
        text_printf(out, " = %s ", op_words[node->op]);
        print_type(out, node->type);
    }
    print_operands(out, node);
}

static void print_block(struct text *out, const struct ir_block *block, int indent)
{
    for (const struct ir_node *node = block->first; node; node = node->next) {
        text_printf(out, "%*s", indent, "");
        print_head(out, node);
        if (node->body) {
            text_printf(out, " {\n");
            print_block(out, node->body, indent + INDENT);
            text_printf(out, "%*s}", indent, "");
        }
        text_printf(out, "\n");
    }
}

void ir_print(struct text *out, const char *name, const struct ir_kernel *kernel)
{
    static const char *const kinds[] = {
        [IR_INPUT] = "input", [IR_OUTPUT] = "output", [IR_SCRATCH] = "scratch", [IR_SHARED] = "shared"};
    text_printf(out, "kernel %s, %" PRId64 " units for each sample {\n", name, kernel->units_per_sample);
    for (const struct ir_buffer *buffer = kernel->buffers; buffer < kernel->buffers + kernel->buffer_count;
         buffer++) {
        text_printf(out, "%*s%s %s %s", INDENT, "", kinds[buffer->kind], ir_scalar_name(buffer->scalar),
                    buffer->name);
        if (buffer->elements)
            text_printf(out, "[%" PRId64 "]", buffer->elements);
        text_printf(out, "\n");
    }
    print_block(out, &kernel->body, INDENT);
    text_printf(out, "}\n");
}
