/* Prints a bundle's header, and its source: the named functions, the table, the checks of shapes, then each
 * variant's kernels. */
#include "gen/bundle.h"
#include "gen/emit/c_printer.h"
#include "problem/table.h"
#include "templates/templates.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void bundle_print_parameters(struct text *out, const struct bundle_function *function)
{
    struct signature signature = problem_signature(function->problem);
    for (int i = 0; i < signature.inputs + signature.outputs; i++)
        text_printf(out, "%s%s%s *%s", i ? ", " : "", i < signature.inputs ? "const " : "",
                    dtypes[signature.tensors[i].dtype].c_type, signature.tensors[i].name);
    if (bundle_takes_shape(function))
        text_printf(out, ", const int64_t *input");
}

#define OUTPUT_SIGNATURE "int %s_output(const int64_t *input, int64_t *output)"

static void print_signature(struct text *out, const struct bundle_function *function)
{
    text_printf(out, "%s %s(", bundle_takes_shape(function) ? "int" : "void", function->name);
    bundle_print_parameters(out, function);
    text_printf(out, ")");
}

void bundle_declare_output_function(struct text *out, const struct bundle_function *function)
{
    if (bundle_takes_shape(function))
        text_printf(out, OUTPUT_SIGNATURE ";\n", function->name);
}

static void print_prototypes(struct text *out, const struct bundle_function *function)
{
    print_signature(out, function);
    text_printf(out, ";\n");
    bundle_declare_output_function(out, function);
}

static const char *cpu_list(struct bundle *bundle)
{
    struct text list = {0};
    for (int v = 0; v < bundle->variant_count; v++)
        text_printf(&list, "%s%s", v ? ", " : "", bundle->variants[v]->name);
    if (bundle->variant_count > 1)
        text_printf(&list, ", chosen at run time");
    return pool_take(&bundle->pool, &list);
}

static enum poolc_status finish(const struct bundle *bundle, struct text *text, struct blob *blob,
                                struct poolc_error *error)
{
    if (text->failed || bundle->pool.failed) {
        free(text->data);
        return error_set(error, POOLC_NO_MEMORY, NULL, "out of memory while printing C");
    }
    *blob = (struct blob){text->data, text->size};
    return POOLC_OK;
}

/* The header */

/* An open size is the layout's letter for it, and one that is pooled has "out" before that. */
static void describe_shape(struct text *out, const struct bundle_function *function,
                           const struct tensor *tensor)
{
    const struct problem *problem = function->problem;
    int64_t shape[POOLC_MAX_RANK + 2];
    int rank = tensor_shape(problem, tensor, function->batch, shape);
    for (int axis = 0; axis < rank; axis++) {
        char letter = (char)toupper(layout_name(problem->layout, problem->rank)[axis]);
        if (shape[axis] == POOLC_OPEN)
            text_printf(out, "[%s%c]", tensor->pooled && strchr("DHW", letter) ? "out " : "", letter);
        else
            text_printf(out, "[%" PRId64 "]", shape[axis]);
    }
}

static void describe_tensor(struct text *out, const struct bundle_function *function,
                            const struct tensor *tensor, const char *verb)
{
    text_printf(out, " * %s %s: %s ", verb, tensor->name, dtype_name(tensor->dtype));
    describe_shape(out, function, tensor);
    if (tensor->buffer_channels > function->problem->channels)
        text_printf(out, ", a slice of a buffer with %" PRId64 " channels", tensor->buffer_channels);
    text_printf(out, "\n");
}

void bundle_describe(struct text *out, const struct bundle_function *function)
{
    struct signature signature = problem_signature(function->problem);
    text_printf(out, "\n/* %s\n *\n", function->key);
    for (int i = 0; i < signature.inputs + signature.outputs; i++)
        describe_tensor(out, function, &signature.tensors[i], i < signature.inputs ? "Reads" : "Writes");
    if (!bundle_takes_shape(function))
        return;
    text_printf(out, " * input holds the %d sizes of ", function->problem->rank + 2);
    describe_shape(out, function, &(struct tensor){.pooled = false});
    text_printf(out, "; output gets those of ");
    describe_shape(out, function, &(struct tensor){.pooled = true});
    text_printf(out, "\n");
}

static void declare_function(struct text *out, const struct bundle *bundle,
                             const struct bundle_function *function)
{
    bundle_describe(out, function);
    text_printf(out,
                bundle->measured ? " * Stack: at most %" PRId64 " bytes */\n"
                                 : " * Stack: %" PRId64 " bytes of arrays, and what the compiler spills */\n",
                bundle_stack(bundle, function));
    print_prototypes(out, function);
}

