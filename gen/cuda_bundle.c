/* Ahead-of-time output for a GPU. A function of fixed sizes is exactly one launch. One that takes a shape
 * checks it, and plans its launches as the runtime does. */
#include "gen/bundle.h"
#include "gen/emit/c_printer.h"
#include "templates/taken_names.h"
#include "templates/templates.h"

#include <inttypes.h>
#include <stdlib.h>

struct cuda_bundle {
    struct bundle *bundle;
    struct text_pool *pool;
    struct poolc_cuda_rules *rules; /* by function */
    bool by_driver;                 /* launchers take a module, and stand in the header */
};

static void print_prototype(struct text *out, const struct cuda_bundle *cuda,
                            const struct bundle_function *function)
{
    text_printf(out, cuda->by_driver ? "static inline CUresult %s(CUmodule module, " : "cudaError_t %s(",
                function->name);
    bundle_print_parameters(out, function);
    text_printf(out, cuda->by_driver ? ", CUstream stream)" : ", cudaStream_t stream)");
}

static void print_variants(struct text *out, const struct cuda_bundle *cuda, int index)
{
    for (int variant = 0; variant < cuda_variant_count(&cuda->rules[index]); variant++)
        text_printf(out, cuda->by_driver ? "\n        \"%s\"," : "\n        (const void *)poolc_device::%s,",
                    cuda_symbol(cuda->pool, cuda->bundle->functions[index].name, variant));
}

static void print_fixed_launcher(struct text *out, const struct cuda_bundle *cuda, int index)
{
    const struct bundle_function *function = &cuda->bundle->functions[index];
    struct signature signature = problem_signature(function->problem);
    struct poolc_cuda_launch launch;
    cuda_plan_launch(function->problem, &cuda->rules[index], NULL, 0, function->batch, &launch);
    text_printf(out, "\n{\n    int64_t units = %" PRId64 ";\n    void *parameters[] = {", launch.units);
    for (int i = 0; i < signature.inputs + signature.outputs; i++)
        text_printf(out, "&%s, ", signature.tensors[i].name);
    text_printf(out, "&units};\n    return poolc_launch");
    if (cuda->by_driver)
        text_printf(out, "_%s(module,", cuda->bundle->identifier);
    else
        text_printf(out, "(");
    print_variants(out, cuda, index);
    for (int i = 0; i < signature.inputs + signature.outputs; i++)
        text_printf(out, "%s(uintptr_t)%s", i ? " | " : "\n        ", signature.tensors[i].name);
    text_printf(out, ", %u, %u, %u, parameters, stream);\n}\n", launch.blocks, launch.threads,
                launch.shared_bytes);
}

/* Functions that take a shape */

static void print_numbers(struct text *out, const int64_t *numbers, int count)
{
    for (int i = 0; i < count; i++)
        text_printf(out, "%s%" PRId64 "%s", i ? ", " : "{", numbers[i], i == count - 1 ? "}" : "");
}

static void print_geometry(struct text *out, const struct poolc_cuda_geometry *geometry)
{
    text_printf(out, ",\n        {%" PRId64 ", %" PRId64 ", %d, %d, %d, %d, %d, %d, {",
                geometry->units_per_sample, geometry->most_samples, geometry->units_per_block,
                geometry->threads, geometry->shared_bytes, geometry->shrinks, geometry->most_members,
                geometry->across);
    for (int i = 0; i < POOLC_CUDA_OPEN_SIDES; i++)
        text_printf(out, "%s{%d, %d}", i ? ", " : "", geometry->open_sides[i].entries,
                    geometry->open_sides[i].grain);
    text_printf(out, "}}");
}

