/* Any bytes decode to an entry that lies inside them, or to none. */
#include "runtime/os/store.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void decode(const uint8_t *bytes, size_t size)
{
    struct cache_entry entry;
    if (cache_decode(bytes, size, &entry) != 0)
        return;
    require(entry.payload == (const uint8_t *)strchr(entry.key, '\0') + 1);
    require(entry.payload + entry.size <= bytes + size);

    /* Describing splits the key in place, so each reader gets a copy. */
    for (int as_image = 0; as_image < 2; as_image++) {
        char *key = strdup(entry.key);
        struct cache_entry copy = {key, entry.payload, entry.size, NULL};
        struct image_label label;
        struct kernel_image image;
        if (as_image && store_describe(&copy, &label, &image))
            require(image.entry < image.size && image.bytes + image.size <= bytes + size);
        else if (!as_image && tuning_describe(&copy, &label))
            require(strlen(label.schedule) < TUNING_SIZE);
        free(key);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* No mutation gets past a checksum, so the input is also tried with a right one after it. */
    uint64_t checksum = cache_hash(data, size);
    uint8_t *sealed = malloc(size + sizeof checksum);
    require(sealed);
    memcpy(sealed, data, size);
    memcpy(sealed + size, &checksum, sizeof checksum);
    decode(sealed, size);
    decode(sealed, size + sizeof checksum);
    free(sealed);
    return 0;
}
