/* Kernels as `poolc compile --emit c` writes them, built by the user's C compiler and loaded as a library. */
#include "cli/backends/backend.h"
#include "cli/files/file.h"
#include "gen/emit/bundle.h"
#include "runtime/kernel.h"
#include "runtime/table.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* Starting a compiler costs as much as several kernels, so jobs are built in batches. */
enum { BATCH_JOBS = 24, FUNCTION_NAME_SIZE = 16 };

struct batch {
    int count;
    const struct job *jobs[BATCH_JOBS];
    char names[BATCH_JOBS][FUNCTION_NAME_SIZE]; /* specs of different files may share theirs */
    int rows[BATCH_JOBS];                       /* in the table */
    void *library;
};

struct emitted_c {
    struct batch batch;
    const struct job *alone_until; /* the end of a batch that failed, whose jobs now each get their own */
    struct poolc_kernel *kernel;
    void (*function)(void);
};

static void find_rows(struct batch *batch, const struct bundle_function *functions)
{
    for (int i = 0, rows = 0; i < batch->count; i++) {
        int owner = 0;
        while (strcmp(functions[owner].kernels->symbol, functions[i].kernels->symbol) != 0)
            owner++;
        batch->rows[i] = owner < i ? batch->rows[owner] : rows++;
    }
}

static enum poolc_status write_source(struct batch *batch, const struct target *target, const char *path,
                                      struct poolc_error *error)
{
    struct bundle_function functions[BATCH_JOBS];
    for (int i = 0; i < batch->count; i++) {
        const struct job *job = batch->jobs[i];
        snprintf(batch->names[i], FUNCTION_NAME_SIZE, "job_%d", i);
        functions[i] = (struct bundle_function){.name = batch->names[i],
                                                .problem = &job->spec->problem,
                                                .batch = job->spec->batch,
                                                .schedules = {job->schedule[0] ? job->schedule : NULL}};
    }
    struct bundle bundle = {.stem = "batch",
                            .functions = functions,
                            .count = batch->count,
                            .variants = {target},
                            .variant_count = 1};
    struct output source = {0};
    struct output_file file;
    enum poolc_status status = bundle_build(&bundle, error);
    if (status == POOLC_OK)
        status = bundle_print_c(&bundle, &source, error);
    if (status == POOLC_OK)
        status = output_open(&file, path, error);
    if (status == POOLC_OK) {
        find_rows(batch, functions);
        fwrite(source.data, 1, source.size, file.stream);
        status = output_commit(&file, 1, error);
    }
    free(source.data);
    bundle_free(&bundle);
    return status;
}

/* The shell splits $CC and $CFLAGS into words, as make would. The paths reach it as arguments, not as code.
 */
static enum poolc_status compile(const struct runner *runner, char *source, char *library,
                                 struct poolc_error *error)
{
    char *script = "${CC:-cc} -O2 $3 $CFLAGS -shared -fPIC -o \"$2\" \"$1\" -lm";
    const char *native = cpu_best(cpu_detect());
    char *machine = native && strcmp(native, runner->target->name) == 0 ? "-march=native" : "";
    int status = run_program((char *[]){"sh", "-c", script, "sh", source, library, machine, NULL}, error);
    if (status > 0)
        error_set(error, POOLC_FAILED, NULL, "the C compiler ($CC, else cc) exited with status %d", status);
    return status == 0 ? POOLC_OK : POOLC_FAILED;
}

static enum poolc_status build(const struct runner *runner, struct batch *batch, struct poolc_error *error)
{
    char folder[FOLDER_PATH_SIZE], source[FOLDER_FILE_SIZE], library[FOLDER_FILE_SIZE];
    enum poolc_status status = folder_create(folder, error);
    snprintf(source, sizeof source, "%s/batch.c", folder);
    snprintf(library, sizeof library, "%s/batch.so", folder);
    if (status == POOLC_OK)
        status = write_source(batch, runner->target, source, error);
    if (status == POOLC_OK)
        status = compile(runner, source, library, error);
    if (status == POOLC_OK) {
        batch->library = dlopen(library, RTLD_NOW | RTLD_LOCAL);
        if (!batch->library)
            status = error_set(error, POOLC_FAILED, NULL, "cannot load the compiled C: %s", dlerror());
    }
    folder_remove(folder);
    return status;
}

/* Builds the loaded job and those after it, up to `capacity`. */
static enum poolc_status start_batch(const struct runner *runner, struct batch *batch, int capacity,
                                     struct poolc_error *error)
{
    if (batch->library)
        dlclose(batch->library);
    *batch = (struct batch){0};
    for (const struct job *job = runner->job;
         job < runner->jobs + runner->job_count && batch->count < capacity; job++)
        if (!job->spec->refusal)
            batch->jobs[batch->count++] = job;
    return build(runner, batch, error);
}

static int place_in_batch(const struct batch *batch, const struct job *job)
{
    for (int i = 0; batch->library && i < batch->count; i++)
        if (batch->jobs[i] == job)
            return i;
    return -1;
}

static enum poolc_status ensure_built(const struct runner *runner, struct poolc_error *error)
{
    struct emitted_c *state = runner->state;
    struct batch *batch = &state->batch;
    if (place_in_batch(batch, runner->job) >= 0)
        return POOLC_OK;
    if (!state->alone_until || runner->job > state->alone_until) {
        enum poolc_status status = start_batch(runner, batch, BATCH_JOBS, error);
        if (status == POOLC_OK || batch->count <= 1)
            return status;
        state->alone_until = batch->jobs[batch->count - 1];
    }
    return start_batch(runner, batch, 1, error);
}

static enum poolc_status load(struct runner *runner, struct poolc_error *error)
{
    struct emitted_c *state = runner->state;
    enum poolc_status status = ensure_built(runner, error);
    if (status != POOLC_OK)
        return status;
    const struct batch *batch = &state->batch;
    int place = place_in_batch(batch, runner->job);
    const struct poolc_table *table = dlsym(batch->library, "batch_table");
    state->function = (void (*)(void))dlsym(batch->library, batch->names[place]);
    if (!table || !state->function)
        return error_set(error, POOLC_FAILED, NULL, "the compiled C does not export its functions");

    const struct table_row *row = &table->rows[batch->rows[place]];
    kernel_free(state->kernel);
    state->kernel =
        kernel_from_function(&runner->job->spec->problem, row->function, row->units_per_sample, error);
    runner->kernel = state->kernel;
    return state->kernel ? POOLC_OK : POOLC_NO_MEMORY;
}

static enum outcome run(struct runner *runner, struct operands *operands, struct poolc_error *error)
{
    const struct emitted_c *state = runner->state;
    return run_on_cpu(runner, state->function, operands, error);
}

static void close_library(struct runner *runner)
{
    const struct emitted_c *state = runner->state;
    kernel_free(state->kernel);
    if (state->batch.library)
        dlclose(state->batch.library);
}

const struct backend c_backend = {"c", sizeof(struct emitted_c), true, load, run, close_library};