enum poolc_status bundle_print_header(struct bundle *bundle, struct blob *blob, struct poolc_error *error)
{
    struct text functions = {0};
    for (int i = 0; i < bundle->count; i++)
        declare_function(&functions, bundle, &bundle->functions[i]);

    struct text out = {0};
    text_fill(&out, template_header_h,
              (const char *[]){"VERSION", POOLC_VERSION, "CPUS", cpu_list(bundle), "STEM", bundle->identifier,
                               "TABLE", bundle->table, "FUNCTIONS", pool_take(&bundle->pool, &functions),
                               NULL});
    return finish(bundle, &out, blob, error);
}

/* The source */

/* Lets a kernel use its CPU's instructions whatever flags the file is compiled with, and keeps it from being
 * copied into its named function. */
static void print_attributes(struct text *out, const struct target *target)
{
    if (target->vector_bytes == 0)
        return;
    if (target->architecture == ARCH_AARCH64 || target->architecture == ARCH_ARM || !target->features[0]) {
        text_printf(out, "__attribute__((noinline))\n");
        return;
    }
    text_printf(out, "__attribute__((noinline, target(\"");
    for (const char *letter = target->features; *letter; letter++)
        text_append(out, letter, *letter != '+');
    text_printf(out, "\")))%s\n", target->vector_bytes == 64 ? " POOLC_512_BIT" : "");
}

static void print_call(struct text *out, const struct bundle_function *function, int variant, int indent)
{
    const struct bundle_kernel *kernel = &function->kernels[variant];
    bool open = bundle_takes_shape(function);
    text_printf(out, "%*s%s(tensors, 0, %s%" PRId64 ");\n", indent, "", kernel->symbol,
                open ? "batch * " : "", (open ? 1 : function->batch) * kernel->units_per_sample);
}

void bundle_print_check_call(struct text *out, const struct bundle_function *function)
{
    text_printf(out,
                "    void *shapes[3];\n"
                "    shapes[0] = (void *)input;\n"
                "    shapes[1] = output;\n"
                "    shapes[2] = &batch;\n"
                "    %s(shapes, 0, 0);\n",
                function->check.symbol);
}

void bundle_print_output_function(struct text *out, const struct bundle_function *function,
                                  const char *linkage)
{
    text_printf(out, "\n%s" OUTPUT_SIGNATURE "\n{\n    int64_t batch;\n", linkage, function->name);
    bundle_print_check_call(out, function);
    text_printf(out, "    return batch < 0;\n}\n");
}

static void print_function(struct text *out, const struct bundle *bundle,
                           const struct bundle_function *function)
{
    struct signature signature = problem_signature(function->problem);
    int count = signature.inputs + signature.outputs;
    bool open = bundle_takes_shape(function);
    text_printf(out, "\n");
    print_signature(out, function);
    text_printf(out, "\n{\n    void *tensors[%d];\n", count + open);
    if (open) {
        text_printf(out, "    int64_t output[%d], batch;\n", function->problem->rank + 2);
        bundle_print_check_call(out, function);
        text_printf(out, "    if (batch <= 0)\n        return batch < 0;\n\n");
    }
    for (int i = 0; i < count; i++)
        text_printf(out, "    tensors[%d] = %s%s;\n", i, i < signature.inputs ? "(void *)" : "",
                    signature.tensors[i].name);
    if (open)
        text_printf(out, "    tensors[%d] = (void *)input;\n", count);
    for (int v = bundle->variant_count - 1; v > 0; v--) {
        text_printf(out, "    %sif (poolc_cpu_level() == %d)\n", v < bundle->variant_count - 1 ? "else " : "",
                    v);
        print_call(out, function, v, 8);
    }
    if (bundle->variant_count > 1)
        text_printf(out, "    else\n");
    print_call(out, function, 0, bundle->variant_count > 1 ? 8 : 4);
    text_printf(out, "%s}\n", open ? "    return 0;\n" : "");
    if (open)
        bundle_print_output_function(out, function, "");
}

