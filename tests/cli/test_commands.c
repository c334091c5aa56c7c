/* The program as a user meets it. What needs the JIT is left out of a build without LLVM. */
#include "files/cases.h"
#include "tests/shell.h"

#include <jansson.h>

#define SPEC "\"op\": \"max\", \"input\": [1, 1, 4], \"kernel\": 2"

static void write_spec(void)
{
    write_text("s.json", "{\"name\": \"s\", " SPEC "}");
}

static const char *const command_names[] = {"compile", "run", "test", "explain", "bench", "tune", "cache"};

START_TEST(every_command_has_help)
{
    assert_contains(shell("poolc --help"), command_names[_i]);
    assert_contains(shell_expectf(0, "poolc %s --help", command_names[_i]), "usage: poolc ");
    assert_contains(shell_expectf(2, "poolc %s --nonsense", command_names[_i]),
                    "unknown option \"--nonsense\"");
    assert_contains(shell_expectf(2, "poolc %s", command_names[_i]), "usage: poolc ");
    assert_prints("poolc --version", "poolc " POOLC_VERSION "\n");
}
END_TEST

static const struct {
    int status;
    const char *arguments, *message;
} mistakes[] = {
    {2, "", "usage: poolc COMMAND"},
    {2, "tset", "unknown command \"tset\""},
    {2, "explain absent.json", "absent.json: cannot read"},
    {2, "explain s.json --name t", "no spec is named \"t\""},
    {2, "explain s.json --cpu z80", "x86-64-v3"},
    {2, "compile s.json s.json --emit c -o k", "spec \"s\": \"name\" is taken"},
    {2, "test s.json --cpu z80", "\"z80\""},
    {2, "test s.json --seed", "--seed needs a value"},
    {2, "test s.json --seed 1x", "--seed is \"1x\""},
    {2, "test s.json --backend gpu", "give one of jit, c, reference, exec"},
    {2, "test s.json --backend exec", "go together"},
    {2, "test s.json -- true", "go together"},
    {2, "test \"$SOURCE/cli\"", "holds no .json"},
    {2, "bench s.json --threads 0", "--threads is \"0\""},
    {2, "bench s.json --backend reference", "no kernel to time"},
    {2, "run s.json x.npy", "takes the files x.npy -o y.npy"},
    {2, "run s.json s.json -o y.npy", "s.json: is not a .npy file"},
    {2, "run \"$SOURCE/specs/models/vgg16.json\" x.npy -o y.npy", "--name vgg16_pool1"},
    {1, "test s.json --backend reference --junit s.json/out.xml", "cannot write"},
    {1, "test s.json --backend exec -- ./absent", "cannot run ./absent"},
    {1, "test s.json --backend exec -- true", "y.npy: cannot read"},
    {1, "test s.json --backend exec -- sh -c 'exit 3'", "sh exited with status 3"},
    {1, "test s.json --backend exec -- sh -c 'cp \"$1\" \"$2\"'",
     "has the shape (1, 1, 4), but y needs (1, 1, 2)"},
    {1, "explain s.json 2>&1 >/dev/full", "cannot write to standard output"},
};

START_TEST(mistakes_are_named_and_leave_nothing)
{
    write_spec();
    assert_contains(shell_expectf(mistakes[_i].status, "TMPDIR=. poolc %s", mistakes[_i].arguments),
                    mistakes[_i].message);
    assert_prints("ls", "s.json\n");
}
END_TEST

