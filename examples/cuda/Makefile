# Two ways to ship GPU kernels without NVRTC: as CUDA source with launchers, and as a cubin for the driver API.
CUDA = /usr/local/cuda
ARCH = sm_90

all: runtime_api driver_api

runtime_api: runtime_api.cu source/layers.cu
	$(CUDA)/bin/nvcc -arch=$(ARCH) -Werror all-warnings -Isource -o $@ $^

driver_api: driver_api.c binary/layers.cubin
	$(CC) -Wall -Wextra -Werror -Ibinary -idirafter $(CUDA)/include -o $@ $< -L$(CUDA)/lib64/stubs -lcuda

source/layers.cu: layers.json
	poolc compile $< --emit cuda -o source/layers

binary/layers.cubin: layers.json
	poolc compile $< --emit cubin --arch $(ARCH) -o binary/layers
