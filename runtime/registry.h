/* The loaded kernels of one device, by spec and by shape key. Each is loaded once however many threads ask,
 * and a find waits only for its own kernel. */
#ifndef POOLC_REGISTRY_H
#define POOLC_REGISTRY_H

#include "runtime/kernel.h"
#include "runtime/map.h"
#include "runtime/os/lock.h"

/* Makes a kernel that the registry lacks, or returns NULL. It runs under fork_hold, without the lock. */
typedef struct poolc_kernel *kernel_loader(void *context, const struct problem *problem, const char *key,
                                           struct poolc_error *error);

struct registry {
    struct map known; /* from the bytes of a spec or a key, as callers spell them */
    kernel_loader *load;
    void *context;
    struct lock lock;     /* for writing the map, and for all below; a change is the end of a load */
    struct claim *claims; /* the keys being loaded */
    struct poolc_kernel *kernels;
};

void registry_init(struct registry *registry, kernel_loader *load, void *context);
void registry_free(struct registry *registry);

const struct poolc_kernel *registry_find(struct registry *registry, const struct poolc_spec *spec,
                                         struct poolc_error *error);
const struct poolc_kernel *registry_find_key(struct registry *registry, const char *key,
                                             struct poolc_error *error);

#endif
