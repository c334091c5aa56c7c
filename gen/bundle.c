#include "gen/bundle.h"

#include "gen/shape_check.h"
#include "problem/min_max.h"
#include "problem/open.h"
#include "templates/taken_names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum {
    CALL_ALLOWANCE = 256,   /* beside a kernel's frame: its wrapper, alignment, and soft-float routines */
    SHAPE_ALLOWANCE = 96,   /* more for a wrapper that takes a shape, and holds that of y */
    SPILL_ALLOWANCE = 1024, /* of a stack limit, kept from scratch for the registers that a kernel spills */
};

const char *bundle_identifier(struct text_pool *pool, const char *text)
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

bool bundle_takes_shape(const struct bundle_function *function)
{
    return function->problem->open || function->batch == POOLC_OPEN;
}

static int64_t kernel_stack(const struct bundle *bundle, const struct bundle_function *function, int variant)
{
    const struct bundle_kernel *kernel = &function->kernels[variant];
    if (!bundle->measured)
        return kernel->scratch;
    return MAX(kernel->frame, function->check.frame) + CALL_ALLOWANCE +
           (bundle_takes_shape(function) ? SHAPE_ALLOWANCE : 0);
}

int64_t bundle_stack(const struct bundle *bundle, const struct bundle_function *function)
{
    int64_t most = 0;
    for (int v = 0; v < bundle->variant_count; v++)
        most = MAX(most, kernel_stack(bundle, function, v));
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
    if (target->architecture == ARCH_AARCH64 && neon_takes_name(function->name))
        return error_refuse(error, "name", "would clash with arm_neon.h; choose another");

    if (target->index_bits == 64)
        return POOLC_OK;
    struct problem least = least_problem(function->problem);
    return problem_check_32_bits(&least, function->batch == POOLC_OPEN ? 1 : function->batch, error);
}

enum poolc_status bundle_name_check(struct bundle *bundle, struct bundle_function *function,
                                    struct poolc_error *error)
{
    const char *second_name = pool_printf(&bundle->pool, "%s_output", function->name);
    for (int i = 0; i < bundle->count; i++)
        if (strcmp(bundle->functions[i].name, second_name) == 0)
            return error_refuse(error, "name",
                                "gives the function %s, since a size is open, but another spec has that "
                                "name; change one of them",
                                second_name);
    function->check.symbol = pool_printf(&bundle->pool, "poolc_check_%s", function->name);
    return POOLC_OK;
}

/* Building */

struct kernel_request bundle_request(const struct bundle *bundle, const struct bundle_function *function,
                                     int variant)
{
    struct kernel_request request = {.problem = function->problem,
                                     .target = bundle->variants[variant],
                                     .schedule = function->schedules[variant]};
    int64_t allowance = (int64_t)SPILL_ALLOWANCE
                        << (function->kernels ? function->kernels[variant].doublings : 0);
    if (bundle->max_stack && bundle->max_stack < DEFAULT_MAX_SCRATCH + allowance)
        request.max_scratch = MAX(bundle->max_stack - allowance, 1);
    return request;
}

struct ir_kernel *bundle_lower(struct bundle *bundle, const struct bundle_function *function, int variant,
                               struct poolc_error *error)
{
    struct bundle_kernel *kernel = &function->kernels[variant];
    struct kernel_request request = bundle_request(bundle, function, variant);
    request.schedule = kernel->schedule;
    struct ir_kernel *ir = bundle->build_ir(&request, NULL, error);
    if (!ir) {
        bundle->culprit = (int)(function - bundle->functions);
        return NULL;
    }
    kernel->units_per_sample = ir->units_per_sample;
    kernel->scratch = scratch_bytes(ir);
    return ir;
}

struct ir_kernel *bundle_lower_check(const struct bundle *bundle, const struct bundle_function *function)
{
    bool for_32_bits = bundle->variant_count > 0 && bundle->variants[0]->index_bits == 32;
    return shape_check_build(function->problem, function->batch, for_32_bits);
}

/* A symbol is poolc_CPU_NAME, so the name "v3_a" on x86-64 would collide with "a" on x86-64-v3. Such a name
 * gets a 0 in front, which no other name can have. */
static const char *kernel_symbol(struct bundle *bundle, const char *name, int variant)
{
    bool ambiguous = fnmatch("v[0-9]_*", name, 0) == 0;
    return pool_printf(&bundle->pool, "poolc_%s_%s%s",
                       bundle_identifier(&bundle->pool, bundle->variants[variant]->name),
                       ambiguous ? "0" : "", name);
}

static enum poolc_status name_kernels(struct bundle *bundle, struct bundle_function *function,
                                      struct poolc_error *error)
{
    function->kernels = pool_allocate(&bundle->pool, bundle->variant_count * sizeof *function->kernels);
    if (!function->kernels)
        return error_no_memory(error);
    for (int v = 0; v < bundle->variant_count; v++)
        function->kernels[v] = (struct bundle_kernel){.symbol = kernel_symbol(bundle, function->name, v),
                                                      .schedule = function->schedules[v]};
    return POOLC_OK;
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
    if (status == POOLC_OK && bundle_takes_shape(function))
        status = bundle_name_check(bundle, function, error);
    if (status != POOLC_OK)
        return status;

