/* In place of nvrtc.c, in a build without the CUDA toolkit. */
#include "gen/emit/cuda.h"

enum poolc_status nvrtc_compile(const char *source, const char *arch, enum cuda_format format,
                                struct blob *blob, char *producer, struct poolc_error *error)
{
    (void)source, (void)format, (void)blob, (void)producer;
    if (!cuda_arch_number(arch, error))
        return POOLC_BAD_ARGUMENT;
    return error_set(error, POOLC_UNAVAILABLE, NULL,
                     "this poolc was built without CUDA, so it has no NVRTC to compile for %s", arch);
}
