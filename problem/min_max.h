/* Not every system has these in <sys/param.h>. */
#ifndef POOLC_MIN_MAX_H
#define POOLC_MIN_MAX_H

#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

#endif
