#include "gen/target.h"

#include <stddef.h>
#include <string.h>

#define X86_64 .architecture = ARCH_X86_64, .triple = "x86_64-linux-gnu", .llvm_cpu = "x86-64", .index_bits = 64
#define SSE X86_64, .vector_bytes = 16, .vector_registers = 16
#define AVX2                                                                                                 \
    X86_64, .vector_bytes = 32, .vector_registers = 16, .f16_conversion = true, .features = "+avx2,+f16c"
#define AVX512                                                                                               \
    X86_64, .vector_bytes = 64, .vector_registers = 32, .f16_conversion = true, .masked_memory = true,       \
            .mask_registers = true, .cheap_permutes = true
#define AVX512_FEATURES "+avx512f,+avx512bw,+avx512dq,+avx512vl,+f16c"
#define AVX512_VBMI AVX512, .byte_permutes = true, .features = AVX512_FEATURES ",+avx512vbmi"

static const struct target targets[] = {
    {.name = "x86-64", SSE, .features = "", .tuning = "generic"},
    {.name = "x86-64-v2", SSE, .features = "+sse4.2", .tuning = "x86-64-v2"},
    {.name = "x86-64-v3", AVX2, .tuning = "x86-64-v3"},
    {.name = "haswell", AVX2, .tuning = "haswell"},
    {.name = "x86-64-v4", AVX512, .features = AVX512_FEATURES, .tuning = "x86-64-v4"},
    {.name = "icelake-server", AVX512_VBMI, .tuning = "icelake-server"},
    {.name = "znver4", AVX512_VBMI, .fast_int_max = true, .tuning = "znver4"},
    {
        .name = "aarch64",
        .vector_bytes = 16,
        .vector_registers = 32,
        .index_bits = 64,
        .cheap_permutes = true,
        .byte_permutes = true,
        .f16_conversion = true,
        .architecture = ARCH_AARCH64,
        .triple = "aarch64-linux-gnu",
        .llvm_cpu = "generic",
        .features = "+neon",
        .tuning = "generic",
    },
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
