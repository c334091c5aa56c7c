/* Lists and objects are read here, so that their memory can be counted and equal numbers can share theirs.
 * Jansson reads each string and number. */
#include "files/json_text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The bytes that Jansson and malloc take for each thing, beside any text. A list grows by doubling. */
enum {
    OBJECT_COST = 224,
    MEMBER_COST = 112,
    LIST_COST = 128,
    ENTRY_COST = 16,
    STRING_COST = 80,
    NUMBER_COST = 32
};

enum { RECENT_BITS = 12 };

struct reader {
    const char *at, *end;
    size_t memory;
    bool failed;
    char fault[JSON_ERROR_TEXT_LENGTH]; /* what is wrong at `at` */

    /* Values by a hash of their text, if that is short. Only this lets a file of "0," fit in memory. */
    struct recent {
        uint64_t text;
        json_t *value;
    } recent[1 << RECENT_BITS];
};

static const char cut_off[] = "the file ends too early; it may have been cut off";

static bool starts_with(const char *at, const char *end, const char *prefix)
{
    while (*prefix && at != end && *at == *prefix)
        at++, prefix++;
    return !*prefix;
}

const char *json_skip_mark(const char *text, const char *end)
{
    static const char mark[] = "\xef\xbb\xbf";
    return starts_with(text, end, mark) ? text + strlen(mark) : text;
}

const char *json_skip_blanks(const char *at, const char *end)
{
    while (at != end) {
        if (isspace((unsigned char)*at)) {
            at++;
        } else if (starts_with(at, end, "//")) {
            while (at != end && *at && *at != '\n' && *at != '\r')
                at++;
        } else if (starts_with(at, end, "/*")) {
            const char *close = end ? memmem(at + 2, end - at - 2, "*/", 2) : strstr(at + 2, "*/");
            if (!close)
                break;
            at = close + 2;
        } else {
            break;
        }
    }
    return at;
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80; /* in UTF-8 */
}

static bool in_word(char c)
{
    return isalnum((unsigned char)c) || c == '+' || c == '-' || c == '.';
}

const char *json_token_end(const char *at, const char *end)
{
    const char *next = at + 1;
    if (*at == '"') {
        while (next != end && *next != '"')
            next += *next == '\\' && next + 1 != end ? 2 : 1;
        return next != end ? next + 1 : end;
    }
    while (next != end && (in_word(*at) ? in_word(*next) : continues_character(*next)))
        next++;
    return next;
}

/* Keeps the first fault, and returns false. */
static bool fail(struct reader *reader, const char *fault)
{
    if (!reader->failed)
        snprintf(reader->fault, sizeof reader->fault, "%s", fault);
    reader->failed = true;
    return false;
}

static bool fail_at_token(struct reader *reader, const char *fault)
{
    if (starts_with(reader->at, reader->end, "/*"))
        return fail(reader, "this comment is never closed");
    return fail(reader, reader->at == reader->end ? cut_off : fault);
}

static bool spend(struct reader *reader, size_t bytes)
{
    reader->memory += bytes;
    return reader->memory <= JSON_MAX_MEMORY ||
           fail(reader, "the file has too many values: these take the limit of 640 MiB of memory; split it");
}

/* Moves to the next token, and returns its first character, or NUL at the end. */
static char peek(struct reader *reader)
{
    reader->at = json_skip_blanks(reader->at, reader->end);
    return (char)(reader->at < reader->end ? *reader->at : '\0');
}

static bool take(struct reader *reader, char mark)
{
    bool found = peek(reader) == mark;
    reader->at += found;
    return found;
}

static const char *describe(const json_error_t *fault)
{
    switch (json_error_code(fault)) {
    case json_error_premature_end_of_input:
        return cut_off;
    case json_error_end_of_input_expected:
        return "this is not a number, true, false or null";
    case json_error_invalid_utf8:
        return "this is not UTF-8; save the file as UTF-8";
    case json_error_null_character:
        return "text may not hold \\u0000";
    default:
        return *fault->text ? fault->text : "out of memory";
    }
}

