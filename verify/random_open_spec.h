/* Seeded random specs with open sizes. */
#ifndef POOLC_VERIFY_RANDOM_OPEN_SPEC_H
#define POOLC_VERIFY_RANDOM_OPEN_SPEC_H

#include "problem/problem.h"

/* Leaves some entries of a valid spec's input open: at least one, be it only the batch. Slices are dropped.
 */
void open_random_sizes(uint64_t seed, int64_t number, struct poolc_spec *spec, int64_t *batch);

#endif
