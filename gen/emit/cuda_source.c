/* Prints GPU kernels as CUDA C++. */
#include "gen/emit/c_printer.h"
#include "gen/emit/cuda.h"
#include "templates/templates.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

int cuda_arch_number(const char *arch, struct poolc_error *error)
{
    const char *digits = is_cuda_arch(arch) ? arch + strlen("sm_") : "";
    size_t length = strspn(digits, "0123456789");
    int number = length <= 4 && !digits[length] && digits[0] != '0' ? (int)strtol(digits, NULL, 10) : 0;
    if (number >= CUDA_OLDEST_ARCH)
        return number;
    error_set(error, POOLC_BAD_ARGUMENT, NULL,
              "unknown architecture \"%.64s\": poolc compiles for sm_%d and later, such as sm_90", arch,
              CUDA_OLDEST_ARCH);
    return 0;
}

const char *cuda_symbol(struct text_pool *pool, const char *name, enum poolc_cuda_variant variant)
{
    return pool_printf(pool, "%s%s%s", cuda_variant_names[variant], name ? "_" : "", name ? name : "");
}

/* Told how many blocks must fit on a multiprocessor, ptxas issues as many loads ahead as that leaves
 * registers for. Untold, it saves registers so that more fit. Room for 512 threads leaves each 128, but the
 * narrow variant's many loads would then spill. */
static const char *least_blocks(struct text_pool *pool, const struct gpu_kernel *kernel,
                                enum poolc_cuda_variant variant)
{
    enum { RESIDENT_THREADS = 512 };
    if (variant != POOLC_CUDA_WIDE)
        return ", 1";
    return kernel->staggers_loads
               ? ""
               : pool_printf(pool, ", %d", (RESIDENT_THREADS - 1) / kernel->rules.usual.threads + 1);
}

static const char *units_per_block(struct text_pool *pool, const struct poolc_cuda_geometry *geometry,
                                   const char *index)
{
    if (geometry->across)
        return pool_printf(pool, "(%s)(blockDim.x / (unsigned)sizes.at[0])", index);
    if (geometry->shrinks)
        return pool_printf(pool, "(%s)(blockDim.x / %d)", index,
                           geometry->threads / geometry->units_per_block);
    return pool_printf(pool, "%d", geometry->units_per_block);
}

static void print_kernel(struct c_printer *printer, const struct cuda_function *function,
                         enum poolc_cuda_variant variant)
{
    const struct ir_kernel *kernel = function->kernel.variants[variant];
    const struct poolc_cuda_rules *rules = &function->kernel.rules;
    const struct poolc_cuda_geometry *geometry = variant == POOLC_CUDA_HUGE ? &rules->huge : &rules->usual;
    struct text *out = &printer->code;
    text_printf(out, "extern \"C\" __global__ void __launch_bounds__(%d%s) %s(\n    ", geometry->threads,
                least_blocks(&printer->pool, &function->kernel, variant),
                cuda_symbol(&printer->pool, function->name, variant));
    const struct ir_buffer *buffer = kernel->buffers, *end = buffer + kernel->buffer_count;
    for (; buffer < kernel->buffers + rules->tensor_count; buffer++)
        text_printf(out, "%s%s *__restrict__ %s, ", buffer->kind == IR_INPUT ? "const " : "",
                    c_scalar_type(buffer->scalar), buffer->name);
    text_printf(out, "int64_t units%s)\n{\n", kernel->parameters ? ", const open_sizes sizes" : "");
    if (kernel->parameters)
        text_printf(out, "    const int64_t *const %s = sizes.at;\n", buffer++->name);

    const char *index = c_scalar_type(kernel->index);
    text_printf(out, "    const %s first = (%s)blockIdx.x * %s, last = (%s)units;\n", index, index,
                units_per_block(&printer->pool, geometry, index), index);
    for (int64_t offset = 0; buffer < end; buffer++) {
        const char *type = c_scalar_type(buffer->scalar);
        text_printf(out, "    %s *const %s = (%s *)&poolc_shared[%" PRId64 "];\n", type, buffer->name, type,
                    offset);
        offset += buffer->elements / buffer->alignment;
    }
    c_print_body(printer, kernel);
    text_printf(out, "}\n");
}

void cuda_print_function(struct c_printer *printer, const struct cuda_function *function)
{
    printer->dialect = &c_cuda_dialect;
    text_printf(&printer->code, "\n/* %s\n * %s */\n", function->key, function->kernel.report.text);
    print_kernel(printer, function, POOLC_CUDA_WIDE);
    text_printf(&printer->code, "\n/* The same, for tensors that are aligned only as an element. */\n");
    print_kernel(printer, function, POOLC_CUDA_NARROW);
    if (!function->kernel.rules.open_entries)
        return;
    text_printf(&printer->code, "\n/* For samples beyond 32-bit indices. */\n");
    print_kernel(printer, function, POOLC_CUDA_HUGE);
}

void cuda_finish_kernels(struct c_printer *printer, struct text *out)
{
    text_printf(&printer->code, "\n} // namespace poolc_device\n");
    text_fill(out, template_cuda_prelude_cu, (const char *[]){"VERSION", POOLC_VERSION, NULL});
    c_flush(printer, out, false);
    out->failed |= !c_close(printer);
}

void cuda_print_kernels(const struct cuda_function *functions, int count, struct text *out)
{
    struct c_printer printer = {0};
    for (int i = 0; i < count; i++)
        cuda_print_function(&printer, &functions[i]);
    cuda_finish_kernels(&printer, out);
}