START_TEST(each_refused_spec_exits_2_names_its_key_and_leaves_no_file)
{
    static const char *const commands[] = {"compile bad.json --emit c -o out/k",
                                           "run bad.json x.npy -o out/y.npy", "test bad.json",
                                           "explain bad.json", "bench bad.json"};
    struct spec_list list = {0};
    ck_assert_int_eq(spec_list_read(&list, SOURCE_DIR "/specs/refused.json", NULL), POOLC_OK);
    for (int i = 0; i < list.count; i++) {
        char key[64];
        snprintf(key, sizeof key, "\": \"%s\" ", spec_expected_error(&list.specs[i]));
        json_object_del(list.specs[i].json, "error");
        json_dump_file(list.specs[i].json, "bad.json", 0);
        const char *printed = shell_expectf(2, "poolc %s 2>&1 >/dev/null", commands[i % COUNT_OF(commands)]);
        assert_contains(printed, "bad.json: spec \"");
        assert_contains(printed, key);
    }
    assert_prints("ls", "bad.json\n");
    spec_list_free(&list);
    shell("poolc test \"$SOURCE/specs/refused.json\"");
}
END_TEST

static const struct {
    int status;
    const char *keys, *message;
} verdicts[] = {
    {0, "\"cases\": [{\"x\": [NaN, 1, -Infinity, \"-Infinity\"], \"y\": [\"NaN\", -Infinity]}]",
     "1 passed, 0 failed\n"},
    {1, "\"cases\": [{\"name\": \"low\", \"x\": [1, 2, -3, -4], \"y\": [2, 0]}]",
     "low: y[0, 0, 1]: got -3, expected 0; 1 wrong element\n0 passed, 1 failed\n"},
    {1, "\"error\": \"kernel\"", "was accepted"},
    {1, "\"stride\": 0, \"error\": \"pad\"", "must be refused for \"pad\""},
    {2, "\"cases\": [{\"x\": [1, 2, 3], \"y\": [2, 4]}]", "has 3 numbers in \"x\"; give a flat list of 4"},
    {2, "\"cases\": [{\"x\": [1, 2, 3, 4]}]", "has 0 numbers in \"y\""},
    {2, "\"cases\": [{\"x\": [1, 2, 3, \"4\"], \"y\": [2, 4]}]", "no value of f32"},
    {2, "\"dtype\": \"u8\", \"cases\": [{\"x\": [1, 2, 3, 256], \"y\": [2, 0]}]", "no value of u8"},
    {2, "\"cases\": [{\"x\": [1, 2, 3, 4], \"y\": [2, 4], \"indices\": [1, 3]}]", "unknown key \"indices\""},
};

START_TEST(cases_are_judged)
{
    assert_contains(shell_expectf(verdicts[_i].status,
                                  "echo '{" SPEC ", %s}' >s.json; poolc test . --backend reference",
                                  verdicts[_i].keys),
                    verdicts[_i].message);
}
END_TEST

/* Stride 1 and a divisor without padding are ONNX's defaults. Its indices run through the whole tensor. */
START_TEST(onnx_runtime_tests_are_read_with_onnx_defaults)
{
    assert_prints("poolc test \"$SOURCE/tests/cli/onnx_operators.jsonc\" --backend reference",
                  "5 passed, 0 failed\n");
}
END_TEST

START_TEST(recorded_cases_pass_and_record_again_the_same)
{
    shell("poolc test --random 4 --seed 2 --record a.json && poolc test a.json --record b.json && cmp a.json "
          "b.json");
    assert_prints("poolc test a.json --backend reference", "4 passed, 0 failed\n");
    write_text("s.json", "{" SPEC ", \"cases\": [{\"x\": [1, 2, -3, -4]}]}");
    assert_contains(shell("poolc test s.json --record s.json && cat s.json"), "\"y\": [2, -3]");
}
END_TEST

START_TEST(exec_gets_every_default_and_may_skip)
{
    write_text(
        "s.json",
        "{\"name\": \"s\", \"op\": \"avg\", \"input\": [1, 1, 5], \"kernel\": 2, \"pad\": \"same_lower\"}");
    assert_contains(shell_expect(1, "poolc test s.json --backend exec -- sh -c 'cp \"$0\" seen; exit 77'"),
                    "1 skipped\n0 passed, 0 failed\n");
    assert_prints("tr -d '\"' <seen",
                  "{name: s, op: avg, pass: forward, input: [1, 1, 5], layout: ncw, dtype: f32, kernel: [2], "
                  "stride: [2], "
                  "pad: [[1, 0]], dilation: [1], ceil_mode: false, border: none, include_pad: true, "
                  "nan: propagate, "
                  "clamp: [null, null], x_channels: 1, y_channels: 1}");
}
END_TEST

