/* poolc test --backend exec, on stand-ins for other people's code. */
#include "tests/shell.h"

#include <stdlib.h>

#define EXEC " --backend exec -- "

/* With a window of 1, a copy is right. */
#define COPY_SPEC "{\"name\": \"s\", \"op\": \"max\", \"input\": [1, 1, 4], \"kernel\": 1}"

static long count_seen(const char *pattern)
{
    return strtol(shell_expectf(0, "sort -u seen | tr -d '\"' | grep -Ec '%s' || true", pattern), NULL, 10);
}

static const struct {
    const char *file, *all, *some;
} supports[] = {
    {"{\"op\": \"max\"}",
     "op: max, pass: forward, .*layout: nc.*, dtype: f32, .*dilation: .1(, 1)*., ceil_mode: false, border: "
     "none, "
     "indices: false, nan: propagate, clamp: .null, null",
     "kernel: .3, 3., stride: .3, 3., pad: ..0, 0., .0, 0"},
    {"{\"op\": \"min\", \"dtype\": [\"uint16\", \"I32\"], \"layout\": \"nhwc\", // a comment\n"
     " \"kernel\": [2, {\"min\": 4, \"max\": 5}], \"stride\": 1, \"input\": {\"min\": 1, \"max\": 9},}",
     "op: min, .*input: .[1-9], [1-9], [1-9], [1-9]., layout: nhwc, dtype: (u16|i32), kernel: .[245], "
     "[245]., stride: .1, 1",
     "dtype: u16, kernel: .[45]"},
    {"[{\"op\": \"lp\", \"p\": [2.75, \"inf\"]}, {\"op\": \"avg\", \"pad\": \"any\", \"border\": "
     "[\"wrap\"]}]",
     "p: 2.75|p: inf|op: avg.*border: wrap", "pad: ..[1-9].*border: wrap"},
    {"{\"op\": \"avg\", \"dtype\": \"i8\", \"quant\": {\"x_zero\": \"any\"}, \"kernel\": [], \"adaptive\": "
     "\"any\"}",
     "adaptive: .*rounding: even, x_scale: 1.0, x_zero: .*, y_scale: 1.0, y_zero: 0", "x_zero: -"},
};

START_TEST(random_specs_keep_to_the_support_file)
{
    write_text("f", supports[_i].file);
    shell_expect(1,
                 "poolc test --random 30 --supports f" EXEC "sh -c 'cat \"$0\" >>seen; echo >>seen; exit 1'");
    ck_assert_int_eq(count_seen(supports[_i].all), count_seen("name"));
    ck_assert_int_gt(count_seen("name"), 25);
    ck_assert_int_gt(count_seen(supports[_i].some), 0);
}

START_TEST(other_specs_are_skipped_without_a_run)
{
    write_text("f", "{\"op\": \"max\", \"kernel\": [1, 2]}");
    write_text("s.json", "[" COPY_SPEC ", {\"op\": \"max\", \"input\": [1, 1, 4], \"kernel\": 3},"
                         "{\"op\": \"max\", \"input\": [1, 1, 4], \"kernel\": 2, \"stride\": 1}]");
    const char *printed = shell("poolc test s.json -v --supports f" EXEC "sh -c 'cp \"$1\" \"$2\"'");
    assert_contains(printed, "left out by --supports");
    assert_contains(printed, "2 skipped\n1 passed, 0 failed\n");
}

static const struct {
    const char *file, *flags, *message;
} mistakes[] = {
    {"{\"kernel_size\": 2}", "", "f: entry 1: \"kernel_size\" is an unknown key; did you mean \"kernel\"?"},
    {"[{}, {\"dtype\": [\"f8\"]}]", "",
     "entry 2: \"dtype\" has the value \"f8\"; give \"any\", or one or a list of: f32,"},
    {"{\"stride\": {\"min\": 3, \"max\": 1}}", "", "\"stride\" has the value"},
    {"{\"ceil_mode\": 1}", "", "true, false"},
    {"{\"quant\": 1}", "", "\"quant\" must be"},
    {"[]", "", "give an object"},
    {"{", "", "f:1:"},
    {"{\"op\": \"avg\", \"pass\": \"unpool\"}", "", "f: entry 1: its values make no spec"},
    {"{}", "--skip-data nan,imf", "--skip-data has \"imf\"; give words from these names: plain data,"},
    {"{}", "--timeout 1", "only for --backend exec"},
    {"{}", "--timeout -1", "--timeout is \"-1\""},
};

START_TEST(mistakes_are_named)
{
    write_text("f", mistakes[_i].file);
    assert_contains(shell_expectf(2, "poolc test --random 2 --supports f %s", mistakes[_i].flags),
                    mistakes[_i].message);
}

static void build_stand_in(const char *fault)
{
    write_text("f", "{\"op\": \"max\", \"layout\": \"ncw\", \"stride\": \"any\"}");
    shell_expectf(0, "cc -o pool \"$SOURCE/tests/cli/faulty_pool.c\" -lm %s", fault);
}

START_TEST(kinds_of_data_can_be_left_out)
{
    build_stand_in("");
    assert_contains(shell_expect(1, "poolc test --random 5 --supports f --shrink 0" EXEC "./pool"),
                    "one NaN: ");
    assert_prints("poolc test --random 5 --supports f --skip-data NaN" EXEC "./pool", "5 passed, 0 failed\n");
    write_text("s.json", "{\"op\": \"max\", \"input\": [1, 1, 2], \"kernel\": 2, \"cases\": ["
                         "{\"x\": [1, NaN], \"y\": [NaN]}, {\"x\": [1, 2], \"y\": [2]}]}");
    shell_expect(1, "poolc test s.json --skip-data inf" EXEC "./pool");
    shell("poolc test s.json --skip-data inf,nan" EXEC "./pool");
}

