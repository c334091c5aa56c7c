/* The test vectors in a spec file. */
#ifndef POOLC_CLI_CASES_H
#define POOLC_CLI_CASES_H

#include "cli/files/spec_file.h"
#include "verify/operands.h"

#include <stdio.h>

enum { CASE_NAME_SIZE = 80 };

/* The key that a test file says the spec must be refused for, or NULL. */
const char *spec_expected_error(const struct named_spec *spec);

int case_count(const struct named_spec *spec);

/* The case's own name, else its number from 1. */
void case_name(const struct named_spec *spec, int index, char name[CASE_NAME_SIZE]);

/* Reads the first `tensors` of a case's arrays, or refuses the case. */
enum poolc_status case_read(const struct named_spec *spec, int index, const struct operands *operands,
                            int tensors, struct poolc_error *error);

/* Writes a spec file, spec by spec and case by case. Start with all but the stream zero. */
struct case_writer {
    FILE *stream;
    int specs, cases;
};

void case_writer_add_spec(struct case_writer *writer, const struct named_spec *spec);
void case_writer_add_case(struct case_writer *writer, const char *name, const struct operands *operands);
void case_writer_finish(struct case_writer *writer);

#endif
