/* A pass's tensors as plain dense arrays, the form in which cases and .npy files hold them. */
#ifndef POOLC_OPERANDS_H
#define POOLC_OPERANDS_H

#include "problem/problem.h"

struct array {
    enum poolc_dtype dtype;
    int64_t count;
    void *data;
};

/* Integers beyond 2^53 need the exact functions below. Setting rounds a float to the dtype. */
double array_get(const struct array *array, int64_t i);
void array_set(const struct array *array, int64_t i, double value);
long double array_get_exact(const struct array *array, int64_t i);
int64_t array_get_integer(const struct array *array, int64_t i);
void array_set_integer(const struct array *array, int64_t i, int64_t value);

size_t array_bytes(const struct array *array);

struct operands {
    const struct problem *problem;
    int64_t batch;
    struct signature signature;
    int count;
    struct array arrays[POOLC_MAX_TENSORS]; /* in the signature's order; a slice is held without its gaps */
};

/* Allocates zeroed arrays. `problem` must outlive them. They may be freed even after a failure. */
enum poolc_status operands_create(struct operands *operands, const struct problem *problem, int64_t batch,
                                  struct poolc_error *error);
void operands_free(struct operands *operands);

/* Where element `offset` of a plane lies in its array. Planes are numbered n * channels + c. */
int64_t operands_place(const struct operands *operands, int tensor, int64_t plane, int64_t offset);

/* Writes an element's name, such as y[0, 3, 1, 2]. */
enum { ELEMENT_NAME_SIZE = 96 };
void operands_name_element(const struct operands *operands, int tensor, int64_t place,
                           char name[ELEMENT_NAME_SIZE]);

/* Copy a tensor to and from the buffer that a kernel sees, leaving the gaps of a slice alone. */
void operands_to_buffer(const struct operands *operands, int tensor, void *buffer);
void operands_from_buffer(const struct operands *operands, int tensor, const void *buffer);

/* A slice is `count` runs of `bytes` each, `step` bytes apart. A dense tensor is one run. */
struct runs {
    size_t count, bytes, step;
};
struct runs operands_runs(const struct operands *operands, int tensor);

#endif
