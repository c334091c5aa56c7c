"""What a run measured, and the ratios that follow from it. Times are in seconds."""

import json
import statistics
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

FORMAT = 1

# The one peer that is a compiler. It has ratios of its own, apart from the libraries.
HALIDE = "Halide"


@dataclass
class Entry:
    """One mode of one peer. A wrong one is not timed."""

    peer: str
    mode: str
    accuracy: str
    seconds: float | None


@dataclass
class Row:
    name: str
    key: str
    bytes: int
    compile: float
    poolc: float
    limit: float
    peers: list[Entry]
    poolc_tap: float | None = None
    poolc_one_thread: float | None = None
    crowded: bool = False

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> "Row":
        return cls(**{**fields, "peers": [Entry(**entry) for entry in fields["peers"]]})

    def times(self) -> dict[str, float]:
        """Each peer in its best mode."""
        best: dict[str, float] = {}
        for entry in self.peers:
            if entry.seconds is not None:
                best[entry.peer] = min(entry.seconds, best.get(entry.peer, entry.seconds))
        return best

    def against(self, halide: bool) -> "Row":
        """With Halide alone, or with the libraries alone."""
        return replace(self, peers=[entry for entry in self.peers if (entry.peer == HALIDE) == halide])

    def best_peer(self) -> str:
        times = self.times()
        return min(times, key=times.__getitem__)

    def best_time(self) -> float:
        return min(self.times().values())

    def ratio(self) -> float:
        return self.best_time() / self.poolc

    def tap_ratio(self) -> float:
        """With one-byte indices, as oneDNN has, if the spec has indices at all."""
        return self.best_time() / (self.poolc_tap or self.poolc)

    def share(self) -> float:
        return self.limit / self.poolc


@dataclass
class Run:
    """One spec file under one setting."""

    workloads: str
    cpu: str
    threads: int
    seconds: float
    processor: str
    target: str
    versions: dict[str, str]
    rows: list[Row]

    def setting(self) -> str:
        threads = f"{self.threads} thread{'s' if self.threads > 1 else ''}"
        return threads if self.cpu == "native" else f"{threads}, {self.cpu}"

    def crowding(self) -> str:
        """Names the rows whose threads lacked free cores, if any."""
        names = "|".join(row.name for row in self.rows if row.crowded)
        return names and f"{self.workloads}, {self.setting()}: too few free cores for --name '@({names})'"

    def peers(self) -> list[str]:
        return [name for name in self.versions if name != "poolc"]

    def against(self, halide: bool) -> "Run":
        return replace(self, rows=[row.against(halide) for row in self.rows])

    def entered(self) -> list[str]:
        """The peers that tried some row."""
        names = {entry.peer for row in self.rows for entry in row.peers}
        return [name for name in self.peers() if name in names]

    def contested(self) -> list[Row]:
        """The rows that some peer can compute."""
        return [row for row in self.rows if row.times()]

    def ratio(self) -> float:
        return statistics.geometric_mean(row.ratio() for row in self.contested())

    def ratio_to(self, peer: str) -> tuple[float, int]:
        """The mean over the rows that this peer can compute, and their number."""
        ratios = [row.times()[peer] / row.poolc for row in self.rows if peer in row.times()]
        return statistics.geometric_mean(ratios or [1]), len(ratios)

    def share(self) -> float:
        return statistics.geometric_mean(row.share() for row in self.rows)

    def worst(self) -> Row:
        return min(self.contested(), key=Row.tap_ratio)

    def least_gain(self) -> float | None:
        """How many times faster than on one thread, at the least."""
        return min(
            (row.poolc_one_thread / row.poolc for row in self.rows if row.poolc_one_thread),
            default=None,
        )


def write_whole(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(path.name + ".new")
    aside.write_text(text, encoding="utf-8")
    aside.replace(path)


def save(path: Path, runs: list[Run]) -> None:
    write_whole(
        path,
        json.dumps({"format": FORMAT, "runs": [asdict(run) for run in runs]}, indent=1) + "\n",
    )


def load(path: Path) -> list[Run]:
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != FORMAT:
            raise ValueError(f"its format is {document['format']}, not {FORMAT}")
        return [Run(**{**run, "rows": [Row.parse(row) for row in run["rows"]]}) for run in document["runs"]]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} holds no results of scripts/bench: {error}") from error


def merge(runs: list[Run]) -> list[Run]:
    """Joins runs of one file and setting. A later row replaces an earlier one of its name."""
    merged: dict[tuple[str, str, int], Run] = {}
    for run in runs:
        key = (run.workloads, run.cpu, run.threads)
        rows = {row.name: row for row in (merged[key].rows if key in merged else []) + run.rows}
        merged[key] = replace(run, rows=list(rows.values()))
    return list(merged.values())
