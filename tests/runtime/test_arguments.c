/* The public functions given null pointers, numbers out of range, and structs of other releases. */
#include <stdlib.h>

#include "tests/runtime/support.h"

static struct poolc_error error;

static void assert_bad_argument(bool failed, const char *culprit)
{
    ck_assert(failed);
    ck_assert_int_eq(error.status, POOLC_BAD_ARGUMENT);
    assert_contains(error.message, culprit);
    error = (struct poolc_error){0};
}

START_TEST(null_pointers_are_named)
{
    struct poolc_runtime *runtime = must_open(NULL);
    struct poolc_spec spec = copy_spec(5);
    char key[POOLC_KEY_SIZE];
    assert_bad_argument(poolc_format_key(NULL, key, &error), "poolc_spec");
    assert_bad_argument(poolc_format_key(&spec, NULL, &error), "key");
    assert_bad_argument(poolc_parse_key(NULL, &spec, &error), "key");
    assert_bad_argument(poolc_parse_key(copy_key(5), NULL, &error), "poolc_spec");
    assert_bad_argument(poolc_register(NULL, NULL, &error), "runtime");
    assert_bad_argument(poolc_register(runtime, NULL, &error), "table");
    assert_bad_argument(!poolc_find(NULL, &spec, &error), "runtime");
    assert_bad_argument(!poolc_find(runtime, NULL, &error), "poolc_spec");
    assert_bad_argument(!poolc_find_key(NULL, copy_key(5), &error), "runtime");
    assert_bad_argument(!poolc_find_key(runtime, NULL, &error), "key");
    assert_bad_argument(poolc_run(NULL, 1, NULL, NULL, NULL, &error), "kernel");
    ck_assert_ptr_null(poolc_find(runtime, NULL, NULL));
    poolc_close(runtime);
    poolc_close(NULL);
}

START_TEST(a_run_checks_its_arguments_first)
{
    struct poolc_runtime *runtime = must_open(NULL);
    const struct poolc_kernel *kernel = must_copy(runtime, 4);
    float x[5] = {1}, y[4] = {0};
    const void *inputs[] = {x};
    void *outputs[] = {y};
    assert_bad_argument(poolc_run(kernel, 1, NULL, outputs, NULL, &error), "inputs");
    assert_bad_argument(poolc_run(kernel, 1, inputs, NULL, NULL, &error), "outputs");
    assert_bad_argument(poolc_run(kernel, 1, inputs, (void *[]){NULL}, NULL, &error), "to y");
    assert_bad_argument(poolc_run(kernel, 1, (const void *[]){(char *)x + 2}, outputs, NULL, &error),
                        "aligned");
    assert_bad_argument(poolc_run(kernel, -1, inputs, outputs, NULL, &error), "batch");
    assert_bad_argument(poolc_run(kernel, MAX_ELEMENTS / 4 + 1, inputs, outputs, NULL, &error),
                        "274877906944");
    assert_bad_argument(poolc_run(kernel, 1, inputs, outputs, RUN_OPTIONS(.threads = -1), &error), "threads");
    assert_bad_argument(poolc_run(kernel, 1, inputs, outputs, &(struct poolc_run_options){0}, &error),
                        "struct_size");
    ck_assert_int_eq(poolc_run(kernel, 0, NULL, NULL, NULL, NULL), POOLC_OK);
    ck_assert_float_eq(y[0], 0);
    poolc_close(runtime);
}

START_TEST(queries_describe_the_tensors_or_say_no)
{
    struct poolc_runtime *runtime = must_open(NULL);
    const struct poolc_kernel *kernel =
        poolc_find_key(runtime, "max nhwc channels=3 size=8,6 kernel=2 indices=i32", NULL);
    int64_t shape[POOLC_MAX_RANK + 2];
    ck_assert(poolc_input_count(kernel) == 1 && poolc_output_count(kernel) == 2);
    ck_assert_str_eq(poolc_tensor_name(kernel, 2), "indices");
    ck_assert_int_eq(poolc_tensor_dtype(kernel, 2), POOLC_I32);
    ck_assert_int_eq(poolc_tensor_shape(kernel, 2, 7, shape), 4);
    ck_assert(shape[0] == 7 && shape[1] == 4 && shape[2] == 3 && shape[3] == 3);
    ck_assert_int_eq(poolc_tensor_bytes(kernel, 0, 7), 4032);
    ck_assert_int_eq(poolc_tensor_bytes(kernel, 0, 0), 0);

    ck_assert(!poolc_kernel_key(NULL) && !poolc_tensor_name(NULL, 0) && !poolc_tensor_name(kernel, 3));
    const int64_t refusals[] = {
        poolc_input_count(NULL),           poolc_output_count(NULL),
        poolc_tensor_dtype(kernel, -1),    poolc_tensor_shape(kernel, 0, 1, NULL),
        poolc_tensor_bytes(kernel, 0, -1), poolc_tensor_bytes(kernel, 0, INT64_MAX),
        poolc_count(NULL, POOLC_KERNELS),  poolc_count(runtime, COUNTER_COUNT + 1),
    };
    for (int i = 0; i < COUNT_OF(refusals); i++)
        ck_assert_int_eq(refusals[i], -1);
    poolc_close(runtime);
}

