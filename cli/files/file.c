#include "cli/files/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static enum poolc_status cannot_read(const char *path, struct poolc_error *error)
{
    return error_set(error, POOLC_BAD_ARGUMENT, NULL, "%s: cannot read: %s", path, strerror(errno));
}

static enum poolc_status cannot_write(const char *path, struct poolc_error *error)
{
    return error_set(error, POOLC_FAILED, NULL, "%s: cannot write: %s", path, strerror(errno));
}

/* Works on pipes too, whose size is not known beforehand. */
static enum poolc_status read_stream(FILE *stream, const char *path, size_t limit, char **bytes, size_t *size,
                                     struct poolc_error *error)
{
    *size = 0;
    for (size_t capacity = 1 << 16;; capacity *= 2) {
        if (capacity > limit)
            capacity = limit + 1;
        char *grown = realloc(*bytes, capacity + 1);
        if (!grown)
            return error_set(error, POOLC_NO_MEMORY, NULL, "%s: out of memory", path);
        *bytes = grown;
        *size += fread(grown + *size, 1, capacity - *size, stream);
        grown[*size] = '\0';
        if (ferror(stream))
            return cannot_read(path, error);
        if (*size > limit)
            return error_set(error, POOLC_REFUSED, NULL, "%s: is larger than the limit of %zu MiB", path,
                             limit >> 20);
        if (feof(stream))
            return POOLC_OK;
    }
}

FILE *file_open(const char *path, struct poolc_error *error)
{
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        cannot_read(path, error);
    return stream;
}

char *file_read(const char *path, size_t limit, size_t *size, struct poolc_error *error)
{
    FILE *stream = file_open(path, error);
    if (!stream)
        return NULL;
    char *bytes = NULL;
    enum poolc_status status = read_stream(stream, path, limit, &bytes, size, error);
    fclose(stream);
    if (status == POOLC_OK)
        return bytes;
    free(bytes);
    return NULL;
}

/* A failure here shows when the file is opened. */
static void make_folders(char *path)
{
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

static FILE *open_temporary(struct output_file *file)
{
    make_folders(file->path);
    for (int attempt = 0;; attempt++) {
        char *name;
        if (asprintf(&name, "%s.%d-%d.part", file->path, (int)getpid(), attempt) < 0)
            return NULL;
        FILE *stream = fopen(name, "wbxe");
        if (stream) {
            file->temporary = name;
            return stream;
        }
        free(name);
        if (errno != EEXIST)
            return NULL;
    }
}

enum poolc_status output_open(struct output_file *file, const char *path, struct poolc_error *error)
{
    struct stat existing;
    bool exists = stat(path, &existing) == 0;
    bool in_place = exists && !S_ISREG(existing.st_mode);

    /* Resolving the path replaces a link's target rather than the link. */
    *file = (struct output_file){.path = exists && !in_place ? realpath(path, NULL) : strdup(path)};
    if (file->path)
        file->stream = in_place ? fopen(path, "wbe") : open_temporary(file);
    if (file->stream)
        return POOLC_OK;
    enum poolc_status status = cannot_write(path, error);
    output_discard(file, 1);
    return status;
}

static bool close_stream(struct output_file *file)
{
    bool written = !ferror(file->stream);
    bool closed = fclose(file->stream) == 0;
    file->stream = NULL;
    return written && closed;
}

enum poolc_status output_commit(struct output_file *files, int count, struct poolc_error *error)
{
    enum poolc_status status = POOLC_OK;
    for (int i = 0; i < count && status == POOLC_OK; i++)
        if (!close_stream(&files[i]))
            status = cannot_write(files[i].path, error);
    for (int i = 0; i < count && status == POOLC_OK; i++)
        if (files[i].temporary && rename(files[i].temporary, files[i].path) != 0)
            status = cannot_write(files[i].path, error);
    output_discard(files, count);
    return status;
}

void output_discard(struct output_file *files, int count)
{
    for (struct output_file *file = files; file < files + count; file++) {
        if (file->stream)
            fclose(file->stream);
        if (file->temporary)
            unlink(file->temporary);
        free(file->temporary);
        free(file->path);
        *file = (struct output_file){0};
    }
}
