/* Each test program is one Check suite: it defines add_tests, and the harness supplies main. */
#ifndef POOLC_TESTS_HARNESS_H
#define POOLC_TESTS_HARNESS_H

#include <check.h>
#include <string.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

/* Adds a loop test that runs once for each element of `array`, with its index in `_i`. */
#define add_table_test(tests, test, array) tcase_add_loop_test(tests, test, 0, COUNT_OF(array))

/* Every test runs in a process of its own, with no time limit but Meson's. Its working directory is an empty
 * folder that is removed afterwards, and $POOLC_CACHE_DIR names "cache" in it. */
void add_tests(TCase *tests);

/* Says in add_tests that `count` tests are left out here, and why. */
void skip_tests(int count, const char *reason);

/* Ends a test that cannot go on here, which then counts as skipped. */
#define skip_unless(condition, reason)                                                                       \
    do {                                                                                                     \
        if (!(condition)) {                                                                                  \
            skip_running_test(reason);                                                                       \
            return;                                                                                          \
        }                                                                                                    \
    } while (0)
void skip_running_test(const char *reason);

/* The number in an environment variable, such as the size of a random run. */
long long setting(const char *variable, long long fallback);

#define assert_contains(text, part) ck_assert_msg(strstr(text, part), "\"%s\" is not in: %s", part, text)

#endif
