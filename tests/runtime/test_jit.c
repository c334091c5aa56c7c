/* The runtime with the real generator, which it finds in the build tree by itself. */
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/runtime/support.h"

static bool llvm_is_loaded(void)
{
    static char maps[1 << 18];
    load_file("/proc/self/maps", maps, sizeof maps);
    return strstr(maps, "libLLVM") != NULL;
}

START_TEST(a_warm_start_does_not_load_llvm)
{
    pid_t child = fork();
    if (child == 0)
        _exit(!try_copy(poolc_open(NULL, NULL), 100, NULL));
    ck_assert_int_eq(wait_for(child), 0);
    ck_assert_int_eq(count_after_copy(NULL, 100, POOLC_CACHE_HITS), 1);
    ck_assert(!llvm_is_loaded());
    ck_assert_int_eq(count_after_copy(NULL, 101, POOLC_COMPILES), 1);
    ck_assert(llvm_is_loaded());
}

enum { THREADS = 16, SHAPES = 24, FORKS = 4 };

static struct poolc_runtime *runtime;
static _Atomic int next_size;

static void *copy_shapes(void *unused)
{
    (void)unused;
    for (int i = 0; i < SHAPES; i++)
        if (!try_copy(runtime, 1 + next_size++ / 4 % SHAPES, NULL))
            return NULL;
    return runtime;
}

START_TEST(threads_compile_while_children_are_forked_that_compile_too)
{
    runtime = must_open(NULL);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, copy_shapes, NULL), 0);
    for (int i = 0; i < (SANITIZED ? 0 : FORKS);
         i++) { /* a sanitizer's allocator may be forked while locked */
        pid_t child = fork();
        if (child == 0)
            _exit(!try_copy(runtime, SHAPES, NULL) || !try_copy(runtime, 100 + i, NULL));
        ck_assert_int_eq(wait_for(child), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(threads[i], &result);
        ck_assert_ptr_nonnull(result);
    }
    ck_assert_int_eq(poolc_count(runtime, POOLC_KERNELS), SHAPES);
    poolc_close(runtime);
}

START_TEST(the_planner_takes_over_from_a_schedule_that_the_generator_refuses)
{
    runtime = must_open(NULL);
    ck_assert_int_eq(tuning_put(runtime, copy_key(100), runtime->cpu, "algorithm=forgotten", NULL), POOLC_OK);
    must_copy(runtime, 100);
    poolc_close(runtime);
    ck_assert_int_eq(count_after_copy(NULL, 100, POOLC_CACHE_HITS), 1);
}

/* On x86 a max borrows the flag for invalid operations. The caller may have that down, up, or set to trap. */
START_TEST(a_max_leaves_the_callers_float_status_alone)
{
    enum { CHANNELS = 64, DOWN = 0, UP = 1 };
    static float x[2][CHANNELS], y[CHANNELS];
    struct poolc_spec spec = copy_spec(2);
    spec.op = POOLC_MAX;
    spec.layout = POOLC_CHANNELS_LAST;
    spec.channels = CHANNELS;
    spec.kernel[0] = 2;
    runtime = must_open(NULL);
    const struct poolc_kernel *kernel = poolc_find(runtime, &spec, NULL);
    ck_assert_ptr_nonnull(kernel);
    x[0][5] = x[1][40] = NAN;
    x[1][6] = 1;

    feclearexcept(FE_ALL_EXCEPT);
    if (_i == UP)
        feraiseexcept(FE_INVALID);
    else if (_i != DOWN)
        feenableexcept(FE_INVALID);
    int traps = fegetexcept();
    poolc_run(kernel, 1, (const void *[]){x}, (void *[]){y}, NULL, NULL);
    ck_assert_int_eq(fetestexcept(FE_INVALID), _i == UP ? FE_INVALID : 0);
    ck_assert_int_eq(fedisableexcept(FE_INVALID), traps);
    ck_assert(isnan(y[5]) && isnan(y[40]) && y[6] == 1 && y[7] == 0);
    poolc_close(runtime);
}

START_TEST(the_example_in_the_manual_runs)
{
    shell("awk '/^```$/ { exit } code; /^```c$/ { code = 1 }' \"$SOURCE/docs/c-api.md\" > example.c");
    shell("cc -Wall -Wextra -Werror example.c -I \"$SOURCE/include\" -L \"$BUILD/runtime\" -lpoolc");
    assert_prints("LD_LIBRARY_PATH=\"$BUILD/runtime\" ./a.out", "6 8 14 16\n");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_warm_start_does_not_load_llvm);
    tcase_add_test(tests, threads_compile_while_children_are_forked_that_compile_too);
    tcase_add_test(tests, the_planner_takes_over_from_a_schedule_that_the_generator_refuses);
    tcase_add_loop_test(tests, a_max_leaves_the_callers_float_status_alone, 0, 3);
    if (!SANITIZED)
        tcase_add_test(tests, the_example_in_the_manual_runs);
    else
        skip_tests(1, "the manual's example cannot link a sanitised runtime");
}
