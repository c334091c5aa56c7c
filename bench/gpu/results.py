"""The steps that check results: of the JIT, of the launchers that are compiled ahead of time, and of
poolc.torch."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .steps import PACK, POOLC, Check, Command, read_specs

METHODS = PACK / "tests/cuda/methods.json"
OPEN_METHODS = PACK / "tests/cuda/open_methods.json"
TEST: Command = [POOLC, "test", "--backend", "cuda"]

# Each command runs if the one before it succeeded. The last prints how many tests passed and failed.
Job = list[Command]


def run_jobs(check: Check, step: str, jobs: dict[str, Job]) -> None:
    def run(title: str) -> None:
        for command in jobs[title]:
            status, output = check.run(step, command)
            if status != 0:
                print(output, end="")
                break
        counts = re.findall(r"\d+ passed, \d+ failed", output)
        check.say(f"{title}: {counts[-1] if counts else 'did not finish'}", failure=status != 0 or not counts)

    with ThreadPoolExecutor(len(jobs)) as pool:
        list(pool.map(run, jobs))


def launcher_job(check: Check, emit: str) -> Job:
    """Builds a library with a table of the launchers, some of which exist only in the header."""
    few = 2 if check.rehearsal else None
    specs = read_specs(METHODS)[:few] + read_specs(OPEN_METHODS)[:few]
    path, stem = check.write_specs(emit, specs), check.folder / emit
    names = ", ".join(f"(void *){spec['name']}" for spec in specs)
    table, library, code = (stem.with_suffix(suffix) for suffix in (".c", ".so", f".{emit}"))
    table.write_text(f'#include "{emit}.h"\nvoid *launchers[] = {{{names}}};\n')
    write: Command = [POOLC, "compile", path, "--emit", emit, "-o", stem]
    link: Command = ["nvcc", "-shared", "-Xcompiler", "-fPIC", "-o", library, table]
    compare: Command = [PACK / "bin/launchers", path, library]
    arch = device_arch()
    if emit == "cuda":
        return [write, [*link, f"-arch={arch}", stem.with_suffix(".cu")], compare]
    return [[*write, "--arch", arch], link, [*compare, code]]


def device_arch() -> str:
    """The first test has left its kernel in the cache."""
    return str(re.findall(r"\bsm_\d+", subprocess.check_output([POOLC, "cache", "list"], text=True))[0])


def torch_job(check: Check, python: str) -> Job:
    package = shutil.copytree(PACK / "python/poolc", check.folder / "packages/poolc")
    script = PACK / "bench/gpu/torch_layers.py"
    rehearse = ["--rehearse"] if check.rehearsal else []
    return [
        [python, PACK / "bench/gpu/extension.py", package],
        ["env", f"PYTHONPATH={package.parent}", python, script, *rehearse],
    ]


def check_results(check: Check, cases: list[Path]) -> None:
    """Compiling takes most of the time, so the jobs run side by side."""
    few = ["--name", "*_in_block"] if check.rehearsal else []
    jobs: dict[str, Job] = {"cases": [[*TEST, *cases, METHODS, *few]]}
    jobs["open sizes"] = [
        [*TEST, OPEN_METHODS, *(["--name", "open_windows_global"] if check.rehearsal else [])]
    ]
    for seed in range(1 if check.rehearsal else min(max((os.cpu_count() or 1) - 5, 1), 8)):
        count = "2" if check.rehearsal else "100"
        jobs[f"random specs, seed {seed}"] = [[*TEST, "--random", count, "--seed", str(seed)]]
        if seed % 2 == 0:
            count = "1" if check.rehearsal else "40"
            jobs[f"random open specs, seed {seed}"] = [
                [*TEST, "--random", count, "--open", "--seed", str(seed)]
            ]

    # The stand-ins run neither PTX nor the CUDA runtime.
    for emit in ("cubin",) if check.rehearsal else ("cubin", "ptx", "cuda"):
        jobs[f"launchers of --emit {emit}"] = launcher_job(check, emit)
    if check.python:
        jobs["poolc.torch"] = torch_job(check, check.python)
    run_jobs(check, "tests", jobs)

    if not check.rehearsal:
        sanitize: Command = ["compute-sanitizer", "--error-exitcode", "9", "--tool"]
        tools = ("memcheck", "racecheck", "synccheck")
        watched: dict[str, Job] = {
            f"{tool} of {path.stem}": [[*sanitize, tool, *TEST, path]]
            for tool in tools
            for path in (METHODS, OPEN_METHODS)
        }
        run_jobs(check, "sanitizer", watched)
