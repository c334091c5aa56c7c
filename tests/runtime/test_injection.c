/* Fails each allocation and system call of the runtime and the cache in turn. The linker's --wrap sends the
 * calls here; meson.build lists them, and they must match. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "problem/table.h"
#include "tests/runtime/support.h"

static bool armed, for_good;
static int calls, doomed_call;
static int live_blocks, live_mappings;

static bool fails(int number)
{
    if (!armed)
        return false;
    calls++;
    if (for_good ? calls < doomed_call : calls != doomed_call)
        return false;
    errno = number;
    return true;
}

#define WRAP(type, name, parameters)                                                                         \
    type __real_##name parameters;                                                                           \
    type __wrap_##name parameters;                                                                           \
    type __wrap_##name parameters

#define FAILING(type, name, parameters, arguments, failure, number)                                          \
    WRAP(type, name, parameters)                                                                             \
    {                                                                                                        \
        return fails(number) ? (failure) : __real_##name arguments;                                          \
    }

/* clang-format off */
FAILING(int, open64, (const char *path, int flags, mode_t mode), (path, flags, mode), -1, EMFILE)
FAILING(int, openat64, (int at, const char *path, int flags, mode_t mode), (at, path, flags, mode), -1, EMFILE)
FAILING(int, fstat64, (int file, void *status), (file, status), -1, EIO)
FAILING(int, fstatat64, (int at, const char *path, void *status, int flags), (at, path, status, flags), -1, EIO)
FAILING(ssize_t, read, (int file, void *bytes, size_t size), (file, bytes, size), -1, EIO)
FAILING(ssize_t, write, (int file, const void *bytes, size_t size), (file, bytes, size), -1, ENOSPC)
FAILING(ssize_t, pwrite64, (int file, const void *bytes, size_t size, off_t at), (file, bytes, size, at), -1, ENOSPC)
FAILING(int, ftruncate64, (int file, off_t size), (file, size), -1, EIO)
FAILING(int, flock, (int file, int how), (file, how), -1, ENOLCK)
FAILING(int, mkdir, (const char *path, mode_t mode), (path, mode), -1, ENOSPC)
FAILING(int, renameat, (int a, const char *from, int b, const char *to), (a, from, b, to), -1, ENOSPC)
FAILING(int, unlinkat, (int at, const char *path, int flags), (at, path, flags), -1, EIO)
FAILING(int, utimensat, (int at, const char *path, const void *times, int flags), (at, path, times, flags), -1, EIO)
FAILING(ssize_t, getrandom, (void *bytes, size_t size, unsigned flags), (bytes, size, flags), -1, ENOSYS)
FAILING(char *, getcwd, (char *path, size_t size), (path, size), NULL, ENOENT)
FAILING(DIR *, fdopendir, (int file), (file), NULL, ENOMEM)
FAILING(void *, readdir64, (DIR *folder), (folder), NULL, EIO)
FAILING(int, mprotect, (void *at, size_t size, int access), (at, size, access), -1, EACCES)
FAILING(void *, dlopen, (const char *path, int flags), (path, flags), NULL, ENOMEM)
/* clang-format on */

/* Thousands of real ones would only make the test wait for the disk. */
WRAP(int, fsync, (int file))
{
    (void)file;
    return fails(EIO) ? -1 : 0;
}

WRAP(int, close, (int file))
{
    int result = __real_close(file);
    return fails(EIO) ? -1 : result;
}

static void *count_block(void *block)
{
    live_blocks += armed && block;
    return block;
}

WRAP(void *, malloc, (size_t size))
{
    return fails(ENOMEM) ? NULL : count_block(__real_malloc(size));
}

WRAP(void *, calloc, (size_t count, size_t size))
{
    return fails(ENOMEM) ? NULL : count_block(__real_calloc(count, size));
}

WRAP(void *, realloc, (void *old, size_t size))
{
    if (fails(ENOMEM))
        return NULL;
    return old ? __real_realloc(old, size) : count_block(__real_realloc(NULL, size));
}

WRAP(void, free, (void *block))
{
    live_blocks -= armed && block;
    __real_free(block);
}

WRAP(void *, mmap64, (void *at, size_t size, int access, int flags, int file, off_t offset))
{
    if (fails(ENOMEM))
        return MAP_FAILED;
    live_mappings += armed;
    return __real_mmap64(at, size, access, flags, file, offset);
}

WRAP(int, munmap, (void *at, size_t size))
{
    live_mappings -= armed;
    return __real_munmap(at, size);
}

/* The generator allocates the image where --wrap does not reach. */
static enum poolc_status allocate_image(const struct generator_request *request)
{
    (void)request;
    if (fails(ENOMEM))
        return POOLC_NO_MEMORY;
    live_blocks += armed;
    return POOLC_OK;
}

