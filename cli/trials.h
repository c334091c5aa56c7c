/* The sets of data that a spec is tried on: its stored cases, else seeded data of each kind. An open spec
 * that was given no sizes has the kinds dealt out over drawn shapes. */
#ifndef POOLC_CLI_TRIALS_H
#define POOLC_CLI_TRIALS_H

#include "cli/command.h"
#include "files/cases.h"
#include "verify/data.h"
#include "verify/shapes.h"

struct seeded_set {
    enum data_kind kind;
    int shape; /* its place among those that were drawn */
};

/* Its operands point into it, so it must not be moved. */
struct trial {
    const struct named_spec *spec;
    uint64_t seed;
    int count;
    struct shape_list drawn;
    struct seeded_set sets[MOST_SHAPES * DATA_KIND_COUNT]; /* if the spec has no cases */

    char name[CASE_NAME_SIZE]; /* of the set that is loaded */
    enum data_kind kind;       /* of that set; DATA_PLAIN for a stored case */
    struct named_spec fixed;   /* the spec at that set's shape */
    struct operands operands;
    struct operands stored; /* if the spec has cases */
};

/* It must be closed even after a failure. */
enum poolc_status trial_open(struct trial *trial, const struct named_spec *spec, uint64_t seed,
                             struct poolc_error *error);
void trial_close(struct trial *trial);

/* Fills the inputs from set `index`. A stored case needs its outputs only if it is `to_be_judged`. */
enum poolc_status trial_load(struct trial *trial, int index, bool to_be_judged, struct poolc_error *error);

/* The name of the loaded set, with its shape if that was drawn. Returns `title`. */
enum { TRIAL_TITLE_SIZE = CASE_NAME_SIZE + INPUT_TEXT_SIZE + 16 };
const char *trial_title(const struct trial *trial, char title[TRIAL_TITLE_SIZE]);

enum poolc_status trial_judge(const struct trial *trial, struct poolc_error *error);

/* Reads --skip-data, and sets a bit for each kind that it names. Reports a bad value and returns false. */
bool flag_skipped_data(const struct arguments *arguments, uint64_t *kinds);

/* Whether the loaded set is of one of the kinds. A stored case is if it holds NaNs or infinities. */
bool trial_is_of(const struct trial *trial, uint64_t kinds);

/* Refuses a spec that is refused already, or one of whose cases cannot be loaded. */
enum poolc_status spec_check_cases(const struct named_spec *spec, bool to_be_judged,
                                   struct poolc_error *error);

#endif
