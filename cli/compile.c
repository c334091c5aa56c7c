/* poolc compile: specs to a header and C, an object, LLVM IR or assembly. */
#include "cli/compile.h"
#include "cli/commands.h"
#include "cli/files/file.h"
#include "cli/tune.h"
#include "gen/emit/cuda.h"
#include "runtime/runtime.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_MAX_STACK = 256 };

static const struct format {
    const char *name, *extension;
    bool through_llvm;
    enum llvm_format llvm;
    bool for_gpu;
    enum cuda_format cuda;
} formats[] = {
    {.name = "c", .extension = ".c"},
    {"obj", ".o", .through_llvm = true, .llvm = LLVM_OBJECT},
    {"llvm", ".ll", .through_llvm = true, .llvm = LLVM_TEXT},
    {"asm", ".s", .through_llvm = true, .llvm = LLVM_ASSEMBLY},
    {"cuda", ".cu", .for_gpu = true, .cuda = CUDA_SOURCE},
    {"ptx", ".ptx", .for_gpu = true, .cuda = CUDA_PTX},
    {"cubin", ".cubin", .for_gpu = true, .cuda = CUDA_CUBIN},
};

struct job {
    const struct arguments *arguments;
    const struct format *format;
    const char *path; /* DIR/STEM */
    const char *arch;
    struct spec_list specs;
    json_t *tuning;
    struct bundle bundle;
    struct output code, header;
};

static enum exit_status choose_format(struct job *job)
{
    const char *name = flag_text(job->arguments, "emit");
    for (size_t i = 0; name && i < sizeof formats / sizeof *formats; i++)
        if (strcmp(name, formats[i].name) == 0)
            job->format = &formats[i];
    if (job->format)
        return STATUS_DONE;
    if (!name)
        return usage_error(job->arguments, "--emit is missing; give c, obj, llvm, asm, cuda, ptx or cubin");
    return usage_error(job->arguments, "--emit is \"%s\"; give c, obj, llvm, asm, cuda, ptx or cubin", name);
}

/* PTX for the oldest architecture runs on all. */
static enum exit_status choose_arch(struct job *job)
{
    const struct arguments *arguments = job->arguments;
    job->arch = flag_text(arguments, "arch");
    if (!job->format->for_gpu)
        return job->arch ? usage_error(arguments, "--arch is only for --emit cuda, ptx or cubin")
                         : STATUS_DONE;
    if (flag_given(arguments, "target") || flag_given(arguments, "cpu") || flag_given(arguments, "max-stack"))
        return usage_error(arguments, "--target, --cpu and --max-stack do not apply to --emit %s",
                           job->format->name);
    if (!job->arch && (job->format->cuda == CUDA_CUBIN || flag_given(arguments, "tuning")))
        return usage_error(arguments, "--arch is missing; give one such as sm_90");
    job->arch = job->arch ? job->arch : "sm_75";
    struct poolc_error error;
    return cuda_arch_number(job->arch, &error) ? STATUS_DONE : usage_error(arguments, "%s", error.message);
}

static enum exit_status read_flags(struct job *job)
{
    const struct arguments *arguments = job->arguments;
    if (choose_format(job) != STATUS_DONE || !job->format || choose_arch(job) != STATUS_DONE ||
        choose_variants(arguments, &job->bundle) != STATUS_DONE ||
        !flag_integer(arguments, "max-stack", LEAST_MAX_STACK, INT32_MAX, &job->bundle.max_stack))
        return STATUS_USAGE;
    if (job->format->through_llvm && !job->bundle.variants[0]->triple)
        return usage_error(arguments, "--cpu %s is only for --emit c", job->bundle.variants[0]->name);

    job->path = flag_text(arguments, "output");
    if (!job->path)
        return usage_error(arguments, "-o is missing; give DIR/STEM, without an extension");
    const char *slash = strrchr(job->path, '/');
    job->bundle.stem = slash ? slash + 1 : job->path;
    if (!job->bundle.stem[strspn(job->bundle.stem, ".")])
        return usage_error(arguments, "-o \"%s\" names a folder; give DIR/STEM", job->path);
    return STATUS_DONE;
}

static enum poolc_status build(struct job *job, struct poolc_error *error)
{
    enum poolc_status status = spec_list_make_unique(&job->specs, error);
    if (status != POOLC_OK)
        return status;
    job->bundle.functions = calloc(job->specs.count + 1, sizeof *job->bundle.functions);
    if (!job->bundle.functions)
        return error_no_memory(error);
    for (; job->bundle.count < job->specs.count; job->bundle.count++) {
        const struct named_spec *spec = &job->specs.specs[job->bundle.count];
        job->bundle.functions[job->bundle.count] =
            (struct bundle_function){.name = spec->name, .problem = &spec->problem, .batch = spec->batch};
    }
    const char *tuning = flag_text(job->arguments, "tuning");
    if (tuning) {
        job->tuning = tuning_file_read(tuning, error);
        if (!job->tuning)
            return (enum poolc_status)error->status;
        if (job->format->for_gpu)
            tuning_file_apply_gpu(job->tuning, tuning, job->arch, &job->bundle);
        else
            tuning_file_apply(job->tuning, tuning, &job->bundle);
    }
    if (job->format->for_gpu)
        return cuda_compile_bundle(&job->bundle, job->format->cuda, job->arch, &job->code, &job->header,
                                   error);
    return bundle_build(&job->bundle, error);
}

