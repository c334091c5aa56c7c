#include "files/junit.h"

#include <string.h>

const struct output_kind junit_report = {"a JUnit report", .start = "<", .mark = "<testsuite",
                                         .ending = ".xml"};

/* Paths need not be UTF-8, so only ASCII is let through. */
static void write_attribute(FILE *stream, const char *name, const char *value)
{
    fprintf(stream, " %s=\"", name);
    for (; *value; value++) {
        if (strchr("<>&\"\n", *value))
            fprintf(stream, "&#%d;", *value);
        else
            fputc(*value < ' ' || *value > '~' ? '?' : *value, stream);
    }
    fputc('"', stream);
}

void junit_write_case(FILE *stream, const char *file, const char *name, enum outcome outcome,
                      const char *message, double seconds)
{
    fputs("    <testcase", stream);
    write_attribute(stream, "classname", file);
    write_attribute(stream, "name", name);
    fprintf(stream, " time=\"%.3f\"", seconds);
    if (outcome == OUTCOME_PASSED) {
        fputs("/>\n", stream);
        return;
    }
    fputs(outcome == OUTCOME_FAILED ? "><failure" : "><skipped", stream);
    write_attribute(stream, "message", message);
    fputs("/></testcase>\n", stream);
}

void junit_write_suite(FILE *stream, const char *name, const int counts[OUTCOME_COUNT], const char *cases)
{
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite", stream);
    write_attribute(stream, "name", name);
    fprintf(stream,
            " tests=\"%d\" failures=\"%d\" errors=\"0\" skipped=\"%d\">\n%s  </testsuite>\n</testsuites>\n",
            counts[OUTCOME_PASSED] + counts[OUTCOME_FAILED] + counts[OUTCOME_SKIPPED], counts[OUTCOME_FAILED],
            counts[OUTCOME_SKIPPED], cases);
}
