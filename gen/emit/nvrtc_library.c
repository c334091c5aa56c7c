#include "gen/emit/nvrtc_library.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_MAJOR = 12, NEWEST_MAJOR = 13, VERSIONS_PER_MAJOR = 1000 };

/* This call does not start the driver, so the process may still fork. */
static int driver_major(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    unsigned (*get_version)(int *) = driver ? (unsigned (*)(int *))dlsym(driver, "cuDriverGetVersion") : NULL;
    int version = 0;
    return get_version && get_version(&version) == 0 ? version / VERSIONS_PER_MAJOR : 0;
}

/* A copy that the process has loaded, such as PyTorch's, saves loading a second. The Python package's
 * RUNPATH puts the folders of NVIDIA's wheels on the loader's path. */
static void *find_up_to(int newest)
{
    static const struct {
        const char *folder;
        int flags;
    } places[] = {{"", RTLD_NOLOAD}, {"", 0}, {CUDA_ROOT "/lib64/", 0}, {CUDA_ROOT "/lib/", 0}};
    void *library = NULL;
    for (size_t i = 0; !library && i < sizeof places / sizeof *places; i++)
        for (int major = newest; !library && major >= OLDEST_MAJOR; major--) {
            char path[PATH_MAX];
            snprintf(path, sizeof path, "%slibnvrtc.so.%d", places[i].folder, major);
            library = dlopen(path, RTLD_NOW | RTLD_LOCAL | places[i].flags);
        }
    return library;
}

/* One that is too new for the driver comes last: it can still compile for other machines. */
static void *open_library(int driver, struct poolc_error *error)
{
    const char *chosen = secure_getenv("POOLC_NVRTC");
    void *library = NULL;
    if (chosen && *chosen) {
        library = dlopen(chosen, RTLD_NOW | RTLD_LOCAL);
        if (!library)
            error_set(error, POOLC_UNAVAILABLE, NULL, "cannot open NVRTC, which $POOLC_NVRTC names (%s)",
                      dlerror());
        return library;
    }
    library = driver < NEWEST_MAJOR ? find_up_to(driver) : NULL;
    library = library ? library : find_up_to(NEWEST_MAJOR);
    if (!library)
        error_set(
            error, POOLC_UNAVAILABLE, NULL,
            "cannot find NVRTC: put libnvrtc.so.13 or .12 on the loader's path, or its path in $POOLC_NVRTC");
    return library;
}

/* NVRTC asks the loader for this library by its bare name, and some wheels have no RUNPATH to find it by.
 * Once it is loaded, the name is enough. */
static void load_builtins(const struct nvrtc *nvrtc)
{
    Dl_info library;
    char path[PATH_MAX];
    if (!dladdr((void *)nvrtc->version, &library) || !realpath(library.dli_fname, path))
        return;
    char *name = strrchr(path, '/');
    snprintf(name, sizeof path - (name - path), "/libnvrtc-builtins.so.%d.%d", nvrtc->major, nvrtc->minor);
    dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

enum poolc_status nvrtc_open(struct nvrtc *nvrtc, struct poolc_error *error)
{
    nvrtc->driver_major = driver_major();
    void *library = open_library(nvrtc->driver_major, error);
    if (!library)
        return POOLC_UNAVAILABLE;
    const char *missing = NULL;
#define RESOLVE(member, symbol, result, parameters)                                                          \
    nvrtc->member = (__typeof__(nvrtc->member))dlsym(library, #symbol);                                      \
    missing = nvrtc->member ? missing : #symbol;
    NVRTC_CALLS(RESOLVE)
    if (missing)
        return error_set(error, POOLC_UNAVAILABLE, NULL, "the library opened as NVRTC has no %s", missing);
    nvrtc->version(&nvrtc->major, &nvrtc->minor);
    load_builtins(nvrtc);
    return POOLC_OK;
}