/* The "compiler" builds the emitted C with its entry renamed, and a wrapper that has the fault. */
static const char *test_planted_c(int status, const char *fault)
{
    write_text("s.json", "[{\"name\": \"s\", " SPEC "}, {\"name\": \"t\", " SPEC "}]");
    write_text("cc.sh", "for word; do case $word in *.c) source=$word;; esac; done\n"
                        "sed -i 's/job_0/unspoilt/' \"$source\"\n"
                        "echo \"void job_0(float *x, float *y) { unspoilt(x, y); $FAULT; }\" >>\"$source\"\n"
                        "exec cc \"$@\"\n");
    return shell_expectf(status, "FAULT='%s' CC='sh cc.sh' poolc test s.json --backend c", fault);
}

START_TEST(a_crash_names_its_spec_and_the_run_goes_on)
{
    assert_contains(test_planted_c(0, ""), "2 passed, 0 failed\n");
    const char *printed = test_planted_c(1, "y[2] = 0");
    assert_contains(
        printed,
        "spec \"s\": plain data: the kernel crashed (Segmentation fault) at byte 8 of y, which has 8");
    assert_contains(printed, "1 passed, 1 failed\n");
    assert_contains(test_planted_c(1, "not C"), "spec \"t\": the C compiler");
}
END_TEST

START_TEST(a_failing_random_spec_is_printed_as_a_spec_file)
{
    shell("poolc test --random 1 --seed 7 --backend exec -- false >log; grep '^ *{' log >s.json");
    shell("grep -q \"$(poolc explain s.json | head -n 1)\" log");
}
END_TEST

START_TEST(explain_shows_shapes_key_bytes_and_schedule)
{
    const char *printed =
        shell("poolc explain \"$SOURCE/specs/models/resnet50.json\" --name '*stem' --cpu x86-64-v3");
    assert_contains(printed, "y: f32 [1, 64, 56, 56]");
    assert_contains(printed, "max f32 nchw channels=64 size=112,112");
    assert_contains(printed, "4014080 (3211264 read, 802816 written)");
    assert_contains(printed, "x86-64-v3\n  schedule ");
    ck_assert_ptr_null(strstr(printed, "head"));
    shell("poolc explain \"$SOURCE\"/specs/models/*.json \"$SOURCE\"/specs/workloads/*.json");
}
END_TEST

START_TEST(bench_prints_a_row_for_each_spec_and_the_mean)
{
    skip_unless(HAVE_LLVM || _i == 0, "the JIT needs LLVM");
    write_spec();
    shell_expectf(0, "poolc bench s.json s.json --seconds 0 --backend %s >table", _i ? "jit" : "c");
    assert_prints("sed -En 's/( +[0-9.]+){4}%$//p' table", "s\ns\ngeometric mean\n");
}
END_TEST

void add_tests(TCase *tests)
{
    add_table_test(tests, every_command_has_help, command_names);
    add_table_test(tests, mistakes_are_named_and_leave_nothing, mistakes);
    tcase_add_test(tests, each_refused_spec_exits_2_names_its_key_and_leaves_no_file);
    add_table_test(tests, cases_are_judged, verdicts);
    tcase_add_test(tests, onnx_runtime_tests_are_read_with_onnx_defaults);
    tcase_add_test(tests, recorded_cases_pass_and_record_again_the_same);
    tcase_add_test(tests, exec_gets_every_default_and_may_skip);
    tcase_add_test(tests, a_crash_names_its_spec_and_the_run_goes_on);
    tcase_add_test(tests, a_failing_random_spec_is_printed_as_a_spec_file);
    tcase_add_test(tests, explain_shows_shapes_key_bytes_and_schedule);
    tcase_add_loop_test(tests, bench_prints_a_row_for_each_spec_and_the_mean, 0, 2);
}
