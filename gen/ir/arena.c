#include "gen/ir/arena.h"

#include <stdalign.h>
#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
enum { CHUNK_SIZE = 0 }; /* an allocation of its own for each request, so that an overrun shows */
#else
enum { CHUNK_SIZE = 64 * 1024 };
#endif

struct arena {
    struct arena *older;
    size_t used, size;
    alignas(max_align_t) unsigned char bytes[];
};

void *arena_allocate(struct arena **arena, size_t size)
{
    size = (size + alignof(max_align_t) - 1) & -alignof(max_align_t);
    struct arena *chunk = *arena;
    if (!chunk || chunk->size - chunk->used < size) {
        size_t capacity = size > CHUNK_SIZE ? size : CHUNK_SIZE;
        chunk = calloc(1, sizeof *chunk + capacity);
        if (!chunk)
            return NULL;
        chunk->older = *arena;
        chunk->size = capacity;
        *arena = chunk;
    }
    chunk->used += size;
    return chunk->bytes + chunk->used - size;
}

void arena_free(struct arena *arena)
{
    while (arena) {
        struct arena *older = arena->older;
        free(arena);
        arena = older;
    }
}
