/* Random specs, fixed and open, through both back ends, every vector width and every schedule, against the
 * reference. $POOLC_RANDOM_SPECS sets the size of the run and $POOLC_RANDOM_SEED its seed. */
#include "problem/cpu.h"
#include "tests/shell.h"

#include <stdio.h>
#include <stdlib.h>

enum { DEFAULT_SPECS = 400 };

static const struct {
    int per_mille; /* of the specs */
    const char *cpu;
    const char *compiler; /* NULL: the JIT */
    const char *flags;
} ways[] = {
    {300, "native", NULL, ""},
    {150, "x86-64", NULL, ""},
    {50, "x86-64-v2", NULL, ""},
    {150, "x86-64-v3", NULL, ""},
    {130, "x86-64-v4", NULL, ""},
    {5, "native", NULL, "--schedule all"},
    {3, "x86-64", NULL, "--schedule all"},
    {2, "x86-64-v3", NULL, "--schedule all"},
    {40, "native", "gcc", ""},
    {25, "x86-64", "gcc", ""},
    {25, "x86-64-v3", "gcc", ""},
    {25, "x86-64-v4", "gcc", ""},
    {25, "native", "clang-19", ""},
    {20, "x86-64", "clang-19", ""},
    {20, "x86-64-v3", "clang-19", ""},
    {30, "c99", "gcc", ""},
    {50, "native", NULL, "--open"},
    {20, "x86-64", NULL, "--open"},
    {20, "x86-64-v3", NULL, "--open"},
    {2, "native", NULL, "--open --schedule all"},
    {12, "native", "gcc", "--open"},
    {10, "x86-64-v3", "clang-19", "--open"},
    {10, "c99", "gcc", "--open"},
};

START_TEST(kernels_agree_with_the_reference)
{
    long long count = (setting("POOLC_RANDOM_SPECS", DEFAULT_SPECS) * ways[_i].per_mille + 999) / 1000;
    long long seed = setting("POOLC_RANDOM_SEED", 0) * 100 + _i;
    const char *compiler = ways[_i].compiler;
    const char *printed = shell_expectf(
        0,
        "CC=%s CFLAGS='-Wall -Wextra -Werror' poolc test --random %lld --seed %lld --cpu %s --backend %s %s",
        compiler ? compiler : "", count, seed, ways[_i].cpu, compiler ? "c" : "jit", ways[_i].flags);
    ck_assert_int_ge(strtoll(printed, NULL, 10), count);
    assert_contains(printed, " passed, 0 failed\n");
}
END_TEST

START_TEST(stored_cases_pass)
{
    static const char *const backends[] = {"reference", "c", "jit"};
    skip_unless(HAVE_LLVM || strcmp(backends[_i], "jit") != 0, "the JIT needs LLVM");
    assert_contains(shell_expectf(0, "poolc test \"$SOURCE/specs/regression\" --backend %s", backends[_i]),
                    " passed, 0 failed\n");
}
END_TEST

void add_tests(TCase *tests)
{
    cpu_features machine = cpu_detect();
    for (int i = 0; i < COUNT_OF(ways); i++) {
        bool runs_here = strcmp(ways[i].cpu, "c99") == 0 || cpu_can_run(machine, ways[i].cpu);
        if (runs_here && (HAVE_LLVM || ways[i].compiler))
            tcase_add_loop_test(tests, kernels_agree_with_the_reference, i, i + 1);
        else
            skip_tests(1, runs_here ? "the JIT needs LLVM" : "this machine cannot run one CPU's kernels");
    }
    tcase_add_loop_test(tests, stored_cases_pass, 0, 3);
}
