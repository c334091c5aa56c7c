/* Reading a file. output_files.h writes them. */
#ifndef POOLC_FILES_FILE_H
#define POOLC_FILES_FILE_H

#include "problem/problem.h"

#include <stdio.h>

/* Opens a file for reading, or says why not. */
FILE *file_open(const char *path, struct poolc_error *error);

/* Returns the bytes, followed by a NUL, for the caller to free. Refuses a file of more than `limit` bytes. */
char *file_read(const char *path, size_t limit, size_t *size, struct poolc_error *error);

#endif
