/* Compares outputs with the reference's intervals, and says where they first differ. */
#include "verify/reference.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

struct verdict {
    const struct operands *operands, *stored;
    bool met_nan;
    int64_t wrong;

    /* The first wrong element, in the order of the tensors and of memory. */
    int tensor;
    int64_t place;
    struct expectation expected;
};

static bool admits(const struct expectation *expected, long double got)
{
    if (expected->may_overflow && !isfinite(got))
        return true;
    return isnan(expected->value) ? isnan(got) : got >= expected->low && got <= expected->high;
}

static struct expectation around_stored(const struct expectation *exact, long double stored)
{
    long double width = exact->high > exact->low && isfinite(stored) ? exact->high - exact->low : 0;
    struct expectation near = {stored, stored - width, stored + width, .may_overflow = exact->may_overflow};
    /* An interval that reaches an infinity holds a stored infinity beside finite values. */
    return !isfinite(stored) && admits(exact, stored) ? *exact : near;
}

static void judge_element(void *context, int tensor, int64_t place, const struct expectation *exact)
{
    struct verdict *verdict = context;
    verdict->met_nan |= isnan(exact->value);
    if (exact->unspecified)
        return;

    long double got = array_get_exact(&verdict->operands->arrays[tensor], place);
    struct expectation expected = *exact;
    if (verdict->stored)
        expected = around_stored(exact, array_get_exact(&verdict->stored->arrays[tensor], place));
    if (admits(&expected, got))
        expected = *exact;
    if (admits(&expected, got))
        return;

    if (verdict->wrong++ == 0 || tensor < verdict->tensor ||
        (tensor == verdict->tensor && place < verdict->place)) {
        verdict->tensor = tensor;
        verdict->place = place;
        verdict->expected = expected;
    }
}

static bool inputs_hold_nan(const struct operands *operands)
{
    for (int tensor = 0; tensor < operands->signature.inputs; tensor++)
        for (int64_t i = 0; i < operands->arrays[tensor].count; i++)
            if (isnan(array_get(&operands->arrays[tensor], i)))
                return true;
    return false;
}

static enum poolc_status describe(const struct verdict *verdict, struct poolc_error *error)
{
    const struct array *array = &verdict->operands->arrays[verdict->tensor];
    const struct expectation *expected = &verdict->expected;
    int digits = dtypes[array->dtype].digits;
    char element[ELEMENT_NAME_SIZE], interval[80] = "";
    operands_name_element(verdict->operands, verdict->tensor, verdict->place, element);
    if (expected->low < expected->high)
        snprintf(interval, sizeof interval, " (%.*Lg to %.*Lg)", digits, expected->low, digits,
                 expected->high);
    return error_set(error, POOLC_FAILED, NULL,
                     "%s: got %.*Lg, expected %.*Lg%s; %" PRId64 " wrong element%s", element, digits,
                     array_get_exact(array, verdict->place), digits, expected->value, interval,
                     verdict->wrong, verdict->wrong == 1 ? "" : "s");
}

enum poolc_status reference_judge(const struct operands *operands, const struct operands *stored,
                                  struct poolc_error *error)
{
    struct verdict verdict = {.operands = operands, .stored = stored};
    enum poolc_status status = reference_visit(operands, judge_element, &verdict, error);
    if (status != POOLC_OK || verdict.wrong == 0)
        return status;
    bool promise_broken =
        operands->problem->nan_unspecified && (verdict.met_nan || inputs_hold_nan(operands));
    return promise_broken ? POOLC_OK : describe(&verdict, error);
}
