/* The inside of a runtime, for its own parts and for the program's commands. */
#ifndef POOLC_RUNTIME_H
#define POOLC_RUNTIME_H

#include "jit_cache/cache.h"
#include "problem/cpu.h"
#include "runtime/cuda_context.h"
#include "runtime/registry.h"

enum { COUNTER_COUNT = POOLC_CACHE_WRITE_FAULTS + 1 };

struct poolc_runtime {
    struct registry cpu_kernels;
    struct map table_rows; /* the best row by key; written under the lock of cpu_kernels */
    const char *cpu;       /* to compile for; NULL on a machine without a JIT */
    cpu_features features; /* the most that a kernel may use */
    struct cuda_state cuda;
    struct cache images, tunings;
    _Atomic int write_fault;         /* the last that POOLC_CACHE_WRITE_FAULTS counted, or 0 */
    char *generator_path, *spec_log; /* either may be NULL */
    bool generator_off;
    generator_function *_Atomic generate;
    _Atomic int64_t counts[COUNTER_COUNT];
};

/* Fills in what the options and the environment decide. poolc_close undoes it, also after a failure. */
enum poolc_status runtime_configure(struct poolc_runtime *runtime, const struct poolc_options *options,
                                    struct poolc_error *error);

/* Opens the generator library and looks up one of its entries. Fails only as POOLC_UNAVAILABLE. */
void *runtime_generator_symbol(const struct poolc_runtime *runtime, const char *name,
                               struct poolc_error *error);

/* Calls the generator, opening its library first if need be. Touches neither cache nor tunings. */
enum poolc_status runtime_generate(struct poolc_runtime *runtime, const struct generator_request *request,
                                   struct kernel_image *image, struct poolc_error *error);

/* Compiles a CPU kernel with a schedule, or with the planner's if that is NULL, apart from cache, tunings and
 * registry. The caller frees it with kernel_free. */
struct poolc_kernel *runtime_compile(struct poolc_runtime *runtime, const struct problem *problem,
                                     const char *schedule, struct poolc_error *error);

/* The hash of the sources, which names the generator in cache keys. */
const char *runtime_identity(void);

/* Adds the problem to the spec file at `path` unless it is there. Given none, only makes sure that it could.
 */
enum poolc_status spec_log_add(const char *path, const struct problem *problem, struct poolc_error *error);

#endif
