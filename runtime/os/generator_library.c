/* Finds and opens the generator library, the only way that a compiler enters the process. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "problem/identity.h"
#include "runtime/os/library.h"
#include "runtime/runtime.h"

#define LIBRARY "libpoolc_gen.so"

/* From the file that holds this code: installed beside a library or for a program, then in a build tree. */
static const char places[][64] = {".", BIN_TO_LIB, "gen", "../gen"};

const char *runtime_identity(void)
{
    return GENERATOR_IDENTITY;
}

/* The library or program that the runtime was linked into. dladdr knows a program only by its argv[0]. */
static bool own_path(char path[PATH_MAX])
{
    Dl_info own, program;
    bool in_library = dladdr(places, &own) && dladdr((void *)getauxval(AT_PHDR), &program) &&
                      own.dli_fbase != program.dli_fbase;
    return realpath(in_library ? own.dli_fname : "/proc/self/exe", path) != NULL;
}

/* A place may lie in a shared folder such as /tmp, so a stranger's file is passed over. */
static bool find_nearby(char path[PATH_MAX])
{
    struct stat own, found;
    if (!own_path(path) || stat(path, &own) != 0)
        return false;
    char *end = strrchr(path, '/');
    for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
        snprintf(end, PATH_MAX - (end - path), "/%.63s/" LIBRARY, places[i]);
        if (stat(path, &found) == 0 &&
            (found.st_uid == own.st_uid || found.st_uid == geteuid() || !found.st_uid))
            return true;
    }
    return false;
}

/* Threads may race here, since dlopen gives them all one library. It stays loaded: LLVM cannot be unloaded.
 */
void *runtime_generator_symbol(const struct poolc_runtime *runtime, const char *name,
                               struct poolc_error *error)
{
    char nearby[PATH_MAX];
    const char *path = runtime->generator_path;
    if (runtime->generator_off) {
        error_set(error, POOLC_UNAVAILABLE, NULL, "the generator is turned off");
        return NULL;
    }
    if (!path)
        path = find_nearby(nearby) ? nearby : LIBRARY;

    void *library = library_open(path, "cannot open the generator", error);
    if (!library)
        return NULL;
    const char *identity = dlsym(library, "poolc_generator_identity");
    void *symbol = identity && strcmp(identity, GENERATOR_IDENTITY) == 0 ? dlsym(library, name) : NULL;
    if (!symbol)
        error_set(error, POOLC_UNAVAILABLE, NULL, "%s is not the generator of this build of poolc", path);
    return symbol;
}

enum poolc_status runtime_generate(struct poolc_runtime *runtime, const struct generator_request *request,
                                   struct kernel_image *image, struct poolc_error *error)
{
    generator_function *generate = runtime->generate;
    if (!generate)
        generate = (generator_function *)runtime_generator_symbol(runtime, "poolc_generate", error);
    if (!generate)
        return POOLC_UNAVAILABLE;
    runtime->generate = generate;
    *image = (struct kernel_image){0};
    return generate(request, image, error);
}
