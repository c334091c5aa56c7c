/* Chooses among schedules by building each and counting the work in its IR, which costs far less than
 * compiling one. */
#ifndef POOLC_GEN_CHOOSE_H
#define POOLC_GEN_CHOOSE_H

#include "gen/kernel.h"
#include "gen/plan/planner.h"
#include "gen/plan/work.h"

/* Completes and lowers a plan that has its nest and its schedule. Returns the kernel, or NULL and in `fault`
 * why the plan does not fit. With no fault, memory ran out. */
struct ir_kernel *lower_schedule(const struct kernel_request *request, struct plan *plan, const char **fault);

/* The same, but it gives the kernel's work. */
bool count_schedule(const struct kernel_request *request, struct plan *plan, struct work *work,
                    const char **fault);

/* Lists schedules that fit, the cheapest first. That one is chosen from as many as are quick to build. The
 * general one is always listed, and with `all` every other is too. Returns false for want of memory. */
bool rank_schedules(const struct kernel_request *request, const struct nest *nest, bool all,
                    struct choices *ranked);

#endif
