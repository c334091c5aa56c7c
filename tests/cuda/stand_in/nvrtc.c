/* An NVRTC whose cubins are libraries for the CPU, which the stand-in driver runs. */
#include "gen/emit/nvrtc_library.h"
#include "templates/templates.h"
#include "tests/cuda/stand_in/stand_in.h"
#include "verify/cuda_host.h"

#include <nvrtc.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* poolc declares what it calls by itself. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters come in theirs */
#define AS_DECLARED(member, symbol, result, parameters)                                                      \
    _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), result parameters), #symbol);
/* NOLINTEND(bugprone-macro-parentheses) */
NVRTC_CALLS(AS_DECLARED)
_Static_assert(NVRTC_NO_MEMORY == +NVRTC_ERROR_OUT_OF_MEMORY, "error codes");

static const int archs[] = {70, 75, 80, 90};

/* Files in memory, which the compiler inherits. */
struct _nvrtcProgram {
    int source, library;
};

nvrtcResult nvrtcVersion(int *major, int *minor)
{
    *major = *minor = 0;
    return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result)
{
    return result == NVRTC_SUCCESS ? "success" : "the C++ compiler failed";
}

nvrtcResult nvrtcGetNumSupportedArchs(int *numArchs)
{
    *numArchs = sizeof archs / sizeof *archs;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *supportedArchs)
{
    memcpy(supportedArchs, archs, sizeof archs);
    return NVRTC_SUCCESS;
}

/* A real cubin says how many parameters each kernel has. */
static void declare_parameters(int file, const char *source)
{
    for (const char *at = source; (at = strstr(at, "__global__")) && (at = strstr(at, "poolc_"));) {
        int count = 0;
        for (const char *letter = at; *letter != ')'; letter++)
            count += *letter == '*';
        dprintf(file, "extern \"C\" const int %.*s_tensors = %d;\n", (int)strcspn(at, "("), at, count);
        dprintf(file, "extern \"C\" const bool %.*s_sizes = %d;\n", (int)strcspn(at, "("), at,
                memmem(at, strcspn(at, ")"), "open_sizes ", strlen("open_sizes ")) != NULL);
    }
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *prog, const char *src, const char *name, int numHeaders,
                               const char *const *headers, const char *const *includeNames)
{
    (void)name, (void)numHeaders, (void)headers, (void)includeNames;
    *prog = malloc(sizeof **prog);
    **prog = (struct _nvrtcProgram){memfd_create("source", 0), memfd_create("library", 0)};
    dprintf((*prog)->source, "%s%s", template_cuda_host_h, src);
    declare_parameters((*prog)->source, src);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *prog)
{
    close((*prog)->source);
    close((*prog)->library);
    free(*prog);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char *const *options)
{
    (void)numOptions, (void)options;
    char source[64], library[64], *script = CUDA_HOST_COMPILE;
    snprintf(source, sizeof source, "/proc/self/fd/%d", prog->source);
    snprintf(library, sizeof library, "/proc/self/fd/%d", prog->library);
    pid_t child;
    int status = -1;
    if (posix_spawnp(&child, "sh", NULL, NULL, (char *[]){"sh", "-c", script, "sh", source, library, NULL},
                     environ) == 0)
        waitpid(child, &status, 0);
    return status == 0 ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram prog, size_t *logSizeRet)
{
    (void)prog;
    *logSizeRet = sizeof "see above";
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram prog, char *log)
{
    (void)prog;
    memcpy(log, "see above", sizeof "see above");
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t *cubinSizeRet)
{
    *cubinSizeRet = sizeof(struct host_image) + lseek(prog->library, 0, SEEK_END);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char *cubin)
{
    struct host_image header = {.size = lseek(prog->library, 0, SEEK_END)};
    memcpy(header.magic, HOST_IMAGE_MAGIC, sizeof header.magic);
    memcpy(cubin, &header, sizeof header);
    return pread(prog->library, cubin + sizeof header, header.size, 0) > 0 ? NVRTC_SUCCESS
                                                                           : NVRTC_ERROR_INTERNAL_ERROR;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram prog, size_t *ptxSizeRet)
{
    return nvrtcGetCUBINSize(prog, ptxSizeRet);
}

nvrtcResult nvrtcGetPTX(nvrtcProgram prog, char *ptx)
{
    (void)prog, (void)ptx;
    return NVRTC_ERROR_INVALID_PROGRAM;
}
