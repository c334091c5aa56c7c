/* The text form of a GPU schedule: the method and its numbers, then words of a thread's schedule. People keep
 * it in files, so a word may be added but never changed. */
#include "gen/gpu/schedule.h"

#include <stdio.h>
#include <string.h>

static const char *const method_names[GPU_METHOD_COUNT] = {"direct", "team", "copy", "rows", "windows"};

void gpu_schedule_format(const struct gpu_schedule *schedule, char text[SCHEDULE_TEXT_SIZE])
{
    char numbers[80];
    const int *box = schedule->box;
    if (schedule->method == GPU_DIRECT)
        snprintf(numbers, sizeof numbers, "across=%d", schedule->across);
    else if (schedule->method == GPU_TEAM)
        snprintf(numbers, sizeof numbers, "across=%d members=%d", schedule->across, schedule->team);
    else
        snprintf(numbers, sizeof numbers, "box=%d,%d,%d,%d,%d", box[SIDE_OUTER], box[AXIS_D], box[AXIS_H],
                 box[AXIS_W], box[SIDE_INNER]);

    const struct schedule *thread = &schedule->thread;
    snprintf(text, SCHEDULE_TEXT_SIZE, "%s=%d %s %s=%d strip=%d tile=%d,%d,%d%s",
             method_names[schedule->method], schedule->threads, numbers, lane_mode_names[thread->mode],
             thread->lanes, thread->strip, thread->tile[AXIS_D], thread->tile[AXIS_H], thread->tile[AXIS_W],
             thread->lanes_first ? " lanes_first=1" : "");
}

static bool take_numbers(const char **cursor, struct gpu_schedule *schedule)
{
    if (schedule->method == GPU_DIRECT)
        return schedule_take(cursor, " across=", &schedule->across);
    if (schedule->method == GPU_TEAM)
        return schedule_take(cursor, " across=", &schedule->across) &&
               schedule_take(cursor, " members=", &schedule->team);
    for (int i = 0; i < SIDE_COUNT; i++)
        if (!schedule_take(cursor, i ? "," : " box=", &schedule->box[sides_outside_in[i]]))
            return false;
    return true;
}

bool gpu_schedule_parse(const char *text, struct gpu_schedule *schedule)
{
    for (enum gpu_method method = GPU_DIRECT; method < GPU_METHOD_COUNT; method++) {
        size_t length = strlen(method_names[method]);
        if (strncmp(text, method_names[method], length) != 0)
            continue;
        *schedule = (struct gpu_schedule){.method = method};
        text += length;
        return schedule_take(&text, "=", &schedule->threads) && take_numbers(&text, schedule) &&
               schedule_parse(text, &schedule->thread);
    }
    return false;
}
