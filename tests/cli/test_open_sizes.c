/* The commands, on specs that leave sizes open. */
#include "tests/shell.h"

#include <stdlib.h>

#define NEEDS_JIT skip_unless(HAVE_LLVM, "the JIT needs LLVM")

static void write_spec(const char *keys)
{
    shell_expectf(0, "echo '{\"name\": \"s\", %s}' >s.json", keys);
}

#define STEM "\"op\": \"max\", \"input\": [null, 2, null, null], \"kernel\": 3, \"stride\": 2"
#define AUDIO "\"op\": \"max\", \"input\": [1, 1, null], \"kernel\": 2"

static const struct {
    const char *arguments, *message;
} mistakes[] = {
    {"bench s.json", "spec \"s\": \"input\" is open along axis 2; give its size with --input"},
    {"tune s.json --input 1,2,9,_", "\"input\" is open along axis 3"},
    {"explain s.json --input 1,3,9,9", "spec \"s\": \"input\" has 3 along axis 1, where the spec has 2"},
    {"explain s.json --input 1,2,9", "\"input\" has 4 entries, but --input has 3"},
    {"test s.json --input 1,2,2,9", "spec \"s\": \"kernel\" spans 3 along H"},
    {"test s.json --input 1,2,9,99999999999999999999", "each must be from 1 to 2^31-1"},
    {"test s.json --input 1,2,0,9", "--input is \"1,2,0,9\""},
    {"test s.json --input 1,2,9,9,", "--input is \"1,2,9,9,\""},
    {"test s.json --input 1,2,9,9,9,9", "--input is"},
    {"test s.json --open", "--open is only for --random"},
    {"explain \"$SOURCE/specs/models/resnet50.json\" --input 1,64,9,9", "where the spec has 112"},
};

START_TEST(mistakes_are_named)
{
    write_spec(STEM);
    assert_contains(shell_expectf(2, "poolc %s", mistakes[_i].arguments), mistakes[_i].message);
}

START_TEST(explain_shows_what_is_known)
{
    write_spec(STEM);
    const char *printed = shell("poolc explain s.json");
    assert_contains(printed, "channels=2 size=?,?");
    assert_contains(printed, "y: f32 [?, 2, ?, ?]");
    printed = shell("poolc explain s.json --input '(5, _, 9, 12)'");
    assert_contains(printed, "channels=2 size=?,?");
    assert_contains(printed, "y: f32 [5, 2, 4, 5]");
    assert_contains(printed, "5120 (4320 read, 800 written)");
}

/* The exec backend draws the shapes and judges, and `poolc run` gets the open spec and the files. */
#define THROUGH_RUN(files) "poolc test s.json --backend exec -- sh -c 'poolc run s.json " files "'"
#define FLAG_FROM_SPEC "--input \"$(sed \"s/.*input.: .//; s/].*//\" \"$0\")\""

static const struct {
    const char *keys, *command, *printed;
} runs[] = {
    {STEM, THROUGH_RUN("\"$1\" -o \"$2\""), "1 passed"},
    {STEM ", \"pass\": \"backward\"", THROUGH_RUN("\"$1\" \"$2\" -o \"$3\""), "1 passed"},
    {STEM ", \"pass\": \"unpool\"", THROUGH_RUN("\"$1\" \"$2\" -o \"$3\" " FLAG_FROM_SPEC), "1 passed"},
    {STEM ", \"pass\": \"unpool\"", THROUGH_RUN("\"$1\" \"$2\" -o \"$3\"") " || true",
     "\"input\" is open along axis 2, and y does not tell the size of x; give its shape with --input"},
    {"\"op\": \"avg\", \"pass\": \"backward\", \"input\": [null, null, 6], \"kernel\": 2",
     THROUGH_RUN("\"$1\" -o \"$2\""), "1 passed"},
};

START_TEST(run_takes_sizes_from_its_files)
{
    NEEDS_JIT;
    write_spec(runs[_i].keys);
    assert_contains(shell(runs[_i].command), runs[_i].printed);
    ck_assert_int_le(strtol(shell("poolc cache list | grep -c 'channels=' || true"), NULL, 10), 1);
}

static const struct {
    int status;
    const char *keys, *message;
} cases[] = {
    {0, AUDIO ", \"cases\": [{\"x\": [1, 2], \"y\": [2]}, {\"x\": [4, 3, 5, 6, 7], \"y\": [4, 6]}]",
     "1 passed"},
    {1, AUDIO ", \"cases\": [{\"x\": [1, 2], \"y\": [2]}, {\"x\": [4, 3, 5, 6], \"y\": [4, 5]}]",
     "case 2: y[0, 0, 1]"},
    {2, AUDIO ", \"cases\": [{\"x\": [1], \"y\": []}]", "\"cases\" entry 1: \"kernel\" spans 2"},
    {2, AUDIO ", \"cases\": [{\"input\": [2, 1, 2], \"x\": [1, 2, 3, 4], \"y\": [2, 4]}]",
     "has a batch of 2"},
    {2, STEM ", \"cases\": [{\"x\": [1], \"y\": [1]}]", "needs the shape of x as \"input\": 4 numbers"},
    {0,
     "\"op\": \"avg\", \"input\": [null, 1, null], \"kernel\": \"global\", \"cases\": ["
     "{\"input\": [2, 1, 2], \"x\": [1, 3, 5, 7], \"y\": [2, 6]}, {\"input\": [1, 1, 4], \"x\": [1, 3, 5, "
     "7], \"y\": [4]}]",
     "1 passed"},
};

