/* Reading and writing single entries. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "jit_cache/files.h"

#define SUFFIX ".poolc"

const char *cache_strerror(int fault)
{
    switch (fault) {
    case CACHE_OFF:
        return "The cache is off, or neither $POOLC_CACHE_DIR, $XDG_CACHE_HOME nor $HOME is set";
    case CACHE_NOT_PRIVATE:
        return "Other users can write to it, so it is not trusted";
    case CACHE_DAMAGED:
        return "Damaged";
    case CACHE_OTHER_VERSION:
        return "In the format of another release";
    default:
        return strerror(fault);
    }
}

static void entry_name(const char *key, char name[FILE_NAME_SIZE])
{
    snprintf(name, FILE_NAME_SIZE, "%016" PRIx64 SUFFIX, cache_hash(key, strlen(key)));
}

/* Returns what follows 16 hex digits, or NULL. */
static const char *after_number(const char *text)
{
    return strspn(text, "0123456789abcdef") == 16 ? text + 16 : NULL;
}

enum file_kind file_kind(const char *name)
{
    const char *rest = after_number(name);
    if (!rest || strncmp(rest, SUFFIX, strlen(SUFFIX)) != 0)
        return FOREIGN_FILE;
    rest += strlen(SUFFIX);
    if (!*rest)
        return ENTRY_FILE;
    rest = *rest == '.' ? after_number(rest + 1) : NULL;
    return rest && !*rest ? DRAFT_FILE : FOREIGN_FILE;
}

/* Entries are code that will run, so nobody but this user and root may have had a hand in them. */
static int open_private(int folder, const char *name, int flags, int *file, struct stat *status)
{
    *file = openat(folder, name, flags | O_RDONLY | O_CLOEXEC);
    if (*file < 0)
        return errno;
    int fault = fstat(*file, status) == 0 ? 0 : errno;
    if (!fault &&
        ((status->st_uid != 0 && status->st_uid != geteuid()) || status->st_mode & (S_IWGRP | S_IWOTH)))
        fault = CACHE_NOT_PRIVATE;
    if (fault)
        close(*file);
    return fault;
}

static int make_folders(const char *folder)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/", folder) >= PATH_MAX)
        return ENAMETOOLONG;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
            return errno;
        *slash = '/';
    }
    return 0;
}

int folder_open(const struct cache *cache, bool create, int *folder)
{
    if (!cache->folder)
        return CACHE_OFF;
    struct stat status;
    int fault = open_private(AT_FDCWD, cache->folder, O_DIRECTORY, folder, &status);
    if (fault != ENOENT || !create)
        return fault;
    fault = make_folders(cache->folder);
    return fault ? fault : open_private(AT_FDCWD, cache->folder, O_DIRECTORY, folder, &status);
}

static int read_all(int file, char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = read(file, bytes + done, size - done);
        if (count <= 0)
            return count < 0 ? errno : CACHE_DAMAGED;
        done += count;
    }
    return 0;
}

static int write_all(int file, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(file, bytes + done, size - done);
        if (count < 0)
            return errno;
        done += count;
    }
    return 0;
}

static int read_entry(int file, const struct stat *status, struct cache_entry *entry)
{
    if (!S_ISREG(status->st_mode) || status->st_size < 1 || status->st_size > CACHE_MAX_ENTRY)
        return CACHE_DAMAGED;
    entry->storage = malloc(status->st_size);
    if (!entry->storage)
        return ENOMEM;
    int fault = read_all(file, entry->storage, status->st_size);
    return fault ? fault : cache_decode(entry->storage, status->st_size, entry);
}

static int discard(struct cache_entry *entry, int fault)
{
    free(entry->storage);
    *entry = (struct cache_entry){0};
    return fault;
}

int entry_load(int folder, const char *name, struct cache_entry *entry)
{
    *entry = (struct cache_entry){0};
    int file;
    struct stat status = {0};
    int fault = open_private(folder, name, O_NONBLOCK, &file, &status); /* a pipe must not hold us up */
    if (fault)
        return fault;
    fault = read_entry(file, &status, entry);
    close(file);
    if (fault)
        return discard(entry, fault);

    char rightful_name[FILE_NAME_SIZE];
    entry_name(entry->key, rightful_name);
    return strcmp(name, rightful_name) == 0 ? 0 : discard(entry, CACHE_DAMAGED);
}

/* The file system's own clock ticks too slowly to put quick uses in order. */
static void mark_used(int folder, const char *name)
{
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};
    clock_gettime(CLOCK_REALTIME, &times[1]);
    utimensat(folder, name, times, AT_SYMLINK_NOFOLLOW);
}

int cache_read(const struct cache *cache, const char *key, struct cache_entry *entry)
{
    *entry = (struct cache_entry){0};
    int folder;
    int fault = folder_open(cache, false, &folder);
    if (fault)
        return fault;

    char name[FILE_NAME_SIZE];
    entry_name(key, name);
    fault = entry_load(folder, name, entry);
    if (!fault && strcmp(entry->key, key) != 0)
        fault = discard(entry, ENOENT);
    if (!fault && !cache->read_only && !cache->durable)
        mark_used(folder, name);
    close(folder);
    return fault;
}

static int replace_file(int folder, const char *name, const void *bytes, size_t size, bool durable)
{
    uint64_t number;
    if (getrandom(&number, sizeof number, 0) < 0)
        return errno;
    char draft[FILE_NAME_SIZE];
    snprintf(draft, sizeof draft, "%.22s.%016" PRIx64, name, number);
    int file = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0)
        return errno;

    int fault = write_all(file, bytes, size);
    if (!fault && durable && fsync(file) != 0)
        fault = errno;
    if (close(file) != 0 && !fault)
        fault = errno;
    if (!fault && renameat(folder, draft, folder, name) != 0)
        fault = errno;
    if (fault)
        unlinkat(folder, draft, 0);
    return fault;
}

static int write_entry(struct cache *cache, int folder, const char *key, const void *bytes, size_t size)
{
    char name[FILE_NAME_SIZE];
    entry_name(key, name);
    int fault = size > CACHE_MAX_ENTRY ? EFBIG : replace_file(folder, name, bytes, size, cache->durable);
    if (fault)
        return fault;
    if (cache->durable) {
        cache_trim(cache);
        return fsync(folder) == 0 ? 0 : errno;
    }

    mark_used(folder, name);
    struct stat status;
    int64_t taken = fstatat(folder, name, &status, 0) == 0 ? disk_bytes(&status) : (int64_t)size;
    if (atomic_fetch_sub(&cache->slack, taken) < taken)
        cache_trim(cache);
    return 0;
}

int cache_write(struct cache *cache, const char *key, const void *payload, size_t size)
{
    int folder;
    int fault = cache->read_only ? EROFS : folder_open(cache, true, &folder);
    if (fault)
        return fault;
    size_t file_size;
    void *bytes = entry_encode(key, payload, size, &file_size);
    fault = bytes ? write_entry(cache, folder, key, bytes, file_size) : ENOMEM;
    free(bytes);
    close(folder);
    return fault;
}

int cache_remove(const struct cache *cache, const char *key)
{
    int folder;
    int fault = cache->read_only ? EROFS : folder_open(cache, false, &folder);
    if (!fault) {
        char name[FILE_NAME_SIZE];
        entry_name(key, name);
        fault = unlinkat(folder, name, 0) == 0 ? 0 : errno;
        close(folder);
    }
    return fault == ENOENT ? 0 : fault;
}
