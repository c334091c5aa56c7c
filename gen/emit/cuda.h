/* The CUDA back end: kernels as CUDA C++, and NVRTC to make PTX or a cubin of that. */
#ifndef POOLC_EMIT_CUDA_H
#define POOLC_EMIT_CUDA_H

#include "gen/emit/blob.h"
#include "gen/emit/text.h"
#include "gen/ir/ir.h"
#include "problem/cuda_image.h"
#include "problem/generator.h"

enum cuda_format { CUDA_SOURCE, CUDA_PTX, CUDA_CUBIN };

struct gpu_kernel {
    struct ir_kernel *variants[POOLC_CUDA_VARIANTS];
    struct poolc_cuda_rules rules;
    bool staggers_loads; /* its loads would fill too many registers, so ptxas should not issue all first */
    struct schedule_report report;
};

struct cuda_function {
    const char *name;         /* NULL for the one kernel of a cached image */
    char key[POOLC_KEY_SIZE]; /* for a comment */
    struct gpu_kernel kernel;
};

/* The name of a variant's entry, in a module or in C++. */
const char *cuda_symbol(struct text_pool *pool, const char *name, enum poolc_cuda_variant variant);

/* Appends device code that stands alone, and holds all variants of each function. */
void cuda_print_kernels(const struct cuda_function *functions, int count, struct text *out);

/* The same in steps, so that each function's IR can be freed once it is printed. The printer starts zeroed,
 * and cuda_finish_kernels closes it. */
struct c_printer;
void cuda_print_function(struct c_printer *printer, const struct cuda_function *function);
void cuda_finish_kernels(struct c_printer *printer, struct text *out);

/* The number in a name such as sm_90. Returns 0, and says why, if there is none or it is too old. */
int cuda_arch_number(const char *arch, struct poolc_error *error);

enum { CUDA_PRODUCER_SIZE = sizeof((struct kernel_image *)0)->producer };

struct nvrtc_request {
    const char *source, *arch;
    enum cuda_format format;
    bool for_own_gpu; /* the code must suit this machine's driver, and may be for an earlier `arch`, or PTX */
};

/* Opens NVRTC if need be. `producer`, if not NULL, gets its name and version. Any thread may call this. */
enum poolc_status nvrtc_compile(const struct nvrtc_request *request, struct blob *blob, char *producer,
                                struct poolc_error *error);

#endif
