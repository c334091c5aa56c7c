/* XNNPACK, through the create, set-up and run calls of its 2022 releases. It pools forward only, in up to two
 * dimensions, and channels last but for a global average. */
#include "bench/peers/peer.h"

#include <math.h>
#include <stdlib.h>
#include <xnnpack.h>

struct plan {
    const struct layer *layer;
    xnn_operator_t op;
    pthreadpool_t pool;
    uint32_t *winners; /* tap numbers, counted down the columns */
};

/* The runs of arguments that its functions share. */
#define PADS(l) (l)->before[HEIGHT], (l)->after[WIDTH], (l)->after[HEIGHT], (l)->before[WIDTH]
#define PAIR(values) (values)[HEIGHT], (values)[WIDTH]
#define CHANNELS(l) (l)->channels, (l)->channels, (l)->channels
#define WINDOW(l) PADS(l), PAIR((l)->kernel), PAIR((l)->stride)
#define IMAGES(l) (l)->batch, PAIR((l)->size), (l)->x, (l)->y
#define ROWS(l) (l)->batch, (l)->size[DEPTH] * (l)->size[HEIGHT] * (l)->size[WIDTH], (l)->x, (l)->y
#define SAME_SCALE 0, 1.0F, 0, 1.0F

/* True if the operator was both created and set up. */
#define MAKE(name, shape, ...)                                                                               \
    (xnn_create_##name(__VA_ARGS__, 0, &plan->op) == xnn_status_success &&                                   \
     xnn_setup_##name(plan->op, shape, plan->pool) == xnn_status_success)

static bool plan_global_average(struct plan *plan, const struct layer *layer)
{
    if (!layer->channels_last)
        return layer->dtype == POOLC_F32 &&
               MAKE(global_average_pooling_ncw_f32, ROWS(layer), layer->channels, -INFINITY, INFINITY);
    switch (layer->dtype) {
    case POOLC_F32:
        return MAKE(global_average_pooling_nwc_f32, ROWS(layer), CHANNELS(layer), -INFINITY, INFINITY);
    case POOLC_F16:
        return MAKE(global_average_pooling_nwc_f16, ROWS(layer), CHANNELS(layer), -INFINITY, INFINITY);
    case POOLC_I8:
        return MAKE(global_average_pooling_nwc_qs8, ROWS(layer), CHANNELS(layer), SAME_SCALE, -128, 127);
    case POOLC_U8:
        return MAKE(global_average_pooling_nwc_qu8, ROWS(layer), CHANNELS(layer), SAME_SCALE, 0, 255);
    default:
        return false;
    }
}

/* Padding counts in its 8-bit average, and not in the other. */
static bool plan_average(struct plan *plan, const struct layer *layer)
{
    if (layer->dilation[HEIGHT] > 1 || layer->dilation[WIDTH] > 1)
        return false;
    if (layer->dtype == POOLC_F32 && !layer->include_pad)
        return MAKE(average_pooling2d_nhwc_f32, IMAGES(layer), WINDOW(layer), CHANNELS(layer), -INFINITY,
                    INFINITY);
    return layer->dtype == POOLC_U8 && layer->include_pad == layer->padded &&
           MAKE(average_pooling2d_nhwc_qu8, IMAGES(layer), WINDOW(layer), CHANNELS(layer), SAME_SCALE, 0,
                255);
}

#define MAKE_MAX(type, low, high)                                                                            \
    MAKE(max_pooling2d_nhwc_##type, IMAGES(layer), WINDOW(layer), PAIR(layer->dilation), CHANNELS(layer),    \
         low, high)

static bool plan_max(struct plan *plan, const struct layer *layer)
{
    switch (layer->dtype) {
    case POOLC_F32:
        return MAKE_MAX(f32, -INFINITY, INFINITY);
    case POOLC_F16:
        return MAKE_MAX(f16, -INFINITY, INFINITY);
    case POOLC_I8:
        return MAKE_MAX(s8, -128, 127);
    case POOLC_U8:
        return MAKE_MAX(u8, 0, 255);
    default:
        return false;
    }
}

static size_t output_count(const struct layer *layer)
{
    return layer->batch * layer->channels * layer->out[HEIGHT] * layer->out[WIDTH];
}

static bool plan_argmax(struct plan *plan, const struct layer *layer)
{
    for (int axis = HEIGHT; axis <= WIDTH; axis++)
        if (layer->kernel[axis] != layer->stride[axis] || layer->dilation[axis] > 1)
            return false;
    if (layer->dtype != POOLC_F32 || layer->padded)
        return false;
    plan->winners = calloc(output_count(layer), sizeof *plan->winners);
    return plan->winners &&
           xnn_create_argmax_pooling2d_nhwc_f32(PADS(layer), PAIR(layer->kernel), CHANNELS(layer), 0,
                                                &plan->op) == xnn_status_success &&
           xnn_setup_argmax_pooling2d_nhwc_f32(plan->op, IMAGES(layer), plan->winners, plan->pool) ==
               xnn_status_success;
}

static bool plan_layer(struct plan *plan, const struct layer *layer)
{
    if (layer->global && layer->op == POOLC_AVG)
        return plan_global_average(plan, layer);
    if (layer->rank > 2 || (!layer->channels_last && layer->channels > 1))
        return false;
    return (layer->op == POOLC_AVG ? plan_average : layer->indices ? plan_argmax : plan_max)(plan, layer);
}

static void release(void *context)
{
    struct plan *plan = context;
    if (plan->op)
        xnn_delete_operator(plan->op);
    if (plan->pool)
        pthreadpool_destroy(plan->pool);
    free(plan->winners);
    free(plan);
}

static void *prepare(const struct layer *layer, int mode)
{
    (void)mode;
    if (layer->backward || layer->adaptive || layer->overhangs || xnn_initialize(NULL) != xnn_status_success)
        return NULL;
    struct plan *plan = malloc(sizeof *plan);
    if (!plan)
        return NULL;
    *plan =
        (struct plan){.layer = layer, .pool = layer->threads > 1 ? pthreadpool_create(layer->threads) : NULL};
    if (plan_layer(plan, layer))
        return plan;
    release(plan);
    return NULL;
}

static void run(void *context)
{
    const struct plan *plan = context;
    xnn_run_operator(plan->op, plan->pool);
}

static void collect(void *context)
{
    const struct plan *plan = context;
    const int64_t *kernel = plan->layer->kernel;
    uint8_t *taps = plan->layer->indices;
    for (size_t i = 0; taps && i < output_count(plan->layer); i++)
        taps[i] = plan->winners[i] % kernel[HEIGHT] * kernel[WIDTH] + plan->winners[i] / kernel[HEIGHT];
}

static const char *version(void)
{
    return XNNPACK_VERSION;
}

const struct peer module_peer = {
    .name = "XNNPACK",
    .version = version,
    .indices = POOLC_INDICES_TAP,
    .own_threads = true,
    .every_tap = true,
    .modes = {"operator"},
    .prepare = prepare,
    .run = run,
    .collect = collect,
    .release = release,
};
