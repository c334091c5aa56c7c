/* An interrupted command leaves no file and no process behind. */
#include "files/output_files.h"
#include "tests/shell.h"

#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const int signals[] = {SIGINT, SIGTERM, SIGHUP};

static const char *const commands[] = {
    "test s.json --junit out/r.xml --backend exec -- sh slow.sh",
    "test s.json --backend c",
    "test s.json --backend cuda-host",
    "bench s.json --backend c",
};

/* The slow program starts another, and then sends the signal to poolc alone. */
static void interrupt(const char *command, int number, const char *prelude)
{
    signal(number, SIG_DFL);
    write_text("s.json", "{\"op\": \"max\", \"input\": [1, 1, 4], \"kernel\": 2}");
    shell_expectf(
        0, "echo '%s sh -c \"echo \\$\\$ >child; kill -%d $(cat poolc); exec sleep 600\"; exit 1' >slow.sh",
        prelude, number);
    shell_expectf(128 + number,
                  "mkdir tmp; TMPDIR=tmp CC='sh slow.sh' CXX='sh slow.sh' sh -c 'echo $$ >poolc; exec poolc "
                  "%s'; exit $?",
                  command);
    assert_prints("ls -A tmp; test ! -e out && test ! -e /proc/$(cat child)", "");
}

START_TEST(programs_are_stopped_and_their_folder_is_removed)
{
    interrupt(commands[_i / COUNT_OF(signals)], signals[_i % COUNT_OF(signals)], "");
}

START_TEST(a_program_that_ignores_the_signal_is_killed)
{
    interrupt(commands[0], SIGTERM, "trap \"\" TERM;");
}

START_TEST(an_ignored_signal_stays_ignored)
{
    signal(SIGHUP, SIG_IGN);
    assert_contains(
        shell_expect(1, "poolc test --random 2 --backend exec -- sh -c 'kill -HUP $PPID; exit 1'"),
        "0 passed, 2 failed\n");
}

static void print_and_interrupt(FILE *stream, const void *number)
{
    fputs("new", stream);
    raise(*(const int *)number);
}

START_TEST(drafts_are_removed)
{
    write_text("old", "kept");
    pid_t writer = fork();
    if (writer == 0) {
        signal(signals[_i], SIG_DFL);
        struct output_file files[] = {{"old", .content = "new", .size = 3},
                                      {"a/b/new", .print = print_and_interrupt, .content = &signals[_i]}};
        output_files_write(files, 2, NULL);
        _exit(0);
    }
    int status;
    ck_assert_int_eq(waitpid(writer, &status, 0), writer);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == signals[_i]);
    assert_prints("ls -A; cat old", "old\nkept");
}

static void print_and_block(FILE *stream, const void *path)
{
    fputs("new", stream);
    mkdir(path, 0777);
}

START_TEST(outputs_in_place_are_taken_back_if_a_later_one_fails)
{
    write_text("old", "kept");
    struct output_file files[] = {{"old", .content = "new", .size = 3},
                                  {"a/new", .content = "new", .size = 3},
                                  {"blocked", .print = print_and_block, .content = "blocked"}};
    struct poolc_error error;
    ck_assert_int_eq(output_files_write(files, 3, &error), POOLC_FAILED);
    assert_contains(error.message, "blocked: cannot write: Is a directory");
    assert_prints("ls -A; cat old", "blocked\nold\nkept");
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, programs_are_stopped_and_their_folder_is_removed, 0,
                        COUNT_OF(commands) * COUNT_OF(signals));
    tcase_add_test(tests, a_program_that_ignores_the_signal_is_killed);
    tcase_add_test(tests, an_ignored_signal_stays_ignored);
    add_table_test(tests, drafts_are_removed, signals);
    tcase_add_test(tests, outputs_in_place_are_taken_back_if_a_later_one_fails);
}
