/* The runtime's calls to the driver, with real cubins and the stand-in driver. */
#include "include/poolc.h"
#include "tests/cuda/stand_in/stand_in.h"
#include "tests/shell.h"

#include <dlfcn.h>
#include <stdlib.h>

#define KEY "max f32 nchw channels=64 size=112,112 kernel=2"
#define SMALL_KEY "max f32 nchw channels=4 size=112,112 kernel=2"
#define SPEC "{\"op\": \"max\", \"input\": [1, 64, 112, 112], \"kernel\": 2}"

enum { X_BYTES = 64 * 112 * 112 * 4, BLOCKS_PER_SAMPLE = 64 * 56 * 14 / 128 };

static struct stand_in *driver;
static struct poolc_runtime *runtime;
static struct poolc_error error;

/* Nothing runs, so any address will do. */
static char *const x = (char *)0x10000000000, *const y = (char *)0x20000000000;

/* Once a library is open, dlopen finds it by its soname. The program compiles, so this process needs no
 * NVRTC. */
static void start(void)
{
    unsetenv("LD_LIBRARY_PATH"); /* Meson points it at the stand-ins */
    write_text("spec.json", SPEC);
    shell("poolc cache warm spec.json --arch sm_90 --arch sm_75");
    driver = dlsym(dlopen(BUILD_DIR "/tests/cuda/stand_in/libcuda.so.1", RTLD_NOW), "stand_in");
    runtime = poolc_open(NULL, &error);
    ck_assert(driver && runtime);
}

static void finish(void)
{
    poolc_close(runtime);
    ck_assert_int_eq(driver->misuses, 0);
    ck_assert_int_eq(driver->modules, 0);
    ck_assert_int_eq(driver->references, 0);
    ck_assert_int_eq(driver->pushes, 0);
}

static const struct poolc_kernel *find(int device)
{
    const struct poolc_kernel *kernel = poolc_find_cuda_key(runtime, KEY, device, &error);
    ck_assert_msg(kernel, "%s", error.message);
    return kernel;
}

static enum poolc_status run(const struct poolc_kernel *kernel, int64_t batch, const void *input,
                             void *output, void *stream)
{
    struct poolc_run_options options = {.struct_size = sizeof options, .stream = stream};
    return poolc_run(kernel, batch, &input, &output, &options, &error);
}

static void assert_find_fails(int device, enum poolc_status status, const char *message)
{
    ck_assert_ptr_null(poolc_find_cuda_key(runtime, KEY, device, &error));
    assert_contains(error.message, message);
    ck_assert_int_eq(error.status, status);
}

START_TEST(a_warm_start_loads_neither_generator_nor_nvrtc)
{
    struct poolc_spec spec = {.struct_size = sizeof spec};
    poolc_parse_key(KEY, &spec, NULL);
    ck_assert_ptr_eq(find(0), poolc_find_cuda(runtime, &spec, POOLC_CURRENT_DEVICE, &error));
    ck_assert_int_eq(poolc_count(runtime, POOLC_CACHE_HITS), 1);
    ck_assert_int_eq(poolc_count(runtime, POOLC_COMPILES), 0);
    assert_prints("grep -c -e libcuda.so /proc/$PPID/maps | grep -vx 0 >/dev/null && "
                  "! grep -e nvrtc -e poolc_gen /proc/$PPID/maps",
                  "");
    finish();
}

START_TEST(a_run_only_launches_on_the_callers_stream)
{
    driver->create_context(0);
    const struct poolc_kernel *kernel = find(POOLC_CURRENT_DEVICE);
    int stream, calls = driver->calls;
    ck_assert_int_eq(run(kernel, 3, x, y, &stream), POOLC_OK);
    ck_assert_int_eq(driver->calls - calls, 2); /* which context is current, and the launch */
    ck_assert_int_eq(driver->references, 0);
    const struct noted_launch *launch = &driver->launches[0];
    ck_assert_str_eq(launch->kernel, "poolc_wide");
    ck_assert_ptr_eq(launch->stream, &stream);
    ck_assert_ptr_eq(launch->first_tensor, x);
    ck_assert_uint_eq(launch->blocks, 3 * BLOCKS_PER_SAMPLE);
    ck_assert_uint_eq(launch->threads, 128);

    ck_assert_int_eq(run(kernel, 0, x, y, NULL), POOLC_OK);
    ck_assert_int_eq(driver->launch_count, 1);
    finish();
}

