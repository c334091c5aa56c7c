/* One spec, timed with poolc, the streaming limit and every mode of every peer. */
#ifndef POOLC_BENCH_RACE_H
#define POOLC_BENCH_RACE_H

#include "bench/peers/peer.h"
#include "files/spec_file.h"

enum { MOST_PEERS = 8 };

struct race_rules {
    struct poolc_runtime *runtime;
    const struct peer *peers[MOST_PEERS];
    int peer_count, threads;
    double seconds;
};

/* Returns the results as a new JSON object. A wrong output of poolc is a failure; a peer's is a result. */
struct json_t *race_run(const struct race_rules *rules, const struct named_spec *spec,
                        struct poolc_error *error);

#endif
