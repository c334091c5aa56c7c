/* Stands in for the cache, the JIT and CUDA on systems other than Linux. It reads no environment. */
#include <string.h>

#include "runtime/runtime.h"

#define NEEDS_LINUX " needs poolc's runtime for Linux"

/* The first option that asks for more than tables, or NULL. */
static const char *unmet_option(const struct poolc_options *options)
{
    if (options->cache_mode != POOLC_CACHE_DEFAULT && options->cache_mode != POOLC_CACHE_OFF)
        return "cache_mode";
    if (options->cache_dir && *options->cache_dir && options->cache_mode != POOLC_CACHE_OFF)
        return "cache_dir";
    if (options->generator && *options->generator && strcmp(options->generator, "none") != 0)
        return "generator";
    return options->spec_log && *options->spec_log ? "spec_log" : NULL;
}

enum poolc_status runtime_configure(struct poolc_runtime *runtime, struct poolc_options *options,
                                    struct poolc_error *error)
{
    if (unmet_option(options))
        return error_set(error, POOLC_UNAVAILABLE, NULL, "the option %s" NEEDS_LINUX, unmet_option(options));
    return runtime_choose_cpu(runtime, options->cpu, error);
}

void runtime_release(struct poolc_runtime *runtime)
{
    (void)runtime;
}

enum poolc_status runtime_log(const struct poolc_runtime *runtime, const struct problem *problem,
                              struct poolc_error *error)
{
    (void)runtime, (void)problem, (void)error;
    return POOLC_OK;
}

struct poolc_kernel *runtime_obtain(struct poolc_runtime *runtime, const struct problem *problem,
                                    const char *key, struct poolc_error *error)
{
    (void)runtime, (void)key;
    runtime_report_missing(problem, "the JIT" NEEDS_LINUX, error);
    return NULL;
}

const struct poolc_kernel *poolc_find_cuda_key(struct poolc_runtime *runtime, const char *key, int device,
                                               struct poolc_error *error)
{
    (void)runtime, (void)key, (void)device;
    error_set(error, POOLC_UNAVAILABLE, NULL, "CUDA" NEEDS_LINUX);
    return NULL;
}

const struct poolc_kernel *poolc_find_cuda(struct poolc_runtime *runtime, const struct poolc_spec *spec,
                                           int device, struct poolc_error *error)
{
    (void)spec;
    return poolc_find_cuda_key(runtime, NULL, device, error);
}
