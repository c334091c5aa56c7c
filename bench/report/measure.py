"""Runs bench/compare."""

import json
import os
import platform
import re
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .results import Row, Run

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = [
    ROOT / "specs/workloads" / f"{name}.json"
    for name in ("inference", "training", "narrow", "held-out", "wide")
]

# oneDNN is first, since it brings the newest C++ library.
MODULES = ["onednn", "xnnpack", "onnxruntime", "pytorch", "scipy", "opencv", "bottleneck", "halide"]

# What holds the peers to each of poolc's CPUs. XNNPACK and ONNX Runtime cannot be held, and SciPy and
# bottleneck choose no code at run time.
CEILING_VARIABLES = [
    "ONEDNN_MAX_CPU_ISA",
    "ATEN_CPU_CAPABILITY",
    "OPENCV_IPP",
    "OPENCV_CPU_DISABLE",
    "HL_TARGET",
]
SSE = ("SSE41", "default", "sse42", "AVX,FP16,AVX2,AVX512-SKX,AVX512-CLX", "x86-64-linux-sse41")
AVX2 = ("AVX2", "avx2", "avx2", "AVX512-SKX,AVX512-CLX", "x86-64-linux-sse41-avx-avx2-fma-f16c")
CEILINGS = {
    "x86-64": SSE,
    "x86-64-v2": SSE,
    "x86-64-v3": AVX2,
    "haswell": AVX2,
    "x86-64-v4": ("AVX512_CORE", "avx512", "avx512", "", f"{AVX2[-1]}-avx512-avx512_skylake"),
}


@dataclass
class Setting:
    program: Path
    modules: Path
    pattern: str
    cpu: str
    threads: int
    seconds: float


def environment(setting: Setting) -> dict[str, str]:
    variables = {
        "POOLC_CPU": setting.cpu,
        "OMP_NUM_THREADS": str(setting.threads),
        "ORT_DISABLE_TELEMETRY": "1",
        "HL_TARGET": "host",
        "PEERS_HALIDE_CACHE": os.environ.get("PEERS_HALIDE_CACHE", str(setting.modules.with_name("halide"))),
    }
    if setting.cpu in CEILINGS:
        variables.update(zip(CEILING_VARIABLES, CEILINGS[setting.cpu], strict=True))
    return {**os.environ, **variables}


def processor() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return model[1] if model else platform.machine()


def rivals_seconds(pid: int) -> float:
    """The processor time of all but this process, from some fixed start."""
    everyone = Path("/proc/stat").read_text().split()[1:4]
    own = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (sum(map(int, everyone)) - sum(map(int, own))) / os.sysconf("SC_CLK_TCK")


def measure(setting: Setting, specs: Path, on_row: Callable[[Run], None]) -> tuple[Run, bool]:
    """Returns the run, and whether every spec of it could be timed."""
    command = [
        str(setting.program),
        str(specs),
        setting.pattern,
        str(setting.threads),
        str(setting.seconds),
    ]
    command += [str(setting.modules / f"{module}.so") for module in MODULES]
    run = Run(
        specs.stem,
        setting.cpu,
        setting.threads,
        setting.seconds,
        processor(),
        "",
        {},
        [],
    )
    # Threads that share a core wait for each other a whole time slice on every call.
    spare_cores = len(os.sched_getaffinity(0)) - setting.threads + 0.25
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment(setting)) as process:
        start, rivals = time.monotonic(), rivals_seconds(process.pid)
        for line in process.stdout or []:
            fields = json.loads(line)
            crowded = rivals_seconds(process.pid) - rivals > spare_cores * (time.monotonic() - start)
            start, rivals = time.monotonic(), rivals_seconds(process.pid)
            if "versions" in fields:
                run.target, run.versions = fields["target"], fields["versions"]
            else:
                run.rows.append(Row.parse({**fields, "crowded": crowded}))
                on_row(run)
    if process.returncode < 0:
        raise OSError(f"{setting.program} was ended by signal {-process.returncode} in {specs}")
    return run, process.returncode == 0
