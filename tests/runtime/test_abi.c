/* What compiled programs rely on. A release may add to these lists, and never changes what stands in them. */
#include <stdlib.h>

#include "problem/table.h"
#include "tests/shell.h"

static const char symbols[] =
    "poolc_close poolc_count poolc_find poolc_find_cuda poolc_find_cuda_key poolc_find_key "
    "poolc_format_key poolc_input_count "
    "poolc_kernel_key poolc_open poolc_output_count poolc_parse_key poolc_register poolc_run "
    "poolc_run_sized poolc_sized_shape poolc_tensor_bytes poolc_tensor_dtype poolc_tensor_name "
    "poolc_tensor_shape poolc_version ";

#define NAMES_ONLY " | awk 'NF == 3 && $3 !~ /^_/ { print $3 }' | LC_ALL=C sort | tr '\\n' ' '"
#define DYNAMIC_SECTION "objdump -p '" SHARED_RUNTIME "'"
#define CHECK_HEADER " -pedantic -Wall -Wextra -Werror -fsyntax-only \"$SOURCE/include/poolc.h\""

START_TEST(both_libraries_export_exactly_the_public_functions)
{
    assert_prints("nm -D --defined-only '" SHARED_RUNTIME "'" NAMES_ONLY, symbols);
    assert_prints("nm -g --defined-only '" STATIC_RUNTIME "'" NAMES_ONLY, symbols);
    assert_prints(DYNAMIC_SECTION " | awk '/SONAME/ { print $2 }'", "libpoolc.so.0\n");
}

START_TEST(the_runtime_is_small_and_needs_only_libc_and_openmp)
{
    assert_prints(DYNAMIC_SECTION " | awk '/NEEDED/ && !/libg?omp|ld-linux/ { print $2 }'", "libc.so.6\n");
    long bytes = strtol(shell("strip -o stripped '" SHARED_RUNTIME "' && wc -c < stripped"), NULL, 10);
    ck_assert_int_gt(bytes, 0);
    ck_assert_int_le(bytes, 64 * 1024);
}

START_TEST(the_header_stands_alone_in_c99_and_cpp)
{
    assert_prints("cc -x c -std=c99" CHECK_HEADER, "");
    assert_prints("c++ -x c++ -std=c++11" CHECK_HEADER, "");
}

struct fact {
    const char *what;
    size_t actual, released;
};

#define IS(expression, released) {#expression, expression, released}
#define MEMBER(type, member, offset, size)                                                                   \
    IS(offsetof(struct type, member), offset), IS(sizeof((struct type *)0)->member, size)

