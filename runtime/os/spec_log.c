/* The log of specs met: a JSON array, one spec to a line, that is whole after every addition. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "runtime/runtime.h"

enum { MAX_LOG_BYTES = 64 << 20, NOT_A_LOG = -1 };

static size_t without_blanks(const char *text, size_t size)
{
    while (size > 0 && strchr(" \t\r\n", text[size - 1]))
        size--;
    return size;
}

/* Writes `json`, which may be empty, over the array's closing bracket. A failed write is undone. */
static int append(int file, const char *text, size_t size, const char *json)
{
    size_t end = without_blanks(text, size);
    const char *opening = "[";
    if (end > 0) {
        if (text[end - 1] != ']')
            return NOT_A_LOG;
        end = without_blanks(text, end - 1);
        if (end == 0 || !strchr("[,}", text[end - 1]))
            return NOT_A_LOG;
        if (memmem(text, size, json, strlen(json)))
            return 0;
        opening = text[end - 1] == '}' ? "," : "";
    }

    char tail[SPEC_JSON_SIZE + 16];
    int length = snprintf(tail, sizeof tail, "%s%s%s\n]\n", opening, *json ? "\n  " : "", json);
    ssize_t written = pwrite(file, tail, length, (off_t)end);
    if (written == length)
        return end + length >= size || ftruncate(file, (off_t)end + length) == 0 ? 0 : errno;
    int fault = written < 0 ? errno : ENOSPC;
    bool undone = ftruncate(file, (off_t)size) == 0 && pwrite(file, text + end, size - end, (off_t)end) >= 0;
    return undone ? fault : errno;
}

static int update(int file, const char *json)
{
    struct stat status;
    if (TEMP_FAILURE_RETRY(flock(file, LOCK_EX)) != 0 || fstat(file, &status) != 0)
        return errno;
    if (!S_ISREG(status.st_mode) || status.st_size > MAX_LOG_BYTES)
        return S_ISREG(status.st_mode) ? EFBIG : NOT_A_LOG;
    char *text = malloc(status.st_size + 1);
    if (!text)
        return ENOMEM;
    ssize_t size = read(file, text, status.st_size);
    int fault = size == status.st_size ? append(file, text, size, json) : size < 0 ? errno : EIO;
    free(text);
    return fault;
}

enum poolc_status runtime_log(const struct poolc_runtime *runtime, const struct problem *problem,
                              struct poolc_error *error)
{
    const char *path = runtime->spec_log;
    if (!path)
        return POOLC_OK;
    char json[SPEC_JSON_SIZE] = "";
    if (problem)
        problem_json(problem, problem->open ? POOLC_OPEN : 1, json);
    int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    int fault = file < 0 ? errno : update(file, json);
    if (file >= 0 && close(file) != 0 && !fault)
        fault = errno;
    if (!fault)
        return POOLC_OK;
    return error_set(error, fault == ENOMEM ? POOLC_NO_MEMORY : POOLC_FAILED, NULL,
                     "cannot log specs to %s: %s", path,
                     fault == NOT_A_LOG ? "it is not a file that ends an array of specs" : strerror(fault));
}
