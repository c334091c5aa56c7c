#include "cli/trials.h"

#include "verify/reference.h"

#include <math.h>
#include <string.h>

enum { LARGE_TENSOR = 1 << 20 };

/* The reference is slow, and the kinds that reach another path of a kernel are few. */
static bool suits_large_tensors(enum data_kind kind)
{
    return kind == DATA_PLAIN || kind == DATA_FLAT || kind == DATA_OFFSET || kind == DATA_STRAY_INDICES ||
           kind == DATA_NANS;
}

static bool suits(enum data_kind kind, const struct named_spec *fixed)
{
    bool large =
        fixed->batch * fixed->problem.channels * problem_plane(&fixed->problem, false) > LARGE_TENSOR;
    return data_kind_applies(kind, &fixed->problem) && (!large || suits_large_tensors(kind));
}

static void list_kinds(struct trial *trial, const struct named_spec *fixed)
{
    for (enum data_kind kind = DATA_PLAIN; kind < DATA_KIND_COUNT; kind++)
        if (suits(kind, fixed))
            trial->sets[trial->count++].kind = kind;
}

/* Every shape gets plain data, and NaNs, for which kernels have code of their own. Each other kind goes to
 * one shape, which the seed chooses, and not to the smallest if there is another. */
static enum poolc_status deal_kinds(struct trial *trial, struct poolc_error *error)
{
    struct named_spec smallest;
    enum poolc_status status = spec_bind(trial->spec, trial->drawn.shapes[0], &smallest, error);
    int shapes = trial->drawn.count;
    for (int shape = 0; status == POOLC_OK && shape < shapes; shape++) {
        for (enum data_kind kind = DATA_PLAIN; kind < DATA_KIND_COUNT; kind++) {
            int dealt_to = shapes == 1 ? 0 : 1 + (int)((kind + trial->seed) % (shapes - 1));
            if (suits(kind, &smallest) && (kind == DATA_PLAIN || kind == DATA_NANS || shape == dealt_to))
                trial->sets[trial->count++] = (struct seeded_set){kind, shape};
        }
    }
    return status;
}

enum poolc_status trial_open(struct trial *trial, const struct named_spec *spec, uint64_t seed,
                             struct poolc_error *error)
{
    *trial = (struct trial){.spec = spec, .seed = seed, .count = case_count(spec)};
    if (trial->count)
        return POOLC_OK;
    if (spec_sized(spec)) {
        list_kinds(trial, spec_sized(spec));
        return POOLC_OK;
    }
    enum poolc_status status = shapes_draw(&spec->problem, spec->batch, seed, &trial->drawn, error);
    return status == POOLC_OK ? deal_kinds(trial, error) : status;
}

void trial_close(struct trial *trial)
{
    operands_free(&trial->operands);
    operands_free(&trial->stored);
}

/* Sets trial->fixed, and makes the operands for it. */
static enum poolc_status take_shape(struct trial *trial, int index, struct poolc_error *error)
{
    const struct named_spec *spec = trial->spec;
    bool stored = case_count(spec) > 0;
    int64_t input[MOST_AXES];
    enum poolc_status status = stored ? case_input(spec, index, input, error) : POOLC_OK;
    if (status != POOLC_OK)
        return status;
    trial_close(trial);
    if (trial->drawn.count)
        status = spec_bind(spec, trial->drawn.shapes[trial->sets[index].shape], &trial->fixed, error);
    else if (stored && spec_is_open(spec))
        status = spec_bind(spec, input, &trial->fixed, error);
    else
        trial->fixed = *spec_sized(spec);
    if (status == POOLC_OK && stored)
        status = operands_create(&trial->stored, &trial->fixed.problem, trial->fixed.batch, error);
    return status == POOLC_OK
               ? operands_create(&trial->operands, &trial->fixed.problem, trial->fixed.batch, error)
               : status;
}

enum poolc_status trial_load(struct trial *trial, int index, bool to_be_judged, struct poolc_error *error)
{
    enum poolc_status status = take_shape(trial, index, error);
    if (status != POOLC_OK)
        return status;
    if (!trial->stored.problem) {
        trial->kind = trial->sets[index].kind;
        snprintf(trial->name, sizeof trial->name, "%s", data_kind_name(trial->kind));
        return data_fill(&trial->operands, trial->kind, trial->seed, error);
    }
    const struct operands *stored = &trial->stored;
    int inputs = stored->signature.inputs;
    case_name(trial->spec, index, trial->name);
    status = case_read(trial->spec, index, stored, to_be_judged ? stored->count : inputs, error);
    for (int i = 0; status == POOLC_OK && i < inputs; i++)
        memcpy(trial->operands.arrays[i].data, stored->arrays[i].data, array_bytes(&stored->arrays[i]));
    return status;
}

const char *trial_title(const struct trial *trial, char title[TRIAL_TITLE_SIZE])
{
    int64_t input[MOST_AXES];
    int axes = input_shape(&trial->fixed.problem, trial->fixed.batch, input);
    char shape[INPUT_TEXT_SIZE];
    snprintf(title, TRIAL_TITLE_SIZE, "%s%s%s", trial->name, trial->drawn.count ? " at --input " : "",
             trial->drawn.count ? input_text(input, axes, shape) : "");
    return title;
}

bool trial_is_of(const struct trial *trial, uint64_t kinds)
{
    if (!trial->stored.problem)
        return kinds >> trial->kind & 1;
    uint64_t found = 0;
    for (int tensor = 0; tensor < trial->operands.signature.inputs; tensor++) {
        for (int64_t i = 0; i < trial->operands.arrays[tensor].count; i++) {
            double value = array_get(&trial->operands.arrays[tensor], i);
            found |= isnan(value) ? 1 << DATA_NANS : isinf(value) ? 1 << DATA_INFINITIES : 0;
        }
    }
    return kinds & found;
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
