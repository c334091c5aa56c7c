/* Every valid spec lowers for every target. The input's lines are a CPU or "cuda", a shape key and
 * perhaps a schedule. */
#include "gen/gpu_kernel.h"
#include "gen/kernel.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

static void lower_for_cpu(const struct problem *problem, const struct target *target, const char *schedule)
{
    struct poolc_error error;
    struct ir_kernel *kernel =
        kernel_build(&(struct kernel_request){problem, target, schedule, 0}, NULL, &error);
    require(kernel || schedule || error.status == POOLC_REFUSED);
    ir_kernel_free(kernel);
}

static void lower_for_gpu(const struct problem *problem, const char *schedule)
{
    struct gpu_kernel kernel;
    enum poolc_status status = gpu_kernel_build(&(struct gpu_request){problem, schedule, 0}, &kernel, NULL);
    require(status == POOLC_OK || status == (schedule ? POOLC_BAD_ARGUMENT : POOLC_REFUSED));
    gpu_kernel_free(&kernel);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *rest = text;
    require(text);
    const char *target = strsep(&rest, "\n");
    const char *key = strsep(&rest, "\n");
    const char *schedule = rest && *rest ? rest : NULL;
    struct problem problem;
    if (key && problem_from_key(key, &problem, NULL) == POOLC_OK) {
        if (strcmp(target, "cuda") == 0)
            lower_for_gpu(&problem, schedule);
        else if (target_find(target))
            lower_for_cpu(&problem, target_find(target), schedule);
    }
    free(text);
    return 0;
}
