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

/* The number in an environment variable, such as the size of a random run. */
long long setting(const char *variable, long long fallback);

#define assert_contains(text, part) ck_assert_msg(strstr(text, part), "\"%s\" is not in: %s", part, text)

#endif
