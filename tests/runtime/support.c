#include "tests/runtime/support.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

static void prepare_environment(void)
{
    static const char *const variables[] = {"POOLC_CPU", "POOLC_CACHE", "POOLC_CACHE_LIMIT",
                                            "POOLC_SPEC_LOG"};
    for (int i = 0; i < COUNT_OF(variables); i++)
        unsetenv(variables[i]);
    setenv("POOLC_GENERATOR", STAND_IN, 1);
    umask(022);
}

void use_stand_in(TCase *tests)
{
    tcase_add_checked_fixture(tests, prepare_environment, NULL);
}

void set_compile_hook(compile_hook *hook)
{
    compile_hook **place = dlsym(dlopen(STAND_IN, RTLD_NOW), "stand_in_hook");
    ck_assert_ptr_nonnull(place);
    *place = hook;
}

struct poolc_runtime *must_open(const struct poolc_options *options)
{
    struct poolc_error error = {0};
    struct poolc_runtime *runtime = poolc_open(options, &error);
    ck_assert_msg(runtime, "%s", error.message);
    return runtime;
}

struct poolc_spec copy_spec(int size)
{
    return (struct poolc_spec){
        .struct_size = sizeof(struct poolc_spec), .rank = 1, .channels = 1, .size = {size}, .kernel = {1}};
}

const char *copy_key(int size)
{
    static _Thread_local char key[POOLC_KEY_SIZE];
    snprintf(key, sizeof key, "max f32 ncw channels=1 size=%d kernel=1", size);
    return key;
}

const struct poolc_kernel *try_copy(struct poolc_runtime *runtime, int size, struct poolc_error *error)
{
    enum { MAX_SIZE = 10240 };
    struct poolc_spec spec = copy_spec(size);
    const struct poolc_kernel *kernel = size < MAX_SIZE ? poolc_find(runtime, &spec, error) : NULL;
    if (!kernel)
        return NULL;

    float x[MAX_SIZE], y[MAX_SIZE];
    for (int i = 0; i <= size; i++) {
        x[i] = (float)i + 1;
        y[i] = 0;
    }
    bool right = poolc_run(kernel, 1, (const void *[]){x}, (void *[]){y}, NULL, error) == POOLC_OK;
    for (int i = 0; i <= size; i++)
        right = right && y[i] == (i < size ? x[i] : 0);
    if (!right)
        error_set(error, POOLC_OK, NULL, "the copy is wrong");
    return right ? kernel : NULL;
}

const struct poolc_kernel *must_copy(struct poolc_runtime *runtime, int size)
{
    struct poolc_error error = {0};
    const struct poolc_kernel *kernel = try_copy(runtime, size, &error);
    ck_assert_msg(kernel, "%s", error.message);
    return kernel;
}

int64_t count_after_copy(const struct poolc_options *options, int size, enum poolc_counter counter)
{
    struct poolc_runtime *runtime = must_open(options);
    must_copy(runtime, size);
    int64_t count = poolc_count(runtime, counter);
    poolc_close(runtime);
    return count;
}

const char *made_for(const struct poolc_kernel *kernel)
{
    return ((const struct cpu_kernel *)kernel)->code;
}

static int match_files(const char *pattern, char first[PATH_MAX])
{
    glob_t found = {0};
    int count = glob(pattern, 0, NULL, &found) == 0 ? (int)found.gl_pathc : 0;
    snprintf(first, PATH_MAX, "%s", count ? found.gl_pathv[0] : "");
    globfree(&found);
    return count;
}

int count_files(const char *pattern)
{
    char first[PATH_MAX];
    return match_files(pattern, first);
}

const char *only_file(const char *pattern)
{
    static char path[PATH_MAX];
    ck_assert_int_eq(match_files(pattern, path), 1);
    return path;
}

size_t load_file(const char *path, void *bytes, size_t capacity)
{
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file, "cannot open %s", path);
    size_t size = fread(bytes, 1, capacity, file);
    fclose(file);
    ck_assert_uint_lt(size, capacity);
    ((char *)bytes)[size] = '\0';
    return size;
}

void save_file(const char *path, const void *bytes, size_t size)
{
    FILE *file = fopen(path, "wb");
    ck_assert_msg(file, "cannot open %s", path);
    size_t written = fwrite(bytes, 1, size, file);
    int closed = fclose(file);
    ck_assert(written == size && closed == 0);
}

int wait_for(pid_t child)
{
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}
