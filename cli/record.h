/* poolc test --record: cases whose outputs come from the reference. */
#ifndef POOLC_CLI_RECORD_H
#define POOLC_CLI_RECORD_H

#include "cli/command.h"

/* Writes a spec file in which every set of data is a case. If `path` is one of the `inputs`, which are all
 * the files that were read, only the cases of `specs` change in it, and specs from elsewhere are added. */
enum exit_status record_cases(const struct spec_list *specs, char *const *inputs, int input_count,
                              uint64_t seed, const char *path);

#endif
