/* Memory that is freed all at once. */
#ifndef POOLC_ARENA_H
#define POOLC_ARENA_H

#include <stddef.h>

struct arena;

/* Returns zeroed memory, or NULL. An arena starts as a null pointer. */
void *arena_allocate(struct arena **arena, size_t size);
void arena_free(struct arena *arena);

#endif
