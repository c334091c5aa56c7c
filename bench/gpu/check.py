"""Checks poolc on a GPU, then times it beside a copy, cuDNN and PyTorch. Each step has a deadline."""

import argparse
import json
import math
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
METHODS = ROOT / "tests/cuda/methods.json"
WORKLOADS = [ROOT / f"specs/workloads/{name}.json" for name in ("inference", "training", "narrow")]
PEERS = ("cuDNN", "eager", "compiled")
LARGE = "_large"
LARGE_BYTES = 1 << 29  # four times the largest L2 cache
SHARE_OF_COPY = 0.8
NOISE = 0.97

# Seconds from the start by which each step must have ended.
DEADLINES = {
    "tests": 110,
    "sanitizer": 170,
    "poolc": 260,
    "cuDNN": 300,
    "eager": 345,
    "compiled": 470,
}

Spec = dict[str, Any]
Command = Sequence[str | Path]


@dataclass
class Check:
    build: Path
    folder: Path
    rehearsal: bool
    start: float
    failed: bool = False

    @property
    def poolc(self) -> Path:
        return self.build / "poolc"

    def say(self, line: str, failure: bool = False) -> None:
        self.failed |= failure
        print(
            f"[{time.monotonic() - self.start:3.0f} s] {'FAILED: ' * failure}{line}",
            flush=True,
        )

    def run(self, step: str, command: Command) -> tuple[int | None, str]:
        """Returns the exit status, or None at the deadline, and the output up to there."""
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True) as child:
            try:
                output, _ = child.communicate(timeout=max(self.start + DEADLINES[step] - time.monotonic(), 1))
            except subprocess.TimeoutExpired:
                os.killpg(child.pid, signal.SIGKILL)
                return None, child.communicate()[0]
        return child.returncode, output

    def test(self, step: str, commands: dict[str, Command]) -> None:
        with ThreadPoolExecutor(len(commands)) as pool:
            results = pool.map(lambda command: self.run(step, command), commands.values())
        for title, (status, output) in zip(commands, results, strict=True):
            if status != 0:
                print(output, end="")
            counts = re.findall(r"\d+ passed, \d+ failed", output) or ["did not finish"]
            self.say(f"{title}: {counts[-1]}", failure=status != 0)

    def times(self, step: str, command: Command) -> dict[str, list[float]]:
        """Reads lines of a name and numbers."""
        status, output = self.run(step, command)
        rows = re.findall(r"^(\w+)((?: +[\d.]+)+)", output, re.MULTILINE)
        ending = "" if status == 0 else ", then it failed" if status else ", then time ran out"
        self.say(
            f"{step}: {len(rows)} timed{ending}",
            failure=step == "poolc" and status != 0,
        )
        return {name: [float(word) for word in numbers.split()] for name, numbers in rows}


