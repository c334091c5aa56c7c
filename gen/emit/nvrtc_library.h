/* NVRTC is 100 MB, so it is opened only when a GPU kernel is compiled. Its calls are declared here so that a
 * build needs no toolkit; a test holds them against nvrtc.h. */
#ifndef POOLC_NVRTC_LIBRARY_H
#define POOLC_NVRTC_LIBRARY_H

#include "problem/error.h"

struct _nvrtcProgram; // NOLINT(bugprone-reserved-identifier): NVRTC's own name
typedef struct _nvrtcProgram *nvrtc_program;

/* Each is X(member, symbol, result, parameters). An unsigned result is an nvrtcResult. */
/* clang-format off */
#define NVRTC_CALLS(X)                                                                                       \
    X(version, nvrtcVersion, unsigned, (int *, int *))                                                       \
    X(error_string, nvrtcGetErrorString, const char *, (unsigned))                                           \
    X(arch_count, nvrtcGetNumSupportedArchs, unsigned, (int *))                                              \
    X(archs, nvrtcGetSupportedArchs, unsigned, (int *))                                                      \
    X(create, nvrtcCreateProgram, unsigned, (nvrtc_program *, const char *, const char *, int,               \
                                             const char *const *, const char *const *))                      \
    X(destroy, nvrtcDestroyProgram, unsigned, (nvrtc_program *))                                             \
    X(compile, nvrtcCompileProgram, unsigned, (nvrtc_program, int, const char *const *))                     \
    X(log_size, nvrtcGetProgramLogSize, unsigned, (nvrtc_program, size_t *))                                 \
    X(log, nvrtcGetProgramLog, unsigned, (nvrtc_program, char *))                                            \
    X(ptx_size, nvrtcGetPTXSize, unsigned, (nvrtc_program, size_t *))                                        \
    X(ptx, nvrtcGetPTX, unsigned, (nvrtc_program, char *))                                                   \
    X(cubin_size, nvrtcGetCUBINSize, unsigned, (nvrtc_program, size_t *))                                    \
    X(cubin, nvrtcGetCUBIN, unsigned, (nvrtc_program, char *))
/* clang-format on */

#define NVRTC_MEMBER(member, symbol, result, parameters)                                                     \
    result(*member) parameters; // NOLINT(bugprone-macro-parentheses)

enum { NVRTC_NO_MEMORY = 1 };

struct nvrtc {
    NVRTC_CALLS(NVRTC_MEMBER)
    int major, minor;
    int driver_major; /* the newest CUDA whose code this machine's driver loads; 0 without a driver */
};

/* Opens the library that $POOLC_NVRTC names, or else the best that can be found. It then stays loaded. */
enum poolc_status nvrtc_open(struct nvrtc *nvrtc, struct poolc_error *error);

#endif
