/* The test vectors in a spec file. */
#ifndef POOLC_FILES_CASES_H
#define POOLC_FILES_CASES_H

#include "files/output_files.h"
#include "files/spec_file.h"
#include "problem/operands.h"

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

/* Writing a spec file: begin a spec, write its cases unless it expects an error, close it with "}", and after
 * the last one end the file. */
void case_file_begin_spec(FILE *stream, const struct named_spec *spec, bool first);
void case_file_end(FILE *stream);

/* Writes case `index` of `count`, with the brackets of their list, and with its shape if the spec is open. */
void case_write(FILE *stream, const struct named_spec *spec, int index, int count, const char *name,
                const struct operands *operands);
void case_write_array(FILE *stream, const struct array *array);

/* Files that were written so, and those of them that have one case for each spec. */
extern const struct output_kind recorded_cases, saved_failures;

#endif
