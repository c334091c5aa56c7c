/* The files that poolc test writes: --junit and --save. They are gathered in memory, so that an interrupted
 * run leaves none behind. */
#ifndef POOLC_CLI_TEST_REPORTS_H
#define POOLC_CLI_TEST_REPORTS_H

#include "cli/command.h"
#include "files/junit.h"
#include "problem/operands.h"

struct report {
    const char *path; /* NULL if it is not asked for */
    FILE *stream;
    char *text;
    size_t size;
};

struct reports {
    const char *backend;
    int counts[OUTCOME_COUNT];
    struct report junit, saved;
    int saved_count;
};

/* Refuses a report that would replace one of the `inputs`. Zeroed reports may be closed, as may failed ones.
 */
enum exit_status reports_open(struct reports *reports, const struct arguments *arguments, const char *backend,
                              char *const *inputs, int input_count);
void reports_close(struct reports *reports);

void reports_add_outcome(struct reports *reports, const struct named_spec *spec, enum outcome outcome,
                         const char *message, double seconds);

/* These give the operands the right outputs, and then save them as a case of the spec, or print that case as
 * a spec file of one line. */
void reports_save_case(struct reports *reports, const struct named_spec *spec, const char *name,
                       struct operands *operands);
void print_case(const struct named_spec *spec, const char *name, struct operands *operands);

enum exit_status reports_write(const struct reports *reports);

#endif
