#include "gen/lower/flat.h"

#include "gen/lower/element.h"
#include "gen/lower/gather.h"
#include "gen/lower/position.h"
#include "gen/lower/strip.h"
#include "gen/lower/view.h"

struct run {
    const struct stage *stage;
    struct place place; /* of all its elements */
    bool in_pairs;      /* of vectors, with the even and the odd elements */
    struct stage moved; /* has the lanes that one load or store moves */
    int vectors;
    struct partial *at; /* its vectors, reduced along the axes so far */
    bool as_loaded;     /* there has been no such axis */
};

static bool goes_in_pairs(const struct nest *nest)
{
    return nest->problem->dtype == POOLC_BF16 &&
           (nest->reduction == REDUCE_AVERAGE || nest->reduction == REDUCE_AVERAGE_GRADIENT);
}

/* A load that needs little conversion is cheaper than a shuffle. */
static bool loads_are_plain(const struct nest *nest)
{
    return nest->reduction == REDUCE_AVERAGE ||
           (nest->reduction == REDUCE_MAX && !dtype_is_half(nest->problem->dtype));
}

static struct place place_of(const struct run *run, int vector)
{
    struct place place = vector_of(&run->moved, run->place, vector / (1 + run->in_pairs));
    if (run->in_pairs)
        place.parity = vector % 2 ? ODD_ELEMENTS : EVEN_ELEMENTS;
    return place;
}

static struct lane_address locate(const struct run *run, int64_t element, int64_t least)
{
    struct lane_address address = locate_in_run(&run->moved, run->place.count, element, least);
    return run->in_pairs ? (struct lane_address){2 * address.vector + address.lane % 2, address.lane / 2}
                         : address;
}

/* The elements that lie `distance` after those of the place. A lane that would leave the run holds anything.
 */
static struct partial shifted(const struct run *run, const struct place *place, int64_t distance)
{
    const struct stage *stage = run->stage;
    int64_t first = ir_lane_int(place->at[SIDE_INNER], 0) + distance;
    if (run->as_loaded && loads_are_plain(stage->nest) && first >= 0 &&
        first + place->count <= run->place.count) {
        struct place source = place_after(stage->ir, *place, distance, place->count);
        return stage->reduction->load(stage, &source);
    }
    struct lane_address addresses[IR_MAX_LANES];
    for (int lane = 0; lane < stage->schedule.lanes; lane++) {
        int64_t element = lane_element(place, lane) + distance;
        addresses[lane] = element < 0 || element >= run->place.count ? (struct lane_address){UNUSED, 0}
                                                                     : locate(run, element, first);
    }
    return gather_lanes(stage, run->at, addresses);
}

static struct partial reduce_vector(const struct run *run, int axis, int vector)
{
    const struct stage *stage = run->stage;
    const struct axis_map *map = &stage->nest->maps[axis];
    int64_t pitch = stage->source.pitch[axis]->low;
    struct place place = place_of(run, vector);
    struct partial *taps = ir_allocate(stage->ir, map->most_taps, sizeof *taps);
    int count = 0;
    for (int64_t tap = 0; tap < map->most_taps; tap++) {
        int64_t distance = map_taps(map, 0).first + tap * map->step;
        bool keep[IR_MAX_LANES], any = false;
        for (int lane = 0; lane < stage->schedule.lanes; lane++) {
            int64_t position = lane_element(&place, lane) / pitch % map->outputs + distance;
            keep[lane] = position >= 0 && position < map->sources;
            any = any || keep[lane];
        }
        if (any)
            taps[count++] = keep_lanes(stage, keep, shifted(run, &place, distance * pitch));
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

static struct run load_run(const struct stage *stage, struct ir_node *first_plane)
{
    struct run run = {.stage = stage, .in_pairs = goes_in_pairs(stage->nest), .as_loaded = true};
    run.moved = run.in_pairs ? pair_stage(stage) : *stage;
    run.place.count = stage->schedule.flat * (int)stage->source.pitch[SIDE_OUTER]->low;
    run.place.along_row = true;
    for (int side = 0; side < SIDE_COUNT; side++)
        run.place.at[side] = side == SIDE_OUTER ? first_plane : ir_index(stage->ir, 0);
    run.vectors = (int)divide_up(run.place.count, run.moved.schedule.lanes) * (1 + run.in_pairs);
    run.at = ir_allocate(stage->ir, run.vectors, sizeof *run.at);
    for (int vector = 0; vector < run.vectors; vector++) {
        struct place place = place_of(&run, vector);
        run.at[vector] = stage->reduction->load(stage, &place);
    }
    return run;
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
    struct run run = load_run(stage, ir_times(ir, number, planes));
    for (int i = 0; i < AXIS_COUNT; i++) {
        int axis = stage->schedule.lanes_first ? AXIS_W - i : i;
        if (!axis_is_identity(&stage->nest->maps[axis].axis))
            reduce_axis(&run, axis);
    }
    struct ir_node *evens = NULL;
    for (int vector = 0; vector < run.vectors; vector++) {
        struct place place = place_of(&run, vector);
        place.evens = &evens;
        stage->reduction->store(stage, &place, run.at[vector]);
    }
    ir_end(ir);
}
