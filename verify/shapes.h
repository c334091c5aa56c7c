/* Seeded shapes for the kernel of an open problem. A shape is that of x, in memory order with the batch
 * first. Here a `batch` may be POOLC_OPEN. */
#ifndef POOLC_VERIFY_SHAPES_H
#define POOLC_VERIFY_SHAPES_H

#include "problem/problem.h"

enum { MOST_SHAPES = 10 };

struct shape_list {
    int count;
    int64_t shapes[MOST_SHAPES][POOLC_MAX_RANK + 2];
};

/* Valid shapes, no two alike, that are quick to check: the smallest comes first, then sizes around strides
 * and vector widths, one that is large along every axis, and one that is long along each. Refuses a problem
 * that has no valid shape. */
enum poolc_status shapes_draw(const struct problem *problem, int64_t batch, uint64_t seed,
                              struct shape_list *list, struct poolc_error *error);

/* Writes one of the shapes that are hard on a check of sizes, by changing entries of a `valid` one: to zero,
 * to their neighbours, to the limits, and to numbers that overflow or look right once cut to 32 bits. Most
 * are refused, and the rest may be too large to run. Returns false past the last `number`. */
bool shapes_probe(const int64_t *valid, int axes, uint64_t seed, int number, int64_t *shape);

/* The work of checking a fixed problem against the reference, in elements. */
int64_t checking_work(const struct problem *problem, int64_t batch);

#endif
