#include "cli/timing/limit.h"

#include <string.h>
#include <sys/param.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { LINE = 64, BLOCK = 4 * LINE, MOST_WAYS = 4, FRACTION_BITS = 16, FILLER = 0x3c };

static const struct limit_style styles[] = {
    {0, 1, 0, false},     {1024, 1, 0, false},   {4096, 1, 0, false},   {1024, 1, 2048, false},
    {512, 2, 0, false},   {512, 4, 0, false},    {512, 4, 1024, false}, {0, 1, 0, true},
    {1024, 1, 0, true},   {1024, 1, 2048, true}, {512, 2, 0, true},     {512, 4, 0, true},
    {512, 4, 1024, true},
};

/* Streams advance in proportion, so that they all end together. */
struct stream {
    char *start;
    uint64_t blocks;
    uint64_t pace; /* blocks to a turn, in fixed point */
};

struct walk {
    struct stream streams[MOST_WAYS * POOLC_MAX_TENSORS];
    int reads, count; /* the streams that read come first */
    uint64_t turns;
    struct limit_style style;
};

static inline char *stream_at(const struct stream *stream, uint64_t turn)
{
    return stream->start + MIN(turn * stream->pace >> FRACTION_BITS, stream->blocks) * BLOCK;
}

/* Compilers lower a vector wider than their target badly, so there is one function for each width. */
#define DEFINE_WALK(name, features, width, store_past_caches)                                                \
    __attribute__((features)) static uint64_t name(const struct walk *walk)                                  \
    {                                                                                                        \
        typedef long long vector __attribute__((vector_size(width), may_alias));                             \
        const vector filler = (vector){0} + 0x0101010101010101 * FILLER;                                     \
        const struct limit_style style = walk->style;                                                        \
        vector even = {0}, odd = {0};                                                                        \
        for (uint64_t turn = 0; turn < walk->turns; turn++) {                                                \
            for (int i = 0; i < walk->count; i++) {                                                          \
                char *at = stream_at(&walk->streams[i], turn),                                               \
                     *end = stream_at(&walk->streams[i], turn + 1);                                          \
                for (char *line = at;                                                                        \
                     style.prefetch && line < end && (i < walk->reads || !style.non_temporal); line += LINE) \
                    __builtin_prefetch(line + style.prefetch);                                               \
                vector *v = (vector *)at;                                                                    \
                if (i < walk->reads) {                                                                       \
                    for (; v < (vector *)end; v += 4) {                                                      \
                        even ^= v[0] ^ v[1];                                                                 \
                        odd ^= v[2] ^ v[3];                                                                  \
                    }                                                                                        \
                } else if (style.non_temporal) {                                                             \
                    for (; v < (vector *)end; v++)                                                           \
                        store_past_caches(v, filler);                                                        \
                } else {                                                                                     \
                    for (volatile vector *out = v; out < (vector *)end; out += 4) {                          \
                        out[0] = filler;                                                                     \
                        out[1] = filler;                                                                     \
                        out[2] = filler;                                                                     \
                        out[3] = filler;                                                                     \
                    }                                                                                        \
                }                                                                                            \
            }                                                                                                \
        }                                                                                                    \
        uint64_t parity = 0;                                                                                 \
        for (int lane = 0; lane < (width) / 8; lane++)                                                       \
            parity ^= even[lane] ^ odd[lane];                                                                \
        return parity;                                                                                       \
    }

#ifdef __x86_64__
DEFINE_WALK(walk_64, target("avx512f"), 64, _mm512_stream_si512)
DEFINE_WALK(walk_32, target("avx2"), 32, _mm256_stream_si256)
DEFINE_WALK(walk_16, target("sse2"), 16, _mm_stream_si128)

static uint64_t walk_widest(const struct walk *walk)
{
    uint64_t parity = __builtin_cpu_supports("avx512f") ? walk_64(walk)
                      : __builtin_cpu_supports("avx2")  ? walk_32(walk)
                                                        : walk_16(walk);
    if (walk->style.non_temporal)
        _mm_sfence();
    return parity;
}
#else
#define PLAIN_STORE(address, value) (*(address) = (value))
DEFINE_WALK(walk_widest, noinline, 16, PLAIN_STORE)
#endif

/* One thread's part of every tensor's whole blocks. */
static uint64_t stream_share(const struct limit *limit, int share)
{
    const struct timing_buffers *buffers = &limit->buffers;
    struct walk walk;
    walk.count = walk.reads = 0;
    walk.style = limit->style;
    uint64_t longest = 0;
    for (int i = 0; i < buffers->count; i++) {
        int ways = i < buffers->inputs ? limit->style.ways : 1, parts = ways * limit->threads;
        uint64_t blocks = buffers->bytes[i] / BLOCK;
        for (int part = share * ways; part < (share + 1) * ways; part++) {
            uint64_t first = blocks * part / parts, count = blocks * (part + 1) / parts - first;
            walk.streams[walk.count++] =
                (struct stream){(char *)buffers->tensors[i] + first * BLOCK, count, 0};
            walk.reads += i < buffers->inputs;
            longest = MAX(longest, count);
        }
    }
    walk.turns = limit->style.step ? MAX(1, howmany(longest * BLOCK, limit->style.step)) : 1;
    for (struct stream *stream = walk.streams; stream < walk.streams + walk.count; stream++)
        stream->pace = howmany(stream->blocks << FRACTION_BITS, walk.turns);
    return walk_widest(&walk);
}

/* What is left of each tensor after its whole blocks. */
static uint64_t stream_tails(const struct timing_buffers *buffers)
{
    uint64_t parity = 0;
    for (int i = 0; i < buffers->count; i++) {
        size_t size = buffers->bytes[i] % BLOCK;
        unsigned char *tail = (unsigned char *)buffers->tensors[i] + buffers->bytes[i] - size;
        if (i >= buffers->inputs) {
            memset(tail, FILLER, size);
            continue;
        }
        for (uint64_t word; size >= sizeof word; size -= sizeof word, tail += sizeof word) {
            memcpy(&word, tail, sizeof word);
            parity ^= word;
        }
        while (size--)
            parity ^= *tail++;
    }
    return parity;
}

unsigned char limit_stream(const struct limit *limit)
{
    uint64_t parity = stream_tails(&limit->buffers);
    if (limit->threads == 1) {
        parity ^= stream_share(limit, 0);
    } else {
#ifdef _OPENMP
#pragma omp parallel for num_threads(limit->threads) reduction(^ : parity)
#endif
        for (int share = 0; share < limit->threads; share++)
            parity ^= stream_share(limit, share);
    }
    for (int shift = 32; shift >= 8; shift /= 2)
        parity ^= parity >> shift;
    return (unsigned char)parity;
}

void limit_run(void *limit)
{
    volatile unsigned char keeps_the_loads = limit_stream(limit);
    (void)keeps_the_loads;
}

struct limit limit_choose(const struct timing_buffers *buffers, int threads, double budget)
{
    enum { STYLES = sizeof styles / sizeof *styles };
    struct limit limits[2 * STYLES];
    struct contender contenders[2 * STYLES];
    int count = threads > 1 ? 2 * STYLES : STYLES, best = 0;
    for (int i = 0; i < count; i++) {
        limits[i] = (struct limit){*buffers, styles[i % STYLES], i < STYLES ? 1 : threads};
        contenders[i] = (struct contender){.run = limit_run, .context = &limits[i]};
    }
    time_contenders(contenders, count, budget, 2);
    for (int i = 1; i < count; i++)
        if (contenders[i].seconds < contenders[best].seconds)
            best = i;
    return limits[best];
}
