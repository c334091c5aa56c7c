/* The peer benchmark's judging, with a stand-in for a peer. */
#include "bench/race.h"
#include "tests/harness.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

enum { RIGHT, IDLE, LAST_TIE_OR_TRUNCATED };

struct plan {
    const struct layer *layer;
    int mode;
};

static void *prepare(const struct layer *layer, int mode)
{
    struct plan *plan = malloc(sizeof *plan);
    *plan = (struct plan){layer, mode};
    return plan;
}

/* Pools bytes in fours. */
static void run(void *context)
{
    const struct plan *plan = context;
    const struct layer *layer = plan->layer;
    const uint8_t *x = layer->x;
    uint8_t *y = layer->y, *taps = layer->indices;
    for (int64_t i = 0; plan->mode != IDLE && i < layer->batch * layer->channels * layer->out[WIDTH];
         i++, x += 4) {
        int winner = 0;
        for (int tap = 1; tap < 4; tap++)
            if (x[tap] > x[winner] || (plan->mode != RIGHT && x[tap] == x[winner]))
                winner = tap;
        double mean = (x[0] + x[1] + x[2] + x[3]) / 4.0;
        y[i] = layer->op == POOLC_MAX ? x[winner] : (uint8_t)(plan->mode == RIGHT ? rint(mean) : mean);
        if (taps)
            taps[i] = winner;
    }
}

static const struct peer stand_in = {.name = "stand-in",
                                     .indices = POOLC_INDICES_TAP,
                                     .modes = {"right", "idle", "sloppy"},
                                     .prepare = prepare,
                                     .run = run,
                                     .release = free};

#define SPEC(rest) "{\"dtype\": \"u8\", \"input\": [2, 3, 4000], \"kernel\": 4, " rest "}"

static const struct {
    const char *spec, *accuracies[MOST_MODES];
} races[] = {
    {SPEC("\"op\": \"max\""), {"exact", "wrong", "exact"}},
    {SPEC("\"op\": \"max\", \"indices\": true"), {"exact", "wrong", "wrong"}},
    {SPEC("\"op\": \"avg\""), {"exact", "wrong", "near"}},
    {"{\"op\": \"lp\", \"input\": [2, 3, 40], \"kernel\": 4}", {NULL}},
    {"{\"op\": \"max\", \"pass\": \"backward\", \"input\": [2, 3, 40], \"kernel\": 4}", {NULL}},
    {SPEC("\"op\": \"avg\", \"divisor\": 3"), {NULL}},
    {SPEC("\"op\": \"max\", \"clamp\": [0, 6]"), {NULL}},
};

START_TEST(a_peer_is_timed_only_where_its_output_is_right)
{
    struct spec_list list = {0};
    struct poolc_error error;
    ck_assert_int_eq(spec_list_parse(&list, "test", races[_i].spec, strlen(races[_i].spec), &error),
                     POOLC_OK);
    struct race_rules rules = {poolc_open(NULL, &error), {&stand_in}, .peer_count = 1, .threads = 1};
    json_t *row = race_run(&rules, list.specs, &error);
    ck_assert_msg(row, "%s", error.message);
    ck_assert(json_is_real(json_object_get(row, "poolc")) && json_is_real(json_object_get(row, "limit")));
    ck_assert_int_eq(json_is_real(json_object_get(row, "poolc_tap")), list.specs->problem.indices != 0);

    for (int mode = 0; mode < MOST_MODES; mode++) {
        const json_t *entry = json_array_get(json_object_get(row, "peers"), mode);
        const char *expected = races[_i].accuracies[mode];
        ck_assert_pstr_eq(json_string_value(json_object_get(entry, "accuracy")), expected);
        ck_assert_int_eq(json_is_real(json_object_get(entry, "seconds")),
                         expected && strcmp(expected, "wrong") != 0);
    }
    json_decref(row);
    poolc_close(rules.runtime);
    spec_list_free(&list);
}
END_TEST

START_TEST(a_peer_without_indices_is_offered_no_layer_that_has_them)
{
    static const char spec[] = SPEC("\"op\": \"max\", \"indices\": true");
    struct spec_list list = {0};
    struct poolc_error error;
    ck_assert_int_eq(spec_list_parse(&list, "test", spec, strlen(spec), &error), POOLC_OK);
    struct peer values_only = stand_in;
    values_only.indices = POOLC_NO_INDICES;
    struct race_rules rules = {poolc_open(NULL, &error), {&values_only}, .peer_count = 1, .threads = 1};
    json_t *row = race_run(&rules, list.specs, &error);
    ck_assert_msg(row, "%s", error.message);
    ck_assert_uint_eq(json_array_size(json_object_get(row, "peers")), 0);
    json_decref(row);
    poolc_close(rules.runtime);
    spec_list_free(&list);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, a_peer_is_timed_only_where_its_output_is_right, races);
    tcase_add_test(tests, a_peer_without_indices_is_offered_no_layer_that_has_them);
}
