/* Whatever befalls the cache, a find ends in the right result. */
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/runtime/support.h"

enum { SIZE = 5, MAX_FILE = 1024 };

struct saved_entry {
    char path[256];
    unsigned char bytes[MAX_FILE];
    size_t size;
};

static struct saved_entry make_entry(int size)
{
    struct saved_entry entry;
    ck_assert_int_eq(count_after_copy(NULL, size, POOLC_COMPILES), 1);
    snprintf(entry.path, sizeof entry.path, "%.255s", only_file("cache/*"));
    entry.size = load_file(entry.path, entry.bytes, sizeof entry.bytes);
    remove(entry.path);
    return entry;
}

static void assert_miss_then_hit(void)
{
    ck_assert_int_eq(count_after_copy(NULL, SIZE, POOLC_CACHE_HITS), 0);
    ck_assert_int_eq(count_after_copy(NULL, SIZE, POOLC_CACHE_HITS), 1);
}

START_TEST(an_entry_cut_at_any_length_is_replaced)
{
    struct saved_entry entry = make_entry(SIZE);
    for (size_t length = 0; length < entry.size; length++) {
        save_file(entry.path, entry.bytes, length);
        assert_miss_then_hit();
    }
    save_file(entry.path, entry.bytes, entry.size + 1);
    assert_miss_then_hit();
    save_file(entry.path, entry.bytes, entry.size);
    ck_assert_int_eq(count_after_copy(NULL, SIZE, POOLC_CACHE_HITS), 1);
}

START_TEST(an_entry_with_any_bit_flipped_is_a_miss)
{
    struct saved_entry entry = make_entry(SIZE);
    for (size_t bit = 0; bit < 8 * entry.size; bit++) {
        entry.bytes[bit / 8] ^= 1 << bit % 8;
        save_file(entry.path, entry.bytes, entry.size);
        entry.bytes[bit / 8] ^= 1 << bit % 8;
        ck_assert_int_eq(
            count_after_copy(OPTIONS(.cache_mode = POOLC_CACHE_READ_ONLY), SIZE, POOLC_CACHE_HITS), 0);
        remove(entry.path); /* overwriting would wait for the disk */
    }
}

START_TEST(an_entry_under_another_keys_name_is_replaced)
{
    struct saved_entry entry = make_entry(SIZE), other = make_entry(SIZE + 1);
    save_file(entry.path, other.bytes, other.size);
    assert_miss_then_hit();
}

/* A sound entry, but for the first letter of one line of its key: the build's or the CPU's. */
START_TEST(an_entry_of_another_build_or_cpu_is_not_used)
{
    struct saved_entry saved = make_entry(SIZE);
    struct cache_entry entry;
    ck_assert_int_eq(cache_decode(saved.bytes, saved.size, &entry), 0);
    char *key = (char *)entry.key;
    key[_i == 0 ? 0 : strcspn(key, "\n") + 1] = '?';
    struct cache cache = {.folder = "cache", .limit = INT64_MAX};
    ck_assert_int_eq(cache_write(&cache, key, entry.payload, entry.size), 0);

    struct poolc_runtime *runtime = must_open(OPTIONS(.generator = "none"));
    ck_assert_ptr_null(try_copy(runtime, SIZE, NULL));
    ck_assert_int_eq(rename(only_file("cache/*"), saved.path), 0);
    ck_assert_ptr_null(try_copy(runtime, SIZE, NULL));
    poolc_close(runtime);
    assert_miss_then_hit();
}

START_TEST(a_pipe_or_folder_in_an_entrys_place_is_a_miss)
{
    struct saved_entry entry = make_entry(SIZE);
    ck_assert_int_eq(_i ? mkfifo(entry.path, 0600) : mkdir(entry.path, 0700), 0);
    ck_assert_int_eq(count_after_copy(NULL, SIZE, POOLC_COMPILES), 1);
    only_file("cache/*");
}

/* The limit on file size stops the write after `room` bytes, with a signal or with an error. */
static int copy_with_room(size_t room, sighandler_t on_overflow)
{
    pid_t child = fork();
    if (child != 0)
        return wait_for(child);
    signal(SIGXFSZ, on_overflow);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){room, room});
    struct poolc_runtime *runtime = poolc_open(NULL, NULL);
    _exit(!try_copy(runtime, SIZE, NULL) || poolc_count(runtime, POOLC_CACHE_WRITE_FAULTS) != 1);
}

static void die(int number)
{
    (void)number;
    raise(SIGKILL);
}

START_TEST(a_writer_killed_midway_leaves_no_entry)
{
    ck_assert_int_eq(copy_with_room(100, die), -SIGKILL);
    only_file("cache/*.poolc.*");
    ck_assert_int_eq(count_files("cache/*.poolc"), 0);
    assert_miss_then_hit();
}

START_TEST(a_write_that_runs_out_of_room_leaves_nothing)
{
    ck_assert_int_eq(copy_with_room(100, SIG_IGN), 0);
    ck_assert_int_eq(count_files("cache/*"), 0);
}

static bool race(void)
{
    bool right = true;
    for (int round = 0; round < 50; round++) {
        struct poolc_runtime *runtime = poolc_open(NULL, NULL);
        right = right && try_copy(runtime, SIZE, NULL);
        poolc_close(runtime);
    }
    return right;
}

