"""Results as tables of text. The first line of a table is its header."""

import statistics

from .results import Row, Run

Table = list[list[str]]


def microseconds(seconds: float | None) -> str:
    return "-" if seconds is None else f"{seconds * 1e6:.{1 if seconds < 1e-4 else 0}f}"


def row_header(run: Run) -> list[str]:
    return [
        "spec",
        "poolc µs",
        *run.peers(),
        "× library",
        "× Halide",
        "of limit",
        "× library, tap",
        "compile ms",
    ]


def row_cells(run: Run, row: Row) -> list[str]:
    times = row.times()
    wrong = {entry.peer for entry in row.peers} - set(times)
    near = {
        entry.peer for entry in row.peers if entry.accuracy == "near" and entry.seconds == times[entry.peer]
    }
    peers = [
        "wrong" if peer in wrong else "~" * (peer in near) + microseconds(times.get(peer))
        for peer in run.peers()
    ]
    libraries, halide = row.against(halide=False), row.against(halide=True)
    ratios = [f"{rivals.ratio():.2f}" if rivals.times() else "-" for rivals in (libraries, halide)]
    tap_ratio = f"{libraries.tap_ratio():.2f}" if libraries.times() and row.poolc_tap else ""
    return [
        row.name,
        microseconds(row.poolc),
        *peers,
        *ratios,
        f"{row.share():.0%}",
        tap_ratio,
        f"{row.compile * 1e3:.0f}",
    ]


def rows(run: Run) -> Table:
    return [row_header(run)] + [row_cells(run, row) for row in run.rows]


def ratios(run: Run) -> list[str]:
    """The mean and the worst."""
    return [f"{run.ratio():.2f}", f"{run.worst().tap_ratio():.2f}"] if run.contested() else ["-", "-"]


HEADLINE = ["× best library", "worst", "× Halide", "worst", "of limit", "worst"]


def headline_cells(run: Run) -> list[str]:
    least = min(row.share() for row in run.rows)
    shares = [f"{share:.{0 if share >= 0.0995 else 1}%}" for share in (run.share(), least)]
    return [*ratios(run.against(halide=False)), *ratios(run.against(halide=True)), *shares]


def headline(runs: list[Run]) -> Table:
    return [["workloads", *HEADLINE]] + [[run.workloads, *headline_cells(run)] for run in runs]


def summary(runs: list[Run]) -> Table:
    table = [
        ["workloads", "setting", "specs", *HEADLINE, "least × 1 thread", "compile ms, median", "slowest"]
    ]
    for run in runs:
        gain = run.least_gain()
        compiles = [row.compile * 1e3 for row in run.rows]
        cells = [run.workloads, run.setting(), str(len(run.rows)), *headline_cells(run)]
        cells += [f"{gain:.2f}" if gain else "", f"{statistics.median(compiles):.0f}", f"{max(compiles):.0f}"]
        table.append(cells)
    return table


def by_peer(runs: list[Run]) -> Table:
    peers = runs[0].peers()
    table = [["workloads", "setting"] + [f"× {peer}" for peer in peers]]
    for run in runs:
        cells = [f"{ratio:.1f} ({count})" if count else "-" for ratio, count in map(run.ratio_to, peers)]
        table.append([run.workloads, run.setting(), *cells])
    return table


def losses(runs: list[Run]) -> Table:
    table = [
        [
            "spec",
            "setting",
            "faster peer",
            "× that peer",
            "with tap indices",
            "of limit",
        ]
    ]
    for run in (run.against(halide) for run in runs for halide in (False, True)):
        for row in sorted(run.contested(), key=Row.ratio):
            if min(row.ratio(), row.tap_ratio()) < 1:
                tap = f"{row.tap_ratio():.2f}" if row.poolc_tap else ""
                table.append(
                    [
                        row.name,
                        run.setting(),
                        row.best_peer(),
                        f"{row.ratio():.2f}",
                        tap,
                        f"{row.share():.0%}",
                    ]
                )
    return table


def without_empty_columns(table: Table) -> Table:
    columns = [column for column in zip(*table, strict=True) if set(column[1:]) - {"", "-"}]
    return [list(line) for line in zip(*columns, strict=True)]


def is_words(title: str) -> bool:
    return title in ("spec", "class", "measure", "workloads", "setting", "faster peer")


def align(cells: list[str], header: list[str], widths: list[int]) -> str:
    columns = zip(cells, header, widths, strict=True)
    return "  ".join(
        cell.ljust(width) if is_words(title) else cell.rjust(width) for cell, title, width in columns
    ).rstrip()


def plain(table: Table) -> str:
    table = without_empty_columns(table)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return "\n".join(align(line, table[0], widths) for line in table)


def markdown(table: Table) -> str:
    header, *body = without_empty_columns(table)
    rule = ["---" if is_words(title) else "--:" for title in header]
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, rule, *body])
