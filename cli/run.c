/* poolc run: one kernel, from the cache or the JIT, on .npy files. */
#include "cli/commands.h"
#include "device/device.h"
#include "files/file.h"
#include "files/npy.h"

#include <stdlib.h>
#include <string.h>

struct run {
    const struct named_spec *spec;
    struct problem problem; /* the files hold a slice alone, so the kernel is the one for dense tensors */
    struct operands operands;
    struct output_file outputs[POOLC_MAX_TENSORS];
    struct npy_content contents[POOLC_MAX_TENSORS];
    int threads;
    bool on_gpu;
};

static enum exit_status check_files(struct run *run, const struct arguments *arguments)
{
    struct signature signature = problem_signature(&run->problem);
    const char *paths[POOLC_MAX_TENSORS];
    int outputs = flag_list(arguments, "output", paths, POOLC_MAX_TENSORS);
    if (arguments->operand_count - 1 == signature.inputs && outputs == signature.outputs) {
        for (int i = 0; i < outputs; i++) {
            run->contents[i] = (struct npy_content){&run->operands, signature.inputs + i};
            run->outputs[i] = npy_output(paths[i], &run->contents[i]);
        }
        return check_outputs(run->outputs, outputs, arguments->operands, arguments->operand_count);
    }
    char wanted[64];
    for (int i = 0, length = 0; i < signature.inputs + signature.outputs; i++)
        length += snprintf(wanted + length, sizeof wanted - length, " %s%s.npy",
                           i < signature.inputs ? "" : "-o ", signature.tensors[i].name);
    return usage_error(arguments, "%s: spec \"%s\" takes the files%s", run->spec->path, run->spec->name,
                       wanted);
}

/* A kernel takes any batch, so the first input's counts. If that makes no sense, its shape is refused. */
static int64_t batch_of(const struct run *run, const struct npy_header *header)
{
    bool usable = header->axes == run->problem.rank + 2 && header->shape[0] > 0 &&
                  problem_check_batch(&run->problem, header->shape[0], NULL) == POOLC_OK;
    return usable ? header->shape[0] : run->spec->batch;
}

static enum poolc_status read_inputs(struct run *run, char *const *paths, struct poolc_error *error)
{
    FILE *stream = file_open(paths[0], error);
    if (!stream)
        return POOLC_BAD_ARGUMENT;
    struct npy_header header;
    enum poolc_status status = npy_read_header(stream, paths[0], &header, error);
    if (status == POOLC_OK)
        status = operands_create(&run->operands, &run->problem, batch_of(run, &header), error);
    if (status == POOLC_OK)
        status = npy_read_data(stream, paths[0], &header, &run->operands, 0, error);
    fclose(stream);
    for (int i = 1; status == POOLC_OK && i < run->operands.signature.inputs; i++)
        status = npy_load(paths[i], &run->operands, i, error);
    return status;
}

static enum poolc_status compute_on_cpu(const struct run *run, struct poolc_runtime *runtime,
                                        void *const *tensors, struct poolc_error *error)
{
    struct poolc_spec spec = problem_to_spec(&run->problem);
    const struct poolc_kernel *kernel = poolc_find(runtime, &spec, error);
    if (!kernel)
        return (enum poolc_status)error->status;
    struct poolc_run_options options = {.struct_size = sizeof options, .threads = run->threads};
    return poolc_run(kernel, run->operands.batch, (const void *const *)tensors,
                     tensors + run->operands.signature.inputs, &options, error);
}

static enum poolc_status compute_on_gpu(const struct run *run, struct poolc_runtime *runtime,
                                        void *const *tensors, struct poolc_error *error)
{
    struct poolc_spec spec = problem_to_spec(&run->problem);
    struct device device;
    const struct poolc_kernel *kernel = NULL;
    if (device_open(&device, runtime, error) == POOLC_OK)
        kernel = poolc_find_cuda(runtime, &spec, POOLC_CURRENT_DEVICE, error);
    enum poolc_status status = kernel ? device_run(&device, kernel, run->operands.batch, tensors, 1, error)
                                      : (enum poolc_status)error->status;
    device_close(&device);
    return status;
}

