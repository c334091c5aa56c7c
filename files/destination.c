#include "files/destination.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

/* Whether `path` is this process's /proc/PID/fd/N, where /dev/stdout and /dev/fd/N lead. Returns N or -1. */
static int descriptor_named(const char *path)
{
    char folder[PATH_MAX];
    const char *name = strrchr(path, '/');
    if (!name || !realpath("/proc/self/fd", folder) || strlen(folder) != (size_t)(name - path) ||
        strncmp(path, folder, name - path) != 0)
        return -1;
    char *end;
    long number = strtol(name + 1, &end, 10);
    return *end || number > INT_MAX ? -1 : (int)number;
}

/* Walks from the folder `resolved`, in which the root is "", along `path`. Unlike realpath, it goes on
 * through folders that are yet to be made and links whose targets are. */
static int walk(char resolved[PATH_MAX], const char *path, int *links)
{
    if (*path == '/')
        resolved[0] = '\0';
    for (size_t length; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        if (strncmp(path, "..", length) == 0) {
            if (length == 2 && resolved[0])
                *strrchr(resolved, '/') = '\0';
            continue;
        }
        size_t folder = strlen(resolved);
        if (folder + 1 + length >= PATH_MAX)
            return ENAMETOOLONG;
        snprintf(resolved + folder, PATH_MAX - folder, "/%.*s", (int)length, path);

        char target[PATH_MAX];
        ssize_t size = readlink(resolved, target, sizeof target - 1);
        if (size < 0 || (!path[length] && descriptor_named(resolved) >= 0))
            continue;
        target[size] = resolved[folder] = '\0';
        int fault = ++*links > MOST_LINKS ? ELOOP : walk(resolved, target, links);
        if (fault)
            return fault;
    }
    return 0;
}

static int resolve(char resolved[PATH_MAX], const char *path)
{
    if (*path != '/' && !getcwd(resolved, PATH_MAX))
        return errno;
    if (strcmp(resolved, "/") == 0)
        resolved[0] = '\0';
    int links = 0;
    return walk(resolved, path, &links);
}

static int find_existing_part(struct destination *destination)
{
    char part[PATH_MAX];
    memcpy(part, destination->path, sizeof part);
    while (stat(*part ? part : "/", &destination->status) != 0) {
        if (errno != ENOENT || !*part)
            return errno;
        *strrchr(part, '/') = '\0';
    }
    destination->existing = strlen(part);
    return 0;
}

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Renaming over the file that the shell has sent standard output or error to would lose what is in it. */
static int descriptor_of(const struct destination *destination)
{
    int descriptor = descriptor_named(destination->path);
    struct stat status;
    for (int standard = STDOUT_FILENO; descriptor < 0 && standard <= STDERR_FILENO; standard++)
        if (fstat(standard, &status) == 0 && same_file(&status, &destination->status))
            descriptor = standard;
    return descriptor;
}

int destination_find(struct destination *destination, const char *path)
{
    *destination = (struct destination){.kind = DESTINATION_NEW, .descriptor = -1};
    if (!*path)
        return ENOENT;
    int fault = resolve(destination->path, path);
    if (!fault)
        fault = find_existing_part(destination);
    if (fault)
        return fault;

    /* A link under /proc leads to another process's pipe although its target is no path. */
    if (destination->path[destination->existing] && stat(path, &destination->status) == 0)
        destination->existing = snprintf(destination->path, PATH_MAX, "%s", path);
    bool exists = !destination->path[destination->existing];
    if (path[strlen(path) - 1] == '/' || (exists && S_ISDIR(destination->status.st_mode)))
        return EISDIR;
    if (exists) {
        destination->descriptor = descriptor_of(destination);
        bool replaceable = S_ISREG(destination->status.st_mode) && destination->descriptor < 0;
        destination->kind = replaceable ? DESTINATION_FILE : DESTINATION_STREAM;
    }
    return 0;
}

bool destinations_clash(const struct destination *a, const struct destination *b)
{
    if (!same_file(&a->status, &b->status) || S_ISCHR(a->status.st_mode) || S_ISSOCK(a->status.st_mode))
        return false;
    /* What is yet to be made clashes if it is the same, or if one would have to be a folder of the other. */
    const char *rest_a = a->path + a->existing, *rest_b = b->path + b->existing;
    while (*rest_a && *rest_a == *rest_b)
        rest_a++, rest_b++;
    return (!*rest_a || !*rest_b) && strchr("/", *rest_a) && strchr("/", *rest_b);
}
