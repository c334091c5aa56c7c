/* Tests that use poolc as people do, from a shell. $SOURCE and $BUILD name the two trees, and the built
 * program is on the $PATH. */
#ifndef POOLC_TESTS_SHELL_H
#define POOLC_TESTS_SHELL_H

#include "tests/harness.h"

/* Returns all that the command printed, until the next call. Fails the test on any other exit status. */
const char *shell_expect(int status, const char *command);
__attribute__((format(printf, 2, 3))) const char *shell_expectf(int status, const char *format, ...);

#define shell(command) shell_expect(0, command)
#define assert_prints(command, text) ck_assert_str_eq(shell(command), text)

void write_text(const char *path, const char *text);

#endif
