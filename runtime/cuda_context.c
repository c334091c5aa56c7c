#include <stdio.h>
#include <stdlib.h>

#include "problem/cuda_image.h"
#include "runtime/os/fork.h"
#include "runtime/os/store.h"

/* A cubin also runs on the later GPUs of its major version, but does not outrank a schedule that was tuned
 * for this one. An image that the driver refuses is a miss: it may come from a newer NVRTC. */
static struct poolc_kernel *load_or_compile(struct cuda_context *context, const struct problem *problem,
                                            const char *key, struct poolc_error *error)
{
    struct poolc_runtime *runtime = context->runtime;
    struct kernel_image image;
    char own_schedule[TUNING_SIZE], schedule[TUNING_SIZE], arch[TARGET_NAME_SIZE];
    int lowest = tuning_get(runtime, key, context->arch, own_schedule) ? context->minor : 0;
    for (int minor = context->minor; minor >= lowest; minor--) {
        snprintf(arch, sizeof arch, "sm_%d%d", context->major, minor);
        tuning_get(runtime, key, arch, schedule);
        if (!store_read(runtime, key, arch, schedule, &image))
            continue;
        struct poolc_error cause;
        struct poolc_kernel *kernel = cuda_kernel_load(context, problem, &image, &cause);
        if (!kernel && cause.status == POOLC_UNAVAILABLE)
            continue;
        runtime->counts[POOLC_CACHE_HITS]++;
        if (!kernel && error)
            *error = cause;
        return kernel;
    }
    struct generator_request request = {problem, context->arch, own_schedule, .for_own_gpu = true};
    if (store_compile(runtime, &request, key, &image, NULL, error) != POOLC_OK)
        return NULL;
    return cuda_kernel_load(context, problem, &image, error);
}

static struct poolc_kernel *load_kernel(void *data, const struct problem *problem, const char *key,
                                        struct poolc_error *error)
{
    struct cuda_context *context = data;
    struct poolc_runtime *runtime = context->runtime;
    if (runtime_log(runtime, problem, error) != POOLC_OK)
        return NULL;
    struct poolc_kernel *kernel = load_or_compile(context, problem, key, error);
    runtime->counts[POOLC_KERNELS] += kernel != NULL;
    return kernel;
}

enum { UNKNOWN_DEVICE = -1 };

struct current_context {
    struct CUctx_st *handle;
    int device;
    bool active;
};

/* A reset leaves the primary context current but inactive, until it is retained again. The driver may then
 * not name its device, but the handle is the same as before. */
static unsigned get_current(const struct cuda_state *state, struct current_context *current)
{
    const struct cuda_driver *driver = &state->driver;
    *current = (struct current_context){.device = UNKNOWN_DEVICE};
    unsigned result = driver->current(&current->handle);
    if (result || !current->handle)
        return result;
    for (const struct cuda_context *known = state->contexts; known; known = known->next)
        if (known->handle == current->handle)
            current->device = known->device;
    unsigned long long id = 0;
    result = driver->current_device(&current->device);
    if (!result)
        result = driver->context_id(current->handle, &id);
    current->active = !result;
    return result == DRIVER_CONTEXT_IS_DESTROYED ? 0 : result;
}

/* Sets the handle and the device, and `retained` if that took a reference. */
static enum poolc_status choose_context(struct cuda_context *found, int ordinal, struct poolc_error *error)
{
    const struct cuda_driver *driver = found->driver;
    struct current_context current = {0};
    int count = 0;
    unsigned result = driver->device_count(&count);
    if (!result && (ordinal < POOLC_CURRENT_DEVICE || ordinal >= count || count == 0))
        return error_set(error, POOLC_UNAVAILABLE, NULL, "there is no CUDA device %d; this machine has %d",
                         ordinal == POOLC_CURRENT_DEVICE ? 0 : ordinal, count);
    if (!result)
        result = driver->device_get(&found->device, ordinal < 0 ? 0 : ordinal);
    if (!result)
        result = get_current(&found->runtime->cuda, &current);
    if (!result && current.handle && ordinal < 0 && count > 1) {
        if (current.device == UNKNOWN_DEVICE)
            return error_set(error, POOLC_FAILED, NULL,
                             "the current CUDA context was reset or destroyed: give a device's number");
        found->device = current.device;
    }
    if (!result && current.active && current.device == found->device) {
        found->handle = current.handle;
    } else if (!result) {
        result = driver->retain(&found->handle, found->device);
        found->retained = !result;
    }
    if (!result)
        result = driver->context_id(found->handle, &found->id);
    return cuda_check(driver, result, "cannot get a CUDA context", error);
}

static struct cuda_context *add_context(struct cuda_state *state, struct cuda_context *found,
                                        struct poolc_error *error)
{
    unsigned result = state->driver.attribute(&found->major, DRIVER_ATTRIBUTE_MAJOR, found->device);
    if (!result)
        result = state->driver.attribute(&found->minor, DRIVER_ATTRIBUTE_MINOR, found->device);
    if (cuda_check(&state->driver, result, "cannot get a CUDA context", error) != POOLC_OK)
        return NULL;
    struct cuda_context *context = malloc(sizeof *context);
    if (!context) {
        error_no_memory(error);
        return NULL;
    }
    *context = *found;
    context->retained = false;
    snprintf(context->arch, sizeof context->arch, "sm_%d%d", found->major, found->minor);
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
