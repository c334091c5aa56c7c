/* Finds the fastest schedule of one spec. It knows no device, and keeps nothing. */
#include "cli/trials.h"
#include "cli/tune.h"
#include "verify/reference.h"

#include <string.h>
#include <sys/param.h>

/* A kernel is the same for every batch, and two samples show a slip from one to the next. */
enum { CHECKED_BATCH = 2 };

enum { PLANNED, REMATCHES = 2 };

/* Shares of the budget. The rest is for the rematches. */
static const double compiling_share = 0.6, heat_share = 0.25;

/* Repeated timings of one kernel differ by about 2%. */
static const double clear_gain = 1.05;

struct search {
    struct tuner *tuner;
    const struct named_spec *spec;
    struct tune_result *result;

    struct named_spec checked; /* the spec without its cases, at the sizes that are timed and a small batch */
    struct trial trial;
    uint64_t accepted; /* the hash of the last outputs that the reference passed */
    bool any_accepted;

    struct schedule_report candidates[MOST_SCHEDULES + 1];
    const char *schedules[MOST_SCHEDULES + 1]; /* of those that passed the check */
    void *kernels[MOST_SCHEDULES + 1];
    int count;
};

void report_misfit(const char *origin, const char *name, const char *target, const char *reason)
{
    failure("%s: spec \"%s\": tuned for %s, but %s; the planner's schedule is used", origin, name, target,
            reason);
}

/* Returns the number of candidates, with the incumbent second among them unless it is the planner's. */
static int list_candidates(struct search *search, const char *incumbent)
{
    struct schedule_report *list = search->candidates;
    int count =
        search->tuner->device->candidates(search->tuner, &search->spec->problem, list, MOST_SCHEDULES);
    int place = 0;
    while (place < count && strcmp(list[place].text, incumbent) != 0)
        place++;
    if (!*incumbent || place == PLANNED)
        return count;
    memmove(&list[2], &list[1], (place - 1) * sizeof *list);
    snprintf(list[1].text, sizeof list[1].text, "%s", incumbent);
    return count + (place == count);
}

static uint64_t hash_outputs(const struct operands *operands)
{
    uint64_t hash = 0;
    for (int i = operands->signature.inputs; i < operands->count; i++)
        hash = 3 * hash + cache_hash(operands->arrays[i].data, array_bytes(&operands->arrays[i]));
    return hash;
}

/* On the data that is loaded. The reference is slow, and most candidates give the very same bits. */
static enum poolc_status check(struct search *search, void *kernel, struct poolc_error *error)
{
    enum poolc_status status =
        search->tuner->device->run(search->tuner, kernel, &search->trial.operands, error);
    if (status != POOLC_OK)
        return status;
    uint64_t hash = hash_outputs(&search->trial.operands);
    if (search->any_accepted && hash == search->accepted)
        return POOLC_OK;
    status = trial_judge(&search->trial, error);
    if (status == POOLC_OK) {
        search->accepted = hash;
        search->any_accepted = true;
    }
    return status;
}

static enum poolc_status load_data(struct search *search, int set, struct poolc_error *error)
{
    search->any_accepted = false;
    return trial_load(&search->trial, set, true, error);
}

static enum poolc_status admit(struct search *search, const char *schedule, struct poolc_error *error)
{
    const struct tune_device *device = search->tuner->device;
    void *kernel = device->compile(search->tuner, search->spec, schedule, error);
    if (!kernel)
        return (enum poolc_status)error->status;
    enum poolc_status status = check(search, kernel, error);
    if (status != POOLC_OK) {
        device->free(kernel);
        return status;
    }
    search->schedules[search->count] = schedule;
    search->kernels[search->count++] = kernel;
    return POOLC_OK;
}

static void report_fault(struct search *search, const char *schedule, const struct poolc_error *error)
{
    failure("%s: spec \"%s\": the schedule \"%s\" is left out: %s", search->spec->path, search->spec->name,
            schedule, error->message);
    search->result->faulty++;
}

static enum poolc_status gather(struct search *search, const char *incumbent, double deadline,
                                struct poolc_error *error)
{
    int count = search->result->candidates = list_candidates(search, incumbent);
    if (count == 0)
        return error_set(error, POOLC_FAILED, NULL, "no schedule fits");
    for (int i = 0; i < count; i++) {
        const char *schedule = search->candidates[i].text;
        bool defends = strcmp(schedule, incumbent) == 0;
        if (i != PLANNED && !defends && search->tuner->clock() >= deadline)
            break;
        enum poolc_status status = admit(search, schedule, error);
        if (status != POOLC_OK && (i == PLANNED || status == POOLC_NO_MEMORY))
            return status;
        if (status == POOLC_BAD_ARGUMENT && defends)
            report_misfit(search->spec->path, search->spec->name, search->tuner->target, error->message);
        else if (status != POOLC_OK)
            report_fault(search, schedule, error);
    }
    search->result->timed = search->count;
    return POOLC_OK;
}

