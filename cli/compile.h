/* The parts of poolc compile. */
#ifndef POOLC_CLI_COMPILE_H
#define POOLC_CLI_COMPILE_H

#include "cli/command.h"
#include "gen/bundle.h"

/* Sets the bundle's variants from --target and --cpu, or reports why it cannot. */
enum exit_status choose_variants(const struct arguments *arguments, bool emits_c, struct bundle *bundle);

#endif
