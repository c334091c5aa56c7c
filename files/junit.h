/* Test results as JUnit XML, which CI services display. */
#ifndef POOLC_FILES_JUNIT_H
#define POOLC_FILES_JUNIT_H

#include "files/output_files.h"

enum outcome { OUTCOME_PASSED, OUTCOME_FAILED, OUTCOME_SKIPPED, OUTCOME_COUNT };

extern const struct output_kind junit_report;

/* Writes one <testcase>. `message` counts only if the test did not pass. */
void junit_write_case(FILE *stream, const char *file, const char *name, enum outcome outcome,
                      const char *message, double seconds);

/* Writes the document around `cases`, the text that junit_write_case gave. */
void junit_write_suite(FILE *stream, const char *name, const int counts[OUTCOME_COUNT], const char *cases);

#endif
