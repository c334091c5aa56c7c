/* An entry's file: a header, the key with its NUL, the payload, and a checksum of all that. */
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "jit_cache/files.h"

struct header {
    char magic[8];
    uint32_t version;
    uint32_t key_size;
};

static const struct header current = {"poolc\n", 1, 0};

uint64_t cache_hash(const void *bytes, size_t size)
{
    return XXH64(bytes, size, 0);
}

void *entry_encode(const char *key, const void *payload, size_t payload_size, size_t *size)
{
    struct header header = current;
    header.key_size = (uint32_t)strlen(key) + 1;
    size_t checked = sizeof header + header.key_size + payload_size;
    *size = checked + sizeof(uint64_t);
    unsigned char *bytes = malloc(*size);
    if (!bytes)
        return NULL;

    memcpy(bytes, &header, sizeof header);
    memcpy(bytes + sizeof header, key, header.key_size);
    memcpy(bytes + sizeof header + header.key_size, payload, payload_size);
    uint64_t checksum = cache_hash(bytes, checked);
    memcpy(bytes + checked, &checksum, sizeof checksum);
    return bytes;
}

int cache_decode(const void *bytes, size_t size, struct cache_entry *entry)
{
    struct header header;
    uint64_t checksum;
    if (size < sizeof header + sizeof checksum)
        return CACHE_DAMAGED;
    size_t checked = size - sizeof checksum;
    memcpy(&header, bytes, sizeof header);
    memcpy(&checksum, (const char *)bytes + checked, sizeof checksum);
    if (memcmp(header.magic, current.magic, sizeof header.magic) != 0 ||
        checksum != cache_hash(bytes, checked))
        return CACHE_DAMAGED;
    if (header.version != current.version)
        return CACHE_OTHER_VERSION;

    const char *key = (const char *)bytes + sizeof header;
    size_t rest = checked - sizeof header;
    if (header.key_size > rest || strnlen(key, rest) + 1 != header.key_size)
        return CACHE_DAMAGED;
    entry->key = key;
    entry->payload = (const unsigned char *)key + header.key_size;
    entry->size = rest - header.key_size;
    return 0;
}
