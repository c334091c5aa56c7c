#include "gen/emit/text.h"

#include "gen/ir/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_WIDTH = 110, HANGING_INDENT = 4 };

static bool reserve(struct text *text, size_t more)
{
    size_t needed = text->size + more + 1;
    if (needed > text->capacity && !text->failed) {
        size_t capacity = needed + needed / 4 + LINE_WIDTH;
        char *data = realloc(text->data, capacity);
        text->failed = !data;
        if (data) {
            text->data = data;
            text->capacity = capacity;
        }
    }
    return !text->failed;
}

void text_append(struct text *text, const char *data, size_t size)
{
    if (size == 0 || !reserve(text, size))
        return;
    memcpy(text->data + text->size, data, size);
    text->size += size;
    text->data[text->size] = '\0';
}

void text_join(struct text *text, struct text *tail)
{
    if (text->size < tail->size && reserve(tail, text->size)) {
        memmove(tail->data + text->size, tail->data, tail->size + 1);
        if (text->size)
            memcpy(tail->data, text->data, text->size);
        free(text->data);
        *text = (struct text){tail->data, text->size + tail->size, tail->capacity, text->failed};
    } else {
        text_append(text, tail->data, tail->size);
        text->failed |= tail->failed;
        free(tail->data);
    }
    *tail = (struct text){0};
}

__attribute__((format(printf, 2, 0))) static void text_vprintf(struct text *text, const char *format,
                                                               va_list arguments)
{
    char *formatted = NULL;
    int size = vasprintf(&formatted, format, arguments);
    if (size < 0) {
        text->failed = true;
        return;
    }
    text_append(text, formatted, size);
    free(formatted);
}

void text_printf(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(text, format, arguments);
    va_end(arguments);
}

void text_wrap(struct text *text, int indent, const char *line, const char *continuation)
{
    int hanging = indent + HANGING_INDENT;
    for (;;) {
        size_t room = indent < LINE_WIDTH / 2 ? LINE_WIDTH - indent : LINE_WIDTH / 2;
        const char *space = strlen(line) > room ? memrchr(line, ' ', room - strlen(continuation)) : NULL;
        if (!space)
            break;
        text_printf(text, "%*s%.*s%s\n", indent, "", (int)(space - line), line, continuation);
        line = space + 1;
        indent = hanging;
    }
    text_printf(text, "%*s%s\n", indent, "", line);
}

/* The field whose @NAME@ begins at `at`, or NULL. */
static const char *const *field_at(const char *at, const char *const *fields)
{
    for (; *fields; fields += 2)
        if (strncmp(at + 1, *fields, strlen(*fields)) == 0 && at[1 + strlen(*fields)] == '@')
            return fields;
    return NULL;
}

void text_fill(struct text *text, const char *template, const char *const *fields)
{
    for (const char *at = NULL; (at = strchr(template, '@'));) {
        const char *const *field = field_at(at, fields);
        text_printf(text, "%.*s%s", (int)(at - template), template, field ? field[1] : "@");
        template = at + (field ? strlen(field[0]) + 2 : 1);
    }
    text_printf(text, "%s", template);
}

void *pool_allocate(struct text_pool *pool, size_t size)
{
    void *memory = arena_allocate(&pool->arena, size);
    pool->failed |= !memory;
    return memory;
}

const char *pool_take(struct text_pool *pool, struct text *text)
{
    char *copy = pool_allocate(pool, text->size + 1);
    if (copy && text->data)
        memcpy(copy, text->data, text->size);
    pool->failed |= text->failed;
    free(text->data);
    *text = (struct text){0};
    return copy ? copy : "";
}

const char *pool_printf(struct text_pool *pool, const char *format, ...)
{
    struct text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&text, format, arguments);
    va_end(arguments);
    return pool_take(pool, &text);
}

void pool_free(struct text_pool *pool)
{
    arena_free(pool->arena);
    pool->arena = NULL;
}
