#include "files/file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static enum poolc_status cannot_read(const char *path, struct poolc_error *error)
{
    return error_set(error, POOLC_BAD_ARGUMENT, NULL, "%s: cannot read: %s", path, strerror(errno));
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
