/* Loads the output of `poolc compile --emit cubin`, and calls a launcher from its header. */
#include "layers.h"

#include <stdio.h>
#include <stdlib.h>

static void check(CUresult result)
{
    if (result == CUDA_SUCCESS)
        return;
    const char *text = "unknown error";
    cuGetErrorString(result, &text);
    fprintf(stderr, "%s\n", text);
    exit(1);
}

int main(void)
{
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUstream stream;
    check(cuInit(0));
    check(cuDeviceGet(&device, 0));
    check(cuDevicePrimaryCtxRetain(&context, device));
    check(cuCtxPushCurrent(context));
    check(cuModuleLoad(&module, "binary/layers.cubin"));
    check(cuStreamCreate(&stream, CU_STREAM_DEFAULT));

    float x[16], y[4];
    for (int i = 0; i < 16; i++)
        x[i] = (float)i;
    CUdeviceptr device_x, device_y;
    check(cuMemAlloc(&device_x, sizeof x));
    check(cuMemAlloc(&device_y, sizeof y));
    check(cuMemcpyHtoDAsync(device_x, x, sizeof x, stream));
    check(pool(module, (const float *)device_x, (float *)device_y, stream));
    check(cuMemcpyDtoHAsync(y, device_y, sizeof y, stream));
    check(cuStreamSynchronize(stream));
    printf("maxima %g %g %g %g\n", y[0], y[1], y[2], y[3]);
}
