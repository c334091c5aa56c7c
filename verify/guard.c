#include "verify/guard.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Wide enough that a whole stray row still lands in it. */
enum { GUARD_BYTES = 1 << 20 };

/* Each is a NaN or very large in every float type, so that it changes a result that it enters; and one is the
 * largest u8, another the largest i8. */
static const unsigned char poisons[GUARDED_ROUNDS] = {0x7f, 0xff, 0x7b};

struct buffer {
    unsigned char *pages; /* between the guards; NULL if not mapped */
    size_t size;
    unsigned char *tensor;
};

static bool map_buffer(struct buffer *buffer, const struct operands *operands, int tensor, int round)
{
    const struct tensor *described = &operands->signature.tensors[tensor];
    size_t bytes = tensor_bytes(operands->problem, described, operands->batch), page = sysconf(_SC_PAGESIZE);
    size_t skew = round == 2 ? (2 * tensor + 1) * dtype_size(described->dtype) : 0;
    buffer->size = (skew + bytes + page - 1) / page * page;
    unsigned char *mapping =
        mmap(NULL, buffer->size + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return false;
    buffer->pages = mapping + GUARD_BYTES;
    buffer->tensor = buffer->pages + (round == 0 ? buffer->size - bytes : skew);
    if (mprotect(buffer->pages, buffer->size, PROT_READ | PROT_WRITE) != 0)
        return false;
    memset(buffer->pages, poisons[round], buffer->size);
    if (tensor >= operands->signature.inputs)
        return true;
    operands_to_buffer(operands, tensor, buffer->tensor);
    return mprotect(buffer->pages, buffer->size, PROT_READ) == 0;
}

static enum poolc_status check_untouched(const struct buffer *buffer, const struct operands *operands,
                                         int tensor, int round, struct poolc_error *error)
{
    struct runs runs = operands_runs(operands, tensor);
    const unsigned char *at = buffer->pages;
    for (size_t run = 0; run <= runs.count; run++) {
        const unsigned char *end =
            run < runs.count ? buffer->tensor + run * runs.step : buffer->pages + buffer->size;
        while (at < end && *at == poisons[round])
            at++;
        if (at < end) {
            const char *where = run == 0 ? "before" : run == runs.count ? "past the end of" : "in a gap of";
            return error_set(error, POOLC_FAILED, NULL, "wrote %s %s, %td bytes from its start", where,
                             operands->signature.tensors[tensor].name, at - buffer->tensor);
        }
        if (run < runs.count)
            at += runs.bytes;
    }
    return POOLC_OK;
}

static enum poolc_status run_round(struct operands *operands, guarded_call *call, void *context, int round,
                                   struct poolc_error *error)
{
    struct buffer buffers[POOLC_MAX_TENSORS] = {0};
    void *tensors[POOLC_MAX_TENSORS + 1] = {0};
    int64_t input[POOLC_MAX_RANK + 2];
    input_shape(operands->problem, operands->batch, input);
    tensors[operands->count] = input;
    enum poolc_status status = POOLC_OK;
    for (int i = 0; status == POOLC_OK && i < operands->count; i++) {
        if (!map_buffer(&buffers[i], operands, i, round))
            status = error_set(error, POOLC_NO_MEMORY, NULL, "out of memory for guarded buffers");
        tensors[i] = buffers[i].tensor;
    }
    if (status == POOLC_OK)
        status = call(context, tensors, round, error);
    for (int i = operands->signature.inputs; status == POOLC_OK && i < operands->count; i++) {
        status = check_untouched(&buffers[i], operands, i, round, error);
        operands_from_buffer(operands, i, tensors[i]);
    }
    for (int i = 0; i < operands->count; i++)
        if (buffers[i].pages)
            munmap(buffers[i].pages - GUARD_BYTES, buffers[i].size + 2 * GUARD_BYTES);
    return status;
}

static bool is_poison(const unsigned char *element, int size, int round)
{
    return element[0] == poisons[round] && memcmp(element, element + 1, size - 1) == 0;
}

static enum poolc_status compare_rounds(const struct operands *first, const struct operands *later,
                                        int tensor, int round, struct poolc_error *error)
{
    const struct array *array = &first->arrays[tensor];
    const unsigned char *was = array->data, *is = later->arrays[tensor].data;
    if (memcmp(was, is, array_bytes(array)) == 0)
        return POOLC_OK;

    int size = dtype_size(array->dtype), digits = dtypes[array->dtype].digits;
    int64_t place = 0;
    while (memcmp(was + place * size, is + place * size, size) == 0)
        place++;
    char element[ELEMENT_NAME_SIZE];
    operands_name_element(first, tensor, place, element);
    if (is_poison(was + place * size, size, 0) && is_poison(is + place * size, size, round))
        return error_set(error, POOLC_FAILED, NULL,
                         "%s: is never written, or is copied from outside the inputs", element);
    return error_set(error, POOLC_FAILED, NULL, "%s: got %.*g in run 1, but other bits (%.*g) in run %d",
                     element, digits, array_get(array, place), digits,
                     array_get(&later->arrays[tensor], place), round + 1);
}

enum poolc_status guarded_run(struct operands *operands, guarded_call *call, void *context,
                              struct poolc_error *error)
{
    struct operands again;
    enum poolc_status status = operands_create(&again, operands->problem, operands->batch, error);
    for (int i = 0; status == POOLC_OK && i < operands->signature.inputs; i++)
        memcpy(again.arrays[i].data, operands->arrays[i].data, array_bytes(&again.arrays[i]));
    for (int round = 0; status == POOLC_OK && round < GUARDED_ROUNDS; round++) {
        status = run_round(round == 0 ? operands : &again, call, context, round, error);
        for (int i = operands->signature.inputs; round > 0 && status == POOLC_OK && i < operands->count; i++)
            status = compare_rounds(operands, &again, i, round, error);
    }
    operands_free(&again);
    return status;
}

enum poolc_status guarded_idle_run(guarded_call *call, void *context, struct poolc_error *error)
{
    const size_t size = (size_t)(POOLC_MAX_TENSORS + 1) * GUARD_BYTES;
    unsigned char *mapping = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED)
        return error_set(error, POOLC_NO_MEMORY, NULL, "out of memory for guarded buffers");
    void *tensors[POOLC_MAX_TENSORS];
    for (size_t i = 0; i < POOLC_MAX_TENSORS; i++)
        tensors[i] = mapping + (i + 1) * GUARD_BYTES;
    enum poolc_status status = call(context, tensors, 0, error);
    munmap(mapping, size);
    return status;
}
