/* Public structs begin with their size, so that callers built with any release's header keep working. */
#include <string.h>

#include "problem/problem.h"

static bool is_zero_from(const unsigned char *bytes, size_t start, size_t end)
{
    for (size_t i = start; i < end; i++)
        if (bytes[i])
            return false;
    return true;
}

/* Returns 0 on failure. */
static size_t read_size(const void *callers, const char *name, struct poolc_error *error)
{
    if (!callers) {
        error_set(error, POOLC_BAD_ARGUMENT, NULL, "the %s is NULL", name);
        return 0;
    }
    uint32_t size;
    memcpy(&size, callers, sizeof size);
    if (size == 0 || size % sizeof size != 0 || size > MAX_STRUCT_SIZE) {
        error_set(error, POOLC_BAD_ARGUMENT, NULL, "struct_size is %u; set it to sizeof(struct %s)", size,
                  name);
        return 0;
    }
    return size;
}

static void copy_members(void *to, size_t to_size, const void *from, size_t from_size)
{
    memset(to, 0, to_size);
    memcpy(to, from, from_size < to_size ? from_size : to_size);
    uint32_t size = (uint32_t)to_size;
    memcpy(to, &size, sizeof size);
}

enum poolc_status struct_import(void *own, size_t own_size, const void *callers, const char *name,
                                struct poolc_error *error)
{
    size_t size = read_size(callers, name, error);
    if (!size)
        return POOLC_BAD_ARGUMENT;
    if (!is_zero_from(callers, own_size, size))
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "the %s sets a member that is newer than poolc %s",
                         name, POOLC_VERSION);
    copy_members(own, own_size, callers, size);
    return POOLC_OK;
}

enum poolc_status struct_export(void *callers, const void *own, size_t own_size, const char *name,
                                struct poolc_error *error)
{
    size_t size = read_size(callers, name, error);
    if (!size)
        return POOLC_BAD_ARGUMENT;
    if (!is_zero_from(own, size, own_size))
        return error_set(error, POOLC_BAD_ARGUMENT, NULL, "a %s of %zu bytes is too old to hold the result",
                         name, size);
    copy_members(callers, size, own, own_size);
    return POOLC_OK;
}
