/* Each draw stands in its own statement, since C leaves the order of arguments and initialisers open. */
#include "verify/shapes.h"

#include "verify/random.h"
#include "verify/window.h"

#include <string.h>
#include <sys/param.h>

/* In the units of checking_work. */
enum {
    USUAL_WORK = 6000,
    LARGE_WORK = 40000,
    MOST_INTERIOR_WORK = 1 << 19,
    MOST_WORK = 1 << 22,
    TAPS_PER_ELEMENT = 15
};

/* An entry of the input's shape. Its sizes are drawn as `least` and a number of steps. */
struct entry {
    bool open;
    int axis;       /* of the spec, or -1 for the batch and the channels */
    int64_t least;  /* valid size */
    int64_t step;   /* that adds one output */
    int64_t border; /* steps before any window lies wholly inside */
    bool has_lanes; /* a kernel may lay its vectors along it */
};

struct drawing {
    const struct problem *problem;
    struct random random;
    int count;
    struct entry entries[MOST_AXES];
    int64_t least_work;
    int64_t kept[MOST_AXES]; /* growth that is not cut back */
    struct shape_list *list;
};

int64_t checking_work(const struct problem *problem, int64_t batch)
{
    int64_t planes = batch * problem->channels, outputs = planes * problem_plane(problem, true);
    int64_t elements = MAX(planes * problem_plane(problem, false), outputs);
    if (elements > MOST_WORK)
        return elements;
    return MAX(elements, outputs * window_most_taps(problem) / TAPS_PER_ELEMENT);
}

/* The first valid size from `size` on, whatever the other open sizes are, or 0 if there is none nearby. */
static int64_t next_valid(const struct problem *problem, int axis, int64_t size, int64_t tries)
{
    struct poolc_spec spec = problem->spec;
    struct problem partly_fixed;
    for (int64_t last = MIN(size + tries, INT32_MAX); size <= last; size++) {
        spec.size[axis] = (int32_t)size;
        if (problem_from_spec(&spec, &partly_fixed, NULL) == POOLC_OK)
            return size;
    }
    return 0;
}

static struct entry open_axis_entry(const struct problem *problem, int spec_axis)
{
    enum { TRIES = 1 << 16, MOST_STEP = 512 };
    const struct axis *axis = &problem->axes[AXIS_COUNT - problem->rank + spec_axis];
    struct entry entry = {.open = true, .axis = spec_axis, .least = 1, .step = 1};
    if (axis->rule >= RULE_GLOBAL)
        return entry;
    int64_t extent = axis_extent(axis);
    int64_t overhang = axis->before + axis->after + (axis->rule == RULE_CEIL ? axis->stride - 1 : 0);
    entry.least = next_valid(problem, spec_axis, MAX(1, extent - overhang), TRIES);
    if (!entry.least)
        entry.least = next_valid(problem, spec_axis, extent, TRIES);
    entry.step = MIN(axis->stride, MOST_STEP);
    entry.border = MAX(0, extent - entry.least) / entry.step + 1;
    return entry;
}

static void describe_entries(struct drawing *drawing, int64_t batch)
{
    const struct problem *problem = drawing->problem;
    int64_t shape[MOST_AXES];
    drawing->count = input_shape(problem, batch, shape);
    for (int i = 0; i < drawing->count; i++) {
        bool open = shape[i] == POOLC_OPEN;
        drawing->entries[i] =
            (struct entry){.open = open, .axis = -1, .least = open ? 1 : shape[i], .step = 1};
    }
    for (int axis = 0; axis < problem->rank; axis++) {
        struct entry *entry = &drawing->entries[problem_entry(problem, AXIS_COUNT - problem->rank + axis)];
        if (entry->open)
            *entry = open_axis_entry(problem, axis);
    }
    drawing->entries[drawing->count - 1].has_lanes = true;
    drawing->entries[problem_entry(problem, AXIS_W)].has_lanes = true;
}

