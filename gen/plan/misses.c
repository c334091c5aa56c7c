#include "gen/plan/misses.h"

#include "gen/plan/integer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    SETS = 64, /* on every processor: a way of the first cache is a page */
    MOST_WAYS = 16,
    LEAST_WAYS = 2,
    BUSY_WAYS = 6,        /* of one set, that may wait for lines without holding up others */
    UNDER_WAY = 64,       /* misses and the stores among them */
    REMEMBERED = 1024,    /* misses and prefetches */
    FOLLOWED_RUNS = 8,    /* by a prefetcher, well */
    MOST_FOLLOWED = 48,   /* and at all */
    ACCESSES = 3000,      /* in a simulation */
    STEPS = 4 * ACCESSES, /* loops and branches too, some of which touch nothing */
};

struct event {
    int64_t line, time;
};

struct cache {
    const bool *touches_tensors;
    int ways;
    int64_t lines[SETS][MOST_WAYS]; /* the latest first */
    struct event missed[REMEMBERED], prefetched[REMEMBERED];
    int64_t set_missed[SETS][BUSY_WAYS]; /* the latest times, latest first */
    int64_t time;                        /* in misses */
    int steps;
    double accesses[2];          /* loads, then stores */
    struct miss_rates misses[2]; /* the same, not yet divided */
};

static struct event *event_of(struct event *events, int64_t line)
{
    /* Rows are often a power of two apart, and the modulus is a prime. */
    return &events[line % (REMEMBERED - 3)];
}

static bool is_cached(struct cache *cache, int64_t line)
{
    int64_t *set = cache->lines[line % SETS];
    int way = 0;
    while (way < cache->ways - 1 && set[way] != line)
        way++;
    bool hit = set[way] == line;
    memmove(set + 1, set, way * sizeof *set);
    set[0] = line;
    return hit;
}

static void touch(struct cache *cache, int64_t line, struct miss_rates *misses)
{
    if (is_cached(cache, line))
        return;
    const struct event *before = event_of(cache->missed, line - 1);
    int64_t wait = before->line == line - 1 ? cache->time - before->time : INT64_MAX;
    bool asked_for = event_of(cache->prefetched, line)->line == line;
    *event_of(cache->missed, line) = (struct event){line, cache->time++};
    int64_t *times = cache->set_missed[line % SETS];
    misses->conflicts += times[BUSY_WAYS - 1] && cache->time - times[BUSY_WAYS - 1] < UNDER_WAY;
    memmove(times + 1, times, (BUSY_WAYS - 1) * sizeof *times);
    times[0] = cache->time;
    misses->all++;
    misses->crowded += !asked_for && wait > FOLLOWED_RUNS && wait <= MOST_FOLLOWED;
    misses->jumps += !asked_for && wait > MOST_FOLLOWED;
}

static bool visit(struct dry_run *run, const struct ir_node *node, double times)
{
    (void)times;
    struct cache *cache = run->context;
    if (node->body) {
        run->stopped = cache->touches_tensors[node->id] && ++cache->steps > STEPS;
        return cache->touches_tensors[node->id];
    }
    int64_t offset = node->a->op == IR_CONSTANT ? ir_lane_int(node->a, 0) : run->values[node->a->id];
    if (node->buffer->kind == IR_SCRATCH || offset < 0)
        return true;
    int64_t size = ir_scalar_size(node->buffer->scalar);
    /* Allocators put large tensors at the same place within a page, so they meet in the same sets. */
    int64_t origin = (node->buffer - run->kernel->buffers + 1) * (INT64_C(1) << 50);
    int64_t first = origin + offset * size / CACHE_LINE;
    if (node->op == IR_PREFETCH) {
        event_of(cache->prefetched, first)->line = first;
        return true;
    }
    bool stores = node->op == IR_STORE;
    for (int64_t line = first; line <= origin + ((offset + node->count) * size - 1) / CACHE_LINE; line++)
        touch(cache, line, &cache->misses[stores]);
    cache->accesses[stores]++;
    run->stopped = cache->accesses[0] + cache->accesses[1] >= ACCESSES;
    return true;
}

/* Scratch keeps its share of each set. */
static int ways_for_tensors(const struct ir_kernel *kernel, const struct target *target)
{
    int64_t bytes = (int64_t)target->first_cache_kib * 1024;
    for (int i = 0; i < kernel->buffer_count; i++)
        bytes -= kernel->buffers[i].elements * ir_scalar_size(kernel->buffers[i].scalar) / 2;
    return (int)clamped(bytes / SETS / CACHE_LINE, LEAST_WAYS, MOST_WAYS);
}

static struct miss_rates rates_of(const struct cache *cache, bool stores)
{
    /* A long unit may not have come to the one kind yet. It then probably meets memory as the other does. */
    stores = cache->accesses[stores] ? stores : !stores;
    struct miss_rates misses = cache->misses[stores];
    double accesses = fmax(cache->accesses[stores], 1);
    return (struct miss_rates){misses.all / accesses, misses.crowded / accesses, misses.jumps / accesses,
                               misses.conflicts / accesses};
}

bool simulate_misses(struct dry_run run, const struct target *target, const bool *touches_tensors,
                     struct miss_rates *loads, struct miss_rates *stores)
{
    struct cache *cache = calloc(1, sizeof *cache);
    if (!cache)
        return false;
    cache->touches_tensors = touches_tensors;
    cache->ways = ways_for_tensors(run.kernel, target);
    run.visit = visit;
    run.context = cache;
    int64_t first = run.kernel->units_per_sample / 2;
    dry_run_units(&run, first, first + ACCESSES);
    *loads = rates_of(cache, false);
    *stores = rates_of(cache, true);
    free(cache);
    return true;
}
