#include "cli/trials.h"

#include "cli/files/file.h"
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

static enum poolc_status record_spec(struct case_writer *writer, const struct named_spec *spec, uint64_t seed,
                                     struct poolc_error *error)
{
    enum poolc_status status = spec_expected_error(spec) ? POOLC_OK : spec_check_cases(spec, false, error);
    if (status == POOLC_OK)
        case_writer_add_spec(writer, spec);
    if (status != POOLC_OK || spec_expected_error(spec))
        return status;

    struct trial trial;
    status = trial_open(&trial, spec, seed, error);
    for (int i = 0; status == POOLC_OK && i < trial.count; i++) {
        status = trial_load(&trial, i, false, error);
        if (status == POOLC_OK)
            status = reference_run(&trial.operands, error);
        if (status == POOLC_OK)
            case_writer_add_case(writer, trial.name, &trial.operands);
        if (ftell(writer->stream) >= SPEC_FILE_MAX_BYTES - 8)
            status = error_refuse(error, "input", "is too large to record: a spec file holds at most %d MiB",
                                  SPEC_FILE_MAX_BYTES >> 20);
    }
    trial_close(&trial);
    return status;
}

enum exit_status record_cases(const struct spec_list *specs, uint64_t seed, const char *path)
{
    struct poolc_error error;
    struct output_file file;
    if (output_open(&file, path, &error) != POOLC_OK)
        return report_error(&error);
    struct case_writer writer = {.stream = file.stream};
    for (int i = 0; i < specs->count; i++) {
        progress_show("recording", specs->specs[i].name, i, specs->count);
        if (record_spec(&writer, &specs->specs[i], seed, &error) != POOLC_OK) {
            output_discard(&file, 1);
            return report_spec_error(&specs->specs[i], &error);
        }
    }
    case_writer_finish(&writer);
    return output_commit(&file, 1, &error) == POOLC_OK ? STATUS_DONE : report_error(&error);
}
