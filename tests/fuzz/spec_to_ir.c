/* Every valid spec lowers for every target. The input's lines are a target, a shape key and perhaps a
 * schedule. */
#include "gen/kernel.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), *rest = text;
    require(text);
    const struct target *target = target_find(strsep(&rest, "\n"));
    const char *key = strsep(&rest, "\n");
    struct problem problem;
    if (target && key && problem_from_key(key, &problem, NULL) == POOLC_OK) {
        struct kernel_request request = {&problem, target, rest && *rest ? rest : NULL, 0};
        struct poolc_error error;
        struct ir_kernel *kernel = kernel_build(&request, NULL, &error);
        require(kernel || request.schedule || error.status == POOLC_REFUSED);
        if (kernel)
            ir_kernel_free(kernel);
    }
    free(text);
    return 0;
}
