/* The spec files that a command was given. */
#include "cli/command.h"

#include <fnmatch.h>

static bool name_matches(const struct named_spec *spec, const void *pattern)
{
    return fnmatch(pattern, spec->name, FNM_EXTMATCH) == 0;
}

enum exit_status select_specs(const struct arguments *arguments, struct spec_list *list)
{
    const char *pattern = flag_text(arguments, "name");
    if (!pattern)
        return STATUS_DONE;
    spec_list_filter(list, name_matches, pattern);
    return list->count ? STATUS_DONE : usage_error(arguments, "no spec is named \"%s\"", pattern);
}

static bool is_model(const char *path)
{
    return fnmatch("*.onnx", path, 0) == 0 || fnmatch("*.tflite", path, 0) == 0;
}

static enum exit_status read_and_check(const struct arguments *arguments, char *const *paths, int path_count,
                                       struct spec_list *list)
{
    if (path_count == 0)
        return usage_error(arguments, "no spec file is given");
    for (int i = 0; i < path_count; i++) {
        struct poolc_error error;
        if (spec_list_read(list, paths[i], &error) == POOLC_OK)
            continue;
        if (is_model(paths[i]))
            return usage_error(
                arguments, "%s is no spec file; python -m poolc import writes one from a model", paths[i]);
        return report_error(&error);
    }
    enum exit_status status = select_specs(arguments, list);
    for (int i = 0; i < list->count; i++)
        if (list->specs[i].refusal)
            status = report_spec_error(&list->specs[i], list->specs[i].refusal);
    return status;
}

enum exit_status load_specs(const struct arguments *arguments, char *const *paths, int path_count,
                            struct spec_list *list)
{
    enum exit_status status = read_and_check(arguments, paths, path_count, list);
    if (status != STATUS_DONE)
        spec_list_free(list);
    return status;
}
