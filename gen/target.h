/* The facts about a processor that planning and emitting depend on. */
#ifndef POOLC_GEN_TARGET_H
#define POOLC_GEN_TARGET_H

#include <stdbool.h>

enum architecture { ARCH_ANY, ARCH_X86_64, ARCH_AARCH64, ARCH_RISCV, ARCH_ARM, ARCH_WASM32, ARCH_CUDA };

enum { CACHE_LINE = 64 };

/* What one core can count on of the cache that it shares with others. */
enum { LAST_CACHE_BYTES = 12 << 20 };

struct target {
    const char *name; /* as --cpu spells it */
    int vector_bytes; /* 0: no vector unit */
    int vector_registers;
    int index_bits;
    bool masked_memory;    /* loads and stores can leave lanes out at no cost */
    bool masked_words;     /* they can for lanes of 32 or 64 bits, though such a store may be slow */
    bool cheap_permutes;   /* any shuffle of two vectors of 32-bit lanes is about one instruction */
    bool byte_permutes;    /* the same for 8-bit lanes */
    bool has_subvectors;   /* shuffles are cheap only within each 128 bits, or of whole such subvectors */
    bool f16_conversion;   /* instructions convert between f16 and f32 */
    bool high_products;    /* one instruction gives the high 16 bits of 16-bit products */
    bool streaming_stores; /* a vector fills a cache line, and can be stored past the caches */
    bool max_keeps_nan;    /* one instruction is a float max that propagates NaN */
    bool nan_flag;         /* a float max that meets a NaN raises a flag, which stays up */
    bool integer_vectors;  /* vectors flush subnormals to zero, so kernels of float types must do without */
    bool avoids_floats;    /* they may be done in software, so kernels of integer types use none */
    bool small_code;       /* no fact but a wish, which --optimize size sets in a copy */

    int first_cache_kib, second_cache_kib; /* of data, for one core; 0: there is none */
    int prefetch_beyond_kib; /* in a call that moves more, asking ahead beats what the processor does unasked;
                                0: never */

    /* For back ends. */
    enum architecture architecture;
    bool mask_registers;  /* comparisons give a bit per lane, not a vector */
    const char *triple;   /* of the system that it implies; NULL if only C can be emitted */
    const char *llvm_cpu; /* the architecture's baseline: it must add nothing to `features` */
    const char *features; /* in LLVM's spelling; no more than the runtime checks for this name */
    const char *tuning;   /* the CPU whose timings order the instructions */
    const char *abi;      /* where the triple leaves it open, else NULL */
};

/* Returns NULL for a name that is not in the table. */
const struct target *target_find(const char *name);

/* The table's entries in order, then NULL. */
const struct target *target_at(int index);

enum { TARGET_MAX_VARIANTS = 3 };

/* Writes the CPUs that code for every machine of `baseline`'s triple chooses from, the least capable first,
 * and returns their number. */
int target_variants(const struct target *baseline, const struct target *variants[TARGET_MAX_VARIANTS]);

#endif