START_TEST(processes_race_on_one_key_while_another_clears)
{
    enum { RACERS = 32 };
    pid_t clearer = fork(), racers[RACERS];
    if (clearer == 0) {
        int64_t removed;
        while (cache_clear(&(struct cache){.folder = "cache"}, &removed) == 0)
            sched_yield();
        _exit(1);
    }
    for (int i = 0; i < RACERS; i++) {
        racers[i] = fork();
        if (racers[i] == 0)
            _exit(!race());
    }
    int failures = 0;
    for (int i = 0; i < RACERS; i++)
        failures += wait_for(racers[i]) != 0;
    kill(clearer, SIGKILL);
    ck_assert_int_eq(wait_for(clearer), -SIGKILL);
    ck_assert_int_eq(failures, 0);
    ck_assert_int_eq(count_files("cache/*.poolc.*"), 0);
}

/* Root could otherwise write anywhere. */
static void drop_capabilities(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    ck_assert_int_eq(syscall(SYS_capset, &header, none), 0);
}

START_TEST(a_read_only_folder_still_serves)
{
    drop_capabilities();
    count_after_copy(NULL, SIZE, POOLC_COMPILES);
    chmod("cache", 0500);
    ck_assert_int_eq(count_after_copy(NULL, SIZE, POOLC_CACHE_HITS), 1);
    ck_assert_int_eq(count_after_copy(NULL, SIZE + 1, POOLC_CACHE_WRITE_FAULTS), 1);
    ck_assert_int_eq(count_after_copy(OPTIONS(.cache_dir = "cache/new"), SIZE, POOLC_CACHE_WRITE_FAULTS), 1);
    chmod("cache", 0700);
}

START_TEST(a_folder_that_goes_missing_is_made_again)
{
    struct poolc_runtime *runtime = must_open(NULL);
    must_copy(runtime, SIZE);
    ck_assert(remove(only_file("cache/*")) == 0 && remove("cache") == 0);
    must_copy(runtime, SIZE + 1);
    only_file("cache/*");
    poolc_close(runtime);

    save_file("file", "", 0);
    ck_assert_int_eq(count_after_copy(OPTIONS(.cache_dir = "file"), SIZE, POOLC_CACHE_WRITE_FAULTS), 1);
}

static const mode_t shared_modes[] = {0770, 0707, 01777};

START_TEST(a_folder_that_others_can_write_to_is_not_used)
{
    count_after_copy(NULL, SIZE, POOLC_COMPILES);
    chmod("cache", shared_modes[_i]);
    ck_assert_int_eq(count_after_copy(NULL, SIZE, POOLC_CACHE_HITS), 0);
    ck_assert_int_eq(count_after_copy(NULL, SIZE + 1, POOLC_CACHE_WRITE_FAULTS), 1);
    chmod("cache", 0755);
    chmod(only_file("cache/*"), 0666);
    assert_miss_then_hit();
}

START_TEST(another_users_folder_is_not_used)
{
    count_after_copy(NULL, SIZE, POOLC_COMPILES);
    ck_assert_int_eq(chown("cache", 12345, -1), 0);
    ck_assert_int_eq(count_after_copy(NULL, SIZE, POOLC_CACHE_HITS), 0);
}

/* The mount is in a namespace of this process, and goes with it. */
static bool mount_small_noexec_disk(const char *folder)
{
    return unshare(CLONE_NEWNS) == 0 && mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
           mount("none", folder, "tmpfs", MS_NOEXEC, "nr_blocks=2,mode=700") == 0;
}

START_TEST(a_noexec_disk_serves_also_when_full)
{
    ck_assert(mkdir("cache", 0700) == 0 && mount_small_noexec_disk("cache"));
    assert_miss_then_hit();
    ck_assert_int_eq(count_after_copy(NULL, SIZE + 1, POOLC_CACHE_WRITE_FAULTS), 0);
    ck_assert_int_eq(count_after_copy(NULL, SIZE + 2, POOLC_CACHE_WRITE_FAULTS), 1);
    ck_assert_int_eq(count_after_copy(NULL, SIZE, POOLC_CACHE_HITS), 1);
    ck_assert_int_eq(count_files("cache/*"), 2);
}

static bool may_mount(void)
{
    pid_t child = fork();
    if (child == 0)
        _exit(!mount_small_noexec_disk("."));
    int status = 1;
    waitpid(child, &status, 0);
    return status == 0;
}

void add_tests(TCase *tests)
{
    use_stand_in(tests);
    tcase_add_test(tests, an_entry_cut_at_any_length_is_replaced);
    tcase_add_test(tests, an_entry_with_any_bit_flipped_is_a_miss);
    tcase_add_test(tests, an_entry_under_another_keys_name_is_replaced);
    tcase_add_loop_test(tests, an_entry_of_another_build_or_cpu_is_not_used, 0, 2);
    tcase_add_loop_test(tests, a_pipe_or_folder_in_an_entrys_place_is_a_miss, 0, 2);
    tcase_add_test(tests, a_writer_killed_midway_leaves_no_entry);
    tcase_add_test(tests, a_write_that_runs_out_of_room_leaves_nothing);
    tcase_add_test(tests, processes_race_on_one_key_while_another_clears);
    tcase_add_test(tests, a_read_only_folder_still_serves);
    tcase_add_test(tests, a_folder_that_goes_missing_is_made_again);
    add_table_test(tests, a_folder_that_others_can_write_to_is_not_used, shared_modes);
    if (geteuid() == 0)
        tcase_add_test(tests, another_users_folder_is_not_used);
    else
        skip_tests(1, "another user's folder needs root");
    if (may_mount())
        tcase_add_test(tests, a_noexec_disk_serves_also_when_full);
    else
        skip_tests(1, "a full noexec disk needs the right to mount");
}
