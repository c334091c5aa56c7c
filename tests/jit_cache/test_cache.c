#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "jit_cache/cache.h"
#include "tests/runtime/support.h"

enum { PAYLOAD_SIZE = 972, FILE_SIZE = 1000 }; /* with a key of three digits */

static struct cache cache = {
    .folder = "deep/cache",
};

/* Sets the limit to eight entries, each of which takes a whole block. */
static void set_limit(void)
{
    struct stat status;
    save_file("probe", (char[FILE_SIZE]){1}, FILE_SIZE);
    ck_assert(stat("probe", &status) == 0 && unlink("probe") == 0);
    cache.limit = 8 * MAX(status.st_blocks * S_BLKSIZE, FILE_SIZE);
}

static void put(int number)
{
    char key[16], payload[PAYLOAD_SIZE];
    snprintf(key, sizeof key, "%03d", number);
    memset(payload, number, sizeof payload);
    ck_assert_int_eq(cache_write(&cache, key, payload, sizeof payload), 0);
}

static bool has(int number)
{
    char key[16];
    snprintf(key, sizeof key, "%03d", number);
    struct cache_entry entry;
    if (cache_read(&cache, key, &entry) != 0)
        return false;
    ck_assert(entry.size == PAYLOAD_SIZE && entry.payload[PAYLOAD_SIZE - 1] == number);
    free(entry.storage);
    return true;
}

START_TEST(an_entry_reads_back_from_a_private_folder)
{
    ck_assert(!has(1));
    ck_assert_int_eq(count_files("*"), 0);
    umask(0);
    put(1);
    ck_assert(has(1) && !has(2));
    struct stat folder, file;
    ck_assert(stat(cache.folder, &folder) == 0 && stat(only_file("deep/cache/*"), &file) == 0);
    ck_assert_int_eq(folder.st_mode & 0777, 0700);
    ck_assert_int_eq(file.st_size, FILE_SIZE);
    ck_assert_int_eq(cache_remove(&cache, "001"), 0);
    ck_assert(!has(1));
}

START_TEST(the_least_recently_used_go_first)
{
    for (int number = 1; number <= 8; number++)
        put(number);
    ck_assert(has(1) && has(3));
    put(9);
    for (int number = 1; number <= 9; number++)
        ck_assert_msg(has(number) == (number != 2 && number != 4), "entry %d", number);
}

START_TEST(the_limit_holds_after_every_write)
{
    for (int number = 0; number < 100; number++) {
        put(number);
        ck_assert(has(number));
        ck_assert_int_le(count_files("deep/cache/*"), 8);
    }
}

static const char *const foreign[] = {"notes.txt",
                                      "0123456789abcdef",
                                      "my.poolc",
                                      "0123456789abcdef.poolc.bak",
                                      "0123456789ABCDEF.poolc",
                                      "0123456789abcdef0.poolc"};

static void save_old_file(const char *name)
{
    save_file(name, "mine", 4);
    ck_assert_int_eq(utimensat(AT_FDCWD, name, (struct timespec[2]){{.tv_sec = 1}, {.tv_sec = 1}}, 0), 0);
}

START_TEST(clearing_and_eviction_remove_only_the_caches_own_files)
{
    cache.folder = ".";
    for (int i = 0; i < COUNT_OF(foreign); i++)
        save_old_file(foreign[i]);
    ck_assert(mkdir("1111111111111111.poolc", 0700) == 0 &&
              symlink("notes.txt", "2222222222222222.poolc") == 0);
    save_old_file("3333333333333333.poolc.0000000000000001");
    save_file("3333333333333333.poolc.0000000000000002", "", 0);
    for (int number = 1; number <= 9; number++)
        put(number);
    ck_assert_str_eq(only_file("3333333333333333.*"), "3333333333333333.poolc.0000000000000002");

    int64_t removed;
    ck_assert_int_eq(cache_clear(&cache, &removed), 0);
    ck_assert_int_eq(removed, 7);
    ck_assert_int_eq(count_files("*"), COUNT_OF(foreign) + 2);
}

static void append_key(void *keys, const struct cache_item *item)
{
    snprintf((char *)keys + strlen(keys), 8, "%s ", item->fault ? "bad" : item->entry.key);
}

START_TEST(the_first_write_removes_stale_drafts_and_no_entry)
{
    struct cache earlier = {.folder = ".", .limit = 1 << 20, .durable = _i};
    struct cache later = {.folder = ".", .limit = _i ? 0 : 1 << 20, .durable = _i};
    ck_assert_int_eq(cache_write(&earlier, "a", "1", 1), 0);
    save_old_file("3333333333333333.poolc.0000000000000001");
    ck_assert_int_eq(cache_write(&later, "b", "2", 1), 0);
    ck_assert_int_eq(count_files("*.poolc.*"), 0);
    ck_assert_int_eq(count_files("*.poolc"), 2);
}

START_TEST(a_visit_goes_from_new_to_old_and_uses_nothing)
{
    put(1);
    put(2);
    put(3);
    ck_assert(has(2));
    save_old_file("deep/cache/0000000000000000.poolc");
    for (int visit = 0; visit < 2; visit++) {
        char keys[64] = "";
        ck_assert_int_eq(cache_visit(&cache, append_key, keys), 0);
        ck_assert_str_eq(keys, "002 003 001 bad ");
    }
}

START_TEST(a_sound_checksum_does_not_excuse_a_bad_header)
{
    enum { VERSION_AT = 8, KEY_SIZE_AT = 12 };
    static const struct {
        int offset;
        uint32_t value;
        int fault;
    } edits[] = {{VERSION_AT, 1, 0},
                 {VERSION_AT, 2, CACHE_OTHER_VERSION},
                 {KEY_SIZE_AT, 0, CACHE_DAMAGED},
                 {KEY_SIZE_AT, 5, CACHE_DAMAGED},
                 {KEY_SIZE_AT, UINT32_MAX, CACHE_DAMAGED}};
    put(1);
    for (int i = 0; i < COUNT_OF(edits); i++) {
        unsigned char bytes[FILE_SIZE + 1];
        load_file(only_file("deep/cache/*"), bytes, sizeof bytes);
        memcpy(bytes + edits[i].offset, &edits[i].value, sizeof edits[i].value);
        uint64_t checksum = cache_hash(bytes, FILE_SIZE - sizeof checksum);
        memcpy(bytes + FILE_SIZE - sizeof checksum, &checksum, sizeof checksum);
        struct cache_entry entry;
        ck_assert_int_eq(cache_decode(bytes, FILE_SIZE, &entry), edits[i].fault);
    }
}

START_TEST(a_huge_file_is_refused_unread)
{
    put(1);
    ck_assert_int_eq(truncate(only_file("deep/cache/*"), 1LL << 36), 0);
    struct cache_entry entry;
    ck_assert_int_eq(cache_read(&cache, "001", &entry), CACHE_DAMAGED);
}

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_limit, NULL);
    tcase_add_test(tests, an_entry_reads_back_from_a_private_folder);
    tcase_add_test(tests, the_least_recently_used_go_first);
    tcase_add_test(tests, the_limit_holds_after_every_write);
    tcase_add_test(tests, clearing_and_eviction_remove_only_the_caches_own_files);
    tcase_add_loop_test(tests, the_first_write_removes_stale_drafts_and_no_entry, 0, 2);
    tcase_add_test(tests, a_visit_goes_from_new_to_old_and_uses_nothing);
    tcase_add_test(tests, a_sound_checksum_does_not_excuse_a_bad_header);
    tcase_add_test(tests, a_huge_file_is_refused_unread);
}
