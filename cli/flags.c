/* Parses a command's flags, and prints its help from the same table. */
#include "cli/command.h"

#include <assert.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FLAGS = 24, OPERAND = 1, FIRST_LONG_FLAG = 256 };

static const struct flag help_flag = {"help", 'h', NULL, "print this help"};

/* A command's flags and --help, in getopt's terms. */
struct grammar {
    const struct flag *flags[MAX_FLAGS];
    int count;
    struct option options[MAX_FLAGS + 1];
    char letters[2 * MAX_FLAGS + 3];
};

static void add_flag(struct grammar *grammar, const struct flag *flag)
{
    assert(grammar->count < MAX_FLAGS);
    int code = flag->letter ? flag->letter : FIRST_LONG_FLAG + grammar->count;
    int argument = flag->value ? required_argument : no_argument;
    grammar->options[grammar->count] = (struct option){flag->name, argument, NULL, code};
    grammar->flags[grammar->count++] = flag;
    if (flag->letter) {
        char *end = strchr(grammar->letters, '\0');
        end[0] = flag->letter;
        end[1] = flag->value ? ':' : '\0';
    }
}

static const struct flag *flag_of_code(const struct grammar *grammar, int code)
{
    for (int i = 0; i < grammar->count; i++)
        if (grammar->options[i].val == code)
            return grammar->flags[i];
    return NULL;
}

static void print_help(const struct command *command, const struct grammar *grammar)
{
    printf("usage: poolc %s %s\n\n%s.\n", command->name, command->usage, command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    printf("\noptions:\n");
    for (int i = 0; i < grammar->count; i++) {
        const struct flag *flag = grammar->flags[i];
        char spelling[64];
        snprintf(spelling, sizeof spelling, "--%s %s", flag->name, flag->value ? flag->value : "");
        if (flag->letter)
            printf("  -%c, %-22s %s\n", flag->letter, spelling, flag->help);
        else
            printf("      %-22s %s\n", spelling, flag->help);
    }
}

static enum exit_status parse(const struct grammar *grammar, int argc, char **argv,
                              struct arguments *arguments)
{
    int code;
    while ((code = getopt_long(argc, argv, grammar->letters, grammar->options, NULL)) != -1) {
        const struct flag *flag = flag_of_code(grammar, code);
        if (flag)
            arguments->flags[arguments->flag_count++] = (struct given_flag){flag, flag->value ? optarg : ""};
        else if (code == OPERAND)
            arguments->operands[arguments->operand_count++] = optarg;
        else if (code == ':')
            return usage_error(arguments, "%s needs a value", argv[optind - 1]);
        else if (optopt && !flag_of_code(grammar, optopt))
            return usage_error(arguments, "unknown option \"-%c\"", optopt);
        else
            return usage_error(arguments, "unknown option \"%s\"", argv[optind - 1]);
    }
    while (!arguments->command->takes_program && optind < argc)
        arguments->operands[arguments->operand_count++] = argv[optind++];
    arguments->program = argv + optind;
    return STATUS_DONE;
}

enum exit_status command_run(const struct command *command, int argc, char **argv)
{
    /* "-" hands over operands in order, which keeps them apart from what follows "--". */
    struct grammar grammar = {.letters = "-:"};
    for (const struct flag *flag = command->flags; flag && flag->name; flag++)
        add_flag(&grammar, flag);
    add_flag(&grammar, &help_flag);

    size_t most_flags = 1; /* letters can share a word */
    for (int i = 0; i < argc; i++)
        most_flags += strlen(argv[i]);
    struct arguments arguments = {
        .command = command,
        .operands = (char **)calloc(argc + 1, sizeof(char *)),
        .flags = calloc(most_flags, sizeof(struct given_flag)),
    };
    enum exit_status status = arguments.operands && arguments.flags ? parse(&grammar, argc, argv, &arguments)
                                                                    : failure("out of memory");
    if (status == STATUS_DONE && flag_given(&arguments, "help"))
        print_help(command, &grammar);
    else if (status == STATUS_DONE)
        status = command->run(&arguments);
    free((void *)arguments.operands);
    free(arguments.flags);
    return status;
}

const char *flag_text(const struct arguments *arguments, const char *name)
{
    for (int i = arguments->flag_count - 1; i >= 0; i--)
        if (strcmp(arguments->flags[i].flag->name, name) == 0)
            return arguments->flags[i].value;
    return NULL;
}

bool flag_given(const struct arguments *arguments, const char *name)
{
    return flag_text(arguments, name) != NULL;
}

int flag_list(const struct arguments *arguments, const char *name, const char **values, int capacity)
{
    int count = 0;
    for (int i = 0; i < arguments->flag_count; i++) {
        if (strcmp(arguments->flags[i].flag->name, name) != 0)
            continue;
        if (count < capacity)
            values[count] = arguments->flags[i].value;
        count++;
    }
    return count;
}

bool flag_integer(const struct arguments *arguments, const char *name, int64_t low, int64_t high,
                  int64_t *value)
{
    const char *text = flag_text(arguments, name);
    if (!text)
        return true;
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (end == text || *end || errno || number < low || number > high) {
        usage_error(arguments, "--%s is \"%s\"; give a whole number from %" PRId64 " to %" PRId64, name, text,
                    low, high);
        return false;
    }
    *value = number;
    return true;
}

bool flag_number(const struct arguments *arguments, const char *name, double low, double high, double *value)
{
    const char *text = flag_text(arguments, name);
    if (!text)
        return true;
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= low && number <= high)) {
        usage_error(arguments, "--%s is \"%s\"; give a number from %g to %g", name, text, low, high);
        return false;
    }
    *value = number;
    return true;
}
