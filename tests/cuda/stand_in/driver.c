#include "device/device.h"
#include "tests/cuda/stand_in/stand_in.h"
#include "verify/cuda_host.h"

#include <cuda.h>
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* poolc declares what it calls by itself. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the parameters come in theirs */
#define AS_DECLARED(member, symbol, parameters)                                                              \
    _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), unsigned parameters), #symbol);
/* NOLINTEND(bugprone-macro-parentheses) */
CUDA_DRIVER_CALLS(AS_DECLARED)
DEVICE_CALLS(AS_DECLARED)
_Static_assert(DRIVER_OUT_OF_MEMORY == +CUDA_ERROR_OUT_OF_MEMORY &&
                   DRIVER_IS_STUB == +CUDA_ERROR_STUB_LIBRARY && DRIVER_NO_DEVICE == +CUDA_ERROR_NO_DEVICE &&
                   DRIVER_INVALID_IMAGE == +CUDA_ERROR_INVALID_IMAGE &&
                   DRIVER_NO_BINARY_FOR_GPU == +CUDA_ERROR_NO_BINARY_FOR_GPU &&
                   DRIVER_INVALID_PTX == +CUDA_ERROR_INVALID_PTX &&
                   DRIVER_UNSUPPORTED_PTX == +CUDA_ERROR_UNSUPPORTED_PTX_VERSION &&
                   DRIVER_CONTEXT_IS_DESTROYED == +CUDA_ERROR_CONTEXT_IS_DESTROYED,
               "error codes");

/* cuda.h now means a later version by this name, but drivers export both. */
#undef cuEventElapsedTime

enum {
    MOST_DEVICES = 4,
    MOST_FUNCTIONS = 4,
    DEEPEST_STACK = 8,
    MOST_NODES = 256,
    ALLOCATION_ALIGNMENT = 256
};

struct CUctx_st {
    int device, references;
    bool inactive; /* from a reset until it is retained again */
    unsigned long long id;
};

struct CUfunc_st {
    CUmodule module;
    char name[64];
};

struct CUmod_st {
    unsigned long long context;
    char *code; /* a real cubin or PTX, or */
    size_t size;
    void *library;
    int file;
    struct CUfunc_st functions[MOST_FUNCTIONS];
    int function_count;
};

/* A copy if it has bytes, else a launch. */
struct node {
    void *to;
    const void *from;
    size_t bytes;
    struct cuda_host_launch launch;
    int64_t sizes[POOLC_MAX_RANK + 2];
    uint64_t values[POOLC_MAX_TENSORS + 1];
};

struct CUgraph_st {
    struct node nodes[MOST_NODES];
    int count;
};

struct CUstream_st {
    CUgraph capture;
};

struct CUevent_st {
    struct timespec time;
};

extern struct stand_in stand_in;

static int archs[MOST_DEVICES], device_count = -1;
static struct CUctx_st primaries[MOST_DEVICES], own_context;
static unsigned long long last_id;
static _Thread_local CUcontext stack[DEEPEST_STACK];
static _Thread_local int depth;
static CUmodule newest_module;
static struct cuda_host *host;
static CUresult sticky;

static void *create_context(int device)
{
    own_context = (struct CUctx_st){.device = device, .references = 1, .id = ++last_id};
    return stack[++depth] = &own_context;
}

static void free_module(CUmodule module)
{
    if (module->library) {
        dlclose(module->library);
        close(module->file);
    }
    free(module->code);
    free(module);
    stand_in.modules--;
}

static void reset(int device)
{
    if (newest_module)
        free_module(newest_module);
    primaries[device].inactive = true;
    stack[++depth] = &primaries[device];
}

struct stand_in stand_in = {.create_context = create_context, .reset = reset};

static CUresult misuse(CUresult result)
{
    stand_in.misuses++;
    return result;
}

