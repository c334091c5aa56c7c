#include <stdio.h>
#include <stdlib.h>

#include "problem/cuda_image.h"
#include "runtime/os/fork.h"
#include "runtime/os/store.h"

static struct poolc_kernel *load_kernel(void *data, const struct problem *problem, const char *key,
                                        struct poolc_error *error)
{
    struct cuda_context *context = data;
    struct poolc_runtime *runtime = context->runtime;
    struct kernel_image image;
    if (runtime->spec_log && spec_log_add(runtime->spec_log, problem, error) != POOLC_OK)
        return NULL;
    if (store_obtain(runtime, problem, key, context->arch, &image, NULL, error) != POOLC_OK)
        return NULL;
    struct poolc_kernel *kernel = cuda_kernel_load(context, problem, &image, error);
    runtime->counts[POOLC_KERNELS] += kernel != NULL;
    return kernel;
}

/* Sets the handle and the device, and `retained` if that took a reference. */
static enum poolc_status choose_context(struct cuda_context *found, int ordinal, struct poolc_error *error)
{
    const struct cuda_driver *driver = found->driver;
    int count = 0, current_device = 0;
    unsigned result = driver->device_count(&count);
    if (!result && (ordinal < POOLC_CURRENT_DEVICE || ordinal >= count || count == 0))
        return error_set(error, POOLC_UNAVAILABLE, NULL, "there is no CUDA device %d; this machine has %d",
                         ordinal == POOLC_CURRENT_DEVICE ? 0 : ordinal, count);
    if (!result)
        result = driver->device_get(&found->device, ordinal < 0 ? 0 : ordinal);
    if (!result)
        result = driver->current(&found->handle);
    if (!result && found->handle)
        result = driver->current_device(&current_device);
    if (!result && found->handle && (ordinal < 0 || current_device == found->device)) {
        found->device = current_device;
    } else if (!result) {
        result = driver->retain(&found->handle, found->device);
        found->retained = !result;
    }
    if (!result)
        result = driver->context_id(found->handle, &found->id);
    return cuda_check(driver, result, "cannot get a CUDA context", error);
}

static struct cuda_context *add_context(struct cuda_state *state, const struct cuda_context *found,
                                        struct poolc_error *error)
{
    int major = 0, minor = 0;
    unsigned result = state->driver.attribute(&major, DRIVER_ATTRIBUTE_MAJOR, found->device);
    if (!result)
        result = state->driver.attribute(&minor, DRIVER_ATTRIBUTE_MINOR, found->device);
    if (cuda_check(&state->driver, result, "cannot get a CUDA context", error) != POOLC_OK)
        return NULL;
    struct cuda_context *context = malloc(sizeof *context);
    if (!context) {
        error_no_memory(error);
        return NULL;
    }
    *context = *found;
    context->retained = false;
    snprintf(context->arch, sizeof context->arch, "sm_%d", 10 * major + minor);
    registry_init(&context->kernels, load_kernel, context);
    context->next = state->contexts;
    return state->contexts = context;
}

static struct cuda_context *find_locked(struct poolc_runtime *runtime, int device, struct poolc_error *error)
{
    struct cuda_state *state = &runtime->cuda;
    if (!state->started && cuda_driver_open(&state->driver, error) != POOLC_OK)
        return NULL;
    state->started = true;

    struct cuda_context found = {.runtime = runtime, .driver = &state->driver};
    struct cuda_context *context = NULL;
    if (choose_context(&found, device, error) == POOLC_OK) {
        for (context = state->contexts; context && context->id != found.id;)
            context = context->next;
        if (!context)
            context = add_context(state, &found, error);
    }
    if (found.retained && context && !context->retained)
        context->retained = true;
    else if (found.retained)
        state->driver.release(found.device);
    return context;
}

struct cuda_context *cuda_context_for(struct poolc_runtime *runtime, int device, struct poolc_error *error)
{
    if (!runtime) {
        error_set(error, POOLC_BAD_ARGUMENT, NULL, "the runtime is NULL");
        return NULL;
    }
    int hold = fork_hold();
    pthread_mutex_lock(&runtime->cuda.lock);
    struct cuda_context *context = find_locked(runtime, device, error);
    pthread_mutex_unlock(&runtime->cuda.lock);
    fork_release(hold);
    return context;
}

void cuda_state_free(struct cuda_state *state)
{
    for (struct cuda_context *context = state->contexts, *next; context; context = next) {
        next = context->next;
        registry_free(&context->kernels);
        if (context->retained)
            state->driver.release(context->device);
        free(context);
    }
    pthread_mutex_destroy(&state->lock);
}

const struct poolc_kernel *poolc_find_cuda(struct poolc_runtime *runtime, const struct poolc_spec *spec,
                                           int device, struct poolc_error *error)
{
    struct cuda_context *context = cuda_context_for(runtime, device, error);
    return context ? registry_find(&context->kernels, spec, error) : NULL;
}

const struct poolc_kernel *poolc_find_cuda_key(struct poolc_runtime *runtime, const char *key, int device,
                                               struct poolc_error *error)
{
    struct cuda_context *context = cuda_context_for(runtime, device, error);
    return context ? registry_find_key(&context->kernels, key, error) : NULL;
}
