#include "gen/lower/flat.h"

#include "gen/lower/gather.h"
#include "gen/lower/strip.h"
#include "gen/lower/view.h"

struct run {
    const struct stage *stage;
    struct place place; /* of all its elements */
    int vectors;
    struct partial *at; /* its vectors, reduced along the axes so far */
    bool as_loaded;     /* there has been no such axis */
};

/* A load that needs no conversion is cheaper than a shuffle. */
static bool loads_are_plain(const struct nest *nest)
{
    enum poolc_dtype dtype = nest->problem->dtype;
    bool as_stored = nest->reduction == REDUCE_MAX || nest->reduction == REDUCE_AVERAGE;
    return as_stored && !dtype_is_half(dtype);
}

/* The elements that lie `distance` after `elements`. A lane that would leave the run holds anything. */
static struct partial shifted(const struct run *run, struct range elements, int64_t distance)
{
    const struct stage *stage = run->stage;
    int lanes = stage->schedule.lanes;
    int64_t first = elements.first + distance, end = elements.end + distance;
    if (run->as_loaded && loads_are_plain(stage->nest) && first >= 0 && end <= run->place.count) {
        struct place place = place_after(stage->ir, run->place, first, (int)(end - first));
        return stage->reduction->load(stage, &place);
    }
    struct lane_address addresses[IR_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++) {
        int64_t element = first + lane;
        addresses[lane] = element < 0 || element >= smaller(end, run->place.count)
                              ? (struct lane_address){UNUSED, 0}
                              : locate_in_run(stage, run->place.count, element, first);
    }
    return gather_lanes(stage, run->at, addresses);
}

static struct partial reduce_vector(const struct run *run, int axis, int vector)
{
    const struct stage *stage = run->stage;
    const struct axis_map *map = &stage->nest->maps[axis];
    int64_t pitch = stage->source.pitch[axis]->low;
    struct range elements = vector_run(stage, run->place.count, vector);
    struct partial *taps = ir_allocate(stage->ir, map->most_taps, sizeof *taps);
    int count = 0;
    for (int64_t tap = 0; tap < map->most_taps; tap++) {
        int64_t distance = map_taps(map, 0).first + tap * map->step;
        bool keep[IR_MAX_LANES], any = false;
        for (int lane = 0; lane < stage->schedule.lanes; lane++) {
            int64_t position =
                smaller(elements.first + lane, elements.end - 1) / pitch % map->outputs + distance;
            keep[lane] = position >= 0 && position < map->sources;
            any = any || keep[lane];
        }
        if (any)
            taps[count++] = keep_lanes(stage, keep, shifted(run, elements, distance * pitch));
    }
    return count ? combine_all(stage, taps, count, false) : stage->reduction->identity(stage);
}

static void reduce_axis(struct run *run, int axis)
{
    struct partial *reduced = ir_allocate(run->stage->ir, run->vectors, sizeof *reduced);
    for (int vector = 0; vector < run->vectors; vector++)
        reduced[vector] = reduce_vector(run, axis, vector);
    run->at = reduced;
    run->as_loaded = false;
}

void walk_flat(const struct stage *stage, const struct box *box)
{
    struct ir *ir = stage->ir;
    int planes = stage->schedule.flat;
    struct ir_range side = box->sides[SIDE_OUTER];
    ir_comment(ir, "%d %s as one run of vectors, in which a tap is a shift", planes,
               planes > 1 ? "planes" : "plane");
    struct ir_node *number = ir_begin_loop(ir, "run", ir_binary_int(ir, IR_DIV, side.first, planes),
                                           ir_binary_int(ir, IR_DIV, side.end, planes));
    struct run run = {
        .stage = stage,
        .place = {.count = planes * (int)stage->source.pitch[SIDE_OUTER]->low, .along_row = true},
        .as_loaded = true};
    for (int i = 0; i < SIDE_COUNT; i++)
        run.place.at[i] = i == SIDE_OUTER ? ir_times(ir, number, planes) : ir_index(ir, 0);
    run.vectors = (int)divide_up(run.place.count, stage->schedule.lanes);
    run.at = ir_allocate(ir, run.vectors, sizeof *run.at);
    for (int vector = 0; vector < run.vectors; vector++) {
        struct place place = vector_of(stage, run.place, vector);
        run.at[vector] = stage->reduction->load(stage, &place);
    }
    for (int i = 0; i < AXIS_COUNT; i++) {
        int axis = stage->schedule.lanes_first ? AXIS_W - i : i;
        if (!axis_is_identity(&stage->nest->maps[axis].axis))
            reduce_axis(&run, axis);
    }
    for (int vector = 0; vector < run.vectors; vector++) {
        struct place place = vector_of(stage, run.place, vector);
        stage->reduction->store(stage, &place, run.at[vector]);
    }
    ir_end(ir);
}
