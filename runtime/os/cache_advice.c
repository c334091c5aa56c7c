#include "runtime/os/cache_advice.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "jit_cache/files.h"

static bool is_mine(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_uid == geteuid();
}

const char *cache_explain(const struct cache *cache, int fault, char advice[CACHE_ADVICE_SIZE])
{
    const char *folder = cache->folder, *cause = cache_strerror(fault);
    if (!folder || (fault == EROFS && cache->read_only))
        snprintf(advice, CACHE_ADVICE_SIZE, "%.400s: %s; see $POOLC_CACHE", folder ? folder : "cache", cause);
    else if (fault == CACHE_NOT_PRIVATE && is_mine(folder))
        snprintf(advice, CACHE_ADVICE_SIZE,
                 "%.400s: %s; run chmod go-w '%.400s', or set $POOLC_CACHE_DIR to another folder", folder,
                 cause, folder);
    else
        snprintf(advice, CACHE_ADVICE_SIZE,
                 "%.400s: %s; set $POOLC_CACHE_DIR to a folder that you, and only you, can write to", folder,
                 cause);
    return advice;
}

/* A missing folder is no fault, since the first write makes it. */
static int reading_fault(const struct cache *cache)
{
    int folder;
    int fault = folder_open(cache, false, &folder);
    if (!fault)
        close(folder);
    return fault == ENOENT || fault == CACHE_OFF ? 0 : fault;
}

const char *cache_advice(const struct poolc_runtime *runtime, char advice[CACHE_ADVICE_SIZE])
{
    int fault = reading_fault(&runtime->images);
    if (!fault)
        fault = runtime->write_fault;
    if (fault)
        return cache_explain(&runtime->images, fault, advice);
    fault = reading_fault(&runtime->tunings);
    return fault ? cache_explain(&runtime->tunings, fault, advice) : NULL;
}
