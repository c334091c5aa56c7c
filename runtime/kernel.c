/* What kernels of every kind share: the queries, and the checks before a run. */
#include "runtime/kernel.h"

#include <inttypes.h>
#include <string.h>

#include "problem/open.h"

/* On a 32-bit machine, kernels work out offsets in 32 bits. */
static enum poolc_status check_reach(const struct problem *fixed, int64_t batch, struct poolc_error *error)
{
    return PTRDIFF_MAX == INT32_MAX ? problem_check_32_bits(fixed, batch, error) : POOLC_OK;
}

static int64_t largest_batch(const struct problem *problem)
{
    int64_t batch = 0;
    for (int64_t step = MAX_ELEMENTS; step > 0; step /= 2)
        if (problem_check_batch(problem, batch + step, NULL) == POOLC_OK &&
            check_reach(problem, batch + step, NULL) == POOLC_OK)
            batch += step;
    return batch;
}

void kernel_init(struct poolc_kernel *kernel, const struct kernel_kind *kind, const struct problem *problem)
{
    *kernel = (struct poolc_kernel){.kind = kind,
                                    .max_batch = problem->open ? MAX_OPEN_BATCH : largest_batch(problem),
                                    .signature = problem_signature(problem),
                                    .problem = *problem};
    input_shape(problem, 0, kernel->input);
    problem_key(problem, kernel->key);
}

void kernel_free(struct poolc_kernel *kernel)
{
    if (kernel)
        kernel->kind->free(kernel);
}

const char *poolc_kernel_key(const struct poolc_kernel *kernel)
{
    return kernel ? kernel->key : NULL;
}

int poolc_input_count(const struct poolc_kernel *kernel)
{
    return kernel ? kernel->signature.inputs : -1;
}

int poolc_output_count(const struct poolc_kernel *kernel)
{
    return kernel ? kernel->signature.outputs : -1;
}

static const struct tensor *tensor_at(const struct poolc_kernel *kernel, int tensor, int64_t batch)
{
    if (!kernel || batch < 0 || batch > kernel->max_batch)
        return NULL;
    const struct signature *signature = &kernel->signature;
    return tensor >= 0 && tensor < signature->inputs + signature->outputs ? &signature->tensors[tensor]
                                                                          : NULL;
}

const char *poolc_tensor_name(const struct poolc_kernel *kernel, int tensor)
{
    const struct tensor *found = tensor_at(kernel, tensor, 0);
    return found ? found->name : NULL;
}

int poolc_tensor_dtype(const struct poolc_kernel *kernel, int tensor)
{
    const struct tensor *found = tensor_at(kernel, tensor, 0);
    return found ? (int)found->dtype : -1;
}

int poolc_tensor_shape(const struct poolc_kernel *kernel, int tensor, int64_t batch,
                       int64_t shape[POOLC_MAX_RANK + 2])
{
    const struct tensor *found = tensor_at(kernel, tensor, batch);
    return found && shape && !kernel->problem.open ? tensor_shape(&kernel->problem, found, batch, shape) : -1;
}

int64_t poolc_tensor_bytes(const struct poolc_kernel *kernel, int tensor, int64_t batch)
{
    const struct tensor *found = tensor_at(kernel, tensor, batch);
    return found && !kernel->problem.open ? tensor_bytes(&kernel->problem, found, batch) : -1;
}

static enum poolc_status report_null(const char *what, struct poolc_error *error)
{
    error_set(error, POOLC_BAD_ARGUMENT, NULL, "%s is NULL", what);
    return POOLC_BAD_ARGUMENT;
}

/* Checks a shape of x, and points `*problem` to the kernel's own or to `bound`, which it fills in. */
static enum poolc_status check_input(const struct poolc_kernel *kernel, const int64_t *input,
                                     struct problem *bound, const struct problem **problem,
                                     struct poolc_error *error)
{
    if (!kernel || !input)
        return report_null(kernel ? "the shape of x" : "the kernel", error);
    *problem = &kernel->problem;
    if (!kernel->problem.open && input[0] >= 0 && input[0] <= kernel->max_batch &&
        memcmp(input + 1, kernel->input + 1, (kernel->problem.rank + 1) * sizeof *input) == 0)
        return POOLC_OK;

