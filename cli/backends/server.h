/* A command that stays running from one set of data to the next, so that its start-up is paid once. It reads
 * a line of paths with tabs between them, and answers with a line such as "exit 0". */
#ifndef POOLC_CLI_SERVER_H
#define POOLC_CLI_SERVER_H

#include "cli/backends/process.h"

/* Starts zeroed, but for the program's arguments and time limit. */
struct server {
    struct program program;
    int channel; /* while it runs */
};

/* Starts the command unless it is running. Returns the status of its answer, or -1 with the reason in
 * `error`; it has then ended or been stopped. `paths` ends with NULL. Interrupts must be held. */
int server_ask(struct server *server, char *const *paths, struct poolc_error *error);

/* Ends its input, and stops it if it does not take the hint. */
void server_close(struct server *server);

#endif
