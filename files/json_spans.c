#include "files/json_spans.h"
#include "files/json_text.h"

#include <string.h>

/* The text is valid, so commas and colons say no more than white space and comments do. */
static const char *skip_separators(const char *at)
{
    while (*(at = json_skip_blanks(at, NULL)) == ',' || *at == ':')
        at++;
    return at;
}

static const char *item_from(const char *at)
{
    at = skip_separators(at);
    return *at && *at != ']' && *at != '}' ? at : NULL;
}

const char *span_root(const char *text)
{
    return skip_separators(json_skip_mark(text, NULL));
}

const char *span_end(const char *value)
{
    if (*value == '[' || *value == '{')
        return skip_separators(span_items_end(value)) + 1;
    return json_token_end(value, NULL);
}

const char *span_first(const char *container)
{
    return item_from(container + 1);
}

const char *span_next(const char *item)
{
    return item_from(span_end(item));
}

const char *span_member(const char *object, const char *key)
{
    for (const char *name = span_first(object); name; name = span_next(span_next(name))) {
        json_t *decoded = json_loadb(name, span_end(name) - name, JSON_DECODE_ANY, NULL);
        bool found = decoded && strcmp(json_string_value(decoded), key) == 0;
        json_decref(decoded);
        if (found)
            return span_next(name);
    }
    return NULL;
}

const char *span_items_end(const char *container)
{
    const char *end = container + 1;
    for (const char *item; (item = item_from(end));)
        end = span_end(item);
    return end;
}
