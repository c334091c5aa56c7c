"""Runs bench/probe."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .shapes import Case


@dataclass
class Time:
    label: str
    seconds: float
    cut_off: bool


@dataclass
class Probe:
    program: Path
    cpu: str
    seconds: float
    failures: int = 0

    def answers(self, measure: str, cases: list[Case]) -> Iterator[list[Time] | str]:
        """The times of each case, or why it is refused, until the program ends."""
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump([spec for case in cases for spec in case.specs], file)
            file.flush()
            command = [str(self.program), measure, file.name, str(self.seconds)]
            variables = {**os.environ, "POOLC_CPU": self.cpu}
            with subprocess.Popen(command, stdout=subprocess.PIPE, env=variables) as process:
                if not process.stdout or not process.stdout.readline():
                    sys.exit(f"scripts/survey: {self.program} could not start")
                for answer in map(json.loads, process.stdout):
                    yield answer if isinstance(answer, str) else [Time(**time) for time in answer]
        if process.returncode:
            slow = process.returncode == -signal.SIGVTALRM
            raise ChildProcessError("its compilation was cut off" if slow else f"status {process.returncode}")

    def measure(self, measure: str, cases: list[Case]) -> Iterator[tuple[Case, list[Time]]]:
        """Leaves out the refused cases. One that ends the program is named, and the rest go on."""
        done = 0
        while done < len(cases):
            try:
                for answer in self.answers(measure, cases[done:]):
                    done += 1
                    if not isinstance(answer, str):
                        yield cases[done - 1], answer
            except ChildProcessError as error:
                self.failures += 1
                print(f"scripts/survey: {error}: {json.dumps(cases[done].specs)}", file=sys.stderr)
                done += 1
