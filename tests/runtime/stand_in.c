#include "tests/runtime/stand_in.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LABEL_SIZE = 64 };

#ifdef OTHER_BUILD
const char poolc_generator_identity[] = "other";
#endif

POOLC_API compile_hook *stand_in_hook;

/* The linker marks the ends of this section. Volatile keeps out vector code, with its constants elsewhere. */
extern const unsigned char __start_kernel_code[], __stop_kernel_code[];
__attribute__((section("kernel_code"), used)) static void add_units(void *const *tensors, int64_t first,
                                                                    int64_t last)
{
    const volatile float *x = tensors[0];
    volatile float *y = tensors[1];
    for (int64_t i = first; i < last; i++)
        y[i] += x[i];
}

enum poolc_status poolc_generate(const struct generator_request *request, struct kernel_image *image,
                                 struct poolc_error *error)
{
    if (request->schedule && strcmp(request->schedule, STALE_SCHEDULE) == 0)
        return error_refuse(error, "schedule", "does not fit");
    enum poolc_status status = stand_in_hook ? stand_in_hook(request) : POOLC_OK;
    if (status != POOLC_OK)
        return error_set(error, status, NULL, "the hook said no");

    size_t code_size = (uintptr_t)__stop_kernel_code - (uintptr_t)__start_kernel_code;
    *image = (struct kernel_image){.bytes = calloc(1, LABEL_SIZE + code_size),
                                   .size = LABEL_SIZE + code_size,
                                   .entry = LABEL_SIZE,
                                   .units_per_sample =
                                       request->problem->channels * problem_plane(request->problem, true),
                                   .producer = "stand-in"};
    if (!image->bytes)
        return error_no_memory(error);
    snprintf((char *)image->bytes, LABEL_SIZE, "%s %s", request->cpu,
             request->schedule ? request->schedule : "planned");
    memcpy(image->bytes + LABEL_SIZE, __start_kernel_code, code_size);
    return POOLC_OK;
}