/* clang-format off */
static const struct fact layouts[] = {
    IS(sizeof(struct poolc_error), 1024),
    MEMBER(poolc_error, status, 0, 4), MEMBER(poolc_error, key, 4, 28), MEMBER(poolc_error, message, 32, 992),

    IS(sizeof(struct poolc_spec), 216),
    MEMBER(poolc_spec, struct_size, 0, 4), MEMBER(poolc_spec, op, 4, 4), MEMBER(poolc_spec, pass, 8, 4),
    MEMBER(poolc_spec, dtype, 12, 4), MEMBER(poolc_spec, layout, 16, 4), MEMBER(poolc_spec, rank, 20, 4),
    MEMBER(poolc_spec, pad_mode, 24, 4), MEMBER(poolc_spec, indices, 28, 4), MEMBER(poolc_spec, channels, 32, 4),
    MEMBER(poolc_spec, size, 36, 12), MEMBER(poolc_spec, kernel, 48, 12), MEMBER(poolc_spec, stride, 60, 12),
    MEMBER(poolc_spec, dilation, 72, 12), MEMBER(poolc_spec, pad_before, 84, 12),
    MEMBER(poolc_spec, pad_after, 96, 12), MEMBER(poolc_spec, adaptive, 108, 12),
    MEMBER(poolc_spec, divisor, 120, 4), MEMBER(poolc_spec, x_channels, 124, 4),
    MEMBER(poolc_spec, y_channels, 128, 4), MEMBER(poolc_spec, x_zero, 132, 4), MEMBER(poolc_spec, y_zero, 136, 4),
    MEMBER(poolc_spec, rounding, 140, 4), MEMBER(poolc_spec, global, 144, 1), MEMBER(poolc_spec, ceil_mode, 145, 1),
    MEMBER(poolc_spec, exclude_pad, 146, 1), MEMBER(poolc_spec, nan_unspecified, 147, 1),
    MEMBER(poolc_spec, has_clamp_low, 148, 1), MEMBER(poolc_spec, has_clamp_high, 149, 1),
    MEMBER(poolc_spec, clamp_low, 152, 8), MEMBER(poolc_spec, clamp_high, 160, 8), MEMBER(poolc_spec, p, 168, 8),
    MEMBER(poolc_spec, x_scale, 176, 8), MEMBER(poolc_spec, y_scale, 184, 8),
    MEMBER(poolc_spec, clamp_low_i64, 192, 8), MEMBER(poolc_spec, clamp_high_i64, 200, 8),
    MEMBER(poolc_spec, border, 208, 4), MEMBER(poolc_spec, nan_skip, 212, 1), MEMBER(poolc_spec, mean, 213, 1),

    IS(sizeof(struct poolc_options), 48),
    MEMBER(poolc_options, struct_size, 0, 4), MEMBER(poolc_options, cache_mode, 4, 4),
    MEMBER(poolc_options, cache_dir, 8, 8), MEMBER(poolc_options, cpu, 16, 8),
    MEMBER(poolc_options, generator, 24, 8), MEMBER(poolc_options, spec_log, 32, 8),
    MEMBER(poolc_options, cache_limit, 40, 8),

    IS(sizeof(struct poolc_run_options), 32),
    MEMBER(poolc_run_options, struct_size, 0, 4), MEMBER(poolc_run_options, threads, 4, 4),
    MEMBER(poolc_run_options, parallel_for, 8, 8), MEMBER(poolc_run_options, parallel_context, 16, 8),
    MEMBER(poolc_run_options, stream, 24, 8), IS(POOLC_CURRENT_DEVICE, -1),

    IS(TABLE_VERSION, 1), IS(sizeof(struct poolc_table), 16), IS(sizeof(struct table_row), 32),
    MEMBER(poolc_table, version, 0, 4), MEMBER(poolc_table, count, 4, 4), MEMBER(poolc_table, rows, 8, 8),
    MEMBER(table_row, units_per_sample, 0, 8), MEMBER(table_row, key, 8, 8), MEMBER(table_row, cpu, 16, 8),
    MEMBER(table_row, function, 24, 8),

    IS(POOLC_MAX_RANK, 3), IS(POOLC_MAX_TENSORS, 3), IS(POOLC_KEY_SIZE, 512),
    IS(POOLC_OK, 0), IS(POOLC_REFUSED, 1), IS(POOLC_BAD_ARGUMENT, 2), IS(POOLC_NO_MEMORY, 3),
    IS(POOLC_UNAVAILABLE, 4), IS(POOLC_FAILED, 5),
    IS(POOLC_MAX, 0), IS(POOLC_AVG, 1), IS(POOLC_LP, 2), IS(POOLC_MIN, 3),
    IS(POOLC_FORWARD, 0), IS(POOLC_BACKWARD, 1), IS(POOLC_UNPOOL, 2),
    IS(POOLC_F32, 0), IS(POOLC_F64, 1), IS(POOLC_F16, 2), IS(POOLC_BF16, 3), IS(POOLC_I8, 4), IS(POOLC_U8, 5),
    IS(POOLC_I32, 6), IS(POOLC_I64, 7), IS(POOLC_I16, 8), IS(POOLC_U16, 9),
    IS(POOLC_CHANNELS_FIRST, 0), IS(POOLC_CHANNELS_LAST, 1),
    IS(POOLC_PAD_EXPLICIT, 0), IS(POOLC_PAD_SAME_UPPER, 1), IS(POOLC_PAD_SAME_LOWER, 2), IS(POOLC_PAD_VALID, 3),
    IS(POOLC_NO_INDICES, 0), IS(POOLC_INDICES_I64, 1), IS(POOLC_INDICES_I32, 2), IS(POOLC_INDICES_TAP, 3),
    IS(POOLC_ROUND_EVEN, 0), IS(POOLC_ROUND_TFLITE, 1),
    IS(POOLC_BORDER_NONE, 0), IS(POOLC_BORDER_EDGE, 1), IS(POOLC_BORDER_REFLECT, 2), IS(POOLC_BORDER_SYMMETRIC, 3),
    IS(POOLC_BORDER_WRAP, 4),
    IS(POOLC_CACHE_DEFAULT, 0), IS(POOLC_CACHE_READ_ONLY, 1), IS(POOLC_CACHE_OFF, 2), IS(POOLC_CACHE_READ_WRITE, 3),
    IS(POOLC_KERNELS, 0), IS(POOLC_TABLE_HITS, 1), IS(POOLC_CACHE_HITS, 2), IS(POOLC_CACHE_MISSES, 3),
    IS(POOLC_COMPILES, 4), IS(POOLC_CACHE_WRITE_FAULTS, 5),
};
/* clang-format on */

START_TEST(structs_and_enums_are_as_released_for_64_bits)
{
    for (const struct fact *fact = layouts; fact < layouts + COUNT_OF(layouts); fact++)
        ck_assert_msg(fact->actual == fact->released, "%s is %zu, and was released as %zu", fact->what,
                      fact->actual, fact->released);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, both_libraries_export_exactly_the_public_functions);
    if (OPTIMIZED && !SANITIZED)
        tcase_add_test(tests, the_runtime_is_small_and_needs_only_libc_and_openmp);
    else
        skip_tests(1, "the runtime's size needs an optimised build without sanitizers");
    tcase_add_test(tests, the_header_stands_alone_in_c99_and_cpp);
    tcase_add_test(tests, structs_and_enums_are_as_released_for_64_bits);
}
