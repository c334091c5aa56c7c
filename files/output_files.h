/* The one way in which commands write files. docs/cli.md says what users may rely on. */
#ifndef POOLC_FILES_OUTPUT_FILES_H
#define POOLC_FILES_OUTPUT_FILES_H

#include "problem/problem.h"

#include <stdio.h>

/* Decides which existing file an output may take the place of: an empty one, or an earlier output. */
struct output_kind {
    const char *name; /* ends the words "is not ..." */

    /* An earlier output starts with `start`, holds `mark` and satisfies `recognises`. Each may be NULL. */
    const char *start, *mark;
    bool (*recognises)(const char *bytes, size_t size);

    /* If set, a file whose name ends so counts as a damaged output, unless it could be JSON or XML. */
    const char *ending;
};

struct output_file {
    const char *path;
    const struct output_kind *kind; /* NULL if the new content was made from the old */

    /* Writes `content`. If NULL, that is `size` bytes. */
    void (*print)(FILE *stream, const void *content);
    const void *content;
    size_t size;
};

enum { MOST_OUTPUT_FILES = 4 };

/* For use before the work, when the files have no content yet. Refuses one that is an input, is another of
 * them, or would replace a file of another kind. Fails if one plainly cannot be written. */
enum poolc_status output_files_check(const struct output_file *files, int count, char *const *inputs,
                                     int input_count, struct poolc_error *error);

/* Writes all the files, and makes their folders. After a failure or an interrupt all is as it was, but for
 * what went to a device or a pipe. */
enum poolc_status output_files_write(const struct output_file *files, int count, struct poolc_error *error);

#endif
