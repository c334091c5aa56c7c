/* Seeded random numbers that are the same on every machine (SplitMix64). */
#ifndef POOLC_VERIFY_RANDOM_H
#define POOLC_VERIFY_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

struct random {
    uint64_t state;
};

static inline uint64_t random_bits(struct random *random)
{
    uint64_t bits = random->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* One of many unrelated sequences for a seed. */
static inline struct random random_stream(uint64_t seed, uint64_t stream)
{
    struct random random = {seed};
    random.state = random_bits(&random) + stream;
    random.state = random_bits(&random);
    return random;
}

/* From `low` to `high`, both included. */
static inline int64_t random_between(struct random *random, int64_t low, int64_t high)
{
    return low + (int64_t)(random_bits(random) % (uint64_t)(high - low + 1));
}

static inline bool random_percent(struct random *random, int percent)
{
    return random_between(random, 0, 99) < percent;
}

/* In [0, 1). */
static inline double random_fraction(struct random *random)
{
    return (double)(random_bits(random) >> 11) * 0x1p-53;
}

#define random_pick(random, array) ((array)[random_bits(random) % (sizeof(array) / sizeof *(array))])

#endif
