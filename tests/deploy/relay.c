/* Lets `poolc test --backend exec` judge kernels that run on another machine.
 *
 *   relay list FILE...                                 prints the specs without their names, to compile
 *   relay run COMMAND SPEC.json IN.npy... OUT.npy...   has the shell COMMAND run driver.c on one of them
 *
 * With $ONLY_INTEGERS set, both pass over other types. With $OPEN set, the functions have open sizes. */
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
    const struct problem *problem = &spec->problem;
    return !spec->refusal && !problem->open && spec->batch != POOLC_OPEN &&
           lay_out(spec, &(struct exchange){0}) <= EXCHANGE_BYTES &&
           (!getenv("ONLY_INTEGERS") || !dtype_is_float(problem->dtype)) &&
           (!getenv("OPEN") ||
            (problem->x_channels == problem->channels && problem->y_channels == problem->channels));
}

static bool means(const struct poolc_spec *spec, const char *key)
{
    char own[POOLC_KEY_SIZE];
    return poolc_format_key(spec, own, NULL) == POOLC_OK && strcmp(own, key) == 0;
}

/* The window becomes a global one, or its padding SAME, where that means the same. Every other spec keeps
 * its channels. */
static struct poolc_spec with_open_sizes(struct poolc_spec spec, const char *key)
{
    struct poolc_spec same = spec;
    same.pad_mode = POOLC_PAD_SAME_UPPER;
    memset(same.pad_before, 0, sizeof same.pad_before);
    memset(same.pad_after, 0, sizeof same.pad_after);
    struct poolc_spec global = same;
    global.pad_mode = POOLC_PAD_EXPLICIT;
    global.global = true;
    for (int i = 0; i < POOLC_MAX_RANK; i++)
        global.kernel[i] = global.stride[i] = global.dilation[i] = 0;

    spec = means(&global, key) ? global : means(&same, key) ? same : spec;
    spec.channels = strlen(key) % 2 ? spec.channels : POOLC_OPEN;
    for (int i = 0; i < spec.rank; i++)
        spec.size[i] = POOLC_OPEN;
    return spec;
}

/* The spec of the function that serves a case, under a derived name. It is valid until the next call. */
static const struct named_spec *function_for(const struct named_spec *spec)
{
    static struct spec_list functions;
    char key[POOLC_KEY_SIZE];
    problem_key(&spec->problem, key);
    struct poolc_spec canonical = problem_to_spec(&spec->problem);
    if (getenv("OPEN"))
        canonical = with_open_sizes(canonical, key);
    must(spec_list_add(&functions, "relay", &canonical, getenv("OPEN") ? POOLC_OPEN : spec->batch, &error));
    return &functions.specs[functions.count - 1];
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
        const struct named_spec *function = function_for(&specs.specs[i]);
        problem_json(&function->problem, function->batch, json);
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
    const struct named_spec *spec = &specs.specs[0];
    if (!is_wanted(spec))
        exit(EXIT_SKIP);

    struct exchange header = {0};
    size_t size = lay_out(spec, &header);
    memcpy(header.function, function_for(spec)->name, sizeof header.function);
    _Static_assert(sizeof header.key >= POOLC_KEY_SIZE, "a key fits");
    problem_key(&spec->problem, header.key);
    input_shape(&spec->problem, spec->batch, header.x_shape);
    pooled_shape(&spec->problem, spec->batch, header.y_shape);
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
