#include "problem/cpu.h"
#include "tests/harness.h"

START_TEST(a_machine_runs_the_names_up_to_its_own)
{
    cpu_features haswell = cpu_needs("haswell");
    ck_assert_str_eq(cpu_best(haswell), "x86-64-v3");
    ck_assert(cpu_can_run(haswell, "x86-64") && cpu_can_run(haswell, "x86-64-v3") &&
              cpu_can_run(haswell, "native"));
    ck_assert(!cpu_can_run(haswell, "x86-64-v4") && !cpu_can_run(haswell, "aarch64") &&
              !cpu_can_run(haswell, "z80"));
    ck_assert(cpu_can_run(cpu_needs("znver4"), "icelake-server"));
    ck_assert(!cpu_can_run(cpu_needs("icelake-server"), "znver4"));
    ck_assert_str_eq(cpu_best(cpu_needs("aarch64")), "aarch64");
    ck_assert_ptr_null(cpu_best(0));
}

#ifdef __x86_64__
START_TEST(detection_agrees_with_the_compilers)
{
    cpu_features features = cpu_detect();
    ck_assert_int_eq(cpu_can_run(features, "x86-64-v2"), !!__builtin_cpu_supports("sse4.2"));
    ck_assert_int_eq(cpu_can_run(features, "x86-64-v3"), !!__builtin_cpu_supports("avx2"));
    ck_assert_int_eq(cpu_can_run(features, "x86-64-v4"), !!__builtin_cpu_supports("avx512bw"));
    ck_assert_int_eq(cpu_can_run(features, "icelake-server"), !!__builtin_cpu_supports("avx512vbmi2"));
    ck_assert_int_eq(cpu_can_run(features, "znver4"),
                     __builtin_cpu_is("amd") && __builtin_cpu_supports("avx512bf16"));
}
#endif

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_machine_runs_the_names_up_to_its_own);
#ifdef __x86_64__
    tcase_add_test(tests, detection_agrees_with_the_compilers);
#else
    skip_tests(1, "CPU detection needs x86-64");
#endif
}
