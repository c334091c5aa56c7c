/* A cache key is the parts of a label, one to a line. An image's payload is a header and then its bytes; a
 * tuning's is its schedule with a NUL. */
#include "runtime/os/store.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_KEY_SIZE = 32 + TARGET_NAME_SIZE + POOLC_KEY_SIZE + TUNING_SIZE };

struct image_header {
    uint64_t entry;
    int64_t units_per_sample;
    char producer[sizeof((struct kernel_image *)0)->producer];
};

/* Cuts the entry's key, which is part of the caller's own storage, into exactly `count` lines. */
static bool split_key(const struct cache_entry *entry, const char **const *lines, int count)
{
    char *rest = (char *)entry->key;
    for (int i = 0; i < count; i++)
        *lines[i] = strsep(&rest, "\n");
    return *lines[count - 1] && !rest;
}

static void tuning_key(const char *key, const char *target, char text[CACHE_KEY_SIZE])
{
    snprintf(text, CACHE_KEY_SIZE, "%s\n%s", target, key);
}

static bool holds_schedule(const struct cache_entry *entry)
{
    return entry->size <= TUNING_SIZE &&
           strnlen((const char *)entry->payload, entry->size) + 1 == entry->size;
}

bool tuning_get(const struct poolc_runtime *runtime, const char *key, const char *target,
                char schedule[TUNING_SIZE])
{
    char text[CACHE_KEY_SIZE];
    tuning_key(key, target, text);
    struct cache_entry entry;
    schedule[0] = '\0';
    if (cache_read(&runtime->tunings, text, &entry) == 0 && holds_schedule(&entry))
        memcpy(schedule, entry.payload, entry.size);
    free(entry.storage);
    return schedule[0] != '\0';
}

enum poolc_status tuning_put(struct poolc_runtime *runtime, const char *key, const char *target,
                             const char *schedule, struct poolc_error *error)
{
    if (schedule && (strlen(schedule) >= TUNING_SIZE || strchr(schedule, '\n')))
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "a schedule is one line of at most %d characters",
                         TUNING_SIZE - 1);
    char text[CACHE_KEY_SIZE];
    tuning_key(key, target, text);
    struct cache *tunings = &runtime->tunings;
    int fault =
        schedule ? cache_write(tunings, text, schedule, strlen(schedule) + 1) : cache_remove(tunings, text);
    if (fault)
        return error_set(error, POOLC_FAILED, NULL, "%s: %s",
                         tunings->folder ? tunings->folder : "tuned schedules", cache_strerror(fault));
    return POOLC_OK;
}

bool tuning_describe(const struct cache_entry *entry, struct image_label *label)
{
    *label = (struct image_label){.identity = "", .schedule = (const char *)entry->payload};
    return holds_schedule(entry) && split_key(entry, (const char **[]){&label->target, &label->key}, 2);
}

static void image_key(const char *key, const char *target, const char *schedule, char text[CACHE_KEY_SIZE])
{
    snprintf(text, CACHE_KEY_SIZE, "%s\n%s\n%s\n%s", runtime_identity(), target, key, schedule);
}

static bool decode_image(const struct cache_entry *entry, struct kernel_image *image)
{
    struct image_header header;
    if (entry->size < sizeof header)
        return false;
    memcpy(&header, entry->payload, sizeof header);
    *image = (struct kernel_image){.bytes = (unsigned char *)entry->payload + sizeof header,
                                   .size = entry->size - sizeof header,
                                   .entry = header.entry,
                                   .units_per_sample = header.units_per_sample};
    memcpy(image->producer, header.producer, sizeof header.producer - 1);
    return header.entry < image->size && header.units_per_sample > 0;
}

bool store_describe(const struct cache_entry *entry, struct image_label *label, struct kernel_image *image)
{
    return decode_image(entry, image) &&
           split_key(entry,
                     (const char **[]){&label->identity, &label->target, &label->key, &label->schedule}, 4);
}

bool store_read(const struct poolc_runtime *runtime, const char *key, const char *target,
                const char *schedule, struct kernel_image *image)
{
    char cache_key[CACHE_KEY_SIZE];
    image_key(key, target, schedule, cache_key);
    struct cache_entry entry;
    if (cache_read(&runtime->images, cache_key, &entry) != 0 || !decode_image(&entry, image)) {
        free(entry.storage);
        return false;
    }
    image->bytes = memmove(entry.storage, image->bytes, image->size);
    return true;
}

static int write_image(struct poolc_runtime *runtime, const char *cache_key, const struct kernel_image *image)
{
    struct image_header *payload = calloc(1, sizeof *payload + image->size);
    if (!payload)
        return ENOMEM;
    payload->entry = image->entry;
    payload->units_per_sample = image->units_per_sample;
    memcpy(payload->producer, image->producer, strnlen(image->producer, sizeof image->producer - 1));
    memcpy(payload + 1, image->bytes, image->size);
    int fault = cache_write(&runtime->images, cache_key, payload, sizeof *payload + image->size);
    free(payload);
    return fault;
}

/* A schedule tuned under another release may no longer fit; the planner then takes over. */
static enum poolc_status compile(struct poolc_runtime *runtime, struct generator_request request,
                                 struct kernel_image *image, struct poolc_error *error)
{
    if (*request.schedule) {
        enum poolc_status status = runtime_generate(runtime, &request, image, NULL);
        if (status == POOLC_OK || status == POOLC_NO_MEMORY)
            return status == POOLC_OK ? status : error_no_memory(error);
    }
    request.schedule = NULL;
    return runtime_generate(runtime, &request, image, error);
}

enum poolc_status store_compile(struct poolc_runtime *runtime, const struct generator_request *request,
                                const char *key, struct kernel_image *image, int *write_fault,
                                struct poolc_error *error)
{
    runtime->counts[POOLC_CACHE_MISSES]++;
    enum poolc_status status = compile(runtime, *request, image, error);
    if (status != POOLC_OK)
        return status;
    runtime->counts[POOLC_COMPILES]++;

    char cache_key[CACHE_KEY_SIZE];
    image_key(key, request->cpu, request->schedule, cache_key);
    int fault = write_image(runtime, cache_key, image);
    if (fault && fault != CACHE_OFF && !runtime->images.read_only) {
        runtime->counts[POOLC_CACHE_WRITE_FAULTS]++;
        runtime->write_fault = fault;
    }
    if (write_fault)
        *write_fault = fault;
    return POOLC_OK;
}

enum poolc_status store_obtain(struct poolc_runtime *runtime, const struct problem *problem, const char *key,
                               const char *target, struct kernel_image *image, int *write_fault,
                               struct poolc_error *error)
{
    char schedule[TUNING_SIZE];
    tuning_get(runtime, key, target, schedule);
    if (write_fault)
        *write_fault = 0;
    if (store_read(runtime, key, target, schedule, image)) {
        runtime->counts[POOLC_CACHE_HITS]++;
        return POOLC_OK;
    }
    struct generator_request request = {.problem = problem, .cpu = target, .schedule = schedule};
    return store_compile(runtime, &request, key, image, write_fault, error);
}

bool store_salvage(struct poolc_runtime *runtime, const char *key, const char *target,
                   struct kernel_image *image)
{
    char schedule[TUNING_SIZE];
    bool tuned = tuning_get(runtime, key, target, schedule);
    bool found = (tuned && store_read(runtime, key, target, schedule, image)) ||
                 store_read(runtime, key, target, "", image);
    runtime->counts[POOLC_CACHE_HITS] += found;
    return found;
}
