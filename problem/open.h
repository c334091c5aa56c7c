/* Problems with open sizes: their limits, and what problem.c needs of them. */
#ifndef POOLC_PROBLEM_OPEN_H
#define POOLC_PROBLEM_OPEN_H

#include "problem/problem.h"

/* The most samples that the code of an open problem takes in a call. */
enum { MAX_OPEN_BATCH = INT32_MAX };

/* Refuses a batch of a fixed problem that has a tensor too long for 32-bit offsets. */
enum poolc_status problem_check_32_bits(const struct problem *problem, int64_t batch,
                                        struct poolc_error *error);

/* problem_from_spec, for a spec of this release whose keys have each been checked. */
enum poolc_status problem_from_checked(const struct poolc_spec *spec, struct problem *problem,
                                       struct poolc_error *error);

/* Sets the `open` members from the problem's spec. */
enum poolc_status mark_open(struct problem *problem, struct poolc_error *error);

bool has_open_axis(const struct problem *problem);

/* With every open size at its least, so that a limit which this breaks is broken at any size. */
struct problem least_problem(const struct problem *problem);

/* Spells the window of a problem that has an open axis. What fixed sizes would make idle may matter here. */
void open_window_to_spec(const struct problem *problem, struct poolc_spec *spec);

#endif
