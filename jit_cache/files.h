/* What the parts of the cache share: its folder, and the names and contents of the files there. */
#ifndef POOLC_CACHE_FILES_H
#define POOLC_CACHE_FILES_H

#include "jit_cache/cache.h"

/* An entry is HASH.poolc. It is written as a draft, HASH.poolc.RANDOM, both numbers being 16 hex digits. */
enum file_kind { FOREIGN_FILE, ENTRY_FILE, DRAFT_FILE };
enum { FILE_NAME_SIZE = 40 };

enum file_kind file_kind(const char *name);

/* A file takes whole blocks of the disk. Some file systems count those only later, once they are written. */
int64_t disk_bytes(const struct stat *status);

/* Opens the folder, if it is private. */
int folder_open(const struct cache *cache, bool create, int *folder);

/* Reads an entry's file, which must hold the key that its name stands for. */
int entry_load(int folder, const char *name, struct cache_entry *entry);

/* Returns the bytes of the entry's file, for the caller to free, or NULL without memory. */
void *entry_encode(const char *key, const void *payload, size_t payload_size, size_t *size);

/* Removes the drafts that killed writers left, evicts what is over the limit, and renews the slack. */
void cache_trim(struct cache *cache);

#endif
