/* CPU kernels that no table has: from the disk cache or the generator, onto executable pages. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runtime/os/store.h"

#define NO_JIT "there is no JIT for this processor"

static void unmap_code(struct poolc_kernel *base)
{
    struct cpu_kernel *kernel = (struct cpu_kernel *)base;
    munmap(kernel->code, kernel->code_size);
    free(kernel);
}

/* The pages are anonymous, so a noexec cache folder is no obstacle, and never writable and executable at
 * once. */
static enum poolc_status map_code(struct cpu_kernel *kernel, const struct kernel_image *image,
                                  struct poolc_error *error)
{
    char *code =
        mmap(NULL, image->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (code == MAP_FAILED)
        return error_no_memory(error);
    static const struct kernel_kind mapped_kind = {cpu_kernel_run, unmap_code};
    kernel->base.kind = &mapped_kind;
    kernel->code = code;
    kernel->code_size = image->size;
    memcpy(code, image->bytes, image->size);
    if (mprotect(code, image->size, PROT_READ | PROT_EXEC) != 0)
        return error_set(error, errno == ENOMEM ? POOLC_NO_MEMORY : POOLC_FAILED, NULL,
                         "cannot make memory executable: %m");
    __builtin___clear_cache(code, code + image->size);
    kernel->function = (kernel_function *)(code + image->entry);
    return POOLC_OK;
}

struct poolc_kernel *kernel_from_image(const struct problem *problem, const struct kernel_image *image,
                                       struct poolc_error *error)
{
    struct poolc_kernel *kernel = kernel_from_function(problem, NULL, image->units_per_sample, error);
    if (!kernel || map_code((struct cpu_kernel *)kernel, image, error) == POOLC_OK)
        return kernel;
    kernel_free(kernel);
    return NULL;
}

/* Without a generator, an image made for a lesser CPU is better than none. */
static bool salvage_image(struct poolc_runtime *runtime, const char *key, struct kernel_image *image)
{
    for (int rank = CPU_NAME_COUNT - 1; rank >= 0; rank--)
        if (cpu_can_run(runtime->features, cpu_name(rank)) &&
            store_salvage(runtime, key, cpu_name(rank), image))
            return true;
    return false;
}

static bool obtain_image(struct poolc_runtime *runtime, const struct problem *problem, const char *key,
                         struct kernel_image *image, struct poolc_error *error)
{
    struct poolc_error cause;
    error_set(&cause, POOLC_UNAVAILABLE, NULL, NO_JIT);
    enum poolc_status status = runtime->cpu
                                   ? store_obtain(runtime, problem, key, runtime->cpu, image, NULL, &cause)
                                   : POOLC_UNAVAILABLE;
    if (status == POOLC_OK || (status == POOLC_UNAVAILABLE && salvage_image(runtime, key, image)))
        return true;
    if (status == POOLC_UNAVAILABLE)
        runtime_report_missing(problem, cause.message, error);
    else if (error)
        *error = cause;
    return false;
}

struct poolc_kernel *runtime_obtain(struct poolc_runtime *runtime, const struct problem *problem,
                                    const char *key, struct poolc_error *error)
{
    struct kernel_image image = {0};
    if (!obtain_image(runtime, problem, key, &image, error))
        return NULL;
    struct poolc_kernel *kernel = kernel_from_image(problem, &image, error);
    free(image.bytes);
    return kernel;
}

struct poolc_kernel *runtime_compile(struct poolc_runtime *runtime, const struct problem *problem,
                                     const char *schedule, struct poolc_error *error)
{
    if (!runtime->cpu) {
        error_set(error, POOLC_UNAVAILABLE, NULL, NO_JIT);
        return NULL;
    }
    struct generator_request request = {.problem = problem, .cpu = runtime->cpu, .schedule = schedule};
    struct kernel_image image;
    if (runtime_generate(runtime, &request, &image, error) != POOLC_OK)
        return NULL;
    struct poolc_kernel *kernel = kernel_from_image(problem, &image, error);
    free(image.bytes);
    return kernel;
}