/* The best of many is partly the luckiest, so it must win again, and more than once, on fresh timings. */
static enum poolc_status choose(struct search *search, int *winner, struct poolc_error *error)
{
    struct tuner *tuner = search->tuner;
    struct tune_result *result = search->result;
    double seconds[MOST_SCHEDULES + 1];
    enum poolc_status status = tuner->device->time(tuner, search->spec, search->kernels, search->count,
                                                   heat_share * tuner->seconds, seconds, error);
    if (status != POOLC_OK)
        return status;
    int best = PLANNED;
    for (int i = 1; i < search->count; i++)
        if (seconds[i] < seconds[best])
            best = i;
    result->planned_seconds = seconds[PLANNED];

    double budget = (1 - compiling_share - heat_share) * tuner->seconds / REMATCHES, fastest = seconds[best];
    for (int i = 0; i < REMATCHES && best != PLANNED; i++) {
        void *pair[] = {search->kernels[PLANNED], search->kernels[best]};
        status = tuner->device->time(tuner, search->spec, pair, 2, budget, seconds, error);
        if (status != POOLC_OK)
            return status;
        result->planned_seconds = seconds[0];
        fastest = seconds[1];
        if (seconds[0] < clear_gain * seconds[1])
            best = PLANNED;
    }
    result->seconds = best == PLANNED ? result->planned_seconds : fastest;
    *winner = best;
    return POOLC_OK;
}

static enum poolc_status check_sets(struct search *search, void *kernel, int first, struct poolc_error *error)
{
    enum poolc_status status = POOLC_OK;
    for (int set = first; status == POOLC_OK && set < search->trial.count; set++) {
        status = load_data(search, set, error);
        if (status == POOLC_OK)
            status = check(search, kernel, error);
    }
    return status;
}

static enum poolc_status check_other_shapes(struct search *search, void *kernel, struct poolc_error *error)
{
    trial_close(&search->trial);
    search->checked.problem = search->spec->problem;
    enum poolc_status status = trial_open(&search->trial, &search->checked, 0, error);
    return status == POOLC_OK ? check_sets(search, kernel, 0, error) : status;
}

/* Candidates met plain data only. The winner also meets NaNs, infinities, ties and stray indices, and other
 * shapes if it is to serve them. */
static enum poolc_status confirm(struct search *search, int winner, struct poolc_error *error)
{
    enum poolc_status status = check_sets(search, search->kernels[winner], 1, error);
    if (status == POOLC_OK && search->spec->problem.open)
        status = check_other_shapes(search, search->kernels[winner], error);
    struct tune_result *result = search->result;
    if (status == POOLC_OK)
        snprintf(result->schedule, sizeof result->schedule, "%s", search->schedules[winner]);
    if (status != POOLC_FAILED)
        return status;
    report_fault(search, search->schedules[winner], error);
    result->seconds = result->planned_seconds;
    return POOLC_OK;
}

enum poolc_status tune_search(struct tuner *tuner, const struct named_spec *spec, const char *incumbent,
                              struct tune_result *result, struct poolc_error *error)
{
    double deadline = tuner->clock() + compiling_share * tuner->seconds;
    struct search search = {.tuner = tuner, .spec = spec, .result = result, .checked = *spec_sized(spec)};
    search.checked.json = NULL;
    search.checked.batch = MIN(search.checked.batch, CHECKED_BATCH);
    *result = (struct tune_result){0};

    int winner = PLANNED;
    enum poolc_status status = trial_open(&search.trial, &search.checked, 0, error);
    if (status == POOLC_OK)
        status = load_data(&search, 0, error);
    if (status == POOLC_OK)
        status = gather(&search, incumbent, deadline, error);
    if (status == POOLC_OK)
        status = choose(&search, &winner, error);
    if (status == POOLC_OK && winner != PLANNED)
        status = confirm(&search, winner, error);

    for (int i = 0; i < search.count; i++)
        tuner->device->free(search.kernels[i]);
    trial_close(&search.trial);
    return status;
}
