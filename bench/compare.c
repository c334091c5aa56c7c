/* The measuring half of scripts/bench. Prints lines of JSON: what it runs on, then each spec's times. */
#include "bench/race.h"
#include "runtime/runtime.h"

#include <dlfcn.h>
#include <fnmatch.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

enum { ARGUMENT_SPECS = 1, ARGUMENT_PATTERN, ARGUMENT_THREADS, ARGUMENT_SECONDS, ARGUMENT_MODULES };

static void print_line(json_t *object)
{
    json_dumpf(object, stdout, JSON_REAL_PRECISION(5));
    putchar('\n');
    fflush(stdout);
    json_decref(object);
}

static bool load_peers(struct race_rules *rules, char *const *paths, struct poolc_error *error)
{
    for (; *paths; paths++) {
        void *module = dlopen(*paths, RTLD_NOW | RTLD_LOCAL);
        const struct peer *loaded = module ? dlsym(module, "module_peer") : NULL;
        if (!loaded || !loaded->version()) {
            error_set(error, POOLC_UNAVAILABLE, NULL, "cannot load a peer: %s", dlerror());
            return false;
        }
        rules->peers[rules->peer_count++] = loaded;
    }
    return true;
}

/* Also compiles once, so that no spec's compile time includes loading LLVM. */
static bool open_runtime(struct race_rules *rules, struct poolc_error *error)
{
    struct problem problem;
    rules->runtime = poolc_open(NULL, error);
    if (!rules->runtime ||
        problem_from_key("max f32 ncw channels=1 size=64 kernel=2", &problem, error) != POOLC_OK)
        return false;
    struct poolc_kernel *kernel = runtime_compile(rules->runtime, &problem, NULL, error);
    bool compiled = kernel != NULL;
    kernel_free(kernel);
    return compiled;
}

static json_t *describe_setting(const struct race_rules *rules)
{
    json_t *versions = json_pack("{ss}", "poolc", poolc_version());
    for (int i = 0; i < rules->peer_count; i++)
        json_object_set_new(versions, rules->peers[i]->name, json_string(rules->peers[i]->version()));
    return json_pack("{ss so}", "target", rules->runtime->cpu, "versions", versions);
}

static int race_all(const struct race_rules *rules, const struct spec_list *list, const char *pattern)
{
    int status = EXIT_SUCCESS;
    print_line(describe_setting(rules));
    for (const struct named_spec *spec = list->specs; spec < list->specs + list->count; spec++) {
        if (fnmatch(pattern, spec->name, FNM_EXTMATCH) != 0)
            continue;
        struct poolc_error error;
        json_t *row = spec->refusal ? NULL : race_run(rules, spec, &error);
        if (row) {
            print_line(row);
            continue;
        }
        fprintf(stderr, "%s: spec \"%s\": %s\n", spec->path, spec->name,
                (spec->refusal ? spec->refusal : &error)->message);
        status = EXIT_FAILURE;
    }
    return status;
}

int main(int argc, char **argv)
{
    if (argc < ARGUMENT_MODULES || argc > ARGUMENT_MODULES + MOST_PEERS) {
        fprintf(stderr, "usage: %s SPECS PATTERN THREADS SECONDS [MODULE]...\nscripts/bench runs this.\n",
                argv[0]);
        return 2;
    }
    struct race_rules rules = {.threads = (int)strtol(argv[ARGUMENT_THREADS], NULL, 10),
                               .seconds = strtod(argv[ARGUMENT_SECONDS], NULL)};
    struct spec_list list = {0};
    struct poolc_error error;
    int status = EXIT_FAILURE;

    /* The peers come before LLVM, since they may bring a newer C++ library. */
    if (spec_list_read(&list, argv[ARGUMENT_SPECS], &error) == POOLC_OK &&
        load_peers(&rules, argv + ARGUMENT_MODULES, &error) && open_runtime(&rules, &error))
        status = race_all(&rules, &list, argv[ARGUMENT_PATTERN]);
    else
        fprintf(stderr, "%s\n", error.message);
    poolc_close(rules.runtime);
    spec_list_free(&list);
    return status;
}