static enum poolc_status make_machine_code(struct job *job, struct poolc_error *error)
{
    struct poolc_options options = {.struct_size = sizeof options, .cache_mode = POOLC_CACHE_OFF};
    struct poolc_runtime *runtime = poolc_open(&options, error);
    if (!runtime)
        return (enum poolc_status)error->status;
    bundle_compiler *compiler =
        (bundle_compiler *)runtime_generator_symbol(runtime, "poolc_compile_bundle", error);
    poolc_close(runtime);
    if (!compiler)
        return (enum poolc_status)error->status;
    return bundle_compile(&job->bundle, compiler, job->format->llvm, &job->code, error);
}

static enum poolc_status write_files(struct job *job, struct poolc_error *error)
{
    const char *extensions[] = {job->format->extension, ".h"};
    const struct output *contents[] = {&job->code, &job->header};
    struct output_file files[2] = {0};
    for (int i = 0; i < 2; i++) {
        const char *path = pool_printf(&job->bundle.pool, "%s%s", job->path, extensions[i]);
        enum poolc_status status = output_open(&files[i], path, error);
        if (status != POOLC_OK) {
            output_discard(files, i);
            return status;
        }
        fwrite(contents[i]->data, 1, contents[i]->size, files[i].stream);
    }
    return output_commit(files, 2, error);
}

static enum poolc_status compile(struct job *job, struct poolc_error *error)
{
    progress_show("planning", job->bundle.stem, 0, 2);
    enum poolc_status status = build(job, error);
    progress_show("emitting", job->bundle.stem, 1, 2);
    if (status == POOLC_OK && !job->format->for_gpu)
        status = job->format->through_llvm ? make_machine_code(job, error)
                                           : bundle_print_c(&job->bundle, &job->code, error);
    if (status == POOLC_OK && !job->format->for_gpu)
        status = bundle_print_header(&job->bundle, &job->header, error);
    return status == POOLC_OK ? write_files(job, error) : status;
}

static enum exit_status run(const struct arguments *arguments)
{
    struct job job = {.arguments = arguments, .bundle.culprit = -1};
    enum exit_status status = read_flags(&job);
    if (status == STATUS_DONE)
        status = load_specs(arguments, arguments->operands, arguments->operand_count, &job.specs);
    if (status != STATUS_DONE)
        return status;

    struct poolc_error error = {0};
    if (compile(&job, &error) != POOLC_OK)
        status = job.bundle.culprit < 0 ? report_error(&error)
                                        : report_spec_error(&job.specs.specs[job.bundle.culprit], &error);
    free(job.code.data);
    free(job.header.data);
    bundle_free(&job.bundle);
    free(job.bundle.functions);
    json_decref(job.tuning);
    spec_list_free(&job.specs);
    return status;
}

const struct command compile_command = {
    .name = "compile",
    .usage = "FILE... --emit FORMAT -o DIR/STEM [OPTIONS]",
    .summary = "Write kernels ahead of time, as C, an object or CUDA",
    .details =
        "Writes STEM.h, and STEM.c, STEM.o, STEM.ll or STEM.s. They hold a function for each spec, and\n"
        "STEM_table for poolc_register. Without --cpu the code runs on every CPU of the target; on\n"
        "x86-64 it picks baseline, AVX2 or AVX-512 kernels at run time.\n"
        "For a GPU it writes STEM.h, and STEM.cu, STEM.ptx or STEM.cubin; each function takes a stream.",
    .flags =
        (const struct flag[]){
            {"emit", 0, "FORMAT", "c, obj, llvm, asm, cuda, ptx or cubin"},
            {"output", 'o', "DIR/STEM", "where to write, without an extension"},
            {"target", 0, "TRIPLE", "the system to compile for (default: this one)"},
            {"cpu", 0, "NAME", "one CPU to compile for, native, or c99 for plain C"},
            {"arch", 0, "sm_XX", "the GPU architecture (default for ptx: sm_75, which runs on all)"},
            {"max-stack", 0, "BYTES", "the most stack that a function may take"},
            {"tuning", 0, "FILE", "use the schedules that \"poolc tune --export\" wrote"},
            {"name", 0, "PATTERN", "only the specs whose names match"},
            {0},
        },
    .run = run,
};
