#include "runtime/map.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 64 };

struct map_node {
    const void *_Atomic value;
    uint64_t hash;
    size_t size;
    unsigned char key[];
};

/* Open addressing, at most half full. */
struct map_slots {
    struct map_slots *outgrown; /* kept, since a reader may still be in it */
    size_t capacity;
    struct map_node *_Atomic nodes[];
};

/* Hashing is most of the cost of a find. Each word has an odd factor of its own, so the processor does the
 * products side by side, which the rounds of xxHash do not allow. `golden` is 2^64 over the golden ratio. */
static uint64_t hash_bytes(const unsigned char *bytes, size_t size)
{
    const uint64_t golden = 0x9e3779b97f4a7c15;
    uint64_t sum = size, factor = golden, word;
    for (; size >= sizeof word; bytes += sizeof word, size -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        sum += word * factor;
        factor = factor * 9 + 2 * golden;
    }
    while (size > 0)
        sum = sum * 257 + bytes[--size];
    sum = (sum ^ sum >> 32) * golden;
    return sum ^ sum >> 32;
}

static struct map_node *find_node(const struct map_slots *slots, uint64_t hash, const void *key, size_t size)
{
    if (!slots)
        return NULL;
    for (size_t i = hash;; i++) {
        struct map_node *node = slots->nodes[i & (slots->capacity - 1)];
        if (!node || (node->hash == hash && node->size == size && memcmp(node->key, key, size) == 0))
            return node;
    }
}

const void *map_get(const struct map *map, const void *key, size_t size)
{
    const struct map_node *node = find_node(map->slots, hash_bytes(key, size), key, size);
    return node ? node->value : NULL;
}

static void place(struct map_slots *slots, struct map_node *node)
{
    size_t i = node->hash;
    while (slots->nodes[i & (slots->capacity - 1)])
        i++;
    slots->nodes[i & (slots->capacity - 1)] = node;
}

static bool make_room(struct map *map)
{
    struct map_slots *old = map->slots;
    if (old && 2 * map->count < old->capacity)
        return true;
    size_t capacity = old ? 2 * old->capacity : FIRST_CAPACITY;
    struct map_slots *slots = calloc(1, sizeof *slots + capacity * sizeof *slots->nodes);
    if (!slots)
        return false;

    slots->outgrown = old;
    slots->capacity = capacity;
    for (size_t i = 0; old && i < old->capacity; i++)
        if (old->nodes[i])
            place(slots, old->nodes[i]);
    map->slots = slots;
    return true;
}

bool map_put(struct map *map, const void *key, size_t size, const void *value)
{
    uint64_t hash = hash_bytes(key, size);
    struct map_node *node = find_node(map->slots, hash, key, size);
    if (node) {
        node->value = value;
        return true;
    }

    node = make_room(map) ? malloc(sizeof *node + size) : NULL;
    if (!node)
        return false;
    atomic_init(&node->value, value);
    node->hash = hash;
    node->size = size;
    memcpy(node->key, key, size);
    place(map->slots, node);
    map->count++;
    return true;
}

void map_free(struct map *map)
{
    struct map_slots *slots = map->slots;
    for (size_t i = 0; slots && i < slots->capacity; i++)
        free(slots->nodes[i]);
    while (slots) {
        struct map_slots *outgrown = slots->outgrown;
        free(slots);
        slots = outgrown;
    }
}
