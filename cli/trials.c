#include "cli/trials.h"

#include "verify/reference.h"

#include <string.h>

enum { LARGE_TENSOR = 1 << 20 };

/* The reference is slow, and the kinds that reach another path of a kernel are few. */
static bool suits_large_tensors(enum data_kind kind)
{
    return kind == DATA_PLAIN || kind == DATA_FLAT || kind == DATA_OFFSET || kind == DATA_STRAY_INDICES ||
           kind == DATA_NANS;
}

enum poolc_status trial_open(struct trial *trial, const struct named_spec *spec, uint64_t seed,
                             struct poolc_error *error)
{
    const struct problem *problem = &spec->problem;
    *trial = (struct trial){.spec = spec, .seed = seed, .count = case_count(spec)};
    if (trial->count) {
        enum poolc_status status = operands_create(&trial->stored, problem, spec->batch, error);
        if (status != POOLC_OK)
            return status;
    } else {
        bool large = spec->batch * problem->channels * problem_plane(problem, false) > LARGE_TENSOR;
        for (enum data_kind kind = DATA_PLAIN; kind < DATA_KIND_COUNT; kind++)
            if (data_kind_applies(kind, problem) && (!large || suits_large_tensors(kind)))
                trial->kinds[trial->count++] = kind;
    }
    return operands_create(&trial->operands, problem, spec->batch, error);
}

void trial_close(struct trial *trial)
{
    operands_free(&trial->operands);
    operands_free(&trial->stored);
}

enum poolc_status trial_load(struct trial *trial, int index, bool to_be_judged, struct poolc_error *error)
{
    if (!trial->stored.problem) {
        snprintf(trial->name, sizeof trial->name, "%s", data_kind_name(trial->kinds[index]));
        return data_fill(&trial->operands, trial->kinds[index], trial->seed, error);
    }
    const struct operands *stored = &trial->stored;
    int inputs = stored->signature.inputs;
    case_name(trial->spec, index, trial->name);
    enum poolc_status status =
        case_read(trial->spec, index, stored, to_be_judged ? stored->count : inputs, error);
    for (int i = 0; status == POOLC_OK && i < inputs; i++)
        memcpy(trial->operands.arrays[i].data, stored->arrays[i].data, array_bytes(&stored->arrays[i]));
    return status;
}

enum poolc_status trial_judge(const struct trial *trial, struct poolc_error *error)
{
    return reference_judge(&trial->operands, trial->stored.problem ? &trial->stored : NULL, error);
}

enum poolc_status spec_check_cases(const struct named_spec *spec, bool to_be_judged,
                                   struct poolc_error *error)
{
    if (spec->refusal) {
        *error = *spec->refusal;
        return POOLC_REFUSED;
    }
    if (case_count(spec) == 0)
        return POOLC_OK;
    struct trial trial;
    enum poolc_status status = trial_open(&trial, spec, 0, error);
    for (int i = 0; status == POOLC_OK && i < trial.count; i++)
        status = trial_load(&trial, i, to_be_judged, error);
    trial_close(&trial);
    return status;
}
