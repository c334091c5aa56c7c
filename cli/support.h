/* Support files, in which users say which specs their own code takes. docs/testing.md gives the format. */
#ifndef POOLC_CLI_SUPPORT_H
#define POOLC_CLI_SUPPORT_H

#include "files/spec_file.h"

/* Returns the file's entries as a JSON list, with every word in its usual spelling, or NULL. */
struct json_t *support_read(const char *path, struct poolc_error *error);

/* Whether some entry takes this fixed spec. Without a file, `support` is NULL and takes all. */
bool support_takes(const struct json_t *support, const struct named_spec *spec);

/* As random_spec, but one that the file takes. Refuses an entry that seems to take none. */
enum poolc_status support_draw(const struct json_t *support, uint64_t seed, int64_t number,
                               struct poolc_spec *spec, int64_t *batch, struct poolc_error *error);

#endif
