"""The way from a CUDA tensor to a launch, with NVIDIA's wheels of NVRTC and the stand-in driver, which notes
launches and runs none."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from support import SOURCE, run

import poolc

STAND_INS = SOURCE / os.environ.get("BUILD_DIR", "build") / "tests/cuda/stand_in"
PROGRAM = Path(poolc.__file__).with_name("poolc")
WHEELS = {
    13: PROGRAM.parents[1] / "nvidia/cu13/lib/libnvrtc.so.13",
    12: PROGRAM.parents[1] / "nvidia/cuda_nvrtc/lib/libnvrtc.so.12",
}
SPEC = '{"op": "max", "input": [1, 4, 8, 8], "kernel": 2}'

pytestmark = pytest.mark.skipif(
    not (STAND_INS / "libcuda.so.1").exists(), reason="scripts/build found no CUDA toolkit for the stand-in"
)


@pytest.fixture
def machine(tmp_path):
    def environment(driver=13, **more):
        own = {"LD_LIBRARY_PATH": STAND_INS, "STAND_IN_CUDA": driver, "POOLC_CACHE_DIR": tmp_path / "cache"}
        return os.environ | {name: str(value) for name, value in (own | more).items()}

    return environment


def find(environment, first="", status=0):
    """Prints the number of compiles, and the NVRTC libraries in the process."""
    program = f"""{first}
import poolc
poolc._core.Kernel({SPEC!r}, 0)
libraries = {{word for word in open("/proc/self/maps").read().split() if "libnvrtc.so" in word}}
print(poolc.counters()["compiles"], *libraries)
"""
    return run(sys.executable, "-c", program, env=environment, status=status)


def compiled_by(major):
    return f"1 {WHEELS[major].resolve()}\n"


@pytest.mark.parametrize("driver", WHEELS)
def test_the_newest_wheel_that_suits_the_driver_compiles(machine, driver):
    assert find(machine(driver)).stdout == compiled_by(driver)


def test_an_nvrtc_that_is_loaded_comes_first(machine):
    assert find(machine(), f"import ctypes; ctypes.CDLL('{WHEELS[12]}')").stdout == compiled_by(12)


def test_a_cached_cubin_that_the_driver_refuses_is_replaced(machine):
    assert find(machine(13)).stdout == compiled_by(13)
    assert find(machine(12)).stdout == compiled_by(12)
    assert find(machine(12)).stdout == find(machine(13)).stdout == "0\n"


def test_an_nvrtc_that_is_too_new_is_named_and_still_compiles_for_other_machines(machine, tmp_path):
    environment = machine(12, POOLC_NVRTC=WHEELS[13])
    assert "is too new for the driver, which is for CUDA 12" in find(environment, status=1).stderr
    assert not list(tmp_path.glob("cache/*"))
    (tmp_path / "spec.json").write_text(SPEC)
    run(PROGRAM, "compile", "spec.json", "--emit", "ptx", "-o", "k", env=environment, cwd=tmp_path)


def test_a_gpu_that_came_after_nvrtc_12_runs_its_ptx(machine):
    assert find(machine(POOLC_NVRTC=WHEELS[12], STAND_IN_ARCHS=120)).stdout == compiled_by(12)


@pytest.mark.parametrize("major", WHEELS)
def test_the_builtins_come_from_beside_nvrtc(machine, tmp_path, major):
    for library in WHEELS[major], *WHEELS[major].parent.glob("libnvrtc-builtins.so.*"):
        shutil.copy(library, tmp_path)
    check = "import atexit; atexit.register(lambda: print(open('/proc/self/maps').read()))"
    maps = find(machine(POOLC_NVRTC=tmp_path / WHEELS[major].name), check).stdout
    assert {Path(word).parent for word in maps.split() if "builtins" in word} == {tmp_path}


LAUNCH = """
import ctypes as c, types, pytest, torch, poolc.torch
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
allocate = _launch._allocate
_launch._allocate = lambda operand, device: allocate(operand, "cpu")
driver = Driver.in_dll(c.CDLL("libcuda.so.1"), "stand_in")

x = torch.zeros(2, 3, 8, 8).as_subclass(OnGpu)
assert _launch.pool(x, Layer("max", (2, 2), (2, 2), (0, 0), (1, 1))).shape == (2, 3, 4, 4)
launch = driver.launches[0]
assert (driver.count, driver.misuses) == (1, 0)
assert (launch.device, launch.first_tensor) == (1, x.data_ptr())
assert launch.stream == c.addressof(streams[x.device])

# From here on every tensor claims to be on the GPU.
torch.Tensor.device, torch.Tensor.is_cuda, torch.Tensor.is_cpu = OnGpu.device, True, False
x = torch.zeros(2, 8, 8, 3).movedim(-1, 1)
poolc.torch.replace(torch.nn.MaxPool2d(2))(x)
with poolc.torch.intercept():
    torch.nn.functional.max_pool2d(x, 2)
assert driver.count == 1
poolc.torch.max_pool2d(x, 2)
assert driver.count == 2
with poolc.torch.intercept(strict=True):
    y, indices = torch.nn.functional.max_pool2d(x, 2, return_indices=True)
    assert torch.nn.functional.max_unpool2d(y, indices, 2).is_contiguous()
    assert not torch.nn.functional.max_pool1d(torch.zeros(2, 8, 3).movedim(-1, 1), 2).is_contiguous()
assert (driver.count, driver.misuses) == (5, 0)

torch.version.hip = "7.0"
with pytest.raises(ValueError, match="AMD GPU"):
    poolc.torch.max_pool2d(x, 4)
"""


UNSERVED = """
import warnings, torch, poolc.torch
from poolc.torch import _fallback, _plan

_fallback.GPU_KERNELS_ARE_PROVEN = True
torch.Tensor.device, torch.Tensor.is_cuda, torch.Tensor.is_cpu = torch.device("cuda", 0), True, False
model = poolc.torch.replace(torch.nn.Sequential(torch.nn.MaxPool2d(2), torch.nn.AvgPool2d(2)))
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    for size in 8, 9, 10:
        model(torch.ones(1, 2, size, size, requires_grad=True)).sum().backward()
(warning,) = (each for each in caught if "poolc" in str(each.message))
assert "NVRTC" in str(warning.message)
assert _plan.plan_for.cache_info().misses == 1
"""


def test_a_gpu_without_kernels_is_left_to_pytorch_after_one_warning_and_one_plan(machine):
    run(sys.executable, "-c", UNSERVED, env=machine(POOLC_NVRTC="/missing/libnvrtc.so"))


def test_only_strict_layers_and_own_functions_launch_on_the_tensors_device_and_stream(machine):
    run(sys.executable, "-c", LAUNCH, env=machine())
