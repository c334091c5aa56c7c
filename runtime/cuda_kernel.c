/* Kernels that run on a GPU. All loading happens at the find, so a run only launches and can be captured in a
 * graph.
 */
#include <stdlib.h>
#include <string.h>

#include "problem/cuda_image.h"
#include "runtime/cuda_context.h"

struct cuda_kernel {
    struct poolc_kernel base;
    const struct cuda_context *context;
    struct poolc_cuda_rules rules;
    struct CUmod_st *module;
    struct CUfunc_st *variants[POOLC_CUDA_VARIANTS];
};

/* Makes the context current, unless it is. `pushed` is for `leave`. */
static unsigned enter(const struct cuda_context *context, bool *pushed)
{
    struct CUctx_st *current = NULL;
    unsigned result = context->driver->current(&current);
    bool must_push = !result && current != context->handle;
    if (must_push)
        result = context->driver->push(context->handle);
    *pushed = must_push && !result;
    return result;
}

static void leave(const struct cuda_context *context, bool pushed)
{
    struct CUctx_st *popped;
    if (pushed)
        context->driver->pop(&popped);
}

static enum poolc_status launch_run(const struct poolc_kernel *base, const struct checked_run *run,
                                    struct poolc_error *error)
{
    const struct cuda_kernel *kernel = (const struct cuda_kernel *)base;
    const struct cuda_driver *driver = kernel->context->driver;
    bool pushed;
    unsigned result = enter(kernel->context, &pushed);
    int64_t samples = 1;
    for (int64_t done = 0, batch = run->input[0]; !result && samples && done < batch; done += samples) {
        struct poolc_cuda_launch launch;
        samples = cuda_plan_launch(run->problem, &kernel->rules, run->tensors, done, batch, &launch);
        if (samples)
            result = driver->launch(kernel->variants[launch.variant], launch.blocks, 1, 1, launch.threads, 1,
                                    1, launch.shared_bytes, run->options.stream, launch.parameters, NULL);
    }
    leave(kernel->context, pushed);
    if (!samples)
        return error_refuse(error, "input", "is too large for a GPU: it takes more blocks than a grid has");
    return cuda_check(driver, result, "cannot launch the kernel", error);
}

/* A reset of the device has taken the module with it. */
static void free_kernel(struct poolc_kernel *base)
{
    struct cuda_kernel *kernel = (struct cuda_kernel *)base;
    const struct cuda_context *context = kernel->context;
    unsigned long long id = 0;
    bool pushed = false;
    if (kernel->module && !context->driver->context_id(context->handle, &id) && id == context->id &&
        !enter(context, &pushed))
        context->driver->unload(kernel->module);
    leave(context, pushed);
    free(kernel);
}

static enum poolc_status load_module(struct cuda_kernel *kernel, const void *cubin, struct poolc_error *error)
{
    const struct cuda_driver *driver = kernel->context->driver;
    struct CUmod_st *module = NULL;
    bool pushed;
    unsigned result = enter(kernel->context, &pushed);
    if (!result)
        result = driver->load(&module, cubin);
    kernel->module = result ? NULL : module;
    for (int i = 0; !result && i < cuda_variant_count(&kernel->rules); i++)
        result = driver->function(&kernel->variants[i], module, cuda_variant_names[i]);
    leave(kernel->context, pushed);
    return cuda_check(driver, result, "cannot load the kernel", error);
}

struct poolc_kernel *cuda_kernel_load(struct cuda_context *context, const struct problem *problem,
                                      struct kernel_image *image, struct poolc_error *error)
{
    static const struct kernel_kind cuda_kind = {launch_run, free_kernel};
    struct cuda_kernel *kernel = calloc(1, sizeof *kernel);
    enum poolc_status status = kernel ? POOLC_OK : error_no_memory(error);
    if (kernel) {
        kernel_init(&kernel->base, &cuda_kind, problem);
        kernel->context = context;
        memcpy(&kernel->rules, image->bytes, sizeof kernel->rules);
        status = load_module(kernel, image->bytes + image->entry, error);
    }
    free(image->bytes);
    if (status == POOLC_OK)
        return (struct poolc_kernel *)kernel;
    kernel_free((struct poolc_kernel *)kernel);
    return NULL;
}
