// Calls a launcher of `poolc compile --emit cuda`. Exits with 77 if there is no GPU.
#include "layers.h"

#include <stdio.h>
#include <stdlib.h>

static void check(cudaError_t result)
{
    if (result == cudaSuccess)
        return;
    fprintf(stderr, "%s\n", cudaGetErrorString(result));
    exit(result == cudaErrorNoDevice || result == cudaErrorInsufficientDriver ? 77 : 1);
}

int main()
{
    float *x, *y;
    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    check(cudaMallocManaged(&x, 16 * sizeof *x));
    check(cudaMallocManaged(&y, 4 * sizeof *y));
    for (int i = 0; i < 16; i++)
        x[i] = i;

    check(pool(x, y, stream));
    check(cudaStreamSynchronize(stream));
    printf("maxima %g %g %g %g\n", y[0], y[1], y[2], y[3]);
}
