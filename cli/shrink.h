/* Makes a failure of the exec backend small, by trying smaller specs and data for as long as they fail too.
 */
#ifndef POOLC_CLI_SHRINK_H
#define POOLC_CLI_SHRINK_H

#include "cli/backends/backend.h"
#include "cli/trials.h"

/* A fixed spec, inputs on which the command fails, and how. */
struct failing_case {
    struct named_spec spec; /* its `json` has the keys that matter, and no cases */
    struct operands operands;
    bool wrong_result; /* else the command gave none */
    struct poolc_error fault;
};

struct shrinking {
    struct runner *runner;
    const struct json_t *support; /* the specs to stay within, or NULL */
    double deadline;              /* on clock_seconds; no run starts after it */
};

/* The trial's loaded set has failed with `fault`. Returns the smallest case that was found to fail in the
 * same way, or NULL if memory ran out. */
struct failing_case *shrink(const struct shrinking *shrinking, const struct trial *trial, bool wrong_result,
                            const struct poolc_error *fault);
void failing_case_free(struct failing_case *failing);

#endif
