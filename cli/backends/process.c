#include "cli/backends/process.h"

#include "cli/command.h"
#include "files/file.h"
#include "files/interrupts.h"
#include "timing/timing.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* `path` is /proc/PID/stat, which reads "PID (NAME) STATE PARENT ...". Returns 0 if the process is gone. */
static pid_t parent_in(const char *path)
{
    size_t size;
    const size_t longest_line = 4096;
    char *text = file_read(path, longest_line, &size, NULL);
    const char *name_end = text ? strrchr(text, ')') : NULL;
    pid_t parent = name_end ? (pid_t)strtol(name_end + strlen(") S"), NULL, 10) : 0;
    free(text);
    return parent;
}

/* A process group would do this in one call, but a program in a group of its own cannot use the terminal. */
static void signal_descendants(pid_t ancestor, int signal)
{
    glob_t processes;
    if (glob("/proc/[0-9]*/stat", GLOB_NOSORT, NULL, &processes) != 0)
        return;
    for (char **path = processes.gl_pathv; *path; path++) {
        if (parent_in(*path) != ancestor)
            continue;
        pid_t child = (pid_t)strtol(*path + strlen("/proc/"), NULL, 10);
        signal_descendants(child, signal);
        kill(child, signal);
    }
    globfree(&processes);
}

/* Passes the signal on and waits, so that nothing writes to a folder once it is removed. Programs get two
 * seconds to remove files of their own. */
static void stop_programs(int signal)
{
    enum { TICK_MICROSECONDS = 10000, TICKS_OF_GRACE = 200, MOST_TICKS = 300 };
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* orphans become our children, and can be waited for */
    signal_descendants(getpid(), signal);
    pid_t ended;
    for (int tick = 0; tick < MOST_TICKS && (ended = waitpid(-1, NULL, WNOHANG)) >= 0; tick += !ended) {
        if (tick >= TICKS_OF_GRACE)
            signal_descendants(getpid(), SIGKILL);
        usleep(ended ? 0 : TICK_MICROSECONDS);
    }
}

enum poolc_status program_start(struct program *program, int channel, struct poolc_error *error)
{
    progress_clear();
    fflush(stdout);
    if (program->time_limit > 0)
        prctl(PR_SET_CHILD_SUBREAPER, 1); /* or what it leaves in the background could not be found */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (channel >= 0) {
        posix_spawn_file_actions_adddup2(&actions, channel, STDIN_FILENO);
        posix_spawn_file_actions_adddup2(&actions, channel, STDOUT_FILENO);
    } else if (program->quiet) {
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
        posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    }
    int fault = posix_spawnp(&program->process, program->argv[0], &actions, NULL, program->argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    program_restart_clock(program);
    if (!fault)
        return POOLC_OK;
    program->process = 0;
    return error_set(error, POOLC_UNAVAILABLE, NULL, "cannot run %s: %s", program->argv[0], strerror(fault));
}

void program_restart_clock(struct program *program)
{
    program->deadline = program->time_limit > 0 ? clock_seconds() + program->time_limit : INFINITY;
}

double program_seconds_left(const struct program *program)
{
    return interrupts_pending() ? 0 : fmax(0, program->deadline - clock_seconds());
}

/* Returns 0 or an errno. Orphans that end meanwhile are reaped too. */
static int wait_for(const struct program *program, int *status)
{
    enum { LONGEST_PAUSE = 60 };
    while (!interrupts_pending()) {
        pid_t ended = waitpid(-1, status, WNOHANG);
        if (ended < 0 || ended == program->process)
            return ended < 0 ? errno : 0;
        if (program_seconds_left(program) == 0)
            break;
        if (!ended)
            interrupts_pause(fmin(program_seconds_left(program), LONGEST_PAUSE));
    }
    stop_programs(interrupts_pending() ? interrupts_pending() : SIGTERM);
    return interrupts_pending() ? EINTR : ETIMEDOUT;
}

int program_wait(struct program *program, struct poolc_error *error)
{
    const char *name = program->argv[0];
    int status = 0, fault = wait_for(program, &status);
    program->process = 0;
    if (fault == ETIMEDOUT)
        error_set(error, POOLC_FAILED, NULL, "%s was stopped at the time limit of %g s", name,
                  program->time_limit);
    else if (fault)
        error_set(error, POOLC_UNAVAILABLE, NULL, "cannot run %s: %s", name, strerror(fault));
    else if (WIFSIGNALED(status))
        error_set(error, POOLC_FAILED, NULL, "%s crashed (%s)", name, strsignal(WTERMSIG(status)));
    else
        return WEXITSTATUS(status);
    return -1;
}

int run_program(char *const *argv, struct poolc_error *error)
{
    struct program program = {.argv = argv};
    interrupts_hold();
    int status = program_start(&program, -1, error) == POOLC_OK ? program_wait(&program, error) : -1;
    interrupts_release();
    return status;
}

enum poolc_status folder_create(char path[FOLDER_PATH_SIZE], struct poolc_error *error)
{
    const char *base = getenv("TMPDIR");
    if (!base || !*base)
        base = "/tmp";
    snprintf(path, FOLDER_PATH_SIZE, "%s/poolc-XXXXXX", base);
    interrupts_hold();
    if (mkdtemp(path))
        return POOLC_OK;
    error_set(error, POOLC_FAILED, NULL, "cannot make a folder in %s: %s", base, strerror(errno));
    interrupts_release();
    return POOLC_FAILED;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    interrupts_release();
}
