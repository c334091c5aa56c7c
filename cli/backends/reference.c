/* The reference as a backend, which checks the numbers of stored cases. */
#include "verify/reference.h"
#include "cli/backends/backend.h"

static enum outcome run(struct runner *runner, struct operands *operands, struct poolc_error *error)
{
    (void)runner;
    return reference_run(operands, error) == POOLC_OK ? OUTCOME_PASSED : OUTCOME_FAILED;
}

const struct backend reference_backend = {.name = "reference", .run = run};
