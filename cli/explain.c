/* poolc explain: what a spec means, and how its kernel will work. */
#include "cli/commands.h"
#include "cli/tune.h"
#include "gen/gpu_kernel.h"
#include "runtime/os/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static void print_tensor(const struct named_spec *spec, const struct tensor *tensor, const char *role)
{
    int64_t shape[MOST_AXES];
    int axes = tensor_shape(&spec->problem, tensor, spec->batch, shape);
    printf("  %-10s %s: %s ", role, tensor->name, dtype_name(tensor->dtype));
    for (int axis = 0; axis < axes; axis++) {
        fputs(axis ? ", " : "[", stdout);
        if (shape[axis] == POOLC_OPEN)
            putchar('?');
        else
            printf("%" PRId64, shape[axis]);
    }
    if (tensor->buffer_channels > spec->problem.channels)
        printf("], a slice of %" PRId64 " channels\n", tensor->buffer_channels);
    else
        printf("]\n");
}

static void print_tensors(const struct named_spec *spec)
{
    const struct named_spec *sized = spec_sized(spec), *shown = sized ? sized : spec;
    struct signature signature = problem_signature(&shown->problem);
    int64_t read = 0, written = 0;
    for (int i = 0; i < signature.inputs + signature.outputs; i++) {
        const struct tensor *tensor = &signature.tensors[i];
        bool input = i < signature.inputs;
        print_tensor(shown, tensor, input ? "input" : "output");
        if (sized)
            *(input ? &read : &written) +=
                tensor_elements(&sized->problem, tensor, sized->batch) * dtype_size(tensor->dtype);
    }
    if (sized)
        printf("  %-10s %" PRId64 " (%" PRId64 " read, %" PRId64 " written)\n", "bytes", read + written, read,
               written);
    else
        printf("  %-10s depend on the open sizes, which --input gives\n", "bytes");
}

static void print_candidates(const struct kernel_request *request)
{
    struct schedule_report candidates[MOST_SCHEDULES];
    int count = kernel_candidates(request, candidates, MOST_SCHEDULES);
    for (int i = 0; i < count; i++)
        printf("  %-10s %s\n", i ? "" : "candidates", candidates[i].text);
}

static void print_tuned(struct kernel_request request, const char *schedule)
{
    struct poolc_error error;
    request.schedule = schedule;
    if (tuning_fits(&request, &error))
        printf("  %-10s %s (the JIT uses this one)\n", "tuned", schedule);
    else
        printf("  %-10s %s (not used: %s)\n", "tuned", schedule, error.message);
}

static enum exit_status explain(const struct named_spec *spec, const struct poolc_runtime *runtime,
                                const struct target *target, const char *choice)
{
    char key[POOLC_KEY_SIZE], tuned[TUNING_SIZE];
    problem_key(&spec->problem, key);
    bool all = choice && strcmp(choice, "all") == 0;
    struct kernel_request request = {
        .problem = &spec->problem, .target = target, .schedule = all ? NULL : choice};
    struct schedule_report report;
    struct poolc_error error;
    struct ir_kernel *kernel = kernel_build(&request, &report, &error);
    if (!kernel)
        return report_spec_error(spec, &error);

    printf("%s\n  %-10s %s\n", spec->name, "key", key);
    print_tensors(spec);
    printf("  %-10s %s\n  %-10s %s\n  %-10s %s\n", "cpu", target->name, "schedule", report.text, "why",
           report.reason);
    printf("  %-10s %" PRId64 " per sample\n", "work units", kernel->units_per_sample);
    if (tuning_get(runtime, key, target->name, tuned))
        print_tuned(request, tuned);
    if (all)
        print_candidates(&request);
    ir_kernel_free(kernel);
    return STATUS_DONE;
}

static void print_gpu_candidates(const struct problem *problem)
{
    struct schedule_report candidates[MOST_SCHEDULES];
    int count = gpu_kernel_candidates(problem, candidates, MOST_SCHEDULES);
    for (int i = 0; i < count; i++)
        printf("  %-10s %s\n", i ? "" : "candidates", candidates[i].text);
}

