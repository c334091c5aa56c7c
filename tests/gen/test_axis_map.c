/* Axis maps, in both directions, against the definition of a window. */
#include "gen/plan/axis_map.h"
#include "gen/plan/integer.h"
#include "tests/gen/support.h"

#include <stdio.h>

static bool window_holds(const struct axis *axis, int64_t window, int64_t position)
{
    if (axis->adaptive)
        return position >= window * axis->size / axis->out &&
               position * axis->out < (window + 1) * axis->size;
    int64_t distance = position + axis->before - window * axis->stride;
    return distance >= 0 && distance % axis->dilation == 0 && distance / axis->dilation < axis->kernel;
}

static bool is_tap(const struct axis_map *map, int64_t output, int64_t source)
{
    return map->transposed ? window_holds(&map->axis, source, output)
                           : window_holds(&map->axis, output, source);
}

static bool lists(const struct axis_map *map, struct taps taps, int64_t source)
{
    int64_t distance = source - taps.first;
    return distance >= 0 && distance % map->step == 0 && distance / map->step < taps.count;
}

/* These return what is wrong, or NULL: Check writes to a file for each assertion that holds. */
static const char *target_fault(const struct axis_map *map, int64_t output)
{
    struct taps all = map_taps(map, output);
    struct taps valid = map_valid_taps(map, output);
    int64_t count = 0;
    for (int64_t source = 0; source < map->sources; source++) {
        bool expected = is_tap(map, output, source);
        if (lists(map, all, source) != expected || lists(map, valid, source) != expected)
            return "taps";
        count += expected;
    }
    if (valid.count != count || all.count > map->most_taps)
        return "count";
    struct taps later = map_taps(map, output + map->period);
    return later.count == all.count && (!all.count || later.first == all.first + map->advance) ? NULL
                                                                                               : "period";
}

static const char *run_fault(const struct axis_map *map, struct range outputs)
{
    struct range reach = map_reach(map, outputs);
    for (int64_t output = outputs.first; output < outputs.end; output++)
        for (int64_t source = 0; source < map->sources; source++)
            if (is_tap(map, output, source) && (source < reach.first || source >= reach.end))
                return "reach";
    int64_t valid = smaller(reach.end, map->sources) - larger(reach.first, 0);
    return valid > map_most_sources(map, outputs.end - outputs.first) ? "most sources" : NULL;
}

/* Returns false if the key is refused. */
static bool check_maps(const char *key)
{
    struct problem problem;
    if (problem_from_key(key, &problem, NULL) != POOLC_OK)
        return false;
    for (int transposed = 0; transposed < 2; transposed++) {
        struct axis_map map = axis_map_of(problem.axes[AXIS_W], transposed);
        const char *fault = NULL;
        for (int64_t first = 0; first < map.outputs && !fault; first++) {
            fault = target_fault(&map, first);
            for (int64_t end = first + 1; end <= map.outputs && !fault; end++)
                fault = run_fault(&map, (struct range){first, end});
        }
        if (fault)
            ck_abort_msg("%s, %s: wrong %s", key, transposed ? "backward" : "forward", fault);
    }
    return true;
}

/* Takes the next digit of a number that counts through all combinations. */
static int digit(int *number, int least, int most)
{
    int value = least + *number % (most - least + 1);
    *number /= most - least + 1;
    return value;
}

START_TEST(all_small_axes_are_mapped_right)
{
    int valid = 0;
    for (int number = 0;; number++) {
        int rest = number;
        int size = digit(&rest, 1, 11), kernel = digit(&rest, 1, 5), stride = digit(&rest, 1, 6);
        int dilation = digit(&rest, 1, 6), before = digit(&rest, 0, 4), after = digit(&rest, 0, 2);
        if (rest > 1)
            break;
        char key[POOLC_KEY_SIZE];
        snprintf(key, sizeof key,
                 "max f32 ncw channels=1 size=%d kernel=%d stride=%d dilation=%d pad=%d:%d ceil_mode=%s",
                 size, kernel, stride, dilation, before, after, rest ? "true" : "false");
        valid += check_maps(key);
    }
    ck_assert_int_gt(valid, 10000);
}
END_TEST

START_TEST(all_small_adaptive_axes_are_mapped_right)
{
    for (int size = 1; size <= 16; size++) {
        for (int out = 1; out <= 16; out++) {
            char key[POOLC_KEY_SIZE];
            snprintf(key, sizeof key, "max f32 ncw channels=1 size=%d adaptive=%d", size, out);
            ck_assert(check_maps(key));
        }
    }
}
END_TEST

static const char *const huge_keys[] = {
    "max f32 ncw channels=1 size=2147483647 adaptive=2147483629",
    "max f32 ncw channels=1 size=2147483647 kernel=3 stride=46337 dilation=2147483647 pad=2147483647",
    "max f32 ncw channels=1 size=2147483647 kernel=2147483647 stride=1 dilation=2147483629 pad=same_upper",
    "max f32 ncw channels=1 size=2147483647 kernel=2147483647 stride=1000003 dilation=999983 pad=same_lower",
};

START_TEST(huge_axes_agree_in_both_directions)
{
    struct axis axis = problem_of(huge_keys[_i]).axes[AXIS_W];
    struct axis_map forward = axis_map_of(axis, false), backward = axis_map_of(axis, true);
    int64_t windows[] = {0, axis.out / 3, axis.out - 1};
    for (int i = 0; i < COUNT_OF(windows); i++) {
        struct taps taps = map_valid_taps(&forward, windows[i]);
        int64_t last = taps.first + (taps.count - 1) * forward.step;
        ck_assert(taps.first >= 0 && last < axis.size);
        ck_assert(window_holds(&axis, windows[i], taps.first) && window_holds(&axis, windows[i], last));
        ck_assert(lists(&backward, map_valid_taps(&backward, last), windows[i]));
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, all_small_axes_are_mapped_right);
    tcase_add_test(tests, all_small_adaptive_axes_are_mapped_right);
    add_table_test(tests, huge_axes_agree_in_both_directions, huge_keys);
}
