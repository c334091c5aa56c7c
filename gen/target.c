#include "gen/target.h"

#include <stddef.h>
#include <string.h>

#define CACHES(first, second) .first_cache_kib = (first), .second_cache_kib = (second)
#define X86_64                                                                                               \
    .high_products = true, .nan_flag = true, .architecture = ARCH_X86_64, .triple = "x86_64-linux-gnu",      \
    .llvm_cpu = "x86-64", .index_bits = 64
#define SSE X86_64, CACHES(32, 256), .vector_bytes = 16, .vector_registers = 16
#define AVX2                                                                                                 \
    X86_64, CACHES(32, 512), .vector_bytes = 32, .vector_registers = 16, .f16_conversion = true,             \
        .features = "+avx2,+f16c", .prefetch_beyond_kib = 4096, .has_subvectors = true, .masked_words = true
#define AVX512                                                                                               \
    X86_64, .vector_bytes = 64, .vector_registers = 32, .f16_conversion = true, .masked_memory = true,       \
        .mask_registers = true, .streaming_stores = true, .cheap_permutes = true
#define AVX512_FEATURES "+avx512f,+avx512bw,+avx512dq,+avx512vl,+f16c"
#define AVX512_VBMI AVX512, .byte_permutes = true, .features = AVX512_FEATURES ",+avx512vbmi"

#define ARM .architecture = ARCH_ARM, .llvm_cpu = "generic", .tuning = "generic", .index_bits = 32
#define ARMV7 ARM, CACHES(32, 512), .triple = "armv7-linux-gnueabihf"
#define CORTEX_M(registers) ARM, .vector_registers = (registers), .avoids_floats = true

static const struct target targets[] = {
    {.name = "x86-64", SSE, .features = "", .tuning = "generic"},
    {.name = "x86-64-v2", SSE, .features = "+sse4.2", .tuning = "x86-64-v2"},
    {.name = "x86-64-v3", AVX2, .tuning = "x86-64-v3"},
    {.name = "haswell", AVX2, .tuning = "haswell"},
    {.name = "x86-64-v4",
     AVX512,
     .features = AVX512_FEATURES,
     .tuning = "x86-64-v4",
     CACHES(32, 1024),
     .prefetch_beyond_kib = 1024},
    {.name = "icelake-server",
     AVX512_VBMI,
     .tuning = "icelake-server",
     CACHES(48, 1280),
     .prefetch_beyond_kib = 1280},
    {.name = "znver4", AVX512_VBMI, .tuning = "znver4", CACHES(32, 1024)},
    {
        .name = "aarch64",
        CACHES(64, 1024),
        .vector_bytes = 16,
        .vector_registers = 24, /* of 32: shuffles take tables, and pairs of neighbouring registers */
        .index_bits = 64,
        .cheap_permutes = true,
        .byte_permutes = true,
        .f16_conversion = true,
        .max_keeps_nan = true,
        .architecture = ARCH_AARCH64,
        .triple = "aarch64-linux-gnu",
        .llvm_cpu = "generic",
        .features = "+neon",
        .tuning = "neoverse-n1",
    },
    {
        .name = "rv64gc",
        CACHES(32, 512),
        .vector_registers = 32,
        .index_bits = 64,
        .architecture = ARCH_RISCV,
        .triple = "riscv64-linux-gnu",
        .llvm_cpu = "generic-rv64",
        .features = "+64bit,+m,+a,+f,+d,+c",
        .tuning = "generic-rv64",
        .abi = "lp64d",
    },
    {.name = "armv7", ARMV7, .vector_registers = 12, .features = "+vfp3d16,+thumb-mode,-neon,-d32"},
    {.name = "armv7-neon",
     ARMV7,
     .vector_bytes = 16,
     .vector_registers = 14,
     .integer_vectors = true,
     .features = "+vfp3,+thumb-mode,+neon"},
    {.name = "cortex-m0", CORTEX_M(7), .triple = "thumbv6m-none-eabi", .features = "+strict-align"},
    {.name = "cortex-m3", CORTEX_M(12), .triple = "thumbv7m-none-eabi", .features = ""},
    {.name = "cortex-m4", CORTEX_M(12), .triple = "thumbv7em-none-eabi", .features = ""},
    {.name = "cortex-m4f", CORTEX_M(12), .triple = "thumbv7em-none-eabihf", .features = "+vfp4d16sp"},
    {.name = "cortex-m33", CORTEX_M(12), .triple = "thumbv8m.main-none-eabi", .features = ""},
    {.name = "cortex-m33f",
     CORTEX_M(12),
     .triple = "thumbv8m.main-none-eabihf",
     .features = "+fp-armv8d16sp"},
    {.name = "cortex-m55",
     ARM,
     .vector_bytes = 16,
     .vector_registers = 8,
     .integer_vectors = true,
     .triple = "thumbv8.1m.main-none-eabihf",
     .features = "+mve.fp,+fp-armv8d16"},
    {
        .name = "rv32imc",
        .vector_registers = 24,
        .index_bits = 32,
        .avoids_floats = true,
        .architecture = ARCH_RISCV,
        .triple = "riscv32-unknown-elf",
        .llvm_cpu = "generic-rv32",
        .features = "+32bit,+m,+c",
        .tuning = "generic-rv32",
        .abi = "ilp32",
    },
    {
        .name = "wasm-simd128",
        CACHES(32, 512),
        .vector_bytes = 16,
        .vector_registers = 16,
        .index_bits = 32,
        .architecture = ARCH_WASM32,
        .triple = "wasm32-unknown-unknown",
        .llvm_cpu = "mvp",
        .features = "+simd128,+sign-ext,+nontrapping-fptoint",
        .tuning = "mvp",
    },
    {.name = "c99",
     CACHES(32, 512),
     .vector_registers = 16,
     .index_bits = 64,
     .avoids_floats = true,
     .features = ""},
};

const struct target *target_at(int index)
{
    return (size_t)index < sizeof targets / sizeof *targets ? &targets[index] : NULL;
}

const struct target *target_find(const char *name)
{
    for (int i = 0; target_at(i); i++)
        if (strcmp(targets[i].name, name) == 0)
            return &targets[i];
    return NULL;
}

/* templates/cpu_level.* tell these apart at run time. */
int target_variants(const struct target *baseline, const struct target *variants[TARGET_MAX_VARIANTS])
{
    variants[0] = baseline;
    if (baseline->architecture != ARCH_X86_64)
        return 1;
    variants[1] = target_find("x86-64-v3");
    variants[2] = target_find("x86-64-v4");
    return 3;
}
