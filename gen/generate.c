/* The entries of the generator library, which the runtime and the program open on demand. */
#include "gen/bundle.h"
#include "gen/emit/machine_code.h"

#include <stdlib.h>
#include <string.h>

static enum poolc_status compile_for_cpu(const struct kernel_request *request, struct kernel_image *image,
                                         struct poolc_error *error)
{
    struct poolc_error fault = {0};
    struct ir_kernel *kernel = kernel_build(request, NULL, &fault);
    if (!kernel)
        return error_set(error, (enum poolc_status)fault.status, fault.key, "%s", fault.message);
    enum poolc_status status = llvm_compile_image(kernel, request->target, image, error);
    ir_kernel_free(kernel);
    return status;
}

static enum poolc_status pack_image(const struct poolc_cuda_rules *rules, const struct blob *cubin,
                                    struct kernel_image *image, struct poolc_error *error)
{
    image->entry = sizeof *rules;
    image->size = image->entry + cubin->size + 1; /* PTX must end with a NUL */
    image->units_per_sample = rules->usual.units_per_sample;
    image->bytes = calloc(image->size, 1);
    if (!image->bytes)
        return error_no_memory(error);
    memcpy(image->bytes, rules, sizeof *rules);
    memcpy(image->bytes + image->entry, cubin->data, cubin->size);
    return POOLC_OK;
}

static enum poolc_status compile_for_gpu(const struct generator_request *request, struct kernel_image *image,
                                         struct poolc_error *error)
{
    struct cuda_function function = {0};
    struct text source = {0};
    struct blob cubin = {0};
    problem_key(request->problem, function.key);
    struct gpu_request wanted = {.problem = request->problem, .schedule = request->schedule};

    enum poolc_status status = gpu_kernel_build(&wanted, &function.kernel, error);
    if (status == POOLC_OK)
        cuda_print_kernels(&function, 1, &source);
    gpu_kernel_free(&function.kernel);
    if (source.failed)
        status = error_no_memory(error);
    struct nvrtc_request code = {source.data, request->cpu, CUDA_CUBIN, request->for_own_gpu};
    if (status == POOLC_OK)
        status = nvrtc_compile(&code, &cubin, image->producer, error);
    if (status == POOLC_OK && cubin.data)
        status = pack_image(&function.kernel.rules, &cubin, image, error);
    free(source.data);
    free(cubin.data);
    return status;
}

enum poolc_status poolc_generate(const struct generator_request *request, struct kernel_image *image,
                                 struct poolc_error *error)
{
    *image = (struct kernel_image){0};
    if (is_cuda_arch(request->cpu))
        return compile_for_gpu(request, image, error);
    struct kernel_request wanted = {request->problem, target_find(request->cpu), request->schedule, 0};
    if (!wanted.target)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "unknown CPU \"%s\"", request->cpu);
    enum poolc_status status = compile_for_cpu(&wanted, image, error);
    if (status != POOLC_BAD_ARGUMENT || request->schedule)
        return status;

    /* The planner's kernel spills more than the stack has room for, which only compiling shows. Less scratch
     * leaves more room, and the general schedule needs none. */
    wanted.max_scratch = DEFAULT_MAX_SCRATCH / 4;
    status = compile_for_cpu(&wanted, image, error);
    wanted.schedule = "channels=1";
    return status == POOLC_BAD_ARGUMENT ? compile_for_cpu(&wanted, image, error) : status;
}

enum poolc_status poolc_compile_bundle(struct bundle *bundle, enum llvm_format format, struct blob *blob,
                                       struct poolc_error *error)
{
    return llvm_compile_bundle(bundle, format, blob, error);
}