    *problem = bound;
    enum poolc_status status = problem_bind(&kernel->problem, input, bound, error);
    return status == POOLC_OK ? check_reach(bound, input[0], error) : status;
}

enum poolc_status poolc_sized_shape(const struct poolc_kernel *kernel, int tensor, const int64_t *input,
                                    int64_t shape[POOLC_MAX_RANK + 2], struct poolc_error *error)
{
    struct problem bound;
    const struct problem *problem = NULL;
    enum poolc_status status = check_input(kernel, input, &bound, &problem, error);
    if (status != POOLC_OK)
        return status;
    const struct tensor *found = tensor_at(kernel, tensor, 0);
    if (!found)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "the kernel has no tensor %d", tensor);
    if (!shape)
        return report_null("the array for the shape", error);
    tensor_shape(problem, found, input[0], shape);
    return POOLC_OK;
}

static enum poolc_status gather_tensors(const struct signature *signature, const void *const *inputs,
                                        void *const *outputs, void *tensors[POOLC_MAX_TENSORS],
                                        struct poolc_error *error)
{
    if (!inputs || !outputs)
        return report_null(inputs ? "the array of outputs" : "the array of inputs", error);
    for (int i = 0; i < signature->inputs + signature->outputs; i++) {
        const struct tensor *tensor = &signature->tensors[i];
        tensors[i] = i < signature->inputs ? (void *)inputs[i] : outputs[i - signature->inputs];
        if (!tensors[i])
            return error_set(error, POOLC_BAD_ARGUMENT, NULL, "the pointer to %s is NULL", tensor->name);
        if ((uintptr_t)tensors[i] & (dtype_size(tensor->dtype) - 1))
            return error_set(error, POOLC_BAD_ARGUMENT, NULL, "the pointer to %s is not aligned for %s",
                             tensor->name, dtype_name(tensor->dtype));
    }
    return POOLC_OK;
}

/* `run` has its problem and its shape, and is otherwise zero. */
static enum poolc_status start_run(const struct poolc_kernel *kernel, struct checked_run *run,
                                   const void *const *inputs, void *const *outputs,
                                   const struct poolc_run_options *options, struct poolc_error *error)
{
    if (options &&
        struct_import(&run->options, sizeof run->options, options, "poolc_run_options", error) != POOLC_OK)
        return POOLC_BAD_ARGUMENT;
    if (run->options.threads < 0)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "the number of threads is %d",
                         run->options.threads);
    if (run->input[0] == 0)
        return POOLC_OK;

    run->tensors[kernel->signature.inputs + kernel->signature.outputs] = run->input;
    enum poolc_status status = gather_tensors(&kernel->signature, inputs, outputs, run->tensors, error);
    return status == POOLC_OK ? kernel->kind->run(kernel, run, error) : status;
}

enum poolc_status poolc_run(const struct poolc_kernel *kernel, int64_t batch, const void *const *inputs,
                            void *const *outputs, const struct poolc_run_options *options,
                            struct poolc_error *error)
{
    if (!kernel)
        return report_null("the kernel", error);
    if (kernel->problem.open)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL,
                         "the kernel has an open size; call poolc_run_sized");
    if (batch < 0 || batch > kernel->max_batch)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL,
                         "the batch is %" PRId64 "; this kernel takes 0 to %" PRId64, batch,
                         kernel->max_batch);

    struct checked_run run = {.problem = &kernel->problem};
    memcpy(run.input, kernel->input, sizeof run.input);
    run.input[0] = batch;
    return start_run(kernel, &run, inputs, outputs, options, error);
}

enum poolc_status poolc_run_sized(const struct poolc_kernel *kernel, const int64_t *input,
                                  const void *const *inputs, void *const *outputs,
                                  const struct poolc_run_options *options, struct poolc_error *error)
{
    struct problem bound;
    struct checked_run run = {0};
    enum poolc_status status = check_input(kernel, input, &bound, &run.problem, error);
    if (status != POOLC_OK)
        return status;
    memcpy(run.input, input, (kernel->problem.rank + 2) * sizeof *input);
    return start_run(kernel, &run, inputs, outputs, options, error);
}
