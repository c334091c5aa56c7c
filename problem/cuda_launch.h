/* How a call becomes launches. This is C and C++ and needs only <stdint.h>, since ahead-of-time output holds
 * a copy of it. */
#ifndef POOLC_CUDA_LAUNCH_1
#define POOLC_CUDA_LAUNCH_1

#include <stdint.h>

/* The first two give the same bits; the wide one needs aligned tensors. Only open sizes have the third, which
 * takes the samples that are too large for 32-bit indices. */
enum poolc_cuda_variant { POOLC_CUDA_WIDE, POOLC_CUDA_NARROW, POOLC_CUDA_HUGE, POOLC_CUDA_VARIANTS };

enum {
    POOLC_CUDA_ALIGNMENT = 16,
    POOLC_CUDA_WARP = 32,
    POOLC_CUDA_MULTIPROCESSORS = 132, /* of an H100; fewer blocks leave a part of such a GPU idle */
    POOLC_CUDA_USUAL_THREADS = 128,
    POOLC_CUDA_LOADS_PER_MEMBER = 6, /* of a team: enough in flight, and worth the combining */
    POOLC_CUDA_TENSORS = 3,
    POOLC_CUDA_ENTRIES = 5, /* of a shape */
    POOLC_CUDA_OPEN_SIDES = 4
};

/* The product of some entries of the result's shape, a bit for each, is cut into pieces of `grain`. */
struct poolc_cuda_side {
    int32_t entries, grain;
};

struct poolc_cuda_geometry {
    int64_t units_per_sample; /* and that times the pieces of each open side */
    int64_t most_samples;     /* in one launch of fixed sizes, for the sake of indices and of the grid */
    int32_t units_per_block, threads, shared_bytes;
    int32_t shrinks; /* its warps share nothing, so a block may have fewer, with the same results */

    /* Where the length of a window is open, the launch chooses how many threads share one. If a unit is such
     * a team's window, `across` teams fill a block or a part of a warp; else `across` is 0. */
    int32_t most_members, across;
    struct poolc_cuda_side open_sides[POOLC_CUDA_OPEN_SIDES];
};

/* A sample is huge if an entry of its shape is above `longest`, or if the entries, each with its `slack`,
 * multiply to more than `most_elements`. */
struct poolc_cuda_limits {
    int64_t most_elements, longest[POOLC_CUDA_ENTRIES], slack[POOLC_CUDA_ENTRIES];
};

struct poolc_cuda_rules {
    int32_t open_entries; /* all of the shape's, or 0 if no size but the batch is open */
    int32_t tensor_count;
    int32_t pooled[POOLC_CUDA_TENSORS]; /* whether it is shaped as y */
    int64_t bytes[POOLC_CUDA_TENSORS];  /* of an element if sizes are open, and else of a sample */
    struct poolc_cuda_geometry usual, huge;
    struct poolc_cuda_limits limits;
};

/* The shapes of x and y are in memory order, with the batch first. */
struct poolc_cuda_call {
    const struct poolc_cuda_rules *rules;
    const int64_t *input, *output;
    void *tensors[POOLC_CUDA_TENSORS];
};

/* A kernel takes its tensors, its number of units and, if sizes are open, `sizes`: the shape of x, with the
 * members of a team in place of the batch. */
struct poolc_cuda_launch {
    enum poolc_cuda_variant variant;
    unsigned blocks, threads, shared_bytes;
    void *parameters[POOLC_CUDA_TENSORS + 2]; /* point at the members below */
    void *tensors[POOLC_CUDA_TENSORS];
    int64_t units, sizes[POOLC_CUDA_ENTRIES];
};

static inline int64_t poolc_cuda_product(const int64_t *shape, int32_t entries)
{
    int64_t product = 1;
    for (int entry = 1; entries >> entry; entry++)
        product *= entries >> entry & 1 ? shape[entry] : 1;
    return product;
}

/* How many samples 32-bit indices reach; 0 for a huge one. */
static inline int64_t poolc_cuda_usual_samples(const struct poolc_cuda_call *call)
{
    const struct poolc_cuda_limits *limits = &call->rules->limits;
    int64_t elements = 1;
    for (int entry = 1; entry < call->rules->open_entries; entry++) {
        int64_t length = call->input[entry] + limits->slack[entry];
        if (call->input[entry] > limits->longest[entry] || length > limits->most_elements / elements)
            return 0;
        elements *= length;
    }
    return ((int64_t)1 << 30) / elements;
}

