/* Many threads on one runtime, one run on many threads, and fork. CI also runs this under ThreadSanitizer. */
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "problem/table.h"
#include "tests/runtime/support.h"

enum { THREADS = 16, SHAPES = 200, SLOW_SIZE = 1000 };

static struct poolc_runtime *runtime;
static _Atomic int compiles[SHAPES + 1];
static sem_t compile_began, compile_may_end, thread_may_end;

static enum poolc_status count_compile(const struct generator_request *request)
{
    compiles[request->problem->axes[AXIS_W].size]++;
    usleep(200); /* long enough for other threads to want the same */
    return POOLC_OK;
}

struct worker {
    pthread_t thread;
    int number;
    const struct poolc_kernel *kernels[SHAPES + 1];
};

static void *find_and_run(void *data)
{
    struct worker *worker = data;
    static const struct table_row rows[] = {{1, "avg channels=1 size=1 kernel=1", "", NULL}};
    static const struct poolc_table table = {TABLE_VERSION, 1, rows};
    for (int step = 0; step < 2 * SHAPES; step++) {
        int size = 1 + (step + worker->number / 4 * 50) % SHAPES;
        worker->kernels[size] =
            step % 3 ? try_copy(runtime, size, NULL) : poolc_find_key(runtime, copy_key(size), NULL);
        if (!worker->kernels[size] ||
            (step == worker->number && poolc_register(runtime, &table, NULL) != POOLC_OK))
            return NULL;
    }
    return worker;
}

