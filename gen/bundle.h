/* A bundle is one ahead-of-time output: named functions, their kernels for each CPU, and a table of those. */
#ifndef POOLC_GEN_BUNDLE_H
#define POOLC_GEN_BUNDLE_H

#include "gen/emit/system.h"
#include "gen/gpu_kernel.h"

/* What is kept of a kernel after its IR, which is large, has been translated and freed. */
struct bundle_kernel {
    const char *symbol;
    const char *schedule; /* in text form; NULL lets the planner choose */
    int64_t units_per_sample;
    int64_t scratch; /* bytes of its arrays */
    int64_t frame;   /* bytes of stack, once machine code has been made */
    int doublings;   /* of the part of a stack limit that is kept for spills */
};

struct bundle_function {
    /* The caller's. */
    const char *name; /* a C identifier, which does not begin with poolc_ */
    const struct problem *problem;
    int64_t batch;                              /* may be POOLC_OPEN */
    const char *schedules[TARGET_MAX_VARIANTS]; /* by variant, in text form; NULL lets the planner choose */

    const char *key;
    struct bundle_kernel *kernels; /* by variant */
    bool borrows;                  /* its kernels are those of an earlier function */
    struct bundle_kernel check;    /* see gen/shape_check.h; it has a symbol if the function takes a shape */
};

struct bundle {
    /* The caller's. */
    const char *stem; /* any text: it is made an identifier */
    struct bundle_function *functions;
    int count;
    const struct target *variants[TARGET_MAX_VARIANTS]; /* one CPU, or those of target_variants */
    int variant_count;
    const struct system *system; /* for machine code */
    int64_t max_stack;           /* bytes; 0: MAX_KERNEL_STACK */

    struct ir_kernel *(*build_ir)(const struct kernel_request *request, struct schedule_report *report,
                                  struct poolc_error *error);
    const char *identifier, *table; /* of the stem, and STEM_table */
    bool measured;                  /* the kernels' frames are known */
    int culprit;                    /* after a failure, the function at fault, or -1 */
    struct text_pool pool;
};

/* Whether any size is open, so that the function takes the shape of x, and has NAME_output beside it. */
bool bundle_takes_shape(const struct bundle_function *function);

/* What a kernel is planned from. */
struct kernel_request bundle_request(const struct bundle *bundle, const struct bundle_function *function,
                                     int variant);

/* Has the bundle's variants favour small code. Returns false for want of memory. */
bool bundle_favour_size(struct bundle *bundle);

/* Checks the functions and names their kernels. Call bundle_free afterwards, even on failure. */
enum poolc_status bundle_build(struct bundle *bundle, struct poolc_error *error);
void bundle_free(struct bundle *bundle);

/* STEM.c, which stands alone, and STEM.h, which must be made after the code. */
enum poolc_status bundle_print_c(struct bundle *bundle, struct blob *blob, struct poolc_error *error);
enum poolc_status bundle_print_header(struct bundle *bundle, struct blob *blob, struct poolc_error *error);

/* STEM.ir, for the bundle's variants or else for any GPU. The caller frees it even on failure. */
enum poolc_status bundle_print_ir(struct bundle *bundle, bool for_gpu, struct blob *blob,
                                  struct poolc_error *error);

/* Makes a bundle's machine code and sets its kernels' frames. The generator library exports one. */
typedef enum poolc_status bundle_compiler(struct bundle *bundle, enum llvm_format format, struct blob *blob,
                                          struct poolc_error *error);
POOLC_API bundle_compiler poolc_compile_bundle;
bundle_compiler llvm_compile_bundle;

/* Calls `compiler`, giving other schedules to kernels that turn out to be over `max_stack`. */
enum poolc_status bundle_compile(struct bundle *bundle, bundle_compiler *compiler, enum llvm_format format,
                                 struct blob *blob, struct poolc_error *error);

/* Makes STEM.cu, STEM.ptx or STEM.cubin, and STEM.h, from the members that a bundle's caller sets. It takes
 * no variants, and a function's first schedule. CUDA_SOURCE needs neither NVRTC nor an architecture. */
enum poolc_status cuda_compile_bundle(struct bundle *bundle, enum cuda_format format, const char *arch,
                                      struct blob *code, struct blob *header, struct poolc_error *error);

/* For the files that print a bundle */

/* Plans and lowers a kernel and notes its facts. The caller frees the IR. On failure, sets the culprit and
 * `error`, which must not be NULL. */
struct ir_kernel *bundle_lower(struct bundle *bundle, const struct bundle_function *function, int variant,
                               struct poolc_error *error);

/* For a function that takes a shape: refuses it if NAME_output is taken, and else names its check. */
enum poolc_status bundle_name_check(struct bundle *bundle, struct bundle_function *function,
                                    struct poolc_error *error);

/* That check's IR, which the caller frees, or NULL for want of memory. */
struct ir_kernel *bundle_lower_check(const struct bundle *bundle, const struct bundle_function *function);

/* Prints all of the bundle's checks as static functions in C99, and flushes the printer. */
struct c_printer;
void bundle_print_checks(struct text *out, struct c_printer *printer, const struct bundle *bundle);

/* Statements that run a function's check on `input`, into the variables `output` and `batch`. */
void bundle_print_check_call(struct text *out, const struct bundle_function *function);

/* NAME_output: its prototype if the function has one, and its definition. */
void bundle_declare_output_function(struct text *out, const struct bundle_function *function);
void bundle_print_output_function(struct text *out, const struct bundle_function *function,
                                  const char *linkage);

/* The most stack that a call takes: all of it if the bundle is measured, else that of its arrays. */
int64_t bundle_stack(const struct bundle *bundle, const struct bundle_function *function);

/* Makes a C identifier of any text. */
const char *bundle_identifier(struct text_pool *pool, const char *text);

/* A function's tensors and any shape as C parameters, and a comment on their shapes that is left open. */
void bundle_print_parameters(struct text *out, const struct bundle_function *function);
void bundle_describe(struct text *out, const struct bundle_function *function);

/* How a table row names the CPU that a variant needs. */
const char *bundle_row_cpu(const struct target *variant);

#endif
