/* The inputs and outputs of a problem, and their sizes. */
#include <inttypes.h>

#include "problem/problem.h"

/* Keeps the byte offsets into the buffer around a slice well inside 64 bits. */
#define MAX_BUFFER_ELEMENTS ((int64_t)1 << 56)

struct signature problem_signature(const struct problem *problem)
{
    static const enum poolc_dtype index_dtypes[] = {
        [POOLC_INDICES_I64] = POOLC_I64, [POOLC_INDICES_I32] = POOLC_I32, [POOLC_INDICES_TAP] = POOLC_U8};
    const struct tensor x = {"x", problem->dtype, false, problem->x_channels};
    const struct tensor y = {"y", problem->dtype, true, problem->y_channels};
    const struct tensor dx = {"dx", problem->dtype, false, problem->channels};
    const struct tensor dy = {"dy", problem->dtype, true, problem->channels};
    const struct tensor indices = {"indices", index_dtypes[problem->indices], true, problem->channels};
    bool has_indices = problem->indices != POOLC_NO_INDICES;

    if (problem->pass == POOLC_FORWARD)
        return has_indices ? (struct signature){1, 2, {x, y, indices}} : (struct signature){1, 1, {x, y}};
    if (problem->pass == POOLC_UNPOOL)
        return (struct signature){2, 1, {y, indices, x}};
    if (problem->op == POOLC_AVG)
        return (struct signature){1, 1, {dy, dx}};
    return (struct signature){2, 1, {dy, has_indices ? indices : x, dx}};
}

int64_t saturating_product(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

int64_t problem_plane(const struct problem *problem, bool pooled)
{
    int64_t elements = 1;
    for (const struct axis *axis = problem->axes; axis < problem->axes + AXIS_COUNT; axis++)
        elements = saturating_product(elements, pooled ? axis->out : axis->size);
    return elements;
}

int64_t problem_taps(const struct problem *problem)
{
    int64_t taps = 1;
    for (const struct axis *axis = problem->axes; axis < problem->axes + AXIS_COUNT; axis++)
        taps = saturating_product(taps, axis->kernel);
    return taps;
}

bool problem_is_adaptive(const struct problem *problem)
{
    return problem->axes[AXIS_D].adaptive || problem->axes[AXIS_H].adaptive || problem->axes[AXIS_W].adaptive;
}

int problem_entry(const struct problem *problem, int axis)
{
    bool first = problem->layout == POOLC_CHANNELS_FIRST;
    if (axis == AXIS_COUNT)
        return first ? 1 : problem->rank + 1;
    return 1 + first + axis - (AXIS_COUNT - problem->rank);
}

int tensor_shape(const struct problem *problem, const struct tensor *tensor, int64_t batch,
                 int64_t shape[MOST_AXES])
{
    shape[0] = batch;
    shape[problem_entry(problem, AXIS_COUNT)] = problem->open_channels ? POOLC_OPEN : problem->channels;
    for (int i = AXIS_COUNT - problem->rank; i < AXIS_COUNT; i++) {
        const struct axis *axis = &problem->axes[i];
        bool open = axis->open && !(tensor->pooled && axis->rule >= RULE_GLOBAL);
        shape[problem_entry(problem, i)] = open ? POOLC_OPEN : tensor->pooled ? axis->out : axis->size;
    }
    return problem->rank + 2;
}

int input_shape(const struct problem *problem, int64_t batch, int64_t shape[MOST_AXES])
{
    return tensor_shape(problem, &(struct tensor){.pooled = false}, batch, shape);
}

int pooled_shape(const struct problem *problem, int64_t batch, int64_t shape[MOST_AXES])
{
    return tensor_shape(problem, &(struct tensor){.pooled = true}, batch, shape);
}

int64_t tensor_sample_pitch(const struct problem *problem, const struct tensor *tensor)
{
    return problem_plane(problem, tensor->pooled) * tensor->buffer_channels;
}

int64_t tensor_elements(const struct problem *problem, const struct tensor *tensor, int64_t batch)
{
    return batch * problem->channels * problem_plane(problem, tensor->pooled);
}

int64_t tensor_bytes(const struct problem *problem, const struct tensor *tensor, int64_t batch)
{
    if (batch == 0)
        return 0;
    int64_t plane = problem_plane(problem, tensor->pooled);
    int64_t channel_step = problem->layout == POOLC_CHANNELS_FIRST ? plane : 1;
    int64_t last_gap = (tensor->buffer_channels - problem->channels) * channel_step;
    return (batch * tensor->buffer_channels * plane - last_gap) * dtype_size(tensor->dtype);
}

enum poolc_status problem_check_batch(const struct problem *problem, int64_t batch, struct poolc_error *error)
{
    if (batch < 0)
        return error_refuse(error, "input", "has a batch of %" PRId64, batch);

    int64_t x_pixels = saturating_product(batch, problem_plane(problem, false));
    int64_t y_pixels = saturating_product(batch, problem_plane(problem, true));
    if (saturating_product(x_pixels, problem->channels) > MAX_ELEMENTS)
        return error_refuse(error, "input", "has over 2^40 elements");
    if (saturating_product(y_pixels, problem->channels) > MAX_ELEMENTS)
        return error_refuse(error, problem_is_adaptive(problem) ? "adaptive" : "pad",
                            "gives an output of over 2^40 elements");
    if (saturating_product(x_pixels, problem->x_channels) > MAX_BUFFER_ELEMENTS)
        return error_refuse(error, "x_channels", "gives a buffer of over 2^56 elements");
    if (saturating_product(y_pixels, problem->y_channels) > MAX_BUFFER_ELEMENTS)
        return error_refuse(error, "y_channels", "gives a buffer of over 2^56 elements");
    return POOLC_OK;
}