#define REQUIRE(condition, error)                                                                            \
    if (!(condition))                                                                                        \
    return misuse(CUDA_ERROR_##error)

#define MAY_FAIL()                                                                                           \
    REQUIRE(device_count > 0, NOT_INITIALIZED);                                                              \
    if (++stand_in.calls == stand_in.failing_call)                                                           \
    return CUDA_ERROR_UNKNOWN

#define IN_CONTEXT()                                                                                         \
    MAY_FAIL();                                                                                              \
    REQUIRE(stack[depth] && stack[depth]->references, INVALID_CONTEXT);                                      \
    REQUIRE(!stack[depth]->inactive, CONTEXT_IS_DESTROYED)

/* Devices and contexts */

static int driver_major(void)
{
    const char *major = getenv("STAND_IN_CUDA");
    return major ? (int)strtol(major, NULL, 10) : CUDA_VERSION / 1000;
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    *driverVersion = 1000 * driver_major();
    return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags)
{
    REQUIRE(flags == 0, INVALID_VALUE);
    const char *list = getenv("STAND_IN_ARCHS");
    char *rest = list ? (char *)list : "90 75";
    for (device_count = 0; *rest && device_count < MOST_DEVICES; device_count++)
        archs[device_count] = (int)strtol(rest, &rest, 10);
    if (device_count == 0)
        return CUDA_ERROR_NO_DEVICE;
    MAY_FAIL();
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **pStr)
{
    *pStr = error == CUDA_ERROR_UNKNOWN ? "planted fault" : "refused by the stand-in";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    MAY_FAIL();
    *count = device_count;
    return CUDA_SUCCESS;
}

/* A handle is no ordinal, so that a mix-up shows. */
enum { FIRST_HANDLE = 100 };
#define IS_DEVICE(handle) ((handle) >= FIRST_HANDLE && (handle) < FIRST_HANDLE + device_count)

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    MAY_FAIL();
    *device = FIRST_HANDLE + ordinal;
    REQUIRE(IS_DEVICE(*device), INVALID_DEVICE);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    MAY_FAIL();
    bool major = attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR;
    REQUIRE(IS_DEVICE(dev) && (major || attrib == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
            INVALID_VALUE);
    *pi = major ? archs[dev - FIRST_HANDLE] / 10 : archs[dev - FIRST_HANDLE] % 10;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev)
{
    MAY_FAIL();
    REQUIRE(IS_DEVICE(dev), INVALID_DEVICE);
    *pctx = &primaries[dev - FIRST_HANDLE];
    if ((*pctx)->references++ == 0 || (*pctx)->inactive)
        **pctx = (struct CUctx_st){dev - FIRST_HANDLE, (*pctx)->references, .id = ++last_id};
    stand_in.references++;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev)
{
    REQUIRE(IS_DEVICE(dev) && primaries[dev - FIRST_HANDLE].references > 0, INVALID_CONTEXT);
    primaries[dev - FIRST_HANDLE].references--;
    stand_in.references--;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev)
{
    REQUIRE(IS_DEVICE(dev), INVALID_DEVICE);
    primaries[dev - FIRST_HANDLE].inactive = true;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx)
{
    MAY_FAIL();
    *pctx = stack[depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    if (stack[depth] && stack[depth]->inactive)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    IN_CONTEXT();
    *device = FIRST_HANDLE + stack[depth]->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long *ctxId)
{
    MAY_FAIL();
    if (ctx && ctx->inactive)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    REQUIRE(ctx && ctx->references, CONTEXT_IS_DESTROYED);
    *ctxId = ctx->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx)
{
    MAY_FAIL();
    REQUIRE(ctx && ctx->references && depth + 1 < DEEPEST_STACK, INVALID_CONTEXT);
    stack[++depth] = ctx;
    stand_in.pushes++;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx)
{
    REQUIRE(depth > 0, INVALID_CONTEXT);
    *pctx = stack[depth--];
    stand_in.pushes--;
    return CUDA_SUCCESS;
}

/* Modules */

static CUresult keep_code(CUmodule module, const void *image, size_t size)
{
    module->size = size;
    module->code = memcpy(malloc(size), image, size);
    return CUDA_SUCCESS;
}

/* The number after `words`, or 0. */
static int number_after(const void *image, size_t size, const char *words)
{
    const char *found = memmem(image, size, words, strlen(words));
    return found ? (int)strtol(found + strlen(words), NULL, 10) : 0;
}

#define TOOLKIT_RELEASE "Cuda compilation tools, release "

/* The architecture moved from the first byte of the flags to the second with version 8 of the ABI. */
static CUresult load_cubin(CUmodule module, const void *image)
{
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    REQUIRE(header.e_machine == EM_CUDA, INVALID_IMAGE);
    if (number_after(image, header.e_shoff, TOOLKIT_RELEASE) > driver_major())
        return CUDA_ERROR_INVALID_IMAGE;
    int arch = (int)(header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff);
    int own = archs[stack[depth]->device];
    REQUIRE(arch / 10 == own / 10 && arch <= own, NO_BINARY_FOR_GPU);
    return keep_code(module, image, header.e_shoff);
}

static CUresult load_ptx(CUmodule module, const char *text)
{
    size_t size = strlen(text);
    int arch = number_after(text, size, ".target sm_");
    REQUIRE(arch && arch <= archs[stack[depth]->device], INVALID_PTX);
    if (number_after(text, size, TOOLKIT_RELEASE) > driver_major())
        return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    return keep_code(module, text, size);
}

/* The file stays open, or its name would come round again and dlopen would give the earlier library. */
static CUresult load_library(CUmodule module, const struct host_image *image)
{
    char path[64];
    module->file = memfd_create("kernels", MFD_CLOEXEC);
    snprintf(path, sizeof path, "/proc/self/fd/%d", module->file);
    if (write(module->file, image + 1, image->size) == (ssize_t)image->size)
        module->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    return module->library ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    IN_CONTEXT();
    struct CUmod_st loaded = {.context = stack[depth]->id};
    CUresult result = CUDA_SUCCESS;
    if (memcmp(image, HOST_IMAGE_MAGIC, strlen(HOST_IMAGE_MAGIC)) == 0)
        result = load_library(&loaded, image);
    else
        result = memcmp(image, ELFMAG, SELFMAG) == 0 ? load_cubin(&loaded, image) : load_ptx(&loaded, image);
    if (result != CUDA_SUCCESS)
        return result;
    *module = newest_module = memcpy(malloc(sizeof loaded), &loaded, sizeof loaded);
    stand_in.modules++;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoad(CUmodule *module, const char *fname)
{
    int file = open(fname, O_RDONLY | O_CLOEXEC);
    REQUIRE(file >= 0, FILE_NOT_FOUND);
    size_t size = lseek(file, 0, SEEK_END);
    void *image = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    CUresult result = cuModuleLoadData(module, image);
    munmap(image, size);
    close(file);
    return result;
}

CUresult cuModuleUnload(CUmodule hmod)
{
    REQUIRE(stack[depth] && stack[depth]->id == hmod->context, INVALID_CONTEXT);
    free_module(hmod);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    IN_CONTEXT();
    REQUIRE(stack[depth]->id == hmod->context, INVALID_HANDLE);
    REQUIRE(hmod->code ? memmem(hmod->code, hmod->size, name, strlen(name)) : dlsym(hmod->library, name),
            NOT_FOUND);
    *hfunc = &hmod->functions[hmod->function_count++ % MOST_FUNCTIONS];
    (*hfunc)->module = hmod;
    snprintf((*hfunc)->name, sizeof(*hfunc)->name, "%s", name);
    return CUDA_SUCCESS;
}

/* Work, which is done at once unless it is captured */

static void execute(struct node *node)
{
    if (node->bytes) {
        memcpy(node->to, node->from, node->bytes);
        return;
    }
    void *parameters[] = {&node->values[0], &node->values[1], &node->values[2], &node->values[3], NULL};
    struct cuda_host_launch launch = node->launch;
    parameters[launch.tensor_count + 1] = node->sizes;
    launch.parameters = parameters;
    host = host ? host : cuda_host_create();
    if (cuda_host_run(host, &launch, NULL) != POOLC_OK)
        sticky = CUDA_ERROR_LAUNCH_FAILED;
}

static CUresult queue(CUstream stream, struct node node)
{
    if (!stream || !stream->capture) {
        execute(&node);
        return CUDA_SUCCESS;
    }
    REQUIRE(stream->capture->count < MOST_NODES, OUT_OF_MEMORY);
    stream->capture->nodes[stream->capture->count++] = node;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                        unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes,
                        CUstream hStream, void **kernelParams, void **extra)
{
    IN_CONTEXT();
    REQUIRE(stack[depth]->id == f->module->context, INVALID_HANDLE);
    REQUIRE(gridDimX - 1 < INT32_MAX && blockDimX - 1 < 1024 && sharedMemBytes <= 48 * 1024, INVALID_VALUE);
    REQUIRE(gridDimY * gridDimZ * blockDimY * blockDimZ == 1 && kernelParams && !extra, INVALID_VALUE);
    if (stand_in.launch_count < NOTED_LAUNCHES) {
        struct noted_launch *noted = &stand_in.launches[stand_in.launch_count];
        *noted = (struct noted_launch){"",
                                       gridDimX,
                                       blockDimX,
                                       sharedMemBytes,
                                       hStream,
                                       *(void **)kernelParams[0],
                                       stack[depth]->device};
        memcpy(noted->kernel, f->name, sizeof f->name);
    }
    stand_in.launch_count++;
    void *library = f->module->library;
    if (!library)
        return CUDA_SUCCESS;

    char name[96];
    snprintf(name, sizeof name, "%s_tensors", f->name);
    struct node node = {.launch = {library, dlsym(library, f->name), gridDimX, blockDimX, sharedMemBytes,
                                   .tensor_count = *(const int *)dlsym(library, name)}};
    for (int i = 0; i <= node.launch.tensor_count; i++)
        memcpy(&node.values[i], kernelParams[i], sizeof *node.values);
    snprintf(name, sizeof name, "%s_sizes", f->name);
    node.launch.takes_sizes = *(const bool *)dlsym(library, name);
    if (node.launch.takes_sizes)
        memcpy(node.sizes, kernelParams[node.launch.tensor_count + 1], sizeof node.sizes);
    return queue(hStream, node);
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    IN_CONTEXT();
    REQUIRE(bytesize > 0, INVALID_VALUE);
    void *memory = NULL;
    if (posix_memalign(&memory, ALLOCATION_ALIGNMENT, bytesize) != 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *dptr = (uintptr_t)memory;
    return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    free((void *)(uintptr_t)dptr);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
    IN_CONTEXT();
    return queue(hStream, (struct node){(void *)(uintptr_t)dstDevice, (void *)(uintptr_t)srcDevice,
                                        .bytes = ByteCount});
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount, CUstream hStream)
{
    return cuMemcpyDtoDAsync(dstDevice, (uintptr_t)srcHost, ByteCount, hStream);
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
    return cuMemcpyDtoDAsync((uintptr_t)dstHost, srcDevice, ByteCount, hStream);
}

/* Streams, events and graphs */

CUresult cuStreamCreate(CUstream *phStream, unsigned Flags)
{
    IN_CONTEXT();
    REQUIRE(Flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE);
    *phStream = calloc(1, sizeof **phStream);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream)
{
    free(hStream);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream hStream)
{
    IN_CONTEXT();
    REQUIRE(!hStream || !hStream->capture, STREAM_CAPTURE_UNSUPPORTED);
    return sticky;
}

CUresult cuEventCreate(CUevent *phEvent, unsigned Flags)
{
    IN_CONTEXT();
    REQUIRE(Flags == CU_EVENT_DEFAULT, INVALID_VALUE);
    *phEvent = calloc(1, sizeof **phEvent);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent hEvent)
{
    free(hEvent);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent hEvent, CUstream hStream)
{
    IN_CONTEXT();
    REQUIRE(!hStream || !hStream->capture, CAPTURED_EVENT);
    clock_gettime(CLOCK_MONOTONIC, &hEvent->time);
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd)
{
    IN_CONTEXT();
    *pMilliseconds = 1e3F * (float)(hEnd->time.tv_sec - hStart->time.tv_sec) +
                     1e-6F * (float)(hEnd->time.tv_nsec - hStart->time.tv_nsec);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream hStream, CUstreamCaptureMode mode)
{
    IN_CONTEXT();
    REQUIRE(hStream && !hStream->capture && mode <= CU_STREAM_CAPTURE_MODE_RELAXED,
            STREAM_CAPTURE_UNSUPPORTED);
    hStream->capture = calloc(1, sizeof *hStream->capture);
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream hStream, CUgraph *phGraph)
{
    REQUIRE(hStream && hStream->capture, ILLEGAL_STATE);
    *phGraph = hStream->capture;
    hStream->capture = NULL;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *phGraphExec, CUgraph hGraph, unsigned long long flags)
{
    IN_CONTEXT();
    REQUIRE(flags == 0, INVALID_VALUE);
    *phGraphExec = memcpy(malloc(sizeof *hGraph), hGraph, sizeof *hGraph);
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream)
{
    IN_CONTEXT();
    CUgraph graph = (CUgraph)hGraphExec;
    for (int i = 0; i < graph->count; i++)
        queue(hStream, graph->nodes[i]);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph hGraph)
{
    free(hGraph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec hGraphExec)
{
    free(hGraphExec);
    return CUDA_SUCCESS;
}
