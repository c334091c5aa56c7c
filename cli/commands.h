/* The commands, each defined in the file of its name. */
#ifndef POOLC_CLI_COMMANDS_H
#define POOLC_CLI_COMMANDS_H

#include "cli/command.h"

extern const struct command bench_command;
extern const struct command compile_command;
extern const struct command explain_command;
extern const struct command run_command;
extern const struct command test_command;
extern const struct command tune_command;
extern const struct command cache_command;

#endif
