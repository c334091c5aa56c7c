/* What the runtime keeps on disk: kernel images, which are disposable, and tuned schedules, which are not.
 *
 * `target` is the name of a CPU or of a GPU architecture, and `key` a shape key. */
#ifndef POOLC_STORE_H
#define POOLC_STORE_H

#include "runtime/runtime.h"

enum { TARGET_NAME_SIZE = 32, TUNING_SIZE = 256 };

/* An image, and all that its place in the cache depends on. */
struct image_label {
    const char *identity; /* of the generator */
    const char *target;
    const char *key;
    const char *schedule; /* empty for the planner's */
};

/* Gives the image for this very target and its tuned schedule: from the cache, else compiled and cached.
 * `write_fault`, if not NULL, gets what cache_write returned for it, or 0. */
enum poolc_status store_obtain(struct poolc_runtime *runtime, const struct problem *problem, const char *key,
                               const char *target, struct kernel_image *image, int *write_fault,
                               struct poolc_error *error);

/* Its two steps, for a caller that may find a cached image unusable and so counts the hit itself. An empty
 * schedule is the planner's. */
bool store_read(const struct poolc_runtime *runtime, const char *key, const char *target,
                const char *schedule, struct kernel_image *image);
enum poolc_status store_compile(struct poolc_runtime *runtime, const struct generator_request *request,
                                const char *key, struct kernel_image *image, int *write_fault,
                                struct poolc_error *error);

/* Gives any cached image for the target: with its tuned schedule, else with the planner's. */
bool store_salvage(struct poolc_runtime *runtime, const char *key, const char *target,
                   struct kernel_image *image);

/* Reads an entry that cache_visit found. The label and the image's bytes point into it. */
bool store_describe(const struct cache_entry *entry, struct image_label *label, struct kernel_image *image);

/* Tuned schedules are in their text form, and belong to no release. They apply to kernels loaded later.
 * Without one, tuning_get writes "" and returns false. Putting NULL removes one. */
bool tuning_get(const struct poolc_runtime *runtime, const char *key, const char *target,
                char schedule[TUNING_SIZE]);
enum poolc_status tuning_put(struct poolc_runtime *runtime, const char *key, const char *target,
                             const char *schedule, struct poolc_error *error);

/* Reads an entry that cache_visit found in runtime->tunings. The label, which has no identity, points into
 * it. */
bool tuning_describe(const struct cache_entry *entry, struct image_label *label);

#endif