static void print_interface(struct text *out, struct bundle *bundle)
{
    struct text declarations = {0};
    struct text kernels = {0};
    struct text functions = {0};
    struct text rows = {0};
    for (int i = 0; i < bundle->count; i++) {
        const struct bundle_function *function = &bundle->functions[i];
        print_prototypes(&declarations, function);
        print_function(&functions, bundle, function);
        if (function->check.symbol)
            text_printf(&kernels, "static poolc_kernel_function %s;\n", function->check.symbol);
        for (int v = 0; v < bundle->variant_count && !function->borrows; v++) {
            const struct bundle_kernel *kernel = &function->kernels[v];
            text_printf(&kernels, "static poolc_kernel_function %s;\n", kernel->symbol);
            text_printf(&rows, "    {%" PRId64 ", \"%s\",\n     \"%s\", %s},\n", kernel->units_per_sample,
                        function->key, bundle_row_cpu(bundle->variants[v]), kernel->symbol);
        }
    }
    struct text_pool *pool = &bundle->pool;
    bool x86 = bundle->variants[0]->architecture == ARCH_X86_64;
    text_fill(out, template_source_c,
              (const char *[]){"VERSION",
                               POOLC_VERSION,
                               "CPUS",
                               cpu_list(bundle),
                               "PRELUDE",
                               x86 ? template_x86_prelude_c : "",
                               "DECLARATIONS",
                               pool_take(pool, &declarations),
                               "KERNELS",
                               pool_take(pool, &kernels),
                               "CPU_LEVEL",
                               bundle->variant_count > 1 ? template_cpu_level_c : "",
                               "FUNCTIONS",
                               pool_take(pool, &functions),
                               "ROWS",
                               pool_take(pool, &rows),
                               "TABLE",
                               bundle->table,
                               "TABLE_VERSION",
                               pool_printf(pool, "%d", TABLE_VERSION),
                               NULL});
}

static void print_kernel(struct c_printer *printer, const struct bundle_function *function,
                         const char *symbol, const struct target *target, const struct ir_kernel *kernel)
{
    struct text *out = &printer->code;
    text_printf(out, "\n/* %s */\n", function->key);
    print_attributes(out, target);
    text_printf(out, "static void %s(void *const *tensors, int64_t first, int64_t last)\n{\n", symbol);
    for (int i = 0; i < kernel->buffer_count && kernel->buffers[i].kind != IR_SCRATCH; i++) {
        const struct ir_buffer *tensor = &kernel->buffers[i];
        const char *type = pool_printf(&printer->pool, "%s%s *", tensor->kind == IR_INPUT ? "const " : "",
                                       c_scalar_type(tensor->scalar));
        text_printf(out, "    %sconst %s = (%s)tensors[%d];\n", type, tensor->name, type, i);
    }
    c_print_body(printer, kernel);
    text_printf(out, "}\n");
}

void bundle_print_checks(struct text *out, struct c_printer *printer, const struct bundle *bundle)
{
    const struct target *plain = target_find("c99");
    printer->dialect = c_dialect_for(plain);
    for (const struct bundle_function *f = bundle->functions; f < bundle->functions + bundle->count; f++) {
        if (!f->check.symbol)
            continue;
        struct ir_kernel *check = bundle_lower_check(bundle, f);
        if (check)
            print_kernel(printer, f, f->check.symbol, plain, check);
        out->failed |= !check;
        ir_kernel_free(check);
    }
    if (printer->code.size > 0) {
        text_printf(
            out,
            "\n/* Checks of shapes. Each gives the shape of y and the batch, or only a batch of -1. */\n");
        c_flush(printer, out, false);
    }
}

static enum poolc_status print_variant(struct text *out, struct c_printer *printer, struct bundle *bundle,
                                       int variant, struct poolc_error *error)
{
    const struct target *target = bundle->variants[variant];
    printer->dialect = c_dialect_for(target);
    for (const struct bundle_function *f = bundle->functions; f < bundle->functions + bundle->count; f++) {
        if (f->borrows)
            continue;
        struct ir_kernel *kernel = bundle_lower(bundle, f, variant, error);
        if (!kernel)
            return (enum poolc_status)error->status;
        print_kernel(printer, f, f->kernels[variant].symbol, target, kernel);
        ir_kernel_free(kernel);
    }
    text_printf(out, "\n/* Kernels for %s */\n", target->name);
    c_flush(printer, out, variant == bundle->variant_count - 1);
    return POOLC_OK;
}

/* The kernels are printed first, since the interface above them needs their numbers of work units. */
enum poolc_status bundle_print_c(struct bundle *bundle, struct blob *blob, struct poolc_error *error)
{
    struct text kernels = {0};
    struct c_printer printer = {0};
    enum poolc_status status = POOLC_OK;
    bundle_print_checks(&kernels, &printer, bundle);
    for (int v = 0; v < bundle->variant_count && status == POOLC_OK; v++)
        status = print_variant(&kernels, &printer, bundle, v, error);
    kernels.failed |= !c_close(&printer);
    if (status != POOLC_OK) {
        free(kernels.data);
        return status;
    }

    struct text out = {0};
    print_interface(&out, bundle);
    text_join(&out, &kernels);
    return finish(bundle, &out, blob, error);
}