/* On the heap and no longer than it says, so that a sanitizer sees a read or write past its end. */
static void *resized(const void *own, uint32_t size)
{
    uint32_t own_size = *(const uint32_t *)own;
    uint32_t *copy = calloc(1, size);
    memcpy(copy, own, size < own_size ? size : own_size);
    *copy = size;
    return copy;
}

START_TEST(an_older_struct_gets_the_defaults)
{
    struct poolc_spec spec = copy_spec(5);
    struct poolc_spec *old_spec = resized(&spec, offsetof(struct poolc_spec, divisor));
    struct poolc_options *old_options = resized(OPTIONS(.cache_mode = POOLC_CACHE_OFF), 8);
    struct poolc_run_options *old_run_options = resized(RUN_OPTIONS(.threads = 1), 8);
    struct poolc_runtime *runtime = must_open(old_options);
    const struct poolc_kernel *kernel = must_copy(runtime, 5);
    ck_assert_int_eq(count_files("cache"), 0);
    ck_assert_ptr_eq(poolc_find(runtime, old_spec, NULL), kernel);
    float x[5] = {7}, y[5] = {0};
    ck_assert_int_eq(poolc_run(kernel, 1, (const void *[]){x}, (void *[]){y}, old_run_options, NULL),
                     POOLC_OK);
    ck_assert_float_eq(y[0], 7);

    ck_assert_int_eq(poolc_parse_key("avg channels=2 size=4 kernel=2", old_spec, NULL), POOLC_OK);
    assert_bad_argument(poolc_parse_key("avg channels=3 size=4 kernel=2 divisor=2", old_spec, &error),
                        "too old");
    ck_assert_int_eq(((int32_t *)old_spec)[offsetof(struct poolc_spec, channels) / sizeof(int32_t)], 2);
    free(old_spec);
    free(old_options);
    free(old_run_options);
    poolc_close(runtime);
}

START_TEST(a_newer_struct_works_while_its_new_members_are_zero)
{
    struct poolc_spec spec = copy_spec(5);
    char *new_spec = resized(&spec, sizeof spec + 8);
    char *new_options = resized(OPTIONS(.cpu = NULL), sizeof(struct poolc_options) + 8);
    struct poolc_runtime *runtime = must_open((void *)new_options);
    ck_assert_ptr_eq(poolc_find(runtime, (void *)new_spec, NULL), must_copy(runtime, 5));

    new_spec[sizeof spec + 7] = new_options[sizeof(struct poolc_options)] = 1;
    assert_bad_argument(!poolc_find(runtime, (void *)new_spec, &error), "newer");
    assert_bad_argument(!poolc_open((void *)new_options, &error), "newer");
    ck_assert_int_eq(poolc_parse_key(copy_key(5), (void *)new_spec, NULL), POOLC_OK);
    ck_assert_int_eq(new_spec[sizeof spec + 7], 0);
    free(new_spec);
    free(new_options);
    poolc_close(runtime);
}

static const uint32_t impossible_sizes[] = {0, 3, 1 << 20, UINT32_MAX};

START_TEST(an_impossible_struct_size_is_refused)
{
    struct poolc_runtime *runtime = must_open(NULL);
    struct poolc_spec spec = copy_spec(5);
    must_copy(runtime, 5);
    spec.struct_size = impossible_sizes[_i];
    assert_bad_argument(!poolc_find(runtime, &spec, &error), "struct_size");
    assert_bad_argument(!poolc_open(&(struct poolc_options){.struct_size = spec.struct_size}, &error),
                        "struct_size");
    poolc_close(runtime);
}

START_TEST(options_out_of_range_are_named)
{
    assert_bad_argument(!poolc_open(OPTIONS(.cache_mode = 4), &error), "cache_mode");
    assert_bad_argument(!poolc_open(OPTIONS(.cache_limit = -1), &error), "cache_limit");
}

void add_tests(TCase *tests)
{
    use_stand_in(tests);
    tcase_add_test(tests, null_pointers_are_named);
    tcase_add_test(tests, a_run_checks_its_arguments_first);
    tcase_add_test(tests, queries_describe_the_tensors_or_say_no);
    tcase_add_test(tests, an_older_struct_gets_the_defaults);
    tcase_add_test(tests, a_newer_struct_works_while_its_new_members_are_zero);
    add_table_test(tests, an_impossible_struct_size_is_refused, impossible_sizes);
    tcase_add_test(tests, options_out_of_range_are_named);
}
