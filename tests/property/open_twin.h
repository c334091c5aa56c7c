#ifndef POOLC_TESTS_OPEN_TWIN_H
#define POOLC_TESTS_OPEN_TWIN_H

#include "problem/operands.h"
#include "tests/harness.h"

/* Runs one sample of the operands' spec: as it is, or else with every spatial size left open. */
static inline void run_spec_or_open_twin(struct poolc_runtime *runtime, const struct operands *operands,
                                         bool open)
{
    struct poolc_spec spec = operands->problem->spec;
    for (int i = 0; open && i < spec.rank; i++)
        spec.size[i] = POOLC_OPEN;
    struct poolc_error error;
    const struct poolc_kernel *kernel = poolc_find(runtime, &spec, &error);
    ck_assert_msg(kernel, "%s", error.message);
    int64_t input[POOLC_MAX_RANK + 2];
    input_shape(operands->problem, 1, input);
    void *tensors[] = {operands->arrays[0].data, operands->arrays[1].data, operands->arrays[2].data};
    ck_assert_int_eq(poolc_run_sized(kernel, input, (const void *const *)tensors,
                                     tensors + operands->signature.inputs, NULL, NULL),
                     POOLC_OK);
}

#endif
