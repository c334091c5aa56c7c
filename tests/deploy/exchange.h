/* How relay.c on this machine and driver.c on another pass a call: in one file, which the driver rewrites. */
#ifndef POOLC_TESTS_EXCHANGE_H
#define POOLC_TESTS_EXCHANGE_H

#include <stdint.h>

#define EXCHANGE_FILE "exchange"

enum { EXCHANGE_BYTES = 15 << 20 }; /* what the emulated board has room for */

/* The tensors follow. */
struct exchange {
    char function[128];
    char key[512];
    int64_t x_shape[5], y_shape[5];
    uint32_t inputs, tensors;
    uint32_t offsets[3]; /* from the start of the file */
};

#endif
