#include "cli/test_reports.h"

#include "files/cases.h"
#include "verify/reference.h"

#include <stdlib.h>
#include <string.h>

static bool open_report(struct report *report, const char *path)
{
    report->path = path;
    report->stream = path ? open_memstream(&report->text, &report->size) : NULL;
    return report->stream || !path;
}

static bool report_is_whole(const struct report *report)
{
    return !report->stream || (fflush(report->stream) == 0 && !ferror(report->stream));
}

static void close_report(struct report *report)
{
    if (report->stream)
        fclose(report->stream);
    free(report->text);
}

static void print_junit(FILE *stream, const void *content)
{
    const struct reports *reports = content;
    junit_write_suite(stream, reports->backend, reports->counts, reports->junit.text);
}

static void print_saved(FILE *stream, const void *content)
{
    const struct reports *reports = content;
    fputs(reports->saved.text, stream);
    case_file_end(stream);
}

/* Returns how many there are. */
static int list_files(const struct reports *reports, bool with_failures, struct output_file files[2])
{
    int count = 0;
    if (reports->junit.path)
        files[count++] =
            (struct output_file){reports->junit.path, &junit_report, print_junit, .content = reports};
    if (reports->saved.path && with_failures)
        files[count++] =
            (struct output_file){reports->saved.path, &saved_failures, print_saved, .content = reports};
    return count;
}

enum exit_status reports_open(struct reports *reports, const struct arguments *arguments, const char *backend,
                              char *const *inputs, int input_count)
{
    reports->backend = backend;
    if (!open_report(&reports->junit, flag_text(arguments, "junit")) ||
        !open_report(&reports->saved, flag_text(arguments, "save")))
        return failure("out of memory");
    struct output_file files[2];
    return check_outputs(files, list_files(reports, true, files), inputs, input_count);
}

void reports_close(struct reports *reports)
{
    close_report(&reports->junit);
    close_report(&reports->saved);
}

void reports_add_outcome(struct reports *reports, const struct named_spec *spec, enum outcome outcome,
                         const char *message, double seconds)
{
    reports->counts[outcome]++;
    if (reports->junit.stream)
        junit_write_case(reports->junit.stream, spec->path, spec->name, outcome, message, seconds);
}

void reports_save_case(struct reports *reports, const struct named_spec *spec, const char *name,
                       struct operands *operands)
{
    FILE *stream = reports->saved.stream;
    if (!stream || reference_run(operands, NULL) != POOLC_OK)
        return;
    case_file_begin_spec(stream, spec, reports->saved_count++ == 0);
    case_write(stream, spec, 0, 1, name, operands);
    fputc('}', stream);
}

void print_case(const struct named_spec *spec, const char *name, struct operands *operands)
{
    struct reports one = {0};
    if (open_report(&one.saved, ""))
        reports_save_case(&one, spec, name, operands);
    if (one.saved_count && report_is_whole(&one.saved)) {
        for (const char *at = strchr(one.saved.text, '{'); *at; at++) {
            if (*at != '\n' || at[-1] == ',')
                putchar(*at == '\n' ? ' ' : *at);
            at += *at == '\n' ? strspn(at + 1, " ") : 0;
        }
    }
    putchar('\n');
    reports_close(&one);
}

enum exit_status reports_write(const struct reports *reports)
{
    if (!report_is_whole(&reports->junit) || !report_is_whole(&reports->saved))
        return failure("out of memory");
    struct output_file files[2];
    int count = list_files(reports, reports->saved_count > 0, files);
    struct poolc_error error;
    return output_files_write(files, count, &error) == POOLC_OK ? STATUS_DONE : report_error(&error);
}
