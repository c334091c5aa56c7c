/* --input, which gives specs their open sizes. */
#include "cli/command.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Reads "1,64,_,112", also as "(1, 64, _, 112)" or "1x64x_x112". Returns the number of entries, or 0. */
static int parse_shape(const char *text, int64_t shape[MOST_AXES])
{
    const char *at = text + strspn(text, "[( ");
    for (int count = 0; count < MOST_AXES;) {
        char *end = (char *)at + 1;
        int64_t size = isdigit((unsigned char)*at) ? strtoll(at, &end, 10) : 0;
        if (size < 1 && *at != '_')
            return 0;
        shape[count++] = size ? size : POOLC_OPEN;
        if (!end[strspn(end, "]) ")])
            return count;
        at = end + strspn(end, " ");
        at += *at == ',' || *at == 'x';
        if (at == end)
            return 0;
        at += strspn(at, " ");
    }
    return 0;
}

enum exit_status read_input_flag(const struct arguments *arguments, const struct named_spec *spec,
                                 int64_t input[MOST_AXES])
{
    const char *text = flag_text(arguments, "input");
    int64_t given[MOST_AXES];
    int count = text ? parse_shape(text, given) : 0;
    if (text && count < 3)
        return usage_error(
            arguments,
            "--input is \"%s\"; give the shape of x in memory order: 3 to 5 numbers from 1 up, "
            "such as 1,64,112,112",
            text);
    if (text && count != spec->problem.rank + 2)
        return usage_error(arguments, "%s: spec \"%s\": \"input\" has %d entries, but --input has %d",
                           spec->path, spec->name, spec->problem.rank + 2, count);
    for (int i = 0; i < count; i++)
        input[i] = given[i] == POOLC_OPEN ? input[i] : given[i];
    return STATUS_DONE;
}

static enum exit_status size_spec(const struct arguments *arguments, struct named_spec *spec)
{
    int64_t input[MOST_AXES];
    int axes = input_shape(&spec->problem, spec->batch == POOLC_OPEN ? 1 : spec->batch, input);
    if (read_input_flag(arguments, spec, input) != STATUS_DONE)
        return STATUS_USAGE;
    for (int i = 0; i < axes; i++)
        if (input[i] == POOLC_OPEN)
            return usage_error(arguments,
                               "%s: spec \"%s\": \"input\" is open along axis %d; give its size with --input",
                               spec->path, spec->name, i);
    struct poolc_error error;
    return spec_set_sizes(spec, input, &error) == POOLC_OK ? STATUS_DONE : report_spec_error(spec, &error);
}

enum exit_status size_specs(const struct arguments *arguments, struct spec_list *list, bool needed)
{
    bool given = flag_given(arguments, "input"), any_open = false;
    for (int i = 0; i < list->count; i++)
        any_open = any_open || (!list->specs[i].refusal && spec_is_open(&list->specs[i]));

    /* Beside open specs, fixed ones keep their shapes. If all are fixed, the flag must be meant for them. */
    enum exit_status status = STATUS_DONE;
    for (int i = 0; status == STATUS_DONE && i < list->count; i++) {
        struct named_spec *spec = &list->specs[i];
        if (!spec->refusal && (spec_is_open(spec) ? given || needed : given && !any_open))
            status = size_spec(arguments, spec);
    }
    return status;
}
