import argparse
import json
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from report.measure import ROOT, WORKLOADS
from report.page import refreshed
from report.results import write_whole
from report.tables import markdown

from . import shapes
from .findings import Finding, Findings
from .probe import Probe, Time
from .shapes import Case

SWEEP_SPECS, FAR_OUT_SPECS = 400, 5000


@dataclass
class Survey:
    probe: Probe
    seed: int
    count: int | None
    pattern: str

    def measure(self, measure: str, cases: Iterable[Case]) -> list[tuple[Case, list[Time]]]:
        chosen = [case for case in cases if fnmatchcase(case.specs[-1]["name"], self.pattern)]
        return list(self.probe.measure(measure, chosen[: self.count]))


def ratio(case: Case, above: Time, below: Time) -> Finding:
    remark = f"{above.label}: {above.seconds * 1e6:.1f} µs, {below.label}: {below.seconds * 1e6:.1f} µs"
    return Finding(case, above.seconds / below.seconds, above.cut_off or below.cut_off, remark)


def sweep(survey: Survey) -> Iterator[Findings]:
    """share of the streaming limit on odd but realistic layers"""
    timed = survey.measure("limit", shapes.sweep(survey.seed, survey.count or SWEEP_SPECS))
    found = [ratio(case, limit, poolc) for case, (poolc, limit) in timed]
    groupings: list[tuple[str, ...]] = [("pass",), ("window",), ("layout",), ("type",), ("rank",)]
    groupings += [("pass", "window"), ("window", "layout")]
    yield Findings("Share of the streaming limit", "{:.2%}", False, groupings, found)


def windows(survey: Survey) -> Iterator[Findings]:
    """cost of a window that is ten times as long, on one axis and on all"""
    timed = survey.measure("pair", shapes.growing_windows())
    found = [ratio(case, long, short) for case, (short, long) in timed]
    yield Findings("Cost of ten times the window", "{:.2f}", True, [("pass", "layout"), ("window",)], found)


def specials(survey: Survey) -> Iterator[Findings]:
    """cost of scattered NaNs, and of the lowest value beside Inf, on the workloads"""
    cases = (case for case in shapes.workloads(WORKLOADS) if case.specs[0].get("dtype") not in ("i8", "u8"))
    timed = survey.measure("specials", cases)
    for place, title in enumerate(["Cost of one NaN in 2,000", "Cost of the lowest value beside Inf"], 1):
        found = [ratio(case, times[place], times[0]) for case, times in timed]
        yield Findings(title, "{:.2f}", True, [("pass",), ("workloads",)], found)


def planner(survey: Survey) -> Iterator[Findings]:
    """time of the planner's choice over that of its best candidate, on the workloads"""
    found = [
        ratio(case, times[0], min(times, key=lambda time: (time.cut_off, time.seconds)))
        for case, times in survey.measure("candidates", shapes.workloads(WORKLOADS))
    ]
    yield Findings("Planner's choice over its best candidate", "{:.3f}", True, [("workloads",)], found)


def threads(survey: Survey) -> Iterator[Findings]:
    """speed of two threads over that of one, on the workloads"""
    timed = survey.measure("threads", shapes.workloads(WORKLOADS))
    found = [ratio(case, one, two) for case, (one, two) in timed]
    yield Findings("Speed of two threads over one", "{:.2f}", False, [("workloads",)], found)


def compile_times(survey: Survey) -> Iterator[Findings]:
    """compile time of far-out random specs"""
    timed = survey.measure("compile", shapes.far_out(survey.seed, survey.count or FAR_OUT_SPECS))
    found = [Finding(case, 1e3 * time.seconds) for case, (time,) in timed]
    yield Findings("Compile time, ms", "{:.0f}", True, [("pass",), ("window", "rank")], found)


PARTS: dict[str, Callable[[Survey], Iterator[Findings]]] = {
    "sweep": sweep,
    "windows": windows,
    "specials": specials,
    "planner": planner,
    "threads": threads,
    "compile": compile_times,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/survey",
        description="Looks for the shapes and the data on which poolc is slow.",
        epilog="parts:\n" + "\n".join(f"  {name:10}{part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="default: all")
    add("--cpu", default="native", metavar="NAME", help="compile for this CPU")
    add("--name", default="*", metavar="PATTERN", help="only the specs whose names match")
    add("--count", type=int, metavar="N", help="specs in each part")
    add("--seed", type=int, default=0, metavar="N", help="of the random specs (default 0)")
    add("--seconds", type=float, default=0.06, metavar="S", help="to time each spec (default 0.06)")
    add("--top", type=int, default=20, metavar="N", help="lines in each list (default 20)")
    add(
        "--publish",
        action="store_true",
        help="measure nothing, and put each part's last whole run into the docs",
    )
    add("--program", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    for name in set(arguments.parts) - set(PARTS):
        parser.error(f"{name} is no part; give some of {', '.join(PARTS)}")
    if arguments.top < 1 or (arguments.count is not None and arguments.count < 1):
        parser.error("--count and --top must be at least 1")
    if arguments.publish and arguments.parts:
        parser.error("--publish takes no parts")
    if not 0 <= arguments.seconds <= 3600:
        parser.error("--seconds must be from 0 to 3600")
    if not arguments.publish and not arguments.program.is_file():
        parser.error(f"{arguments.program} is missing; run scripts/build")
    return arguments


def measure_parts(arguments: argparse.Namespace, folder: Path) -> bool:
    probe = Probe(arguments.program, arguments.cpu, arguments.seconds)
    survey = Survey(probe, arguments.seed, arguments.count, arguments.name)
    measured = False
    for name in arguments.parts or PARTS:
        earlier_failures = probe.failures
        results = [findings for findings in PARTS[name](survey) if findings.members]
        if not results:
            continue
        measured = True
        whole = (survey.seed, survey.count, survey.pattern, probe.failures) == (
            0,
            None,
            "*",
            earlier_failures,
        )
        path = folder / ("whole" if whole else "partial") / f"{name}.{arguments.cpu}.json"
        document = [{"overall": findings.overall(), **asdict(findings)} for findings in results]
        write_whole(path, json.dumps(document, indent=1) + "\n")
        print(*(findings.text(arguments.top) for findings in results), sep="\n")
        print(f"Every figure is in {path}\n", flush=True)
    if not measured:
        raise ValueError(f'no spec named "{arguments.name}" was measured')
    return not probe.failures


def publish(folder: Path) -> None:
    table = [["measure", "setting", "specs", "mean", "median", "worst"]]
    for name in PARTS:
        for path in sorted((folder / "whole").glob(f"{name}.*.json")):
            for findings in json.loads(path.read_bytes()):
                title, *figures = findings["overall"]
                table.append([title, path.stem.partition(".")[2], *figures])
    if len(table) == 1:
        raise ValueError("there is nothing to publish, since no part has been measured whole")
    path = ROOT / "docs/performance.md"
    write_whole(path, refreshed(path, "scripts/survey", markdown(table)))


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    arguments = parse_arguments()
    folder = arguments.program.with_name("survey")
    try:
        if not arguments.publish:
            return 0 if measure_parts(arguments, folder) else 1
        publish(folder)
    except (OSError, ValueError) as error:
        print(f"scripts/survey: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
