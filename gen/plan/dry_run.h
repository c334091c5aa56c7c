/* Runs a kernel's loops, branches and addresses without any data, to see what it would do. */
#ifndef POOLC_PLAN_DRY_RUN_H
#define POOLC_PLAN_DRY_RUN_H

#include "gen/ir/ir.h"

/* The value of what depends on data. */
#define DRY_UNKNOWN INT64_MIN

struct dry_run {
    const struct ir_kernel *kernel;
    const int64_t *parameters; /* if it has any */
    int64_t *values;           /* of the nodes by id, and then of the variables */

    /* Called at each access, and at each loop or branch whose body is about to run `times` times over.
     * Returning false leaves out the body. */
    bool (*visit)(struct dry_run *run, const struct ir_node *node, double times);
    void *context;

    bool stopped; /* `visit` may set this to end the run */
    int sample;   /* the run's own */
};

/* The number of `values`. */
static inline int dry_run_values(const struct ir_kernel *kernel)
{
    return kernel->node_count + kernel->variable_count;
}

/* Runs the units from `first` to before `last`, turn by turn. */
void dry_run_units(struct dry_run *run, int64_t first, int64_t last);

/* A kernel with parameters has a loop over units of its own, so a sample of it stands for all of them. */
static inline int64_t dry_runs_per_sample(const struct ir_kernel *kernel)
{
    return kernel->parameters ? 1 : kernel->units_per_sample;
}

/* Runs one unit, and one turn of each loop, which stands for all of them. The samples from 0 to before
 * `count` are spread evenly over the units and the turns. */
void dry_run_sample(struct dry_run *run, int sample, int count);

#endif