START_TEST(a_small_call_gets_smaller_blocks)
{
    const struct poolc_kernel *kernel = poolc_find_cuda_key(runtime, SMALL_KEY, 0, &error);
    for (int i = 0; i < 3; i++) {
        ck_assert_int_eq(run(kernel, 4 << i, x, y, NULL), POOLC_OK);
        ck_assert_uint_eq(driver->launches[i].blocks, 392);
        ck_assert_uint_eq(driver->launches[i].threads, 32 << i);
    }
    finish();
}

START_TEST(a_misaligned_tensor_takes_the_narrow_variant)
{
    const struct poolc_kernel *kernel = find(0);
    ck_assert_int_eq(run(kernel, 1, x + 4, y, NULL), POOLC_OK);
    ck_assert_int_eq(run(kernel, 1, x, y + 8, NULL), POOLC_OK);
    ck_assert_int_eq(run(kernel, 1, x + 2, y, NULL), POOLC_BAD_ARGUMENT);
    ck_assert_int_eq(driver->launch_count, 2);
    ck_assert_str_eq(driver->launches[0].kernel, "poolc_narrow");
    ck_assert_str_eq(driver->launches[1].kernel, "poolc_narrow");
    finish();
}

START_TEST(a_batch_beyond_32_bit_indices_takes_several_launches)
{
    enum { BATCH = 3000, MOST = 1328 };
    ck_assert_int_eq(run(find(0), BATCH, x, y, NULL), POOLC_OK);
    ck_assert_int_eq(driver->launch_count, 3);
    for (int i = 0; i < 3; i++) {
        ck_assert_ptr_eq(driver->launches[i].first_tensor, x + (int64_t)i * MOST * X_BYTES);
        ck_assert_uint_eq(driver->launches[i].blocks, (i < 2 ? MOST : BATCH - 2 * MOST) * BLOCKS_PER_SAMPLE);
    }
    finish();
}

/* The two devices differ in architecture, and the driver refuses a cubin for the other. */
START_TEST(each_context_has_its_own_kernel_which_runs_there_from_any_other)
{
    const struct poolc_kernel *first = find(0), *second = find(1);
    driver->create_context(1);
    const struct poolc_kernel *own = find(POOLC_CURRENT_DEVICE);
    ck_assert(first != second && own != first && own != second);
    ck_assert_ptr_eq(find(1), own);
    ck_assert_ptr_eq(find(0), first);
    ck_assert_int_eq(driver->references, 2);

    const struct poolc_kernel *kernels[] = {first, second, own};
    for (int i = 0; i < 3; i++) {
        ck_assert_int_eq(run(kernels[i], 1, x, y, NULL), POOLC_OK);
        ck_assert_int_eq(driver->launches[i].device, i > 0);
    }
    finish();
}

START_TEST(after_a_reset_a_find_loads_again_and_the_lost_module_is_left_alone)
{
    const struct poolc_kernel *before = find(1);
    driver->reset(1);
    const struct poolc_kernel *after = find(_i ? 1 : POOLC_CURRENT_DEVICE);
    ck_assert_ptr_ne(after, before);
    ck_assert_int_eq(run(after, 1, x, y, NULL), POOLC_OK);
    ck_assert_int_eq(driver->launches[0].device, 1);
    ck_assert_int_eq(driver->modules, 1);
    finish();
}

START_TEST(a_reset_device_that_cannot_be_told_is_not_guessed)
{
    driver->reset(1);
    assert_find_fails(POOLC_CURRENT_DEVICE, POOLC_FAILED, "was reset or destroyed: give a device's number");
    ck_assert_int_eq(run(find(0), 1, x, y, NULL), POOLC_OK);
    finish();
}

START_TEST(a_runtime_closes_after_a_reset)
{
    find(0);
    driver->reset(0);
    finish();
}

