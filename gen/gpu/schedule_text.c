/* The text form of a GPU schedule: the method and its numbers, then words of a thread's schedule. People keep
 * it in files, so a word may be added but never changed. */
#include "gen/gpu/schedule.h"

#define AT(member) offsetof(struct gpu_schedule, member)
#define METHOD(name) {name, 1, {AT(threads)}, 0}
#define ACROSS {"across", 1, {AT(across)}, 0}
#define BOX                                                                                                  \
    {"box",                                                                                                  \
     SIDE_COUNT,                                                                                             \
     {AT(box[SIDE_OUTER]), AT(box[AXIS_D]), AT(box[AXIS_H]), AT(box[AXIS_W]), AT(box[SIDE_INNER])},          \
     0}

/* Each method has all the words of its row, in this order. */
enum { MOST_WORDS = 3 };
static const struct schedule_word words[GPU_METHOD_COUNT][MOST_WORDS] = {
    [GPU_DIRECT] = {METHOD("direct"), ACROSS},
    [GPU_TEAM] = {METHOD("team"), ACROSS, {"members", 1, {AT(team)}, 0}},
    [GPU_COPY] = {METHOD("copy"), BOX},
    [GPU_ROWS] = {METHOD("rows"), BOX},
    [GPU_WINDOWS] = {METHOD("windows"), BOX},
    [GPU_SWEEP] = {METHOD("sweep"), BOX},
};

void gpu_schedule_format(const struct gpu_schedule *schedule, char text[SCHEDULE_TEXT_SIZE])
{
    text[0] = '\0';
    for (int i = 0; i < MOST_WORDS && words[schedule->method][i].name; i++)
        word_append(&words[schedule->method][i], schedule, text);
    schedule_append(&schedule->thread, true, text);
}

bool gpu_schedule_parse(const char *text, struct gpu_schedule *schedule)
{
    *schedule = (struct gpu_schedule){0};
    while (word_take(words[schedule->method], 1, &text, schedule) < 0)
        if (++schedule->method == GPU_METHOD_COUNT)
            return false;
    for (int i = 1; i < MOST_WORDS && words[schedule->method][i].name; i++)
        if (word_take(&words[schedule->method][i], 1, &text, schedule) < 0)
            return false;
    return schedule_parse(text, &schedule->thread);
}
