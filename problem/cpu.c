#include "problem/cpu.h"

#include <string.h>

enum {
    X86_64 = 1 << 0,
    LEVEL_2 = 1 << 1,
    LEVEL_3 = 1 << 2,
    LEVEL_4 = 1 << 3,
    ICE_LAKE = 1 << 4, /* what LLVM may use there beyond level 4: VBMI, VBMI2, VNNI, GFNI and the like */
    ZEN_4 = 1 << 5,    /* SSE4a and AVX-512 BF16, which only AMD has together */
    AARCH64 = 1 << 6,

    V2 = X86_64 | LEVEL_2,
    V3 = V2 | LEVEL_3,
    V4 = V3 | LEVEL_4,
};

static const struct {
    char name[16];
    cpu_features needs;
} cpus[] = {
    {"x86-64", X86_64},
    {"x86-64-v2", V2},
    {"x86-64-v3", V3},
    {"haswell", V3},
    {"x86-64-v4", V4},
    {"icelake-server", V4 | ICE_LAKE},
    {"znver4", V4 | ICE_LAKE | ZEN_4},
    {"aarch64", AARCH64},
};
_Static_assert(sizeof cpus / sizeof *cpus == CPU_NAME_COUNT, "CPU_NAME_COUNT counts the table");

#if defined(__x86_64__)
#include <cpuid.h>

enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 }; /* bits of XCR0 */
#define EXTENDED_FEATURES 0x80000001

struct leaf {
    unsigned eax, ebx, ecx, edx;
};

static struct leaf read_leaf(unsigned leaf, unsigned subleaf)
{
    struct leaf result;
    __cpuid_count(leaf, subleaf, result.eax, result.ebx, result.ecx, result.edx);
    return result;
}

/* Which registers the operating system preserves. */
static unsigned saved_state(void)
{
    unsigned low, high;
    __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static bool has(unsigned bits, unsigned wanted)
{
    return (bits & wanted) == wanted;
}

cpu_features cpu_detect(void)
{
    struct leaf basic = read_leaf(1, 0), extended = read_leaf(EXTENDED_FEATURES, 0);
    struct leaf seven = read_leaf(0, 0).eax >= 7 ? read_leaf(7, 0) : (struct leaf){0};
    unsigned state = has(basic.ecx, bit_OSXSAVE) ? saved_state() : 0;

    cpu_features features = X86_64;
    if (has(basic.ecx, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B) &&
        has(extended.ecx, bit_LAHF_LM))
        features |= LEVEL_2;
    if (has(state, SAVES_YMM) && has(basic.ecx, bit_AVX | bit_FMA | bit_F16C | bit_MOVBE) &&
        has(seven.ebx, bit_AVX2 | bit_BMI | bit_BMI2) && has(extended.ecx, bit_LZCNT))
        features |= LEVEL_3;
    if (has(state, SAVES_ZMM) &&
        has(seven.ebx, bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL))
        features |= LEVEL_4;
    if (has(seven.ebx, bit_AVX512IFMA) &&
        has(seven.ecx, bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG |
                           bit_AVX512VPOPCNTDQ | bit_GFNI))
        features |= ICE_LAKE;
    if (has(extended.ecx, bit_SSE4a) && seven.eax >= 1 && has(read_leaf(7, 1).eax, bit_AVX512BF16))
        features |= ZEN_4;
    return features;
}
#elif defined(__aarch64__)
cpu_features cpu_detect(void)
{
    return AARCH64;
}
#else
cpu_features cpu_detect(void)
{
    return 0;
}
#endif

const char *cpu_name(int rank)
{
    return rank >= 0 && rank < CPU_NAME_COUNT ? cpus[rank].name : NULL;
}

int cpu_rank(const char *name)
{
    for (int rank = 0; rank < CPU_NAME_COUNT; rank++)
        if (strcmp(cpus[rank].name, name) == 0)
            return rank;
    return -1;
}

cpu_features cpu_needs(const char *name)
{
    int rank = cpu_rank(name);
    return rank < 0 ? 0 : cpus[rank].needs;
}

static bool runs(cpu_features features, int rank)
{
    return rank >= 0 && (features & cpus[rank].needs) == cpus[rank].needs;
}

bool cpu_can_run(cpu_features features, const char *name)
{
    return strcmp(name, "native") == 0 || runs(features, cpu_rank(name));
}

/* Of two names with equal needs, the first is the vendor-neutral one. */
const char *cpu_best(cpu_features features)
{
    int best = -1;
    for (int rank = 0; rank < CPU_NAME_COUNT; rank++)
        if (runs(features, rank) && (best < 0 || cpus[rank].needs != cpus[best].needs))
            best = rank;
    return cpu_name(best);
}
