/* NumPy's .npy files. Versions 1 to 3 are read, in either byte order and either axis order. */
#ifndef POOLC_FILES_NPY_H
#define POOLC_FILES_NPY_H

#include "files/output_files.h"
#include "problem/operands.h"

#include <stdio.h>

enum { NPY_MAX_AXES = 32, NPY_MAX_HEADER = 65535 };

struct npy_header {
    char type[16]; /* such as "<f4" */
    bool fortran_order;
    int axes;
    int64_t shape[NPY_MAX_AXES];
};

/* `path` is for messages. */
enum poolc_status npy_read_header(FILE *stream, const char *path, struct npy_header *header,
                                  struct poolc_error *error);

/* Reads the rest of the stream into a tensor, or refuses it if its type or shape is not the tensor's. */
enum poolc_status npy_read_data(FILE *stream, const char *path, const struct npy_header *header,
                                const struct operands *operands, int tensor, struct poolc_error *error);

/* Both of the above, from a file. */
enum poolc_status npy_load(const char *path, const struct operands *operands, int tensor,
                           struct poolc_error *error);

/* A failure shows in the stream's error flag. */
void npy_write(FILE *stream, const struct operands *operands, int tensor);

struct npy_content {
    const struct operands *operands;
    int tensor;
};

/* An output that holds `content`, which need not be set before the file is written. */
struct output_file npy_output(const char *path, const struct npy_content *content);

#endif
