#include "verify/random_open_spec.h"

#include "verify/random.h"

void open_random_sizes(uint64_t seed, int64_t number, struct poolc_spec *spec, int64_t *batch)
{
    struct random random = random_stream(~seed, number);
    spec->x_channels = spec->y_channels = 0;
    const struct poolc_spec fixed = *spec;
    const int64_t fixed_batch = *batch;
    for (;;) {
        *spec = fixed;
        bool all_sizes = random_percent(&random, 45);
        for (int i = 0; i < spec->rank; i++)
            if (all_sizes || random_percent(&random, 50))
                spec->size[i] = POOLC_OPEN;
        if (random_percent(&random, 35))
            spec->channels = POOLC_OPEN;
        *batch = random_percent(&random, 50) ? POOLC_OPEN : fixed_batch;
        struct problem problem;
        if (problem_from_spec(spec, &problem, NULL) == POOLC_OK &&
            (problem.open || (*batch == POOLC_OPEN && random_percent(&random, 30))))
            return;
    }
}
