"""Fits the planner's costs to timings, and prints them as C.

fit.py SCHEDULES_PROGRAM SPECS.json TIMINGS...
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

# Costs within about this ratio count as equally likely choices. That makes the loss smooth, the more so while
# the fit is young and could be trapped.
SOFTNESSES = [0.4, 0.2, 0.1, 0.05]
# The loss also asks that costs follow times, and stay near a plain guess where timings say little.
ERROR_WEIGHT = 0.15
GUESS, GUESS_WEIGHT = 0.4, 0.0001


@dataclass
class Timings:
    """A row for each timed schedule. A race is one spec's schedules in one file; its rows are adjacent."""

    starts: NDArray[np.int64]
    race: NDArray[np.int64]
    log_slowness: Floats
    log_penalty: Floats
    counts: Floats
    least_lines: Floats

    def totals(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.starts)

    def above_least(self, values: Floats) -> Floats:
        return values - np.minimum.reduceat(values, self.starts)[self.race]


def read_timings(program: str, specs: str, paths: list[str]) -> Timings:
    races = defaultdict(list)
    for path in paths:
        with open(path) as file:
            text = subprocess.check_output([program, "count", specs], stdin=file, text=True)
        for name, _, *numbers in (line.split("\t") for line in text.splitlines()):
            races[path, name].append([float(number) for number in numbers])
    sizes = np.array([len(rows) for rows in races.values()])
    table = np.array([row for rows in races.values() for row in rows])
    race = np.repeat(np.arange(len(sizes)), sizes)
    timings = Timings(
        sizes.cumsum() - sizes, race, np.log(table[:, 0]), np.log(table[:, 1]), table[:, 2:-1], table[:, -1]
    )
    timings.log_slowness = timings.above_least(timings.log_slowness)
    return timings


def log_cycles(timings: Timings, weights: Floats) -> Floats:
    """As schedule_cost, less the penalty for code. The last weight is that of a cache line."""
    return np.asarray(np.log(np.hypot(timings.counts @ weights[:-1], timings.least_lines * weights[-1])))


def regret(timings: Timings, weights: Floats, softness: float) -> float:
    """The mean logarithm of how much slower the planner's choice is than the fastest."""
    chance = np.exp(-timings.above_least(log_cycles(timings, weights) + timings.log_penalty) / softness)
    return float(np.mean(timings.totals(chance * timings.log_slowness) / timings.totals(chance)))


def loss(timings: Timings, weights: Floats, softness: float) -> float:
    error = log_cycles(timings, weights) - timings.log_slowness
    error -= (timings.totals(error) / timings.totals(np.ones_like(error)))[timings.race]
    oddness = float(np.sum(np.log(weights / GUESS) ** 2))
    return (
        regret(timings, weights, softness)
        + ERROR_WEIGHT * float(np.mean(np.abs(error)))
        + GUESS_WEIGHT * oddness
    )


def fit(timings: Timings) -> Floats:
    """Changes one weight at a time, in ever finer steps."""
    weights = np.full(timings.counts.shape[1] + 1, GUESS)
    for softness in SOFTNESSES:
        least = loss(timings, weights, softness)
        for step, kind in product([2.0, 2.0, 2.0, 1.4, 1.4, 1.4, 1.1, 1.1], range(len(weights))):
            for factor in (step, 1 / step):
                tried = weights.copy()
                tried[kind] *= factor
                if (value := loss(timings, tried, softness)) < least:
                    weights, least = tried, value
    return weights


def main() -> None:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    timings = read_timings(sys.argv[1], sys.argv[2], sys.argv[3:])
    *work, line = weights = fit(timings)
    kinds = re.findall(r"^    (WORK_\w+),", WORK_HEADER.read_text(), re.MULTILINE)
    listed = "".join(f"[{kind}] = {weight:.2g}, " for kind, weight in zip(kinds, work, strict=True))
    print(f"{{.weights = {{{listed}}}, .line_cycles = {line:.2g}}}")
    excess = np.expm1(regret(timings, weights, 1e-6))
    print(f"With these, the choice is {excess:.1%} slower than the fastest sampled.", file=sys.stderr)


if __name__ == "__main__":
    main()