/* The shape that lies `growth` above the least, or the next valid one. Returns its work, or -1. */
static int64_t grow(const struct drawing *drawing, const int64_t *growth, int64_t *shape)
{
    for (int i = 0; i < drawing->count; i++) {
        const struct entry *entry = &drawing->entries[i];
        shape[i] = entry->least + growth[i];
        if (entry->axis >= 0 && growth[i])
            shape[i] = next_valid(drawing->problem, entry->axis, shape[i], 2 * entry->step);
    }
    struct problem fixed;
    return problem_bind(drawing->problem, shape, &fixed, NULL) == POOLC_OK ? checking_work(&fixed, shape[0])
                                                                           : -1;
}

/* Cuts back the entry that has grown the most, where lanes are allowed more. False if none has grown. */
static bool cut_back(const struct drawing *drawing, int64_t *growth)
{
    enum { LANE_ALLOWANCE = 6 };
    int chosen = 0;
    double most = 0;
    for (int i = 0; i < drawing->count; i++) {
        const struct entry *entry = &drawing->entries[i];
        double grown = (double)(growth[i] - drawing->kept[i]) /
                       (double)(entry->step * (entry->has_lanes ? LANE_ALLOWANCE : 1));
        if (grown > most) {
            most = grown;
            chosen = i;
        }
    }
    growth[chosen] = drawing->kept[chosen] + (growth[chosen] - drawing->kept[chosen]) * 3 / 4;
    return most > 0;
}

/* A layer of many fixed channels gets a larger budget, or it would get no row that is long enough for its
 * vectors. */
static int64_t scaled(const struct drawing *drawing, int64_t budget)
{
    enum { CHANNELS_IN_BUDGET = 32 };
    const struct problem *problem = drawing->problem;
    if (!problem->open_channels)
        budget = MIN(budget * MAX(1, problem->channels / CHANNELS_IN_BUDGET), MOST_WORK);
    return MAX(budget, 3 * drawing->least_work);
}

/* Adds the shape, cut back to the budget, unless the list has it. */
static void add_shape(struct drawing *drawing, int64_t *growth, int64_t budget)
{
    struct shape_list *list = drawing->list;
    int64_t *shape = list->shapes[list->count], work;
    do
        work = grow(drawing, growth, shape);
    while ((work < 0 || work > budget) && cut_back(drawing, growth));
    for (int i = 0; i < list->count; i++)
        if (memcmp(list->shapes[i], shape, drawing->count * sizeof *shape) == 0)
            return;
    list->count++;
}

/* From `low` to `high` steps, and any part of one more. */
static int64_t draw_steps(struct drawing *drawing, const struct entry *entry, int64_t low, int64_t high)
{
    return entry->open ? random_between(&drawing->random, low * entry->step, (high + 1) * entry->step - 1)
                       : 0;
}

/* The size, or the count of outputs, is just below, at or just above a whole number of vectors. */
static int64_t draw_near_lanes(struct drawing *drawing, const struct entry *entry)
{
    static const int64_t multiples[] = {4, 8, 8, 16, 16, 16, 24, 32, 32, 48, 64, 64, 96, 128};
    int64_t count = random_pick(&drawing->random, multiples);
    count += random_between(&drawing->random, -2, 2);
    if (random_percent(&drawing->random, 60))
        return draw_steps(drawing, entry, count - 1, count - 1);
    return entry->open ? MAX(0, count - entry->least) : 0;
}

static void add_usual_shape(struct drawing *drawing)
{
    int64_t growth[MOST_AXES] = {draw_steps(drawing, drawing->entries, 0, 2)};
    for (int i = 1; i < drawing->count; i++) {
        const struct entry *entry = &drawing->entries[i];
        growth[i] = entry->has_lanes && random_percent(&drawing->random, 65)
                        ? draw_near_lanes(drawing, entry)
                        : draw_steps(drawing, entry, 0, entry->border + 9);
    }
    add_shape(drawing, growth, scaled(drawing, USUAL_WORK));
}

/* Keeps a few windows wholly inside along every axis, unless even that is too slow to check. Returns the
 * work. */
static int64_t keep_interior(struct drawing *drawing)
{
    int64_t shape[MOST_AXES] = {0};
    for (int i = 0; i < drawing->count; i++) {
        const struct entry *entry = &drawing->entries[i];
        drawing->kept[i] = entry->axis >= 0 ? (entry->border + 2) * entry->step : 0;
    }
    int64_t work = grow(drawing, drawing->kept, shape);
    if (work >= 0 && work <= MOST_INTERIOR_WORK)
        return work;
    memset(drawing->kept, 0, sizeof drawing->kept);
    return 0;
}

