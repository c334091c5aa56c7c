#include "timing/timing.h"

#include "verify/data.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Long enough to hide the clock, short enough that most rounds see no interrupt. */
static const double round_seconds = 200e-6;

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

double clock_seconds(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

double thread_seconds(void)
{
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

static void take_turn(struct contender *contender)
{
    contender->run(contender->context);
    double start = clock_seconds();
    for (int64_t i = 0; i < contender->repeats; i++)
        contender->run(contender->context);
    double seconds = fmax(clock_seconds() - start, 1e-9) / (double)contender->repeats;
    contender->seconds = fmin(contender->seconds, seconds);
    contender->repeats = (int64_t)ceil(round_seconds / contender->seconds);
}

void time_contenders(struct contender *contenders, int count, double budget, int least_rounds)
{
    for (int i = 0; i < count; i++) {
        contenders[i].seconds = INFINITY;
        contenders[i].repeats = 1;
    }
    double deadline = clock_seconds() + budget;
    /* After a slow contender, memory can stay slow for a whole turn. So every other round goes backwards. */
    for (int round = 0; round < least_rounds || clock_seconds() < deadline; round++)
        for (int i = 0; i < count; i++)
            take_turn(&contenders[round % 2 ? count - 1 - i : i]);
}

enum poolc_status timing_buffers_create(struct timing_buffers *buffers, const struct problem *problem,
                                        int64_t batch, struct poolc_error *error)
{
    struct operands operands;
    enum poolc_status status = operands_create(&operands, problem, batch, error);
    if (status == POOLC_OK)
        status = data_fill(&operands, DATA_PLAIN, 0, error);
    *buffers = (struct timing_buffers){.inputs = operands.signature.inputs, .count = operands.count};
    input_shape(problem, batch, buffers->input);
    for (int i = 0; status == POOLC_OK && i < operands.count; i++) {
        size_t span = tensor_bytes(problem, &operands.signature.tensors[i], batch);
        if (posix_memalign(&buffers->tensors[i], 64, span) != 0) {
            status = error_set(error, POOLC_NO_MEMORY, NULL, "out of memory for a buffer of %zu bytes", span);
            break;
        }
        memset(buffers->tensors[i], 0, span);
        operands_to_buffer(&operands, i, buffers->tensors[i]);
        buffers->bytes[i] = array_bytes(&operands.arrays[i]);
        buffers->total_bytes += buffers->bytes[i];
    }
    operands_free(&operands);
    return status;
}

void timing_buffers_free(struct timing_buffers *buffers)
{
    for (int i = 0; i < buffers->count; i++)
        free(buffers->tensors[i]);
    *buffers = (struct timing_buffers){0};
}
