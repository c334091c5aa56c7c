/* Tensors of more than 2^31 elements are right at their far end. Inputs are untouched zero pages elsewhere.
 */
#include "problem/operands.h"
#include "runtime/kernel.h"
#include "tests/property/open_twin.h"
#include "verify/random.h"
#include "verify/window.h"

#include <stdlib.h>
#include <sys/mman.h>

enum { CHECKED_WINDOWS = 2000 };

/* Windows do not overlap, so each can be set up on its own. */
static const struct {
    const char *key;
    bool open;
} cases[] = {
    {"max u8 nchw channels=33 size=8192,8192 kernel=4", false},
    {"max u8 nhwc channels=33 size=8192,8192 kernel=4", false},
    {"max u8 nchw channels=1 size=46400,46400 kernel=8 indices=i64", false},
    {"max unpool u8 nchw channels=33 size=8192,8192 kernel=4 indices=tap", false},
    {"max unpool u8 nhwc channels=64 size=5800,5800 kernel=4 indices=tap", false},
    {"max u8 nchw channels=33 size=8192,8192 kernel=4", true},
    /* Its ids are beyond the usual ones. */
    {"max u8 nchw channels=1 size=46400,46400 kernel=8 indices=i64", true},
};

static struct operands map_operands(const struct poolc_kernel *kernel)
{
    struct signature signature = kernel->signature;
    struct operands operands = {&kernel->problem, 1, signature, signature.inputs + signature.outputs, {{0}}};
    for (int i = 0; i < operands.count; i++) {
        struct array *array = &operands.arrays[i];
        *array = (struct array){signature.tensors[i].dtype,
                                tensor_elements(&kernel->problem, &signature.tensors[i], 1), NULL};
        array->data = mmap(NULL, array_bytes(array), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        ck_assert(array->data != MAP_FAILED);
        madvise(array->data, array_bytes(array), MADV_HUGEPAGE);
    }
    return operands;
}

/* Puts the value in the last plane of an input, or else compares it with that of an output. */
static void give_or_check(const struct operands *operands, bool giving, int tensor, int64_t offset,
                          int64_t value)
{
    int64_t place = operands_place(operands, tensor, operands->problem->channels - 1, offset);
    bool input = tensor < operands->signature.inputs;
    if (giving && input)
        array_set_integer(&operands->arrays[tensor], place, value);
    else if (!giving && !input)
        ck_assert_int_eq(array_get_integer(&operands->arrays[tensor], place), value);
}

/* Each of the last windows holds one value that is not zero, at a random tap. */
static void visit_far_end(const struct operands *operands, bool giving)
{
    const struct problem *problem = operands->problem;
    bool forward = problem->pass == POOLC_FORWARD;
    struct window window = window_create(problem);
    struct random random = {0};
    int64_t outputs = problem_plane(problem, true);
    for (int64_t output = outputs - CHECKED_WINDOWS; output < outputs; output++) {
        window_find(problem, output, &window);
        int64_t value = random_between(&random, 1, 255),
                winner = random_between(&random, 0, window.count - 1);
        ck_assert_int_gt(
            operands_place(operands, forward ? 0 : 2, problem->channels - 1, window.taps[0].offset),
            INT32_MAX);
        for (int64_t tap = 0; tap < window.count; tap++)
            give_or_check(operands, giving, forward ? 0 : 2, window.taps[tap].offset,
                          tap == winner ? value : 0);
        give_or_check(operands, giving, forward ? 1 : 0, output, value);
        if (problem->indices)
            give_or_check(operands, giving, forward ? 2 : 1, output,
                          forward ? window.taps[winner].offset : winner);
    }
    free(window.taps);
}

START_TEST(the_far_end_is_right)
{
    struct poolc_error error;
    struct poolc_runtime *runtime = poolc_open(NULL, NULL);
    const struct poolc_kernel *kernel = poolc_find_key(runtime, cases[_i].key, &error);
    ck_assert_msg(kernel, "%s", error.message);
    struct operands operands = map_operands(kernel);
    visit_far_end(&operands, true);
    run_spec_or_open_twin(runtime, &operands, cases[_i].open);
    visit_far_end(&operands, false);
    poolc_close(runtime);
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, the_far_end_is_right, cases);
}
