#include "cli/refusals.h"

#include "cli/trials.h"

#include <string.h>

enum outcome check_refusal(const struct named_spec *spec, const char *key, struct poolc_error *error)
{
    struct poolc_error refusal;
    if (spec_check_cases(spec, true, &refusal) == POOLC_OK) {
        error_set(error, POOLC_FAILED, NULL, "was accepted, but must be refused for \"%s\"", key);
        return OUTCOME_FAILED;
    }
    char quoted[sizeof refusal.message];
    snprintf(quoted, sizeof quoted, "\"%s\"", key);
    if (strstr(refusal.message, quoted))
        return OUTCOME_PASSED;
    error_set(error, POOLC_FAILED, NULL, "must be refused for \"%s\", but the message is: %s", key,
              refusal.message);
    return OUTCOME_FAILED;
}

struct probe {
    const struct runner *runner;
    int64_t input[MOST_AXES];
    struct poolc_error refusal; /* what a fixed spec of this shape would be told; else POOLC_OK */
    int64_t pooled[MOST_AXES];
};

static void work_out(struct probe *probe)
{
    struct named_spec spec = *probe->runner->job->spec, fixed;
    int64_t input[MOST_AXES], batch = probe->input[0];
    memcpy(input, probe->input, sizeof input);
    if (probe->runner->backend->sized->takes_any_batch) {
        spec.batch = POOLC_OPEN;
        if (!spec.problem.open && batch > 0)
            input[0] = 1; /* a fixed kernel's batch has no limit but that on elements */
    }
    if (spec_bind(&spec, input, &fixed, &probe->refusal) == POOLC_OK &&
        problem_check_batch(&fixed.problem, batch, &probe->refusal) == POOLC_OK)
        pooled_shape(&fixed.problem, batch, probe->pooled);
}

static enum poolc_status judge_answer(const struct probe *probe, const char *what, bool accepted,
                                      struct poolc_error *error)
{
    if (accepted == (probe->refusal.status == POOLC_OK))
        return POOLC_OK;
    if (accepted)
        return error_set(error, POOLC_FAILED, NULL, "%s was not refused, though %s", what,
                         probe->refusal.message);
    return error_set(error, POOLC_FAILED, NULL, "%s was refused, though the shape is valid", what);
}

static enum poolc_status call_entries(void *context, void *const *tensors, int round,
                                      struct poolc_error *error)
{
    const struct probe *probe = context;
    const struct sized_entries *entries = probe->runner->backend->sized;
    int axes = probe->runner->job->spec->problem.rank + 2;
    (void)round;

    int64_t pooled[MOST_AXES] = {0};
    bool valid = entries->output(probe->runner, probe->input, pooled);
    if (judge_answer(probe, "asking for the output's shape", valid, error) != POOLC_OK)
        return POOLC_FAILED;
    char got[INPUT_TEXT_SIZE], expected[INPUT_TEXT_SIZE];
    if (valid && memcmp(pooled, probe->pooled, axes * sizeof *pooled) != 0)
        return error_set(error, POOLC_FAILED, NULL, "the output's shape: got %s, expected %s",
                         input_text(pooled, axes, got), input_text(probe->pooled, axes, expected));
    if (valid && probe->input[0] > 0)
        return POOLC_OK;
    return judge_answer(probe, "the run", entries->run(probe->runner, probe->input, tensors), error);
}

enum outcome check_shape_limits(const struct runner *runner, const int64_t *valid, uint64_t seed,
                                struct poolc_error *error)
{
    int axes = runner->job->spec->problem.rank + 2;
    for (int number = 0; runner->backend->sized; number++) {
        struct probe probe = {.runner = runner};
        if (!shapes_probe(valid, axes, seed, number, probe.input))
            break;
        work_out(&probe);
        struct poolc_error fault;
        char shape[INPUT_TEXT_SIZE];
        if (run_touching_nothing(call_entries, &probe, &fault) != POOLC_OK) {
            error_set(error, POOLC_FAILED, NULL, "the shape %s: %s", input_text(probe.input, axes, shape),
                      fault.message);
            return OUTCOME_FAILED;
        }
    }
    return OUTCOME_PASSED;
}
