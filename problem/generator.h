/* What the runtime and the generator agree on: the kernel's signature and the call that compiles one. */
#ifndef POOLC_GENERATOR_H
#define POOLC_GENERATOR_H

#include "problem/error.h"

/* Computes work units [first, last). Sample n owns the units from n * units_per_sample on, and no unit
 * writes another's output. `tensors` holds the inputs, then the outputs, and for a problem with an open size
 * then the shape of x as int64_t[rank + 2], which problem_bind has accepted. */
typedef void kernel_function(void *const *tensors, int64_t first, int64_t last);

enum { SCHEDULE_TEXT_SIZE = 256 };

struct schedule_report {
    char text[SCHEDULE_TEXT_SIZE]; /* one line of key=value words */
    const char *reason;            /* a sentence for people */
};

enum { DEFAULT_MAX_SCRATCH = 48 * 1024 };

/* Scratch and spills together. The rest of 64 KiB is for the frames of a kernel's callers in poolc. */
enum { MAX_KERNEL_STACK = 60 * 1024 };

struct generator_request {
    const struct problem *problem;
    const char *cpu;      /* a name from gen/target.c, or a GPU architecture such as sm_90 */
    const char *schedule; /* in its text form; NULL lets the planner choose */
    bool for_own_gpu;     /* `cpu` is that of a GPU in this machine, so any code that runs there will do */
};

/* Flat, position-independent code that needs nothing but to be copied to an executable page. */
struct kernel_image {
    unsigned char *bytes; /* the caller frees it */
    size_t size;
    size_t entry; /* offset of the kernel_function */
    int64_t units_per_sample;
    char producer[32]; /* such as "LLVM 19.1.7" */
};

typedef enum poolc_status generator_function(const struct generator_request *request,
                                             struct kernel_image *image, struct poolc_error *error);

/* The generator library's entry, which the runtime looks up on its first miss. Any thread may call it. */
POOLC_API generator_function poolc_generate;

/* A hash of the sources. The runtime uses only a generator that was built from the same ones. */
POOLC_API extern const char poolc_generator_identity[];

#endif
