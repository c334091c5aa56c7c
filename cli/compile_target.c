/* What --target and --cpu stand for. */
#include "cli/compile.h"
#include "problem/cpu.h"

#include <stdlib.h>
#include <string.h>

static bool same_triple(const struct target *a, const struct target *b)
{
    return a->triple && b->triple && strcmp(a->triple, b->triple) == 0;
}

static enum exit_status unknown_triple(const struct arguments *arguments, const char *triple)
{
    struct text list = {0};
    for (int i = 0; target_at(i); i++)
        if (target_at(i)->triple && (i == 0 || !same_triple(target_at(i), target_at(i - 1))))
            text_printf(&list, "%s%s", i ? ", " : "", target_at(i)->triple);
    usage_error(arguments, "unknown --target \"%s\"; give one of %s, or use --emit c --cpu c99", triple,
                list.data ? list.data : "");
    free(list.data);
    return STATUS_USAGE;
}

/* `baseline` is that of --target, or NULL. */
static enum exit_status unfit_cpu(const struct arguments *arguments, const char *cpu,
                                  const struct target *baseline)
{
    struct text list = {0};
    if (!baseline)
        text_printf(&list, "native");
    for (int i = 0; target_at(i); i++)
        if (!baseline || same_triple(target_at(i), baseline))
            text_printf(&list, "%s%s", list.size ? ", " : "", target_at(i)->name);
    usage_error(arguments, "--cpu \"%s\" is no CPU of %s; give one of %s", cpu,
                baseline ? baseline->triple : "poolc's table", list.data ? list.data : "");
    free(list.data);
    return STATUS_USAGE;
}

static const struct target *native_cpu(void)
{
    const char *name = cpu_best(cpu_detect());
    return target_find(name ? name : "c99");
}

enum exit_status choose_variants(const struct arguments *arguments, struct bundle *bundle)
{
    const char *triple = flag_text(arguments, "target");
    const char *cpu = flag_text(arguments, "cpu");
    const struct target *baseline = triple ? target_for_triple(triple) : NULL;
    if (triple && !baseline)
        return unknown_triple(arguments, triple);

    if (!cpu) {
        if (!baseline)
            baseline = native_cpu()->triple ? target_for_triple(native_cpu()->triple) : native_cpu();
        bundle->variant_count = target_variants(baseline, bundle->variants);
        return STATUS_DONE;
    }
    const struct target *target = strcmp(cpu, "native") == 0 ? native_cpu() : target_find(cpu);
    if (!target || (baseline && !same_triple(target, baseline)))
        return unfit_cpu(arguments, cpu, baseline);
    bundle->variants[0] = target;
    bundle->variant_count = 1;
    return STATUS_DONE;
}
