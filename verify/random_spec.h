/* Seeded random specs that draw every key. */
#ifndef POOLC_VERIFY_RANDOM_SPEC_H
#define POOLC_VERIFY_RANDOM_SPEC_H

#include "problem/problem.h"

/* The seed's spec of this number, and its batch. It is valid, and small enough to check in milliseconds. */
struct poolc_spec random_spec(uint64_t seed, int64_t number, int64_t *batch);

#endif
