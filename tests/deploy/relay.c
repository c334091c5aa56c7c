/* Lets `poolc test --backend exec` judge kernels that run on another machine.
 *
 *   relay list FILE...                                 prints the specs without their names, to compile
 *   relay run COMMAND SPEC.json IN.npy... OUT.npy...   has the shell COMMAND run driver.c on one of them
 *
 * With $ONLY_INTEGERS set, both pass over other types. */
#include "files/file.h"
#include "files/npy.h"
#include "files/spec_file.h"
#include "tests/deploy/exchange.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXIT_SKIP = 77, MARGIN = 64, POISON = 0xa5 };

static struct poolc_error error;

static void require(bool holds, const char *otherwise)
{
    if (!holds) {
        fprintf(stderr, "relay: %s\n", otherwise);
        exit(1);
    }
}

static void must(enum poolc_status status)
{
    require(status == POOLC_OK, error.message);
}

/* Returns the file's size. Each tensor lies between margins, and is aligned only as its element. */
static int64_t lay_out(const struct named_spec *spec, struct exchange *header)
{
    struct signature signature = problem_signature(&spec->problem);
    header->tensors = signature.inputs + signature.outputs;
    header->inputs = signature.inputs;
    int64_t size = sizeof *header;
    for (uint32_t i = 0; i < header->tensors; i++) {
        size = (size / MARGIN + 2) * MARGIN + dtype_size(signature.tensors[i].dtype);
        header->offsets[i] = (uint32_t)size;
        size += tensor_bytes(&spec->problem, &signature.tensors[i], spec->batch);
    }
    return size + MARGIN;
}

static bool is_wanted(const struct named_spec *spec)
{
    return !spec->refusal && lay_out(spec, &(struct exchange){0}) <= EXCHANGE_BYTES &&
           (!getenv("ONLY_INTEGERS") || !dtype_is_float(spec->problem.dtype));
}

static void list(char **paths)
{
    static struct spec_list specs;
    for (; *paths; paths++)
        must(spec_list_read(&specs, *paths, &error));
    puts("[");
    for (int i = 0; i < specs.count; i++) {
        char json[SPEC_JSON_SIZE];
        if (!is_wanted(&specs.specs[i]))
            continue;
        problem_json(&specs.specs[i].problem, specs.specs[i].batch, json);
        printf("%s,\n", json);
    }
    puts("]");
}

static char *call_driver(const char *command, const char *request, size_t size)
{
    FILE *file = fopen(EXCHANGE_FILE, "wb");
    require(file && fwrite(request, 1, size, file) == size && fclose(file) == 0, "cannot write the request");
    require(system(command) == 0, "the driver failed");
    size_t returned = 0;
    char *reply = file_read(EXCHANGE_FILE, size, &returned, &error);
    require(reply && returned == size, "cannot read the reply");
    return reply;
}

static void run(const char *command, char *spec_path, char **tensor_paths)
{
    static struct spec_list specs;
    must(spec_list_read(&specs, spec_path, &error));
    if (!is_wanted(&specs.specs[0]))
        exit(EXIT_SKIP);
    struct poolc_spec canonical = problem_to_spec(&specs.specs[0].problem);
    must(spec_list_add(&specs, spec_path, &canonical, specs.specs[0].batch, &error));
    const struct named_spec *spec = &specs.specs[1]; /* under the name that `list` leads to */

    struct exchange header = {0};
    size_t size = lay_out(spec, &header);
    memcpy(header.function, spec->name, sizeof header.function);
    _Static_assert(sizeof header.key >= POOLC_KEY_SIZE, "a key fits");
    problem_key(&spec->problem, header.key);
    header.batch = (uint32_t)spec->batch;
    char *request = malloc(size);
    require(request, "out of memory");
    memcpy(memset(request, POISON, size), &header, sizeof header);
    struct operands operands;
    must(operands_create(&operands, &spec->problem, spec->batch, &error));
    for (int i = 0; i < operands.signature.inputs; i++) {
        must(npy_load(tensor_paths[i], &operands, i, &error));
        operands_to_buffer(&operands, i, request + header.offsets[i]);
    }

    require(chdir(dirname(spec_path)) == 0, "cannot enter the spec's folder");
    char *reply = call_driver(command, request, size);
    for (int i = operands.signature.inputs; i < operands.count; i++) {
        operands_from_buffer(&operands, i, reply + header.offsets[i]);
        operands_to_buffer(&operands, i, request + header.offsets[i]);
        FILE *file = fopen(tensor_paths[i], "wb");
        require(file, "cannot write an output");
        npy_write(file, &operands, i);
        require(fclose(file) == 0, "cannot write an output");
    }
    require(memcmp(request, reply, size) == 0, "the kernel wrote outside its outputs");
    operands_free(&operands);
    free(request);
    free(reply);
}

int main(int argc, char **argv)
{
    bool lists = argc > 2 && strcmp(argv[1], "list") == 0;
    require(lists || (argc > 5 && strcmp(argv[1], "run") == 0), "see the top of relay.c for its use");
    if (lists)
        list(argv + 2);
    else
        run(argv[2], argv[3], argv + 4);
    return 0;
}
