/* The limit is honest: it touches every byte. How fast it is, no test can say. */
#include "tests/harness.h"
#include "timing/limit.h"
#include "verify/random.h"

#include <stdlib.h>

enum { MARGIN = 512 };

static const struct timing_buffers shapes[] = {
    {1, 2, .bytes = {100, 7}},
    {1, 2, .bytes = {70001, 17000}},
    {1, 2, .bytes = {9000, 30500}},
    {1, 2, .bytes = {50000, 8}},
    {1, 3, .bytes = {40000, 10000, 20001}},
    {2, 3, .bytes = {5000, 1250, 33333}},
    {2, 3, .bytes = {100, 100, 20000}},
};

static void check_limit(struct limit *limit)
{
    struct timing_buffers *buffers = &limit->buffers;
    struct random random = {buffers->bytes[0] + limit->style.burst};
    unsigned char parity = 0;
    for (int i = 0; i < buffers->count; i++) {
        ck_assert_int_eq(posix_memalign(&buffers->tensors[i], 64, buffers->bytes[i] + MARGIN), 0);
        unsigned char *bytes = buffers->tensors[i];
        for (size_t at = 0; at < buffers->bytes[i] + MARGIN; at++) {
            bytes[at] = i < buffers->inputs ? random_bits(&random) : 0;
            parity ^= at < buffers->bytes[i] ? bytes[at] : 0;
        }
    }
    ck_assert_uint_eq(limit_stream(limit), parity);
    for (int i = buffers->inputs; i < buffers->count; i++)
        ck_assert_uint_eq(strlen(buffers->tensors[i]), buffers->bytes[i]);
    timing_buffers_free(buffers);
}

START_TEST(every_style_reads_and_writes_each_byte)
{
    static const int bursts[] = {0, 1, 16};
    for (int threads = 1; threads <= 3; threads += 2)
        for (int burst = 0; burst < COUNT_OF(bursts); burst++)
            for (int bits = 0; bits < 8; bits++)
                check_limit(
                    &(struct limit){shapes[_i], {bursts[burst], bits & 1, bits & 2, bits & 4}, threads});
}
END_TEST

struct caller {
    char name;
    char *order; /* of the callers, without repeats */
};

static void note_turn(void *context)
{
    const struct caller *caller = context;
    size_t length = strlen(caller->order);
    if (!length || caller->order[length - 1] != caller->name)
        caller->order[length] = caller->name;
}

START_TEST(contenders_take_turns_in_both_directions)
{
    char order[32] = "";
    struct caller a = {'a', order}, b = {'b', order}, c = {'c', order};
    struct contender contenders[] = {{.run = note_turn, .context = &a},
                                     {.run = note_turn, .context = &b},
                                     {.run = note_turn, .context = &c}};
    time_contenders(contenders, 3, 0, 3);
    ck_assert_str_eq(order, "abcbabc");
    ck_assert_double_finite(contenders[1].seconds);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, every_style_reads_and_writes_each_byte, shapes);
    tcase_add_test(tests, contenders_take_turns_in_both_directions);
}
