#include "gen/lower/shared_runs.h"

/* The largest power of two that divides n. */
static int64_t alignment(int64_t n)
{
    return n ? n & -n : INT64_MAX;
}

/* Parts are aligned blocks of a power of two, as far as the run allows. */
static int64_t split_point(struct range run)
{
    int64_t length = run.end - run.first;
    int64_t block = power_of_two_below(length);
    if (block == length && alignment(run.first) >= length)
        return run.first + length / 2;
    int64_t middle = divide_down(run.end, 2 * block) * 2 * block;
    if (middle < run.first)
        middle = divide_down(run.end, block) * block;
    if (middle == run.end)
        return run.first + alignment(run.first);
    return middle == run.first ? run.end - alignment(run.end) : middle;
}

/* Reduces the taps at origin + i * step, for each i of the run. */
static void reduce_run(const struct tap_reader *reader, int64_t origin, struct range run,
                       struct columns *columns)
{
    const struct stage *stage = reader->stage;
    if (run.end - run.first == 1) {
        reader->read(reader->context, origin + run.first * reader->map->step, columns);
        return;
    }

    /* A few terms form a chain, one tap after another; all else is split in two. */
    bool chain = stage->reduction->term && run.end - run.first <= LONGEST_CHAIN;
    struct range part = {run.first, chain ? run.first + 1 : split_point(run)};
    reduce_run(reader, origin, part, columns);
    while (part.end < run.end) {
        part = (struct range){part.end, chain ? part.end + 1 : run.end};
        struct columns later;
        reduce_run(reader, origin, part, &later);
        for (int i = 0; i < columns->count; i++)
            columns->at[i] = stage->reduction->combine(stage, columns->at[i], later.at[i], reader->in_order);
    }
}

/* Taps are numbered from an anchor, on which split_point aligns its parts. For 3 taps, an anchor at the
 * second lets windows a,b,c and b,c,d share the part b,c. */
void reduce_shared_run(const struct tap_reader *reader, struct taps taps, struct columns *columns)
{
    const struct axis_map *map = reader->map;
    int64_t anchor = map_taps(map, 0).first + map->most_taps % 2 * map->step;
    int64_t first = divide_down(taps.first - anchor, map->step);
    reduce_run(reader, taps.first - first * map->step, (struct range){first, first + taps.count}, columns);
}
