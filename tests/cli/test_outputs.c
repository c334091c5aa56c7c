/* No command loses a file, or leaves one half written. */
#include "tests/shell.h"

#include <stdbool.h>

#define TEST "poolc test --backend reference "
#define RUN "poolc run a.json x.npy "
#define COMPILE "poolc compile a.json --emit c --cpu c99 "

/* Every name, type, mode and content in the working folder. */
#define SNAPSHOT                                                                                             \
    "{ find . -printf '%%p %%y %%m %%l\\n'; find . -type f -exec cksum {} +; } | grep -v /cache | sort"

static void write_inputs(void)
{
    write_text(
        "a.json",
        "{\"name\": \"a\", \"op\": \"max\", \"input\": [1, 1, 4000], \"kernel\": 2, \"indices\": true}");
    write_text("b.json", "{\"name\": \"b\", \"op\": \"avg\", \"input\": [1, 1, 4], \"kernel\": 2}");
    write_text("main.c", "int main(void) { return 0; }\n");
    shell("poolc test a.json --backend exec -- sh -c 'cp \"$1\" x.npy; exit 1' || test -s x.npy");
}

static const struct {
    int status;
    const char *setup, *command, *message;
} mishaps[] = {
    {2, "", RUN "-o x.npy -o i.npy", "x.npy: would overwrite the input x.npy"},
    {2, "ln x.npy y.npy", RUN "-o y.npy -o i.npy", "the input x.npy"},
    {2, "ln -s a.json y.npy", RUN "-o y.npy -o i.npy", "the input a.json"},
    {2, "", RUN "-o new/../x.npy -o i.npy", "the input x.npy"},
    {2, "", RUN "-o y.npy -o ./y.npy", "the output y.npy"},
    {2, "ln -s y.npy dangling", RUN "-o y.npy -o dangling", "the output y.npy"},
    {2, "ln -s new later", RUN "-o new/y.npy -o later/y.npy", "the output new/y.npy"},
    {2, "", RUN "-o new -o new/i.npy", "the output new"},
    {2, "mkfifo pipe", RUN "-o pipe -o ./pipe", "the output pipe"},
    {2, "", RUN "-o main.c -o i.npy", "main.c: will not replace this file"},
    {2, "", COMPILE "-o main", "main.c: will not replace"},
    {2, "cp main.c k.h", COMPILE "-o k", "k.h: will not replace"},
    {2, "cp main.c k.s", "poolc compile a.json --emit asm -o k", "k.s: will not replace"},
    {2, "cc -c main.c", "poolc compile a.json --emit obj -o main", "main.o: will not replace"},
    {2, "ln -s k.c k.h", COMPILE "-o k", "the output k.c"},
    {2, "", TEST "--junit *.json", "a.json: will not replace"},
    {2, "", TEST "--save *.json", "a.json: will not replace"},
    {2, "", "poolc test --record *.json", "a.json: will not replace"},
    {2, "poolc test b.json --record c.json", TEST "b.json --save c.json", "c.json: will not replace"},
    {2, "echo '<project/>' >pom.xml", TEST "b.json --junit pom.xml", "pom.xml: will not replace"},
    {2, "", TEST ". --name b --junit a.json", "the input ./a.json"},
    {2, "", TEST "b.json --junit r --save ./r", "the output r"},
    {2, "ln -s /proc/self/fd/3 three", TEST "b.json --junit three 3>>b.json", "the input b.json"},
    {1, "ln -s loop loop", TEST "b.json --junit loop", "Too many levels of symbolic links"},
    {1, "mkdir k.h", COMPILE "-o k", "k.h: cannot write: Is a directory"},
    {1, "", TEST "b.json --junit main.c/r.xml", "Not a directory"},
    {1, "", "ulimit -f 1; " COMPILE "-o new/folder/k", "k.c: cannot write: File too large"},
    {1, "poolc compile b.json --emit c -o k", "ulimit -f 1; " COMPILE "-o k", "File too large"},
    {1, "ln -s /dev/full k.h", COMPILE "-o k", "k.h: cannot write: No space left"},
    {1, "", "ulimit -f 1; poolc test a.json --record a.json", "File too large"},
};

START_TEST(a_mishap_is_named_and_changes_nothing)
{
    write_inputs();
    shell(mishaps[_i].setup);
    const char *printed =
        shell_expectf(mishaps[_i].status,
                      "before=$(" SNAPSHOT "); (%s); status=$?; [ \"$before\" = \"$(" SNAPSHOT
                      ")\" ] && exit $status; exit 99",
                      mishaps[_i].command);
    assert_contains(printed, mishaps[_i].message);
    ck_assert_msg(!strstr(printed, " passed, "), "the work was done first: %s", printed);
}

static const struct {
    bool needs_llvm;
    const char *command, *file;
} repeats[] = {
    {false, COMPILE "-o k", "k.c"},
    {false, "poolc compile a.json --emit cuda -o k", "k.cu"},
    {true, "poolc compile a.json --emit obj -o k", "k.o"},
    {true, "poolc compile a.json --emit asm -o k", "k.s"},
    {true, "poolc compile a.json --emit llvm -o k", "k.ll"},
    {true, RUN "-o y -o i", "y"},
    {false, TEST "b.json --junit report", "report"},
    {false, "! poolc test a.json b.json --save failed --backend exec -- false", "failed"},
    {false, "poolc test b.json \"$SOURCE/specs/refused.json\" --random 3 --record cases", "cases"},
    {false, "poolc tune --export tuning", "tuning"},
};

START_TEST(an_earlier_output_is_replaced_and_keeps_its_mode)
{
    skip_unless(HAVE_LLVM || !repeats[_i].needs_llvm, "this output needs LLVM");
    write_inputs();
    const char *command = repeats[_i].command, *file = repeats[_i].file;
    shell_expectf(0, "%s && chmod 640 %s && touch -d 2001-01-01 %s && %s", command, file, file, command);
    ck_assert_str_eq(
        shell_expectf(0, "find . -name '.poolc*' -o -name %s -newermt 2002-01-01 -printf %%m", file), "640");
}

START_TEST(links_are_followed_and_folders_made)
{
    write_inputs();
    shell("ln -s far/away/code.c k.c && " COMPILE "-o k && " COMPILE "-o k");
    assert_prints("test -L k.c && ls -A far/away", "code.c\n");
    shell("touch empty && " TEST "b.json --junit empty && grep -q testcase empty");
}

START_TEST(streams_are_written_through)
{
    write_inputs();
    shell("mkfifo pipe; cat pipe >seen & " TEST
          "b.json --junit pipe && wait && test -p pipe && grep -q testcase seen");
    shell("echo earlier >log; ln -s /proc/self/fd/1 stdout; " TEST "b.json --junit stdout >>log");
    assert_contains(shell("cat log"), "earlier\n1 passed, 0 failed\n<?xml");
    assert_contains(shell("echo earlier >log; " TEST "b.json --junit /proc/self/fd/5 5>>log; cat log"),
                    "earlier\n<?xml");
    assert_contains(shell("echo earlier >log; poolc tune --export stdout >>log; cat log"), "earlier\n{");
    assert_contains(shell("poolc test b.json --record stdout | cat"), "\"cases\"");
}

void add_tests(TCase *tests)
{
    add_table_test(tests, a_mishap_is_named_and_changes_nothing, mishaps);
    add_table_test(tests, an_earlier_output_is_replaced_and_keeps_its_mode, repeats);
    tcase_add_test(tests, links_are_followed_and_folders_made);
    tcase_add_test(tests, streams_are_written_through);
}
