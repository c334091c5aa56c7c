"""Runs the programs of a check, each until its step's deadline, and notes what fails."""

import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PACK = Path(__file__).resolve().parents[2]
POOLC = PACK / "bin/poolc"

# Seconds from the start by which each step must have ended.
DEADLINES = {
    "tests": 120,
    "sanitizer": 180,
    "poolc": 270,
    "cuDNN": 310,
    "eager": 360,
    "compiled": 470,
}

Spec = dict[str, Any]
Command = Sequence[str | Path]


def read_specs(path: Path) -> list[Spec]:
    specs: list[Spec] = json.loads(re.sub(r"(?m)^//.*", "", path.read_text()))
    return specs


@dataclass
class Check:
    folder: Path
    python: str | None  # one that has PyTorch
    rehearsal: bool
    start: float
    failed: bool = False

    def say(self, line: str, failure: bool = False) -> None:
        if failure:
            self.failed = True
        print(f"[{time.monotonic() - self.start:3.0f} s] {'FAILED: ' * failure}{line}", flush=True)

    def write_specs(self, name: str, specs: list[Spec]) -> Path:
        path = self.folder / f"{name}.json"
        path.write_text(json.dumps(specs))
        return path

    def run(self, step: str, command: Command) -> tuple[int | None, str]:
        """Returns the exit status, or None at the deadline, and the output up to there."""
        try:
            child = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
        except OSError as error:
            return 1, f"{error}\n"
        with child:
            try:
                output, _ = child.communicate(timeout=max(self.start + DEADLINES[step] - time.monotonic(), 1))
            except subprocess.TimeoutExpired:
                os.killpg(child.pid, signal.SIGKILL)
                return None, child.communicate()[0]
        return child.returncode, output
