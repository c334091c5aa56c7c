/* Real numbers as text with a full stop, whatever locale the program has set. Only POSIX can set a locale for
 * one thread, so these exchange the decimal point instead. */
#ifndef POOLC_REAL_TEXT_H
#define POOLC_REAL_TEXT_H

#include <stddef.h>

enum { REAL_TEXT_SIZE = 40 };

/* The shortest digits that read back as `value`. */
void real_print(double value, char text[REAL_TEXT_SIZE]);

/* Reads the number that `text` begins with, and returns its length, which is 0 if there is none. */
size_t real_parse(const char *text, double *value);

#endif