static void print_rules(struct text *out, const struct poolc_cuda_rules *rules)
{
    text_printf(out, "    static const struct poolc_cuda_rules rules = {\n        %d, %d, {%d, %d, %d}, ",
                rules->open_entries, rules->tensor_count, rules->pooled[0], rules->pooled[1],
                rules->pooled[2]);
    print_numbers(out, rules->bytes, POOLC_CUDA_TENSORS);
    print_geometry(out, &rules->usual);
    print_geometry(out, &rules->huge);
    text_printf(out, ",\n        {%" PRId64 ", ", rules->limits.most_elements);
    print_numbers(out, rules->limits.longest, POOLC_CUDA_ENTRIES);
    text_printf(out, ", ");
    print_numbers(out, rules->limits.slack, POOLC_CUDA_ENTRIES);
    text_printf(out, "}};\n");
}

static void print_sized_launcher(struct text *out, const struct cuda_bundle *cuda, int index)
{
    const struct bundle_function *function = &cuda->bundle->functions[index];
    struct signature signature = problem_signature(function->problem);
    text_printf(out, "\n{\n");
    print_rules(out, &cuda->rules[index]);
    text_printf(out, "    const %s *const variants[] = {", cuda->by_driver ? "char" : "void");
    print_variants(out, cuda, index);
    text_printf(out, "\n    };\n    int64_t output[%d], batch;\n", function->problem->rank + 2);
    bundle_print_check_call(out, function);
    text_printf(out, "    if (batch < 0)\n        return %s;\n",
                cuda->by_driver ? "CUDA_ERROR_INVALID_VALUE" : "cudaErrorInvalidValue");
    text_printf(out, "    const struct poolc_cuda_call call = {&rules, input, output, {");
    for (int i = 0; i < signature.inputs + signature.outputs; i++)
        text_printf(out, "%s(void *)%s", i ? ", " : "", signature.tensors[i].name);
    if (cuda->by_driver)
        text_printf(out, "}};\n    return poolc_launch_sized_%s(module, ", cuda->bundle->identifier);
    else
        text_printf(out, "}};\n    return poolc_launch_sized(");
    text_printf(out, "variants, &call, stream);\n}\n");
    bundle_print_output_function(out, function, cuda->by_driver ? "static inline " : "extern \"C\" ");
}

/* What all of them need, if there are any. */
static void print_sized_helpers(struct text *out, const struct cuda_bundle *cuda)
{
    bool needed = false;
    for (int i = 0; i < cuda->bundle->count; i++)
        needed = needed || bundle_takes_shape(&cuda->bundle->functions[i]);
    if (!needed)
        return;
    text_fill(out, cuda->by_driver ? template_cuda_sized_driver_h : template_cuda_sized_launchers_cu,
              (const char *[]){"RULES", template_cuda_launch_h, "STEM", cuda->bundle->identifier, NULL});
    struct c_printer printer = {0};
    bundle_print_checks(out, &printer, cuda->bundle);
    out->failed |= !c_close(&printer);
}

/* Files */

static void print_launcher(struct text *out, const struct cuda_bundle *cuda, int index)
{
    const struct bundle_function *function = &cuda->bundle->functions[index];
    print_prototype(out, cuda, function);
    (bundle_takes_shape(function) ? print_sized_launcher : print_fixed_launcher)(out, cuda, index);
}

static void print_header(struct text *out, const struct cuda_bundle *cuda, enum cuda_format format,
                         const char *arch)
{
    struct text functions = {0};
    if (cuda->by_driver)
        print_sized_helpers(&functions, cuda);
    for (int i = 0; i < cuda->bundle->count; i++) {
        bundle_describe(&functions, &cuda->bundle->functions[i]);
        text_printf(&functions, " */\n");
        if (cuda->by_driver) {
            print_launcher(&functions, cuda, i);
        } else {
            print_prototype(&functions, cuda, &cuda->bundle->functions[i]);
            text_printf(&functions, ";\n");
            bundle_declare_output_function(&functions, &cuda->bundle->functions[i]);
        }
    }
    text_fill(out, cuda->by_driver ? template_cuda_driver_header_h : template_cuda_header_h,
              (const char *[]){"VERSION", POOLC_VERSION, "STEM", cuda->bundle->identifier, "ARCH", arch,
                               "FORMAT", format == CUDA_PTX ? ".ptx" : ".cubin", "ALIGNMENT",
                               pool_printf(cuda->pool, "%d", POOLC_CUDA_ALIGNMENT), "FUNCTIONS",
                               pool_take(cuda->pool, &functions), NULL});
}

