#include "gen/lower/gather.h"

#include "gen/lower/strip.h"

/* The last vector may overlap the one before, so some elements are in both. If it holds all that are wanted,
 * taking them from there saves a shuffle. */
struct lane_address locate_in_run(const struct stage *stage, int64_t length, int64_t element, int64_t least)
{
    int lanes = stage->schedule.lanes;
    int last = (int)((length - 1) / lanes);
    int64_t last_start = vector_run(stage, length, last).first;
    return element / lanes == last || least >= last_start
               ? (struct lane_address){last, (int)(element - last_start)}
               : (struct lane_address){(int)(element / lanes), (int)(element % lanes)};
}

/* The distinct runs of `length` lanes that some addresses lie in, numbered through all vectors, in rising
 * order.
 */
struct runs {
    int count;
    int numbers[IR_MAX_LANES];
};

static int run_of(const struct stage *stage, struct lane_address address, int length)
{
    return (address.vector * stage->schedule.lanes + address.lane) / length;
}

static int place_in(const struct runs *runs, int number)
{
    int place = 0;
    while (place < runs->count && runs->numbers[place] < number)
        place++;
    return place;
}

/* Those of the first `length` addresses. */
static struct runs runs_of(const struct stage *stage, const struct lane_address *addresses, int length)
{
    struct runs runs = {0};
    for (int lane = 0; lane < length; lane++) {
        int number = run_of(stage, addresses[lane], length);
        int place = place_in(&runs, number);
        if (addresses[lane].vector == UNUSED || (place < runs.count && runs.numbers[place] == number))
            continue;
        for (int later = runs.count++; later > place; later--)
            runs.numbers[later] = runs.numbers[later - 1];
        runs.numbers[place] = number;
    }
    return runs;
}

/* One shuffle for each vector but the first. */
static struct partial gather_directly(const struct stage *stage, const struct partial *vectors,
                                      const struct lane_address *addresses)
{
    int lanes = stage->schedule.lanes;
    struct runs sources = runs_of(stage, addresses, lanes);
    struct partial gathered = vectors[sources.numbers[0]];
    int picks[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = addresses[lane].vector == sources.numbers[0] ? addresses[lane].lane : UNUSED;
    for (int i = 1; i < sources.count; i++) {
        for (int lane = 0; lane < lanes; lane++)
            if (addresses[lane].vector == sources.numbers[i])
                picks[lane] = lanes + addresses[lane].lane;
        gathered = shuffle_partials(stage, gathered, vectors[sources.numbers[i]], picks);
        for (int lane = 0; lane < lanes; lane++)
            picks[lane] = picks[lane] == UNUSED ? UNUSED : lane;
    }
    return shuffle_partials(stage, gathered, gathered, picks);
}

/* Subvectors are numbered through all vectors. One may be UNUSED, and is then the other's own partner. */
static struct partial join_subvectors(const struct stage *stage, const struct partial *vectors, int low,
                                      int high)
{
    int width = stage->schedule.lanes / 2;
    low = low == UNUSED ? high ^ 1 : low;
    high = high == UNUSED ? low ^ 1 : high;
    int picks[IR_MAX_LANES];
    for (int lane = 0; lane < width; lane++) {
        picks[lane] = low % 2 * width + lane;
        picks[width + lane] = (2 + high % 2) * width + lane;
    }
    return shuffle_partials(stage, vectors[low / 2], vectors[high / 2], picks);
}

/* AVX2 shuffles cheaply only within each 128-bit subvector. So whole subvectors are first moved to the side
 * where they are needed, a step that all taps of a window share. */
static struct partial gather_by_subvectors(const struct stage *stage, const struct partial *vectors,
                                           const struct lane_address *addresses)
{
    int width = stage->schedule.lanes / 2;
    struct runs sides[2] = {runs_of(stage, addresses, width), runs_of(stage, addresses + width, width)};
    int count = (int)larger(sides[0].count, sides[1].count);

    /* A side lacks subvectors where the row ends: the low one at its start, the high one at its end. */
    int lacking = count - sides[0].count;
    struct partial joined[IR_MAX_LANES] = {0};
    for (int i = 0; i < count; i++)
        joined[i] = join_subvectors(stage, vectors, i < lacking ? UNUSED : sides[0].numbers[i - lacking],
                                    i < sides[1].count ? sides[1].numbers[i] : UNUSED);

    struct lane_address moved[IR_MAX_LANES] = {0};
    for (int lane = 0; lane < 2 * width; lane++) {
        int side = lane / width;
        int pair = place_in(&sides[side], run_of(stage, addresses[lane], width)) + (side ? 0 : lacking);
        moved[lane] = (struct lane_address){addresses[lane].vector == UNUSED ? UNUSED : pair,
                                            side * width + addresses[lane].lane % width};
    }
    /* An unused lane copies the pick of its twin on the other side: equal picks on both take one instruction.
     */
    for (int lane = 0; lane < 2 * width; lane++)
        if (moved[lane].vector == UNUSED)
            moved[lane] = (struct lane_address){moved[lane ^ width].vector, moved[lane ^ width].lane ^ width};
    return gather_directly(stage, joined, moved);
}

struct partial gather_lanes(const struct stage *stage, const struct partial *vectors,
                            const struct lane_address *addresses)
{
    const struct target *target = ir_target(stage->ir);
    int size = ir_scalar_size(stage->nest->scalar);
    int lanes = stage->schedule.lanes;
    bool one_permute = size >= 4 && runs_of(stage, addresses, lanes).count == 1;
    bool by_subvectors = target->has_subvectors && lanes * size == target->vector_bytes && !one_permute;
    return (by_subvectors ? gather_by_subvectors : gather_directly)(stage, vectors, addresses);
}
