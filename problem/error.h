/* How functions that can fail say why. */
#ifndef POOLC_ERROR_H
#define POOLC_ERROR_H

#include "include/poolc.h"

/* Fills `error`, which may be NULL, and returns `status`. `key` may be NULL. */
__attribute__((format(printf, 4, 5))) enum poolc_status
error_set(struct poolc_error *error, enum poolc_status status, const char *key, const char *format, ...);

enum poolc_status error_no_memory(struct poolc_error *error);

/* As error_set for POOLC_REFUSED, with the key in double quotes at the start of the message. */
__attribute__((format(printf, 3, 4))) enum poolc_status
error_refuse(struct poolc_error *error, const char *key, const char *format, ...);

#endif
