#include "runtime/os/library.h"

#include <dlfcn.h>

/* In a static program dlopen brings in a second C library that nothing has set up, and what uses it crashes.
 * Such a program is known by having no symbols to look up. */
void *library_open(const char *path, const char *failure, struct poolc_error *error)
{
    bool is_static = !dlsym(RTLD_DEFAULT, "dlopen");
    void *library = is_static ? NULL : dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        error_set(error, POOLC_UNAVAILABLE, NULL, "%s (%s)", failure,
                  is_static ? "a program linked with -static cannot load libraries" : dlerror());
    return library;
}
