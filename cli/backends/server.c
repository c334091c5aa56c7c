#include "cli/backends/server.h"

#include "cli/command.h"
#include "files/interrupts.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* With a socket, unlike a pipe, writing to a command that has ended need not raise SIGPIPE. */
static enum poolc_status start(struct server *server, struct poolc_error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_set(error, POOLC_UNAVAILABLE, NULL, "cannot make a socket: %s", strerror(errno));
    enum poolc_status status = program_start(&server->program, ends[1], error);
    close(ends[1]);
    server->channel = ends[0];
    if (status != POOLC_OK)
        close(ends[0]);
    return status;
}

/* Reads a line, or as much of one as fits. False at the end of the output, of the time, or at an interrupt.
 */
static bool read_line(const struct server *server, char *line, size_t size)
{
    enum { TICK_MILLISECONDS = 100 }; /* another thread may be the one that an interrupt wakes */
    size_t length = 0;
    while (length + 1 < size && (length == 0 || line[length - 1] != '\n')) {
        if (program_seconds_left(&server->program) == 0)
            return false;
        if (poll(&(struct pollfd){server->channel, .events = POLLIN}, 1, TICK_MILLISECONDS) > 0 &&
            read(server->channel, &line[length++], 1) != 1)
            return false;
    }
    line[length] = '\0';
    return true;
}

/* Returns the status, or -1. Other lines are the command's own messages, and are passed on. */
static int read_answer(const struct server *server)
{
    static const char answer[] = "exit ";
    char line[256], *end;
    while (read_line(server, line, sizeof line)) {
        if (strncmp(line, answer, strlen(answer)) == 0) {
            long status = strtol(line + strlen(answer), &end, 10);
            if (end > line + strlen(answer) && !end[strspn(end, " \r\n")] && status >= 0 &&
                status <= UINT8_MAX)
                return (int)status;
        }
        if (!server->program.quiet) {
            progress_clear();
            fputs(line, stdout);
        }
    }
    return -1;
}

int server_ask(struct server *server, char *const *paths, struct poolc_error *error)
{
    if (strpbrk(paths[0], "\t\n")) {
        error_set(error, POOLC_UNAVAILABLE, NULL,
                  "--keep-running needs a $TMPDIR without tabs or line breaks");
        return -1;
    }
    if (!server->program.process && start(server, error) != POOLC_OK)
        return -1;
    program_restart_clock(&server->program);
    for (char *const *path = paths; *path; path++) {
        send(server->channel, *path, strlen(*path), MSG_NOSIGNAL | MSG_DONTWAIT);
        send(server->channel, path[1] ? "\t" : "\n", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    }
    int status = read_answer(server);
    if (status >= 0)
        return status;
    status = program_wait(&server->program, error);
    close(server->channel);
    if (status >= 0)
        error_set(error, POOLC_FAILED, NULL, "%s exited with status %d before it answered",
                  server->program.argv[0], status);
    return -1;
}

void server_close(struct server *server)
{
    enum { SECONDS_TO_END = 2 };
    if (!server->program.process)
        return;
    shutdown(server->channel, SHUT_WR);
    server->program.time_limit = SECONDS_TO_END;
    program_restart_clock(&server->program);
    interrupts_hold();
    program_wait(&server->program, NULL);
    interrupts_release();
    close(server->channel);
}