START_TEST(sixteen_threads_compile_each_key_once)
{
    static struct worker workers[THREADS];
    runtime = must_open(OPTIONS(.cache_limit = 20000, .spec_log = "log.json"));
    set_compile_hook(count_compile);
    for (int i = 0; i < THREADS; i++) {
        workers[i].number = i;
        ck_assert_int_eq(pthread_create(&workers[i].thread, NULL, find_and_run, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        void *result;
        pthread_join(workers[i].thread, &result);
        ck_assert_ptr_nonnull(result);
        ck_assert_mem_eq(workers[i].kernels, workers[0].kernels, sizeof workers[0].kernels);
    }
    for (int size = 1; size <= SHAPES; size++)
        ck_assert_int_eq(compiles[size], 1);
    poolc_close(runtime);
}

static enum poolc_status stall_slow_size(const struct generator_request *request)
{
    if (request->problem->axes[AXIS_W].size == SLOW_SIZE) {
        sem_post(&compile_began);
        sem_wait(&compile_may_end);
        usleep(50000); /* long enough for a fork to begin */
    }
    return POOLC_OK;
}

static void *find_slow_size(void *unused)
{
    try_copy(runtime, SLOW_SIZE, NULL);
    sem_wait(&thread_may_end);
    return unused;
}

static pthread_t start_slow_compile(void)
{
    pthread_t thread;
    sem_init(&compile_began, 0, 0);
    sem_init(&compile_may_end, 0, 0);
    sem_init(&thread_may_end, 0, 0);
    set_compile_hook(stall_slow_size);
    ck_assert_int_eq(pthread_create(&thread, NULL, find_slow_size, NULL), 0);
    sem_wait(&compile_began);
    return thread;
}

START_TEST(no_find_waits_for_another_keys_compile)
{
    count_after_copy(NULL, 1, POOLC_COMPILES);
    runtime = must_open(NULL);
    must_copy(runtime, 2);
    pthread_t slow = start_slow_compile();
    for (int size = 1; size <= 3; size++) /* from the cache, from memory, and compiled */
        must_copy(runtime, size);
    ck_assert_int_eq(poolc_count(runtime, POOLC_KERNELS), 3);
    sem_post(&compile_may_end);
    sem_post(&thread_may_end);
    pthread_join(slow, NULL);
    ck_assert_int_eq(poolc_count(runtime, POOLC_KERNELS), 4);
    poolc_close(runtime);
}

START_TEST(a_child_forked_during_a_compile_has_its_kernel)
{
    runtime = must_open(NULL);
    pthread_t slow = start_slow_compile();
    sem_post(&compile_may_end);
    pid_t child = fork();
    if (child == 0)
        _exit(!try_copy(runtime, SLOW_SIZE, NULL) || !try_copy(runtime, 7, NULL));
    ck_assert_int_eq(wait_for(child), 0);
    sem_post(&thread_may_end);
    pthread_join(slow, NULL);
    must_copy(runtime, 8);
    poolc_close(runtime);
}

struct task {
    pthread_t thread;
    void (*run)(void *data, int64_t i);
    void *data;
    int64_t i;
};

static void *run_task(void *data)
{
    struct task *task = data;
    fesetround(FE_TONEAREST);
    task->run(task->data, task->i);
    return fegetround() == FE_TONEAREST ? task : NULL;
}

static void thread_per_task(void *context, int64_t count, void (*run)(void *data, int64_t i), void *data)
{
    struct task tasks[THREADS];
    ck_assert_int_le(count, THREADS);
    *(int64_t *)context = count;
    for (int64_t i = 0; i < count; i++) {
        tasks[i] = (struct task){.run = run, .data = data, .i = i};
        pthread_create(&tasks[i].thread, NULL, run_task, &tasks[i]);
    }
    for (int64_t i = 0; i < count; i++) {
        void *mode_kept;
        pthread_join(tasks[i].thread, &mode_kept);
        ck_assert_ptr_nonnull(mode_kept);
    }
}

/* Adds `addend` to ones, and returns whether each element, and none beyond, became `sum`. */
static bool adds_up(int size, int batch, float addend, float sum, const struct poolc_run_options *options)
{
    int count = size * batch;
    float *x = malloc(2 * (count + 1) * sizeof *x), *y = x + count + 1;
    for (int i = 0; i <= count; i++) {
        x[i] = addend;
        y[i] = 1;
    }
    struct poolc_spec spec = copy_spec(size);
    bool right = !poolc_run(poolc_find(runtime, &spec, NULL), batch, (const void *[]){x}, (void *[]){y},
                            options, NULL);
    for (int i = 0; i <= count; i++)
        right = right && y[i] == (i < count ? sum : 1);
    free(x);
    return right;
}

static const struct {
    int size, batch, threads, tasks; /* 0 tasks: the caller's thread does it all */
} splits[] = {
    {1000003, 1, 7, 7}, {1000003, 1, 1, 0}, {1000003, 1, 0, 0}, {1001, 1999, 16, 16},
    {1000, 2, 16, 0},   {250003, 1, 16, 3}, {1000, 0, 4, 0},
};

START_TEST(a_parallel_for_gets_each_unit_once)
{
    int64_t tasks = 0;
    runtime = must_open(NULL);
    ck_assert(adds_up(splits[_i].size, splits[_i].batch, 2, 3,
                      RUN_OPTIONS(.threads = splits[_i].threads, .parallel_for = thread_per_task,
                                  .parallel_context = &tasks)));
    ck_assert_int_eq(tasks, splits[_i].tasks);
    poolc_close(runtime);
}

START_TEST(tasks_round_as_the_caller_does)
{
    int64_t tasks = 0;
    runtime = must_open(NULL);
    fesetround(FE_UPWARD);
    ck_assert(
        adds_up(1000003, 1, 0x1p-40F, 1 + 0x1p-23F,
                RUN_OPTIONS(.threads = 4, .parallel_for = thread_per_task, .parallel_context = &tasks)));
    ck_assert_int_eq(tasks, 4);
    poolc_close(runtime);
}

#if HAVE_OPENMP
START_TEST(openmp_runs_in_the_parent_and_a_child_does_without)
{
    runtime = must_open(NULL);
    ck_assert(adds_up(1000, 1, 2, 3, RUN_OPTIONS(.threads = 2)));
    ck_assert_int_eq(count_files("/proc/self/task/*"), 1);
    ck_assert(adds_up(1000003, 1, 2, 3, RUN_OPTIONS(.threads = INT32_MAX)));
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    ck_assert_int_eq(count_files("/proc/self/task/*"), CPU_COUNT(&allowed));

    pid_t child = fork();
    if (child == 0)
        _exit(!adds_up(1000003, 1, 2, 3, RUN_OPTIONS(.threads = 2)));
    ck_assert_int_eq(wait_for(child), 0);
    poolc_close(runtime);
}
#else
START_TEST(threads_without_openmp_need_a_parallel_for)
{
    float x = 1, y = 0;
    struct poolc_error error;
    runtime = must_open(NULL);
    poolc_run(must_copy(runtime, 1), 1, (const void *[]){&x}, (void *[]){&y}, RUN_OPTIONS(.threads = 2),
              &error);
    ck_assert_int_eq(error.status, POOLC_UNAVAILABLE);
    assert_contains(error.message, "OpenMP");
    poolc_close(runtime);
}
#endif

void add_tests(TCase *tests)
{
    use_stand_in(tests);
    tcase_add_test(tests, sixteen_threads_compile_each_key_once);
    tcase_add_test(tests, no_find_waits_for_another_keys_compile);
    tcase_add_test(tests, a_child_forked_during_a_compile_has_its_kernel);
    add_table_test(tests, a_parallel_for_gets_each_unit_once, splits);
    tcase_add_test(tests, tasks_round_as_the_caller_does);
#if HAVE_OPENMP
    tcase_add_test(tests, openmp_runs_in_the_parent_and_a_child_does_without);
#else
    skip_tests(1, "the runtime is built without OpenMP");
    tcase_add_test(tests, threads_without_openmp_need_a_parallel_for);
#endif
}