    char key[POOLC_KEY_SIZE];
    problem_key(function->problem, key);
    function->key = pool_printf(&bundle->pool, "%s", key);
    struct bundle_function **first = (struct bundle_function **)tsearch(function, built, compare_kernels);
    if (!first)
        return error_no_memory(error);
    if (*first == function)
        return name_kernels(bundle, function, error);
    function->kernels = (*first)->kernels;
    function->borrows = true;
    return POOLC_OK;
}

bool bundle_favour_size(struct bundle *bundle)
{
    struct target *copies = pool_allocate(&bundle->pool, bundle->variant_count * sizeof *copies);
    for (int v = 0; copies && v < bundle->variant_count; v++) {
        copies[v] = *bundle->variants[v];
        copies[v].small_code = true;
        bundle->variants[v] = &copies[v];
    }
    return copies != NULL;
}

static void leave_alone(void *function)
{
    (void)function;
}

enum poolc_status bundle_build(struct bundle *bundle, struct poolc_error *error)
{
    bundle->culprit = -1;
    bundle->build_ir = kernel_build;
    bundle->identifier = bundle_identifier(&bundle->pool, bundle->stem);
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
    pool_free(&bundle->pool);
}

/* The limit on the stack */

enum { MAX_CANDIDATES = 64 };

static int64_t stack_limit(const struct bundle *bundle)
{
    return bundle->max_stack && bundle->max_stack < MAX_KERNEL_STACK ? bundle->max_stack : MAX_KERNEL_STACK;
}

/* Compiles one kernel on its own, to learn its frame. */
static enum poolc_status measure(const struct bundle *bundle, const struct bundle_function *function,
                                 int variant, bundle_compiler *compiler, struct poolc_error *error)
{
    struct bundle_function alone = *function;
    alone.kernels += variant;
    struct bundle trial = {.functions = &alone,
                           .count = 1,
                           .variants = {bundle->variants[variant]},
                           .variant_count = 1,
                           .system = bundle->system,
                           .max_stack = bundle->max_stack,
                           .build_ir = bundle->build_ir,
                           .table = bundle->table};
    struct blob object = {0};
    enum poolc_status status = compiler(&trial, LLVM_OBJECT, &object, error);
    free(object.data);
    pool_free(&trial.pool);
    return status;
}

/* Takes the first of the planner's schedules that fits. Only compiling one shows how much it spills. If none
 * fits, scratch gives way to spills. */
static enum poolc_status fit_stack(struct bundle *bundle, struct bundle_function *function, int variant,
                                   bundle_compiler *compiler, struct poolc_error *error)
{
    struct kernel_request request;
    struct bundle_kernel *kernel = &function->kernels[variant];
    int64_t least = kernel_stack(bundle, function, variant);
    for (;; kernel->doublings++) {
        request = bundle_request(bundle, function, variant);
        struct schedule_report candidates[MAX_CANDIDATES];
        int count = kernel_candidates(&request, candidates, MAX_CANDIDATES);
        for (int i = 0; i < count && least > stack_limit(bundle); i++) {
            kernel->schedule = pool_printf(&bundle->pool, "%s", candidates[i].text);
            enum poolc_status status = measure(bundle, function, variant, compiler, error);
            if (status != POOLC_OK)
                return status;
            least = MIN(least, kernel_stack(bundle, function, variant));
        }
        if (least <= stack_limit(bundle) || !bundle->max_stack || request.max_scratch == 1)
            break;
    }
    if (least <= stack_limit(bundle))
        return POOLC_OK;
    return error_set(error, POOLC_REFUSED, NULL,
                     "needs %" PRId64 " bytes of stack on %s; --max-stack is %" PRId64, least,
                     request.target->name, bundle->max_stack);
}

/* Returns the first function that takes too much stack, or -1. */
static int first_over_limit(const struct bundle *bundle)
{
    for (int i = 0; i < bundle->count; i++)
        if (bundle_stack(bundle, &bundle->functions[i]) > stack_limit(bundle))
            return i;
    return -1;
}

enum poolc_status bundle_compile(struct bundle *bundle, bundle_compiler *compiler, enum llvm_format format,
                                 struct blob *blob, struct poolc_error *error)
{
    enum poolc_status status = compiler(bundle, format, blob, error);
    if (status != POOLC_OK || first_over_limit(bundle) < 0)
        return status;

    free(blob->data);
    *blob = (struct blob){0};
    while (status == POOLC_OK && (bundle->culprit = first_over_limit(bundle)) >= 0)
        for (int v = 0; v < bundle->variant_count && status == POOLC_OK; v++)
            status = fit_stack(bundle, &bundle->functions[bundle->culprit], v, compiler, error);
    return status == POOLC_OK ? compiler(bundle, format, blob, error) : status;
}
