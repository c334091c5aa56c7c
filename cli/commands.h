/* The commands, each defined in the file of its name. */
#ifndef POOLC_CLI_COMMANDS_H
#define POOLC_CLI_COMMANDS_H

#include "cli/command.h"

#endif
