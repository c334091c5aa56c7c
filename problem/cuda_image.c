#include "problem/cuda_image.h"
#include "problem/problem.h"

#include <string.h>

_Static_assert(POOLC_CUDA_TENSORS == +POOLC_MAX_TENSORS && POOLC_CUDA_ENTRIES == POOLC_MAX_RANK + 2,
               "a launch has room for any problem");

const char *const cuda_variant_names[POOLC_CUDA_VARIANTS] = {"poolc_wide", "poolc_narrow", "poolc_huge"};

int cuda_variant_count(const struct poolc_cuda_rules *rules)
{
    return rules->open_entries ? POOLC_CUDA_VARIANTS : POOLC_CUDA_HUGE;
}

int64_t cuda_plan_launch(const struct problem *fixed, const struct poolc_cuda_rules *rules,
                         void *const *tensors, int64_t first, int64_t batch, struct poolc_cuda_launch *launch)
{
    int64_t input[POOLC_CUDA_ENTRIES], output[POOLC_CUDA_ENTRIES];
    input_shape(fixed, batch, input);
    pooled_shape(fixed, batch, output);
    struct poolc_cuda_call call = {.rules = rules, .input = input, .output = output};
    for (int i = 0; tensors && i < rules->tensor_count; i++)
        call.tensors[i] = tensors[i];
    return poolc_cuda_plan(&call, first, launch);
}

bool is_cuda_arch(const char *target)
{
    return strncmp(target, "sm_", 3) == 0;
}