static void print_launchers(struct text *out, const struct cuda_bundle *cuda)
{
    struct text launchers = {0};
    print_sized_helpers(&launchers, cuda);
    for (int i = 0; i < cuda->bundle->count; i++) {
        text_printf(&launchers, "\nextern \"C\" ");
        print_launcher(&launchers, cuda, i);
    }
    text_fill(out, template_cuda_launchers_cu,
              (const char *[]){"ALIGNMENT", pool_printf(cuda->pool, "%d", POOLC_CUDA_ALIGNMENT), "FUNCTIONS",
                               pool_take(cuda->pool, &launchers), NULL});
}

static enum poolc_status lower_and_print(struct c_printer *printer, const struct cuda_bundle *cuda, int index,
                                         struct poolc_error *error)
{
    struct bundle_function *function = &cuda->bundle->functions[index];
    if (cuda_takes_name(function->name))
        return error_refuse(error, "name", "would clash with CUDA's headers; choose another");
    if (bundle_takes_shape(function) && bundle_name_check(cuda->bundle, function, error) != POOLC_OK)
        return POOLC_REFUSED;
    struct cuda_function built = {.name = function->name};
    problem_key(function->problem, built.key);
    function->key = pool_printf(cuda->pool, "%s", built.key);

    struct gpu_request request = {function->problem, function->schedules[0], function->batch};
    enum poolc_status status = gpu_kernel_build(&request, &built.kernel, error);
    if (status == POOLC_OK)
        cuda_print_function(printer, &built);
    cuda->rules[index] = built.kernel.rules;
    gpu_kernel_free(&built.kernel);
    return status;
}

static enum poolc_status print_kernels(struct text *out, const struct cuda_bundle *cuda,
                                       struct poolc_error *error)
{
    struct c_printer printer = {0};
    enum poolc_status status = POOLC_OK;
    for (int i = 0; i < cuda->bundle->count && status == POOLC_OK; i++) {
        status = lower_and_print(&printer, cuda, i, error);
        cuda->bundle->culprit = status == POOLC_OK ? -1 : i;
    }
    cuda_finish_kernels(&printer, out);
    return status;
}

enum poolc_status cuda_compile_bundle(struct bundle *bundle, enum cuda_format format, const char *arch,
                                      struct blob *code, struct blob *header, struct poolc_error *error)
{
    struct cuda_bundle cuda = {.bundle = bundle, .pool = &bundle->pool, .by_driver = format != CUDA_SOURCE};
    if (bundle->count == 0)
        return error_set(error, POOLC_REFUSED, NULL, "there is no spec to compile");
    bundle->identifier = bundle_identifier(cuda.pool, bundle->stem);
    cuda.rules = pool_allocate(cuda.pool, bundle->count * sizeof *cuda.rules);
    if (!cuda.rules)
        return error_no_memory(error);

    struct text source = {0}, declarations = {0};
    enum poolc_status status = print_kernels(&source, &cuda, error);
    if (status == POOLC_OK) {
        if (!cuda.by_driver)
            print_launchers(&source, &cuda);
        print_header(&declarations, &cuda, format, arch);
        if (source.failed || declarations.failed || cuda.pool->failed)
            status = error_no_memory(error);
    }

    *header = (struct blob){declarations.data, declarations.size};
    if (format == CUDA_SOURCE) {
        *code = (struct blob){source.data, source.size};
        return status;
    }
    if (status == POOLC_OK)
        status = nvrtc_compile(&(struct nvrtc_request){source.data, arch, format, false}, code, NULL, error);
    free(source.data);
    return status;
}
