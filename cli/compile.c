/* poolc compile: specs to a header and C, an object, LLVM IR or assembly. */
#include "cli/compile.h"
#include "cli/commands.h"
#include "cli/files/file.h"
#include "cli/tune.h"
#include "gen/emit/bundle.h"
#include "runtime/runtime.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { LEAST_MAX_STACK = 256 };

static const struct format {
    const char *name, *extension;
    bool through_llvm;
    enum llvm_format llvm;
} formats[] = {
    {.name = "c", .extension = ".c"},
    {"obj", ".o", true, LLVM_OBJECT},
    {"llvm", ".ll", true, LLVM_TEXT},
    {"asm", ".s", true, LLVM_ASSEMBLY},
};

struct job {
    const struct arguments *arguments;
    const struct format *format;
    const char *path; /* DIR/STEM */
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
        return usage_error(job->arguments, "--emit is missing; give c, obj, llvm or asm");
    return usage_error(job->arguments, "--emit is \"%s\"; give c, obj, llvm or asm", name);
}

static enum exit_status read_flags(struct job *job)
{
    const struct arguments *arguments = job->arguments;
    if (choose_format(job) != STATUS_DONE || choose_variants(arguments, &job->bundle) != STATUS_DONE ||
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
        tuning_file_apply(job->tuning, tuning, &job->bundle);
    }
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
    if (status == POOLC_OK)
        status = job->format->through_llvm ? make_machine_code(job, error)
                                           : bundle_print_c(&job->bundle, &job->code, error);
    if (status == POOLC_OK)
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
    .summary = "Write kernels ahead of time, as C or an object",
    .details =
        "Writes STEM.h, and STEM.c, STEM.o, STEM.ll or STEM.s. They hold a function for each spec, and\n"
        "STEM_table for poolc_register. Without --cpu the code runs on every CPU of the target; on\n"
        "x86-64 it picks baseline, AVX2 or AVX-512 kernels at run time.",
    .flags =
        (const struct flag[]){
            {"emit", 0, "FORMAT", "c, obj, llvm or asm"},
            {"output", 'o', "DIR/STEM", "where to write, without an extension"},
            {"target", 0, "TRIPLE", "the system to compile for (default: this one)"},
            {"cpu", 0, "NAME", "one CPU to compile for, native, or c99 for plain C"},
            {"max-stack", 0, "BYTES", "the most stack that a function may take"},
            {"tuning", 0, "FILE", "use the schedules that \"poolc tune --export\" wrote"},
            {"name", 0, "PATTERN", "only the specs whose names match"},
            {0},
        },
    .run = run,
};