static void add_large_shape(struct drawing *drawing)
{
    int64_t growth[MOST_AXES] = {draw_steps(drawing, drawing->entries, 0, 1)};
    for (int i = 1; i < drawing->count; i++) {
        const struct entry *entry = &drawing->entries[i];
        int64_t steps = entry->has_lanes ? 140 : entry->axis >= 0 ? 10 : 1;
        growth[i] = draw_steps(drawing, entry, entry->border + steps, entry->border + 2 * steps);
    }
    int64_t interior_work = keep_interior(drawing);
    add_shape(drawing, growth, MAX(scaled(drawing, LARGE_WORK), interior_work));
    memset(drawing->kept, 0, sizeof drawing->kept);
}

/* A long axis outgrows a kernel's scratch, and is cut into several work units. */
static void add_long_shape(struct drawing *drawing, int long_entry)
{
    int64_t growth[MOST_AXES] = {0};
    for (int i = 1; i < drawing->count; i++) {
        int64_t steps = i == long_entry ? (int64_t)256 << random_between(&drawing->random, 0, 6) : 1;
        growth[i] = draw_steps(drawing, &drawing->entries[i], steps - 1, 2 * steps);
    }
    add_shape(drawing, growth, scaled(drawing, LARGE_WORK));
}

enum poolc_status shapes_draw(const struct problem *problem, int64_t batch, uint64_t seed,
                              struct shape_list *list, struct poolc_error *error)
{
    enum { USUAL_SHAPES = 3 };
    char key[POOLC_KEY_SIZE];
    problem_key(problem, key);
    uint64_t stream = 0; /* so that specs get different shapes, and one spec the same in any file */
    for (const char *letter = key; *letter; letter++)
        stream = 31 * stream + (unsigned char)*letter;
    struct drawing drawing = {.problem = problem, .random = random_stream(seed, stream), .list = list};
    describe_entries(&drawing, batch);

    int64_t growth[MOST_AXES] = {0};
    *list = (struct shape_list){.count = 1};
    drawing.least_work = grow(&drawing, growth, list->shapes[0]);
    if (drawing.least_work < 0)
        return error_refuse(error, "input", "is open, but no size was found that the other keys allow");
    for (int i = 0; i < drawing.count; i++)
        growth[i] = draw_steps(&drawing, &drawing.entries[i], 0, 1);
    add_shape(&drawing, growth, scaled(&drawing, USUAL_WORK));
    for (int i = 0; i < USUAL_SHAPES; i++)
        add_usual_shape(&drawing);
    add_large_shape(&drawing);
    for (int i = 1; i < drawing.count; i++)
        if (drawing.entries[i].open)
            add_long_shape(&drawing, i);
    return POOLC_OK;
}

bool shapes_probe(const int64_t *valid, int axes, uint64_t seed, int number, int64_t *shape)
{
    static const int64_t offsets[] = {-1, 1, 2, 3, 4, 5, 6, 7, (int64_t)1 << 32, INT64_MIN};
    static const int64_t sizes[] = {0,       -1,      256,       257,       1 << 10,          1 << 16,
                                    1 << 20, 1 << 30, INT32_MAX, INT64_MAX, (int64_t)1 << 31, INT64_MIN};
    enum { OFFSETS = sizeof offsets / sizeof *offsets, CHANGES = OFFSETS + sizeof sizes / sizeof *sizes };
    enum { MIXTURES = 100 };

    /* First each change of each entry alone, then several at once. */
    struct random random = random_stream(seed, number);
    bool alone = number < axes * CHANGES;
    for (int i = 0; i < axes; i++) {
        bool changes = alone ? i == number / CHANGES : random_percent(&random, 50);
        int64_t change = alone ? number % CHANGES : random_between(&random, 0, CHANGES - 1);
        shape[i] = !changes           ? valid[i]
                   : change < OFFSETS ? valid[i] + offsets[change]
                                      : sizes[change - OFFSETS];
    }
    return number < axes * CHANGES + MIXTURES;
}
