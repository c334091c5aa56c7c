#include "problem/operands.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int64_t array_get_integer(const struct array *array, int64_t i)
{
    switch (array->dtype) {
    case POOLC_I8:
        return ((const int8_t *)array->data)[i];
    case POOLC_U8:
        return ((const uint8_t *)array->data)[i];
    case POOLC_I16:
        return ((const int16_t *)array->data)[i];
    case POOLC_U16:
        return ((const uint16_t *)array->data)[i];
    case POOLC_I32:
        return ((const int32_t *)array->data)[i];
    default:
        return ((const int64_t *)array->data)[i];
    }
}

void array_set_integer(const struct array *array, int64_t i, int64_t value)
{
    if (array->dtype == POOLC_I64)
        ((int64_t *)array->data)[i] = value;
    else if (array->dtype == POOLC_I32)
        ((uint32_t *)array->data)[i] = (uint32_t)value;
    else if (dtype_size(array->dtype) == 2)
        ((uint16_t *)array->data)[i] = (uint16_t)value;
    else
        ((uint8_t *)array->data)[i] = (uint8_t)value;
}

double array_get(const struct array *array, int64_t i)
{
    if (!dtype_is_float(array->dtype))
        return (double)array_get_integer(array, i);
    if (array->dtype == POOLC_F32)
        return ((const float *)array->data)[i];
    if (array->dtype == POOLC_F64)
        return ((const double *)array->data)[i];
    return half_to_double(array->dtype, ((const uint16_t *)array->data)[i]);
}

long double array_get_exact(const struct array *array, int64_t i)
{
    return array->dtype == POOLC_I64 ? (long double)array_get_integer(array, i) : array_get(array, i);
}

void array_set(const struct array *array, int64_t i, double value)
{
    if (!dtype_is_float(array->dtype))
        array_set_integer(array, i, (int64_t)value);
    else if (array->dtype == POOLC_F32)
        ((float *)array->data)[i] = (float)value;
    else if (array->dtype == POOLC_F64)
        ((double *)array->data)[i] = value;
    else
        ((uint16_t *)array->data)[i] = half_from_double(array->dtype, value);
}

size_t array_bytes(const struct array *array)
{
    return (size_t)array->count * dtype_size(array->dtype);
}

enum poolc_status operands_create(struct operands *operands, const struct problem *problem, int64_t batch,
                                  struct poolc_error *error)
{
    struct signature signature = problem_signature(problem);
    *operands = (struct operands){problem, batch, signature, signature.inputs + signature.outputs, {{0}}};
    for (int i = 0; i < operands->count; i++) {
        const struct tensor *tensor = &signature.tensors[i];
        int64_t count = tensor_elements(problem, tensor, batch);
        operands->arrays[i] = (struct array){tensor->dtype, count, calloc(count, dtype_size(tensor->dtype))};
        if (!operands->arrays[i].data) {
            operands_free(operands);
            return error_set(error, POOLC_NO_MEMORY, NULL, "out of memory for the %" PRId64 " elements of %s",
                             count, tensor->name);
        }
    }
    return POOLC_OK;
}

void operands_free(struct operands *operands)
{
    for (int i = 0; i < POOLC_MAX_TENSORS; i++) {
        free(operands->arrays[i].data);
        operands->arrays[i].data = NULL;
    }
}

int64_t operands_place(const struct operands *operands, int tensor, int64_t plane, int64_t offset)
{
    const struct problem *problem = operands->problem;
    int64_t size = problem_plane(problem, operands->signature.tensors[tensor].pooled);
    if (problem->layout == POOLC_CHANNELS_FIRST)
        return plane * size + offset;
    return (plane / problem->channels * size + offset) * problem->channels + plane % problem->channels;
}

void operands_name_element(const struct operands *operands, int tensor, int64_t place,
                           char name[ELEMENT_NAME_SIZE])
{
    const struct tensor *described = &operands->signature.tensors[tensor];
    int64_t shape[POOLC_MAX_RANK + 2], step = operands->arrays[tensor].count;
    int axes = tensor_shape(operands->problem, described, operands->batch, shape);
    int length = snprintf(name, ELEMENT_NAME_SIZE, "%s[", described->name);
    for (int axis = 0; axis < axes; axis++) {
        step /= shape[axis];
        length += snprintf(name + length, ELEMENT_NAME_SIZE - length, "%" PRId64 "%s",
                           place / step % shape[axis], axis + 1 < axes ? ", " : "]");
    }
}

struct runs operands_runs(const struct operands *operands, int tensor)
{
    const struct problem *problem = operands->problem;
    const struct tensor *described = &operands->signature.tensors[tensor];
    size_t bytes = array_bytes(&operands->arrays[tensor]);
    if (described->buffer_channels == problem->channels)
        return (struct runs){1, bytes, bytes};
    size_t channel = dtype_size(described->dtype);
    if (problem->layout == POOLC_CHANNELS_FIRST)
        channel *= problem_plane(problem, described->pooled);
    size_t run = channel * problem->channels;
    return (struct runs){bytes / run, run, channel * described->buffer_channels};
}

void operands_to_buffer(const struct operands *operands, int tensor, void *buffer)
{
    struct runs runs = operands_runs(operands, tensor);
    const char *dense = operands->arrays[tensor].data;
    for (size_t i = 0; i < runs.count; i++)
        memcpy((char *)buffer + i * runs.step, dense + i * runs.bytes, runs.bytes);
}

void operands_from_buffer(const struct operands *operands, int tensor, const void *buffer)
{
    struct runs runs = operands_runs(operands, tensor);
    char *dense = operands->arrays[tensor].data;
    for (size_t i = 0; i < runs.count; i++)
        memcpy(dense + i * runs.bytes, (const char *)buffer + i * runs.step, runs.bytes);
}
