"""Times the workloads beside a copy, cuDNN and PyTorch, and prints one table."""

import math
import re
import subprocess
from pathlib import Path
from statistics import geometric_mean

from .steps import PACK, POOLC, Check, Command, Spec, read_specs

WORKLOADS = [PACK / f"specs/workloads/{name}.json" for name in ("inference", "training", "narrow")]
PEERS = ("cuDNN", "eager", "compiled")
LARGE = "_large"
LARGE_BYTES = 1 << 29  # four times the largest L2 cache
SHARE_OF_COPY = 0.85
NOISE = 0.97

Times = dict[str, list[float]]


def measure(check: Check, step: str, command: Command, least: int) -> Times:
    """Reads lines of a name and numbers. A peer that times too few is broken, and would prove nothing."""
    status, output = check.run(step, command)
    rows = re.findall(r"^(\w+)((?: +[\d.]+)+)", output, re.MULTILINE)
    ending = "" if status == 0 else ", then it failed" if status else ", then time ran out"
    check.say(f"{step}: {len(rows)} timed{ending}", failure=bool(status) or len(rows) < least)
    return {name: [float(word) for word in numbers.split()] for name, numbers in rows}


def with_large_batches(check: Check, specs: list[Spec]) -> list[Spec]:
    """The large ones come first, as a slow peer may not get through all."""
    path = check.write_specs("workloads", specs)
    explained = subprocess.check_output([POOLC, "explain", path, "--arch", "sm_90"], text=True)
    large = []
    for spec, moved in zip(specs, re.findall(r"^  bytes +(\d+)", explained, re.MULTILINE), strict=True):
        batch, *sample = spec["input"]
        batch = 2 if check.rehearsal else math.ceil(batch * LARGE_BYTES / int(moved))
        large.append({**spec, "name": spec["name"] + LARGE, "input": [batch, *sample]})
    return large + specs


def time_peers(check: Check, path: Path, count: int, with_cudnn: bool) -> dict[str, Times]:
    peers: dict[str, Times] = {peer: {} for peer in PEERS}
    cudnn = PACK / "bin/cudnn"
    if with_cudnn and not cudnn.exists():
        check.say("cuDNN was not found when poolc was built; --without-cudnn does without", failure=True)
    elif with_cudnn and check.rehearsal:
        status, output = check.run("cuDNN", [cudnn, path, "--describe"])
        check.say(f"cuDNN: takes {len(output.split())} descriptions", failure=status != 0 or not output)
    elif with_cudnn:
        peers["cuDNN"] = measure(check, "cuDNN", [cudnn, path], count // 2)
    if check.python:
        device = "cpu" if check.rehearsal else "cuda"
        command: Command = [check.python, PACK / "bench/gpu/pytorch.py", path, "--device", device]
        peers["eager"] = measure(check, "eager", command, count // 2)
        peers["compiled"] = measure(check, "compiled", [*command, "--compiled"], 1)
    return peers


def print_table(check: Check, own: Times, peers: dict[str, Times]) -> None:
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


def check_speed(check: Check, with_cudnn: bool) -> None:
    specs = [spec for path in WORKLOADS for spec in read_specs(path)]
    if check.rehearsal:
        specs = [spec for spec in specs if spec["name"].startswith("mnist")]
    specs = with_large_batches(check, specs)
    path = check.write_specs("batches", specs)
    own = measure(check, "poolc", [POOLC, "bench", path, "--backend", "cuda", "--seconds", "0.1"], len(specs))
    print_table(check, own, time_peers(check, path, len(specs), with_cudnn))
