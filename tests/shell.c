#include "tests/shell.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

const char *shell_expect(int status, const char *command)
{
    enum { MOST_SHOWN = 3000 }; /* Check drops a longer message */
    static char *printed;
    static size_t capacity;
    setenv("SOURCE", SOURCE_DIR, 1);
    setenv("BUILD", BUILD_DIR, 1);
    setenv("COMMAND", command, 1);
    FILE *pipe = popen("PATH=$BUILD:$PATH; eval \"$COMMAND\" 2>&1", "r");
    ck_assert_ptr_nonnull(pipe);
    ssize_t length = getdelim(&printed, &capacity, '\0', pipe);
    int result = pclose(pipe);
    const char *text = length > 0 ? printed : "";
    ck_assert_msg(WIFEXITED(result) && WEXITSTATUS(result) == status, "%.500s\nended with %d, not %d:\n%s",
                  command, WIFEXITED(result) ? WEXITSTATUS(result) : -WTERMSIG(result), status,
                  length > MOST_SHOWN ? text + length - MOST_SHOWN : text);
    return text;
}

const char *shell_expectf(int status, const char *format, ...)
{
    char command[8192];
    va_list values;
    va_start(values, format);
    int length = vsnprintf(command, sizeof command, format, values);
    va_end(values);
    ck_assert_int_lt(length, sizeof command);
    return shell_expect(status, command);
}

void write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    fputs(text, file);
    ck_assert_int_eq(fclose(file), 0);
}
