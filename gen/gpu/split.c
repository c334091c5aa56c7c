#include "gen/gpu/split.h"

#include "gen/lower/element.h"

static struct partial load_tap(const struct stage *stage, const struct place *source)
{
    return stage->whole->reduction->load(stage->whole, source);
}

static void store_partial(const struct stage *stage, const struct place *output, struct partial partial)
{
    store_bits(stage, &stage->partials, output, partial.value);
}

static struct partial load_partial(const struct stage *stage, const struct place *source)
{
    return (struct partial){.value = load_bits(stage, &stage->partials, source)};
}

static void store_result(const struct stage *stage, const struct place *output, struct partial result)
{
    struct stage whole = *stage->whole;
    whole.has_second_try = stage->has_second_try;
    whole.probe = stage->probe;
    whole.reduction->store(&whole, output, result);
}

struct reduction split_reduction(const struct reduction *whole, enum which_stage which)
{
    struct reduction part = *whole;
    part.load = which == FIRST_STAGE ? load_tap : load_partial;
    part.store = which == FIRST_STAGE ? store_partial : store_result;
    if (which == FIRST_STAGE)
        part.rescaled = NULL;
    return part;
}
