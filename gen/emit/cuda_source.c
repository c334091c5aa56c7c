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

const char *cuda_symbol(struct text_pool *pool, const char *name, enum cuda_variant variant)
{
    return pool_printf(pool, "%s%s%s", variant == CUDA_WIDE ? CUDA_WIDE_NAME : CUDA_NARROW_NAME,
                       name ? "_" : "", name ? name : "");
}

/* Told how many blocks must fit on a multiprocessor, ptxas issues as many loads ahead as that leaves
 * registers for. Untold, it saves registers so that more fit. Room for 512 threads leaves each 128, but the
 * narrow variant's many loads would then spill. */
static const char *least_blocks(struct text_pool *pool, const struct gpu_kernel *kernel,
                                enum cuda_variant variant)
{
    enum { RESIDENT_THREADS = 512 };
    if (variant == CUDA_NARROW)
        return ", 1";
    return kernel->staggers_loads
               ? ""
               : pool_printf(pool, ", %d", (RESIDENT_THREADS - 1) / kernel->geometry.threads + 1);
}

static void print_kernel(struct c_printer *printer, const struct cuda_function *function,
                         enum cuda_variant variant)
{
    const struct ir_kernel *kernel = function->kernel.variants[variant];
    const struct cuda_geometry *geometry = &function->kernel.geometry;
    struct text *out = &printer->code;
    text_printf(out, "extern \"C\" __global__ void __launch_bounds__(%d%s) %s(\n    ", geometry->threads,
                least_blocks(&printer->pool, &function->kernel, variant),
                cuda_symbol(&printer->pool, function->name, variant));
    const struct ir_buffer *buffer = kernel->buffers, *end = buffer + kernel->buffer_count;
    for (; buffer < end && buffer->kind != IR_SHARED; buffer++)
        text_printf(out, "%s%s *__restrict__ %s, ", buffer->kind == IR_INPUT ? "const " : "",
                    c_scalar_type(buffer->scalar), buffer->name);
    text_printf(out, "int64_t units)\n{\n");

    const char *index = c_scalar_type(kernel->index);
    const char *units_per_block = geometry->shrinks
                                      ? pool_printf(&printer->pool, "(%s)(blockDim.x / %d)", index,
                                                    geometry->threads / geometry->units_per_block)
                                      : pool_printf(&printer->pool, "%d", geometry->units_per_block);
    text_printf(out, "    const %s first = (%s)blockIdx.x * %s, last = (%s)units;\n", index, index,
                units_per_block, index);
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
    print_kernel(printer, function, CUDA_WIDE);
    text_printf(&printer->code, "\n/* The same, for tensors that are aligned only as an element. */\n");
    print_kernel(printer, function, CUDA_NARROW);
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