static json_t *decode_non_finite(const char *token, size_t length)
{
    char word[400] = "", *rest; /* room for the 309 digits at which a double overflows */
    if (length >= sizeof word)
        return NULL;
    double number = strtod(memcpy(word, token, length), &rest);
    if (*rest || isfinite(number))
        return NULL;
    return json_string(isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
}

/* A number that Jansson cannot hold is passed on in another form, so that its refusal can name its key. */
static json_t *decode(struct reader *reader, size_t length)
{
    json_error_t fault;
    json_t *value = json_loadb(reader->at, length, JSON_DECODE_ANY, &fault);
    if (!value)
        value = decode_non_finite(reader->at, length);
    if (!value)
        value = json_loadb(reader->at, length, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, &fault);
    if (value)
        spend(reader, json_is_string(value) ? STRING_COST + length : NUMBER_COST);
    else
        fail(reader, describe(&fault));
    return value;
}

static json_t *read_scalar(struct reader *reader)
{
    size_t length = json_token_end(reader->at, reader->end) - reader->at;
    uint64_t text = 0;
    if (length <= sizeof text)
        memcpy(&text, reader->at, length);
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15; /* Fibonacci hashing */
    struct recent *recent = &reader->recent[text * golden_ratio >> (64 - RECENT_BITS)];
    if (!text || recent->text != text) {
        json_decref(recent->value);
        *recent = (struct recent){text, decode(reader, length)};
    }
    reader->at += recent->value ? length : 0;
    return json_incref(recent->value);
}

static json_t *read_value(struct reader *reader, int depth);

static bool read_entry(struct reader *reader, json_t *list, int depth)
{
    if (depth == 1 && json_array_size(list) == JSON_MAX_ENTRIES)
        return fail(reader, "the file's list has more entries than the limit of 100000");
    return spend(reader, ENTRY_COST) &&
           (json_array_append_new(list, read_value(reader, depth)) == 0 || fail(reader, "out of memory"));
}

static bool read_member(struct reader *reader, json_t *object, int depth)
{
    if (peek(reader) != '"')
        return fail_at_token(reader, "a key in double quotes is expected");
    const char *start = reader->at;
    json_t *key = read_scalar(reader);
    const char *name = json_string_value(key);
    if (name && json_object_get(object, name)) {
        char quoted[JSON_QUOTE_SIZE], fault[sizeof reader->fault];
        snprintf(fault, sizeof fault, "duplicate object key near '%s'", json_quote(key, quoted));
        reader->at = start;
        fail(reader, fault);
    }
    bool read = !reader->failed && spend(reader, MEMBER_COST + json_string_length(key)) &&
                (take(reader, ':') || fail_at_token(reader, "':' is expected")) &&
                json_object_set_new_nocheck(object, name, read_value(reader, depth)) == 0;
    json_decref(key);
    return read || fail(reader, "out of memory");
}

static json_t *read_container(struct reader *reader, int depth)
{
    bool is_list = *reader->at++ == '[';
    char closing = is_list ? ']' : '}';
    json_t *container = is_list ? json_array() : json_object();
    bool well = container ? spend(reader, is_list ? LIST_COST : OBJECT_COST) : fail(reader, "out of memory");
    while (well && !take(reader, closing))
        well = (is_list ? read_entry : read_member)(reader, container, depth) &&
               (take(reader, ',') || peek(reader) == closing ||
                fail_at_token(reader, is_list ? "',' or ']' is expected" : "',' or '}' is expected"));
    if (well)
        return container;
    json_decref(container);
    return NULL;
}

/* `depth` counts the lists and objects around the value. */
static json_t *read_value(struct reader *reader, int depth)
{
    char first = peek(reader);
    if (!first || strchr("]},:/", first))
        fail_at_token(reader, "a value is expected");
    else if (first != '[' && first != '{')
        return read_scalar(reader);
    else if (depth == JSON_MAX_NESTING)
        fail(reader, "lists and objects nest deeper than the limit of 32");
    else
        return read_container(reader, depth + 1);
    return NULL;
}

static void report_fault(const char *path, const char *text, const struct reader *reader,
                         struct poolc_error *error)
{
    int line = 1, column = 1;
    for (const char *at = text; at < reader->at; at++) {
        if (*at == '\n' || (*at == '\r' && !starts_with(at, reader->end, "\r\n"))) {
            line++;
            column = 1;
        } else if (!continues_character(*at)) {
            column++;
        }
    }
    error_set(error, POOLC_REFUSED, NULL, "%s:%d:%d: %s (line %d, column %d)", path, line, column,
              reader->fault, line, column);
}

json_t *json_parse_text(const char *path, const char *text, size_t size, struct poolc_error *error)
{
    const char *end = text + size;
    text = json_skip_mark(text, end);
    if (json_skip_blanks(text, end) == end) {
        error_set(error, POOLC_REFUSED, NULL, "%s: is empty", path);
        return NULL;
    }
    if (memchr(text, '\0', end - text)) {
        error_set(error, POOLC_REFUSED, NULL, "%s: holds NUL bytes; save it as UTF-8 text", path);
        return NULL;
    }
    struct reader *reader = calloc(1, sizeof *reader);
    if (!reader) {
        error_set(error, POOLC_NO_MEMORY, NULL, "%s: out of memory", path);
        return NULL;
    }

    reader->at = text;
    reader->end = end;
    json_t *json = read_value(reader, 0);
    if (!reader->failed && peek(reader))
        fail_at_token(reader, "text follows the end of the JSON; put several specs in one list");
    if (reader->failed) {
        report_fault(path, text, reader, error);
        json_decref(json);
        json = NULL;
    }
    for (int i = 0; i < 1 << RECENT_BITS; i++)
        json_decref(reader->recent[i].value);
    free(reader);
    return json;
}

json_t *json_given(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

/* Stops Jansson once the quote is full, so that a huge value costs nothing. */
static int extend_quote(const char *part, size_t size, void *quote)
{
    size_t room = JSON_QUOTE_SIZE - 1 - strlen(quote);
    strncat(quote, part, size < room ? size : room);
    return size > room ? -1 : 0;
}

const char *json_quote(const json_t *value, char text[JSON_QUOTE_SIZE])
{
    size_t flags = JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15);
    snprintf(text, JSON_QUOTE_SIZE, "%s", value ? "" : "missing");
    if (value && json_dump_callback(value, extend_quote, text, flags) != 0)
        memcpy(text + JSON_QUOTE_SIZE - sizeof "...", "...", sizeof "...");
    return text;
}

void copy_printable(char *copy, size_t size, const char *text)
{
    snprintf(copy, size, "%s", text);
    for (; *copy; copy++)
        if (*copy < ' ' || *copy > '~' || *copy == '"')
            *copy = '?';
}
