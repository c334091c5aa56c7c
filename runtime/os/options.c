/* A runtime's settings: from its options, else the environment, else the defaults. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/runtime.h"

enum { DEFAULT_CACHE_LIMIT = 256 << 20 };

/* A setuid program ignores the environment, which could choose the code that it runs. Empty means unset. */
static const char *setting(const char *option, const char *variable)
{
    const char *value = option && *option ? option : secure_getenv(variable);
    return value && *value ? value : NULL;
}

/* Makes the path absolute, so that it means the same after the program changes its directory. */
static enum poolc_status keep_path(const char *path, const char *suffix, char **kept,
                                   struct poolc_error *error)
{
    char directory[PATH_MAX] = "";
    if (path[0] != '/' && !getcwd(directory, sizeof directory))
        return error_set(error, POOLC_FAILED, NULL, "cannot resolve the relative path %s: %m", path);
    size_t size = strlen(directory) + strlen(path) + strlen(suffix) + sizeof "/";
    *kept = malloc(size);
    if (!*kept)
        return error_no_memory(error);
    snprintf(*kept, size, "%s%s%s%s", directory, *directory ? "/" : "", path, suffix);
    return POOLC_OK;
}

static enum poolc_status choose_cache_mode(struct poolc_options *options, struct poolc_error *error)
{
    static const char names[][12] = {[POOLC_CACHE_READ_ONLY] = "read-only",
                                     [POOLC_CACHE_OFF] = "off",
                                     [POOLC_CACHE_READ_WRITE] = "read-write"};
    if (options->cache_mode < POOLC_CACHE_DEFAULT || options->cache_mode > POOLC_CACHE_READ_WRITE)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "cache_mode is %d, which is not one of its values",
                         options->cache_mode);
    const char *name = setting(NULL, "POOLC_CACHE");
    if (options->cache_mode != POOLC_CACHE_DEFAULT || !name)
        return POOLC_OK;
    for (options->cache_mode = POOLC_CACHE_READ_WRITE; options->cache_mode > 0; options->cache_mode--)
        if (strcmp(name, names[options->cache_mode]) == 0)
            return POOLC_OK;
    return error_set(error, POOLC_BAD_ARGUMENT, NULL,
                     "$POOLC_CACHE is \"%.100s\"; give read-write, read-only or off", name);
}

/* Reads a number of bytes with an optional K, M or G. Returns 0 or less if it is none. */
/* Such as 512M: each pair of letters in `units` is another factor of 2^10. Returns 0 for anything else. */
static int64_t parse_bytes(const char *text)
{
    static const char units[] = "KkMmGg";
    char *end;
    int64_t number = strtoll(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (number <= 0 || end[unit != NULL])
        return 0;
    return unit ? saturating_product(number, (int64_t)1024 << (unit - units) / 2 * 10) : number;
}

static enum poolc_status choose_cache_limit(struct poolc_options *options, struct poolc_error *error)
{
    if (options->cache_limit < 0)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "cache_limit is %" PRId64, options->cache_limit);
    const char *text = setting(NULL, "POOLC_CACHE_LIMIT");
    if (!options->cache_limit)
        options->cache_limit = text ? parse_bytes(text) : DEFAULT_CACHE_LIMIT;
    if (options->cache_limit > 0)
        return POOLC_OK;
    return error_set(
        error, POOLC_BAD_ARGUMENT, NULL,
        "$POOLC_CACHE_LIMIT is \"%.100s\"; give a positive number of bytes, such as 500K, 64M or 1G", text);
}

/* Returns NULL if there is nowhere to put it. The XDG rules say to ignore a relative path. */
static const char *cache_base(const struct poolc_options *options, const char **suffix)
{
    const char *own = setting(options->cache_dir, "POOLC_CACHE_DIR"), *xdg = setting(NULL, "XDG_CACHE_HOME");
    if (xdg && xdg[0] != '/')
        xdg = NULL;
    *suffix = own ? "" : xdg ? "/poolc" : "/.cache/poolc";
    return own ? own : xdg ? xdg : setting(NULL, "HOME");
}

static enum poolc_status choose_cache(struct poolc_runtime *runtime, const struct poolc_options *options,
                                      struct poolc_error *error)
{
    runtime->images.read_only = runtime->tunings.read_only = options->cache_mode == POOLC_CACHE_READ_ONLY;
    runtime->images.limit = options->cache_limit;
    runtime->tunings.durable = true;
    const char *suffix, *base = cache_base(options, &suffix);
    if (!base || options->cache_mode == POOLC_CACHE_OFF)
        return POOLC_OK;

    char *images = NULL, *tunings = NULL;
    enum poolc_status status = keep_path(base, suffix, &images, error);
    if (images)
        status = keep_path(images, "/tuned", &tunings, error);
    runtime->images.folder = images;
    runtime->tunings.folder = tunings;
    return status;
}

static enum poolc_status choose_files(struct poolc_runtime *runtime, const struct poolc_options *options,
                                      struct poolc_error *error)
{
    const char *generator = setting(options->generator, "POOLC_GENERATOR");
    const char *spec_log = setting(options->spec_log, "POOLC_SPEC_LOG");
    enum poolc_status status = POOLC_OK;
    runtime->generator_off = generator && strcmp(generator, "none") == 0;
    if (generator && !runtime->generator_off)
        status = keep_path(generator, "", &runtime->generator_path, error);
    if (spec_log && status == POOLC_OK)
        status = keep_path(spec_log, "", &runtime->spec_log, error);
    return status;
}

enum poolc_status runtime_configure(struct poolc_runtime *runtime, struct poolc_options *options,
                                    struct poolc_error *error)
{
    runtime->cuda = CUDA_STATE_INITIALIZER;
    enum poolc_status status = runtime_choose_cpu(runtime, setting(options->cpu, "POOLC_CPU"), error);
    if (status == POOLC_OK)
        status = choose_cache_mode(options, error);
    if (status == POOLC_OK)
        status = choose_cache_limit(options, error);
    if (status == POOLC_OK)
        status = choose_cache(runtime, options, error);
    return status == POOLC_OK ? choose_files(runtime, options, error) : status;
}

void runtime_release(struct poolc_runtime *runtime)
{
    cuda_state_free(&runtime->cuda);
    free((char *)runtime->images.folder);
    free((char *)runtime->tunings.folder);
    free(runtime->generator_path);
    free(runtime->spec_log);
}