START_TEST(a_cubin_serves_later_gpus_of_its_major_version_unless_they_are_tuned)
{
    setenv("STAND_IN_ARCHS", "86 89", 1);
    write_text("tuned", "{\"poolc_tuning\": 1, \"schedules\": {\"max f32 nchw channels=64 size=112,112 "
                        "kernel=2,2 stride=2,2\": {\"sm_89\": \"direct=32 across=0\"}}}");
    shell("poolc cache warm spec.json --arch sm_80 && poolc tune --import tuned");
    find(0);
    ck_assert_int_eq(poolc_count(runtime, POOLC_COMPILES), 0);
    ck_assert_int_eq(run(find(1), 1, x, y, NULL), POOLC_OK);
    ck_assert_uint_eq(driver->launches[0].threads, 32);
    finish();
}

/* No NVRTC knows either. The driver takes only a cubin of the same major version, or PTX. */
START_TEST(a_gpu_that_is_newer_than_nvrtc_runs_earlier_code)
{
    setenv("STAND_IN_ARCHS", "99 990", 1);
    ck_assert_int_eq(run(find(_i), 1, x, y, NULL), POOLC_OK);
    finish();
    runtime = poolc_open(NULL, &error);
    ck_assert_int_eq(run(find(_i), 1, x, y, NULL), POOLC_OK);
    ck_assert_int_eq(poolc_count(runtime, POOLC_COMPILES), 0);
    finish();
}

START_TEST(any_call_may_fail_and_the_next_try_works)
{
    int faults = 0;
    for (bool failed = true; failed; faults += failed) {
        driver->calls = 0;
        driver->failing_call = faults + 1;
        const struct poolc_kernel *kernel = poolc_find_cuda_key(runtime, KEY, 1, &error);
        failed = !kernel || run(kernel, 1, x, y, NULL) != POOLC_OK;
        ck_assert(failed == (driver->calls >= driver->failing_call));
        if (failed)
            assert_contains(error.message, "planted fault (CUDA error 999)");
        driver->failing_call = 0;
        ck_assert_int_eq(run(find(1), 1, x, y, NULL), POOLC_OK);
        finish();
        runtime = poolc_open(NULL, &error);
    }
    ck_assert_int_ge(faults, 15);
    finish();
}

START_TEST(each_missing_thing_has_its_own_error)
{
    setenv("STAND_IN_ARCHS", "", 1);
    assert_find_fails(0, POOLC_UNAVAILABLE, "there is no CUDA device");
    setenv("STAND_IN_ARCHS", "90 61 80", 1);
    assert_find_fails(3, POOLC_UNAVAILABLE, "there is no CUDA device 3; this machine has 3");
    assert_find_fails(-2, POOLC_UNAVAILABLE, "there is no CUDA device -2");
    assert_find_fails(1, POOLC_BAD_ARGUMENT, "unknown architecture \"sm_61\"");
    setenv("POOLC_NVRTC", "./absent.so", 1);
    assert_find_fails(2, POOLC_UNAVAILABLE, "cannot open NVRTC");
    ck_assert_ptr_null(poolc_find_cuda_key(NULL, KEY, 0, &error));
    ck_assert_ptr_null(poolc_find_cuda(runtime, NULL, 0, &error));
    finish();
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, start, NULL);
    tcase_add_test(tests, a_warm_start_loads_neither_generator_nor_nvrtc);
    tcase_add_test(tests, a_run_only_launches_on_the_callers_stream);
    tcase_add_test(tests, a_small_call_gets_smaller_blocks);
    tcase_add_test(tests, a_misaligned_tensor_takes_the_narrow_variant);
    tcase_add_test(tests, a_batch_beyond_32_bit_indices_takes_several_launches);
    tcase_add_test(tests, each_context_has_its_own_kernel_which_runs_there_from_any_other);
    tcase_add_loop_test(tests, after_a_reset_a_find_loads_again_and_the_lost_module_is_left_alone, 0, 2);
    tcase_add_test(tests, a_reset_device_that_cannot_be_told_is_not_guessed);
    tcase_add_test(tests, a_runtime_closes_after_a_reset);
    tcase_add_test(tests, a_cubin_serves_later_gpus_of_its_major_version_unless_they_are_tuned);
    tcase_add_loop_test(tests, a_gpu_that_is_newer_than_nvrtc_runs_earlier_code, 0, 2);
    tcase_add_test(tests, any_call_may_fail_and_the_next_try_works);
    tcase_add_test(tests, each_missing_thing_has_its_own_error);
}
