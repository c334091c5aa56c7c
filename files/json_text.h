/* JSON as people write it: with a byte-order mark, comments, trailing commas and bare NaN or Infinity. */
#ifndef POOLC_FILES_JSON_TEXT_H
#define POOLC_FILES_JSON_TEXT_H

#include "problem/problem.h"

#include <jansson.h>

enum {
    JSON_MAX_NESTING = 32,
    JSON_MAX_ENTRIES = 100000,   /* of a list that is the whole text */
    JSON_MAX_MEMORY = 640 << 20, /* with the text and the specs made of it, under 1 GB */
    JSON_QUOTE_SIZE = 64,
};

/* Non-finite numbers come back as the strings "NaN", "Infinity" and "-Infinity". Equal strings and numbers
 * may be one json_t, so none may be changed. A syntax error or a passed limit is reported as
 * PATH:LINE:COLUMN. */
json_t *json_parse_text(const char *path, const char *text, size_t size, struct poolc_error *error);

/* The scanner. `end` may be NULL if the text is valid and ends with a NUL. Blanks are white space and
 * comments, up to one that is never closed; the mark is that of the byte order. */
const char *json_skip_mark(const char *text, const char *end);
const char *json_skip_blanks(const char *at, const char *end);
const char *json_token_end(const char *at, const char *end);

/* An object's member, or NULL if it is absent or null, which mean the same. */
json_t *json_given(const json_t *object, const char *key);

/* Writes `value` for a message: on one line, escaped, and cut short if long. Returns `text`. */
const char *json_quote(const json_t *value, char text[JSON_QUOTE_SIZE]);

/* Copies as much of `text` as fits, keeping only what is safe to print between double quotes. */
void copy_printable(char *copy, size_t size, const char *text);

#endif