START_TEST(each_case_has_its_own_shape)
{
    write_spec(cases[_i].keys);
    assert_contains(shell_expect(cases[_i].status, "poolc test s.json --backend reference"),
                    cases[_i].message);
}

START_TEST(recorded_and_saved_cases_keep_their_shapes)
{
    write_spec("\"op\": \"avg\", \"dtype\": \"u8\", \"input\": [1, null, null], \"kernel\": 3");
    shell("poolc test s.json --record a.json && poolc test a.json --record b.json && cmp a.json b.json && "
          "poolc test s.json --record a.json && grep -q '\"input\": .1, 1, 3]' a.json");
    assert_prints("poolc test a.json --backend c", "1 passed, 0 failed\n");
    assert_prints("poolc test s.json --input 1,2,7 --record s.json && grep '^ *\"input' s.json | sort -u",
                  "     \"input\": [1, 2, 7],\n");
}

/* The "compiler" renames the emitted functions, and adds wrappers that have a fault. */
static const struct {
    const char *run, *output, *message;
} faults[] = {
    {"", "", "1 passed, 0 failed"},
    {"if (!status && in[2] > 200) y[in[2] / 2] = 0", "", "plain data at --input "},
    {"if (status) y[0] = 0", "", "touched a tensor"},
    {"if (in[0] == 0) y[0] = 0", "", "the shape 0,1,2: the kernel touched a tensor"},
    {"if (in[2] == 1) status = 0", "", "the shape 1,1,1: the run was not refused, though \"kernel\" spans 2"},
    {"", "if (in[2] == 0x100000002) status = 0",
     "the shape 1,1,4294967298: asking for the output's shape was not"},
    {"", "if (!status && in[2] == 0x7fffffff) out[2]++", "got 1,1,1073741824, expected 1,1,1073741823"},
};

START_TEST(planted_faults_are_found_and_one_build_serves_all_shapes)
{
    write_spec("\"op\": \"max\", \"input\": [null, 1, null], \"kernel\": 2");
    write_text("cc.sh", "for word; do case $word in *.c) source=$word;; esac; done\n"
                        "sed -i 's/job_0/unspoilt/g' \"$source\"\n"
                        "echo built >>builds\n"
                        "cat >>\"$source\" <<END\n"
                        "int job_0(float *x, float *y, const int64_t *in)\n"
                        "{ int status = unspoilt(x, y, in); $RUN; return status; }\n"
                        "int job_0_output(const int64_t *in, int64_t *out)\n"
                        "{ int status = unspoilt_output(in, out); $OUTPUT; return status; }\n"
                        "END\n"
                        "exec cc \"$@\" -O0\n");
    assert_contains(
        shell_expectf(_i > 0,
                      "RUN='%s' OUTPUT='%s' CC='sh cc.sh' poolc test s.json --backend c --junit r.xml",
                      faults[_i].run, faults[_i].output),
        faults[_i].message);
    assert_prints("cat builds; grep -c '<testcase' r.xml", "built\n1\n");
}

START_TEST(bench_tune_and_the_cache_take_open_specs)
{
    NEEDS_JIT;
    write_spec(STEM);
    assert_contains(shell("poolc cache warm s.json"), "compiled 1 kernels");
    assert_contains(shell("poolc bench s.json --input 2x2x20x40 --seconds 0"), "\ns  ");
    assert_contains(shell("poolc tune s.json --input 2,2,20,40 --seconds 0"), "\ns  ");
    assert_contains(shell("poolc cache verify"), ": 1 kernels");
    assert_contains(shell("poolc cache list"), "channels=2 size=?,?");

    shell(
        "schedule=$(poolc explain s.json --cpu x86-64 --schedule all | tail -n 1 | cut -c 14-); "
        "echo '{\"poolc_tuning\": 1, \"schedules\": {\"max f32 nchw channels=2 size=?,? kernel=3 stride=2\": "
        "{\"x86-64\": \"'$schedule'\"}}}' >t; echo \"$schedule\" >schedule");
    assert_prints("poolc tune --import t", "imported 1 schedule\n");
    shell("poolc explain s.json --cpu x86-64 | grep -qF \"tuned      $(cat schedule) (the JIT uses\"");
    assert_prints("poolc compile s.json --emit ir --target x86_64-linux-gnu --cpu x86-64 --tuning t -o k && "
                  "grep -qF \"$(cat schedule)\" k.ir",
                  "");
}

START_TEST(the_benchmark_compares_open_kernels_with_fixed_ones)
{
    NEEDS_JIT;
    write_spec("\"op\": \"avg\", \"input\": [2, 3, 9, 20], \"kernel\": 2");
    const char *printed = shell("\"$BUILD/bench/open_sizes\" s.json s 0");
    assert_contains(printed, " at worst (s)\n");
    assert_contains(printed, "median open kernel: ");
}

void add_tests(TCase *tests)
{
    add_table_test(tests, mistakes_are_named, mistakes);
    tcase_add_test(tests, explain_shows_what_is_known);
    add_table_test(tests, run_takes_sizes_from_its_files, runs);
    add_table_test(tests, each_case_has_its_own_shape, cases);
    tcase_add_test(tests, recorded_and_saved_cases_keep_their_shapes);
    add_table_test(tests, planted_faults_are_found_and_one_build_serves_all_shapes, faults);
    tcase_add_test(tests, bench_tune_and_the_cache_take_open_specs);
    tcase_add_test(tests, the_benchmark_compares_open_kernels_with_fixed_ones);
}
