#include "bench/race.h"

#include "bench/track.h"
#include "runtime/runtime.h"
#include "timing/limit.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { INDEX_TYPES = POOLC_INDICES_TAP + 1, MOST_ENTRANTS = 4 + MOST_PEERS * MOST_MODES };

/* After each stage, peers that are `within` times slower than the best of their kind leave the rounds to the
 * rest. The shares are of the time, whose last tenth goes to choosing the limit's loop. */
static const struct stage {
    double share, within;
    int least_rounds;
} stages[] = {{0.1, 10, 1}, {0.25, 1.5, 2}, {0.55, INFINITY, 5}};

/* A peer that visits every tap would take many seconds for each call with more. */
static const int64_t most_tap_visits = 1000000000;

struct own_call {
    const struct poolc_kernel *kernel;
    const struct track *track;
    struct poolc_run_options options;
};

struct entrant {
    const char *name;
    const struct peer *peer; /* NULL for poolc and the limit */
    int mode;
    struct contender contender;
    enum accuracy accuracy;
    bool retired;
    struct layer layer;
    struct own_call call;
};

struct race {
    const struct race_rules *rules;
    const struct named_spec *spec;
    struct track tracks[INDEX_TYPES];
    struct poolc_kernel *kernels[INDEX_TYPES];
    double compile_seconds[INDEX_TYPES];
    struct limit limit;
    struct entrant entrants[MOST_ENTRANTS];
    int count;
};

/* The spec with another type of index, if it has indices and can have that type. */
static enum poolc_indices index_type_for(const struct race *race, enum poolc_indices wanted,
                                         struct problem *problem)
{
    struct poolc_spec spec = race->spec->spec;
    spec.indices = wanted;
    if (!race->spec->problem.indices || problem_from_spec(&spec, problem, NULL) != POOLC_OK)
        *problem = race->spec->problem;
    return problem->indices;
}

/* The spec's own track must be asked for first, as the others share its buffers. */
static const struct track *track_for(struct race *race, const struct problem *problem,
                                     struct poolc_error *error)
{
    struct track *track = &race->tracks[problem->indices], *own = &race->tracks[race->spec->problem.indices];
    if (!track->buffers.count &&
        track_create(track, problem, race->spec->batch, track == own ? NULL : own, error) != POOLC_OK)
        return NULL;
    return track;
}

/* A peer whose call outlasts the whole race keeps the time of this one. */
static void check(const struct race *race, struct entrant *entrant, const struct track *track)
{
    track_poison(track);
    double start = clock_seconds();
    entrant->contender.run(entrant->contender.context);
    double seconds = clock_seconds() - start;
    if (entrant->peer && entrant->peer->collect)
        entrant->peer->collect(entrant->contender.context);
    entrant->accuracy = track_judge(track);
    entrant->retired = entrant->accuracy == ACCURACY_WRONG;
    if (!entrant->retired && entrant->peer && seconds > race->rules->seconds) {
        entrant->contender.seconds = seconds;
        entrant->retired = true;
    }
}

static void run_own(void *context)
{
    const struct own_call *call = context;
    void *const *tensors = call->track->tensors;
    poolc_run(call->kernel, call->track->operands.batch, (const void *const *)tensors,
              tensors + call->track->buffers.inputs, &call->options, NULL);
}

static enum poolc_status enter_poolc(struct race *race, const char *name, const struct problem *problem,
                                     int threads, struct poolc_error *error)
{
    struct poolc_kernel **kernel = &race->kernels[problem->indices];
    if (!*kernel) {
        double start = clock_seconds();
        *kernel = runtime_compile(race->rules->runtime, problem, NULL, error);
        race->compile_seconds[problem->indices] = clock_seconds() - start;
    }
    const struct track *track = *kernel ? track_for(race, problem, error) : NULL;
    if (!track)
        return error->status;
    struct entrant *entrant = &race->entrants[race->count++];
    *entrant = (struct entrant){
        .name = name,
        .contender = {run_own, &entrant->call, INFINITY, 0},
        .call = {*kernel, track, {.struct_size = sizeof(struct poolc_run_options), .threads = threads}},
    };
    check(race, entrant, track);
    if (entrant->accuracy != ACCURACY_EXACT)
        return error_set(error, POOLC_FAILED, NULL, "the output of \"%s\" differs from the reference", name);
    return POOLC_OK;
}

static bool is_offered(const struct peer *peer, const struct layer *layer)
{
    int64_t visits = layer->batch * layer->channels;
    for (int axis = 0; axis < LAYER_AXES; axis++)
        visits = saturating_product(visits, layer->out[axis] * layer->kernel[axis]);
    return (peer->composes || (layer->op != POOLC_LP && !layer->source)) &&
           (!peer->every_tap || visits <= most_tap_visits);
}

static enum poolc_status enter_peer(struct race *race, const struct peer *peer, struct poolc_error *error)
{
    struct problem problem;
    enum poolc_indices indices = index_type_for(race, peer->indices, &problem);
    if (race->spec->problem.indices && (!indices || indices != peer->indices))
        return POOLC_OK;
    const struct track *track = track_for(race, &problem, error);
    if (!track)
        return error->status;
    for (int mode = 0; mode < MOST_MODES && peer->modes[mode]; mode++) {
        struct entrant *entrant = &race->entrants[race->count];
        *entrant = (struct entrant){.name = peer->name, .peer = peer, .mode = mode};
        void *plan =
            track_layer(track, race->rules->threads, &entrant->layer) && is_offered(peer, &entrant->layer)
                ? peer->prepare(&entrant->layer, mode)
                : NULL;
        if (!plan)
            continue;
        entrant->contender = (struct contender){peer->run, plan, INFINITY, 0};
        race->count++;
        check(race, entrant, track);
    }
    return POOLC_OK;
}

