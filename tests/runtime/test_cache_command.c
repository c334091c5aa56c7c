/* poolc cache, as a user runs it. */
#include <stdlib.h>

#include "tests/runtime/support.h"

static void expect(const char *arguments, int status, const char *part)
{
    static const char specs[] = "[{\"name\": \"five\", \"op\": \"max\", \"input\": [1, 1, 5], \"kernel\": 1},"
                                " {\"name\": \"six\", \"op\": \"max\", \"input\": [1, 1, 6], \"kernel\": 1}]";
    write_text("specs.json", specs);
    const char *output = shell_expectf(status, "poolc cache %s", arguments);
    assert_contains(output, part);
}

START_TEST(a_warmed_cache_serves_without_a_generator)
{
    expect("list", 0, "0 kernels");
    expect("warm specs.json --name five", 0, "compiled 1 kernels, 0 were");
    expect("warm specs.json", 0, "compiled 1 kernels, 1 were");
    expect("list", 0, copy_key(6));
    expect("list", 0, "stand-in");
    const struct poolc_options *shipped = OPTIONS(.generator = "none", .cache_mode = POOLC_CACHE_READ_ONLY);
    ck_assert_int_eq(count_after_copy(shipped, 6, POOLC_CACHE_HITS), 1);
}

START_TEST(warm_takes_other_machines)
{
    expect("warm specs.json --target x86_64-linux-gnu", 0, "compiled 6 kernels");
    expect("warm specs.json --cpu x86-64-v3 --cpu znver4", 0, "compiled 2 kernels, 2 were");
    expect("warm specs.json --target aarch64-linux-gnu", 0, "compiled 2 kernels");
    expect("list", 0, "aarch64");
    expect("warm specs.json --target aarch64-linux-gnu --cpu haswell", 2, "one of: aarch64");
    expect("warm specs.json --cpu z80", 2, "x86-64-v4");
    expect("warm specs.json --target riscv64-linux-gnu", 2, "no JIT");
}

START_TEST(verify_names_a_damaged_entry_and_clear_removes_it)
{
    expect("warm specs.json --name five", 0, "compiled 1");
    expect("verify", 0, "1 kernels, 0 tuned schedules, 0 damaged");
    const char *entry = only_file("cache/*");
    write_text(entry, "junk");
    expect("verify", 1, entry);

    struct poolc_runtime *runtime = must_open(NULL);
    ck_assert_int_eq(tuning_put(runtime, copy_key(5), "x86-64", "tile=4", NULL), POOLC_OK);
    poolc_close(runtime);
    expect("clear", 0, "removed 1");
    expect("verify", 0, "0 kernels, 1 tuned schedules, 0 damaged");
    expect("list", 0, "[tile=4]");
}

START_TEST(what_cannot_be_done_says_why)
{
    expect("", 2, "no action");
    expect("flush", 2, "\"flush\"");
    expect("clear specs.json", 2, "takes no files");
    expect("warm", 2, "no spec file");
    setenv("POOLC_CACHE", "read-only", 1);
    expect("warm specs.json", 1, "Read-only");
    expect("clear", 1, "Read-only");
    unsetenv("POOLC_CACHE");
    ck_assert(mkdir("cache", 0700) == 0 && chmod("cache", 0777) == 0);
    expect("list", 1, "Other users can write");
    expect("warm specs.json", 1, "chmod go-w");
}

START_TEST(the_limit_and_the_list_count_the_disk)
{
    shell("seq 100 | sed 's/.*/{\"op\": \"max\", \"input\": [1, 1, &], \"kernel\": 1},/; 1s/^/[/; $s/$/]/' "
          ">a.json &&"
          "POOLC_CACHE_LIMIT=64K poolc cache warm a.json");
    long taken = strtol(shell("du -cB1 cache/* | tail -1"), NULL, 10);
    ck_assert(taken > 0 && taken <= 64 << 10);
    ck_assert_int_ge(strtol(shell("poolc cache list | sed -n 's/.*damaged, //p'"), NULL, 10), taken);
}

static const struct {
    const char *setup, *remedy;
    int times;
} folders[] = {
    {"umask 002; mkdir cache", "chmod go-w", 1},
    {"touch cache", "set $POOLC_CACHE_DIR", 1},
    {"umask 002; export POOLC_CACHE_DIR=new/parents/cache", "warning", 0},
    {"umask 002; mkdir cache; export POOLC_CACHE=off", "warning", 0},
};

/* The stand-in's kernels only copy, so the verdict of `poolc test` is no concern here. */
START_TEST(an_unusable_folder_is_said_once_with_the_remedy)
{
    write_text("a.json", "[{\"op\": \"max\", \"input\": [1, 1, 5], \"kernel\": 1},"
                         " {\"op\": \"max\", \"input\": [1, 1, 6], \"kernel\": 1}]");
    const char *counts =
        shell_expectf(0,
                      "%s; for command in test explain; do poolc $command a.json 2>said >out;"
                      "grep -cF '%s' said; done; true",
                      folders[_i].setup, folders[_i].remedy);
    ck_assert_str_eq(counts, folders[_i].times ? "1\n1\n" : "0\n0\n");
}

void add_tests(TCase *tests)
{
    use_stand_in(tests);
    tcase_add_test(tests, a_warmed_cache_serves_without_a_generator);
    tcase_add_test(tests, warm_takes_other_machines);
    tcase_add_test(tests, verify_names_a_damaged_entry_and_clear_removes_it);
    tcase_add_test(tests, what_cannot_be_done_says_why);
    tcase_add_test(tests, the_limit_and_the_list_count_the_disk);
    add_table_test(tests, an_unusable_folder_is_said_once_with_the_remedy, folders);
}
