/* For backends that build source text with the user's compiler. Starting one costs as much as several
 * kernels, so jobs are built in batches, each of which is loaded as a library. */
#ifndef POOLC_CLI_BATCH_H
#define POOLC_CLI_BATCH_H

#include "cli/backends/backend.h"
#include "gen/emit/blob.h"

enum { BATCH_JOBS = 24, FUNCTION_NAME_SIZE = 16 };

/* Starts zeroed. */
struct batch {
    int count;
    const struct job *jobs[BATCH_JOBS];
    char names[BATCH_JOBS][FUNCTION_NAME_SIZE]; /* specs of different files may share theirs */
    void *library;
    const struct job *alone_until; /* the end of a batch that failed, whose jobs now each get their own */
};

struct batch_recipe {
    const char *source_name;
    enum poolc_status (*print)(const struct runner *runner, const struct batch *batch, struct blob *source,
                               struct poolc_error *error);
    enum poolc_status (*compile)(const struct runner *runner, char *source, char *library,
                                 struct poolc_error *error);
};

/* Makes sure that the library holds the runner's job, and writes its place in the batch. */
enum poolc_status batch_load(struct batch *batch, const struct batch_recipe *recipe,
                             const struct runner *runner, int *place, struct poolc_error *error);
void batch_close(struct batch *batch);

#endif
