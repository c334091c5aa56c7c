/* Kernels as `poolc compile --emit c` writes them, built by the user's C compiler and loaded as a library. */
#include "cli/backends/batch.h"
#include "gen/bundle.h"
#include "problem/table.h"
#include "runtime/kernel.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

struct emitted_c {
    struct batch batch;
    int rows[BATCH_JOBS]; /* of its jobs, in the table */
    struct poolc_kernel *kernel;
    void (*function)(void);
    int (*output)(const int64_t *input, int64_t *pooled); /* of an open spec */
};

static void find_rows(struct emitted_c *state, const struct bundle_function *functions)
{
    for (int i = 0, rows = 0; i < state->batch.count; i++) {
        int owner = 0;
        while (strcmp(functions[owner].kernels->symbol, functions[i].kernels->symbol) != 0)
            owner++;
        state->rows[i] = owner < i ? state->rows[owner] : rows++;
    }
}

static enum poolc_status print(const struct runner *runner, const struct batch *batch, struct blob *source,
                               struct poolc_error *error)
{
    struct bundle_function functions[BATCH_JOBS];
    for (int i = 0; i < batch->count; i++) {
        const struct job *job = batch->jobs[i];
        functions[i] = (struct bundle_function){.name = batch->names[i],
                                                .problem = &job->spec->problem,
                                                .batch = job->spec->batch,
                                                .schedules = {job->schedule[0] ? job->schedule : NULL}};
    }
    struct bundle bundle = {.stem = "batch",
                            .functions = functions,
                            .count = batch->count,
                            .variants = {runner->target},
                            .variant_count = 1};
    enum poolc_status status = bundle_build(&bundle, error);
    if (status == POOLC_OK)
        status = bundle_print_c(&bundle, source, error);
    if (status == POOLC_OK)
        find_rows(runner->state, functions);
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

static enum poolc_status load(struct runner *runner, struct poolc_error *error)
{
    struct emitted_c *state = runner->state;
    static const struct batch_recipe recipe = {"batch.c", print, compile};
    int place = 0;
    enum poolc_status status = batch_load(&state->batch, &recipe, runner, &place, error);
    if (status != POOLC_OK)
        return status;
    const struct batch *batch = &state->batch;
    const struct poolc_table *table = dlsym(batch->library, "batch_table");
    state->function = (void (*)(void))dlsym(batch->library, batch->names[place]);
    char output_name[FUNCTION_NAME_SIZE + sizeof "_output"];
    snprintf(output_name, sizeof output_name, "%s_output", batch->names[place]);
    state->output = (int (*)(const int64_t *, int64_t *))dlsym(batch->library, output_name);
    if (!table || !state->function || (spec_is_open(runner->job->spec) && !state->output))
        return error_set(error, POOLC_FAILED, NULL, "the compiled C does not export its functions");

    const struct table_row *row = &table->rows[state->rows[place]];
    kernel_free(state->kernel);
    state->kernel =
        kernel_from_function(&runner->job->spec->problem, row->function, row->units_per_sample, error);
    runner->kernel = state->kernel;
    return state->kernel ? POOLC_OK : POOLC_NO_MEMORY;
}

static int tensor_count(const struct runner *runner)
{
    return runner->kernel->signature.inputs + runner->kernel->signature.outputs;
}

CALLS_GENERATED_CODE static bool output_shape(const struct runner *runner, const int64_t *input,
                                              int64_t *pooled)
{
    const struct emitted_c *state = runner->state;
    return state->output(input, pooled) == 0;
}

CALLS_GENERATED_CODE static bool run_sized(const struct runner *runner, const int64_t *input,
                                           void *const *tensors)
{
    void (*function)(void) = ((const struct emitted_c *)runner->state)->function;
    if (tensor_count(runner) == 2)
        return ((int (*)(void *, void *, const int64_t *))function)(tensors[0], tensors[1], input) == 0;
    return ((int (*)(void *, void *, void *, const int64_t *))function)(tensors[0], tensors[1], tensors[2],
                                                                        input) == 0;
}

CALLS_GENERATED_CODE static enum poolc_status run_whole(void *context, void *const *tensors, int round,
                                                        struct poolc_error *error)
{
    const struct runner *runner = context;
    void (*function)(void) = ((const struct emitted_c *)runner->state)->function;
    (void)round;
    if (spec_is_open(runner->job->spec))
        return run_sized(runner, tensors[tensor_count(runner)], tensors)
                   ? POOLC_OK
                   : error_set(error, POOLC_FAILED, NULL, "the function refused a valid shape");
    if (tensor_count(runner) == 2)
        ((void (*)(void *, void *))function)(tensors[0], tensors[1]);
    else
        ((void (*)(void *, void *, void *))function)(tensors[0], tensors[1], tensors[2]);
    return POOLC_OK;
}

static enum outcome run(struct runner *runner, struct operands *operands, struct poolc_error *error)
{
    return run_on_cpu(runner, run_whole, operands, error);
}

static void close_library(struct runner *runner)
{
    struct emitted_c *state = runner->state;
    kernel_free(state->kernel);
    batch_close(&state->batch);
}

const struct backend c_backend = {
    .name = "c",
    .state_size = sizeof(struct emitted_c),
    .compiles = true,
    .load = load,
    .run = run,
    .close = close_library,
    .sized = &(const struct sized_entries){.output = output_shape, .run = run_sized}};