static const struct {
    const char *fault, *flags, *shrunk;
} shrinks[] = {
    {"", "",
     "\"input\": [1, 1, 1], \"layout\": \"ncw\", \"dtype\": \"f32\", \"kernel\": [1], \"cases\": [{\"name\": "
     "\"one NaN\", \"x\": [\"NaN\"], \"y\": [\"NaN\"]}]}\n"},
    {"", "--keep-running", "\"x\": [\"NaN\"], \"y\": [\"NaN\"]}]}\n"},
    {"-DLONGEST_ROW=16", "",
     "\"input\": [1, 1, 17], \"layout\": \"ncw\", \"dtype\": \"f32\", \"kernel\": [1], \"cases"},
    {"-DLONGEST_ROW=16", "--keep-running", "\"input\": [1, 1, 17]"},
};

START_TEST(a_failure_is_shrunk_to_a_case_that_fails_again)
{
    build_stand_in(shrinks[_i].fault);
    write_text("s.json", "{\"op\": \"max\", \"input\": [3, 20, 500], \"kernel\": 9, \"stride\": 4}");
    assert_contains(shell_expectf(1,
                                  "ulimit -c 0; poolc test s.json --supports f --save saved.json %s" EXEC
                                  "./pool >log; s=$?; cat log; exit $s",
                                  shrinks[_i].flags),
                    shrinks[_i].shrunk);
    shell("sed -n 's/^ *to run again: //p' log >printed.json; test $(wc -c <saved.json) -lt 500");
    assert_contains(shell_expect(1, "ulimit -c 0; poolc test printed.json saved.json" EXEC "./pool"),
                    "0 passed, 2 failed");
    shell("poolc test printed.json saved.json --backend reference");
}

START_TEST(a_command_that_never_works_is_run_once_for_each_spec)
{
    write_text("s.json", COPY_SPEC);
    shell_expect(1, "poolc test s.json" EXEC "sh -c 'echo run >>runs; exit 1'");
    assert_prints("cat runs", "run\n");
    assert_contains(shell_expect(1, "poolc test s.json --shrink 9" EXEC "false"), "\"input\": [1, 1, 1]");
}

/* One of its children is an orphan in a session of its own. */
START_TEST(a_run_that_hangs_is_stopped_with_all_that_it_started)
{
    write_text("s.json",
               "[" COPY_SPEC ", {\"name\": \"t\", \"op\": \"max\", \"input\": [1, 1, 5], \"kernel\": 1}]");
    write_text("slow.sh", "if mkdir once 2>err; then (setsid sleep 600 & echo $! >>children)\n"
                          "sleep 600 & echo $! >>children; wait; fi\n"
                          "[ $# = 0 ] || exec cp \"$2\" \"$3\"\n"
                          "while read -r spec x y; do cp \"$x\" \"$y\"; echo exit 0; done\n");
    const char *printed = shell_expectf(
        1, "mkdir tmp; TMPDIR=tmp poolc test s.json --timeout 1 --shrink 0 %s" EXEC "sh slow.sh",
        _i ? "--keep-running" : "");
    assert_contains(printed,
                    "spec \"s\": plain data: sh was stopped at the time limit of 1 s\n1 passed, 1 failed\n");
    assert_prints(
        "ls tmp; wc -l <children; for child in $(cat children); do test ! -e /proc/$child || exit 1; done",
        "2\n");
}

static const struct {
    int status;
    const char *body, *printed, *starts;
} servers[] = {
    {0, "cp \"$x\" \"$y\"; echo exit 0", "2 passed, 0 failed\n", "1\n"},
    {0, "cp \"$x\" \"$y\"; echo exit strategy; echo exit 0", "exit strategy\n2 passed", "1\n"},
    {1, "echo exit 77", "2 skipped", "1\n"},
    {1, "echo exit 3", "sh answered with status 3", "1\n"},
    {1, "exit 0", "sh exited with status 0 before it answered", "2\n"},
};

START_TEST(a_command_may_keep_running)
{
    write_text("s.json", "[" COPY_SPEC "," COPY_SPEC "]");
    assert_contains(shell_expectf(servers[_i].status,
                                  "mkdir 'a b'; TMPDIR='a b' poolc test s.json --keep-running --shrink 0" EXEC
                                  "sh -c 'echo $$ >>starts; while IFS=\"\t\" read -r spec x y; do %s; done'",
                                  servers[_i].body),
                    servers[_i].printed);
    assert_prints("ls 'a b'; test ! -e /proc/$(tail -n 1 starts) && wc -l <starts", servers[_i].starts);
}

void add_tests(TCase *tests)
{
    add_table_test(tests, random_specs_keep_to_the_support_file, supports);
    tcase_add_test(tests, other_specs_are_skipped_without_a_run);
    add_table_test(tests, mistakes_are_named, mistakes);
    tcase_add_test(tests, kinds_of_data_can_be_left_out);
    add_table_test(tests, a_failure_is_shrunk_to_a_case_that_fails_again, shrinks);
    tcase_add_test(tests, a_command_that_never_works_is_run_once_for_each_spec);
    tcase_add_loop_test(tests, a_run_that_hangs_is_stopped_with_all_that_it_started, 0, 2);
    add_table_test(tests, a_command_may_keep_running, servers);
}
