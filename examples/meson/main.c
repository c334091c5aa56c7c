/* Ahead of time: each spec is a function, and nothing of poolc is linked. */
#include "layers.h"

#include <stdio.h>

int main(void)
{
    const float x[4][4] = {{1, 2, 5, 6}, {3, 4, 7, 8}, {-1, -2, 0, 0}, {-3, -4, 0, 9}};
    float y[4];
    float average;
    halve(&x[0][0], y);

    /* The length of this one's input is open, so each call gives the shape, and may be refused. */
    if (mean(y, &average, (const int64_t[]){1, 1, 4}) != 0)
        return 1;
    printf("maxima %g %g %g %g, their mean %g\n", y[0], y[1], y[2], y[3], average);
    return 0;
}
