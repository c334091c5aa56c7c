/* Someone else's implementation, run as COMMAND SPEC.json IN.npy... OUT.npy... */
#include "cli/backends/backend.h"
#include "files/npy.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_SKIP = 77 };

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

static int run_with_files(char **program, struct exchange *exchange, int tensors, struct poolc_error *error)
{
    int words = 0;
    while (program[words])
        words++;
    char **argv = calloc(words + tensors + 2, sizeof *argv);
    if (!argv) {
        error_no_memory(error);
        return -1;
    }
    memcpy(argv, program, words * sizeof *argv);
    argv[words] = exchange->spec;
    for (int i = 0; i < tensors; i++)
        argv[words + 1 + i] = exchange->tensors[i];
    int status = run_program(argv, error);
    free(argv);
    if (status > 0)
        error_set(error, POOLC_FAILED, NULL, "%s exited with status %d", program[0], status);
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
    int status = run_with_files(runner->program, exchange, operands->count, error);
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

const struct backend exec_backend = {.name = "exec", .run = run};
