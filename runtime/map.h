/* A hash map from bytes to pointers that only grows. Readers take no lock; writers must take turns. */
#ifndef POOLC_MAP_H
#define POOLC_MAP_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* All zero is an empty map. */
struct map {
    struct map_slots *_Atomic slots;
    size_t count;
};

const void *map_get(const struct map *map, const void *key, size_t size);

/* Copies the key, and replaces any value that it had. Returns false without memory. */
bool map_put(struct map *map, const void *key, size_t size, const void *value);

void map_free(struct map *map);

#endif
