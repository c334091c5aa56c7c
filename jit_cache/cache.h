/* Checked bytes on disk, by key: one file per entry, in a folder that only its owner can write to.
 *
 * Any number of threads and processes may use one folder at once. Functions that return an int return 0, or
 * an errno value or cache_fault that cache_strerror explains. */
#ifndef POOLC_CACHE_H
#define POOLC_CACHE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

enum cache_fault { CACHE_OFF = -1, CACHE_NOT_PRIVATE = -2, CACHE_DAMAGED = -3, CACHE_OTHER_VERSION = -4 };

enum { CACHE_MAX_ENTRY = 64 << 20 };

struct cache {
    const char *folder; /* NULL turns the cache off; the first write makes the folder */
    bool read_only;
    bool durable;          /* entries reach the disk before a write returns, and are never evicted */
    int64_t limit;         /* on the bytes of disk that the entries take */
    _Atomic int64_t slack; /* bytes that may be written before the folder is measured again; starts at 0 */
};

struct cache_entry {
    const char *key;
    const unsigned char *payload;
    size_t size;
    void *storage; /* holds the above; the caller frees it */
};

/* Reads the file once and checks the copy. A hit counts as a use of the entry. */
int cache_read(const struct cache *cache, const char *key, struct cache_entry *entry);

/* Readers see the old entry or the new one, never a part. Evicts the least recently used beyond the limit. */
int cache_write(struct cache *cache, const char *key, const void *payload, size_t size);

int cache_remove(const struct cache *cache, const char *key);

struct cache_item {
    const char *file;
    int64_t bytes; /* of disk */
    struct timespec used;
    int fault;                /* why it cannot be read, or 0 */
    struct cache_entry entry; /* if it can; valid during the visit */
};

/* Reads and checks every entry, the most recently used first, without using it. */
int cache_visit(const struct cache *cache, void (*visit)(void *context, const struct cache_item *item),
                void *context);

/* Removes the entries and what interrupted writers left, and nothing else. */
int cache_clear(const struct cache *cache, int64_t *removed);

const char *cache_strerror(int fault);

/* Checks the bytes of an entry's file and points `entry` into them. */
int cache_decode(const void *bytes, size_t size, struct cache_entry *entry);

uint64_t cache_hash(const void *bytes, size_t size);

#endif
