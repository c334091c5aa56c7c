/* The poolc program: picks a command from the table. */
#include "cli/commands.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static const struct command *const commands[] = {
    &compile_command, &run_command,  &test_command,  &explain_command,
    &bench_command,   &tune_command, &cache_command, NULL,
};

static void print_overview(FILE *stream)
{
    fputs("usage: poolc COMMAND [ARGUMENTS]\n\n"
          "Compiles pooling layers into fast kernels.\n\n"
          "commands:\n",
          stream);
    for (const struct command *const *command = commands; *command; command++)
        fprintf(stream, "  %-9s %s\n", (*command)->name, (*command)->summary);
    fputs("\n\"poolc COMMAND --help\" describes a command, and \"poolc --version\" prints the version.\n"
          "Exit status: 0 done, 1 a test or the work failed, 2 bad usage or a refused spec.\n",
          stream);
}

static enum exit_status dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return STATUS_USAGE;
    }
    const char *word = argv[1];
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        print_overview(stdout);
        return STATUS_DONE;
    }
    if (strcmp(word, "--version") == 0) {
        printf("poolc %s\n", POOLC_VERSION);
        return STATUS_DONE;
    }
    for (const struct command *const *command = commands; *command; command++)
        if (strcmp(word, (*command)->name) == 0)
            return command_run(*command, argc - 1, argv + 1);
    failure("unknown command \"%s\"; \"poolc --help\" lists the commands", word);
    return STATUS_USAGE;
}

static void do_nothing(int signal)
{
    (void)signal;
}

int main(int argc, char **argv)
{
    /* A write past `ulimit -f` then fails like any other. SIG_IGN would pass on to the programs that we run.
     */
    signal(SIGXFSZ, do_nothing);
    enum exit_status status = dispatch(argc, argv);
    progress_clear();
    if (fflush(stdout) != 0 || ferror(stdout))
        status = failure("cannot write to standard output: %s", strerror(errno));
    return (int)status;
}
