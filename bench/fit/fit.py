"""Fits the planner's one set of weights to the timings of every processor, and prints them as C.

fit.py SCHEDULES_PROGRAM SPECS.json PROCESSOR.CPU.tsv...
"""

import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

WORK_HEADER = Path(__file__).parents[2] / "gen" / "plan" / "work.h"
KINDS = re.findall(r"^    WORK_(\w+),", WORK_HEADER.read_text(), re.MULTILINE)[:-1]
MEMORY, APART = KINDS.index("LINES"), KINDS.index("APART")

# Costs within about this ratio count as equally likely choices. That makes the loss smooth, the more so while
# the fit is young and could be trapped.
SOFTNESSES = [0.2, 0.1, 0.05, 0.03]
# A choice that is slower than the fastest by this ratio counts double, so that the worst layers weigh most.
BAD_REGRET = 0.25
# The loss also asks that costs follow times, and stay near plain guesses in cycles where timings say little.
ERROR_WEIGHT, GUESS_WEIGHT = 0.4, 0.0004
GUESSES = {
    "DIVISIONS": 4,
    "INDICES": 0.15,
    "SLOW_SHUFFLES": 1.2,
    "FOLLOWED": 1,
    "SPILLS": 1.5,
    "SPILLED_VARIABLES": 3,
    "LOOPS": 1.5,
    "LONG_CODE": 0.04,
    "LINES": 2,
    "LOAD_JUMPS": 2,
    "STORE_JUMPS": 2,
    "DISTANT_LOAD_JUMPS": 4,
    "DISTANT_STORE_JUMPS": 4,
    "DISTANT_CROWDED_LINES": 2,
    "APART": 0.1,
}
GUESS = np.array([GUESSES.get(kind, 0.4) for kind in KINDS])


@dataclass
class Timings:
    """One file, with a row for each timed schedule. A race is one spec's schedules; its rows are adjacent."""

    starts: NDArray[np.int64]
    race: NDArray[np.int64]
    log_slowness: Floats
    log_penalty: Floats
    counts: Floats

    def totals(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def above_least(self, values: Floats) -> Floats:
        return values - np.minimum.reduceat(values, self.starts)[self.race]


def read_timings(program: str, specs: str, path: Path) -> Timings:
    races = defaultdict(list)
    with path.open() as file:
        text = subprocess.check_output(
            [program, "count", specs, path.suffixes[-2][1:]], stdin=file, text=True
        )
    for name, _, *numbers in (line.split("\t") for line in text.splitlines()):
        races[name].append([float(number) for number in numbers])
    sizes = np.array([len(rows) for rows in races.values()])
    table = np.array([row for rows in races.values() for row in rows])
    race = np.repeat(np.arange(len(sizes)), sizes)
    timings = Timings(sizes.cumsum() - sizes, race, np.log(table[:, 0]), np.log(table[:, 1]), table[:, 2:])
    timings.log_slowness = timings.above_least(timings.log_slowness)
    return timings


def log_cycles(timings: Timings, weights: Floats) -> Floats:
    """As work_cost, less the penalty for code."""
    core, memory, apart = (
        timings.counts[:, kinds] @ weights[kinds]
        for kinds in (slice(MEMORY), slice(MEMORY, APART), slice(APART, None))
    )
    return np.asarray(np.log(np.hypot(core, memory) + apart))


def regrets(timings: Timings, cycles: Floats, softness: float) -> Floats:
    """For each race, the logarithm of how much slower the planner's choice is than the fastest."""
    chance = np.exp(-timings.above_least(cycles + timings.log_penalty) / softness)
    return timings.totals(chance * timings.log_slowness) / timings.totals(chance)


def file_loss(timings: Timings, weights: Floats, softness: float) -> float:
    cycles = log_cycles(timings, weights)
    regret = regrets(timings, cycles, softness)
    error = cycles - timings.log_slowness
    error -= (timings.totals(error) / timings.totals(np.ones_like(error)))[timings.race]
    return float(np.mean(regret * (1 + regret / BAD_REGRET)) + ERROR_WEIGHT * np.mean(np.abs(error)))


def loss(files: list[Timings], weights: Floats, softness: float) -> float:
    """Mostly that of the processor that the weights serve worst."""
    losses = [file_loss(timings, weights, softness) for timings in files]
    return float(np.linalg.norm(losses, 4) + GUESS_WEIGHT * np.sum(np.log(weights / GUESS) ** 2))


def fit(files: list[Timings]) -> Floats:
    """Changes one weight at a time, in ever finer steps."""
    weights = GUESS.copy()
    for softness in SOFTNESSES:
        least = loss(files, weights, softness)
        for step, kind in product([2.0, 2.0, 1.4, 1.4, 1.4, 1.1, 1.1], range(len(weights))):
            for factor in (step, 1 / step):
                tried = weights.copy()
                tried[kind] *= factor
                if (value := loss(files, tried, softness)) < least:
                    weights, least = tried, value
    return weights


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    paths = [Path(name) for name in sys.argv[3:]]
    files = [read_timings(sys.argv[1], sys.argv[2], path) for path in paths]
    weights = fit(files)
    for kind, weight in zip(KINDS, weights, strict=True):
        print(f"    [WORK_{kind}] = {weight:.2g},")
    for path, timings in zip(paths, files, strict=True):
        regret = regrets(timings, log_cycles(timings, weights), 1e-6)
        mean, worst = np.expm1(regret.mean()), np.expm1(regret.max())
        print(
            f"{path.name}: the choice is {mean:.1%} slower than the fastest, at worst {worst:.0%}",
            file=sys.stderr,
        )


if __name__ == "__main__":
    main()
