/* Reading a file whole, and writing files so that they appear whole or not at all. */
#ifndef POOLC_CLI_FILE_H
#define POOLC_CLI_FILE_H

#include "runtime/problem.h"

#include <stdio.h>

/* Opens a file for reading, or says why not. */
FILE *file_open(const char *path, struct poolc_error *error);

/* Returns the bytes, followed by a NUL, for the caller to free. Refuses a file of more than `limit` bytes. */
char *file_read(const char *path, size_t limit, size_t *size, struct poolc_error *error);

struct output_file {
    FILE *stream;
    char *path;
    char *temporary; /* NULL for a device or a pipe, which is written in place */
};

/* Opens a stream to a temporary file beside `path`, making missing folders. On failure `file` is zeroed. */
enum poolc_status output_open(struct output_file *file, const char *path, struct poolc_error *error);

/* Closes the files and, if every write succeeded, moves them all into place. Else it discards them. */
enum poolc_status output_commit(struct output_file *files, int count, struct poolc_error *error);

/* Closes and removes the temporary files. Zeroed and committed entries are passed over. */
void output_discard(struct output_file *files, int count);

#endif
