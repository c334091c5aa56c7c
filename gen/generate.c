/* The entries of the generator library, which the runtime and the program open on demand. */
#include "gen/emit/cuda.h"
#include "gen/emit/machine_code.h"
#include "gen/kernel.h"

static enum poolc_status compile_image(const struct kernel_request *request, struct kernel_image *image,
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

/* Only compiling shows how much a kernel spills. Less scratch leaves it room; the general schedule needs
 * none. */
static enum poolc_status compile_leaner_image(struct kernel_request request, struct kernel_image *image,
                                              struct poolc_error *error)
{
    request.max_scratch = DEFAULT_MAX_SCRATCH / 4;
    enum poolc_status status = compile_image(&request, image, error);
    request.schedule = "channels=1";
    return status == POOLC_BAD_ARGUMENT ? compile_image(&request, image, error) : status;
}

enum poolc_status poolc_generate(const struct generator_request *request, struct kernel_image *image,
                                 struct poolc_error *error)
{
    *image = (struct kernel_image){0};
    if (is_cuda_arch(request->cpu))
        return cuda_compile_image(request, image, error);
    const struct target *target = target_find(request->cpu);
    if (!target)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "unknown CPU \"%s\"", request->cpu);

    struct kernel_request wanted = {
        .problem = request->problem, .target = target, .schedule = request->schedule};
    enum poolc_status status = compile_image(&wanted, image, error);
    return status == POOLC_BAD_ARGUMENT && !wanted.schedule ? compile_leaner_image(wanted, image, error)
                                                            : status;
}

enum poolc_status poolc_compile_bundle(struct bundle *bundle, enum llvm_format format, struct output *output,
                                       struct poolc_error *error)
{
    return llvm_compile_bundle(bundle, format, output, error);
}
