"""The way from a CUDA tensor to a launch, on the stand-in driver, which notes launches and runs none."""

import os
import sys

import pytest
from support import SOURCE, run

STAND_INS = SOURCE / os.environ.get("BUILD_DIR", "build") / "tests/cuda/stand_in"

LAUNCH = """
import ctypes as c, types, torch
from poolc.torch import _launch
from poolc.torch._layer import Layer

class Launch(c.Structure):
    _fields_ = [("kernel", c.c_char * 64), ("geometry", c.c_uint * 3), ("stream", c.c_void_p),
                ("first_tensor", c.c_void_p), ("device", c.c_int)]

class Driver(c.Structure):
    _fields_ = [("calls", c.c_int * 2), ("misuses", c.c_int), ("held", c.c_int * 3), ("count", c.c_int),
                ("launches", Launch * 4)]

class OnGpu(torch.Tensor):
    device, is_cuda = torch.device("cuda", 1), True

streams = {OnGpu.device: (c.c_void_p * 1)()}
torch.cuda.current_stream = lambda device: types.SimpleNamespace(cuda_stream=c.addressof(streams[device]))
_launch._allocate = lambda operand, device: torch.empty(operand.shape, dtype=operand.dtype)
driver = Driver.in_dll(c.CDLL("libcuda.so.1"), "stand_in")

x = torch.zeros(2, 3, 8, 8).as_subclass(OnGpu)
assert _launch.pool(x, Layer("max", (2, 2), (2, 2), (0, 0), (1, 1))).shape == (2, 3, 4, 4)
launch = driver.launches[0]
assert (driver.count, driver.misuses) == (1, 0)
assert (launch.device, launch.first_tensor) == (1, x.data_ptr())
assert launch.stream == c.addressof(streams[x.device])
"""


@pytest.mark.skipif(not (STAND_INS / "libcuda.so.1").exists(), reason="scripts/build has not built with CUDA")
def test_a_launch_takes_the_tensors_device_and_current_stream():
    run(sys.executable, "-c", LAUNCH, env=os.environ | {"LD_LIBRARY_PATH": str(STAND_INS)})
