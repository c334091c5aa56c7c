/* The facts about a processor that planning and emitting depend on. */
#ifndef POOLC_GEN_TARGET_H
#define POOLC_GEN_TARGET_H

#include <stdbool.h>

struct target {
    const char *name; /* as --cpu spells it */
    int vector_bytes; /* 0: no vector unit */
    int vector_registers;
    int index_bits;
    bool masked_memory;  /* loads and stores can leave lanes out at no cost */
    bool cheap_permutes; /* any shuffle of two vectors of 32-bit lanes is about one instruction */
    bool byte_permutes;  /* the same for 8-bit lanes */
    bool f16_conversion; /* instructions convert between f16 and f32 */
    bool fast_int_max;   /* integer max has more throughput than float max */
};

/* Returns NULL for a name that is not in the table. */
const struct target *target_find(const char *name);

#endif
