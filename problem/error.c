#include "problem/error.h"

#include <stdarg.h>
#include <stdio.h>

static void error_classify(struct poolc_error *error, enum poolc_status status, const char *key)
{
    error->status = (int32_t)status;
    snprintf(error->key, sizeof error->key, "%s", key ? key : "");
}

enum poolc_status error_set(struct poolc_error *error, enum poolc_status status, const char *key,
                            const char *format, ...)
{
    if (!error)
        return status;

    error_classify(error, status, key);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return status;
}

enum poolc_status error_refuse(struct poolc_error *error, const char *key, const char *format, ...)
{
    if (!error)
        return POOLC_REFUSED;

    error_classify(error, POOLC_REFUSED, key);
    int length = snprintf(error->message, sizeof error->message, "\"%.100s\" ", key);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message + length, sizeof error->message - length, format, arguments);
    va_end(arguments);
    return POOLC_REFUSED;
}

enum poolc_status error_no_memory(struct poolc_error *error)
{
    return error_set(error, POOLC_NO_MEMORY, NULL, "out of memory");
}
