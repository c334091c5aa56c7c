/* Everything that goes to standard error: errors and progress. */
#include "cli/command.h"
#include "runtime/os/cache_advice.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static bool progress_visible;

void progress_clear(void)
{
    if (progress_visible)
        fputs("\r\033[K", stderr);
    progress_visible = false;
}

void progress_show(const char *verb, const char *name, int64_t done, int64_t total)
{
    if (!isatty(STDERR_FILENO))
        return;
    fflush(stdout);
    fprintf(stderr, "\r\033[K[%" PRId64 "/%" PRId64 "] %s %.48s", done + 1, total, verb, name);
    progress_visible = true;
}

static void start_message(void)
{
    progress_clear();
    fflush(stdout);
    fputs("poolc: ", stderr);
}

enum exit_status usage_error(const struct arguments *arguments, const char *format, ...)
{
    const struct command *command = arguments->command;
    start_message();
    va_list values;
    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
    fprintf(stderr, "\nusage: poolc %s %s\nSee \"poolc %s --help\".\n", command->name, command->usage,
            command->name);
    return STATUS_USAGE;
}

enum exit_status failure(const char *format, ...)
{
    start_message();
    va_list values;
    va_start(values, format);
    vfprintf(stderr, format, values);
    va_end(values);
    fputc('\n', stderr);
    return STATUS_FAILED;
}

static enum exit_status status_of(const struct poolc_error *error)
{
    return error->status == POOLC_REFUSED || error->status == POOLC_BAD_ARGUMENT ? STATUS_USAGE
                                                                                 : STATUS_FAILED;
}

enum exit_status report_error(const struct poolc_error *error)
{
    failure("%s", error->message);
    return status_of(error);
}

enum exit_status report_spec_error(const struct named_spec *spec, const struct poolc_error *error)
{
    failure("%s: spec \"%s\": %s", spec->path, spec->name, error->message);
    return status_of(error);
}

enum exit_status check_outputs(const struct output_file *files, int count, char *const *inputs,
                               int input_count)
{
    struct poolc_error error;
    return output_files_check(files, count, inputs, input_count, &error) == POOLC_OK ? STATUS_DONE
                                                                                     : report_error(&error);
}

void report_unusable_cache(const struct poolc_runtime *runtime)
{
    char advice[CACHE_ADVICE_SIZE];
    if (cache_advice(runtime, advice))
        failure("warning: the cache is not used: %s", advice);
}
