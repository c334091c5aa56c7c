#include "cli/files/json_text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Rewrites lenient JSON as strict JSON, one token at a time. */
struct rewriter {
    const char *at, *end;
    FILE *out;
    size_t written;
    int depth;
    bool after_value;
    const char *fault; /* what is wrong at `at`, or NULL */
};

static bool starts_with(const char *at, const char *end, const char *prefix)
{
    size_t length = strlen(prefix);
    return (size_t)(end - at) >= length && memcmp(at, prefix, length) == 0;
}

/* Skips white space and comments. Stops at a comment that is never closed. */
static const char *skip_blanks(const char *at, const char *end)
{
    while (at < end) {
        if (isspace((unsigned char)*at)) {
            at++;
        } else if (starts_with(at, end, "//")) {
            while (at < end && *at != '\n' && *at != '\r')
                at++;
        } else if (starts_with(at, end, "/*")) {
            const char *close = memmem(at + 2, end - at - 2, "*/", 2);
            if (!close)
                break;
            at = close + 2;
        } else {
            break;
        }
    }
    return at;
}

static bool in_word(char c)
{
    return isalnum((unsigned char)c) || c == '+' || c == '-' || c == '.';
}

static const char *token_end(const char *at, const char *end)
{
    const char *next = at + 1;
    if (*at == '"') {
        while (next < end && *next != '"')
            next += *next == '\\' && next + 1 < end ? 2 : 1;
        return next < end ? next + 1 : end;
    }
    while (in_word(*at) && next < end && in_word(*next))
        next++;
    return next;
}

static void put(struct rewriter *rewriter, const char *text, size_t length)
{
    if (rewriter->out)
        fwrite(text, 1, length, rewriter->out);
    rewriter->written += length;
}

static void put_text(struct rewriter *rewriter, const char *text)
{
    put(rewriter, text, strlen(text));
}

/* Jansson rejects a whole file for one number that it cannot hold. Passing such numbers on lets the
 * refusal name their key. */
static void put_word(struct rewriter *rewriter, size_t length)
{
    char word[400], *rest;
    if (length >= sizeof word) {
        put(rewriter, rewriter->at, length);
        return;
    }
    memcpy(word, rewriter->at, length);
    word[length] = '\0';
    double number = strtod(word, &rest);
    if (*rest == '\0' && !isfinite(number)) {
        put_text(rewriter, isnan(number) ? "\"NaN\"" : number > 0 ? "\"Infinity\"" : "\"-Infinity\"");
        return;
    }
    put(rewriter, word, length);
    errno = 0;
    (void)strtoll(word, &rest, 10);
    if (*rest == '\0' && errno == ERANGE)
        put_text(rewriter, ".0");
}

static bool is_trailing_comma(const struct rewriter *rewriter)
{
    if (*rewriter->at != ',' || !rewriter->after_value)
        return false;
    const char *next = skip_blanks(rewriter->at + 1, rewriter->end);
    return next < rewriter->end && (*next == ']' || *next == '}');
}

static void put_token(struct rewriter *rewriter)
{
    char first = *rewriter->at;
    rewriter->depth += (first == '[' || first == '{') - (first == ']' || first == '}');
    if (rewriter->depth > JSON_MAX_NESTING)
        rewriter->fault = "lists and objects nest deeper than the limit of 32";
    else if (starts_with(rewriter->at, rewriter->end, "/*"))
        rewriter->fault = "this comment is never closed";
    if (rewriter->fault)
        return;

    size_t length = token_end(rewriter->at, rewriter->end) - rewriter->at;
    if (in_word(first))
        put_word(rewriter, length);
    else if (!is_trailing_comma(rewriter))
        put(rewriter, rewriter->at, length);
    rewriter->after_value = !strchr("[{,:", first);
    rewriter->at += length;
}

/* Rewrites until `limit` bytes are written, and returns where the last token starts in the source. */
static const char *rewrite(struct rewriter *rewriter, size_t limit)
{
    const char *token = rewriter->at;
    while (!rewriter->fault && rewriter->written < limit) {
        const char *next = skip_blanks(rewriter->at, rewriter->end);
        if (next == rewriter->end)
            break;
        if (next != rewriter->at)
            put_text(rewriter, " ");
        token = rewriter->at = next;
        put_token(rewriter);
    }
    return token;
}

static void syntax_error(const char *path, const char *text, const char *place, const char *fault,
                         struct poolc_error *error)
{
    int line = 1, column = 1;
    for (const char *at = text; at < place; at++) {
        if (*at == '\n' || (*at == '\r' && at[1] != '\n')) {
            line++;
            column = 1;
        } else if ((*at & 0xc0) != 0x80) {
            column++;
        }
    }
    error_set(error, POOLC_REFUSED, NULL, "%s:%d:%d: %s (line %d, column %d)", path, line, column, fault,
              line, column);
}

static const char *describe(const json_error_t *fault)
{
    switch (json_error_code(fault)) {
    case json_error_premature_end_of_input:
        return "the file ends too early; it may have been cut off";
    case json_error_end_of_input_expected:
        return "text follows the end of the JSON; put several specs in one list";
    case json_error_invalid_utf8:
        return "this is not UTF-8; save the file as UTF-8";
    case json_error_null_character:
    case json_error_null_byte_in_key:
        return "text may not hold \\u0000";
    default:
        return fault->text;
    }
}

json_t *json_parse_text(const char *path, const char *text, size_t size, struct poolc_error *error)
{
    const char *end = text + size;
    if (starts_with(text, end, "\xef\xbb\xbf"))
        text += 3;
    if (skip_blanks(text, end) == end) {
        error_set(error, POOLC_REFUSED, NULL, "%s: is empty", path);
        return NULL;
    }
    if (memchr(text, '\0', end - text)) {
        error_set(error, POOLC_REFUSED, NULL, "%s: holds NUL bytes; save it as UTF-8 text", path);
        return NULL;
    }

    char *strict = NULL;
    size_t strict_size = 0;
    struct rewriter rewriter = {.at = text, .end = end, .out = open_memstream(&strict, &strict_size)};
    const char *last_token = rewrite(&rewriter, SIZE_MAX);
    json_t *json = NULL;
    json_error_t fault;
    if (!rewriter.out || fclose(rewriter.out) != 0) {
        error_set(error, POOLC_NO_MEMORY, NULL, "%s: out of memory", path);
    } else if (rewriter.fault) {
        syntax_error(path, text, last_token, rewriter.fault, error);
    } else {
        json = json_loadb(strict, strict_size, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &fault);
        if (!json) {
            struct rewriter replay = {.at = text, .end = end};
            syntax_error(path, text, rewrite(&replay, fault.position), describe(&fault), error);
        }
    }
    free(strict);
    return json;
}

const char *json_quote(const json_t *value, char text[JSON_QUOTE_SIZE])
{
    char *whole = json_dumps(value, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    if (snprintf(text, JSON_QUOTE_SIZE, "%s", whole ? whole : "missing") >= JSON_QUOTE_SIZE)
        memcpy(text + JSON_QUOTE_SIZE - sizeof "...", "...", sizeof "...");
    free(whole);
    return text;
}

void copy_printable(char *copy, size_t size, const char *text)
{
    snprintf(copy, size, "%s", text);
    for (; *copy; copy++)
        if (*copy < ' ' || *copy > '~' || *copy == '"')
            *copy = '?';
}