static void copy_units(void *const *tensors, int64_t first, int64_t last)
{
    memcpy((float *)tensors[1] + first, (float *)tensors[0] + first, (last - first) * sizeof(float));
}

static void ignore_item(void *context, const struct cache_item *item)
{
    (void)context, (void)item;
}

struct outcome {
    int failures, unexplained;
};

static void note(struct outcome *outcome, bool success, struct poolc_error *error)
{
    outcome->failures += !success;
    outcome->unexplained += !success && (error->status == POOLC_OK || !error->message[0]);
    *error = (struct poolc_error){0};
}

/* Shape 1 is in a table and 2 is tuned. The cache has room for only some, which the second use finds first.
 */
static void use_runtime(struct outcome *outcome, const char *log)
{
    static const struct table_row rows[] = {{1, "max channels=1 size=1 kernel=1", "", copy_units}};
    static const struct poolc_table table = {TABLE_VERSION, 1, rows};
    struct poolc_error error = {0};
    struct poolc_runtime *runtime =
        poolc_open(OPTIONS(.cache_dir = "a/cache", .cache_limit = 800, .spec_log = log), &error);
    note(outcome, runtime, &error);
    if (!runtime)
        return;
    note(outcome, poolc_register(runtime, &table, &error) == POOLC_OK, &error);
    note(outcome, tuning_put(runtime, copy_key(2), runtime->cpu, "tile=2", &error) == POOLC_OK, &error);
    for (int size = 1; size <= 5; size++)
        note(outcome, try_copy(runtime, log ? size : 6 - size, &error), &error);
    cache_visit(&runtime->images, ignore_item, NULL);
    if (!log) {
        int64_t removed;
        cache_clear(&runtime->images, &removed);
    }
    poolc_close(runtime);
}

START_TEST(any_call_may_fail)
{
    for_good = _i;
    set_compile_hook(allocate_image);
    int open_files = count_files("/proc/self/fd/*"), failures = 0;
    do {
        char folder[16];
        snprintf(folder, sizeof folder, "%d", ++doomed_call);
        ck_assert(mkdir(folder, 0700) == 0 && chdir(folder) == 0);

        struct outcome outcome = {0};
        calls = 0;
        armed = true;
        use_runtime(&outcome, "log.json");
        use_runtime(&outcome, NULL);
        armed = false;
        ck_assert_msg(!outcome.unexplained && !live_blocks && !live_mappings,
                      "after failing call %d: %d wrong or unexplained, %d blocks, %d mappings", doomed_call,
                      outcome.unexplained, live_blocks, live_mappings);
        ck_assert_int_eq(count_files("/proc/self/fd/*"), open_files);
        failures += outcome.failures;

        struct outcome afterwards = {0};
        use_runtime(&afterwards, "log.json");
        ck_assert_int_eq(afterwards.failures, 0);
        ck_assert_int_eq(chdir(".."), 0);
    } while (calls >= doomed_call);
    ck_assert_int_gt(calls, 250);
    ck_assert_int_gt(failures, 30);
}

static void copy_last(void *const *tensors, int64_t first, int64_t last)
{
    (void)first, (void)last;
    *(float *)tensors[1] = ((float *)tensors[0])[((int64_t *)tensors[2])[2] - 1];
}

START_TEST(a_known_spec_is_found_and_run_without_any_such_call)
{
    struct poolc_runtime *runtime = must_open(NULL);
    must_copy(runtime, 5);
    const struct table_row row = {1, "max channels=1 size=? kernel=1", "", copy_last};
    ck_assert_int_eq(poolc_register(runtime, &(struct poolc_table){1, 1, &row}, NULL), POOLC_OK);
    const struct poolc_kernel *open = poolc_find_key(runtime, row.key, NULL);
    float x[] = {1, 2, 3}, y = 0;
    lock_take(&runtime->cpu_kernels.lock);
    armed = true;
    bool right =
        try_copy(runtime, 5, NULL) && poolc_find_key(runtime, copy_key(5), NULL) &&
        !poolc_run_sized(open, (int64_t[]){1, 1, 3}, (const void *[]){x}, (void *[]){&y}, NULL, NULL) &&
        y == 3;
    armed = false;
    lock_release(&runtime->cpu_kernels.lock);
    ck_assert(right);
    ck_assert_int_eq(calls, 0);
    poolc_close(runtime);
}

void add_tests(TCase *tests)
{
    use_stand_in(tests);
    tcase_add_loop_test(tests, any_call_may_fail, 0, 2); /* once, and from then on */
    tcase_add_test(tests, a_known_spec_is_found_and_run_without_any_such_call);
}
