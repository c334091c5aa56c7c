/* Long windows, such as a whole plane: lanes share one window's taps and meet only at the end. */
#include "gen/lower/accumulation.h"
#include "gen/lower/strip.h"

enum {
    UNROLLED_VECTORS = 8, /* a longer window takes a loop */
    CHAINS = 4,           /* hide the latency of an addition */
};

/* The vector that begins `tap` into a window. */
static struct partial read_vector(const struct stage *stage, struct place window, struct ir_node *tap)
{
    window.at[AXIS_W] = ir_add(stage->ir, window.at[AXIS_W], tap);
    return stage->reduction->load(stage, &window);
}

/* Reduces the first `rounds` * CHAINS vectors in a loop, as chains that do not wait for one another. */
static void read_rounds(const struct stage *stage, struct place window, int64_t rounds,
                        struct partial *chains)
{
    struct ir *ir = stage->ir;
    struct accumulation loop;
    struct ir_node *round = accumulation_begin(&loop, stage, CHAINS, "round", ir_index(ir, rounds), rounds);
    for (int i = 0; i < CHAINS; i++) {
        struct ir_node *tap = ir_times(ir, ir_plus(ir, ir_times(ir, round, CHAINS), i), window.count);
        chains[i] = read_vector(stage, window, tap);
    }
    accumulation_end(&loop, chains);
}

/* The window's last vector, less the `repeated` taps that it shares with the one before. */
static struct partial read_tail(const struct stage *stage, struct place window, int64_t length, int repeated)
{
    struct partial tail = read_vector(stage, window, ir_index(stage->ir, length - window.count));
    bool keep[IR_MAX_LANES];
    for (int lane = 0; lane < window.count; lane++)
        keep[lane] = lane >= repeated || stage->reduction->idempotent;
    return keep_lanes(stage, keep, tail);
}

static struct partial read_window(const struct stage *stage, struct place window, int64_t length)
{
    int lanes = window.count;
    struct partial pieces[UNROLLED_VECTORS + CHAINS];
    int count = 0;
    int64_t done = 0;
    if (length > (int64_t)UNROLLED_VECTORS * lanes) {
        int64_t rounds = length / lanes / CHAINS;
        read_rounds(stage, window, rounds, pieces);
        count = CHAINS;
        done = rounds * CHAINS * lanes;
    }
    for (; done + lanes <= length; done += lanes)
        pieces[count++] = read_vector(stage, window, ir_index(stage->ir, done));
    if (done < length)
        pieces[count++] = read_tail(stage, window, length, (int)(done + lanes - length));
    return combine_all(stage, pieces, count, false);
}

void read_windows(const struct stage *stage, const struct strip *strip, const struct place *source,
                  struct columns *columns)
{
    struct place window = *source;
    window.at[SIDE_INNER] = ir_index(stage->ir, 0);
    window.count = stage->schedule.lanes;
    window.along_row = true;
    columns->count = (int)(strip->outputs.end - strip->outputs.first);
    for (int i = 0; i < columns->count; i++) {
        struct taps taps = map_taps(&strip->map, strip->outputs.first + i);
        window.at[AXIS_W] = ir_plus(stage->ir, strip->source_shift, taps.first);
        columns->at[i] = read_window(stage, window, taps.count);
    }
}

/* Each round merges the vectors in pairs, and leaves each window `width` lanes. */
void reduce_across_lanes(const struct stage *stage, struct columns *columns)
{
    int lanes = stage->schedule.lanes;
    for (int width = lanes / 2; width >= 1; width /= 2) {
        int firsts[IR_MAX_LANES];
        int seconds[IR_MAX_LANES];
        for (int lane = 0; lane < lanes; lane++) {
            firsts[lane] = lane / width * 2 * width + lane % width;
            seconds[lane] = firsts[lane] + width;
        }
        for (int i = 0; i < columns->count; i += 2) {
            struct partial a = columns->at[i];
            struct partial b = columns->at[smaller(i + 1, columns->count - 1)];
            columns->at[i / 2] = stage->reduction->combine(stage, shuffle_partials(stage, a, b, firsts),
                                                           shuffle_partials(stage, a, b, seconds), false);
        }
        columns->count = (columns->count + 1) / 2;
    }
}
