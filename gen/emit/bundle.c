#include "gen/emit/bundle.h"

#include <ctype.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum {
    CALL_ALLOWANCE = 256, /* beside a kernel's frame: its wrapper, alignment, and soft-float routines */
    SPILL_ALLOWANCE = 1024,
    SCRATCH_ALIGNMENT = 64,
};

static const char *as_identifier(struct text_pool *pool, const char *text)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    struct text identifier = {0};
    if (strspn(text, letters) == 0)
        text_printf(&identifier, "poolc_");
    for (; *text; text++)
        text_append(&identifier, strchr(letters, *text) || isdigit((unsigned char)*text) ? text : "_", 1);
    return pool_take(pool, &identifier);
}

static int64_t scratch_bytes(const struct ir_kernel *kernel)
{
    int64_t bytes = 0;
    for (int i = 0; i < kernel->buffer_count; i++)
        if (kernel->buffers[i].kind == IR_SCRATCH)
            bytes += kernel->buffers[i].elements * ir_scalar_size(kernel->buffers[i].scalar);
    return bytes;
}

static int64_t kernel_stack(const struct bundle *bundle, const struct bundle_kernel *kernel)
{
    return bundle->measured ? kernel->frame + CALL_ALLOWANCE : scratch_bytes(kernel->ir);
}

int64_t bundle_stack(const struct bundle *bundle, const struct bundle_function *function)
{
    int64_t most = 0;
    for (int v = 0; v < bundle->variant_count; v++)
        if (kernel_stack(bundle, &function->kernels[v]) > most)
            most = kernel_stack(bundle, &function->kernels[v]);
    return most;
}

const char *bundle_row_cpu(const struct target *variant)
{
    return variant->architecture == ARCH_X86_64 ? variant->name : "";
}

/* Checks */

/* Such as f32x4, which emitted C defines. */
static bool names_a_vector_type(const char *name)
{
    static const char digits[] = "0123456789";
    size_t width = strchr("iuf", name[0]) ? strspn(name + 1, digits) : 0;
    const char *lanes = name + 1 + width;
    return width > 0 && lanes[0] == 'x' && lanes[1] && !lanes[1 + strspn(lanes + 1, digits)];
}

static enum poolc_status check_function(const struct bundle *bundle, const struct bundle_function *function,
                                        struct poolc_error *error)
{
    if (strcmp(function->name, bundle->table) == 0)
        return error_refuse(error, "name",
                            "is also that of the output's table; change it or the output's name");
    if (names_a_vector_type(function->name))
        return error_refuse(error, "name", "would clash with a vector type in generated C; choose another");

    const struct target *target = bundle->variants[0];
    struct signature signature = problem_signature(function->problem);
    for (int i = 0; i < signature.inputs + signature.outputs && target->index_bits == 32; i++) {
        int64_t bytes = tensor_bytes(function->problem, &signature.tensors[i], function->batch);
        if (bytes > INT32_MAX)
            return error_refuse(error, "input",
                                "makes %s %" PRId64 " bytes long; on %s a tensor has at most %d",
                                signature.tensors[i].name, bytes, target->name, INT32_MAX);
    }
    return POOLC_OK;
}

/* Building */

static enum poolc_status lower(struct bundle *bundle, struct bundle_function *function, int variant,
                               int64_t max_scratch, struct poolc_error *error)
{
    struct kernel_request request = {.problem = function->problem,
                                     .target = bundle->variants[variant],
                                     .schedule = function->schedules[variant],
                                     .max_scratch = max_scratch > 0 ? max_scratch : 1};
    struct poolc_error fault = {0};
    struct ir_kernel *kernel = kernel_build(&request, NULL, &fault);
    if (!kernel)
        return error_set(error, (enum poolc_status)fault.status, fault.key, "%s", fault.message);
    if (function->kernels[variant].ir)
        ir_kernel_free(function->kernels[variant].ir);
    function->kernels[variant].ir = kernel;
    return POOLC_OK;
}

static enum poolc_status build_kernels(struct bundle *bundle, struct bundle_function *function,
                                       struct poolc_error *error)
{
    function->kernels = pool_allocate(&bundle->pool, bundle->variant_count * sizeof *function->kernels);
    if (!function->kernels)
        return error_no_memory(error);

    int64_t max_scratch = DEFAULT_MAX_SCRATCH;
    if (bundle->max_stack && bundle->max_stack - SPILL_ALLOWANCE < max_scratch)
        max_scratch = bundle->max_stack - SPILL_ALLOWANCE;
    enum poolc_status status = POOLC_OK;
    for (int v = 0; v < bundle->variant_count && status == POOLC_OK; v++) {
        function->kernels[v].symbol =
            pool_printf(&bundle->pool, "poolc_%s_%s", as_identifier(&bundle->pool, bundle->variants[v]->name),
                        function->name);
        status = lower(bundle, function, v, max_scratch, error);
    }
    return status;
}

