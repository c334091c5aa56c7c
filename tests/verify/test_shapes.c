/* The shapes that open kernels are tried on. */
#include "tests/harness.h"
#include "verify/random_open_spec.h"
#include "verify/random_spec.h"
#include "verify/shapes.h"

static struct shape_list draw(const char *key, int64_t batch, struct problem *problem)
{
    struct shape_list list;
    ck_assert_int_eq(problem_from_key(key, problem, NULL), POOLC_OK);
    ck_assert_int_eq(shapes_draw(problem, batch, 0, &list, NULL), POOLC_OK);
    return list;
}

static const struct {
    const char *key;
    int64_t least;
} lengths[] = {
    {"max f32 ncw channels=1 size=? kernel=5", 5},
    {"max f32 ncw channels=1 size=? kernel=5 pad=1:2", 2},
    {"max f32 ncw channels=1 size=? kernel=5 stride=3 ceil_mode=true", 3},
    {"max f32 ncw channels=1 size=? kernel=5 stride=2 pad=same_upper", 1},
    {"max f32 ncw channels=1 size=? kernel=2 stride=1 dilation=4 pad=3:3", 4},
    {"max f32 ncw channels=1 size=? kernel=100000", 100000},
    {"avg f32 ncw channels=1 size=? adaptive=7", 1},
};

START_TEST(the_smallest_valid_shape_comes_first)
{
    struct problem problem;
    ck_assert_int_eq(draw(lengths[_i].key, 1, &problem).shapes[0][2], lengths[_i].least);
}

START_TEST(a_problem_without_a_valid_shape_is_refused)
{
    struct problem problem;
    struct shape_list list;
    ck_assert_int_eq(
        problem_from_key("max f32 ncw channels=1 size=? kernel=2 stride=1 pad=0:5", &problem, NULL),
        POOLC_OK);
    ck_assert_int_eq(shapes_draw(&problem, 1, 0, &list, NULL), POOLC_REFUSED);
}

START_TEST(a_wide_layer_still_gets_long_rows_and_many)
{
    struct problem problem;
    struct shape_list list =
        draw("max f32 nchw channels=512 size=?,? kernel=3 stride=2 pad=1", POOLC_OPEN, &problem);
    bool has_interior = false, has_batch = false;
    for (int i = 0; i < list.count; i++) {
        has_interior = has_interior || (list.shapes[i][2] >= 8 && list.shapes[i][3] >= 64);
        has_batch = has_batch || list.shapes[i][0] > 1;
    }
    ck_assert(has_interior && has_batch);
}

START_TEST(a_large_window_still_gets_an_interior)
{
    struct problem problem;
    struct shape_list list = draw("max f32 nhwc channels=16 size=?,? kernel=21 stride=1 pad=10", 1, &problem);
    bool has_interior = false;
    for (int i = 0; i < list.count; i++)
        has_interior = has_interior || (list.shapes[i][1] > 22 && list.shapes[i][2] > 22);
    ck_assert(has_interior);
}

START_TEST(random_open_specs_get_valid_shapes_and_probes_of_both_sorts)
{
    enum { SPECS = 300 };
    int shapes = 0, open_batches = 0, open_channels = 0, refused = 0, accepted = 0;
    for (int number = 0; number < SPECS; number++) {
        int64_t batch, probe[POOLC_MAX_RANK + 2];
        struct poolc_spec spec = random_spec(1, number, &batch);
        open_random_sizes(1, number, &spec, &batch);
        struct problem problem, fixed;
        struct shape_list list;
        ck_assert_int_eq(problem_from_spec(&spec, &problem, NULL), POOLC_OK);
        ck_assert(problem.open || batch == POOLC_OPEN);
        ck_assert_int_eq(shapes_draw(&problem, batch, 1, &list, NULL), POOLC_OK);
        for (int i = 0; i < list.count; i++)
            ck_assert_int_eq(problem_bind(&problem, list.shapes[i], &fixed, NULL), POOLC_OK);
        for (int i = 0; shapes_probe(list.shapes[0], spec.rank + 2, 1, i, probe); i++)
            *(problem_bind(&problem, probe, &fixed, NULL) == POOLC_OK ? &accepted : &refused) += 1;
        shapes += list.count;
        open_batches += batch == POOLC_OPEN;
        open_channels += problem.open_channels != 0;
    }
    ck_assert_int_gt(shapes, 6 * SPECS);
    ck_assert(open_batches > SPECS / 4 && open_channels > SPECS / 4);
    ck_assert(accepted > 20 * SPECS && refused > 20 * SPECS);
}

void add_tests(TCase *tests)
{
    add_table_test(tests, the_smallest_valid_shape_comes_first, lengths);
    tcase_add_test(tests, a_problem_without_a_valid_shape_is_refused);
    tcase_add_test(tests, a_wide_layer_still_gets_long_rows_and_many);
    tcase_add_test(tests, a_large_window_still_gets_an_interior);
    tcase_add_test(tests, random_open_specs_get_valid_shapes_and_probes_of_both_sorts);
}
