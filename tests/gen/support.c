#include "tests/gen/support.h"

struct problem problem_of(const char *key)
{
    struct problem problem;
    struct poolc_error error;
    ck_assert_msg(problem_from_key(key, &problem, &error) == POOLC_OK, "%s: %s", key, error.message);
    return problem;
}

struct ir_kernel *kernel_of(const struct kernel_request *request, struct schedule_report *report)
{
    struct poolc_error error;
    struct ir_kernel *kernel = kernel_build(request, report, &error);
    char key[POOLC_KEY_SIZE];
    problem_key(request->problem, key);
    ck_assert_msg(kernel, "%s on %s: %s", key, request->target->name, error.message);
    return kernel;
}

int count_ops(const struct ir_block *block, enum ir_op op)
{
    int count = 0;
    for (const struct ir_node *node = block->first; node; node = node->next)
        count += (node->op == op) + (node->body ? count_ops(node->body, op) : 0);
    return count;
}