/* Orders functions so that those with the same kernels are equal. */
static int compare_kernels(const void *left, const void *right)
{
    const struct bundle_function *a = left;
    const struct bundle_function *b = right;
    int order = strcmp(a->key, b->key);
    for (int v = 0; v < TARGET_MAX_VARIANTS && order == 0; v++)
        order = strcmp(a->schedules[v] ? a->schedules[v] : "", b->schedules[v] ? b->schedules[v] : "");
    return order;
}

static enum poolc_status build_function(struct bundle *bundle, struct bundle_function *function, void **built,
                                        struct poolc_error *error)
{
    enum poolc_status status = check_function(bundle, function, error);
    if (status != POOLC_OK)
        return status;

    char key[POOLC_KEY_SIZE];
    problem_key(function->problem, key);
    function->key = pool_printf(&bundle->pool, "%s", key);
    struct bundle_function **first = (struct bundle_function **)tsearch(function, built, compare_kernels);
    if (!first)
        return error_no_memory(error);
    if (*first == function)
        return build_kernels(bundle, function, error);
    function->kernels = (*first)->kernels;
    function->borrows = true;
    return POOLC_OK;
}

static void leave_alone(void *function)
{
    (void)function;
}

enum poolc_status bundle_build(struct bundle *bundle, struct poolc_error *error)
{
    bundle->culprit = -1;
    bundle->identifier = as_identifier(&bundle->pool, bundle->stem);
    bundle->table = pool_printf(&bundle->pool, "%s_table", bundle->identifier);
    if (bundle->count == 0)
        return error_set(error, POOLC_REFUSED, NULL, "there is no spec to compile");

    void *built = NULL;
    enum poolc_status status = POOLC_OK;
    for (int i = 0; i < bundle->count && status == POOLC_OK; i++) {
        status = build_function(bundle, &bundle->functions[i], &built, error);
        bundle->culprit = status == POOLC_OK ? -1 : i;
    }
    tdestroy(built, leave_alone);
    if (status == POOLC_OK && bundle->pool.failed)
        return error_no_memory(error);
    return status;
}

void bundle_free(struct bundle *bundle)
{
    for (int i = 0; i < bundle->count; i++) {
        struct bundle_function *function = &bundle->functions[i];
        for (int v = 0; v < bundle->variant_count && function->kernels && !function->borrows; v++)
            if (function->kernels[v].ir)
                ir_kernel_free(function->kernels[v].ir);
    }
    pool_free(&bundle->pool);
}

/* The limit on the stack */

static enum poolc_status shrink(struct bundle *bundle, struct bundle_function *function, int variant,
                                struct poolc_error *error)
{
    const struct bundle_kernel *kernel = &function->kernels[variant];
    int64_t stack = kernel_stack(bundle, kernel);
    int64_t scratch = scratch_bytes(kernel->ir);
    enum poolc_status status = POOLC_OK;
    if (scratch > 0)
        status = lower(bundle, function, variant, scratch - (stack - bundle->max_stack) - SCRATCH_ALIGNMENT,
                       error);
    if (status != POOLC_OK || scratch_bytes(kernel->ir) < scratch)
        return status;
    return error_set(error, POOLC_REFUSED, NULL,
                     "needs %" PRId64 " bytes of stack on %s; --max-stack is %" PRId64, stack,
                     bundle->variants[variant]->name, bundle->max_stack);
}

/* Sets `changed` if some kernel was over the limit and has been planned again. */
static enum poolc_status shrink_all(struct bundle *bundle, bool *changed, struct poolc_error *error)
{
    *changed = false;
    for (int i = 0; i < bundle->count && bundle->max_stack; i++) {
        struct bundle_function *function = &bundle->functions[i];
        for (int v = 0; v < bundle->variant_count && !function->borrows; v++) {
            if (kernel_stack(bundle, &function->kernels[v]) <= bundle->max_stack)
                continue;
            enum poolc_status status = shrink(bundle, function, v, error);
            if (status != POOLC_OK) {
                bundle->culprit = i;
                return status;
            }
            *changed = true;
        }
    }
    return POOLC_OK;
}

enum poolc_status bundle_compile(struct bundle *bundle, bundle_compiler *compiler, enum llvm_format format,
                                 struct output *output, struct poolc_error *error)
{
    enum poolc_status status = POOLC_OK;
    for (bool again = true; again && status == POOLC_OK;) {
        *output = (struct output){0};
        status = compiler(bundle, format, output, error);
        if (status == POOLC_OK)
            status = shrink_all(bundle, &again, error);
        if (again || status != POOLC_OK) {
            free(output->data);
            output->data = NULL;
        }
    }
    return status;
}
