#include "runtime/os/cuda_driver.h"

#include <dlfcn.h>
#include <string.h>

#include "runtime/os/library.h"

/* The driver stays loaded: it starts threads, and others in the process may share it. */
enum poolc_status cuda_resolve(void *calls, const char *symbols, struct poolc_error *error)
{
    void *library = library_open("libcuda.so.1", "there is no CUDA driver", error);
    if (!library)
        return POOLC_UNAVAILABLE;
    for (char *member = calls; *symbols; symbols += strlen(symbols) + 1, member += sizeof(void *)) {
        void *function = dlsym(library, symbols);
        if (!function)
            return error_set(error, POOLC_UNAVAILABLE, NULL,
                             "the CUDA driver is older than 12.0: it has no %s", symbols);
        memcpy(member, &function, sizeof function);
    }
    return POOLC_OK;
}

enum poolc_status cuda_driver_open(struct cuda_driver *driver, struct poolc_error *error)
{
    if (cuda_resolve(driver, CUDA_DRIVER_CALLS(CUDA_SYMBOL), error) != POOLC_OK)
        return POOLC_UNAVAILABLE;
    unsigned result = driver->init(0);
    if (result == DRIVER_NO_DEVICE || result == DRIVER_IS_STUB)
        return error_set(error, POOLC_UNAVAILABLE, NULL, "there is no CUDA %s",
                         result == DRIVER_NO_DEVICE ? "device" : "driver, only the toolkit's stub");
    return cuda_check(driver, result, "cannot start the CUDA driver", error);
}

static enum poolc_status status_of(unsigned result)
{
    if (result == DRIVER_INVALID_IMAGE || result == DRIVER_NO_BINARY_FOR_GPU ||
        result == DRIVER_INVALID_PTX || result == DRIVER_UNSUPPORTED_PTX)
        return POOLC_UNAVAILABLE;
    return result == DRIVER_OUT_OF_MEMORY ? POOLC_NO_MEMORY : POOLC_FAILED;
}

enum poolc_status cuda_check(const struct cuda_driver *driver, unsigned result, const char *failure,
                             struct poolc_error *error)
{
    if (result == 0)
        return POOLC_OK;
    const char *text = NULL;
    driver->error_string(result, &text);
    return error_set(error, status_of(result), NULL, "%s: %s (CUDA error %u)", failure,
                     text ? text : "unknown", result);
}
