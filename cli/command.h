/* What the commands of the poolc program share: flags, messages and exit statuses. */
#ifndef POOLC_CLI_COMMAND_H
#define POOLC_CLI_COMMAND_H

#include "files/open_spec.h"
#include "files/output_files.h"

enum exit_status { STATUS_DONE, STATUS_FAILED, STATUS_USAGE };

enum { MOST_THREADS = 4096, MOST_SCHEDULES = 64, MOST_SECONDS = 1000000 };

struct flag {
    const char *name;
    char letter;       /* 0: none */
    const char *value; /* its placeholder in the help; NULL for a switch */
    const char *help;
};

struct given_flag {
    const struct flag *flag;
    const char *value;
};

struct arguments {
    const struct command *command;
    char **operands;
    int operand_count;
    char **program; /* what follows "--", ended by NULL, if the command takes a program */
    struct given_flag *flags;
    int flag_count;
};

struct command {
    const char *name;
    const char *usage;        /* what follows the name */
    const char *summary;      /* one line */
    const char *details;      /* lines for its --help, or NULL */
    const struct flag *flags; /* ended by an entry without a name; may be NULL */
    bool takes_program;
    enum exit_status (*run)(const struct arguments *arguments);
};

/* Parses `argv`, which starts at the command's name, and runs the command or prints its help. */
enum exit_status command_run(const struct command *command, int argc, char **argv);

bool flag_given(const struct arguments *arguments, const char *name);

/* The value given last, or NULL. */
const char *flag_text(const struct arguments *arguments, const char *name);

/* Writes up to `capacity` values of a repeated flag, and returns how many were given. */
int flag_list(const struct arguments *arguments, const char *name, const char **values, int capacity);

/* These leave `value` alone if the flag is absent. They report a bad value and return false. */
bool flag_integer(const struct arguments *arguments, const char *name, int64_t low, int64_t high,
                  int64_t *value);
bool flag_number(const struct arguments *arguments, const char *name, double low, double high, double *value);

/* Each of these prints to standard error and returns the status to exit with. */
__attribute__((format(printf, 2, 3))) enum exit_status usage_error(const struct arguments *arguments,
                                                                   const char *format, ...);
__attribute__((format(printf, 1, 2))) enum exit_status failure(const char *format, ...);
enum exit_status report_error(const struct poolc_error *error);
enum exit_status report_spec_error(const struct named_spec *spec, const struct poolc_error *error);

/* output_files_check, with its failure reported. */
enum exit_status check_outputs(const struct output_file *files, int count, char *const *inputs,
                               int input_count);

/* Says, with the remedy, if the cache could not be used. Commands call this once, at their end. */
void report_unusable_cache(const struct poolc_runtime *runtime);

/* Reads spec files into the empty `list`, keeping those that the command's --name selects, if it has that
 * flag. Reports every refused spec. Unless the result is STATUS_DONE, `list` stays empty. */
enum exit_status load_specs(const struct arguments *arguments, char *const *paths, int path_count,
                            struct spec_list *list);

/* Drops the specs that do not match --name, a shell pattern. Reports it if none is left. */
enum exit_status select_specs(const struct arguments *arguments, struct spec_list *list);

#define INPUT_FLAG {"input", 0, "SHAPE", "the shape of x for specs with open sizes, such as 1,64,112,112"}

/* Writes the entries of --input, if that is given, over those of `input`, except where it has "_".
 * Reports it if the flag is malformed or has another number of entries. */
enum exit_status read_input_flag(const struct arguments *arguments, const struct named_spec *spec,
                                 int64_t input[MOST_AXES]);

/* Gives each open spec the sizes of --input. Without that flag they stay open, unless sizes are `needed`: an
 * open batch is then 1, and any other open size is reported. */
enum exit_status size_specs(const struct arguments *arguments, struct spec_list *list, bool needed);

/* One line on standard error, if that is a terminal. Clear it before printing to standard output. */
void progress_show(const char *verb, const char *name, int64_t done, int64_t total);
void progress_clear(void);

#endif
