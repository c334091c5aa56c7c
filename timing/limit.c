#include "timing/limit.h"

#include <string.h>
#include <sys/param.h>

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { LINE = 64, BLOCK = 4 * LINE, PREFETCH_AHEAD = 2048, FILLER = 0x3c };

static const struct limit_style styles[] = {
    {0, false, false, false}, {1, false, false, false}, {16, false, false, false}, {1, true, false, false},
    {1, false, true, false},  {1, true, true, false},   {0, false, false, true},   {1, false, false, true},
    {1, true, false, true},   {1, false, true, true},   {1, true, true, true},
};

/* A block is four lines. Those of an input lie `gap` apart, and the next block is `step` further on. */
struct cursor {
    const char *in;
    char *out;
    size_t gap, step;
    uint64_t parity;
};

/* `turns` times: reads so many blocks, then writes so many. */
struct rhythm {
    size_t turns, reads, writes;
};

#define UNROLLED _Pragma("GCC unroll 16")
#define PLAIN_STORE(address, value) (*(volatile vector *)(address) = (value))

/* Compilers lower a vector wider than their target badly, so there is one function for each width. The style
 * is made constant by inlining, since a test in these loops would cost more than their loads. */
#define DEFINE_WALK(name, features, width, store_past_caches)                                                \
    __attribute__((features, always_inline)) static inline void name##_in_style(                             \
        struct cursor *cursor, struct rhythm rhythm, bool prefetch, bool non_temporal)                       \
    {                                                                                                        \
        typedef long long vector __attribute__((vector_size(width), may_alias));                             \
        const vector filler = (vector){0} + 0x0101010101010101 * FILLER;                                     \
        const size_t gap = cursor->gap, step = cursor->step;                                                 \
        const char *in = cursor->in;                                                                         \
        char *out = cursor->out;                                                                             \
        vector sums[4] = {{0}};                                                                              \
        for (size_t turn = 0; turn < rhythm.turns; turn++) {                                                 \
            for (const char *end = in + rhythm.reads * step; in != end; in += step) {                        \
                UNROLLED for (int at = 0; at < BLOCK; at += (width))                                         \
                {                                                                                            \
                    const char *address = in + at / LINE * gap + at % LINE;                                  \
                    if (prefetch && at % LINE == 0)                                                          \
                        __builtin_prefetch(address + PREFETCH_AHEAD);                                        \
                    sums[at / (width) % 4] ^= *(const vector *)address;                                      \
                }                                                                                            \
            }                                                                                                \
            for (const char *end = out + rhythm.writes * BLOCK; out != end; out += BLOCK) {                  \
                UNROLLED for (int at = 0; at < BLOCK; at += (width))                                         \
                {                                                                                            \
                    if (prefetch && !non_temporal && at % LINE == 0)                                         \
                        __builtin_prefetch(out + at + PREFETCH_AHEAD);                                       \
                    if (non_temporal)                                                                        \
                        store_past_caches((vector *)(out + at), filler);                                     \
                    else                                                                                     \
                        PLAIN_STORE(out + at, filler);                                                       \
                }                                                                                            \
            }                                                                                                \
        }                                                                                                    \
        vector sum = sums[0] ^ sums[1] ^ sums[2] ^ sums[3];                                                  \
        for (int lane = 0; lane < (width) / 8; lane++)                                                       \
            cursor->parity ^= sum[lane];                                                                     \
        cursor->in = in;                                                                                     \
        cursor->out = out;                                                                                   \
    }                                                                                                        \
    __attribute__((features)) static void name(struct cursor *cursor, struct rhythm rhythm,                  \
                                               struct limit_style style)                                     \
    {                                                                                                        \
        if (style.prefetch && style.non_temporal)                                                            \
            name##_in_style(cursor, rhythm, true, true);                                                     \
        else if (style.prefetch)                                                                             \
            name##_in_style(cursor, rhythm, true, false);                                                    \
        else if (style.non_temporal)                                                                         \
            name##_in_style(cursor, rhythm, false, true);                                                    \
        else                                                                                                 \
            name##_in_style(cursor, rhythm, false, false);                                                   \
    }

#ifdef __x86_64__
DEFINE_WALK(walk_64, target("avx512f"), 64, _mm512_stream_si512)
DEFINE_WALK(walk_32, target("avx2"), 32, _mm256_stream_si256)
DEFINE_WALK(walk_16, target("sse2"), 16, _mm_stream_si128)

static void walk(struct cursor *cursor, struct rhythm rhythm, struct limit_style style)
{
    if (rhythm.turns == 0 || rhythm.reads + rhythm.writes == 0)
        return;
    (__builtin_cpu_supports("avx512f") ? walk_64
     : __builtin_cpu_supports("avx2")  ? walk_32
                                       : walk_16)(cursor, rhythm, style);
    if (style.non_temporal)
        _mm_sfence();
}
#else
DEFINE_WALK(walk, nothrow, 16, PLAIN_STORE)
#endif

struct stretch {
    char *start;
    size_t blocks;
};

/* Reads one stretch and writes the other, at paces that end together. */
static uint64_t stream_pair(struct stretch in, struct stretch out, struct limit_style style)
{
    struct cursor cursor = {in.start, out.start, LINE, BLOCK, 0};
    if (style.four_streams)
        cursor = (struct cursor){in.start, out.start, in.blocks * LINE, LINE, 0};
    size_t turns = style.burst ? MAX(1, MIN(in.blocks, out.blocks) / style.burst) : 1;
    size_t reads = in.blocks / turns, longer_reads = in.blocks % turns;
    size_t writes = out.blocks / turns, longer_writes = out.blocks % turns;
    size_t both = MIN(longer_reads, longer_writes), either = MAX(longer_reads, longer_writes);
    walk(&cursor, (struct rhythm){both, reads + 1, writes + 1}, style);
    walk(&cursor,
         (struct rhythm){either - both, reads + (longer_reads > both), writes + (longer_writes > both)},
         style);
    walk(&cursor, (struct rhythm){turns - either, reads, writes}, style);
    return cursor.parity;
}

/* Takes `blocks` from the front of a stretch. */
static struct stretch split(struct stretch *stretch, size_t blocks)
{
    struct stretch front = {stretch->start, blocks};
    *stretch = (struct stretch){stretch->start + blocks * BLOCK, stretch->blocks - blocks};
    return front;
}

/* One thread's part of every tensor's whole blocks. Of three tensors, the one that is alone on its side is
 * shared between the other two. */
static uint64_t stream_share(const struct limit *limit, int share)
{
    const struct timing_buffers *buffers = &limit->buffers;
    struct stretch parts[POOLC_MAX_TENSORS] = {0};
    for (int i = 0; i < buffers->count; i++) {
        size_t blocks = buffers->bytes[i] / BLOCK, first = blocks * share / limit->threads;
        parts[i] = (struct stretch){(char *)buffers->tensors[i] + first * BLOCK,
                                    blocks * (share + 1) / limit->threads - first};
    }
    if (buffers->count == 2)
        return stream_pair(parts[0], parts[1], limit->style);

    bool one_input = buffers->inputs == 1;
    struct stretch *alone = &parts[one_input ? 0 : 2], *other = &parts[one_input ? 2 : 0];
    double fraction = (double)parts[1].blocks / (double)MAX(1, parts[1].blocks + other->blocks);
    struct stretch front = split(alone, (size_t)(fraction * (double)alone->blocks));
    uint64_t parity =
        one_input ? stream_pair(front, parts[1], limit->style) : stream_pair(parts[1], front, limit->style);
    return parity ^ stream_pair(parts[0], parts[2], limit->style);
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
