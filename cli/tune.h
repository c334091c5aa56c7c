/* The parts of poolc tune: devices, the search, and tuning files. */
#ifndef POOLC_CLI_TUNE_H
#define POOLC_CLI_TUNE_H

#include "cli/command.h"
#include "gen/kernel.h"
#include "problem/operands.h"
#include "runtime/os/store.h"

struct tuner {
    const struct tune_device *device;
    struct poolc_runtime *runtime;
    const char *target; /* under which schedules are stored: a CPU, or a GPU architecture */
    int threads;
    double seconds;        /* for each spec */
    double (*clock)(void); /* in seconds */
    void *state;           /* the device's own, zeroed at first */
};

/* All that the search knows of a device. A kernel is whatever `compile` returns; many are alive at once. */
struct tune_device {
    const char *name;
    size_t state_size;

    /* Sets tuner->target. `close` is called even after a failure. */
    enum poolc_status (*open)(struct tuner *tuner, struct poolc_error *error);
    void (*close)(struct tuner *tuner);

    /* As kernel_candidates: the planner's comes first. */
    int (*candidates)(const struct tuner *tuner, const struct problem *problem,
                      struct schedule_report *candidates, int capacity);

    /* Fails with POOLC_BAD_ARGUMENT if the schedule does not fit. */
    void *(*compile)(struct tuner *tuner, const struct named_spec *spec, const char *schedule,
                     struct poolc_error *error);
    void (*free)(void *kernel);

    /* Fills the outputs, which may be of any batch. Fails with POOLC_FAILED if the kernel misbehaves. */
    enum poolc_status (*run)(struct tuner *tuner, void *kernel, struct operands *operands,
                             struct poolc_error *error);

    /* Lets the kernels take turns for about `budget` seconds, and writes the best time of each. */
    enum poolc_status (*time)(struct tuner *tuner, const struct named_spec *spec, void *const *kernels,
                              int count, double budget, double *seconds, struct poolc_error *error);
};

extern const struct tune_device tune_cpu, tune_cuda;

struct tune_result {
    char schedule[SCHEDULE_TEXT_SIZE]; /* empty if none clearly beats the planner's */
    double planned_seconds, seconds;
    int timed, candidates;
    int faulty; /* candidates that did not compile or gave a wrong result; each has been reported */
};

/* `incumbent` is an earlier winner, or empty. It is timed however short the budget is. */
enum poolc_status tune_search(struct tuner *tuner, const struct named_spec *spec, const char *incumbent,
                              struct tune_result *result, struct poolc_error *error);

/* Says that the planner's schedule takes the place of a tuned one. `origin` is a file's path. */
void report_misfit(const char *origin, const char *name, const char *target, const char *reason);

/* Tuning files. In memory, one is a JSON object of schedules by shape key and then by target. */

struct json_t *tuning_file_read(const char *path, struct poolc_error *error);

/* Returns an empty one if there is no such file yet. */
struct json_t *tuning_file_read_or_start(const char *path, struct poolc_error *error);
enum poolc_status tuning_file_write(const char *path, struct json_t *schedules, struct poolc_error *error);

/* Without a schedule these return NULL, and remove. */
const char *tuning_file_get(const struct json_t *schedules, const char *key, const char *target);
enum poolc_status tuning_file_set(struct json_t *schedules, const char *key, const char *target,
                                  const char *schedule, struct poolc_error *error);

/* Checks the request's schedule against today's generator. */
bool tuning_fits(const struct kernel_request *request, struct poolc_error *error);

/* Gives a bundle's functions the file's schedules, which must outlive them. Reports those it cannot use. */
struct bundle;
void tuning_file_apply(struct json_t *schedules, const char *path, struct bundle *bundle);
void tuning_file_apply_gpu(struct json_t *schedules, const char *path, const char *arch,
                           struct bundle *bundle);

#endif
