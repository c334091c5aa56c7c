/* Long windows, such as a whole plane: lanes share one window's taps and meet only at the end. */
#include "gen/lower/accumulation.h"
#include "gen/lower/gather.h"
#include "gen/lower/position.h"
#include "gen/lower/ranges.h"
#include "gen/lower/strip.h"

enum {
    UNROLLED_VECTORS = 8, /* a longer window takes a loop */
};

/* The vector that begins `tap` into a window. */
static struct partial read_vector(const struct stage *stage, struct place window, struct ir_node *tap)
{
    window.at[AXIS_W] = ir_add(stage->ir, window.at[AXIS_W], tap);
    return stage->reduction->load(stage, &window);
}

/* Reduces the first `rounds` * BUSY_VECTORS vectors in a loop, as chains that do not wait for one another. */
static void read_rounds(const struct stage *stage, struct place window, int64_t rounds,
                        struct partial *chains)
{
    struct ir *ir = stage->ir;
    struct accumulation loop;
    struct ir_node *round =
        accumulation_begin(&loop, stage, BUSY_VECTORS, "round", ir_index(ir, rounds), rounds);
    for (int i = 0; i < BUSY_VECTORS; i++) {
        struct ir_node *tap = ir_times(ir, ir_plus(ir, ir_times(ir, round, BUSY_VECTORS), i), window.count);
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
    struct partial pieces[UNROLLED_VECTORS + BUSY_VECTORS];
    int count = 0;
    int64_t done = 0;
    if (length > (int64_t)UNROLLED_VECTORS * lanes) {
        int64_t rounds = length / lanes / BUSY_VECTORS;
        read_rounds(stage, window, rounds, pieces);
        count = BUSY_VECTORS;
        done = rounds * BUSY_VECTORS * lanes;
    }
    for (; done + lanes <= length; done += lanes)
        pieces[count++] = read_vector(stage, window, ir_index(stage->ir, done));
    if (done < length)
        pieces[count++] = read_tail(stage, window, length, (int)(done + lanes - length));
    return combine_all(stage, pieces, count, false);
}

/* The first so many elements of a chunk. In a row of fixed size, the chunk moves back if it would leave that.
 */
static void read_rest(const struct stage *stage, struct place chunk, struct ir_node *elements,
                      struct columns *rest)
{
    struct ir *ir = stage->ir;
    if (stage->nest->maps[AXIS_W].axis.open) {
        chunk.present = range_up_to(ir, elements);
        read_vectors(stage, &chunk, rest);
        return;
    }
    int64_t group = stage->nest->inner;
    struct ir_node *start = chunk.at[AXIS_W];
    chunk.at[AXIS_W] =
        ir_binary(ir, IR_MIN, start, ir_plus(ir, taken_sources(stage, AXIS_W).end, -chunk.count / group));
    struct ir_node *first = ir_times(ir, ir_sub(ir, start, chunk.at[AXIS_W]), group);
    struct ir_node *end = ir_add(ir, first, elements);
    read_vectors(stage, &chunk, rest);
    for (int i = 0; i < rest->count; i++) {
        int64_t before = vector_run(stage, chunk.count, i).first;
        rest->at[i] = keep_where(
            stage, lanes_between(stage, ir_plus(ir, first, -before), ir_plus(ir, end, -before)), rest->at[i]);
    }
}

void read_wrapped(const struct stage *stage, const struct place *chunk, struct ir_range positions,
                  struct columns *columns)
{
    struct ir *ir = stage->ir;
    const struct axis_map *map = &stage->nest->maps[AXIS_W];
    int64_t group = stage->nest->inner, length = chunk->count / group;
    struct ir_node *count = ir_binary_int(ir, IR_MAX, ir_sub(ir, positions.end, positions.first), 0);
    struct ir_node *whole_chunks = ir_binary_int(ir, IR_DIV, count, length);
    struct place place = *chunk;
    struct accumulation loop;
    struct ir_node *turn =
        accumulation_begin(&loop, stage, (int)divide_up(chunk->count, stage->schedule.lanes), "chunk",
                           whole_chunks, map_most_valid_taps(map) / length);
    place.at[AXIS_W] = ir_add(ir, positions.first, ir_times(ir, turn, length));
    read_vectors(stage, &place, columns);
    accumulation_end(&loop, columns->at);

