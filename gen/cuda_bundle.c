/* Ahead-of-time output for a GPU. The batch is known, so each function is exactly one launch. */
#include "gen/bundle.h"
#include "gen/emit/c_printer.h"
#include "templates/taken_names.h"
#include "templates/templates.h"

#include <inttypes.h>
#include <stdlib.h>

struct cuda_bundle {
    struct bundle *bundle;
    struct text_pool *pool;
    struct cuda_geometry *geometries; /* by function */
    bool by_driver;                   /* launchers take a module, and stand in the header */
};

static void print_prototype(struct text *out, const struct cuda_bundle *cuda,
                            const struct bundle_function *function)
{
    text_printf(out, cuda->by_driver ? "static inline CUresult %s(CUmodule module, " : "cudaError_t %s(",
                function->name);
    bundle_print_parameters(out, function);
    text_printf(out, cuda->by_driver ? ", CUstream stream)" : ", cudaStream_t stream)");
}

static void print_launcher(struct text *out, const struct cuda_bundle *cuda, int index)
{
    const struct bundle_function *function = &cuda->bundle->functions[index];
    const struct cuda_geometry *geometry = &cuda->geometries[index];
    struct signature signature = problem_signature(function->problem);
    int64_t units = function->batch * geometry->units_per_sample;
    print_prototype(out, cuda, function);
    text_printf(out, "\n{\n    int64_t units = %" PRId64 ";\n    void *parameters[] = {", units);
    for (int i = 0; i < signature.inputs + signature.outputs; i++)
        text_printf(out, "&%s, ", signature.tensors[i].name);
    text_printf(out, "&units};\n    return poolc_launch");
    if (cuda->by_driver)
        text_printf(out, "_%s(module,", cuda->bundle->identifier);
    else
        text_printf(out, "(");
    for (int variant = 0; variant < CUDA_VARIANT_COUNT; variant++)
        text_printf(out, cuda->by_driver ? "\n        \"%s\"," : "\n        (const void *)poolc_device::%s,",
                    cuda_symbol(cuda->pool, function->name, variant));
    for (int i = 0; i < signature.inputs + signature.outputs; i++)
        text_printf(out, "%s(uintptr_t)%s", i ? " | " : "\n        ", signature.tensors[i].name);
    struct cuda_grid grid = cuda_grid_for(geometry, function->batch);
    text_printf(out, ", %u, %u, %d, parameters, stream);\n}\n", grid.blocks, grid.threads,
                geometry->shared_bytes);
}

static void print_header(struct text *out, const struct cuda_bundle *cuda, enum cuda_format format,
                         const char *arch)
{
    struct text functions = {0};
    for (int i = 0; i < cuda->bundle->count; i++) {
        bundle_describe(&functions, &cuda->bundle->functions[i]);
        text_printf(&functions, " */\n");
        if (cuda->by_driver) {
            print_launcher(&functions, cuda, i);
        } else {
            print_prototype(&functions, cuda, &cuda->bundle->functions[i]);
            text_printf(&functions, ";\n");
        }
    }
    text_fill(out, cuda->by_driver ? template_cuda_driver_header_h : template_cuda_header_h,
              (const char *[]){"VERSION", POOLC_VERSION, "STEM", cuda->bundle->identifier, "ARCH", arch,
                               "FORMAT", format == CUDA_PTX ? ".ptx" : ".cubin", "ALIGNMENT",
                               pool_printf(cuda->pool, "%d", CUDA_WIDE_ALIGNMENT), "FUNCTIONS",
                               pool_take(cuda->pool, &functions), NULL});
}

static void print_launchers(struct text *out, const struct cuda_bundle *cuda)
{
    struct text launchers = {0};
    for (int i = 0; i < cuda->bundle->count; i++) {
        text_printf(&launchers, "\nextern \"C\" ");
        print_launcher(&launchers, cuda, i);
    }
    text_fill(out, template_cuda_launchers_cu,
              (const char *[]){"ALIGNMENT", pool_printf(cuda->pool, "%d", CUDA_WIDE_ALIGNMENT), "FUNCTIONS",
                               pool_take(cuda->pool, &launchers), NULL});
}

static enum poolc_status lower_and_print(struct c_printer *printer, const struct cuda_bundle *cuda, int index,
                                         struct poolc_error *error)
{
    struct bundle_function *function = &cuda->bundle->functions[index];
    if (cuda_takes_name(function->name))
        return error_refuse(error, "name", "would clash with CUDA's headers; choose another");
    struct cuda_function built = {.name = function->name};
    problem_key(function->problem, built.key);
    function->key = pool_printf(cuda->pool, "%s", built.key);

    struct gpu_request request = {function->problem, function->schedules[0], function->batch};
    enum poolc_status status = gpu_kernel_build(&request, &built.kernel, error);
    if (status == POOLC_OK)
        cuda_print_function(printer, &built);
    cuda->geometries[index] = built.kernel.geometry;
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
    cuda.geometries = pool_allocate(cuda.pool, bundle->count * sizeof *cuda.geometries);
    if (!cuda.geometries)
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
