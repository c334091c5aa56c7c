/* Compares launchers that were compiled ahead of time with the JIT's kernels, bit for bit. It then resets the
 * device and compares them again. LIBRARY has a table `launchers`, in the order of the specs; they take a
 * module if CODE names one. */
#include "device/device.h"
#include "files/spec_file.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MORE_CALLS(X)                                                                                        \
    X(load, cuModuleLoad, (struct CUmod_st **, const char *))                                                \
    X(reset, cuDevicePrimaryCtxReset_v2, (int))

enum { POISON = 0xa5 };

struct bench {
    struct poolc_runtime *runtime;
    struct device device;
    struct {
        MORE_CALLS(CUDA_MEMBER)
    } calls;
    struct CUmod_st *module;
    int passed, failed;
};

/* All parameters are pointers: the module if there is one, the tensors, and the stream. */
static unsigned launch(const struct bench *bench, void *launcher, const struct device_buffers *buffers)
{
    void *given[POOLC_MAX_TENSORS + 2] = {bench->module};
    int count = bench->module != NULL;
    for (int i = 0; i < buffers->count; i++)
        given[count++] = buffers->tensors[i];
    given[count++] = bench->device.stream;
    if (count == 3)
        return ((unsigned (*)(void *, void *, void *))launcher)(given[0], given[1], given[2]);
    if (count == 4)
        return ((unsigned (*)(void *, void *, void *, void *))launcher)(given[0], given[1], given[2],
                                                                        given[3]);
    return ((unsigned (*)(void *, void *, void *, void *, void *))launcher)(given[0], given[1], given[2],
                                                                            given[3], given[4]);
}

/* Copies the outputs to or from `host`, where they lie one after another. */
static unsigned move_outputs(const struct device_buffers *buffers, const struct poolc_kernel *kernel,
                             char *host, bool to_host)
{
    const struct device *device = buffers->device;
    unsigned result = 0;
    for (int i = buffers->inputs; !result && i < buffers->count; i++) {
        size_t bytes = poolc_tensor_bytes(kernel, i, buffers->input[0]);
        uintptr_t tensor = (uintptr_t)buffers->tensors[i];
        result = to_host ? device->calls.download(host, tensor, bytes, device->stream)
                         : device->calls.upload(tensor, host, bytes, device->stream);
        host += bytes;
    }
    return result ? result : device->calls.wait(device->stream);
}

/* Runs the launcher, or the kernel if there is none, over outputs that start as `host` has them. */
static enum poolc_status compute(const struct bench *bench, const struct device_buffers *buffers,
                                 const struct poolc_kernel *kernel, void *launcher, char *host,
                                 struct poolc_error *error)
{
    struct poolc_run_options options = {.struct_size = sizeof options, .stream = bench->device.stream};
    unsigned result = move_outputs(buffers, kernel, host, false);
    if (!result && launcher)
        result = launch(bench, launcher, buffers);
    else if (!result && poolc_run(kernel, buffers->input[0], (const void *const *)buffers->tensors,
                                  buffers->tensors + buffers->inputs, &options, error) != POOLC_OK)
        return POOLC_FAILED;
    if (!result)
        result = move_outputs(buffers, kernel, host, true);
    return device_check(&bench->device, result, "the launch failed", error);
}

static enum poolc_status compare(const struct bench *bench, const struct named_spec *spec, void *launcher,
                                 struct poolc_error *error)
{
    const struct poolc_kernel *kernel = poolc_find_cuda(bench->runtime, &spec->spec, 0, error);
    if (!kernel)
        return POOLC_FAILED;
    size_t bytes = 0;
    for (int i = 0; i < poolc_output_count(kernel); i++)
        bytes += poolc_tensor_bytes(kernel, poolc_input_count(kernel) + i, spec->batch);
    char *expected = bytes ? malloc(2 * bytes) : NULL;
    if (!expected)
        return error_no_memory(error);
    memset(expected, POISON, 2 * bytes);

    struct device_buffers buffers;
    enum poolc_status status =
        device_buffers_create(&buffers, &bench->device, &spec->problem, spec->batch, error);
    if (status == POOLC_OK)
        status = compute(bench, &buffers, kernel, NULL, expected, error);
    if (status == POOLC_OK)
        status = compute(bench, &buffers, kernel, launcher, expected + bytes, error);
    if (status == POOLC_OK && memcmp(expected, expected + bytes, bytes) != 0)
        status = error_set(error, POOLC_FAILED, NULL, "the launcher and the JIT give different bits");
    device_buffers_free(&buffers);
    free(expected);
    return status;
}

static enum poolc_status compare_all(struct bench *bench, const struct spec_list *specs,
                                     void *const *launchers, const char *code, struct poolc_error *error)
{
    enum poolc_status status = device_open(&bench->device, bench->runtime, error);
    if (status == POOLC_OK && code)
        status = device_check(&bench->device, bench->calls.load(&bench->module, code), code, error);
    for (int i = 0; status == POOLC_OK && i < specs->count; i++) {
        bool same = compare(bench, &specs->specs[i], launchers[i], error) == POOLC_OK;
        if (!same)
            printf("FAIL %s: %s\n", specs->specs[i].name, error->message);
        ++*(same ? &bench->passed : &bench->failed);
    }
    device_close(&bench->device);
    return status;
}

/* As cudaDeviceReset, this leaves the context current. */
static enum poolc_status reset(const struct bench *bench, struct poolc_error *error)
{
    const struct cuda_context *context = cuda_context_for(bench->runtime, 0, error);
    if (!context)
        return POOLC_FAILED;
    unsigned result = context->driver->push(context->handle);
    return cuda_check(context->driver, result ? result : bench->calls.reset(context->device),
                      "cannot reset the device", error);
}

/* The library is not linked to the driver, whose stub a machine may lack. */
static void *const *open_launchers(const char *path, struct poolc_error *error)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL) ? dlopen(path, RTLD_NOW) : NULL;
    void *const *launchers = library ? (void *const *)dlsym(library, "launchers") : NULL;
    if (!launchers)
        error_set(error, POOLC_FAILED, NULL, "%s", dlerror());
    return launchers;
}

int main(int argc, char **argv)
{
    if (argc != 3 && argc != 4) {
        fprintf(stderr, "usage: %s SPECS.json LIBRARY [CODE]\n", argv[0]);
        return 2;
    }
    struct spec_list specs = {0};
    struct poolc_error error;
    struct bench bench = {.runtime = poolc_open(NULL, &error)};
    void *const *launchers = bench.runtime ? open_launchers(argv[2], &error) : NULL;
    bool finished = launchers && spec_list_read(&specs, argv[1], &error) == POOLC_OK &&
                    cuda_resolve(&bench.calls, MORE_CALLS(CUDA_SYMBOL), &error) == POOLC_OK &&
                    compare_all(&bench, &specs, launchers, argv[3], &error) == POOLC_OK &&
                    reset(&bench, &error) == POOLC_OK &&
                    compare_all(&bench, &specs, launchers, argv[3], &error) == POOLC_OK;
    if (finished)
        printf("%d passed, %d failed\n", bench.passed, bench.failed);
    else
        fprintf(stderr, "%s\n", error.message);
    poolc_close(bench.runtime);
    spec_list_free(&specs);
    return finished && !bench.failed ? EXIT_SUCCESS : EXIT_FAILURE;
}
