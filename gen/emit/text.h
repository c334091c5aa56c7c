/* Growing text and short-lived strings. Both remember a lack of memory, so that it is checked once. */
#ifndef POOLC_EMIT_TEXT_H
#define POOLC_EMIT_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* Starts zeroed. Its owner frees `data`, which is a string once anything has been added. */
struct text {
    char *data;
    size_t size, capacity;
    bool failed;
};

void text_append(struct text *text, const char *data, size_t size);
__attribute__((format(printf, 2, 3))) void text_printf(struct text *text, const char *format, ...);

/* Appends `tail` and leaves it empty. Only the shorter of the two is ever held twice. */
void text_join(struct text *text, struct text *tail);

/* Adds `line`, broken at spaces where it is too long. `continuation` ends each part but the last. */
void text_wrap(struct text *text, int indent, const char *line, const char *continuation);

/* Adds `template`, with each @NAME@ replaced. `fields` holds names and values in turn, then NULL. */
void text_fill(struct text *text, const char *template, const char *const *fields);

/* Starts zeroed. */
struct text_pool {
    struct arena *arena;
    bool failed;
};

/* Zeroed memory that lives as long as the pool, or NULL. */
void *pool_allocate(struct text_pool *pool, size_t size);

/* These never return NULL. pool_take moves the text into the pool and leaves it empty. */
__attribute__((format(printf, 2, 3))) const char *pool_printf(struct text_pool *pool, const char *format,
                                                              ...);
const char *pool_take(struct text_pool *pool, struct text *text);

/* The pool may be used again, and still remembers a failure. */
void pool_free(struct text_pool *pool);

#endif
