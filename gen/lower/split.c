#include "gen/lower/split.h"

#include "gen/lower/element.h"

static struct partial load_tap(const struct pass *pass, const struct place *source)
{
    return pass->whole->reduction->load(pass->whole, source);
}

static void store_partial(const struct pass *pass, const struct place *target, struct partial partial)
{
    store_bits(pass, &pass->aside, target, partial.value);
}

static struct partial load_partial(const struct pass *pass, const struct place *source)
{
    return (struct partial){.value = load_bits(pass, &pass->aside, source)};
}

static void store_result(const struct pass *pass, const struct place *target, struct partial result)
{
    struct pass whole = *pass->whole;
    whole.probe = pass->probe;
    whole.reduction->store(&whole, target, result);
}

struct reduction half_reduction(const struct reduction *whole, enum which_half which)
{
    struct reduction half = *whole;
    half.load = which == FIRST_HALF ? load_tap : load_partial;
    half.store = which == FIRST_HALF ? store_partial : store_result;
    if (which == FIRST_HALF)
        half.rescaled = NULL;
    return half;
}

void split_pass(const struct pass *whole, enum which_half which, struct half_pass *half)
{
    half->half = half_of(whole->nest, &whole->schedule, which);
    half->reduction = half_reduction(whole->reduction, which);
    half->pass = *whole;
    half->pass.whole = whole;
    half->pass.nest = &half->half.nest;
    half->pass.schedule = half->half.schedule;
    half->pass.reduction = &half->reduction;
}
