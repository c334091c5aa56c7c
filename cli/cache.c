/* poolc cache: lists, verifies, clears and warms the disk cache. */
#include "cli/commands.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "gen/emit/cuda.h"
#include "runtime/os/cache_advice.h"
#include "runtime/os/store.h"

struct survey {
    const struct cache *cache;
    bool listing;
    int64_t kernels, tunings, damaged, bytes;
};

static void print_item(const struct cache_item *item, const struct image_label *label, const char *origin)
{
    char when[32];
    struct tm local;
    strftime(when, sizeof when, "%Y-%m-%d %H:%M", localtime_r(&item->used.tv_sec, &local));
    printf("%s %8" PRId64 "  %-14s  %-12s  %s", when, item->bytes, label->target, origin, label->key);
    if (*label->schedule)
        printf("  [%s]", label->schedule);
    if (*label->identity && strcmp(label->identity, runtime_identity()) != 0)
        printf("  (from another build)");
    putchar('\n');
}

static void note_unusable(struct survey *survey, const struct cache_item *item)
{
    int fault = item->fault ? item->fault : CACHE_DAMAGED;
    printf("%s/%s: %s\n", survey->cache->folder, item->file, cache_strerror(fault));
    survey->damaged += fault != CACHE_OTHER_VERSION;
}

static void survey_item(void *context, const struct cache_item *item)
{
    struct survey *survey = context;
    bool tuning = survey->cache->durable;
    struct image_label label;
    struct kernel_image image;
    survey->bytes += item->bytes;
    if (item->fault ||
        !(tuning ? tuning_describe(&item->entry, &label) : store_describe(&item->entry, &label, &image))) {
        note_unusable(survey, item);
        return;
    }
    *(tuning ? &survey->tunings : &survey->kernels) += 1;
    if (survey->listing)
        print_item(item, &label, tuning ? "schedule" : image.producer);
}

static enum exit_status cache_failure(const struct cache *cache, int fault)
{
    char advice[CACHE_ADVICE_SIZE];
    return failure("%s", cache_explain(cache, fault, advice));
}

static enum exit_status survey_all(const struct poolc_runtime *runtime, bool listing)
{
    struct survey survey = {.listing = listing};
    const struct cache *caches[] = {&runtime->images, &runtime->tunings};
    for (int i = 0; i < 2; i++) {
        survey.cache = caches[i];
        int fault = cache_visit(survey.cache, survey_item, &survey);
        if (fault)
            return cache_failure(survey.cache, fault);
    }
    printf("%s: %" PRId64 " kernels, %" PRId64 " tuned schedules, %" PRId64 " damaged, %" PRId64
           " bytes on disk (limit %" PRId64 ")\n",
           runtime->images.folder, survey.kernels, survey.tunings, survey.damaged, survey.bytes,
           runtime->images.limit);
    return survey.damaged && !listing ? STATUS_FAILED : STATUS_DONE;
}

static enum exit_status list(const struct arguments *arguments, struct poolc_runtime *runtime)
{
    (void)arguments;
    return survey_all(runtime, true);
}

static enum exit_status verify(const struct arguments *arguments, struct poolc_runtime *runtime)
{
    (void)arguments;
    return survey_all(runtime, false);
}

static enum exit_status clear(const struct arguments *arguments, struct poolc_runtime *runtime)
{
    (void)arguments;
    int64_t removed;
    int fault = cache_clear(&runtime->images, &removed);
    if (fault)
        return cache_failure(&runtime->images, fault);
    printf("%s: removed %" PRId64 " kernels\n", runtime->images.folder, removed);
    return STATUS_DONE;
}

enum { MAX_TARGETS = 16 };

struct targets {
    const char *names[2 * MAX_TARGETS];
    int count;
};

/* Each architecture that has a JIT, with the CPUs that together serve all its machines well. */
static const struct family {
    const char *triple_start;
    const char *cpus[4];
} families[] = {
    {"x86_64", {"x86-64", "x86-64-v3", "x86-64-v4"}},
    {"aarch64", {"aarch64"}},
    {"arm64", {"aarch64"}},
};

static const struct family *find_family(const char *triple)
{
    size_t length = strcspn(triple, "-");
    for (const struct family *family = families; family < families + sizeof families / sizeof *families;
         family++)
        if (strlen(family->triple_start) == length && strncmp(triple, family->triple_start, length) == 0)
            return family;
    return NULL;
}

static bool is_in_family(const char *cpu, const struct family *family)
{
    return cpu && cpu_rank(cpu) >= 0 && (!family || cpu_can_run(cpu_needs(cpu), family->cpus[0]));
}

static enum exit_status refuse_cpu(const struct arguments *arguments, const char *cpu,
                                   const struct family *family)
{
    char choices[256] = "";
    for (int rank = 0; rank < CPU_NAME_COUNT; rank++)
        if (is_in_family(cpu_name(rank), family))
            snprintf(choices + strlen(choices), sizeof choices - strlen(choices), " %s", cpu_name(rank));
    return usage_error(arguments, "--cpu cannot be \"%s\" here; give one of:%s", cpu, choices);
}

