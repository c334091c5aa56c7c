/* Where the cache lives, its modes, and the log of specs. */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "files/spec_file.h"
#include "tests/runtime/support.h"
#include "verify/random_spec.h"

static void set_to_subfolder(const char *variable, const char *name)
{
    char here[PATH_MAX], path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getcwd(here, sizeof here), name);
    setenv(variable, path, 1);
}

START_TEST(the_first_place_that_is_set_holds_the_cache)
{
    set_to_subfolder("XDG_CACHE_HOME", "xdg");
    set_to_subfolder("HOME", "home");
    count_after_copy(OPTIONS(.cache_dir = "option/deep"), 5, POOLC_COMPILES);
    only_file("option/deep/*.poolc");
    count_after_copy(NULL, 5, POOLC_COMPILES);
    only_file("cache/*.poolc");
    setenv("POOLC_CACHE_DIR", "", 1);
    count_after_copy(NULL, 5, POOLC_COMPILES);
    only_file("xdg/poolc/*.poolc");
    setenv("XDG_CACHE_HOME", "relative", 1);
    count_after_copy(NULL, 5, POOLC_COMPILES);
    only_file("home/.cache/poolc/*.poolc");
    unsetenv("HOME");
    ck_assert_int_eq(count_after_copy(NULL, 5, POOLC_COMPILES), 1);
    ck_assert_int_eq(count_files("*"), 4);
}

START_TEST(a_relative_folder_stays_where_it_was)
{
    struct poolc_runtime *runtime = must_open(OPTIONS(.cache_dir = "near"));
    ck_assert(mkdir("far", 0700) == 0 && chdir("far") == 0);
    must_copy(runtime, 5);
    only_file("../near/*.poolc");
    poolc_close(runtime);
}

START_TEST(off_and_read_only_leave_the_disk_alone)
{
    struct stat before, after;
    count_after_copy(NULL, 5, POOLC_COMPILES);
    stat(only_file("cache/*"), &before);

    setenv("POOLC_CACHE", "off", 1);
    ck_assert_int_eq(count_after_copy(NULL, 5, POOLC_COMPILES), 1);
    ck_assert_int_eq(count_after_copy(NULL, 6, POOLC_CACHE_WRITE_FAULTS), 0);
    ck_assert_int_eq(count_after_copy(OPTIONS(.cache_mode = POOLC_CACHE_READ_ONLY), 5, POOLC_CACHE_HITS), 1);
    setenv("POOLC_CACHE", "read-only", 1);
    ck_assert_int_eq(count_after_copy(NULL, 5, POOLC_CACHE_HITS), 1);
    ck_assert_int_eq(count_after_copy(NULL, 6, POOLC_CACHE_WRITE_FAULTS), 0);
    stat(only_file("cache/*"), &after);
    ck_assert_int_eq(before.st_mtim.tv_nsec, after.st_mtim.tv_nsec);

    count_after_copy(OPTIONS(.cache_mode = POOLC_CACHE_READ_WRITE), 6, POOLC_COMPILES);
    ck_assert_int_eq(count_files("cache/*"), 2);
}

static const struct {
    const char *text;
    int64_t bytes;
} limits[] = {{"1000", 1000}, {"2k", 2048}, {"3M", 3 << 20}, {"4G", 4LL << 30}, {"", 256 << 20}};

START_TEST(the_limit_takes_a_unit)
{
    setenv("POOLC_CACHE_LIMIT", limits[_i].text, 1);
    struct poolc_runtime *runtime = must_open(NULL);
    ck_assert_int_eq(runtime->images.limit, limits[_i].bytes);
    poolc_close(runtime);
}

static const struct {
    const char *variable, *value, *hint;
} bad_settings[] = {
    {"POOLC_CACHE", "no", "read-only"},   {"POOLC_CACHE_LIMIT", "lots", "64M"},
    {"POOLC_CACHE_LIMIT", "1.5G", "64M"}, {"POOLC_CACHE_LIMIT", "-1", "64M"},
    {"POOLC_CPU", "z80", "native"},       {"POOLC_SPEC_LOG", "nowhere/log.json", "No such file"},
#ifdef __x86_64__
    {"POOLC_CPU", "aarch64", "x86-64"},
#endif
};

START_TEST(a_bad_setting_is_quoted)
{
    struct poolc_error error;
    setenv(bad_settings[_i].variable, bad_settings[_i].value, 1);
    ck_assert_ptr_null(poolc_open(NULL, &error));
    assert_contains(error.message, bad_settings[_i].value);
    assert_contains(error.message, bad_settings[_i].hint);
}

