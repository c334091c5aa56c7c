/* Somebody's max pool of f32 along one axis, without padding, for the exec backend. It drops NaN, and crashes
 * on a row longer than LONGEST_ROW. It takes one run from its arguments, or else each line of its input. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef LONGEST_ROW
#define LONGEST_ROW 4096
#endif

enum { NPY_START = 10, NPY_HEADER = 118 };

/* The number at `place` in a key's list. */
static long number(const char *spec, const char *key, int place)
{
    char *at = strchr(strstr(spec, key), '[');
    long value = 0;
    for (int i = 0; i <= place; i++)
        value = strtol(at + 1, &at, 10);
    return value;
}

static void pool(const char *spec_path, const char *x_path, const char *y_path)
{
    char spec[1024] = "", header[NPY_START + NPY_HEADER];
    FILE *text = fopen(spec_path, "r"), *x = fopen(x_path, "rb"), *y = fopen(y_path, "wb");
    if (!text || !x || !y || !fgets(spec, sizeof spec, text) || fread(header, sizeof header, 1, x) != 1)
        exit(EXIT_FAILURE);
    long batch = number(spec, "\"input", 0), channels = number(spec, "\"input", 1),
         size = number(spec, "\"input", 2);
    long kernel = number(spec, "\"kernel", 0), stride = number(spec, "\"stride", 0),
         outputs = (size - kernel) / stride + 1;

    fwrite(header, NPY_START, 1, y);
    int length = fprintf(y, "{'descr': '<f4', 'fortran_order': False, 'shape': (%ld, %ld, %ld)}", batch,
                         channels, outputs);
    fprintf(y, "%*s", NPY_HEADER - length, "\n");
    for (long i = 0; i < batch * channels; i++) {
        float row[LONGEST_ROW];
        if (size > LONGEST_ROW || fread(row, size * sizeof *row, 1, x) != 1)
            abort();
        for (long output = 0; output < outputs; output++) {
            float most = -INFINITY;
            for (long tap = 0; tap < kernel; tap++)
                most = row[output * stride + tap] > most ? row[output * stride + tap] : most;
            fwrite(&most, sizeof most, 1, y);
        }
    }
    fclose(text);
    fclose(x);
    fclose(y);
}

int main(int argc, char **argv)
{
    char spec[256], x[256], y[256];
    if (argc > 3)
        pool(argv[1], argv[2], argv[3]);
    while (argc == 1 && scanf("%255s %255s %255s", spec, x, y) == 3) {
        pool(spec, x, y);
        puts("exit 0");
        fflush(stdout);
    }
    return EXIT_SUCCESS;
}
