/* poolc run: one kernel, from the cache or the JIT, on .npy files. */
#include "cli/commands.h"
#include "device/device.h"
#include "files/file.h"
#include "files/npy.h"

#include <stdlib.h>
#include <string.h>

struct job {
    const struct named_spec *spec;
    struct problem problem; /* the files hold a slice alone, so the kernel is the one for dense tensors */
    struct {
        FILE *stream;
        struct npy_header header;
    } inputs[POOLC_MAX_TENSORS];
    int64_t input[MOST_AXES]; /* the shape of x; POOLC_OPEN where it is not known yet */
    struct problem fixed;     /* at that shape */
    struct operands operands;
    struct output_file outputs[POOLC_MAX_TENSORS];
    struct npy_content contents[POOLC_MAX_TENSORS];
    int threads;
    bool on_gpu;
};

static enum exit_status check_files(struct job *job, const struct arguments *arguments)
{
    struct signature signature = problem_signature(&job->problem);
    const char *paths[POOLC_MAX_TENSORS];
    int outputs = flag_list(arguments, "output", paths, POOLC_MAX_TENSORS);
    if (arguments->operand_count - 1 == signature.inputs && outputs == signature.outputs) {
        for (int i = 0; i < outputs; i++) {
            job->contents[i] = (struct npy_content){&job->operands, signature.inputs + i};
            job->outputs[i] = npy_output(paths[i], &job->contents[i]);
        }
        return check_outputs(job->outputs, outputs, arguments->operands, arguments->operand_count);
    }
    char wanted[64];
    for (int i = 0, length = 0; i < signature.inputs + signature.outputs; i++)
        length += snprintf(wanted + length, sizeof wanted - length, " %s%s.npy",
                           i < signature.inputs ? "" : "-o ", signature.tensors[i].name);
    return usage_error(arguments, "%s: spec \"%s\" takes the files%s", job->spec->path, job->spec->name,
                       wanted);
}

/* Reads an input's header, unless that is done. */
static enum poolc_status open_input(struct job *job, char *const *paths, int tensor,
                                    struct poolc_error *error)
{
    if (job->inputs[tensor].stream)
        return POOLC_OK;
    job->inputs[tensor].stream = file_open(paths[tensor], error);
    if (!job->inputs[tensor].stream)
        return POOLC_BAD_ARGUMENT;
    return npy_read_header(job->inputs[tensor].stream, paths[tensor], &job->inputs[tensor].header, error);
}

/* A kernel takes any batch, so the first input's counts. If that makes no sense, its shape is refused. */
static int64_t batch_of(const struct job *job, const struct npy_header *header)
{
    bool usable = header->axes == job->problem.rank + 2 && header->shape[0] > 0 &&
                  problem_check_batch(&job->problem, header->shape[0], NULL) == POOLC_OK;
    return usable ? header->shape[0] : job->spec->batch;
}

/* Fills the open entries that --input has left. Only x has them all: many sizes of x give one pooled size. */
static enum poolc_status take_sizes(struct job *job, char *const *paths, struct poolc_error *error)
{
    struct signature signature = problem_signature(&job->problem);
    int source = signature.tensors[signature.inputs - 1].pooled ? 0 : signature.inputs - 1;
    const struct tensor *tensor = &signature.tensors[source];
    enum poolc_status status = open_input(job, paths, source, error);
    if (status != POOLC_OK)
        return status;
    const struct npy_header *header = &job->inputs[source].header;
    if (header->axes != job->problem.rank + 2)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "%s: has %d axes, but %s needs %d", paths[source],
                         header->axes, tensor->name, job->problem.rank + 2);
    for (int i = 0; i < header->axes; i++) {
        if (job->input[i] != POOLC_OPEN)
            continue;
        if (tensor->pooled && i > 0 && i != problem_entry(&job->problem, AXIS_COUNT))
            return error_refuse(
                error, "input",
                "is open along axis %d, and %s does not tell the size of x; give its shape with --input", i,
                tensor->name);
        job->input[i] = header->shape[i];
    }
    return POOLC_OK;
}

static enum poolc_status read_inputs(struct job *job, char *const *paths, bool sizes_vary,
                                     struct poolc_error *error)
{
    enum poolc_status status = open_input(job, paths, 0, error);
    if (status == POOLC_OK && sizes_vary)
        status = take_sizes(job, paths, error);
    else if (status == POOLC_OK)
        job->input[0] = batch_of(job, &job->inputs[0].header);
    job->fixed = job->problem;
    if (status == POOLC_OK && sizes_vary)
        status = problem_bind(&job->problem, job->input, &job->fixed, error);
    if (status == POOLC_OK)
        status = operands_create(&job->operands, &job->fixed, job->input[0], error);
    for (int i = 0; status == POOLC_OK && i < job->operands.signature.inputs; i++) {
        status = open_input(job, paths, i, error);
        if (status == POOLC_OK)
            status = npy_read_data(job->inputs[i].stream, paths[i], &job->inputs[i].header, &job->operands, i,
                                   error);
    }
    return status;
}

