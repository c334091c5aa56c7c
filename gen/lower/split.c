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
    pass->whole->reduction->store(pass->whole, target, result);
}

void split_pass(const struct pass *whole, enum which_half which, struct half_pass *half)
{
    half->half = half_of(whole->nest, &whole->schedule, which);
    half->reduction = *whole->reduction;
    half->reduction.load = which == FIRST_HALF ? load_tap : load_partial;
    half->reduction.store = which == FIRST_HALF ? store_partial : store_result;
    half->pass = *whole;
    half->pass.whole = whole;
    half->pass.nest = &half->half.nest;
    half->pass.schedule = half->half.schedule;
    half->pass.reduction = &half->reduction;
}
