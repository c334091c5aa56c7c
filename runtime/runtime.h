/* The inside of a runtime, for its own parts and for the program's commands. */
#ifndef POOLC_RUNTIME_H
#define POOLC_RUNTIME_H

#include "problem/cpu.h"
#include "runtime/registry.h"

#ifndef TABLES_ONLY
#include "jit_cache/cache.h"
#include "runtime/cuda_context.h"
#endif

enum { COUNTER_COUNT = POOLC_CACHE_WRITE_FAULTS + 1 };

struct poolc_runtime {
    struct registry cpu_kernels;
    struct map table_rows; /* as runtime/rows.h keeps them; written under the lock of cpu_kernels */
    const char *cpu;       /* to compile for; NULL on a machine without a JIT */
    cpu_features features; /* the most that a kernel may use */
    shared_count counts[COUNTER_COUNT];
#ifndef TABLES_ONLY
    struct cuda_state cuda;
    struct cache images, tunings;
    _Atomic int write_fault;         /* the last that POOLC_CACHE_WRITE_FAULTS counted, or 0 */
    char *generator_path, *spec_log; /* either may be NULL */
    bool generator_off;
    generator_function *_Atomic generate;
#endif
};

/* Limits kernels to the CPU of that name. NULL, "" and "native" stand for this machine's. */
enum poolc_status runtime_choose_cpu(struct poolc_runtime *runtime, const char *name,
                                     struct poolc_error *error);

/* Says that a shape has no kernel, why none can be made, and which spec would give one. */
enum poolc_status runtime_report_missing(const struct problem *problem, const char *cause,
                                         struct poolc_error *error);

/* What a system supplies: Linux in most of os/, and every other in os/tables_only.c */

/* Fills in what the options and the environment decide. runtime_release undoes it, also after a failure. */
enum poolc_status runtime_configure(struct poolc_runtime *runtime, struct poolc_options *options,
                                    struct poolc_error *error);
void runtime_release(struct poolc_runtime *runtime);

/* Adds the problem to the spec log, if there is one and it lacks it. Given none, only makes sure that it
 * could. */
enum poolc_status runtime_log(const struct poolc_runtime *runtime, const struct problem *problem,
                              struct poolc_error *error);

/* Makes the kernel of a shape that no table has, or returns NULL. */
struct poolc_kernel *runtime_obtain(struct poolc_runtime *runtime, const struct problem *problem,
                                    const char *key, struct poolc_error *error);

#ifndef TABLES_ONLY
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

#endif

#endif