def run_tests(check: Check, cases: list[Path]) -> None:
    """NVRTC takes most of the time, so random specs run on several cores."""
    test: Command = [check.poolc, "test", "--backend", "cuda"]
    few = ["--name", "*_in_block"] if check.rehearsal else []
    commands: dict[str, Command] = {"cases": [*test, *cases, METHODS, *few]}
    for seed in range(1 if check.rehearsal else min(max((os.cpu_count() or 1) - 1, 1), 8)):
        count = "2" if check.rehearsal else "100"
        commands[f"random specs, seed {seed}"] = [*test, "--random", count, "--seed", str(seed)]
    check.test("tests", commands)

    sanitizer = shutil.which("compute-sanitizer", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    if not sanitizer or check.rehearsal:
        check.say("compute-sanitizer was not run", failure=not check.rehearsal)
        return
    tools = ("memcheck", "racecheck", "synccheck")
    check.test(
        "sanitizer",
        {tool: [sanitizer, "--tool", tool, "--error-exitcode", "9", *test, METHODS] for tool in tools},
    )


def with_large_batches(check: Check, specs: list[Spec]) -> list[Spec]:
    """The large ones come first, as a slow peer may not get through all."""
    path = check.folder / "workloads.json"
    path.write_text(json.dumps(specs))
    explained = subprocess.check_output([check.poolc, "explain", path, "--arch", "sm_90"], text=True)
    large = []
    for spec, moved in zip(specs, re.findall(r"^  bytes +(\d+)", explained, re.MULTILINE), strict=True):
        batch, *sample = spec["input"]
        batch = 2 if check.rehearsal else math.ceil(batch * LARGE_BYTES / int(moved))
        large.append({**spec, "name": spec["name"] + LARGE, "input": [batch, *sample]})
    return large + specs


def time_peers(check: Check, path: Path, python: str | None) -> dict[str, dict[str, list[float]]]:
    peers: dict[str, dict[str, list[float]]] = {peer: {} for peer in PEERS}
    cudnn = check.build / "bench/gpu/cudnn"
    if not cudnn.exists():
        check.say("cuDNN was not found when poolc was built")
    elif check.rehearsal:
        status, output = check.run("cuDNN", [cudnn, path, "--describe"])
        check.say(
            f"cuDNN: takes the descriptors of {len(output.split())} specs",
            failure=status != 0,
        )
    else:
        peers["cuDNN"] = check.times("cuDNN", [cudnn, path])
    if python:
        command: Command = [
            python,
            ROOT / "bench/gpu/pytorch.py",
            path,
            "--device",
            "cpu" if check.rehearsal else "cuda",
        ]
        peers["eager"] = check.times("eager", command)
        peers["compiled"] = check.times("compiled", [*command, "--compiled"])
    return peers


def print_table(check: Check, own: dict[str, list[float]], peers: dict[str, dict[str, list[float]]]) -> None:
    """poolc's rows hold microseconds, GB/s, the copy's GB/s, and the share of that."""
    row = "{:40} {:>10} {:>8} {:>8} {:>9} {:>9} {:>9}"
    print("\nPeers are given as their time over poolc's.")
    print(row.format("workload", "time (us)", "GB/s", "of copy", *PEERS))
    losses, means = [], {}
    for large in (False, True):
        names = [name for name in own if name.endswith(LARGE) == large]
        ratios = [
            {name: peers[peer][name][0] / own[name][0] for name in names if name in peers[peer]}
            for peer in PEERS
        ]
        for name in names:
            cells = [f"{ratio[name]:.2f}" if name in ratio else "-" for ratio in ratios]
            print(row.format(name, own[name][0], own[name][1], f"{own[name][3]:.0f}%", *cells))
            losses += [name] if any(ratio.get(name, 1) < NOISE for ratio in ratios) else []
        if names:
            means[large] = geometric_mean(max(own[name][3], 0.01) for name in names)
            cells = [f"{geometric_mean(ratio.values()):.2f}" if ratio else "-" for ratio in ratios]
            title = f"geometric mean, {'large' if large else 'own'} batch"
            print(row.format(title, "", "", f"{means[large]:.0f}%", *cells), end="\n\n")

    if check.rehearsal:
        check.say("This was a rehearsal on the CPU: its figures mean nothing.")
        return
    share = means.get(True, 0)
    check.say(
        f"large batches reach {share:.0f}% of a copy",
        failure=share < 100 * SHARE_OF_COPY,
    )
    check.say(f"slower than a peer: {', '.join(losses) or 'none'}", failure=bool(losses))


def rehearse_with_stand_ins(build: Path) -> None:
    stand_ins = build / "tests/cuda/stand_in"
    os.environ["LD_LIBRARY_PATH"] = f"{stand_ins}:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":")
    os.environ["POOLC_NVRTC"] = str(stand_ins / "libstand_in_nvrtc.so")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/gpu-check", description=__doc__)
    add = parser.add_argument
    add(
        "cases",
        nargs="*",
        type=Path,
        default=[ROOT / "specs/regression"],
        help="spec files or folders to test",
    )
    add("--python", default=sys.executable, help="a Python that has PyTorch")
    add("--without-torch", action="store_true")
    add(
        "--rehearse",
        action="store_true",
        help="go through the steps briefly, on stand-ins for the GPU",
    )
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    build = ROOT / os.environ.get("BUILD_DIR", "build")
    specs = [spec for path in WORKLOADS for spec in json.loads(re.sub(r"(?m)^//.*", "", path.read_text()))]
    if arguments.rehearse:
        rehearse_with_stand_ins(build)
        specs = [spec for spec in specs if spec["name"].startswith("mnist")]

    with tempfile.TemporaryDirectory() as folder:
        os.environ["POOLC_CACHE_DIR"] = f"{folder}/cache"
        check = Check(build, Path(folder), arguments.rehearse, time.monotonic())
        if subprocess.call([check.poolc, "test", "--backend", "cuda", "--random", "1"]) != 0:
            return 1
        run_tests(check, arguments.cases)
        path = check.folder / "batches.json"
        path.write_text(json.dumps(with_large_batches(check, specs)))
        own = check.times(
            "poolc",
            [check.poolc, "bench", path, "--backend", "cuda", "--seconds", "0.1"],
        )
        print_table(
            check,
            own,
            time_peers(check, path, None if arguments.without_torch else arguments.python),
        )
    return int(check.failed)


if __name__ == "__main__":
    sys.exit(main())
