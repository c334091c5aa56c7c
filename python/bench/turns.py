"""Times contenders in turns, by the process's CPU time, so that other work on the machine hits all alike."""

import math
import statistics
import time
import timeit
from collections.abc import Callable

FEWEST_ROUNDS = 12
SHORTEST_TURN = 1e-3


def race(seconds: float, *contenders: Callable[[], object]) -> list[float]:
    """The best time of each in microseconds, over at least three turns that follow an untimed call."""
    timers = [timeit.Timer(contender, timer=time.process_time) for contender in contenders]
    for timer in timers:
        timer.timeit(1)
    best = [timer.timeit(1) for timer in timers]
    end, turns = time.process_time() + seconds, 1
    while turns < 3 or time.process_time() < end:
        for i, timer in enumerate(timers):
            calls = 1 + int(SHORTEST_TURN / best[i])
            best[i] = min(best[i], timer.timeit(calls) / calls)
        turns += 1
    return [1e6 * each for each in best]


def median_and_interval(ratios: list[float]) -> tuple[float, float, float]:
    """The interval holds the true median 19 times in 20: the rank of that has a deviation of sqrt(n) / 2."""
    ordered, beyond = sorted(ratios), int(len(ratios) / 2 - math.sqrt(len(ratios)))
    return statistics.median(ordered), ordered[beyond], ordered[-1 - beyond]


def time_round(number: int, theirs: Callable[[], object], ours: Callable[[], object]) -> tuple[float, float]:
    """The seconds of one run each. They take turns at going first."""
    order = (theirs, ours) if number % 2 else (ours, theirs)
    first, second = (timeit.timeit(each, number=1, timer=time.process_time) for each in order)
    return (first, second) if number % 2 else (second, first)


def summary(ratios: list[float]) -> str:
    return "{:.2f} ({:.2f} to {:.2f})".format(*median_and_interval(ratios))


def _is_settled(ratios: list[float], precision: float) -> bool:
    median, low, high = median_and_interval(ratios)
    return high - low <= 2 * precision * median


def speed_up(
    seconds: float, precision: float, theirs: Callable[[], object], ours: Callable[[], object]
) -> str:
    """The median ratio over rounds, which go on until it is known to `precision` or the time is up."""
    for number in range(2):
        time_round(number, theirs, ours)
    ratios: list[float] = []
    end = time.process_time() + seconds
    while len(ratios) < FEWEST_ROUNDS or (time.process_time() < end and not _is_settled(ratios, precision)):
        for number in range(2):
            their_time, our_time = time_round(number, theirs, ours)
            ratios.append(their_time / our_time)
    return summary(ratios)
