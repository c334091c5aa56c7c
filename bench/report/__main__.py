import argparse
import signal
import sys
from dataclasses import replace
from pathlib import Path

from . import chart, page, results, tables
from .measure import ROOT, WORKLOADS, Setting, measure
from .results import Run

EPILOG = """PEERS_CONDA names an existing environment with onednn and onnxruntime-cpp, and PEERS_PYTHON
a Python with torch, onnxruntime, halide, scipy, opencv-python-headless and bottleneck; else they are
installed under build-tools/. PEERS_HALIDE_CACHE is a folder for Halide's compiled pipelines, and BUILD_DIR
poolc's build folder."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "scripts/bench", description="Times poolc beside its peers.", epilog=EPILOG
    )
    add = parser.add_argument
    add(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="spec files (default: those in specs/workloads)",
    )
    add(
        "--name",
        default="*",
        metavar="PATTERN",
        help="only the specs whose names match; @(a|b) is either",
    )
    add(
        "--threads",
        type=int,
        default=1,
        metavar="N",
        help="for poolc and every peer (default 1)",
    )
    add(
        "--cpu",
        default="native",
        metavar="NAME",
        help="hold poolc, and every peer that can be held, to this CPU",
    )
    add(
        "--seconds",
        type=float,
        default=0.4,
        metavar="S",
        help="time each spec for about this long (default 0.4)",
    )
    add(
        "--all",
        action="store_true",
        help="also run held to x86-64-v3 if the CPU has more, and with two threads",
    )
    add("--summary", action="store_true", help="print no single spec")
    add("--no-build", action="store_true", help="neither install nor build")
    add(
        "--from",
        dest="saved",
        nargs="+",
        type=Path,
        metavar="JSON",
        help="report these results and measure nothing",
    )
    add(
        "-o",
        "--output",
        type=Path,
        metavar="STEM",
        help="write STEM.json and STEM.svg (default build/bench/peers)",
    )
    add(
        "--publish",
        action="store_true",
        help="rewrite the figures and the chart of docs/performance.md and the README",
    )
    for hidden in ("--program", "--modules"):
        add(hidden, type=Path, required=True, help=argparse.SUPPRESS)
    add("--print-needs", action="store_true", help=argparse.SUPPRESS)

    arguments = parser.parse_intermixed_args()
    if not 1 <= arguments.threads <= 4096:
        parser.error("--threads must be from 1 to 4096")
    if not 0 <= arguments.seconds <= 3600:
        parser.error("--seconds must be from 0 to 3600")
    if arguments.saved and arguments.files:
        parser.error("--from takes no spec files")
    for path in arguments.saved or arguments.files:
        if not path.is_file():
            parser.error(f"{path} is not a file")
    return arguments


def print_newest_row(run: Run) -> None:
    header = tables.row_header(run)
    widths = [32] + [max(8, len(title)) for title in header[1:]]
    if len(run.rows) == 1:
        print(f"{run.workloads}, {run.setting()}\n{tables.align(header, header, widths)}")
    print(tables.align(tables.row_cells(run, run.rows[-1]), header, widths), flush=True)


def measure_all(arguments: argparse.Namespace) -> tuple[list[Run], bool]:
    given = Setting(
        arguments.program,
        arguments.modules,
        arguments.name,
        arguments.cpu,
        arguments.threads,
        arguments.seconds,
    )
    held = replace(given, cpu="x86-64-v3")
    runs: list[Run] = []
    complete = True
    for setting in [given, held, replace(given, threads=2)] if arguments.all else [given]:
        if setting is held and runs and runs[0].target == held.cpu:
            continue
        for specs in arguments.files or WORKLOADS:
            run, succeeded = measure(
                setting,
                specs,
                (lambda _: None) if arguments.summary else print_newest_row,
            )
            complete &= succeeded
            runs += [run] if run.rows else []
            if run.rows and not arguments.summary:
                print()
    if complete and not runs:
        raise ValueError(f'no spec is named "{arguments.name}"')
    return runs, complete


def write(runs: list[Run], stem: Path) -> None:
    results.save(Path(f"{stem}.json"), runs)
    if page.leading(runs):
        results.write_whole(Path(f"{stem}.svg"), chart.draw(page.leading(runs)))
    print(f"\nThe results are in {stem}.json")


def publish(runs: list[Run]) -> None:
    if not page.leading(runs):
        raise ValueError("there is nothing to publish, since no peer computes any of these specs")
    if any(run.crowding() for run in runs):
        raise ValueError("not published; time the crowded specs again, and join the results with --from")
    parts = {ROOT / "docs/performance.md": page.figures(runs), ROOT / "README.md": page.headline(runs)}
    files = {path: page.refreshed(path, "scripts/bench", text) for path, text in parts.items()}
    files[ROOT / "docs/performance.svg"] = chart.draw(page.leading(runs))
    for path, text in files.items():
        results.write_whole(path, text)


def report(arguments: argparse.Namespace) -> bool:
    if arguments.saved:
        runs, complete = (
            results.merge([run for path in arguments.saved for run in results.load(path)]),
            True,
        )
        for run in [] if arguments.summary else runs:
            print(f"{run.workloads}, {run.setting()}\n{tables.plain(tables.rows(run))}\n")
    else:
        runs, complete = measure_all(arguments)
    if not runs:
        return False
    print(f"{tables.plain(tables.summary(runs))}\n\n{tables.plain(tables.by_peer(runs))}")
    for crowding in filter(None, map(Run.crowding, runs)):
        print(f"scripts/bench: {crowding}", file=sys.stderr)
    if arguments.output or not arguments.saved:
        write(runs, arguments.output or arguments.program.with_name("peers"))
    if arguments.publish and complete:
        publish(runs)
    return complete


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    arguments = parse_arguments()
    if arguments.print_needs:
        print("nothing" if arguments.saved or arguments.no_build else "peers")
        return 0
    try:
        return 0 if report(arguments) else 1
    except (OSError, ValueError) as error:
        print(f"scripts/bench: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
