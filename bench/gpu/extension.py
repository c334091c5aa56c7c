"""Builds poolc._core in the given copy of the package, for the Python that runs this."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy

pack = Path(__file__).resolve().parents[2]
folders = pack, pack / "include", sysconfig.get_path("include"), numpy.get_include()
command = [
    *("cc", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", f"{sys.argv[1]}/_core.so"),
    *(f"-I{folder}" for folder in folders),
    *map(str, [*pack.glob("python/extension/*.c"), pack / "python/needs.o", *pack.glob("lib/*")]),
    *("-lm", "-Wl,--as-needed", "-fopenmp"),
]
sys.exit(subprocess.call(command))
