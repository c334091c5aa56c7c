/* A runnable kernel. Each kind of device has a struct that begins with poolc_kernel, and a kernel_kind. */
#ifndef POOLC_RUNTIME_KERNEL_H
#define POOLC_RUNTIME_KERNEL_H

#include "problem/generator.h"
#include "problem/problem.h"

/* The checked arguments of a run whose batch is not empty. */
struct checked_run {
    const struct problem *problem;        /* the kernel's, with this run's sizes in place of open ones */
    int64_t input[POOLC_MAX_RANK + 2];    /* the shape of x in memory order, so the batch comes first */
    void *tensors[POOLC_MAX_TENSORS + 1]; /* the inputs, the outputs, and then `input` */
    struct poolc_run_options options;
};

struct kernel_kind {
    enum poolc_status (*run)(const struct poolc_kernel *kernel, const struct checked_run *run,
                             struct poolc_error *error);
    void (*free)(struct poolc_kernel *kernel);
};

struct poolc_kernel {
    const struct kernel_kind *kind;
    int64_t max_batch;
    int64_t input[POOLC_MAX_RANK + 2]; /* the shape of x for a batch of 0 */
    struct signature signature;
    struct problem problem;
    char key[POOLC_KEY_SIZE];
    struct poolc_kernel *next; /* in its registry */
    int aliases;               /* the spellings under which its registry knows it */
};

void kernel_init(struct poolc_kernel *kernel, const struct kernel_kind *kind, const struct problem *problem);

/* For a kernel that no registry owns. It may be NULL. */
void kernel_free(struct poolc_kernel *kernel);

struct cpu_kernel {
    struct poolc_kernel base;
    kernel_function *function;
    int64_t units_per_sample;
    int64_t work_per_sample; /* if no size is open */
    void *code;              /* NULL if the function is the program's own */
    size_t code_size;
};

enum poolc_status cpu_kernel_run(const struct poolc_kernel *base, const struct checked_run *run,
                                 struct poolc_error *error);

/* These make a cpu_kernel, and return NULL on failure. The image is copied. */
struct poolc_kernel *kernel_from_image(const struct problem *problem, const struct kernel_image *image,
                                       struct poolc_error *error);
struct poolc_kernel *kernel_from_function(const struct problem *problem, kernel_function *function,
                                          int64_t units_per_sample, struct poolc_error *error);

#endif
