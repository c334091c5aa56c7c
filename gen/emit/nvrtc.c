/* NVRTC is 100 MB, so it is opened only when a GPU kernel is compiled. It then stays loaded. */
#include "gen/emit/cuda.h"

#include <dlfcn.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_ARCHS = 256 };

#define CALLS(X)                                                                                             \
    X(nvrtcVersion)                                                                                          \
    X(nvrtcGetErrorString)                                                                                   \
    X(nvrtcGetNumSupportedArchs)                                                                             \
    X(nvrtcGetSupportedArchs)                                                                                \
    X(nvrtcCreateProgram)                                                                                    \
    X(nvrtcDestroyProgram)                                                                                   \
    X(nvrtcCompileProgram)                                                                                   \
    X(nvrtcGetProgramLogSize)                                                                                \
    X(nvrtcGetProgramLog)                                                                                    \
    X(nvrtcGetPTXSize)                                                                                       \
    X(nvrtcGetPTX)                                                                                           \
    X(nvrtcGetCUBINSize)                                                                                     \
    X(nvrtcGetCUBIN)

struct nvrtc {
#define MEMBER(name) __typeof__ (&(name))(name);
    CALLS(MEMBER)
    int major, minor;
};

/* One that the process has loaded already, such as PyTorch's, is found by its name. */
static void *open_library(struct poolc_error *error)
{
    static const char *const usual[] = {"libnvrtc.so.13", "libnvrtc.so.12", CUDA_ROOT "/lib64/libnvrtc.so",
                                        CUDA_ROOT "/lib/libnvrtc.so"};
    const char *chosen = secure_getenv("POOLC_NVRTC");
    void *library = NULL;
    if (chosen && *chosen) {
        library = dlopen(chosen, RTLD_NOW | RTLD_LOCAL);
        if (!library)
            error_set(error, POOLC_UNAVAILABLE, NULL, "cannot open NVRTC, which $POOLC_NVRTC names (%s)",
                      dlerror());
        return library;
    }
    for (size_t i = 0; !library && i < sizeof usual / sizeof *usual; i++)
        library = dlopen(usual[i], RTLD_NOW | RTLD_LOCAL);
    if (!library)
        error_set(
            error, POOLC_UNAVAILABLE, NULL,
            "cannot find NVRTC: put libnvrtc.so.13 or .12 on the loader's path, or its path in $POOLC_NVRTC");
    return library;
}

static enum poolc_status open_nvrtc(struct nvrtc *nvrtc, struct poolc_error *error)
{
    void *library = open_library(error);
    if (!library)
        return POOLC_UNAVAILABLE;
    const char *missing = NULL;
#define RESOLVE(name)                                                                                        \
    nvrtc->name = (__typeof__(&(name)))dlsym(library, #name);                                                \
    missing = nvrtc->name ? missing : #name;
    CALLS(RESOLVE)
    if (missing) {
        error_set(error, POOLC_UNAVAILABLE, NULL, "the library opened as NVRTC has no %s", missing);
        return POOLC_UNAVAILABLE;
    }
    nvrtc->nvrtcVersion(&nvrtc->major, &nvrtc->minor);
    return POOLC_OK;
}

static enum poolc_status check_arch(const struct nvrtc *nvrtc, int wanted, struct poolc_error *error)
{
    int archs[MOST_ARCHS], count = 0;
    if (nvrtc->nvrtcGetNumSupportedArchs(&count) != NVRTC_SUCCESS || count > MOST_ARCHS ||
        nvrtc->nvrtcGetSupportedArchs(archs) != NVRTC_SUCCESS)
        return error_set(error, POOLC_FAILED, NULL, "NVRTC does not list its architectures");
    for (int i = 0; i < count; i++)
        if (archs[i] == wanted)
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

static enum poolc_status report(const struct nvrtc *nvrtc, nvrtcProgram program, nvrtcResult result,
                                struct poolc_error *error)
{
    if (result == NVRTC_ERROR_OUT_OF_MEMORY)
        return error_no_memory(error);
    size_t size = 0;
    char *log = program && nvrtc->nvrtcGetProgramLogSize(program, &size) == NVRTC_SUCCESS
                    ? calloc(size + 1, 1)
                    : NULL;
    if (log)
        nvrtc->nvrtcGetProgramLog(program, log);
    error_set(error, POOLC_FAILED, NULL, "NVRTC failed (%s): %s", nvrtc->nvrtcGetErrorString(result),
              log ? log : "");
    free(log);
    return POOLC_FAILED;
}

static nvrtcResult take_code(const struct nvrtc *nvrtc, nvrtcProgram program, bool ptx, struct blob *blob)
{
    nvrtcResult result = (ptx ? nvrtc->nvrtcGetPTXSize : nvrtc->nvrtcGetCUBINSize)(program, &blob->size);
    if (result != NVRTC_SUCCESS)
        return result;
    blob->data = malloc(blob->size);
    if (!blob->data)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    result = (ptx ? nvrtc->nvrtcGetPTX : nvrtc->nvrtcGetCUBIN)(program, blob->data);
    blob->size -= ptx; /* its NUL */
    if (result != NVRTC_SUCCESS) {
        free(blob->data);
        blob->data = NULL;
    }
    return result;
}

enum poolc_status nvrtc_compile(const char *source, const char *arch, enum cuda_format format,
                                struct blob *blob, char *producer, struct poolc_error *error)
{
    struct nvrtc nvrtc = {0};
    int number = cuda_arch_number(arch, error);
    enum poolc_status status = number ? open_nvrtc(&nvrtc, error) : POOLC_BAD_ARGUMENT;
    if (status == POOLC_OK)
        status = check_arch(&nvrtc, number, error);
    if (status != POOLC_OK)
        return status;
    if (producer)
        snprintf(producer, CUDA_PRODUCER_SIZE, "NVRTC %d.%d", nvrtc.major, nvrtc.minor);

    char target[64];
    snprintf(target, sizeof target, "--gpu-architecture=%s_%d", format == CUDA_PTX ? "compute" : "sm",
             number);

    /* The last two skip built-in headers that kernels do not use, and a cache for which NVRTC starts the
     * driver. They came with NVRTC 12.4 and 12.9. */
    const char *options[] = {target, "--fmad=false", "--minimal", "--no-cache"};
    int version = 100 * nvrtc.major + nvrtc.minor;
    int option_count = 2 + (version >= 1204) + (version >= 1209);

    nvrtcProgram program = NULL;
    nvrtcResult result = nvrtc.nvrtcCreateProgram(&program, source, "poolc.cu", 0, NULL, NULL);
    if (result == NVRTC_SUCCESS)
        result = nvrtc.nvrtcCompileProgram(program, option_count, options);
    if (result == NVRTC_SUCCESS)
        result = take_code(&nvrtc, program, format == CUDA_PTX, blob);
    if (result != NVRTC_SUCCESS)
        status = report(&nvrtc, program, result, error);
    if (program)
        nvrtc.nvrtcDestroyProgram(&program);
    return status;
}
