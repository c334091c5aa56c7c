/* Guarded buffers catch each fault planted in a small kernel. */
#include "tests/verify/support.h"
#include "verify/guard.h"

#include <signal.h>

/* Both slices have two runs of two bytes, three bytes apart. */
static const char copy_key[] = "max u8 nwc channels=2 size=2 kernel=1 x_channels=3 y_channels=3";

enum fault {
    NONE,
    WRITES_BEFORE,
    WRITES_GAP,
    WRITES_AFTER,
    SKIPS_ONE,
    READS_GAP,
    READS_BEFORE,
    READS_AFTER,
    WRITES_INPUT
};

static enum poolc_status copy(void *context, void *const *tensors, int round, struct poolc_error *error)
{
    (void)error;
    enum fault fault = *(enum fault *)context;
    volatile unsigned char *x = tensors[0], *y = tensors[1];
    y[0] = x[0];
    y[1] = x[fault == READS_GAP ? 2 : 1] / (fault == READS_GAP ? 2 : 1);
    y[3] = x[3];
    if (fault != SKIPS_ONE)
        y[4] = x[4];
    if (fault == WRITES_GAP || (round == 2 && (fault == WRITES_BEFORE || fault == WRITES_AFTER)))
        y[fault == WRITES_GAP ? 2 : fault == WRITES_BEFORE ? -1 : 5] = 0;
    if (fault == READS_BEFORE || fault == READS_AFTER)
        (void)x[fault == READS_BEFORE ? -1 : 5];
    if (fault == WRITES_INPUT)
        x[0] = y[0];
    return POOLC_OK;
}

static const char *outcome_of(enum fault fault)
{
    static struct poolc_error error;
    struct operands operands = operands_for(copy_key);
    set_values(&operands, 0, (double[MOST_VALUES]){1, 2, 3, 4});
    enum poolc_status status = guarded_run(&operands, copy, &fault, &error);
    bool copied = memcmp(operands.arrays[0].data, operands.arrays[1].data, 4) == 0;
    operands_free(&operands);
    return status != POOLC_OK ? error.message : copied ? "copied" : "not copied";
}

START_TEST(quiet_faults_are_named)
{
    ck_assert_str_eq(outcome_of(NONE), "copied");
    ck_assert_str_eq(outcome_of(WRITES_BEFORE), "wrote before y, -1 bytes from its start");
    ck_assert_str_eq(outcome_of(WRITES_GAP), "wrote in a gap of y, 2 bytes from its start");
    ck_assert_str_eq(outcome_of(WRITES_AFTER), "wrote past the end of y, 5 bytes from its start");
    assert_contains(outcome_of(SKIPS_ONE), "y[0, 1, 1]: is never written");
    assert_contains(outcome_of(READS_GAP), "y[0, 0, 1]: got 63 in run 1, but other bits (127) in run 2");
}
END_TEST

START_TEST(stray_accesses_hit_a_guard)
{
    signal(SIGSEGV, SIG_DFL); /* a sanitizer's handler would turn it into an exit */
    outcome_of(_i);
}
END_TEST

static enum poolc_status note_alignment(void *context, void *const *tensors, int round,
                                        struct poolc_error *error)
{
    (void)round, (void)error;
    *(uintptr_t *)context |= (uintptr_t)tensors[0] & (uintptr_t)tensors[1];
    memset(tensors[1], 0, 64);
    return POOLC_OK;
}

START_TEST(some_round_is_aligned_only_as_an_element)
{
    struct operands operands = operands_for("max f32 ncw channels=1 size=16 kernel=1");
    uintptr_t bits = 0;
    ck_assert_int_eq(guarded_run(&operands, note_alignment, &bits, NULL), POOLC_OK);
    ck_assert_uint_eq(bits % 8, 4);
    operands_free(&operands);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, quiet_faults_are_named);
    tcase_add_loop_test_raise_signal(tests, stray_accesses_hit_a_guard, SIGSEGV, READS_BEFORE,
                                     WRITES_INPUT + 1);
    tcase_add_test(tests, some_round_is_aligned_only_as_an_element);
}
