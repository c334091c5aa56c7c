/* Linked to each pipeline in place of Halide's runtime, so that a call costs no more than it must. */
#include <HalideRuntime.h>

enum { ALIGNMENT = 64, ARENA_BYTES = 1 << 26 };

int pool(halide_buffer_t *x, halide_buffer_t *y);

/* A pipeline has at most one buffer that is too large for the stack. */
void *halide_malloc(void *context, size_t size)
{
    static _Alignas(ALIGNMENT) char arena[ARENA_BYTES];
    return size <= sizeof arena ? arena : NULL;
}

void halide_free(void *context, void *memory)
{
}

int halide_error_out_of_memory(void *context)
{
    return halide_error_code_out_of_memory;
}

/* The shapes are constants of the pipeline, which reads only the addresses. */
void call(void *x, void *y)
{
    static halide_dimension_t unread[5];
    pool(&(halide_buffer_t){.host = x, .dim = unread}, &(halide_buffer_t){.host = y, .dim = unread});
}