static enum poolc_status compute(const struct run *run, const char *cpu, struct poolc_error *error)
{
    struct poolc_runtime *runtime =
        poolc_open(&(struct poolc_options){sizeof(struct poolc_options), .cpu = cpu}, error);
    if (!runtime)
        return (enum poolc_status)error->status;
    void *tensors[POOLC_MAX_TENSORS];
    for (int i = 0; i < POOLC_MAX_TENSORS; i++)
        tensors[i] = run->operands.arrays[i].data;
    enum poolc_status status = (run->on_gpu ? compute_on_gpu : compute_on_cpu)(run, runtime, tensors, error);
    report_unusable_cache(runtime);
    poolc_close(runtime);
    return status;
}

static enum exit_status run_spec(const struct arguments *arguments, const struct named_spec *spec,
                                 int threads, bool on_gpu)
{
    struct run run = {.spec = spec, .problem = spec->problem, .threads = threads, .on_gpu = on_gpu};
    run.problem.x_channels = run.problem.y_channels = run.problem.channels;
    enum exit_status status = check_files(&run, arguments);
    struct poolc_error error;
    if (status == STATUS_DONE &&
        (read_inputs(&run, arguments->operands + 1, &error) != POOLC_OK ||
         compute(&run, flag_text(arguments, "cpu"), &error) != POOLC_OK ||
         output_files_write(run.outputs, run.operands.signature.outputs, &error) != POOLC_OK))
        status = report_spec_error(spec, &error);
    operands_free(&run.operands);
    return status;
}

static enum exit_status run_files(const struct arguments *arguments)
{
    int64_t threads = 1;
    if (!flag_integer(arguments, "threads", 1, MOST_THREADS, &threads))
        return STATUS_USAGE;
    const char *device = flag_text(arguments, "device");
    bool on_gpu = device && strcmp(device, "cuda") == 0;
    if (device && !on_gpu && strcmp(device, "cpu") != 0)
        return usage_error(arguments, "--device is \"%s\"; give cpu or cuda", device);
    if (on_gpu && (flag_given(arguments, "cpu") || flag_given(arguments, "threads")))
        return usage_error(arguments, "--cpu and --threads do not apply to --device cuda");

    struct spec_list specs = {0};
    enum exit_status status =
        load_specs(arguments, arguments->operands, arguments->operand_count > 0, &specs);
    if (specs.count > 1)
        status = usage_error(arguments, "%s: %d specs could be meant; choose one, as in --name %s",
                             specs.specs[0].path, specs.count, specs.specs[0].name);
    else if (status == STATUS_DONE)
        status = run_spec(arguments, &specs.specs[0], (int)threads, on_gpu);
    spec_list_free(&specs);
    return status;
}

static const struct flag flags[] = {
    {"output", 'o', "OUT.npy", "an output file; give one for each output of the pass"},
    {"name", 0, "NAME", "the spec to run, if the file holds several"},
    {"threads", 0, "N", "use up to N threads (default 1)"},
    {"device", 0, "NAME", "cpu (the default) or cuda"},
    {"cpu", 0, "NAME", "compile for this CPU rather than the best that the machine runs"},
    {0},
};

const struct command run_command = {
    .name = "run",
    .usage = "FILE IN.npy... -o OUT.npy [-o OUT.npy] [OPTIONS]",
    .summary = "Run a spec on .npy files, compiling its kernel unless it is cached",
    .details = "The inputs may have any batch size. The files of each pass, in order:\n"
               "  forward                    x            -o y  [-o indices]\n"
               "  backward avg               dy           -o dx\n"
               "  backward max with indices  dy indices   -o dx\n"
               "  backward max or lp         dy x         -o dx\n"
               "  unpool                     y indices    -o x",
    .flags = flags,
    .run = run_files,
};