static double process_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

/* Idle workers spin for a while before they sleep, and would take a core from the next pool. */
static void let_workers_sleep(const struct race *race)
{
    const struct timespec nap = {.tv_nsec = 5000000};
    double deadline = clock_seconds() + 1;
    for (bool busy = race->rules->threads > 1; busy && clock_seconds() < deadline;) {
        double before = process_seconds();
        nanosleep(&nap, NULL);
        busy = process_seconds() - before > 0.0005;
    }
}

static enum poolc_status enter_all(struct race *race, struct poolc_error *error)
{
    const struct race_rules *rules = race->rules;
    const struct problem *problem = &race->spec->problem;
    struct problem with_taps;
    enum poolc_status status = enter_poolc(race, "poolc", problem, rules->threads, error);
    if (status == POOLC_OK && index_type_for(race, POOLC_INDICES_TAP, &with_taps) != problem->indices)
        status = enter_poolc(race, "poolc_tap", &with_taps, rules->threads, error);
    if (status == POOLC_OK && rules->threads > 1)
        status = enter_poolc(race, "poolc_one_thread", problem, 1, error);
    if (status != POOLC_OK)
        return status;

    race->limit = limit_choose(&race->tracks[problem->indices].buffers, rules->threads, rules->seconds / 10);
    race->entrants[race->count++] =
        (struct entrant){.name = "limit", .contender = {limit_run, &race->limit, INFINITY, 0}};
    for (int i = 0; status == POOLC_OK && i < rules->peer_count; i++)
        status = enter_peer(race, rules->peers[i], error);
    return status;
}

/* Entrants of one heat take turns. One that has threads of its own has a heat of its own. */
static int heat_of(const struct race *race, int entrant)
{
    const struct peer *peer = race->entrants[entrant].peer;
    return race->rules->threads > 1 && peer && peer->own_threads ? entrant : 0;
}

static void run_heats(struct race *race, double seconds, int least_rounds)
{
    int running = 0;
    for (int i = 0; i < race->count; i++)
        running += !race->entrants[i].retired;
    for (int heat = 0; heat < race->count; heat++) {
        struct contender contenders[MOST_ENTRANTS], *records[MOST_ENTRANTS];
        int count = 0;
        for (int i = 0; i < race->count; i++) {
            if (race->entrants[i].retired || heat_of(race, i) != heat)
                continue;
            records[count] = &race->entrants[i].contender;
            contenders[count++] = race->entrants[i].contender;
        }
        if (count == 0)
            continue;
        let_workers_sleep(race);
        time_contenders(contenders, count, seconds * count / running, least_rounds);
        for (int i = 0; i < count; i++)
            records[i]->seconds = fmin(records[i]->seconds, contenders[i].seconds);
    }
}

static void retire_slow_peers(struct race *race, double within)
{
    double best[2] = {INFINITY, INFINITY}; /* of the libraries, and of the compilers */
    for (const struct entrant *entrant = race->entrants; entrant < race->entrants + race->count; entrant++)
        if (entrant->peer)
            best[entrant->peer->compiler] = fmin(best[entrant->peer->compiler], entrant->contender.seconds);
    for (struct entrant *entrant = race->entrants; entrant < race->entrants + race->count; entrant++)
        entrant->retired |=
            entrant->peer && entrant->contender.seconds > within * best[entrant->peer->compiler];
}

static json_t *results(const struct race *race)
{
    static const char *const accuracy_names[] = {"exact", "near", "wrong"};
    enum poolc_indices own = race->spec->problem.indices;
    json_t *peers = json_array();
    json_t *row =
        json_pack("{ss ss sI sf}", "name", race->spec->name, "key", race->kernels[own]->key, "bytes",
                  (json_int_t)race->tracks[own].buffers.total_bytes, "compile", race->compile_seconds[own]);
    for (const struct entrant *entrant = race->entrants; entrant < race->entrants + race->count; entrant++) {
        json_t *seconds = json_real(entrant->contender.seconds); /* NULL if it was never timed */
        if (entrant->peer)
            json_array_append_new(peers, json_pack("{ss ss ss so?}", "peer", entrant->name, "mode",
                                                   entrant->peer->modes[entrant->mode], "accuracy",
                                                   accuracy_names[entrant->accuracy], "seconds", seconds));
        else
            json_object_set_new(row, entrant->name, seconds);
    }
    json_object_set_new(row, "peers", peers);
    return row;
}

json_t *race_run(const struct race_rules *rules, const struct named_spec *spec, struct poolc_error *error)
{
    struct race race = {.rules = rules, .spec = spec};
    json_t *row = NULL;
    if (enter_all(&race, error) == POOLC_OK) {
        for (const struct stage *stage = stages; stage < stages + sizeof stages / sizeof *stages; stage++) {
            run_heats(&race, stage->share * rules->seconds, stage->least_rounds);
            retire_slow_peers(&race, stage->within);
        }
        row = results(&race);
    }
    for (const struct entrant *entrant = race.entrants; entrant < race.entrants + race.count; entrant++)
        if (entrant->peer)
            entrant->peer->release(entrant->contender.context);
    for (int i = 0; i < INDEX_TYPES; i++) {
        kernel_free(race.kernels[i]);
        track_free(&race.tracks[i]);
    }
    return row;
}
