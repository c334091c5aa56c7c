#include "problem/real_text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "include/poolc.h"

enum { POINT_SIZE = 8 };

/* localeconv would tell, but is not safe among threads. */
static const char *locale_point(char half[POINT_SIZE])
{
    snprintf(half, POINT_SIZE, "%.1f", 0.5);
    half[strlen(half) - 1] = '\0';
    return half + 1;
}

/* Copies `length` bytes of `text`, with the first `from` among them replaced. Returns how many precede it. */
static size_t exchange(char *copy, size_t size, const char *text, size_t length, const char *from,
                       const char *to)
{
    const char *found = strstr(text, from);
    size_t before = found && found < text + length ? (size_t)(found - text) : length;
    size_t after = before < length ? before + strlen(from) : length;
    snprintf(copy, size, "%.*s%s%.*s", (int)before, text, before < length ? to : "", (int)(length - after),
             text + after);
    return before;
}

void real_print(double value, char text[REAL_TEXT_SIZE])
{
    char digits[REAL_TEXT_SIZE], half[POINT_SIZE];
    int precision = 15;
    do
        snprintf(digits, sizeof digits, "%.*g", precision, value);
    while (precision++ < 17 && strtod(digits, NULL) != value);
    exchange(text, REAL_TEXT_SIZE, digits, strlen(digits), locale_point(half), ".");
}

size_t real_parse(const char *text, double *value)
{
    char digits[POOLC_KEY_SIZE + POINT_SIZE], half[POINT_SIZE], *end;
    const char *point = locale_point(half);
    size_t whole =
        exchange(digits, sizeof digits, text, strcspn(text, point[0] == '.' ? "" : point), ".", point);
    *value = strtod(digits, &end);
    size_t length = end - digits;
    return length > whole ? length + 1 - strlen(point) : length;
}
