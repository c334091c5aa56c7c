/* What kernels of every kind share: the queries, and the checks before a run. */
#include "runtime/kernel.h"

#include <inttypes.h>

static int64_t largest_batch(const struct problem *problem)
{
    int64_t batch = 0;
    for (int64_t step = MAX_ELEMENTS; step > 0; step /= 2)
        if (problem_check_batch(problem, batch + step, NULL) == POOLC_OK)
            batch += step;
    return batch;
}

void kernel_init(struct poolc_kernel *kernel, const struct kernel_kind *kind, const struct problem *problem)
{
    *kernel = (struct poolc_kernel){.kind = kind,
                                    .max_batch = largest_batch(problem),
                                    .signature = problem_signature(problem),
                                    .problem = *problem};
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
    return found && shape ? tensor_shape(&kernel->problem, found, batch, shape) : -1;
}

int64_t poolc_tensor_bytes(const struct poolc_kernel *kernel, int tensor, int64_t batch)
{
    const struct tensor *found = tensor_at(kernel, tensor, batch);
    return found ? tensor_bytes(&kernel->problem, found, batch) : -1;
}

static enum poolc_status gather_tensors(const struct signature *signature, const void *const *inputs,
                                        void *const *outputs, void *tensors[POOLC_MAX_TENSORS],
                                        struct poolc_error *error)
{
    if (!inputs || !outputs)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "the array of %s is NULL",
                         inputs ? "outputs" : "inputs");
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

enum poolc_status poolc_run(const struct poolc_kernel *kernel, int64_t batch, const void *const *inputs,
                            void *const *outputs, const struct poolc_run_options *options,
                            struct poolc_error *error)
{
    if (!kernel)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "the kernel is NULL");
    if (batch < 0 || batch > kernel->max_batch)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL,
                         "the batch is %" PRId64 "; this kernel takes 0 to %" PRId64, batch,
                         kernel->max_batch);

    struct poolc_run_options own = {0};
    if (options && struct_import(&own, sizeof own, options, "poolc_run_options", error) != POOLC_OK)
        return POOLC_BAD_ARGUMENT;
    if (own.threads < 0)
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "the number of threads is %d", own.threads);
    if (batch == 0)
        return POOLC_OK;

    void *tensors[POOLC_MAX_TENSORS] = {0};
    enum poolc_status status = gather_tensors(&kernel->signature, inputs, outputs, tensors, error);
    return status == POOLC_OK ? kernel->kind->run(kernel, batch, tensors, &own, error) : status;
}
