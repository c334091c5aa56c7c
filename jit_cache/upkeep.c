/* Work on the whole folder: visiting, clearing and evicting. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "jit_cache/files.h"

/* A draft this old has lost its writer. */
enum { DRAFT_LIFETIME_SECONDS = 600 };

struct file {
    char name[FILE_NAME_SIZE];
    enum file_kind kind;
    int64_t bytes;
    struct timespec used;
};

/* The cache's own files, the most recently used first. */
struct listing {
    int folder;
    DIR *names; /* owns the folder's descriptor */
    struct file *files;
    size_t count, capacity;
};

static int compare_use(const void *first, const void *second)
{
    const struct timespec *a = &((const struct file *)first)->used, *b = &((const struct file *)second)->used;
    if (a->tv_sec != b->tv_sec)
        return a->tv_sec < b->tv_sec ? 1 : -1;
    return (a->tv_nsec < b->tv_nsec) - (a->tv_nsec > b->tv_nsec);
}

int64_t disk_bytes(const struct stat *status)
{
    return MAX(status->st_blocks * S_BLKSIZE, status->st_size);
}

static int listing_add(struct listing *listing, const char *name)
{
    enum file_kind kind = file_kind(name);
    if (kind == FOREIGN_FILE)
        return 0;
    struct stat status;
    if (fstatat(listing->folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT ? 0 : errno;
    if (!S_ISREG(status.st_mode))
        return 0;

    if (listing->count == listing->capacity) {
        listing->capacity = 2 * listing->capacity + 64;
        struct file *files = realloc(listing->files, listing->capacity * sizeof *files);
        if (!files)
            return ENOMEM;
        listing->files = files;
    }
    struct file *file = &listing->files[listing->count++];
    *file = (struct file){.kind = kind, .bytes = disk_bytes(&status), .used = status.st_mtim};
    memcpy(file->name, name, strlen(name) + 1);
    return 0;
}

/* A missing folder is an empty one. The listing must be closed whatever this returns. */
static int listing_open(const struct cache *cache, struct listing *listing)
{
    *listing = (struct listing){0};
    int fault = folder_open(cache, false, &listing->folder);
    if (fault)
        return fault == ENOENT ? 0 : fault;
    listing->names = fdopendir(listing->folder);
    if (!listing->names) {
        close(listing->folder);
        return ENOMEM;
    }

    while (!fault) {
        errno = 0;
        const struct dirent *next = readdir(listing->names);
        fault = next ? listing_add(listing, next->d_name) : errno;
        if (!next)
            break;
    }
    if (fault)
        listing->count = 0;
    if (listing->count)
        qsort(listing->files, listing->count, sizeof *listing->files, compare_use);
    return fault;
}

static void listing_close(struct listing *listing)
{
    if (listing->names)
        closedir(listing->names);
    free(listing->files);
}

static int remove_file(const struct listing *listing, const struct file *file)
{
    return unlinkat(listing->folder, file->name, 0) == 0 || errno == ENOENT ? 0 : errno;
}

int cache_visit(const struct cache *cache, void (*visit)(void *context, const struct cache_item *item),
                void *context)
{
    struct listing listing;
    int fault = listing_open(cache, &listing);
    for (size_t i = 0; i < listing.count; i++) {
        const struct file *file = &listing.files[i];
        if (file->kind != ENTRY_FILE)
            continue;
        struct cache_item item = {.file = file->name, .bytes = file->bytes, .used = file->used};
        item.fault = entry_load(listing.folder, file->name, &item.entry);
        if (item.fault != ENOENT)
            visit(context, &item);
        free(item.entry.storage);
    }
    listing_close(&listing);
    return fault;
}

int cache_clear(const struct cache *cache, int64_t *removed)
{
    *removed = 0;
    if (cache->read_only)
        return EROFS;
    struct listing listing;
    int fault = listing_open(cache, &listing);
    for (size_t i = 0; !fault && i < listing.count; i++) {
        fault = remove_file(&listing, &listing.files[i]);
        *removed += !fault && listing.files[i].kind == ENTRY_FILE;
    }
    listing_close(&listing);
    return fault;
}

/* Evicting an eighth more than needed spares a full cache a listing per write. The slack stays as small,
 * because other processes write too. */
void cache_trim(struct cache *cache)
{
    struct listing listing;
    int fault = listing_open(cache, &listing);
    time_t now = time(NULL);
    int64_t total = 0;
    for (size_t i = 0; i < listing.count; i++) {
        const struct file *file = &listing.files[i];
        if (file->kind == ENTRY_FILE)
            total += file->bytes;
        else if (now - file->used.tv_sec > DRAFT_LIFETIME_SECONDS)
            remove_file(&listing, file);
    }

    int64_t goal = total > cache->limit && !cache->durable ? cache->limit - cache->limit / 8 : total;
    for (size_t i = listing.count; total > goal && i-- > 0;)
        if (listing.files[i].kind == ENTRY_FILE && remove_file(&listing, &listing.files[i]) == 0)
            total -= listing.files[i].bytes;
    cache->slack = fault ? 0 : MIN(cache->limit - total, cache->limit / 8);
    listing_close(&listing);
}
