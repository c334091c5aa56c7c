/* Someone else's implementation, run as COMMAND SPEC.json IN.npy... OUT.npy... */
#include "cli/backends/backend.h"
#include "cli/backends/server.h"
#include "files/npy.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_SKIP = 77, EXIT_SIGNALS = 128 /* a shell reports a crash above this */ };
enum { MOST_PATHS = 1 + POOLC_MAX_TENSORS };

struct exchange {
    char folder[FOLDER_PATH_SIZE];
    char spec[FOLDER_FILE_SIZE];
    char tensors[POOLC_MAX_TENSORS][FOLDER_FILE_SIZE];
};

/* The command need not know of open sizes: it gets the fixed spec of the operands' shape. */
static char *fixed_spec_line(const struct named_spec *spec, const struct operands *operands)
{
    int64_t input[MOST_AXES];
    input_shape(operands->problem, operands->batch, input);
    struct named_spec fixed;
    return spec_line(spec_is_open(spec) && spec_bind(spec, input, &fixed, NULL) == POOLC_OK ? &fixed : spec);
}

static enum poolc_status write_inputs(const struct exchange *exchange, const struct named_spec *spec,
                                      const struct operands *operands, struct poolc_error *error)
{
    char *line = fixed_spec_line(spec, operands);
    if (!line)
        return error_no_memory(error);
    struct output_file files[1 + POOLC_MAX_TENSORS] = {
        {exchange->spec, .content = line, .size = strlen(line)}};
    struct npy_content contents[POOLC_MAX_TENSORS];
    for (int i = 0; i < operands->signature.inputs; i++) {
        contents[i] = (struct npy_content){operands, i};
        files[1 + i] = npy_output(exchange->tensors[i], &contents[i]);
    }
    enum poolc_status status = output_files_write(files, 1 + operands->signature.inputs, error);
    free(line);
    return status;
}

/* `paths` ends with NULL. */
static int run_once(const struct runner *runner, char *const *paths, struct poolc_error *error)
{
    int words = 0;
    while (runner->program[words])
        words++;
    char **argv = (char **)calloc(words + MOST_PATHS + 1, sizeof *argv);
    if (!argv) {
        error_no_memory(error);
        return -1;
    }
    memcpy((void *)argv, (void *)runner->program, words * sizeof *argv);
    for (int i = 0; paths[i]; i++)
        argv[words + i] = paths[i];
    struct program program = {argv, runner->time_limit, .quiet = runner->quiet};
    int status = program_start(&program, -1, error) == POOLC_OK ? program_wait(&program, error) : -1;
    free((void *)argv);
    return status;
}

static int ask_server(const struct runner *runner, char *const *paths, struct poolc_error *error)
{
    struct server *server = runner->state;
    server->program.argv = runner->program;
    server->program.time_limit = runner->time_limit;
    server->program.quiet = runner->quiet;
    return server_ask(server, paths, error);
}

/* An error that the command reports itself is POOLC_REFUSED. */
static int run_with_files(const struct runner *runner, struct exchange *exchange, int tensors,
                          struct poolc_error *error)
{
    char *paths[MOST_PATHS + 1] = {exchange->spec};
    for (int i = 0; i < tensors; i++)
        paths[1 + i] = exchange->tensors[i];
    int status = (runner->keeps_running ? ask_server : run_once)(runner, paths, error);
    if (status > 0)
        error_set(error, status > EXIT_SIGNALS ? POOLC_FAILED : POOLC_REFUSED, NULL, "%s %s with status %d",
                  runner->program[0], runner->keeps_running ? "answered" : "exited", status);
    return status;
}

static enum outcome run_in_folder(const struct runner *runner, struct exchange *exchange,
                                  const struct operands *operands, struct poolc_error *error)
{
    snprintf(exchange->spec, FOLDER_FILE_SIZE, "%s/spec.json", exchange->folder);
    for (int i = 0; i < operands->count; i++)
        snprintf(exchange->tensors[i], FOLDER_FILE_SIZE, "%s/%s.npy", exchange->folder,
                 operands->signature.tensors[i].name);
    if (write_inputs(exchange, runner->job->spec, operands, error) != POOLC_OK)
        return OUTCOME_FAILED;
    int status = run_with_files(runner, exchange, operands->count, error);
    if (status != 0)
        return status == EXIT_SKIP ? OUTCOME_SKIPPED : OUTCOME_FAILED;
    for (int i = operands->signature.inputs; i < operands->count; i++)
        if (npy_load(exchange->tensors[i], operands, i, error) != POOLC_OK)
            return OUTCOME_FAILED;
    return OUTCOME_PASSED;
}

/* Each run has a fresh folder, so that an output that the command did not write is never an earlier one. */
static enum outcome run(struct runner *runner, struct operands *operands, struct poolc_error *error)
{
    struct exchange exchange;
    if (folder_create(exchange.folder, error) != POOLC_OK)
        return OUTCOME_FAILED;
    enum outcome outcome = run_in_folder(runner, &exchange, operands, error);
    folder_remove(exchange.folder);
    return outcome;
}

static void close_server(struct runner *runner)
{
    server_close(runner->state);
}

const struct backend exec_backend = {
    .name = "exec", .state_size = sizeof(struct server), .run = run, .close = close_server};
