/* The sets of data that a spec is tried on: its stored cases, else seeded data of each kind. */
#ifndef POOLC_CLI_TRIALS_H
#define POOLC_CLI_TRIALS_H

#include "cli/command.h"
#include "files/cases.h"
#include "verify/data.h"

struct trial {
    const struct named_spec *spec;
    uint64_t seed;
    int count;
    enum data_kind kinds[DATA_KIND_COUNT]; /* if the spec has no cases */

    char name[CASE_NAME_SIZE]; /* of the set that is loaded */
    struct operands operands;
    struct operands stored; /* if the spec has cases */
};

/* It must be closed even after a failure. */
enum poolc_status trial_open(struct trial *trial, const struct named_spec *spec, uint64_t seed,
                             struct poolc_error *error);
void trial_close(struct trial *trial);

/* Fills the inputs from set `index`. A stored case needs its outputs only if it is `to_be_judged`. */
enum poolc_status trial_load(struct trial *trial, int index, bool to_be_judged, struct poolc_error *error);

enum poolc_status trial_judge(const struct trial *trial, struct poolc_error *error);

/* Refuses a spec that is refused already, or one of whose cases cannot be loaded. */
enum poolc_status spec_check_cases(const struct named_spec *spec, bool to_be_judged,
                                   struct poolc_error *error);

#endif