static void read_log(struct spec_list *list)
{
    struct poolc_error error = {0};
    *list = (struct spec_list){0};
    ck_assert_msg(spec_list_read(list, "log.json", &error) == POOLC_OK, "%s", error.message);
    for (int i = 0; i < list->count; i++)
        ck_assert_msg(!list->specs[i].refusal, "%s", list->specs[i].refusal->message);
}

START_TEST(the_log_reads_back_as_the_same_problems)
{
    enum { SPECS = 500 };
    struct poolc_runtime *runtime = must_open(OPTIONS(.spec_log = "log.json", .cache_mode = POOLC_CACHE_OFF));
    for (int i = 0; i < SPECS; i++) {
        int64_t batch;
        struct poolc_spec spec = random_spec(1, i, &batch);
        ck_assert_ptr_nonnull(poolc_find(runtime, &spec, NULL));
    }

    struct spec_list list;
    read_log(&list);
    ck_assert_int_eq(list.count, poolc_count(runtime, POOLC_KERNELS));
    for (int i = 0; i < list.count; i++) {
        const struct poolc_kernel *kernel = poolc_find(runtime, &list.specs[i].spec, NULL);
        struct problem from_key;
        char key[POOLC_KEY_SIZE];
        ck_assert_int_eq(problem_from_key(poolc_kernel_key(kernel), &from_key, NULL), POOLC_OK);
        problem_key(&from_key, key);
        ck_assert_str_eq(key, poolc_kernel_key(kernel));
    }
    ck_assert_int_eq(list.count, poolc_count(runtime, POOLC_KERNELS));
    spec_list_free(&list);
    poolc_close(runtime);
}

START_TEST(processes_share_a_log_without_repeats)
{
    enum { PROCESSES = 8, SHAPES = 20 };
    setenv("POOLC_SPEC_LOG", "log.json", 1);
    pid_t children[PROCESSES];
    for (int i = 0; i < PROCESSES; i++) {
        children[i] = fork();
        if (children[i] != 0)
            continue;
        struct poolc_runtime *runtime = poolc_open(NULL, NULL);
        for (int shape = 0; shape < SHAPES; shape++)
            if (!try_copy(runtime, 1 + (shape + 3 * i) % SHAPES, NULL))
                _exit(1);
        _exit(0);
    }
    for (int i = 0; i < PROCESSES; i++)
        ck_assert_int_eq(wait_for(children[i]), 0);
    struct spec_list list;
    read_log(&list);
    ck_assert_int_eq(list.count, SHAPES);
    spec_list_free(&list);
}

START_TEST(the_log_extends_a_spec_file_and_spares_any_other)
{
    static const char edited[] = "[\r\n{\"op\": \"max\", \"input\": [1, 1, 4], \"kernel\": 2},\r\n]\r\n",
                      other[] = "[notes]";
    write_text("log.json", edited);
    count_after_copy(OPTIONS(.spec_log = "log.json"), 5, POOLC_KERNELS);
    struct spec_list list;
    read_log(&list);
    ck_assert_int_eq(list.count, 2);
    spec_list_free(&list);

    char text[64];
    write_text("notes", other);
    ck_assert_ptr_null(poolc_open(OPTIONS(.spec_log = "notes"), NULL));
    load_file("notes", text, sizeof text);
    ck_assert_str_eq(text, other);
}

START_TEST(a_log_without_room_stays_whole)
{
    char before[512], after[512];
    struct poolc_runtime *runtime = must_open(OPTIONS(.spec_log = "log.json"));
    must_copy(runtime, 5);
    size_t size = load_file("log.json", before, sizeof before);
    pid_t child = fork();
    if (child == 0) {
        signal(SIGXFSZ, SIG_IGN);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){size + 10, size + 10});
        struct poolc_error error;
        _exit(try_copy(runtime, 6, &error) || !strstr(error.message, "log.json"));
    }
    ck_assert_int_eq(wait_for(child), 0);
    load_file("log.json", after, sizeof after);
    ck_assert_str_eq(after, before);
    poolc_close(runtime);
}

void add_tests(TCase *tests)
{
    use_stand_in(tests);
    tcase_add_test(tests, the_first_place_that_is_set_holds_the_cache);
    tcase_add_test(tests, a_relative_folder_stays_where_it_was);
    tcase_add_test(tests, off_and_read_only_leave_the_disk_alone);
    add_table_test(tests, the_limit_takes_a_unit, limits);
    add_table_test(tests, a_bad_setting_is_quoted, bad_settings);
    tcase_add_test(tests, the_log_reads_back_as_the_same_problems);
    tcase_add_test(tests, processes_share_a_log_without_repeats);
    tcase_add_test(tests, the_log_extends_a_spec_file_and_spares_any_other);
    tcase_add_test(tests, a_log_without_room_stays_whole);
}
