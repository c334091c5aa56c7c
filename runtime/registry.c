#include "runtime/registry.h"

#include <string.h>

#include "runtime/os/fork.h"

/* Specs can differ in unused members without end. Further spellings are put in canonical form at each find.
 */
enum { MAX_ALIASES = 16 };

struct claim {
    const char *key;
    struct claim *next;
};

void registry_init(struct registry *registry, kernel_loader *load, void *context)
{
    *registry = (struct registry){.load = load, .context = context, .lock = LOCK_INITIALIZER};
}

void registry_free(struct registry *registry)
{
    for (struct poolc_kernel *kernel = registry->kernels, *next; kernel; kernel = next) {
        next = kernel->next;
        kernel_free(kernel);
    }
    map_free(&registry->known);
    lock_free(&registry->lock);
}

/* Returns the link that points to the key's claim, or else the one that ends the list. */
static struct claim **claim_link(struct registry *registry, const char *key)
{
    struct claim **link = &registry->claims;
    while (*link && strcmp((*link)->key, key) != 0)
        link = &(*link)->next;
    return link;
}

static struct poolc_kernel *load_unlocked(struct registry *registry, const struct problem *problem,
                                          const char *key, struct poolc_error *error)
{
    struct claim claim = {key, NULL};
    *claim_link(registry, key) = &claim;
    lock_release(&registry->lock);
    struct poolc_kernel *kernel = registry->load(registry->context, problem, key, error);
    lock_take(&registry->lock);
    *claim_link(registry, key) = claim.next;
    lock_announce_change(&registry->lock);
    return kernel;
}

/* A failure is not remembered: the next thread in line tries for itself, and gets its own error. */
static struct poolc_kernel *find_locked(struct registry *registry, const struct problem *problem,
                                        const char *key, struct poolc_error *error)
{
    while (*claim_link(registry, key))
        lock_await_change(&registry->lock);
    struct poolc_kernel *kernel = (struct poolc_kernel *)map_get(&registry->known, key, strlen(key));
    if (kernel)
        return kernel;

    kernel = load_unlocked(registry, problem, key, error);
    if (!kernel)
        return NULL;
    if (!map_put(&registry->known, key, strlen(key), kernel)) {
        kernel_free(kernel);
        error_no_memory(error);
        return NULL;
    }
    kernel->next = registry->kernels;
    registry->kernels = kernel;
    return kernel;
}

static const struct poolc_kernel *find_problem(struct registry *registry, const struct problem *problem,
                                               const void *spelling, size_t size, struct poolc_error *error)
{
    char key[POOLC_KEY_SIZE];
    problem_key(problem, key);
    int hold = fork_hold();
    lock_take(&registry->lock);
    struct poolc_kernel *kernel = find_locked(registry, problem, key, error);
    if (kernel && kernel->aliases < MAX_ALIASES && !map_get(&registry->known, spelling, size))
        kernel->aliases += map_put(&registry->known, spelling, size, kernel);
    lock_release(&registry->lock);
    fork_release(hold);
    return kernel;
}

/* Specs and keys share the map: a spec's size has zero bytes, which no key has. */
const struct poolc_kernel *registry_find(struct registry *registry, const struct poolc_spec *spec,
                                         struct poolc_error *error)
{
    size_t size = spec && spec->struct_size <= MAX_STRUCT_SIZE ? spec->struct_size : 0;
    const struct poolc_kernel *kernel = size ? map_get(&registry->known, spec, size) : NULL;
    struct problem problem;
    if (kernel || problem_from_spec(spec, &problem, error) != POOLC_OK)
        return kernel;
    return find_problem(registry, &problem, spec, size, error);
}

const struct poolc_kernel *registry_find_key(struct registry *registry, const char *key,
                                             struct poolc_error *error)
{
    size_t size = key ? strnlen(key, POOLC_KEY_SIZE) : 0;
    const struct poolc_kernel *kernel = size ? map_get(&registry->known, key, size) : NULL;
    struct problem problem;
    if (kernel || problem_from_key(key, &problem, error) != POOLC_OK)
        return kernel;
    return find_problem(registry, &problem, key, size, error);
}