    struct columns tail;
    place.at[AXIS_W] = ir_add(ir, positions.first, ir_times(ir, whole_chunks, length));
    read_rest(stage, place, ir_times(ir, ir_binary_int(ir, IR_REM, count, length), group), &tail);
    for (int i = 0; i < columns->count; i++)
        columns->at[i] = stage->reduction->combine(stage, columns->at[i], tail.at[i], false);
}

/* Each turn reads a vector of each plane, so their sums do not wait for one another. */
static void read_planes(const struct stage *stage, const struct strip *strip, struct place window,
                        struct columns *columns)
{
    struct ir *ir = stage->ir;
    const struct axis_map *map = &stage->nest->maps[AXIS_W];
    struct ir_node *length = global_length(ir, &map->axis);
    struct ir_node *vectors = ir_binary_int(ir, IR_DIV, length, window.count);
    struct ir_node *first = ir_mul(ir, ir_plus(ir, strip->output_shift, strip->outputs.first), length);
    struct accumulation loop;
    struct ir_node *turn =
        accumulation_begin(&loop, stage, columns->count, "vector", vectors, map->most_taps / window.count);
    window.at[AXIS_W] = ir_add(ir, first, ir_times(ir, turn, window.count));
    for (int i = 0; i < columns->count; i++)
        columns->at[i] = read_vector(stage, window, ir_times(ir, length, i));
    accumulation_end(&loop, columns->at);

    for (int i = 0; i < columns->count; i++) {
        struct columns tail;
        window.at[AXIS_W] =
            ir_add(ir, ir_add(ir, first, ir_times(ir, vectors, window.count)), ir_times(ir, length, i));
        read_rest(stage, window, ir_binary_int(ir, IR_REM, length, window.count), &tail);
        columns->at[i] = stage->reduction->combine(stage, columns->at[i], tail.at[0], false);
    }
}

static int chunk_elements(const struct stage *stage)
{
    return (int)(lone_window_chunk(stage->nest, &stage->schedule) * stage->nest->inner);
}

int window_columns(const struct stage *stage, const struct strip *strip)
{
    return has_lone_windows(stage->nest, &stage->schedule) ? chunk_elements(stage) / stage->schedule.lanes
                                                           : (int)(strip->outputs.end - strip->outputs.first);
}

void read_windows(const struct stage *stage, const struct strip *strip, const struct place *source,
                  struct columns *columns)
{
    struct place window = *source;
    window.at[SIDE_INNER] = ir_index(stage->ir, 0);
    window.count = stage->schedule.lanes;
    window.along_row = true;
    if (has_lone_windows(stage->nest, &stage->schedule)) {
        struct ir_node *output = ir_plus(stage->ir, strip->output_shift, strip->outputs.first);
        window.count = chunk_elements(stage);
        read_wrapped(stage, &window, tap_range(stage, AXIS_W, output), columns);
        return;
    }
    columns->count = window_columns(stage, strip);
    if (has_open_planes(stage->nest, &stage->schedule)) {
        read_planes(stage, strip, window, columns);
        return;
    }
    for (int i = 0; i < columns->count; i++) {
        struct taps taps = map_taps(&strip->map, strip->outputs.first + i);
        window.at[AXIS_W] = ir_plus(stage->ir, strip->source_shift, taps.first);
        columns->at[i] = read_window(stage, window, taps.count);
    }
}

/* Each round lays the second half of a chunk on the first, until one pixel is left. */
void halve_chunk(const struct stage *stage, struct columns *columns)
{
    int lanes = stage->schedule.lanes;
    for (int half = chunk_elements(stage) / 2; half >= stage->nest->inner; half /= 2) {
        columns->count = (int)divide_up(half, lanes);
        for (int i = 0; i < columns->count; i++) {
            struct lane_address partners[IR_MAX_LANES];
            for (int lane = 0; lane < lanes; lane++) {
                int partner = half + i * lanes + lane;
                partners[lane] =
                    (struct lane_address){partner < 2 * half ? partner / lanes : UNUSED, partner % lanes};
            }
            columns->at[i] = stage->reduction->combine(stage, columns->at[i],
                                                       gather_lanes(stage, columns->at, partners), false);
        }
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
