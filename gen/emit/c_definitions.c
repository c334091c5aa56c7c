/* The headers, types and macros that printed kernels need. Each is written once, and only if it is used. */
#include "gen/emit/c_printer.h"

#include <stdlib.h>
#include <string.h>

enum kind { HEADER, TYPE, MACRO, FUNCTION };

struct c_definition {
    enum kind kind;
    const char *name;
    const char *family; /* a macro's name before it was made unique */
    const char *head;   /* what precedes the name */
    const char *text;
    bool written;
    struct c_definition *next;
};

static const char *keep(struct c_printer *printer, const char *text)
{
    return text ? pool_printf(&printer->lasting, "%s", text) : NULL;
}

static void append(struct c_printer *printer, struct c_definition definition)
{
    struct c_definition **end = &printer->definitions;
    while (*end)
        end = &(*end)->next;
    *end = pool_allocate(&printer->lasting, sizeof **end);
    if (*end)
        **end = (struct c_definition){.kind = definition.kind,
                                      .name = keep(printer, definition.name),
                                      .family = keep(printer, definition.family),
                                      .head = keep(printer, definition.head),
                                      .text = keep(printer, definition.text)};
}

bool c_is_defined(const struct c_printer *printer, const char *name)
{
    for (const struct c_definition *each = printer->definitions; each; each = each->next)
        if (strcmp(each->name, name) == 0)
            return true;
    return false;
}

void c_include(struct c_printer *printer, const char *header)
{
    if (!c_is_defined(printer, header))
        append(printer, (struct c_definition){.kind = HEADER, .name = header});
}

void c_define_type(struct c_printer *printer, const char *name, const char *definition)
{
    if (!c_is_defined(printer, name))
        append(printer, (struct c_definition){.kind = TYPE, .name = name, .text = definition});
}

static const char *define_named(struct c_printer *printer, enum kind kind, const char *head, const char *name,
                                const char *rest)
{
    int relatives = 0;
    for (const struct c_definition *each = printer->definitions; each; each = each->next) {
        if (each->kind != kind || strcmp(each->family, name) != 0)
            continue;
        if (strcmp(each->text, rest) == 0)
            return each->name;
        relatives++;
    }
    const char *unique = relatives ? pool_printf(&printer->pool, "%s_%d", name, relatives + 1) : name;
    append(printer,
           (struct c_definition){.kind = kind, .name = unique, .family = name, .head = head, .text = rest});
    return unique;
}

const char *c_define_macro(struct c_printer *printer, const char *name, const char *rest)
{
    return define_named(printer, MACRO, "#define", name, rest);
}

const char *c_define_function(struct c_printer *printer, const char *head, const char *name, const char *rest)
{
    return define_named(printer, FUNCTION, head, name, rest);
}

static void write_kind(struct c_printer *printer, enum kind kind, struct text *out)
{
    size_t before = out->size;
    for (struct c_definition *each = printer->definitions; each; each = each->next) {
        if (each->kind != kind || each->written)
            continue;
        if (out->size == before)
            text_printf(out, "\n");
        if (kind == HEADER)
            text_printf(out, "#include <%s>\n", each->name);
        else if (kind == TYPE)
            text_printf(out, "%s\n", each->text);
        else
            text_wrap(out, 0, pool_printf(&printer->pool, "%s %s%s", each->head, each->name, each->text),
                      kind == MACRO ? " \\" : "");
        each->written = true;
    }
}

static void undefine_macros(struct c_printer *printer, struct text *out)
{
    text_printf(out, "\n");
    for (struct c_definition **link = &printer->definitions; *link;) {
        if ((*link)->kind == MACRO) {
            text_printf(out, "#undef %s\n", (*link)->name);
            *link = (*link)->next;
        } else {
            link = &(*link)->next;
        }
    }
}

void c_flush(struct c_printer *printer, struct text *out, bool last)
{
    write_kind(printer, HEADER, out);
    write_kind(printer, TYPE, out);
    write_kind(printer, MACRO, out);
    write_kind(printer, FUNCTION, out);
    text_join(out, &printer->code);
    if (!last)
        undefine_macros(printer, out);
}

bool c_close(struct c_printer *printer)
{
    free(printer->code.data);
    pool_free(&printer->pool);
    pool_free(&printer->lasting);
    return !printer->pool.failed && !printer->lasting.failed && !printer->code.failed;
}
