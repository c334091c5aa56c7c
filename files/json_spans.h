/* Finds values in the text of a file, so that one can be changed and comments and layout stay. The text must
 * end with a NUL and be one that json_parse_text takes. A value is given by its first character. */
#ifndef POOLC_FILES_JSON_SPANS_H
#define POOLC_FILES_JSON_SPANS_H

/* The outermost value. */
const char *span_root(const char *text);

/* Just past the value's last character. */
const char *span_end(const char *value);

/* The items of a list, or an object's keys and values in turn. Both return NULL after the last. */
const char *span_first(const char *container);
const char *span_next(const char *item);

/* The value of a key, or NULL. */
const char *span_member(const char *object, const char *key);

/* Just past the last item, or past the opening bracket if there is none: where another can be added. */
const char *span_items_end(const char *container);

#endif
