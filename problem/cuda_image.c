#include "problem/cuda_image.h"
#include "problem/min_max.h"
#include "problem/problem.h"

#include <string.h>

int64_t tensor_sample_pitch(const struct problem *problem, const struct tensor *tensor)
{
    return problem_plane(problem, tensor->pooled) * tensor->buffer_channels;
}

struct cuda_grid cuda_grid_for(const struct cuda_geometry *geometry, int64_t samples)
{
    enum { TWO_WARPS = 64 };
    int64_t units = samples * geometry->units_per_sample, units_per_block = geometry->units_per_block;
    unsigned threads = geometry->threads;
    while (geometry->shrinks && threads % TWO_WARPS == 0 &&
           units < 2 * CUDA_MULTIPROCESSORS * units_per_block) {
        threads /= 2;
        units_per_block /= 2;
    }
    return (struct cuda_grid){(unsigned)((units - 1) / units_per_block + 1), threads};
}

int64_t cuda_plan_launch(const struct problem *problem, const struct cuda_geometry *geometry,
                         void *const *tensors, int64_t first, int64_t batch, struct cuda_launch *launch)
{
    struct signature signature = problem_signature(problem);
    int count = signature.inputs + signature.outputs;
    int64_t samples = MIN(batch - first, geometry->most_samples);
    launch->variant = CUDA_WIDE;
    for (int i = 0; i < count; i++) {
        const struct tensor *tensor = &signature.tensors[i];
        launch->tensors[i] =
            (char *)tensors[i] + first * tensor_sample_pitch(problem, tensor) * dtype_size(tensor->dtype);
        launch->parameters[i] = &launch->tensors[i];
        if ((uintptr_t)launch->tensors[i] % CUDA_WIDE_ALIGNMENT)
            launch->variant = CUDA_NARROW;
    }
    launch->units = samples * geometry->units_per_sample;
    launch->parameters[count] = &launch->units;
    launch->grid = cuda_grid_for(geometry, samples);
    return samples;
}

bool is_cuda_arch(const char *target)
{
    return strncmp(target, "sm_", 3) == 0;
}
