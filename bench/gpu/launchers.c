/* Compares launchers that were compiled ahead of time with the JIT's kernels, bit for bit, and at several
 * shapes where sizes are open. It then resets the device and compares them again. LIBRARY has a table
 * `launchers`, in the order of the specs; they take a module if CODE names one. */
#include "device/device.h"
#include "files/open_spec.h"
#include "verify/shapes.h"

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

/* All parameters are pointers: the module if there is one, the tensors, the shape if there is one, and the
 * stream. */
static unsigned launch(const struct bench *bench, void *launcher, const struct device_buffers *buffers,
                       const int64_t *input)
{
    void *given[POOLC_MAX_TENSORS + 3] = {bench->module};
    int count = bench->module != NULL;
    for (int i = 0; i < buffers->count; i++)
        given[count++] = buffers->tensors[i];
    if (input)
        given[count++] = (void *)input;
    given[count++] = bench->device.stream;
    if (count == 3)
        return ((unsigned (*)(void *, void *, void *))launcher)(given[0], given[1], given[2]);
    if (count == 4)
        return ((unsigned (*)(void *, void *, void *, void *))launcher)(given[0], given[1], given[2],
                                                                        given[3]);
    if (count == 5)
        return ((unsigned (*)(void *, void *, void *, void *, void *))launcher)(given[0], given[1], given[2],
                                                                                given[3], given[4]);
    return ((unsigned (*)(void *, void *, void *, void *, void *, void *))launcher)(
        given[0], given[1], given[2], given[3], given[4], given[5]);
}

struct comparison {
    const struct bench *bench;
    const struct poolc_kernel *kernel;
    void *launcher;
    bool takes_shape;
    struct named_spec fixed;
    struct device_buffers buffers;
};

static size_t bytes_of(const struct named_spec *fixed, int tensor)
{
    struct signature signature = problem_signature(&fixed->problem);
    return tensor_bytes(&fixed->problem, &signature.tensors[tensor], fixed->batch);
}

/* Copies the outputs to or from `host`, where they lie one after another. */
static unsigned move_outputs(const struct comparison *comparison, char *host, bool to_host)
{
    const struct device_buffers *buffers = &comparison->buffers;
    const struct device *device = buffers->device;
    unsigned result = 0;
    for (int i = buffers->inputs; !result && i < buffers->count; i++) {
        size_t bytes = bytes_of(&comparison->fixed, i);
        uintptr_t tensor = (uintptr_t)buffers->tensors[i];
        result = to_host ? device->calls.download(host, tensor, bytes, device->stream)
                         : device->calls.upload(tensor, host, bytes, device->stream);
        host += bytes;
    }
    return result ? result : device->calls.wait(device->stream);
}

/* Runs the launcher or the JIT's kernel, over outputs that start as `host` has them. */
static enum poolc_status compute(const struct comparison *comparison, bool by_launcher, char *host,
                                 struct poolc_error *error)
{
    const struct device_buffers *buffers = &comparison->buffers;
    struct poolc_run_options options = {.struct_size = sizeof options, .stream = buffers->device->stream};
    unsigned result = move_outputs(comparison, host, false);
    if (!result && by_launcher)
        result = launch(comparison->bench, comparison->launcher, buffers,
                        comparison->takes_shape ? buffers->input : NULL);
    else if (!result &&
             poolc_run_sized(comparison->kernel, buffers->input, (const void *const *)buffers->tensors,
                             buffers->tensors + buffers->inputs, &options, error) != POOLC_OK)
        return POOLC_FAILED;
    if (!result)
        result = move_outputs(comparison, host, true);
    return device_check(buffers->device, result, "the launch failed", error);
}

static enum poolc_status compare_results(const struct comparison *comparison, struct poolc_error *error)
{
    size_t bytes = 0;
    for (int i = comparison->buffers.inputs; i < comparison->buffers.count; i++)
        bytes += bytes_of(&comparison->fixed, i);
    char *expected = bytes ? malloc(2 * bytes) : NULL;
    if (!expected)
        return error_no_memory(error);
    memset(expected, POISON, 2 * bytes);
    enum poolc_status status = compute(comparison, false, expected, error);
    if (status == POOLC_OK)
        status = compute(comparison, true, expected + bytes, error);
    if (status == POOLC_OK && memcmp(expected, expected + bytes, bytes) != 0)
        status = error_set(error, POOLC_FAILED, NULL, "the launcher and the JIT give different bits");
    free(expected);

    const int64_t empty_sample[MOST_AXES] = {comparison->fixed.batch};
    if (status == POOLC_OK && comparison->takes_shape &&
        !launch(comparison->bench, comparison->launcher, &comparison->buffers, empty_sample))
        return error_set(error, POOLC_FAILED, NULL, "the launcher takes a size of 0");
    return status;
}

static enum poolc_status compare(const struct bench *bench, const struct named_spec *spec, void *launcher,
                                 struct poolc_error *error)
{
    struct comparison comparison = {.bench = bench,
                                    .kernel = poolc_find_cuda(bench->runtime, &spec->spec, 0, error),
                                    .launcher = launcher,
                                    .takes_shape = spec_is_open(spec)};
    if (!comparison.kernel)
        return POOLC_FAILED;
    struct shape_list list = {.count = 1};
    input_shape(&spec->problem, spec->batch, list.shapes[0]);
    enum poolc_status status =
        comparison.takes_shape ? shapes_draw(&spec->problem, spec->batch, 0, &list, error) : POOLC_OK;
    for (int i = 0; status == POOLC_OK && i < list.count; i++) {
        const struct named_spec *fixed = &comparison.fixed;
        status = spec_bind(spec, list.shapes[i], &comparison.fixed, error);
        if (status == POOLC_OK)
            status = device_buffers_create(&comparison.buffers, &bench->device, &fixed->problem, fixed->batch,
                                           error);
        if (status == POOLC_OK)
            status = compare_results(&comparison, error);
        device_buffers_free(&comparison.buffers);
    }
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