static enum exit_status choose_targets(const struct arguments *arguments, const struct poolc_runtime *runtime,
                                       struct targets *targets)
{
    const char *triple = flag_text(arguments, "target");
    const struct family *family = triple ? find_family(triple) : NULL;
    if (triple && !family)
        return usage_error(arguments, "there is no JIT for \"%s\"; only x86_64 and aarch64 have one", triple);

    int cpus = flag_list(arguments, "cpu", targets->names, MAX_TARGETS);
    if (cpus > MAX_TARGETS || flag_list(arguments, "arch", NULL, 0) > MAX_TARGETS)
        return usage_error(arguments, "--cpu and --arch may each be given at most %d times", MAX_TARGETS);
    if (!cpus && !family && !flag_given(arguments, "arch"))
        targets->names[cpus++] = runtime->cpu ? runtime->cpu : "native";
    for (int i = 0; i < cpus; i++) {
        const char *given = targets->names[i];
        targets->names[i] = strcmp(given, "native") == 0 ? cpu_best(cpu_detect()) : given;
        if (!is_in_family(targets->names[i], family))
            return refuse_cpu(arguments, given, family);
    }
    if (!cpus && family)
        for (; family->cpus[cpus]; cpus++)
            targets->names[cpus] = family->cpus[cpus];
    targets->count = cpus + flag_list(arguments, "arch", targets->names + cpus, MAX_TARGETS);
    struct poolc_error error;
    for (int i = cpus; i < targets->count; i++)
        if (!cuda_arch_number(targets->names[i], &error))
            return usage_error(arguments, "%s", error.message);
    return STATUS_DONE;
}

static enum exit_status warm_one(struct poolc_runtime *runtime, const struct named_spec *spec,
                                 const char *target)
{
    char key[POOLC_KEY_SIZE];
    problem_key(&spec->problem, key);
    struct kernel_image image;
    struct poolc_error error;
    int write_fault;
    if (store_obtain(runtime, &spec->problem, key, target, &image, &write_fault, &error) != POOLC_OK)
        return report_spec_error(spec, &error);
    free(image.bytes);
    return write_fault ? cache_failure(&runtime->images, write_fault) : STATUS_DONE;
}

static enum exit_status warm(const struct arguments *arguments, struct poolc_runtime *runtime)
{
    struct targets targets = {0};
    struct spec_list specs = {0};
    enum exit_status status = choose_targets(arguments, runtime, &targets);
    if (status == STATUS_DONE)
        status = load_specs(arguments, arguments->operands + 1, arguments->operand_count - 1, &specs);
    for (int i = 0; status == STATUS_DONE && i < specs.count; i++) {
        progress_show("compiling", specs.specs[i].name, i, specs.count);
        for (int j = 0; status == STATUS_DONE && j < targets.count; j++)
            status = warm_one(runtime, &specs.specs[i], targets.names[j]);
    }
    progress_clear();
    spec_list_free(&specs);
    if (status == STATUS_DONE)
        printf("%s: compiled %" PRId64 " kernels, %" PRId64 " were already there\n", runtime->images.folder,
               poolc_count(runtime, POOLC_COMPILES), poolc_count(runtime, POOLC_CACHE_HITS));
    return status;
}

static const struct action {
    const char *name;
    enum exit_status (*run)(const struct arguments *arguments, struct poolc_runtime *runtime);
} actions[] = {{"list", list}, {"verify", verify}, {"clear", clear}, {"warm", warm}, {NULL, NULL}};

static enum exit_status run_cache(const struct arguments *arguments)
{
    if (arguments->operand_count == 0)
        return usage_error(arguments, "no action is given");
    const struct action *action = actions;
    while (action->name && strcmp(action->name, arguments->operands[0]) != 0)
        action++;
    if (!action->name)
        return usage_error(arguments, "unknown action \"%s\"", arguments->operands[0]);
    if (action->run != warm && (arguments->operand_count > 1 || arguments->flag_count > 0))
        return usage_error(arguments, "\"%s\" takes no files or flags", action->name);

    struct poolc_error error;
    struct poolc_runtime *runtime = poolc_open(NULL, &error);
    if (!runtime)
        return report_error(&error);
    enum exit_status status = action->run(arguments, runtime);
    poolc_close(runtime);
    return status;
}

const struct command cache_command = {
    .name = "cache",
    .usage = "list | verify | clear | warm FILE... [FLAGS]",
    .summary = "Looks after the cache of compiled kernels",
    .details = "  list    prints the kernels and the tuned schedules, the most recently used first\n"
               "  verify  checks every entry, and exits with 1 if any is damaged\n"
               "  clear   removes the kernels; tuned schedules and other files stay\n"
               "  warm    compiles the specs into the cache, by default for this machine\n\n"
               "The cache is in $POOLC_CACHE_DIR, else $XDG_CACHE_HOME/poolc, else ~/.cache/poolc.",
    .flags =
        (const struct flag[]){
            {"target", 0, "TRIPLE", "warm for every CPU of x86_64 or aarch64"},
            {"cpu", 0, "NAME", "warm for this CPU; may be repeated"},
            {"arch", 0, "sm_XX", "warm for this GPU architecture; may be repeated"},
            {"name", 0, "PATTERN", "warm only the specs with such a name"},
            {0},
        },
    .run = run_cache,
};
