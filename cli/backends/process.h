/* Other programs, and the temporary files that they are given. */
#ifndef POOLC_CLI_PROCESS_H
#define POOLC_CLI_PROCESS_H

#include "problem/error.h"

#include <sys/types.h>

/* Runs a program to its end. Returns its exit status, or -1 with the reason in `error`. An interrupt stops
 * the program and all that it has started. */
int run_program(char *const *argv, struct poolc_error *error);

/* The same in steps, between which interrupts must be held. */
struct program {
    char *const *argv;
    double time_limit; /* in seconds, past which it is stopped likewise; 0: none */
    bool quiet;        /* what it prints is dropped */
    pid_t process;     /* 0 unless it is running */
    double deadline;
};

/* Starts the program and its clock. `channel`, unless it is -1, becomes its standard input and output. */
enum poolc_status program_start(struct program *program, int channel, struct poolc_error *error);
void program_restart_clock(struct program *program);

/* Until the deadline; 0 once that has passed or an interrupt has come. */
double program_seconds_left(const struct program *program);
int program_wait(struct program *program, struct poolc_error *error);

/* A private folder under $TMPDIR. Removing it takes its files too. Until then interrupts are held. */
enum { FOLDER_PATH_SIZE = 2048, FOLDER_FILE_SIZE = FOLDER_PATH_SIZE + 64 };
enum poolc_status folder_create(char path[FOLDER_PATH_SIZE], struct poolc_error *error);
void folder_remove(const char *path);

#endif