static inline int32_t poolc_cuda_members(const struct poolc_cuda_call *call, int32_t most)
{
    int64_t taps = 1;
    for (int entry = 1; entry < call->rules->open_entries; entry++)
        taps *= (call->input[entry] - 1) / call->output[entry] + 1;
    int32_t members = 1;
    while (members < most && taps / POOLC_CUDA_LOADS_PER_MEMBER / 2 >= members)
        members *= 2;
    return members;
}

/* The geometry of a call with open sizes, as if they were fixed. */
static inline struct poolc_cuda_geometry poolc_cuda_bind(const struct poolc_cuda_call *call,
                                                         struct poolc_cuda_launch *launch)
{
    const struct poolc_cuda_rules *rules = call->rules;
    int64_t samples = poolc_cuda_usual_samples(call);
    struct poolc_cuda_geometry geometry = samples ? rules->usual : rules->huge;
    launch->variant = samples ? POOLC_CUDA_WIDE : POOLC_CUDA_HUGE;
    for (int entry = 1; entry < POOLC_CUDA_ENTRIES; entry++)
        launch->sizes[entry] = entry < rules->open_entries ? call->input[entry] : 1;

    int32_t members = poolc_cuda_members(call, geometry.most_members), group = members * geometry.across;
    launch->sizes[0] = members;
    if (group) {
        geometry.shrinks = group <= POOLC_CUDA_WARP;
        if (!geometry.shrinks || geometry.threads > POOLC_CUDA_USUAL_THREADS)
            geometry.threads = geometry.shrinks ? (int32_t)POOLC_CUDA_USUAL_THREADS : group;
        geometry.units_per_block = geometry.threads / members;
    }

    const int64_t *result = rules->pooled[rules->tensor_count - 1] ? call->output : call->input;
    for (int i = 0; i < POOLC_CUDA_OPEN_SIDES && geometry.open_sides[i].entries; i++) {
        struct poolc_cuda_side side = geometry.open_sides[i];
        geometry.units_per_sample *= (poolc_cuda_product(result, side.entries) - 1) / side.grain + 1;
    }
    geometry.most_samples =
        samples ? samples : (int64_t)0x7fffffff * geometry.units_per_block / geometry.units_per_sample;
    if (geometry.most_samples > POOLC_CUDA_ALIGNMENT) /* so that later launches are as well aligned */
        geometry.most_samples -= geometry.most_samples % POOLC_CUDA_ALIGNMENT;
    return geometry;
}

/* A small call gets smaller blocks if it can, so that they spread evenly over the multiprocessors. */
static inline void poolc_cuda_set_grid(struct poolc_cuda_geometry geometry, struct poolc_cuda_launch *launch)
{
    while (geometry.shrinks && geometry.threads % (2 * POOLC_CUDA_WARP) == 0 &&
           launch->units < (int64_t)2 * POOLC_CUDA_MULTIPROCESSORS * geometry.units_per_block) {
        geometry.threads /= 2;
        geometry.units_per_block /= 2;
    }
    launch->blocks = (unsigned)((launch->units - 1) / geometry.units_per_block + 1);
    launch->threads = (unsigned)geometry.threads;
    launch->shared_bytes = (unsigned)geometry.shared_bytes;
}

/* Fills in the launch that begins at sample `first`, and returns its number of samples. That is 0 if one
 * sample takes more blocks than a grid has. */
static inline int64_t poolc_cuda_plan(const struct poolc_cuda_call *call, int64_t first,
                                      struct poolc_cuda_launch *launch)
{
    const struct poolc_cuda_rules *rules = call->rules;
    launch->variant = POOLC_CUDA_WIDE;
    struct poolc_cuda_geometry geometry = rules->open_entries ? poolc_cuda_bind(call, launch) : rules->usual;
    int64_t left = call->input[0] - first;
    int64_t samples = left < geometry.most_samples ? left : geometry.most_samples;
    for (int i = 0; i < rules->tensor_count; i++) {
        const int64_t *shape = rules->pooled[i] ? call->output : call->input;
        int64_t pitch = rules->bytes[i] * poolc_cuda_product(shape, (1 << rules->open_entries) - 1);
        uintptr_t address = (uintptr_t)call->tensors[i] + (uintptr_t)(first * pitch);
        launch->tensors[i] = (void *)address;
        launch->parameters[i] = &launch->tensors[i];
        if (address % POOLC_CUDA_ALIGNMENT && launch->variant == POOLC_CUDA_WIDE)
            launch->variant = POOLC_CUDA_NARROW;
    }
    launch->units = samples * geometry.units_per_sample;
    launch->parameters[rules->tensor_count] = &launch->units;
    launch->parameters[rules->tensor_count + 1] = launch->sizes;
    poolc_cuda_set_grid(geometry, launch);
    return samples;
}

#endif
