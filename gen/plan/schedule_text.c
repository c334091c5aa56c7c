/* The text form of a schedule. People keep it in files, so a word may be added but never changed. */
#include "gen/plan/schedule.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LARGEST_NUMBER = 1 << 20 };

const char *const lane_mode_names[] = {
    [LANES_CHANNELS] = "channels", [LANES_ROW] = "row", [LANES_TAPS] = "taps"};

/* Words that would give their default are left out. */
void schedule_format(const struct schedule *schedule, char text[SCHEDULE_TEXT_SIZE])
{
    const struct {
        const char *name;
        int value, otherwise;
    } words[] = {
        {"carry", schedule->carry, 0},
        {"lanes_first", schedule->lanes_first, 0},
        {"split", schedule->split, 0},
        {"scatter", schedule->scatter, 0},
        {"stream", schedule->stream, 0},
        {"prefetch", schedule->prefetch, 0},
        {"unit_kib", schedule->unit_kib, general_schedule(1).unit_kib},
    };
    int length = snprintf(text, SCHEDULE_TEXT_SIZE, "%s=%d strip=%d tile=%d,%d,%d",
                          lane_mode_names[schedule->mode], schedule->lanes, schedule->strip,
                          schedule->tile[AXIS_D], schedule->tile[AXIS_H], schedule->tile[AXIS_W]);
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (words[i].value != words[i].otherwise)
            length +=
                snprintf(text + length, SCHEDULE_TEXT_SIZE - length, " %s=%d", words[i].name, words[i].value);
}

bool schedule_take(const char **cursor, const char *prefix, int *number)
{
    size_t length = strlen(prefix);
    if (strncmp(*cursor, prefix, length) != 0)
        return false;
    char *end = NULL;
    long value = strtol(*cursor + length, &end, 10);
    if (end == *cursor + length || value < 0 || value > LARGEST_NUMBER)
        return false;
    *number = (int)value;
    *cursor = end;
    return true;
}

static bool take_flag(const char **cursor, const char *prefix, bool *flag)
{
    int number = 0;
    if (!schedule_take(cursor, prefix, &number))
        return false;
    *flag = number != 0;
    return true;
}

static bool take_mode(const char **cursor, struct schedule *schedule)
{
    for (int mode = LANES_CHANNELS; mode <= LANES_TAPS; mode++) {
        size_t length = strlen(lane_mode_names[mode]);
        if (strncmp(*cursor, lane_mode_names[mode], length) == 0) {
            schedule->mode = mode;
            *cursor += length;
            return schedule_take(cursor, "=", &schedule->lanes);
        }
    }
    return false;
}

static bool take_word(const char **cursor, struct schedule *schedule)
{
    if (schedule_take(cursor, "tile=", &schedule->tile[AXIS_D]))
        return schedule_take(cursor, ",", &schedule->tile[AXIS_H]) &&
               schedule_take(cursor, ",", &schedule->tile[AXIS_W]);
    return schedule_take(cursor, "strip=", &schedule->strip) ||
           take_flag(cursor, "carry=", &schedule->carry) ||
           take_flag(cursor, "lanes_first=", &schedule->lanes_first) ||
           take_flag(cursor, "split=", &schedule->split) || take_flag(cursor, "stream=", &schedule->stream) ||
           take_flag(cursor, "scatter=", &schedule->scatter) ||
           schedule_take(cursor, "prefetch=", &schedule->prefetch) ||
           schedule_take(cursor, "unit_kib=", &schedule->unit_kib) || take_mode(cursor, schedule);
}

bool schedule_parse(const char *text, struct schedule *schedule)
{
    *schedule = general_schedule(1);
    for (text += strspn(text, " "); *text; text += strspn(text, " "))
        if (!take_word(&text, schedule))
            return false;
    return true;
}
