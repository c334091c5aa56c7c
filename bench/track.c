#include "bench/track.h"

#include "verify/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool holds_indices(const struct track *track, int tensor)
{
    return strcmp(track->operands.signature.tensors[tensor].name, "indices") == 0;
}

static void note_expectation(void *context, int tensor, int64_t place, const struct expectation *expected)
{
    struct track *track = context;
    track->expected[tensor][place] = expected->unspecified ? (struct interval){-INFINITY, INFINITY}
                                                           : (struct interval){expected->low, expected->high};
}

enum poolc_status track_create(struct track *track, const struct problem *problem, int64_t batch,
                               const struct track *shared, struct poolc_error *error)
{
    *track = (struct track){.problem = *problem};
    enum poolc_status status = timing_buffers_create(&track->buffers, problem, batch, error);
    if (status == POOLC_OK)
        status = operands_create(&track->operands, &track->problem, batch, error);
    if (status != POOLC_OK)
        return status;
    for (int i = 0; i < track->buffers.count; i++) {
        track->tensors[i] =
            shared && !holds_indices(track, i) ? shared->tensors[i] : track->buffers.tensors[i];
        if (i < track->buffers.inputs) {
            operands_from_buffer(&track->operands, i, track->tensors[i]);
            continue;
        }
        track->expected[i] = calloc(track->operands.arrays[i].count, sizeof(struct interval));
        if (!track->expected[i])
            return error_no_memory(error);
    }
    return reference_visit(&track->operands, note_expectation, track, error);
}

void track_free(struct track *track)
{
    for (int i = 0; i < POOLC_MAX_TENSORS; i++)
        free(track->expected[i]);
    operands_free(&track->operands);
    timing_buffers_free(&track->buffers);
    *track = (struct track){0};
}

static bool is_plain(const struct problem *problem)
{
    bool sliced = problem->x_channels > problem->channels || problem->y_channels > problem->channels;
    bool clamped = isfinite(problem->clamp_low) || isfinite(problem->clamp_high);
    bool rescaled = problem->x_scale != problem->y_scale || problem->x_zero || problem->y_zero;
    bool unusual = problem->op == POOLC_MIN || problem->dtype > POOLC_U8 || problem->border ||
                   problem->nan_skip || problem->spec.mean || problem->p == INFINITY;
    return problem->pass != POOLC_UNPOOL && !sliced && !clamped && !rescaled && !problem->divisor && !unusual;
}

static void describe_axis(struct layer *layer, int i, const struct axis *axis)
{
    int64_t reach = (axis->out - 1) * axis->stride + axis_extent(axis) - axis->before;
    layer->size[i] = axis->size;
    layer->out[i] = axis->out;
    layer->kernel[i] = axis->kernel;
    layer->stride[i] = axis->stride;
    layer->dilation[i] = axis->dilation;
    layer->before[i] = axis->before;
    layer->after[i] = axis->after;
    layer->adaptive |= axis->adaptive;
    layer->padded |= axis->before > 0 || reach > axis->size;
    layer->overhangs |= reach > axis->size + axis->after;
    layer->global &= axis->out == 1 && axis->kernel == axis->size && !layer->padded;
}

bool track_layer(const struct track *track, int threads, struct layer *layer)
{
    const struct problem *problem = &track->problem;
    *layer = (struct layer){
        .op = problem->op,
        .dtype = problem->dtype,
        .backward = problem->pass == POOLC_BACKWARD,
        .channels_last = problem->layout == POOLC_CHANNELS_LAST,
        .global = true,
        .include_pad = problem->include_pad,
        .rank = problem->rank,
        .threads = threads,
        .p = problem->p,
        .batch = track->operands.batch,
        .channels = problem->channels,
    };
    for (int i = 0; i < AXIS_COUNT; i++)
        describe_axis(layer, i, &problem->axes[i]);
    for (int i = 0; i < track->buffers.count; i++) {
        bool pooled = track->operands.signature.tensors[i].pooled;
        void **unpooled = layer->backward && i < track->buffers.inputs ? &layer->source : &layer->x;
        *(holds_indices(track, i) ? &layer->indices : pooled ? &layer->y : unpooled) = track->tensors[i];
    }
    return is_plain(problem);
}

void track_poison(const struct track *track)
{
    const struct operands *operands = &track->operands;
    for (int i = track->buffers.inputs; i < track->buffers.count; i++)
        memset(track->tensors[i], 0x7b,
               tensor_bytes(&track->problem, &operands->signature.tensors[i], operands->batch));
}

/* For timing data, whose floats lie within 4 of zero. A forward max rounds nothing. */
static double rounding_slack(const struct problem *problem)
{
    static const double slack[DTYPE_COUNT] = {
        [POOLC_F16] = 1.0 / 64, [POOLC_BF16] = 1.0 / 8, [POOLC_I8] = 1, [POOLC_U8] = 1};
    return problem->op == POOLC_MAX && problem->pass == POOLC_FORWARD ? 0 : slack[problem->dtype];
}

enum accuracy track_judge(const struct track *track)
{
    enum accuracy accuracy = ACCURACY_EXACT;
    double slack = rounding_slack(&track->problem);
    for (int i = track->buffers.inputs; i < track->buffers.count; i++) {
        const struct array *array = &track->operands.arrays[i];
        operands_from_buffer(&track->operands, i, track->tensors[i]);
        for (int64_t place = 0; place < array->count; place++) {
            double got = array_get(array, place);
            struct interval expected = track->expected[i][place];
            if (!(got >= expected.low - slack && got <= expected.high + slack))
                return ACCURACY_WRONG;
            if (got < expected.low || got > expected.high)
                accuracy = ACCURACY_NEAR;
        }
    }
    return accuracy;
}
