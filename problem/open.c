#include "problem/open.h"

#include <inttypes.h>

enum poolc_status mark_open(struct problem *problem, struct poolc_error *error)
{
    const struct poolc_spec *spec = &problem->spec;
    if (spec->channels == POOLC_OPEN) {
        problem->open = problem->open_channels = 1 << problem_entry(problem, AXIS_COUNT);
        problem->channels = problem->x_channels = problem->y_channels = INT32_MAX;
    }
    for (int i = 0, axis = AXIS_COUNT - spec->rank; i < spec->rank; i++, axis++)
        if (spec->size[i] == POOLC_OPEN)
            problem->open |= problem->axes[axis].open = 1 << problem_entry(problem, axis);
    if (problem->open && (spec->x_channels || spec->y_channels))
        return error_refuse(error, spec->x_channels ? "x_channels" : "y_channels",
                            "cannot go with an open size");
    return POOLC_OK;
}

bool has_open_axis(const struct problem *problem)
{
    return problem->open != problem->open_channels;
}

struct problem least_problem(const struct problem *problem)
{
    struct problem least = *problem;
    if (problem->open_channels)
        least.channels = least.x_channels = least.y_channels = 1;
    for (struct axis *axis = least.axes; axis < least.axes + AXIS_COUNT; axis++) {
        if (!axis->open)
            continue;
        axis->size = 1;
        axis->out = axis->adaptive ? axis->out : 1;
        axis->kernel = axis->rule == RULE_GLOBAL ? 1 : axis->kernel;
    }
    return least;
}

void open_window_to_spec(const struct problem *problem, struct poolc_spec *spec)
{
    bool slides = !spec->global && !spec->adaptive[0], strides = false, bins = false;
    bool same = spec->pad_mode == POOLC_PAD_SAME_UPPER || spec->pad_mode == POOLC_PAD_SAME_LOWER;
    for (int i = 0; i < spec->rank; i++) {
        spec->stride[i] = spec->stride[i] ? spec->stride[i] : spec->kernel[i];
        spec->dilation[i] = slides ? (int32_t)problem->axes[AXIS_COUNT - spec->rank + i].dilation : 0;
        strides = strides || spec->stride[i] > 1;
        bins = bins || spec->adaptive[i] > 1;
    }
    spec->pad_mode = same ? spec->pad_mode : POOLC_PAD_EXPLICIT;
    spec->global = !slides && !bins;
    for (int i = 0; spec->global && i < spec->rank; i++)
        spec->adaptive[i] = 0;

    /* At a stride of 1, ceil_mode only drops a last window that begins in the padding. */
    bool padded_after = false;
    for (int i = 0; i < spec->rank; i++)
        padded_after = padded_after || spec->pad_after[i] >= spec->kernel[i];
    spec->ceil_mode = spec->ceil_mode && !same && (strides || padded_after);
}

enum poolc_status problem_bind(const struct problem *problem, const int64_t *input, struct problem *fixed,
                               struct poolc_error *error)
{
    struct poolc_spec spec = problem->spec;
    for (int axis = AXIS_COUNT - spec.rank; axis <= AXIS_COUNT; axis++) {
        int32_t *size = axis == AXIS_COUNT ? &spec.channels : &spec.size[axis - (AXIS_COUNT - spec.rank)];
        int entry = problem_entry(problem, axis);
        if (*size != POOLC_OPEN && input[entry] != *size)
            return error_refuse(error, "input", "has %" PRId64 " along axis %d, where the spec has %d",
                                input[entry], entry, *size);
        if (input[entry] < 1 || input[entry] > INT32_MAX)
            return error_refuse(error, "input", "has a size of %" PRId64 "; each must be from 1 to 2^31-1",
                                input[entry]);
        *size = (int32_t)input[entry];
    }
    if (input[0] > MAX_OPEN_BATCH)
        return error_refuse(error, "input", "has a batch of %" PRId64 ", above 2^31-1", input[0]);
    enum poolc_status status = problem_from_checked(&spec, fixed, error);
    return status == POOLC_OK ? problem_check_batch(fixed, input[0], error) : status;
}

enum poolc_status problem_check_32_bits(const struct problem *problem, int64_t batch,
                                        struct poolc_error *error)
{
    struct signature signature = problem_signature(problem);
    for (int i = 0; i < signature.inputs + signature.outputs; i++) {
        int64_t bytes = tensor_bytes(problem, &signature.tensors[i], batch);
        if (bytes > INT32_MAX)
            return error_refuse(error, "input",
                                "makes %s %" PRId64 " bytes long; on a 32-bit target a tensor has at most %d",
                                signature.tensors[i].name, bytes, INT32_MAX);
    }
    return POOLC_OK;
}
