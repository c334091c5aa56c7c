/* The text form of a schedule. People keep it in files, so a word may be added but never changed. */
#include "gen/plan/schedule.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_NUMBER = 1 << 20 };

#define AT(member) offsetof(struct schedule, member)

/* A schedule begins with one of these, which also gives its lanes. */
static const struct schedule_word modes[] = {
    [LANES_CHANNELS] = {"channels", 1, {AT(lanes)}, 0},
    [LANES_ROW] = {"row", 1, {AT(lanes)}, 0},
    [LANES_TAPS] = {"taps", 1, {AT(lanes)}, 0},
};

/* In the order in which they are printed. Defaults are those of the general schedule. */
static const struct schedule_word words[] = {
    {"strip", 1, {AT(strip)}, WORD_ALWAYS_PRINTED | WORD_ON_GPU},
    {"tile", 3, {AT(tile[AXIS_D]), AT(tile[AXIS_H]), AT(tile[AXIS_W])}, WORD_ALWAYS_PRINTED | WORD_ON_GPU},
    {"carry", 1, {AT(carry)}, WORD_IS_BOOL},
    {"lanes_first", 1, {AT(lanes_first)}, WORD_IS_BOOL | WORD_ON_GPU},
    {"flat", 1, {AT(flat)}, 0},
    {"split", 1, {AT(split)}, WORD_IS_BOOL},
    {"scatter", 1, {AT(scatter)}, WORD_IS_BOOL},
    {"stream", 1, {AT(stream)}, WORD_IS_BOOL},
    {"prefetch", 1, {AT(prefetch)}, 0},
    {"unit_kib", 1, {AT(unit_kib)}, 0},
};
enum { MODE_COUNT = sizeof modes / sizeof *modes, WORD_COUNT = sizeof words / sizeof *words };

static int number_of(const struct schedule_word *word, int i, const void *schedule)
{
    const void *member = (const char *)schedule + word->offsets[i];
    return word->flags & WORD_IS_BOOL ? *(const bool *)member : *(const int *)member;
}

void word_append(const struct schedule_word *word, const void *schedule, char text[SCHEDULE_TEXT_SIZE])
{
    size_t length = strlen(text);
    snprintf(text + length, SCHEDULE_TEXT_SIZE - length, "%s%s", length ? " " : "", word->name);
    for (int i = 0; i < word->count; i++) {
        length = strlen(text);
        snprintf(text + length, SCHEDULE_TEXT_SIZE - length, "%c%d", i ? ',' : '=',
                 number_of(word, i, schedule));
    }
}

int word_take(const struct schedule_word *choices, int count, const char **cursor, void *schedule)
{
    size_t length = strcspn(*cursor, "=");
    const struct schedule_word *word = choices;
    while (word < choices + count &&
           (strlen(word->name) != length || strncmp(*cursor, word->name, length) != 0))
        word++;
    char *at = (char *)*cursor + length;
    for (int i = 0; word < choices + count && *at == (i ? ',' : '='); i++) {
        const char *digits = at + 1;
        long number = strtol(digits, &at, 10);
        if (at == digits || number < 0 || number > LARGEST_NUMBER)
            break;
        void *member = (char *)schedule + word->offsets[i];
        if (word->flags & WORD_IS_BOOL)
            *(bool *)member = number != 0;
        else
            *(int *)member = (int)number;
        if (i == word->count - 1) {
            *cursor = at + strspn(at, " ");
            return (int)(word - choices);
        }
    }
    return -1;
}

void schedule_append(const struct schedule *schedule, bool on_gpu, char text[SCHEDULE_TEXT_SIZE])
{
    const struct schedule general = general_schedule(1);
    word_append(&modes[schedule->mode], schedule, text);
    for (const struct schedule_word *word = words; word < words + WORD_COUNT; word++)
        if ((!on_gpu || word->flags & WORD_ON_GPU) &&
            (word->flags & WORD_ALWAYS_PRINTED ||
             number_of(word, 0, schedule) != number_of(word, 0, &general)))
            word_append(word, schedule, text);
}

void schedule_format(const struct schedule *schedule, char text[SCHEDULE_TEXT_SIZE])
{
    text[0] = '\0';
    schedule_append(schedule, false, text);
}

bool schedules_are_equal(const struct schedule *a, const struct schedule *b)
{
    bool equal = a->mode == b->mode && a->lanes == b->lanes;
    for (const struct schedule_word *word = words; equal && word < words + WORD_COUNT; word++)
        for (int i = 0; i < word->count; i++)
            equal = equal && number_of(word, i, a) == number_of(word, i, b);
    return equal;
}

bool schedule_parse(const char *text, struct schedule *schedule)
{
    *schedule = general_schedule(1);
    for (text += strspn(text, " "); *text;) {
        int mode = word_take(modes, MODE_COUNT, &text, schedule);
        if (mode >= 0)
            schedule->mode = mode;
        else if (word_take(words, WORD_COUNT, &text, schedule) < 0)
            return false;
    }
    return true;
}
