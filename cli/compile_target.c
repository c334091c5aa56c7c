/* What --target and --cpu stand for. */
#include "cli/compile.h"
#include "problem/cpu.h"

#include <stdlib.h>
#include <string.h>

static enum exit_status unknown_triple(const struct arguments *arguments, const char *triple)
{
    struct text list = {0};
    for (int i = 0; system_at(i); i++)
        text_printf(&list, "%s%s", i ? ", " : "", system_at(i)->triple);
    usage_error(arguments, "unknown --target \"%s\"; give one of %s, or use --emit c without --cpu", triple,
                list.data ? list.data : "");
    free(list.data);
    return STATUS_USAGE;
}

/* `system` is that of --target, or NULL. */
static enum exit_status unfit_cpu(const struct arguments *arguments, const char *cpu,
                                  const struct system *system)
{
    struct text list = {0};
    if (!system)
        text_printf(&list, "native");
    for (int i = 0; target_at(i); i++)
        if (!system || system_has_cpu(system, target_at(i)))
            text_printf(&list, "%s%s", list.size ? ", " : "", target_at(i)->name);
    usage_error(arguments, "--cpu \"%s\" is no CPU of %s; give one of %s", cpu,
                system ? system->triple : "poolc's table", list.data ? list.data : "");
    free(list.data);
    return STATUS_USAGE;
}

static const struct target *native_cpu(void)
{
    const char *name = cpu_best(cpu_detect());
    return target_find(name ? name : "c99");
}

enum exit_status choose_variants(const struct arguments *arguments, bool emits_c, struct bundle *bundle)
{
    const char *triple = flag_text(arguments, "target");
    const char *cpu = flag_text(arguments, "cpu");
    const struct system *system = triple ? system_find(triple) : NULL;
    if (triple && !system && !cpu && emits_c)
        cpu = "c99";
    bool suits_any_system = cpu && strcmp(cpu, "c99") == 0;
    if (triple && !system && !suits_any_system)
        return unknown_triple(arguments, triple);

    if (!cpu) {
        bundle->system = system ? system : system_of(native_cpu());
        const struct target *baseline = bundle->system ? target_find(bundle->system->baseline) : native_cpu();
        bundle->variant_count = target_variants(baseline, bundle->variants);
        return STATUS_DONE;
    }
    const struct target *target = strcmp(cpu, "native") == 0 ? native_cpu() : target_find(cpu);
    if (!target || (system && !suits_any_system && !system_has_cpu(system, target)))
        return unfit_cpu(arguments, cpu, system);
    bundle->system = system ? system : system_of(target);
    bundle->variants[0] = target;
    bundle->variant_count = 1;
    return STATUS_DONE;
}
