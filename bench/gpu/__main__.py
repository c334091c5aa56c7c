"""Checks poolc on a GPU, then times it beside a copy, cuDNN and PyTorch. Each step has a deadline."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from .results import METHODS, TEST, check_results
from .speed import check_speed
from .steps import PACK, Check

WHEELS = """
import glob, sys
print(*(found for path in sys.path for found in glob.glob(path + "/nvidia/*/lib")), sep=":")
"""


def extend_path(variable: str, before: str = "", after: str = "") -> None:
    os.environ[variable] = ":".join(filter(None, (before, os.environ.get(variable), after)))


def prepare_environment(check: Check) -> None:
    """cuDNN and NVRTC may exist only in the wheels that PyTorch brought."""
    os.environ["POOLC_CACHE_DIR"] = f"{check.folder}/cache"
    extend_path("PATH", after="/usr/local/cuda/bin")
    wheels = check.run("tests", [check.python or sys.executable, "-c", WHEELS])
    extend_path("LD_LIBRARY_PATH", f"{PACK}/lib", wheels[1].strip() if wheels[0] == 0 else "")
    if check.rehearsal:
        extend_path("LD_LIBRARY_PATH", f"{PACK}/stand_in")
        os.environ["POOLC_NVRTC"] = f"{PACK}/stand_in/libstand_in_nvrtc.so"


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("gpu-check", description=__doc__)
    add = parser.add_argument
    add(
        "cases",
        nargs="*",
        type=Path,
        default=[PACK / "specs/regression"],
        help="spec files or folders to test",
    )
    add("--python", default=sys.executable, help="a Python that has PyTorch")
    add("--without-torch", action="store_true")
    add("--without-cudnn", action="store_true")
    add("--rehearse", action="store_true", help="go through the steps briefly, on stand-ins for the GPU")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        python = None if arguments.without_torch else arguments.python
        check = Check(Path(folder), python, arguments.rehearse, time.monotonic())
        prepare_environment(check)
        if subprocess.call([*TEST, METHODS, "--name", "*_in_block"]) != 0:
            return 1
        check_results(check, arguments.cases)
        check_speed(check, with_cudnn=not arguments.without_cudnn)
    return int(check.failed)


if __name__ == "__main__":
    sys.exit(main())
