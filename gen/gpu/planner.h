/* Chooses GPU schedules by rule, from the shape alone. */
#ifndef POOLC_GPU_PLANNER_H
#define POOLC_GPU_PLANNER_H

#include "gen/gpu/schedule.h"

enum { MAX_GPU_CHOICES = 32 };

struct gpu_choices {
    struct gpu_schedule schedules[MAX_GPU_CHOICES];
    int count;
};

/* Lists schedules that fit, the most promising first. The last has a thread for each output, and loops over
 * all else. */
void gpu_plan_choices(const struct nest *nest, struct gpu_choices *choices);

/* The same for huge samples of open sizes, in single elements. Their code is rarely run, so it should be
 * short. */
void gpu_plan_huge(const struct nest *nest, struct gpu_choices *choices);

/* The schedule with which the threads of a GPU_WINDOWS block run the forward pass over its windows: in teams
 * if those are few and long. */
struct gpu_schedule gpu_plan_forward(const struct nest *forward, const struct schedule *backward,
                                     const int64_t windows[SIDE_COUNT], int threads);

/* A sentence for people. */
const char *gpu_plan_reason(const struct gpu_schedule *schedule);

#endif
