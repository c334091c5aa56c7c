/* What a test run says can be trusted. */
#include "tests/shell.h"

/* Fails after noting the spec and the inputs that it was given. */
#define WITNESS " --seed 5 --backend exec -- sh -c 'cat \"$0\" \"$1\" >>seen; exit 1'"

START_TEST(a_printed_random_spec_gives_the_same_spec_and_data_again)
{
    assert_contains(shell_expect(1, "poolc test --random 300" WITNESS " >log; s=$?; tail -n 1 log; exit $s"),
                    "0 passed, 300 failed");
    shell("grep -q '\"ceil_mode\": true' log && mv seen first && { echo [; sed -n 's/^ *{.*/&,/p' log; echo "
          "]; } >again.json");
    shell_expect(1, "poolc test again.json" WITNESS);
    shell("cmp first seen");
}

START_TEST(a_run_that_tests_nothing_fails)
{
    assert_contains(shell_expect(1, "poolc test --random 2 --backend exec -- sh -c 'exit 77'"),
                    "nothing was tested");
    write_text("s.json", "{\"op\": \"max\", \"input\": [1, 1, 4], \"kernel\": 1}");
    assert_prints("poolc test s.json --random 1 --backend exec -- sh -c '"
                  "grep -q \"input.: .1, 1, 4]\" \"$0\" || exit 77; cp \"$1\" \"$2\"'",
                  "1 skipped\n1 passed, 0 failed\n");
}

START_TEST(a_program_of_skipped_tests_is_a_skip)
{
    const char *printed = shell_expect(77, "REASON='needs luck' \"$BUILD/tests/skipped\"");
    assert_contains(printed, "SKIP skipped: needs luck\n");
    assert_contains(printed, "Tests: 0 passed, 0 failed, 1 skipped\n");
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_printed_random_spec_gives_the_same_spec_and_data_again);
    tcase_add_test(tests, a_run_that_tests_nothing_fails);
    tcase_add_test(tests, a_program_of_skipped_tests_is_a_skip);
}