/* `sized` is NULL if the sizes are not known. */
static void print_launch(const struct named_spec *sized, const struct gpu_kernel *kernel)
{
    if (!sized)
        return;
    struct poolc_cuda_launch launch;
    if (cuda_plan_launch(&sized->problem, &kernel->rules, NULL, 0, MAX(sized->batch, 1), &launch))
        printf("  %-10s %u blocks of %u threads, %u bytes of shared memory, %d-bit indices\n", "launch",
               launch.blocks, launch.threads, launch.shared_bytes,
               8 * ir_scalar_size(kernel->variants[launch.variant]->index));
}

static enum exit_status explain_gpu(const struct named_spec *spec, const struct poolc_runtime *runtime,
                                    const char *arch, const char *choice)
{
    bool all = choice && strcmp(choice, "all") == 0;
    struct gpu_request request = {.problem = &spec->problem, .schedule = all ? NULL : choice};
    struct gpu_kernel kernel;
    struct poolc_error error;
    if (gpu_kernel_build(&request, &kernel, &error) != POOLC_OK)
        return report_spec_error(spec, &error);

    char key[POOLC_KEY_SIZE], tuned[TUNING_SIZE];
    problem_key(&spec->problem, key);
    printf("%s\n  %-10s %s\n", spec->name, "key", key);
    print_tensors(spec);
    printf("  %-10s %s\n  %-10s %s\n  %-10s %s\n", "gpu", arch, "schedule", kernel.report.text, "why",
           kernel.report.reason);
    print_launch(spec_sized(spec), &kernel);
    if (tuning_get(runtime, key, arch, tuned))
        printf("  %-10s %s (the JIT uses this one if it fits)\n", "tuned", tuned);
    if (all)
        print_gpu_candidates(&spec->problem);
    gpu_kernel_free(&kernel);
    return STATUS_DONE;
}

static enum exit_status refuse_cpu(const struct arguments *arguments, const char *cpu)
{
    char names[1024] = "native";
    for (int i = 0; target_at(i); i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), ", %s", target_at(i)->name);
    return usage_error(arguments, "--cpu is \"%s\"; give one of %s", cpu, names);
}

static enum exit_status explain_all(const struct arguments *arguments, const struct spec_list *specs)
{
    struct poolc_error error;
    const char *arch = flag_text(arguments, "arch");
    if (arch && flag_given(arguments, "cpu"))
        return usage_error(arguments, "give --cpu or --arch, not both");
    if (arch && !cuda_arch_number(arch, &error))
        return usage_error(arguments, "%s", error.message);
    struct poolc_runtime *runtime = poolc_open(NULL, &error);
    if (!runtime)
        return report_error(&error);
    const char *cpu = flag_text(arguments, "cpu");
    if (!cpu || strcmp(cpu, "native") == 0)
        cpu = runtime->cpu ? runtime->cpu : "c99";
    const struct target *target = target_find(cpu);
    enum exit_status status = target ? STATUS_DONE : refuse_cpu(arguments, cpu);
    for (int i = 0; target && status == STATUS_DONE && i < specs->count; i++) {
        if (i > 0)
            putchar('\n');
        const char *choice = flag_text(arguments, "schedule");
        status = arch ? explain_gpu(&specs->specs[i], runtime, arch, choice)
                      : explain(&specs->specs[i], runtime, target, choice);
    }
    report_unusable_cache(runtime);
    poolc_close(runtime);
    return status;
}

static enum exit_status run(const struct arguments *arguments)
{
    struct spec_list specs = {0};
    enum exit_status status = load_specs(arguments, arguments->operands, arguments->operand_count, &specs);
    if (status == STATUS_DONE)
        status = size_specs(arguments, &specs, false);
    if (status == STATUS_DONE)
        status = explain_all(arguments, &specs);
    spec_list_free(&specs);
    return status;
}

static const struct flag flags[] = {
    {"name", 0, "PATTERN", "only the specs whose names match, as in a shell"},
    INPUT_FLAG,
    {"cpu", 0, "NAME", "plan for this CPU, which this machine need not run"},
    {"arch", 0, "sm_XX", "plan for this GPU architecture instead"},
    {"schedule", 0, "TEXT", "explain this schedule, or with \"all\" list those worth timing"},
    {0},
};

const struct command explain_command = {
    .name = "explain",
    .usage = "FILE... [OPTIONS]",
    .summary = "Show a spec's shapes, its key, the bytes it moves, and its schedule with the reason",
    .flags = flags,
    .run = run,
};
