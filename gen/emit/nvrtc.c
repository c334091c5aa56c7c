/* From CUDA text to PTX or a cubin. */
#include "gen/emit/cuda.h"
#include "gen/emit/nvrtc_library.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_ARCHS = 256 };

struct code_kind {
    int arch;
    bool ptx;
};

/* A cubin also runs on later GPUs of its major version, and PTX on every later one. */
static enum poolc_status choose_kind(const struct nvrtc *nvrtc, const struct nvrtc_request *request,
                                     int wanted, struct code_kind *kind, struct poolc_error *error)
{
    int archs[MOST_ARCHS], count = 0, nearest = 0;
    if (nvrtc->arch_count(&count) || count > MOST_ARCHS || nvrtc->archs(archs))
        return error_set(error, POOLC_FAILED, NULL, "NVRTC does not list its architectures");
    for (int i = 0; i < count; i++)
        if (archs[i] <= wanted && archs[i] > nearest)
            nearest = archs[i];
    *kind = (struct code_kind){nearest, request->format == CUDA_PTX || nearest / 10 != wanted / 10};
    if (nearest == wanted || (request->for_own_gpu && nearest >= CUDA_OLDEST_ARCH))
        return POOLC_OK;

    struct text list = {0};
    for (int i = 0; i < count; i++)
        if (archs[i] >= CUDA_OLDEST_ARCH)
            text_printf(&list, "%ssm_%d", list.size ? ", " : "", archs[i]);
    error_set(error, POOLC_BAD_ARGUMENT, NULL, "unknown architecture \"sm_%d\": NVRTC %d.%d compiles for %s",
              wanted, nvrtc->major, nvrtc->minor, list.data ? list.data : "none that poolc supports");
    free(list.data);
    return POOLC_BAD_ARGUMENT;
}

static enum poolc_status report(const struct nvrtc *nvrtc, nvrtc_program program, unsigned result,
                                struct poolc_error *error)
{
    if (result == NVRTC_NO_MEMORY)
        return error_no_memory(error);
    size_t size = 0;
    char *log = program && !nvrtc->log_size(program, &size) ? calloc(size + 1, 1) : NULL;
    if (log)
        nvrtc->log(program, log);
    error_set(error, POOLC_FAILED, NULL, "NVRTC failed (%s): %s", nvrtc->error_string(result),
              log ? log : "");
    free(log);
    return POOLC_FAILED;
}

static unsigned take_code(const struct nvrtc *nvrtc, nvrtc_program program, bool ptx, struct blob *blob)
{
    unsigned result = (ptx ? nvrtc->ptx_size : nvrtc->cubin_size)(program, &blob->size);
    if (result)
        return result;
    blob->data = malloc(blob->size);
    if (!blob->data)
        return NVRTC_NO_MEMORY;
    result = (ptx ? nvrtc->ptx : nvrtc->cubin)(program, blob->data);
    blob->size -= ptx; /* its NUL */
    if (result) {
        free(blob->data);
        blob->data = NULL;
    }
    return result;
}

static enum poolc_status compile(const struct nvrtc *nvrtc, const char *source, struct code_kind kind,
                                 struct blob *blob, struct poolc_error *error)
{
    char target[64];
    snprintf(target, sizeof target, "--gpu-architecture=%s_%d", kind.ptx ? "compute" : "sm", kind.arch);

    /* The last two skip built-in headers that kernels do not use, and a cache for which NVRTC starts the
     * driver. They came with NVRTC 12.4 and 12.9. */
    const char *options[] = {target, "--fmad=false", "--minimal", "--no-cache"};
    int version = 100 * nvrtc->major + nvrtc->minor;
    int option_count = 2 + (version >= 1204) + (version >= 1209);

    nvrtc_program program = NULL;
    unsigned result = nvrtc->create(&program, source, "poolc.cu", 0, NULL, NULL);
    if (!result)
        result = nvrtc->compile(program, option_count, options);
    if (!result)
        result = take_code(nvrtc, program, kind.ptx, blob);
    enum poolc_status status = result ? report(nvrtc, program, result, error) : POOLC_OK;
    if (program)
        nvrtc->destroy(&program);
    return status;
}

enum poolc_status nvrtc_compile(const struct nvrtc_request *request, struct blob *blob, char *producer,
                                struct poolc_error *error)
{
    struct nvrtc nvrtc = {0};
    int number = cuda_arch_number(request->arch, error);
    enum poolc_status status = number ? nvrtc_open(&nvrtc, error) : POOLC_BAD_ARGUMENT;
    if (status != POOLC_OK)
        return status;
    if (request->for_own_gpu && nvrtc.major > nvrtc.driver_major)
        return error_set(error, POOLC_UNAVAILABLE, NULL,
                         "NVRTC %d.%d is too new for the driver, which is for CUDA %d: update the driver, or "
                         "install NVRTC %d",
                         nvrtc.major, nvrtc.minor, nvrtc.driver_major, nvrtc.driver_major);
    if (producer)
        snprintf(producer, CUDA_PRODUCER_SIZE, "NVRTC %d.%d", nvrtc.major, nvrtc.minor);
    struct code_kind kind = {0};
    status = choose_kind(&nvrtc, request, number, &kind, error);
    return status == POOLC_OK ? compile(&nvrtc, request->source, kind, blob, error) : status;
}
