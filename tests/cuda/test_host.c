/* The generated CUDA text on the CPU: that it is right, and that cuda-host would show it if it were not. */
#include "tests/shell.h"

#include <stdlib.h>

#define METHODS "\"$SOURCE/tests/cuda/methods.json\""
#define OPEN_METHODS "\"$SOURCE/tests/cuda/open_methods.json\""

START_TEST(regression_cases_and_every_method_pass)
{
    assert_contains(shell("poolc test \"$SOURCE/specs/regression\" " METHODS " --backend cuda-host"),
                    " passed, 0 failed");
}

START_TEST(every_method_passes_with_open_sizes)
{
    assert_contains(shell("poolc test " OPEN_METHODS " --backend cuda-host"), " passed, 0 failed");
}

START_TEST(the_methods_are_those_that_their_specs_are_named_for)
{
    assert_prints("poolc explain " METHODS " " OPEN_METHODS
                  " --arch sm_90 | awk -F '[ _=]+' '/^[a-z]/ { name = $1 == \"open\" ? $2 : $1 } "
                  "/^  schedule/ && $3 != name || /64-bit/ { print name }' | uniq",
                  "wide\n");
    assert_prints("poolc compile " METHODS " --name 'windows_teams*' --emit cuda -o k && "
                  "grep -c 'Combine the shares of the team' k.cu",
                  "4\n");
}

START_TEST(random_specs_pass)
{
    assert_contains(shell("poolc test --random 48 --seed 4 --backend cuda-host"), "48 passed, 0 failed");
}

START_TEST(every_candidate_schedule_passes)
{
    assert_contains(
        shell("poolc test " METHODS " --name 'team_at_borders' --backend cuda-host --schedule all"),
        " passed, 0 failed");
}

static const struct {
    const char *spec, *edit, *verdict;
} faults[] = {
    {"copy_planes", "0,/^    __syncthreads();/{/^    __syncthreads();/d}", "y["},
    {"team_in_block", "/^    __syncthreads();/d", "["},
    {"rows_channels", "s/^    __syncthreads();/if (threadIdx.x) &/",
     "only some threads of block 0 reach a barrier"},
    {"direct_channels", "s/(const uint4 \\*)(a + 0)/(const uint4 *)(a + 1)/", "16 bytes that is misaligned"},
    {"direct_row", "s/last = (int32_t)units/& + 1/", "of x, which has 11520"},
    {"direct_channels", "s/\\*(uint4 \\*)(a + 0) =/*(uint4 *)(a + 4) =/", "at byte 16128 of y"},
    {"copy_planes", "s/&poolc_shared\\[\\([1-9][0-9]*\\)/& + 2/", "crashed"},
};

/* The compiler is a script that plants the fault first. */
START_TEST(a_planted_fault_is_caught)
{
    write_text("fault.sed", faults[_i].edit);
    write_text("compiler", "for source; do :; done; sed -i -f fault.sed \"$source\" && exec c++ \"$@\"\n");
    const char *said = shell_expectf(
        1, "CXX='sh compiler' poolc test " METHODS " --name %s --backend cuda-host", faults[_i].spec);
    assert_contains(said, "0 passed, 1 failed");
    assert_contains(said, faults[_i].verdict);
    ck_assert_ptr_null(strstr(said, "compiler"));
}

START_TEST(a_missing_compiler_is_named)
{
    assert_contains(shell_expect(1, "CXX=false poolc test --random 1 --backend cuda-host"), "$CXX");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, regression_cases_and_every_method_pass);
    tcase_add_test(tests, every_method_passes_with_open_sizes);
    tcase_add_test(tests, the_methods_are_those_that_their_specs_are_named_for);
    tcase_add_test(tests, random_specs_pass);
    tcase_add_test(tests, every_candidate_schedule_passes);
    add_table_test(tests, a_planted_fault_is_caught, faults);
    tcase_add_test(tests, a_missing_compiler_is_named);
}
