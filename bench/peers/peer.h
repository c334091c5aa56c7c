/* A rival library, as a module that bench/compare loads. Each defines `module_peer`, and knows nothing of
 * poolc but its enums. */
#ifndef POOLC_BENCH_PEER_H
#define POOLC_BENCH_PEER_H

#include "include/poolc.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { DEPTH, HEIGHT, WIDTH, LAYER_AXES };

/* A forward or a backward pass, without slices, clamp, divisor or change of scale. */
struct layer {
    enum poolc_op op;
    enum poolc_dtype dtype;
    bool backward, channels_last;
    bool global, adaptive;
    bool padded;      /* some window reaches past the input */
    bool include_pad; /* true only if that changes a divisor */
    bool overhangs;   /* the last window passes `after`, as ceil_mode allows */
    int rank, threads;
    double p;
    int64_t batch, channels;

    /* The last `rank` axes are the spec's, and those before them have size 1. */
    int64_t size[LAYER_AXES], out[LAYER_AXES];
    int64_t kernel[LAYER_AXES], stride[LAYER_AXES], dilation[LAYER_AXES];
    int64_t before[LAYER_AXES], after[LAYER_AXES];

    void *x, *y;   /* dx and dy, if backward */
    void *indices; /* of the peer's own type, or NULL */
    void *source;  /* x, for a backward pass that reads it, or NULL */
};

enum { MOST_MODES = 16 };

struct peer {
    const char *name;
    const char *(*version)(void);
    enum poolc_indices indices; /* with none, it is offered no layer that has them */
    bool own_threads;           /* rather than OpenMP's */
    bool compiler;              /* and so no rival of the libraries for a place in the final */
    bool composes;              /* only such a peer is offered lp, and a backward pass that reads x */
    bool every_tap;             /* its time grows with the window, so it is spared the longest */

    /* The ways in which the library can compute a layer. All are timed, and the fastest counts. */
    const char *modes[MOST_MODES];

    /* Does all that need be done only once. Returns NULL if this mode cannot compute the layer, which
     * outlives the plan. */
    void *(*prepare)(const struct layer *layer, int mode);
    void (*run)(void *plan);

    /* Puts what the last run left elsewhere, or in another form, into the layer's buffers. It is not timed,
     * and may be NULL. */
    void (*collect)(void *plan);
    void (*release)(void *plan);
};

extern const struct peer module_peer;

#ifdef __cplusplus
}
#endif

#endif
