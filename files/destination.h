/* Where a path leads when it is written to, however it is spelled. */
#ifndef POOLC_FILES_DESTINATION_H
#define POOLC_FILES_DESTINATION_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

enum destination_kind {
    DESTINATION_NEW,    /* nothing is there yet */
    DESTINATION_FILE,   /* a regular file, which can be replaced */
    DESTINATION_STREAM, /* a device, a pipe or an open descriptor, which is written through */
};

struct destination {
    enum destination_kind kind;
    char path[PATH_MAX]; /* absolute and without links, unless it is a stream's */
    int descriptor;      /* the program's own that is meant, such as standard output; else -1 */
    size_t existing;     /* the length of the part of `path` that exists */
    struct stat status;  /* of that part */
};

/* Returns 0, or the errno that says why no file can be there. Changes nothing on disk. */
int destination_find(struct destination *destination, const char *path);

/* Whether writing to one would spoil the other. Any number of outputs may share a terminal or /dev/null. */
bool destinations_clash(const struct destination *a, const struct destination *b);

#endif