static enum poolc_status compute_on_cpu(const struct job *job, struct poolc_runtime *runtime,
                                        void *const *tensors, struct poolc_error *error)
{
    struct poolc_spec spec = problem_to_spec(&job->problem);
    const struct poolc_kernel *kernel = poolc_find(runtime, &spec, error);
    if (!kernel)
        return (enum poolc_status)error->status;
    struct poolc_run_options options = {.struct_size = sizeof options, .threads = job->threads};
    return poolc_run_sized(kernel, job->input, (const void *const *)tensors,
                           tensors + job->operands.signature.inputs, &options, error);
}

static enum poolc_status compute_on_gpu(const struct job *job, struct poolc_runtime *runtime,
                                        void *const *tensors, struct poolc_error *error)
{
    struct poolc_spec spec = problem_to_spec(&job->problem);
    struct device device;
    const struct poolc_kernel *kernel = NULL;
    if (device_open(&device, runtime, error) == POOLC_OK)
        kernel = poolc_find_cuda(runtime, &spec, POOLC_CURRENT_DEVICE, error);
    enum poolc_status status =
        kernel ? device_run(&device, kernel, job->operands.problem, job->operands.batch, tensors, 1, error)
               : (enum poolc_status)error->status;
    device_close(&device);
    return status;
}

static enum poolc_status compute(const struct job *job, const char *cpu, struct poolc_error *error)
{
    struct poolc_runtime *runtime =
        poolc_open(&(struct poolc_options){sizeof(struct poolc_options), .cpu = cpu}, error);
    if (!runtime)
        return (enum poolc_status)error->status;
    void *tensors[POOLC_MAX_TENSORS];
    for (int i = 0; i < POOLC_MAX_TENSORS; i++)
        tensors[i] = job->operands.arrays[i].data;
    enum poolc_status status = (job->on_gpu ? compute_on_gpu : compute_on_cpu)(job, runtime, tensors, error);
    report_unusable_cache(runtime);
    poolc_close(runtime);
    return status;
}

static enum exit_status run_spec(const struct arguments *arguments, const struct named_spec *spec,
                                 int threads, bool on_gpu)
{
    struct job job = {.spec = spec, .problem = spec->problem, .threads = threads, .on_gpu = on_gpu};
    job.problem.x_channels = job.problem.y_channels = job.problem.channels;
    job.problem.spec.x_channels = job.problem.spec.y_channels = 0;
    input_shape(&job.problem, POOLC_OPEN, job.input);
    enum exit_status status = check_files(&job, arguments);
    if (status == STATUS_DONE)
        status = read_input_flag(arguments, spec, job.input);
    struct poolc_error error;
    if (status == STATUS_DONE &&
        (read_inputs(&job, arguments->operands + 1, spec_is_open(spec) || flag_given(arguments, "input"),
                     &error) != POOLC_OK ||
         compute(&job, flag_text(arguments, "cpu"), &error) != POOLC_OK ||
         output_files_write(job.outputs, job.operands.signature.outputs, &error) != POOLC_OK))
        status = report_spec_error(spec, &error);
    for (int i = 0; i < POOLC_MAX_TENSORS; i++)
        if (job.inputs[i].stream)
            fclose(job.inputs[i].stream);
    operands_free(&job.operands);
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
    {"input", 0, "SHAPE", "the shape of x, if the spec leaves it open and no input file is x"},
    {"threads", 0, "N", "use up to N threads (default 1)"},
    {"device", 0, "NAME", "cpu (the default) or cuda"},
    {"cpu", 0, "NAME", "compile for this CPU rather than the best that the machine runs"},
    {0},
};

const struct command run_command = {
    .name = "run",
    .usage = "FILE IN.npy... -o OUT.npy [-o OUT.npy] [OPTIONS]",
    .summary = "Run a spec on .npy files, compiling its kernel unless it is cached",
    .details = "The inputs give the batch, and any size that the spec leaves open. The files of each pass, "
               "in order:\n"
               "  forward                    x            -o y  [-o indices]\n"
               "  backward avg               dy           -o dx\n"
               "  backward max with indices  dy indices   -o dx\n"
               "  backward max or lp         dy x         -o dx\n"
               "  unpool                     y indices    -o x",
    .flags = flags,
    .run = run_files,
};
