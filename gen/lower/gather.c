#include "gen/lower/gather.h"

/* The distinct runs of `length` lanes that some seats lie in, numbered through all vectors, in rising order.
 */
struct runs {
    int count;
    int numbers[IR_MAX_LANES];
};

static int run_of(const struct pass *pass, struct seat seat, int length)
{
    return (seat.vector * pass->schedule.lanes + seat.lane) / length;
}

static int place_in(const struct runs *runs, int number)
{
    int place = 0;
    while (place < runs->count && runs->numbers[place] < number)
        place++;
    return place;
}

/* Those of the first `length` seats. */
static struct runs runs_of(const struct pass *pass, const struct seat *seats, int length)
{
    struct runs runs = {0};
    for (int lane = 0; lane < length; lane++) {
        int number = run_of(pass, seats[lane], length);
        int place = place_in(&runs, number);
        if (seats[lane].vector == UNUSED || (place < runs.count && runs.numbers[place] == number))
            continue;
        for (int later = runs.count++; later > place; later--)
            runs.numbers[later] = runs.numbers[later - 1];
        runs.numbers[place] = number;
    }
    return runs;
}

/* One shuffle for each vector but the first. */
static struct partial gather_directly(const struct pass *pass, const struct partial *vectors,
                                      const struct seat *seats)
{
    int lanes = pass->schedule.lanes;
    struct runs sources = runs_of(pass, seats, lanes);
    struct partial gathered = vectors[sources.numbers[0]];
    int picks[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        picks[lane] = seats[lane].vector == sources.numbers[0] ? seats[lane].lane : UNUSED;
    for (int i = 1; i < sources.count; i++) {
        for (int lane = 0; lane < lanes; lane++)
            if (seats[lane].vector == sources.numbers[i])
                picks[lane] = lanes + seats[lane].lane;
        gathered = shuffle_partials(pass, gathered, vectors[sources.numbers[i]], picks);
        for (int lane = 0; lane < lanes; lane++)
            picks[lane] = picks[lane] == UNUSED ? UNUSED : lane;
    }
    return shuffle_partials(pass, gathered, gathered, picks);
}

/* Halves are numbered through all vectors. One may be UNUSED, and is then the other's own partner. */
static struct partial join_halves(const struct pass *pass, const struct partial *vectors, int low, int high)
{
    int half = pass->schedule.lanes / 2;
    low = low == UNUSED ? high ^ 1 : low;
    high = high == UNUSED ? low ^ 1 : high;
    int picks[IR_MAX_LANES];
    for (int lane = 0; lane < half; lane++) {
        picks[lane] = low % 2 * half + lane;
        picks[half + lane] = (2 + high % 2) * half + lane;
    }
    return shuffle_partials(pass, vectors[low / 2], vectors[high / 2], picks);
}

/* First moves whole halves to the side where they are needed, which the taps of a window share. Then no lane
 * has to leave its half. */
static struct partial gather_by_halves(const struct pass *pass, const struct partial *vectors,
                                       const struct seat *seats)
{
    int half = pass->schedule.lanes / 2;
    struct runs sides[2] = {runs_of(pass, seats, half), runs_of(pass, seats + half, half)};
    int count = (int)larger(sides[0].count, sides[1].count);

    /* A side lacks halves where the row ends: the low one at its start, the high one at its end. */
    int lacking = count - sides[0].count;
    struct partial joined[IR_MAX_LANES] = {0};
    for (int i = 0; i < count; i++)
        joined[i] = join_halves(pass, vectors, i < lacking ? UNUSED : sides[0].numbers[i - lacking],
                                i < sides[1].count ? sides[1].numbers[i] : UNUSED);

    struct seat moved[IR_MAX_LANES] = {0};
    for (int lane = 0; lane < 2 * half; lane++) {
        int side = lane / half;
        int pair = place_in(&sides[side], run_of(pass, seats[lane], half)) + (side ? 0 : lacking);
        moved[lane] = (struct seat){seats[lane].vector == UNUSED ? UNUSED : pair,
                                    side * half + seats[lane].lane % half};
    }
    /* Halves that do the same take one instruction. */
    for (int lane = 0; lane < 2 * half; lane++)
        if (moved[lane].vector == UNUSED)
            moved[lane] = (struct seat){moved[lane ^ half].vector, moved[lane ^ half].lane ^ half};
    return gather_directly(pass, joined, moved);
}

struct partial gather_seats(const struct pass *pass, const struct partial *vectors, const struct seat *seats)
{
    const struct target *target = ir_target(pass->ir);
    int size = ir_scalar_size(pass->nest->scalar);
    int lanes = pass->schedule.lanes;
    bool one_permute = size >= 4 && runs_of(pass, seats, lanes).count == 1;
    bool by_halves = target->separate_halves && lanes * size == target->vector_bytes && !one_permute;
    return (by_halves ? gather_by_halves : gather_directly)(pass, vectors, seats);
}
